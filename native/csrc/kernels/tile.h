/* The register tile that every matrix product, convolution and attention goes through.
 *
 * A few rows of the left operand are read where they lie, one broadcast element at a time. The right operand is
 * a panel whose rows are a few vectors wide. The sums stay in registers from the first term to the last. */

enum { PANEL = TILE_VECTORS * LANES };

typedef struct {
    const element *a;
    const int64_t *rows;     /* where each row begins in `a` */
    const int64_t *segments; /* where each run of terms begins in a row */
    int64_t skipped;         /* terms of the first run that belong to an earlier block */
    int64_t run, step, depth;
    const element *b;
    int64_t b_row, columns;
    element *c;
    int64_t c_row;
    const element *addend; /* NULL, a bias, or `c` itself */
    int64_t addend_row;
    ending end;
    const sg_job *finisher; /* NULL, or an `sg_finish` with a program, and its operands */
    const char *upcoming; /* memory to prefetch, two lines a term */
    int64_t upcoming_step;
} tile;

typedef enum {
    WHOLE,
    RAGGED, /* the panel's last vector may not be read whole */
    NARROW  /* each element is really two bfloat16 terms, or four bytes */
} tile_kind;

#if defined(HAS_NARROW) && ELEMENT_BYTES == 4
#define NARROW_ENTRIES ENTRY(supports_narrow)
#else
#define NARROW_ENTRIES
#define fused_narrow fused
#undef HAS_NARROW
#endif

INLINE void add_rows(vec sums[][TILE_VECTORS], const int rows, const int vectors, int last, const element *from,
                     int64_t stride) {
    UNROLL for (int i = 0; i < rows; i++, from += stride)
        UNROLL for (int j = 0; j < vectors; j++)
            sums[i][j] += j < vectors - 1 ? load(from + j * LANES) : load_some(from + j * LANES, last);
}

INLINE void multiply_fixed(const tile *t, const int rows, const int vectors, const tile_kind kind) {
    const int last = t->columns - (vectors - 1) * LANES;
    const int64_t step = t->step, b_row = t->b_row, upcoming_step = t->upcoming_step;
    const element *a[TILE_ROWS], *b = t->b;
    const char *upcoming = t->upcoming;
    vec sums[TILE_ROWS][TILE_VECTORS];
    UNROLL for (int i = 0; i < rows; i++) {
        a[i] = t->a + t->rows[i];
        UNROLL for (int j = 0; j < vectors; j++) {
            sums[i][j] = (vec){0};
            __builtin_prefetch(t->c + i * t->c_row + j * LANES, 1);
        }
    }

    const int64_t *segment = t->segments;
    for (int64_t left = t->depth, skipped = t->skipped; left > 0; segment++, skipped = 0) {
        int64_t count = least(left, t->run - skipped), at = *segment + skipped * step;
        left -= count;
        do {
            vec terms[TILE_VECTORS];
            UNROLL for (int j = 0; j < vectors; j++)
                terms[j] = kind == RAGGED && j == vectors - 1 ? load_some(b + j * LANES, last) : load(b + j * LANES);
            __builtin_prefetch(upcoming, 0, 2);
            __builtin_prefetch(upcoming + CACHE_LINE, 0, 2);
            UNROLL for (int i = 0; i < rows; i++) {
                const vec factor = splat(a[i][at]);
                UNROLL for (int j = 0; j < vectors; j++)
                    sums[i][j] = (kind == NARROW ? fused_narrow : fused)(factor, terms[j], sums[i][j]);
            }
            at += step, b += b_row, upcoming += upcoming_step;
            __asm__("" : "+r"(at)); /* one index serves all the rows; left alone, gcc runs out of registers */
        } while (--count);
    }

    const element *addend = t->addend;
    const int64_t addend_row = t->addend_row, c_row = t->c_row;
    element *c = t->c;
    if (addend) add_rows(sums, rows, vectors, last, addend, addend_row);
    if (IS_FINISHED && t->end.residual) add_rows(sums, rows, vectors, last, t->end.residual, c_row);
    if (IS_FINISHED && t->end.clamps)
        UNROLL for (int i = 0; i < rows; i++)
            UNROLL for (int j = 0; j < vectors; j++) sums[i][j] = clamped(sums[i][j], t->end.low, t->end.high);
    UNROLL for (int i = 0; i < rows; i++, c += c_row)
        UNROLL for (int j = 0; j < vectors; j++)
            j < vectors - 1 ? store(c + j * LANES, sums[i][j]) : store_some(c + j * LANES, last, sums[i][j]);
}

/* Each shape of tile is compiled on its own, so that its sums have registers. */
#define TILE_CASE(rows, vectors)                                                                                       \
    case (rows) * 8 + (vectors):                                                                                       \
        if ((rows) <= TILE_ROWS && (vectors) <= TILE_VECTORS)                                                          \
            multiply_fixed(t, least(rows, TILE_ROWS), least(vectors, TILE_VECTORS), kind);                             \
        break;
