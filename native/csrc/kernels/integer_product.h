/* Exact products of bytes. Sums wrap around in 32 bits, so the order of their terms never matters.
 *
 * Flipping the top bit of a code and of its zero point changes their signedness and not their difference. That brings
 * both operands to the kinds of byte that the CPU multiplies. Zero points are taken out of the finished sums:
 *     sum (a - za) (b - zb) = sum a b - za sum b - zb (sum a - depth za)
 * A word is the terms that share a lane. Packed, a row of `a` or a panel of `b` is its words and then their sums. */

enum { A_ZEROS, B_ZEROS, A_SCALES, B_SCALES, BYTE_TABLES };

INLINE int64_t word_count(const sg_integer_product *p) { return pieces(p->depth, p->terms); }
INLINE int left_flip(const sg_integer_product *p) { return p->a.is_signed == LEFT_IS_SIGNED ? 0 : 128; }
INLINE int right_flip(const sg_integer_product *p) { return p->b.is_signed ? 0 : 128; }
INLINE int left_value(uint8_t code) { return LEFT_IS_SIGNED ? (int8_t)code : code; }

INLINE bits dot_words(bits a, bits b, bits sum, const int terms) {
    return HAS_DOT_BYTES && terms == 4 ? dot_bytes(a, b, sum) : dot_pairs(a, b, sum);
}

/* The words that begin at one term of `count` columns. Terms and columns past the end are zeros. */
INLINE bits right_words(const sg_integer_product *p, const uint8_t *b, int64_t left, int64_t count, const int terms) {
    const int width = 32 / terms, flip = right_flip(p);
    const int64_t row = p->b.row, column = p->b.column;
    unsigned_bits words = {0};
    if (terms == 4 && row == 1 && left >= terms) {
        for (int64_t i = 0; i < count; i++) memcpy((uint32_t *)&words + i, b + i * column, 4);
        return ((bits)words ^ (int32_t)(flip * 0x01010101u)) & (LANE_NUMBERS < (int32_t)count);
    }
    for (int term = 0; term < least(terms, left); term++, b += row) {
        bits codes = splat_bits(flip);
        if (column == 1 && count == LANES) codes = load_bytes(b, false);
        else for (int64_t i = 0; i < count; i++) codes[i] = b[i * column];
        words |= (unsigned_bits)(((codes ^ flip ^ 128) - 128) & ((1 << width) - 1)) << term * width;
    }
    return (bits)words;
}

INLINE void pack_byte_panel(const sg_job *job, int64_t panel, const int terms) {
    const sg_integer_product *p = job->params;
    const int64_t words = word_count(p);
    const bits ones = splat_bits(terms == 4 ? 0x01010101 : 0x00010001);
    bits sums[TILE_VECTORS] = {{0}};
    float *to = (float *)job->operands[1] + panel * (words + 1) * PANEL;
    for (int64_t term = 0; term < p->depth; term += terms)
        for (int j = 0; j < TILE_VECTORS; j++, to += LANES) {
            const int64_t column = panel * PANEL + j * LANES, count = greatest(0, least(LANES, p->columns - column));
            const uint8_t *b = (const uint8_t *)job->operands[0] + term * p->b.row + column * p->b.column;
            const bits packed = right_words(p, b, p->depth - term, count, terms);
            store(to, (vec)packed);
            sums[j] = dot_words(ones, packed, sums[j], terms);
        }
    memcpy(to, sums, sizeof sums);
}

static int pack_bytes_task(const void *context, int64_t task) {
    const sg_job *job = context;
    const sg_integer_product *p = job->params;
    HAS_DOT_BYTES && p->terms == 4 ? pack_byte_panel(job, task, 4) : pack_byte_panel(job, task, 2);
    return SG_OK;
}

/* The operands are `b`, and room for its panels. */
static int pack_bytes(const void *params, char *const *operands, int threads) {
    const sg_integer_product *p = params;
    return sg_run_tasks(pieces(p->columns, PANEL), threads, pack_bytes_task, params, operands);
}

INLINE void pack_left_row(int32_t *restrict to, const uint8_t *restrict a, int64_t step, const sg_integer_product *p) {
    const int64_t words = word_count(p), depth = p->depth;
    const uint8_t flip = left_flip(p);
    int32_t sum = 0;
    to[words - 1] = 0;
    if (p->terms == 4) for (int64_t i = 0; i < depth; i++) ((uint8_t *)to)[i] = a[i * step] ^ flip;
    else for (int64_t i = 0; i < depth; i++) ((int16_t *)to)[i] = left_value(a[i * step] ^ flip);
    if (p->b.has_zero_points || right_flip(p))
        for (int64_t i = 0; i < depth; i++) sum += left_value(a[i * step] ^ flip);
    to[words] = sum;
}

typedef struct {
    const uint8_t *a;
    int64_t a_row, words;
    const float *b; /* words, which are only moved as floats */
    const char *upcoming;
} byte_tile;

