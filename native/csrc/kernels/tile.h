/* The register tile that every matrix product, convolution and attention goes through.
 *
 * A few rows of the left operand are read where they lie, one broadcast element at a time. The right operand is
 * a panel whose rows are a few vectors wide. The sums stay in registers from the first term to the last. */

enum { PANEL = TILE_VECTORS * LANES };

/* A slim tile has few products for each load. So it takes more rows, and spends no loads on prefetching. */
enum { TALL_ROWS = IS_FINISHED ? 8 : TILE_ROWS };
#define IS_SLIM(vectors) (2 * (vectors) <= TILE_VECTORS)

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
    const element *so_far; /* NULL, or the sums of earlier terms, in rows as wide as a panel */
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
    NARROW, /* each element is really two bfloat16 terms, or four bytes */
    COUPLED /* as coupled.h describes */
} tile_kind;

#if defined(HAS_NARROW) && ELEMENT_BYTES == 4
#define NARROW_ENTRIES ENTRY(supports_narrow)
#else
#define NARROW_ENTRIES
#define fused_narrow fused
#undef HAS_NARROW
#endif

/* Runs a statement for each vector j of each row i, with `row` moving down some matrix. */
#define FOR_TILE(start, stride, ...)                                                                                   \
    do {                                                                                                               \
        element *row = (element *)(start);                                                                             \
        const int64_t row_step = (stride);                                                                             \
        UNROLL for (int i = 0; i < rows; i++, row += row_step) {                                                       \
            OPAQUE(row);                                                                                               \
            UNROLL for (int j = 0; j < vectors; j++) __VA_ARGS__;                                                      \
        }                                                                                                              \
    } while (0)
#define IN_COLUMNS (j < vectors - 1 ? load(row + j * LANES) : load_some(row + j * LANES, last))

INLINE void prefetch_results(const tile *t, const int rows, const int vectors) {
    FOR_TILE(t->c, t->c_row, __builtin_prefetch(row + j * LANES, 1));
    if (IS_FINISHED && t->end.residual) FOR_TILE(t->end.residual, t->c_row, __builtin_prefetch(row + j * LANES));
}

INLINE void store_tile(const tile *t, vec sums[TALL_ROWS][TILE_VECTORS], const int rows, const int vectors) {
    OPAQUE(t);
    const int last = t->columns - (vectors - 1) * LANES;
    if (t->addend) FOR_TILE(t->addend, t->addend_row, sums[i][j] += IN_COLUMNS);
    if (IS_FINISHED && t->end.gates) FOR_TILE(t->end.residual, t->c_row, sums[i][j] = gated(sums[i][j], IN_COLUMNS));
    else if (IS_FINISHED && t->end.residual) FOR_TILE(t->end.residual, t->c_row, sums[i][j] += IN_COLUMNS);
    if (IS_FINISHED && t->end.clamps) FOR_TILE(t->c, 0, sums[i][j] = clamped(sums[i][j], t->end.low, t->end.high));
    FOR_TILE(t->c, t->c_row,
             j < vectors - 1 ? store(row + j * LANES, sums[i][j]) : store_some(row + j * LANES, last, sums[i][j]));
}

INLINE void multiply_fixed(const tile *t, const int rows, const int vectors, const tile_kind kind) {
    vec sums[TALL_ROWS][TILE_VECTORS];
    if (t->so_far) FOR_TILE(t->so_far, PANEL, sums[i][j] = load(row + j * LANES));
    else FOR_TILE(t->c, 0, sums[i][j] = (vec){0});
    prefetch_results(t, rows, vectors);

    const int last = t->columns - (vectors - 1) * LANES;
    const int64_t step = t->step, b_row = t->b_row, upcoming_step = t->upcoming_step;
    const element *a[TALL_ROWS], *b = t->b;
    const char *upcoming = t->upcoming;
    UNROLL for (int i = 0; i < rows; i++) {
        a[i] = t->a + t->rows[i];
        OPAQUE(a[i]);
    }
    const int64_t *segment = t->segments;
    for (int64_t left = t->depth, skipped = t->skipped; left > 0; segment++, skipped = 0) {
        int64_t count = least(left, t->run - skipped), at = *segment + skipped * step;
        left -= count;
        do {
            vec terms[TILE_VECTORS];
            UNROLL for (int j = 0; j < vectors; j++)
                terms[j] = kind == RAGGED && j == vectors - 1 ? load_some(b + j * LANES, last) : load(b + j * LANES);
            if (!IS_SLIM(vectors)) {
                __builtin_prefetch(upcoming);
                __builtin_prefetch(upcoming + CACHE_LINE);
                upcoming += upcoming_step;
                OPAQUE(upcoming);
            }
            UNROLL for (int i = 0; i < rows; i++) {
                const vec factor = splat(a[i][at]);
                UNROLL for (int j = 0; j < vectors; j++)
                    sums[i][j] = (kind == NARROW ? fused_narrow : fused)(factor, terms[j], sums[i][j]);
            }
            at += step, b += b_row;
            OPAQUE(at);
            OPAQUE(b);
        } while (--count);
    }
    store_tile(t, sums, rows, vectors);
}

