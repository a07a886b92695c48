/* Small formulas that would otherwise take several passes, such as cross products, variances and long sums. */
#include "../api_compounds.h"

#if IS_FLOAT
enum { CROSS_TASK = 2048 };

INLINE void cross_line(int64_t count, element *restrict c, const element *restrict a, const element *restrict b,
                       const int64_t *steps, const int64_t *components) {
    const int64_t p = components[0], q = components[1], r = components[2];
    INDEPENDENT for (int64_t i = 0; i < count; i++) {
        const element *x = a + i * steps[0], *y = b + i * steps[1];
        c[i * steps[2]] = x[p] * y[2 * q] - x[2 * p] * y[q];
        c[i * steps[2] + r] = x[2 * p] * y[0] - x[0] * y[2 * q];
        c[i * steps[2] + 2 * r] = x[0] * y[q] - x[p] * y[0];
    }
}

INLINE bool all_three_are(const int64_t *x, int64_t value) { return x[0] == value && x[1] == value && x[2] == value; }

static int cross_task(const void *context, int64_t task) {
    const sg_job *job = context;
    const sg_cross p = *(const sg_cross *)job->params;
    const int64_t ones[] = {1, 1, 1}, threes[] = {3, 3, 3};
    const int64_t end = least((task + 1) * CROSS_TASK, p.lines.size * p.length);
    for (int64_t first = task * CROSS_TASK, count, at[3]; first < end; first += count) {
        const int64_t done = first % p.length;
        count = least(p.length - done, end - first);
        locate(&p.lines, first / p.length, 3, at);
        element *x[3];
        for (int k = 0; k < 3; k++) x[k] = (element *)job->operands[k] + at[k] + done * p.steps[k];
        /* The compiler vectorizes where it knows the steps. */
        if (all_three_are(p.steps, 1)) cross_line(count, x[2], x[0], x[1], ones, p.components);
        else if (all_three_are(p.steps, 3) && all_three_are(p.components, 1))
            cross_line(count, x[2], x[0], x[1], threes, ones);
        else cross_line(count, x[2], x[0], x[1], p.steps, p.components);
    }
    return SG_OK;
}

static int cross(const void *params, char *const *operands, int threads) {
    const sg_cross *p = params;
    return sg_run_tasks(pieces(p->lines.size * p->length, CROSS_TASK), threads, cross_task, p, operands);
}

static int reduce_mean(const void *params, char *const *operands, int threads) {
    const sg_lines *lines = params;
    element *out = (element *)operands[1];
    const int status = reduce_sum(params, operands, threads);
    const vec count = splat(lines->length);
    if (!status) FOR_VECTORS(lines->outer * lines->width, PUT(out, AT(out) / count));
    return status;
}

static int variance_task(const void *context, int64_t task) {
    const sg_job *job = context;
    const sg_variance p = *(const sg_variance *)job->params;
    const int64_t each = pieces(ROW_TASK, p.length);
    for (int64_t r = task * each; r < least((task + 1) * each, p.rows); r++) {
        const element *x = (const element *)job->operands[0] + r * p.length;
        element mean;
        ((element *)job->operands[1])[r] = spread_of(x, p.length, &mean) / (element)p.freedom;
    }
    return SG_OK;
}

static int variance(const void *params, char *const *operands, int threads) {
    const sg_variance *p = params;
    return sg_run_tasks(pieces(p->rows, pieces(ROW_TASK, p->length)), threads, variance_task, p, operands);
}

/* Where dense rows last equalled their running extremes, which seldom happens in a run of elements. */
static int last_met_task(const void *context, int64_t task) {
    enum { RUN = 32 };
    const sg_job *job = context;
    const sg_lines p = *(const sg_lines *)job->params;
    const int64_t each = pieces(ROW_TASK, p.length);
    for (int64_t r = task * each; r < least((task + 1) * each, p.outer); r++) {
        const element *x = (const element *)job->operands[0] + r * p.length;
        const element *extremes = (const element *)job->operands[1] + r * p.length;
        int64_t *out = (int64_t *)job->operands[2] + r * p.length, last = 0;
        for (int64_t first = 0; first < p.length; first += RUN) {
            element_bits met = first + RUN > p.length;
            if (!met)
                for (int i = 0; i < RUN; i++) met |= (x[first + i] == extremes[first + i]) | is_nan(x[first + i]);
            if (!met)
                for (int i = 0; i < RUN; i++) out[first + i] = last;
            else
                for (int64_t i = first; i < least(first + RUN, p.length); i++)
                    out[i] = last = ((x[i] == extremes[i]) | is_nan(x[i])) ? i : last;
        }
    }
    return SG_OK;
}

static int last_met(const void *params, char *const *operands, int threads) {
    const sg_lines *p = params;
    return sg_run_tasks(pieces(p->outer, pieces(ROW_TASK, p->length)), threads, last_met_task, p, operands);
}

#define COMPOUND_ENTRIES ENTRY(cross) ENTRY(last_met) ENTRY(reduce_mean) ENTRY(variance)

#elif ELEMENT_BYTES < 8
enum { LONG_SUM_TASK = 32768 }; /* so that 32 bits hold a task's sum of elements of up to 16 */

#if ELEMENT_BYTES == 4
typedef int64_t partial_sum;
#else
typedef int32_t partial_sum;
#endif

/* A task has a stretch of the elements, wherever lines end. Integers add up the same in any order. */
static int long_sum_task(const void *context, int64_t task) {
    const sg_job *job = context;
    const sg_lines lines = *(const sg_lines *)job->params;
    int64_t left = least(LONG_SUM_TASK, lines.outer * lines.length - task * LONG_SUM_TASK);
    for (int64_t line = task * LONG_SUM_TASK / lines.length, done = task * LONG_SUM_TASK % lines.length; left;
         line++, done = 0) {
        const element *x = (const element *)job->operands[0] + line * lines.outer_stride + done;
        const int64_t count = least(left, lines.length - done);
        int64_t *out = (int64_t *)job->operands[1] + line;
        partial_sum sum = 0;
        for (int64_t i = 0; i < count; i++) sum += x[i];
        if (count == lines.length) *out = sum;
        else __atomic_fetch_add(out, sum, __ATOMIC_RELAXED);
        left -= count;
    }
    return SG_OK;
}

/* Sums of dense lines, in 64 bits. */
static int reduce_long_sum(const void *params, char *const *operands, int threads) {
    const sg_lines *lines = params;
    memset(operands[1], 0, lines->outer * sizeof(int64_t));
    return sg_run_tasks(pieces(lines->outer * lines->length, LONG_SUM_TASK), threads, long_sum_task, params, operands);
}

#define COMPOUND_ENTRIES ENTRY(reduce_long_sum)
#else
#define COMPOUND_ENTRIES
#endif
