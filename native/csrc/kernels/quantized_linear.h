/* Floats times quantized weights, which are read where they lie and never kept in another form.
 *
 * With very few rows the time goes on fetching the codes, so they are decoded in registers as they stream past.
 * With more, a panel at a time is decoded into the cache, and goes through the ordinary tile. */

enum { WEIGHT_SCALES, WEIGHT_ZEROS, WEIGHT_TABLES };

/* The weights of consecutive columns of the result. */
typedef struct {
    const uint8_t *codes, *zeros;
    const float *scales;
    int64_t row_bytes, table_row;
} weight_rows;

INLINE weight_rows weights_from(const sg_job *job, int64_t column) {
    const sg_quantized_linear *p = job->params;
    const int64_t table = column * p->table_row;
    return (weight_rows){(const uint8_t *)job->operands[WEIGHT_TABLES + B] + column * p->row_bytes,
                         (const uint8_t *)job->operands[WEIGHT_ZEROS] + (p->has_zero_points ? table : 0),
                         (const float *)job->operands[WEIGHT_SCALES] + table, p->row_bytes, p->table_row};
}

/* ---- A few rows. */

enum { DOT_ROWS = 4, PREFETCH_BYTES = 2048 };

#include "nibble_dot.h"

/* A row of floats in the order that its codes come out of their bytes, with each group padded to whole vectors. */
typedef struct {
    const float *terms;
    bool are_digits; /* then the terms are really `digit_terms` */
    int64_t groups, group_bytes;
    const vec *steps; /* for each zero point, what each 4-bit code stands for before it is scaled */
} dot_operand;

INLINE int64_t arranged_size(const dot_operand *x, int bits) {
    return x->groups * round_up(x->group_bytes, LANES) * 8 / bits;
}

static void arrange_terms(float *to, const float *x, const sg_quantized_linear *p) {
    for (int64_t first = 0; first < p->depth; first += p->group_size) {
        const int64_t end = least(p->depth, first + p->group_size);
        for (int64_t at = first; at < first + p->group_size; at += LANES, to += LANES) {
            const vec low = at < end ? load_up_to(x + at, end - at) : (vec){0};
            store(to, low);
            if (p->bits == 8) continue;
            const vec high = (at += LANES) < end ? load_up_to(x + at, end - at) : (vec){0};
            store(to, SHUFFLE(low, high, EVEN_LANE));
            store(to += LANES, SHUFFLE(low, high, ODD_LANE));
        }
    }
}

/* Adds the products of one byte for each lane. A table of values has its scale in it, and `zero` has not. */
INLINE void add_products(vec sums[2], const float *terms, const uint8_t *codes, bits zero, vec table, const int width,
                         const bool has_zeros) {
    const bits code = load_bytes(codes, !has_zeros);
    if (width == 8) return (void)(sums[0] = fused(load(terms), floats_of(code - zero), sums[0]));
    const bits low = has_zeros ? code & 15 : (bits)((unsigned_bits)code << 28) >> 28, high = code >> 4;
    sums[0] = fused(load(terms), HAS_LOOK_UP ? looked_up(table, code) : floats_of(low - zero), sums[0]);
    sums[HAS_LOOK_UP] =
        fused(load(terms + LANES), HAS_LOOK_UP ? looked_up(table, high) : floats_of(high - zero), sums[HAS_LOOK_UP]);
}

/* Each group is `whole` vectors' worth of bytes and then `tail` bytes. */
INLINE void dot_fixed(vec *totals, const dot_operand *x, weight_rows w, const int64_t whole, const int64_t tail,
                      const int width, const bool has_zeros) {
    const bool uses_table = HAS_LOOK_UP && width == 4;
    const float *terms = x->terms, *const last_scale = w.scales + x->groups;
    const uint8_t *upcoming = w.codes + DOT_ROWS * w.row_bytes + PREFETCH_BYTES;
    vec sums[DOT_ROWS][2], tables[DOT_ROWS];
    bits zeros[DOT_ROWS];
    UNROLL for (int i = 0; i < DOT_ROWS; i++) sums[i][0] = sums[i][1] = totals[i] = (vec){0};
    for (; w.scales < last_scale; w.scales++, w.zeros++) {
        UNROLL for (int i = 0; i < DOT_ROWS; i++) {
            const int zero = has_zeros ? w.zeros[i * w.table_row] : 0;
            zeros[i] = splat_bits(zero);
            tables[i] = uses_table ? x->steps[zero & 15] * w.scales[i * w.table_row] : (vec){0};
        }
        for (int64_t left = whole; left; left--, w.codes += LANES, terms += 8 / width * LANES) {
            __builtin_prefetch(upcoming += DOT_ROWS * LANES);
            UNROLL for (int i = 0; i < DOT_ROWS; i++)
                add_products(sums[i], terms, w.codes + i * w.row_bytes, zeros[i], tables[i], width, has_zeros);
        }
        if (__builtin_expect(tail, 0)) {
            UNROLL for (int i = 0; i < DOT_ROWS; i++) {
                const bits last = load_words(w.codes + i * w.row_bytes, tail);
                add_products(sums[i], terms, (const uint8_t *)&last, zeros[i], tables[i], width, has_zeros);
            }
            w.codes += tail, terms += 8 / width * LANES;
        }
        if (uses_table) continue;
        UNROLL for (int i = 0; i < DOT_ROWS; i++)
            totals[i] = fused(sums[i][0], splat(w.scales[i * w.table_row]), totals[i]), sums[i][0] = (vec){0};
    }
    if (uses_table) UNROLL for (int i = 0; i < DOT_ROWS; i++) totals[i] = sums[i][0] + sums[i][1];
}