/* Each shape of tile is compiled on its own, so that its sums have registers. */
#define TILE_CASE(rows, vectors)                                                                                       \
    case (rows) * 8 + (vectors):                                                                                       \
        if ((rows) <= (IS_SLIM(vectors) ? TALL_ROWS : TILE_ROWS) && (vectors) <= TILE_VECTORS)                         \
            multiply_fixed(t, least(rows, TALL_ROWS), least(vectors, TILE_VECTORS), kind);                             \
        break;
#define TILE_CASES(rows) TILE_CASE(rows, 1) TILE_CASE(rows, 2) TILE_CASE(rows, 3) TILE_CASE(rows, 4)

INLINE void multiply_any(const tile *t, int rows, const tile_kind kind) {
    switch (rows * 8 + pieces(t->columns, LANES)) {
        TILE_CASES(1) TILE_CASES(2) TILE_CASES(3) TILE_CASES(4) TILE_CASES(5) TILE_CASES(6) TILE_CASES(7) TILE_CASES(8)
    }
}

static void multiply_whole(const tile *t, int rows) { multiply_any(t, rows, WHOLE); }
static void multiply_ragged(const tile *t, int rows) { multiply_any(t, rows, RAGGED); }
#ifdef HAS_NARROW
static void multiply_narrow(const tile *t, int rows) { multiply_any(t, rows, NARROW); }
#else
#define multiply_narrow NULL
#endif
#include "coupled.h"
static void (*const multipliers[])(const tile *, int) = {multiply_whole, multiply_ragged, multiply_narrow,
                                                         multiply_coupled};

/* Where the next panel will be read from, if anywhere, and the bytes from one of its rows to the next. */
typedef struct {
    const void *start;
    int64_t stride;
} lookahead;

/* Runs down one panel, in tiles of nearly equal height. Between them they prefetch the next panel. */
static void multiply_panel(tile t, int64_t rows, tile_kind kind, lookahead next) {
    enum { PANEL_BYTES = PANEL * ELEMENT_BYTES, FINISHED_AT_ONCE = 4 * TILE_ROWS };
    const int64_t tiles = HAS_COUPLING && kind == COUPLED    ? pieces(rows, COUPLED_ROWS)
                          : IS_SLIM(pieces(t.columns, LANES)) ? pieces(rows, TALL_ROWS)
                                                              : pieces(rows, TILE_ROWS);
    const int64_t short_rows = rows / tiles, tall_tiles = rows % tiles;
    const bool contiguous = next.stride == PANEL_BYTES;
    const int64_t spread = kind == COUPLED ? 32 : 8; /* tiles that share the prefetching */
    const int64_t sharing = !next.start ? 0 : least(tiles, contiguous ? spread : pieces(PANEL_BYTES, 2 * CACHE_LINE));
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
        if (t.so_far) t.so_far += height * PANEL;
        if (t.addend) t.addend += height * t.addend_row;
        if (t.end.residual) t.end.residual += height * t.c_row;
        if (t.finisher && ((unfinished += height) >= FINISHED_AT_ONCE || index == tiles - 1)) {
            finish_block(t.finisher->params, t.finisher->operands, t.c - unfinished * t.c_row, unfinished, t.columns);
            unfinished = 0;
        }
    }
}

/* The same, with the same bits, for a packed panel that may be far from the cache. A few rows use it up about as fast
 * as memory brings it, and then the nearer the prefetches are to their use the better. So they take it in slices. */
