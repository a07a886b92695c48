/* Running sums, products and extremes, into a dense result. Floats run in double, so long sums stay accurate. */

#if IS_FLOAT
typedef double running;
#else
typedef element running;
#endif

INLINE running running_sum(running total, element x) { return total + x; }
INLINE running running_product(running total, element x) { return total * x; }
INLINE running running_max(running total, element x) { return greater_of(total, x); }
INLINE running running_min(running total, element x) { return lesser_of(total, x); }

INLINE int scan(const sg_job *job, const element *x, int64_t outer, int64_t first, int64_t width,
                running (*advance)(running, element)) {
    const sg_lines lines = *(const sg_lines *)job->params;
    element *out = (element *)job->operands[1] + outer * lines.length * lines.width + first;
    if (lines.width == 1) {
        running total = out[0] = x[0];
        for (int64_t i = 1; i < lines.length; i++) out[i] = total = advance(total, x[i * lines.stride]);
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