/* The usual blocks of 32 nibbles are so short that their loop has to be unrolled. */
INLINE void dot_coded(vec *totals, const dot_operand *x, weight_rows w, int width, const bool has_zeros) {
    const int64_t whole = x->group_bytes / LANES, tail = x->group_bytes % LANES;
    if (HAS_DOT_NIBBLES && x->are_digits) dot_nibbles(totals, (const digit_terms *)x->terms, w, x->groups, has_zeros);
    else if (width == 8) dot_fixed(totals, x, w, whole, tail, 8, has_zeros);
    else if (x->group_bytes == 16) dot_fixed(totals, x, w, 16 / LANES, 0, 4, has_zeros);
    else dot_fixed(totals, x, w, whole, tail, 4, has_zeros);
}

__attribute__((noinline)) static void dot_weights(vec *restrict totals, const dot_operand *x, const weight_rows *w,
                                                  const sg_quantized_linear *p) {
    p->has_zero_points ? dot_coded(totals, x, *w, p->bits, true) : dot_coded(totals, x, *w, p->bits, false);
}

/* Lane i is the sum of the lanes of vector i. */
INLINE vec sums_of_lanes(vec x[LANES]) {
    UNROLL for (int half = LANES / 2; half; half /= 2)
        UNROLL for (int i = 0; i < half; i++)
            x[i] = SHUFFLE(x[i], x[i + half], ZIP_LOW) + SHUFFLE(x[i], x[i + half], ZIP_HIGH);
    return x[0];
}

static int quantized_dot_task(const void *context, int64_t task) {
    const sg_job *job = context;
    const sg_quantized_linear *p = job->params;
    char *const *operands = job->operands + WEIGHT_TABLES;
    const int64_t first = task * p->columns_per_task, end = least(p->columns, first + p->columns_per_task);
    vec steps[16];
    for (int zero = 0; HAS_LOOK_UP && zero < (p->has_zero_points ? 16 : 1); zero++)
        steps[zero] = floats_of(p->has_zero_points ? LANE_NUMBERS - zero : (LANE_NUMBERS ^ 8) - 8);
    dot_operand x = {NULL, false, pieces(p->depth, p->group_size), p->group_size * p->bits / 8, steps};
    const int64_t size = round_up(arranged_size(&x, p->bits), LANE_TERMS * LANES); /* which digits take too */
    float *terms = sg_scratch(p->rows * size * sizeof(float)), *c = sums_of(&p->finish, operands);
    if (!terms) return SG_NO_MEMORY;
    const bool takes_digits = p->bits == 4 && p->group_size == NIBBLE_GROUP && has_dot_nibbles();
    uint64_t rows_of_digits = 0;
    for (int64_t row = 0; row < p->rows; row++) {
        const float *given = (const float *)operands[A] + row * p->depth;
        float *to = terms + row * size;
        if (takes_digits && find_digits((digit_terms *)to, given, p->depth)) rows_of_digits |= 1 << row;
        else arrange_terms(to, given, p);
    }

    const ending e = ending_at(&p->finish, operands, c);
    for (int64_t column = first; column < end; column += LANES) {
        const int64_t count = least(LANES, end - column);
        const vec bias = p->finish.has_bias ? load_up_to((const float *)operands[BIAS] + column, count) : (vec){0};
        const char *upcoming = (const char *)weights_from(job, column + 2 * LANES).scales;
        for (int64_t line = 0; !takes_digits && line < LANES * p->table_row * 4; line += CACHE_LINE)
            __builtin_prefetch(upcoming + line);
        for (int64_t row = 0; row < p->rows; row++) {
            vec totals[LANES + DOT_ROWS];
            x.terms = terms + row * size, x.are_digits = rows_of_digits >> row & 1;
            for (int64_t i = 0; i < count;) {
                weight_rows w = weights_from(job, column + i);
                const bool is_short = count - i < DOT_ROWS; /* then one row at a time stands for them all */
                if (is_short) w.row_bytes = w.table_row = 0;
                dot_weights(totals + i, &x, &w, p);
                i += is_short ? 1 : DOT_ROWS;
            }
            for (int64_t i = count; i < LANES; i++) totals[i] = (vec){0};
            store_ended(c, row * p->columns + column, count, sums_of_lanes(totals) + bias, e);
        }
    }
    if (p->finish.length) finish_block(&p->finish, operands, c + first, p->rows, end - first);
    return SG_OK;
}