static void multiply_streamed(tile t, int64_t rows, tile_kind kind, const element *next) {
    enum { FEW_ROWS = 6 * TILE_ROWS, SLICE = 32768 / (PANEL * ELEMENT_BYTES) };
    _Alignas(CACHE_LINE) element sums[FEW_ROWS * PANEL];
    if (kind != COUPLED && rows <= FEW_ROWS && t.depth >= 2 * SLICE) {
        tile slice = t;
        slice.depth = SLICE, slice.columns = t.b_row, slice.c = sums, slice.c_row = PANEL;
        slice.addend = NULL, slice.end = (ending){0}, slice.finisher = NULL;
        for (; t.depth >= 2 * SLICE; t.depth -= SLICE, slice.b = t.b, slice.so_far = sums) {
            t.b += SLICE * t.b_row;
            multiply_panel(slice, rows, kind, (lookahead){t.b, PANEL * sizeof(element)});
            for (slice.skipped += SLICE; slice.skipped >= t.run; slice.skipped -= t.run) slice.segments++;
        }
        t.segments = slice.segments, t.skipped = slice.skipped, t.so_far = sums;
    }
    multiply_panel(t, rows, kind, (lookahead){next, PANEL * sizeof(element)});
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

enum { DOT_BLOCK = 256 * LANES }; /* terms are summed in blocks, so that a long row stays accurate */

static element dot(const element *x, const element *w, int64_t depth) {
    enum { CHAINS = 4 };
    vec total = {0};
    for (int64_t done = 0; done < depth;) {
        const int64_t end = least(done + DOT_BLOCK, depth);
        vec sums[CHAINS] = {{0}};
        while (done + CHAINS * LANES <= end)
            UNROLL for (int j = 0; j < CHAINS; j++, done += LANES)
                sums[j] = fused(load(x + done), load(w + done), sums[j]);
        for (; done < end; done += LANES)
            sums[0] = fused(load_up_to(x + done, end - done), load_up_to(w + done, end - done), sums[0]);
        total += (sums[0] + sums[1]) + (sums[2] + sums[3]);
    }
    return sum_of_lanes(total);
}

/* out[j * out_step] = addend[j] + the dot product of `x` with row j of `w`. All rows are contiguous. */
static void dot_rows(element *out, int64_t out_step, const element *addend, const element *x, const element *w,
                     int64_t w_row, int64_t rows, int64_t depth) {
    /* Short rows end before the processor sees where they are going, so the next ones are prefetched. A CPU whose
     * widest vectors are AVX2's has a smaller first cache, which fewer and shorter rows fill. */
    enum { AT_ONCE = VECTOR_BYTES == 32 ? 4 : 8, SHORT_ROW = VECTOR_BYTES == 32 ? DOT_BLOCK / 4 : DOT_BLOCK };
    const bool streams = w_row == depth && depth <= SHORT_ROW;
    int64_t first = 0;
    for (; first + 4 <= rows; first += AT_ONCE) {
        const element *row[AT_ONCE], *upcoming = w + (first + AT_ONCE) * w_row;
        vec totals[AT_ONCE];
        UNROLL for (int j = 0; j < AT_ONCE; j++) row[j] = w + least(first + j, rows - 1) * w_row, totals[j] = (vec){0};
        for (int64_t done = 0; done < depth; done += DOT_BLOCK) {
            vec sums[AT_ONCE] = {{0}};
            FOR_VECTORS(least(DOT_BLOCK, depth - done), {
                const vec terms = load_up_to(x + done + i, left);
                UNROLL for (int j = 0; j < AT_ONCE; j++) {
                    sums[j] = fused(terms, load_up_to(row[j] + done + i, left), sums[j]);
                    if (streams) __builtin_prefetch(upcoming + i * AT_ONCE + j * LANES);
                }
            });
            UNROLL for (int j = 0; j < AT_ONCE; j++) totals[j] += sums[j];
        }
        UNROLL for (int j = 0; j < AT_ONCE; j++)
            if (first + j < rows)
                out[(first + j) * out_step] = sum_of_lanes(totals[j]) + (addend ? addend[first + j] : 0);
    }
    for (; first < rows; first++)
        out[first * out_step] = dot(x, w + first * w_row, depth) + (addend ? addend[first] : 0);
}
