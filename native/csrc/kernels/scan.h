/* Running sums, products and extremes, into a dense result. Floats run in double, so long sums stay accurate. */

#if IS_FLOAT
typedef double running;
#else
typedef element running;
#endif

typedef running (*advancer)(running, running);
INLINE running running_sum(running total, running x) { return total + x; }
INLINE running running_product(running total, running x) { return total * x; }
INLINE running running_max(running total, running x) { return ((total > x) | is_nan(total)) ? total : x; }
INLINE running running_min(running total, running x) { return ((total < x) | is_nan(total)) ? total : x; }

enum { SCAN_RUN = 16 };

#ifdef SG_FLOAT32
typedef double doubles __attribute__((vector_size(VECTOR_BYTES)));
typedef element singles __attribute__((vector_size(VECTOR_BYTES / 2)));

/* A double is two lanes. One whose number has `bit` set takes the last of the block before, and the others take
 * from the second vector. */
#define BEFORE_BLOCK(lane, bit) ((lane) & 2 * bit ? ((lane) & -2 * bit) - 2 + (lane) % 2 : (lane) + LANES)
#define BEFORE_1(lane) BEFORE_BLOCK(lane, 1)
#define BEFORE_2(lane) BEFORE_BLOCK(lane, 2)
#define BEFORE_4(lane) BEFORE_BLOCK(lane, 4)
#define LAST_DOUBLE(lane) (LANES - 2 + (lane) % 2)
#define CARRIED(x, neutral, from) (doubles) SHUFFLE((vec)(x), (vec)(neutral), from)

INLINE doubles advanced(doubles total, doubles x, advancer advance) {
    return advance == running_sum ? total + x : total * x;
}

/* Sums or products within each vector, by Sklansky's tree. In that order, as in the plain one, adding what is not
 * negative never lowers a sum and adding zero never changes it, which a search of the result relies on. */
INLINE running scan_vectors(running total, element *out, const element *x, int64_t count, advancer advance) {
    const doubles neutral = (advance == running_sum ? -0.0 : 1.0) - (doubles){0};
    doubles carry = total - (doubles){0};
    for (int64_t i = 0; i < count; i += LANES / 2) {
        singles narrow;
        memcpy(&narrow, x + i, sizeof narrow);
        doubles wide = {0};
        UNROLL for (int lane = 0; lane < LANES / 2; lane++) wide[lane] = narrow[lane];
        wide = advanced(CARRIED(wide, neutral, BEFORE_1), wide, advance);
        if (LANES > 4) wide = advanced(CARRIED(wide, neutral, BEFORE_2), wide, advance);
        if (LANES > 8) wide = advanced(CARRIED(wide, neutral, BEFORE_4), wide, advance);
        narrow = __builtin_convertvector(advanced(carry, wide, advance), singles);
        memcpy(out + i, &narrow, sizeof narrow);
        carry = advanced(carry, CARRIED(wide, wide, LAST_DOUBLE), advance);
    }
    return carry[0];
}
#endif

INLINE running scan_run(running total, element *out, const element *x, advancer advance) {
    if (advance == running_max || advance == running_min) { /* which seldom change */
        element_bits changes = 0;
        for (int i = 0; i < SCAN_RUN; i++)
            changes |= !(advance == running_max ? x[i] < (element)total : x[i] > (element)total);
        if (!changes) {
            for (int i = 0; i < SCAN_RUN; i++) out[i] = total;
            return total;
        }
    }
#if IS_FLOAT
    running wide[SCAN_RUN]; /* converting is done apart, in vectors */
    for (int i = 0; i < SCAN_RUN; i++) wide[i] = x[i];
    for (int i = 0; i < SCAN_RUN; i++) wide[i] = total = advance(total, wide[i]);
    for (int i = 0; i < SCAN_RUN; i++) out[i] = wide[i];
#else
    BY_FOURS for (int i = 0; i < SCAN_RUN; i++) out[i] = total = advance(total, x[i]);
#endif
    return total;
}

INLINE int scan(const sg_job *job, const element *x, int64_t outer, int64_t first, int64_t width,
                advancer advance) {
    const sg_lines lines = *(const sg_lines *)job->params;
    element *out = (element *)job->operands[1] + outer * lines.length * lines.width + first;
    if (lines.width == 1) {
        running total = out[0] = x[0];
        int64_t i = 1;
#ifdef SG_FLOAT32
        if (lines.stride == 1 && lines.length >= SCAN_RUN && (advance == running_sum || advance == running_product)) {
            i = lines.length / (LANES / 2) * (LANES / 2);
            total = scan_vectors(advance == running_sum ? -0.0 : 1.0, out, x, i, advance);
        }
#endif
        for (; i + SCAN_RUN <= lines.length && lines.stride == 1; i += SCAN_RUN)
            total = scan_run(total, out + i, x + i, advance);
        for (; i < lines.length; i++) out[i] = total = advance(total, x[i * lines.stride]);
        return SG_OK;
    }
    running totals[STRIP];
    for (int64_t i = 0; i < width; i++) totals[i] = out[i] = x[i];
    for (int64_t row = 1; row < lines.length; row++) {
        x += lines.stride, out += lines.width;
        INDEPENDENT for (int64_t i = 0; i < width; i++) out[i] = totals[i] = advance(totals[i], x[i]);
    }
    return SG_OK;
}

/* Lines so short that finding each would take longer than scanning it. */
INLINE int scan_tiny_lines(const sg_job *job, int64_t task, advancer advance) {
    const sg_lines lines = *(const sg_lines *)job->params;
    const int64_t first = task * LINE_TASK, end = least(lines.outer, first + LINE_TASK);
    const element *x = (const element *)job->operands[0] + first * lines.outer_stride;
    element *out = (element *)job->operands[1] + first * lines.length;
    for (int64_t line = first; line < end; line++, x += lines.outer_stride, out += lines.length) {
        running total = out[0] = x[0];
        _Pragma("GCC unroll 4") for (int i = 1; i < TINY_LINE; i++)
            if (i < lines.length) out[i] = total = advance(total, x[i * lines.stride]);
    }
    return SG_OK;
}

#define SCAN(name, advance)                                                                                            \
    STRIP_KERNEL(name##_by_strips, scan, advance)                                                                      \
    static int name##_tiny_task(const void *job, int64_t task) { return scan_tiny_lines(job, task, advance); }         \
    static int name(const void *params, char *const *operands, int threads) {                                          \
        const sg_lines *lines = params;                                                                                \
        if (lines->width > 1 || lines->length > TINY_LINE) return name##_by_strips(params, operands, threads);         \
        return sg_run_tasks(pieces(lines->outer, LINE_TASK), threads, name##_tiny_task, params, operands);             \
    }

SCAN(cumulative_sum, running_sum)
SCAN(cumulative_prod, running_product)
SCAN(cumulative_max, running_max)
SCAN(cumulative_min, running_min)

#define SCAN_ENTRIES ENTRY(cumulative_sum) ENTRY(cumulative_prod) ENTRY(cumulative_max) ENTRY(cumulative_min)