static int quantized_dot(const void *params, char *const *operands, int threads) {
    const sg_quantized_linear *p = params;
    return sg_run_tasks(pieces(p->columns, p->columns_per_task), threads, quantized_dot_task, params, operands);
}

/* ---- Many rows. Groups and depth blocks hold whole words of codes, so words can be transposed and then decoded. */

/* Fills one vector of each row of a panel, from `count` rows of weights. It may write up to a word's terms too many. */
INLINE void decode_fixed(float *to, weight_rows w, int64_t count, int64_t term, int64_t depth,
                         const sg_quantized_linear *p, const int width) {
    const int per_word = 32 / width, mask = (1 << width) - 1, flip = code_flip(width, p->has_zero_points);
    const bits flips = splat_bits(flip * (UINT32_MAX / mask));
    int64_t group = term / p->group_size, next_group = term, rows[LANES];
    UNROLL for (int i = 0; i < LANES; i++) rows[i] = least(i, count - 1);
    vec scale = {0};
    bits zero = splat_bits(flip);
    for (const int64_t end = term + depth; term < end;) {
        vec words[LANES];
        const int64_t at = term * width / 8;
        UNROLL for (int i = 0; i < LANES; i++)
            words[i] = (vec)load_words(w.codes + rows[i] * w.row_bytes + at, w.row_bytes - at);
        transpose(words);
        for (int i = 0; i < LANES && term < end; i++, term += per_word) {
            if (term >= next_group) {
#define SCALE_OF(lane) w.scales[rows[lane] * w.table_row + group]
#define ZERO_OF(lane) w.zeros[rows[lane] * w.table_row + group]
                scale = (vec){EACH_LANE(SCALE_OF)};
                if (!flip) zero = (bits){EACH_LANE(ZERO_OF)};
                next_group = ++group * p->group_size;
            }
            const bits word = (bits)words[i] ^ flips;
            UNROLL for (int j = 0; j < per_word; j++, to += PANEL)
                store(to, floats_of((word >> j * width & mask) - zero) * scale);
        }
    }
}

static void decode_panel(float *panel, const sg_job *job, int64_t first, int64_t columns, int64_t term, int64_t depth) {
    const sg_quantized_linear *p = job->params;
    for (int64_t done = 0; done < columns; done += LANES) {
        const weight_rows w = weights_from(job, first + done);
        if (p->bits == 8) decode_fixed(panel + done, w, columns - done, term, depth, p, 8);
        else decode_fixed(panel + done, w, columns - done, term, depth, p, 4);
    }
}

static int quantized_product_task(const void *context, int64_t task) {
    static const int64_t origin = 0;
    const sg_job *job = context;
    const sg_quantized_linear *p = job->params;
    char *const *operands = job->operands + WEIGHT_TABLES;
    const int64_t groups = pieces(p->columns, p->columns_per_task), first = task % groups * p->columns_per_task;
    const int64_t top = task / groups * p->row_block, rows = least(p->row_block, p->rows - top);
    const int64_t end = least(p->columns, first + p->columns_per_task), panel_size = p->depth_block * PANEL;
    const sg_job finisher = {&p->finish, operands};
    float *panel = sg_scratch(panel_size * sizeof(float) + rows * sizeof(int64_t));
    if (!panel) return SG_NO_MEMORY;
    int64_t *row_starts = (int64_t *)(panel + panel_size);
    for (int64_t row = 0; row < rows; row++) row_starts[row] = (top + row) * p->depth;

    const int64_t bytes_per_term = PANEL * p->bits / 8;
    for (int64_t column = first; column < end; column += PANEL)
        for (int64_t term = 0; term < p->depth; term += p->depth_block) {
            tile t = {.a = (const float *)operands[A] + term, .rows = row_starts, .segments = &origin, .step = 1};
            t.run = t.depth = least(p->depth_block, p->depth - term);
            t.b = panel, t.b_row = PANEL, t.columns = least(PANEL, end - column);
            t.c = sums_of(&p->finish, operands) + top * p->columns + column, t.c_row = p->columns;
            t.addend = term ? t.c : p->finish.has_bias ? (const float *)operands[BIAS] + column : NULL;
            t.addend_row = term ? t.c_row : 0;
            if (term + t.depth == p->depth)
                t.end = ending_at(&p->finish, operands, t.c), t.finisher = p->finish.length ? &finisher : NULL;
            decode_panel(panel, job, column, t.columns, term, t.depth);
            const uint8_t *upcoming = weights_from(job, column + PANEL).codes + term * bytes_per_term;
            multiply_panel(t, rows, WHOLE, (lookahead){upcoming, bytes_per_term});
        }
    return SG_OK;
}

static int quantized_product(const void *params, char *const *operands, int threads) {
    const sg_quantized_linear *p = params;
    const int64_t tasks = pieces(p->rows, p->row_block) * pieces(p->columns, p->columns_per_task);
    return sg_run_tasks(tasks, threads, quantized_product_task, params, operands);
}

#define QUANTIZED_LINEAR_ENTRIES ENTRY(quantized_dot) ENTRY(quantized_product)