INLINE void multiply_words(bits *restrict out, const byte_tile *t, const int rows, const int terms) {
    const uint8_t *a = t->a;
    const float *b = t->b;
    const char *upcoming = t->upcoming;
    const int64_t a_row = t->a_row;
    bits sums[TILE_ROWS][TILE_VECTORS];
    UNROLL for (int i = 0; i < rows; i++)
        UNROLL for (int j = 0; j < TILE_VECTORS; j++) sums[i][j] = (bits){0};
    int64_t left = t->words;
    do {
        bits words[TILE_VECTORS];
        UNROLL for (int j = 0; j < TILE_VECTORS; j++) words[j] = (bits)load(b + j * LANES);
        __builtin_prefetch(upcoming, 0, 2);
        UNROLL for (int i = 0; i < rows; i++) {
            int32_t word;
            memcpy(&word, a + i * a_row, sizeof word);
            const bits factor = splat_bits(word);
            UNROLL for (int j = 0; j < TILE_VECTORS; j++) sums[i][j] = dot_words(factor, words[j], sums[i][j], terms);
        }
        a += 4, b += PANEL, upcoming += VECTOR_BYTES;
    } while (--left);
    UNROLL for (int i = 0; i < rows; i++)
        UNROLL for (int j = 0; j < TILE_VECTORS; j++) out[i * TILE_VECTORS + j] = sums[i][j];
}

#define BYTE_TILE_CASE(height)                                                                                         \
    case height:                                                                                                       \
        if (height > TILE_ROWS) break;                                                                                 \
        if (HAS_DOT_BYTES && terms == 4) multiply_words(out, t, least(height, TILE_ROWS), 4);                          \
        else multiply_words(out, t, least(height, TILE_ROWS), 2);                                                      \
        break;

__attribute__((noinline)) static void multiply_byte_tile(bits *restrict out, const byte_tile *t, int rows, int terms) {
    switch (rows) {
        BYTE_TILE_CASE(1) BYTE_TILE_CASE(2) BYTE_TILE_CASE(3) BYTE_TILE_CASE(4) BYTE_TILE_CASE(5) BYTE_TILE_CASE(6)
    }
}

/* What the columns of one panel bring to their sums. */
typedef struct {
    bits sums[TILE_VECTORS], zeros[TILE_VECTORS];
    vec scales[TILE_VECTORS], bias[TILE_VECTORS];
    int64_t first, count;
} byte_columns;

static void read_columns(byte_columns *to, const sg_job *job, const float *sums) {
    const sg_integer_product *p = job->params;
    const uint8_t *zeros = (const uint8_t *)job->operands[B_ZEROS] + to->first * p->b.zero_step;
    const float *scales = (const float *)job->operands[B_SCALES] + to->first * p->b.scale_step;
    const float *bias = (const float *)job->operands[BYTE_TABLES + BIAS] + to->first;
    for (int64_t at = 0, j = 0; at < to->count; at += LANES, j++) {
        const int64_t left = least(LANES, to->count - at);
        bits zero = {0};
        if (p->b.has_zero_points) {
            const bits read = p->b.zero_step ? load_words(zeros + at, left) : splat_bits(*zeros * 0x01010101u);
            zero = load_bytes((const uint8_t *)&read, false);
        }
        to->sums[j] = (bits)load(sums + at), to->zeros[j] = (zero ^ right_flip(p) ^ 128) - 128;
        to->scales[j] = !p->is_scaled ? (vec){0} : p->b.scale_step ? load_up_to(scales + at, left) : splat(*scales);
        to->bias[j] = p->finish.has_bias ? load_up_to(bias + at, left) : p->is_scaled ? splat(-0.0f) : (vec){0};
    }
}

/* Makes results of a tile's sums. `row_sums` is where the first row's is, if they are needed. The `usual` case has a
 * whole panel of scaled sums whose rows are all treated alike, and then most of this leaves the loop. */
