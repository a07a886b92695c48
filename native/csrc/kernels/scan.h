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
    running wide[SCAN_RUN]; /* converting is done apart, in vectors */
    for (int i = 0; i < SCAN_RUN; i++) wide[i] = x[i];
    for (int i = 0; i < SCAN_RUN; i++) wide[i] = total = advance(total, wide[i]);
    for (int i = 0; i < SCAN_RUN; i++) out[i] = wide[i];
    return total;
}

INLINE int scan(const sg_job *job, const element *x, int64_t outer, int64_t first, int64_t width,
                advancer advance) {
    const sg_lines lines = *(const sg_lines *)job->params;
    element *out = (element *)job->operands[1] + outer * lines.length * lines.width + first;
    if (lines.width == 1) {
        running total = out[0] = x[0];
        int64_t i = 1;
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

STRIP_KERNEL(cumulative_sum, scan, running_sum)
STRIP_KERNEL(cumulative_prod, scan, running_product)
STRIP_KERNEL(cumulative_max, scan, running_max)
STRIP_KERNEL(cumulative_min, scan, running_min)

#define SCAN_ENTRIES ENTRY(cumulative_sum) ENTRY(cumulative_prod) ENTRY(cumulative_max) ENTRY(cumulative_min)