#define TILE_CASES(rows) TILE_CASE(rows, 1) TILE_CASE(rows, 2) TILE_CASE(rows, 3) TILE_CASE(rows, 4)

INLINE void multiply_any(const tile *t, int rows, const tile_kind kind) {
    switch (rows * 8 + pieces(t->columns, LANES)) {
        TILE_CASES(1) TILE_CASES(2) TILE_CASES(3) TILE_CASES(4) TILE_CASES(5) TILE_CASES(6)
    }
}

static void multiply_whole(const tile *t, int rows) { multiply_any(t, rows, WHOLE); }
static void multiply_ragged(const tile *t, int rows) { multiply_any(t, rows, RAGGED); }
#ifdef HAS_NARROW
static void multiply_narrow(const tile *t, int rows) { multiply_any(t, rows, NARROW); }
#else
#define multiply_narrow NULL
#endif
static void (*const multipliers[])(const tile *, int) = {multiply_whole, multiply_ragged, multiply_narrow};

/* Where the next panel will be read from, if anywhere, and the bytes from one of its rows to the next. */
typedef struct {
    const void *start;
    int64_t stride;
} lookahead;

/* Runs down one panel, in tiles of nearly equal height. Between them they prefetch the next panel. */
static void multiply_panel(tile t, int64_t rows, tile_kind kind, lookahead next) {
    enum { PANEL_BYTES = PANEL * ELEMENT_BYTES, FINISHED_AT_ONCE = 4 * TILE_ROWS };
    const int64_t tiles = pieces(rows, TILE_ROWS), short_rows = rows / tiles, tall_tiles = rows % tiles;
    const bool contiguous = next.stride == PANEL_BYTES;
    const int64_t sharing = !next.start ? 0 : least(tiles, contiguous ? 8 : pieces(PANEL_BYTES, 2 * CACHE_LINE));
    const int64_t share = sharing ? pieces(PANEL_BYTES, sharing) : 0;
    for (int64_t index = 0, unfinished = 0; index < tiles; index++) {
        const int height = short_rows + (index < tall_tiles);
        t.upcoming = (const char *)t.b, t.upcoming_step = 0;
        if (index < sharing) {
            t.upcoming = (const char *)next.start + index * share * (contiguous ? t.depth : 1);
            t.upcoming_step = contiguous ? share : next.stride;
        }
        multipliers[kind](&t, height);
        t.rows += height, t.c += height * t.c_row;
        if (t.addend) t.addend += height * t.addend_row;
        if (t.end.residual) t.end.residual += height * t.c_row;
        if (t.finisher && ((unfinished += height) >= FINISHED_AT_ONCE || index == tiles - 1)) {
            finish_block(t.finisher->params, t.finisher->operands, t.c - unfinished * t.c_row, unfinished, t.columns);
            unfinished = 0;
        }
    }
}

/* Copies part of the right operand into a panel, filling its last vector with zeros. Returns the row stride. */
static int64_t pack_panel(element *panel, int64_t depth, int64_t columns, const element *b, int64_t b_row,
                          int64_t b_column) {
    const int64_t width = round_up(columns, LANES);
    if (columns < width)
        for (int64_t p = 1; p <= depth; p++) store(panel + p * width - LANES, (vec){0});
    move_elements(depth, columns, panel, width, 1, b, b_row, b_column);
    return width;
}

/* out[j * out_step] = addend[j] + the dot product of `x` with row j of `w`. All rows are contiguous. */
static void dot_rows(element *out, int64_t out_step, const element *addend, const element *x, const element *w,
                     int64_t w_row, int64_t rows, int64_t depth) {
    enum { AT_ONCE = 8, BLOCK = 256 * LANES };
    for (int64_t first = 0; first < rows; first += AT_ONCE) {
        const element *row[AT_ONCE];
        vec totals[AT_ONCE];
        UNROLL for (int j = 0; j < AT_ONCE; j++) row[j] = w + least(first + j, rows - 1) * w_row, totals[j] = (vec){0};
        for (int64_t done = 0; done < depth; done += BLOCK) {
            vec sums[AT_ONCE] = {{0}};
            FOR_VECTORS(least(BLOCK, depth - done), {
                const vec terms = load_up_to(x + done + i, left);
                UNROLL for (int j = 0; j < AT_ONCE; j++)
                    sums[j] = fused(terms, load_up_to(row[j] + done + i, left), sums[j]);
            });
            UNROLL for (int j = 0; j < AT_ONCE; j++) totals[j] += sums[j];
        }
        UNROLL for (int j = 0; j < AT_ONCE; j++)
            if (first + j < rows)
                out[(first + j) * out_step] = sum_of_lanes(totals[j]) + (addend ? addend[first + j] : 0);
    }
}