INLINE void store_sums(const sg_job *job, const bits *sums, const byte_columns *from, int64_t top, int rows,
                       const uint8_t *row_sums, int64_t a_row, const bool usual) {
    const sg_integer_product *p = job->params;
    char *const *operands = job->operands + BYTE_TABLES;
    float *c = sums_of(&p->finish, operands) + top * p->columns + from->first;
    const ending e = ending_at(&p->finish, operands, c);
    const byte_columns columns = *from;
    const int64_t c_row = p->columns, count = usual ? PANEL : columns.count;
    const bool is_scaled = usual || p->is_scaled;
    bits offsets[TILE_VECTORS];
    vec scales[TILE_VECTORS];
    for (int64_t i = 0; i < rows; i++, sums += TILE_VECTORS) {
        if (!i || !usual) {
            const uint8_t code = p->a.has_zero_points ? job->operands[A_ZEROS][(top + i) * p->a.zero_step] : 0;
            const int32_t zero = left_value(code ^ left_flip(p));
            const int32_t total = row_sums ? *(const int32_t *)(row_sums + i * a_row) - p->depth * zero : 0;
            const float scale = is_scaled ? ((const float *)job->operands[A_SCALES])[(top + i) * p->a.scale_step] : 0;
            UNROLL for (int j = 0; j < TILE_VECTORS; j++)
                offsets[j] = zero * columns.sums[j] + total * columns.zeros[j], scales[j] = scale * columns.scales[j];
        }
        UNROLL for (int j = 0; j < TILE_VECTORS; j++) {
            const int64_t at = i * c_row + j * LANES, left = count - j * LANES;
            const bits sum = sums[j] - offsets[j];
            if (left <= 0) break;
            if (is_scaled) store_ended(c, at, left, floats_of(sum) * scales[j] + columns.bias[j], e);
            else store_up_to(c + at, left, (vec)(sum + (bits)columns.bias[j]));
        }
    }
}

static int integer_product_task(const void *context, int64_t task) {
    const sg_job *job = context;
    const sg_integer_product *p = job->params;
    char *const *operands = job->operands + BYTE_TABLES;
    const int64_t panels = pieces(p->columns, PANEL), groups = pieces(panels, p->panels_per_task);
    const int64_t top = task / groups * p->row_block, rows = least(p->row_block, p->rows - top);
    const int64_t first = task % groups * p->panels_per_task, words = word_count(p), panel_size = (words + 1) * PANEL;
    const bool needs_sums = p->b.has_zero_points || right_flip(p);
    const bool rows_are_alike = p->is_scaled && !needs_sums && !p->a.zero_step && !p->a.scale_step;

    const uint8_t *a = (const uint8_t *)operands[A] + top * p->a.row;
    byte_tile t = {.a_row = p->a.row, .words = words};
    if (p->terms != 4 || p->depth % 4 || p->a.column != 1 || left_flip(p) || needs_sums) {
        t.a_row = round_up((words + 1) * 4, CACHE_LINE) | CACHE_LINE; /* an odd number of lines, for the cache's sake */
        uint8_t *block = sg_scratch(rows * t.a_row);
        if (!block) return SG_NO_MEMORY;
        for (int64_t row = 0; row < rows; row++, a += p->a.row) {
            int32_t *to = (int32_t *)(block + row * t.a_row);
            p->a.column == 1 ? pack_left_row(to, a, 1, p) : pack_left_row(to, a, p->a.column, p);
        }
        a = block;
    }

    const float *results = sums_of(&p->finish, operands);
    const int64_t tiles = pieces(rows, TILE_ROWS), short_rows = rows / tiles, tall_tiles = rows % tiles;
    for (int64_t panel = first; panel < least(panels, first + p->panels_per_task); panel++) {
        byte_columns columns = {.first = panel * PANEL, .count = least(PANEL, p->columns - panel * PANEL)};
        t.b = (const float *)operands[B] + panel * panel_size;
        read_columns(&columns, job, t.b + words * PANEL);
        for (int64_t index = 0, row = 0, finished = 0; index < tiles; index++) {
            const int height = short_rows + (index < tall_tiles);
            bits sums[TILE_ROWS * TILE_VECTORS];
            t.a = a + row * t.a_row;
            t.upcoming = (const char *)(index < TILE_VECTORS ? t.b + panel_size + index * words * LANES : t.b);
            for (int i = 0; i < height; i++) {
                const float *c = results + (top + row + i) * p->columns + columns.first;
                UNROLL for (int at = 0; at < PANEL; at += CACHE_LINE / 4) __builtin_prefetch(c + at, 1);
            }
            multiply_byte_tile(sums, &t, height, p->terms);
            const uint8_t *row_sums = needs_sums ? t.a + words * 4 : NULL;
            if (rows_are_alike && columns.count == PANEL)
                store_sums(job, sums, &columns, top + row, height, NULL, 0, true);
            else store_sums(job, sums, &columns, top + row, height, row_sums, t.a_row, false);
            row += height;
            if (p->finish.length && (row - finished >= 4 * TILE_ROWS || row == rows)) {
                const float *c = results + (top + finished) * p->columns + columns.first;
                finish_block(&p->finish, operands, c, row - finished, columns.count);
                finished = row;
            }
        }
    }
    return SG_OK;
}

static int integer_product(const void *params, char *const *operands, int threads) {
    const sg_integer_product *p = params;
    const int64_t tasks = pieces(p->rows, p->row_block) * pieces(p->columns, p->panels_per_task * PANEL);
    return sg_run_tasks(tasks, threads, integer_product_task, params, operands);
}

#define INTEGER_PRODUCT_ENTRIES ENTRY(terms_per_lane) ENTRY(pack_bytes) ENTRY(integer_product)
