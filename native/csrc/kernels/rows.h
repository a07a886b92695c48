/* Softmax, layer norm and their gradients. Each row is read from memory once, and then from the nearest cache. */

enum { ROW_TASK = 4096, SUM_BLOCK = 64 * LANES };

/* The sum of a vector expression in `i` and `left` over a row, in blocks so that a long row stays accurate. */
#define ROW_SUM(length, ...)                                                                                           \
    ({                                                                                                                 \
        vec total = {0};                                                                                               \
        int64_t i = 0;                                                                                                 \
        while (i + 2 * LANES <= (length)) {                                                                            \
            vec even = {0}, odd = {0};                                                                                 \
            for (const int64_t left = LANES, end = least(i + SUM_BLOCK, length); i + 2 * left <= end;) {               \
                even += (__VA_ARGS__), i += left;                                                                      \
                odd += (__VA_ARGS__), i += left;                                                                       \
            }                                                                                                          \
            total += even + odd;                                                                                       \
        }                                                                                                              \
        for (int64_t left; (left = (length) - i) > 0; i += LANES) total += keep_first(left, (__VA_ARGS__), 0);         \
        sum_of_lanes(total);                                                                                           \
    })
#define AT(row) load_up_to((row) + i, left)
#define PUT(row, value) store_up_to((row) + i, left, value)

/* NaN is passed over. It reaches the result through the sum. */
INLINE element row_peak(const element *x, int64_t length) {
    vec even = splat(-INFINITE), odd = even;
    int64_t i = 0;
    for (; i + 2 * LANES <= length; i += 2 * LANES)
        even = max_or_second(load(x + i), even), odd = max_or_second(load(x + i + LANES), odd);
    for (int64_t left; (left = length - i) > 0; i += LANES)
        even = max_or_second(keep_first(left, AT(x), -INFINITE), even);
    return fold_lanes(max_or_second(even, odd), max_or_second);
}

/* exp(x) for x <= 0, where an error that is small beside 1 is all that matters. */
INLINE vec decay(vec x) {
#if ELEMENT_BYTES == 4
    return fraction_exp2(x * LOG2_E);
#else
    return vector_exp(x);
#endif
}

INLINE vec stored(element *to, int64_t left, vec x) { return store_up_to(to, left, x), x; }

typedef struct {
    const element *first, *second, *third;
    element *out;
    int64_t length;
    element epsilon;
} row;

INLINE void softmax_row(row r) {
    const element peak = row_peak(r.first, r.length);
    const element scale = 1 / ROW_SUM(r.length, stored(r.out + i, left, vector_exp(AT(r.first) - peak)));
    FOR_VECTORS(r.length, PUT(r.out, AT(r.out) * scale));
}

INLINE void log_softmax_row(row r) {
    const element peak = row_peak(r.first, r.length);
    const element shift = log(ROW_SUM(r.length, decay(AT(r.first) - peak)));
    FOR_VECTORS(r.length, PUT(r.out, AT(r.first) - peak - shift));
}

/* In these two, the first operand is the result's gradient and the second is the result. */
INLINE void softmax_backward_row(row r) {
    const element mean = ROW_SUM(r.length, AT(r.first) * AT(r.second));
    FOR_VECTORS(r.length, PUT(r.out, AT(r.second) * (AT(r.first) - mean)));
}

INLINE void log_softmax_backward_row(row r) {
    const element total = ROW_SUM(r.length, AT(r.first));
    FOR_VECTORS(r.length, PUT(r.out, AT(r.first) - vector_exp(AT(r.second)) * total));
}

typedef struct {
    element mean, scale;
} moments;

INLINE vec squared(vec x) { return x * x; }

/* Values are flat if their deviations are so small that the mean's own rounding error may be much of them. A norm would
 * blow that error up, so their mean is corrected by the mean of the deviations. */
#define IS_FLAT(mean, spread, count) ((spread) < (mean) * (mean) * (element)(1e-6f * (count)))

/* The sum of squared deviations from the mean. */
INLINE element spread_of(const element *x, int64_t length, element *mean) {
    const element rough = *mean = ROW_SUM(length, AT(x)) / length, spread = ROW_SUM(length, squared(AT(x) - rough));
    if (!IS_FLAT(rough, spread, length)) return spread;
    *mean += ROW_SUM(length, AT(x) - rough) / length;
    return ROW_SUM(length, squared(AT(x) - *mean));
}

INLINE moments moments_of(const element *x, int64_t length, element epsilon) {
    element mean;
    const element spread = spread_of(x, length, &mean);
    return (moments){mean, 1 / sqrt(spread / length + epsilon)};
}

INLINE void layer_norm_row(row r) {
    const moments m = moments_of(r.first, r.length, r.epsilon);
    FOR_VECTORS(r.length, PUT(r.out, fused((AT(r.first) - m.mean) * m.scale, AT(r.second), AT(r.third))));
}

INLINE int64_t rows_per_task(const sg_rows *p) { return pieces(ROW_TASK, p->length); }

/* The first `varying` of the `inputs` have a row for each of the result's. The others are the same for all. */
INLINE int for_rows(const sg_job *job, int64_t task, int inputs, int varying, void (*visit)(row)) {
    const sg_rows p = *(const sg_rows *)job->params;
    element *const *arrays = (element *const *)job->operands;
    const int64_t end = least(p.rows, (task + 1) * rows_per_task(&p)) * p.length;
    for (int64_t at = task * rows_per_task(&p) * p.length; at < end; at += p.length)
        visit((row){arrays[0] + at, arrays[1] + (varying > 1 ? at : 0), arrays[inputs - 1], arrays[inputs] + at,
                    p.length, p.epsilon});
    return SG_OK;
}

#define ROW_KERNEL(name, inputs, varying)                                                                              \
    static int name##_task(const void *job, int64_t task) { return for_rows(job, task, inputs, varying, name##_row); } \
    static int name(const void *params, char *const *operands, int threads) {                                          \
        return sg_run_tasks(pieces(((const sg_rows *)params)->rows, rows_per_task(params)), threads, name##_task,      \
                            params, operands);                                                                         \
    }

ROW_KERNEL(softmax, 1, 1)
ROW_KERNEL(log_softmax, 1, 1)
ROW_KERNEL(softmax_backward, 2, 2)
ROW_KERNEL(log_softmax_backward, 2, 2)
ROW_KERNEL(layer_norm, 3, 1)

/* The gradients of the weight and the bias are summed over a fixed number of rows by each task, and then over
 * the tasks. The operands are the result's gradient, x, the weight, and the three gradients. */
enum { ROWS_TO_A_PARTIAL = 64 };

static int layer_norm_backward_task(const void *context, int64_t task) {
    const sg_job *job = context;
    const sg_rows p = *(const sg_rows *)job->params;
    const element *weight = (const element *)job->operands[2];
    element *to_weight = (element *)job->operands[4] + task * p.length,
            *to_bias = (element *)job->operands[5] + task * p.length;
    FOR_VECTORS(p.length, (PUT(to_weight, splat(0)), PUT(to_bias, splat(0))));
    for (int64_t index = task * ROWS_TO_A_PARTIAL; index < least(p.rows, (task + 1) * ROWS_TO_A_PARTIAL); index++) {
        const element *g = (const element *)job->operands[0] + index * p.length;
        const element *x = (const element *)job->operands[1] + index * p.length;
        element *to_x = (element *)job->operands[3] + index * p.length;
        const moments m = moments_of(x, p.length, p.epsilon);
        const element mean = ROW_SUM(p.length, AT(g) * AT(weight)) / p.length;
        const element lean = ROW_SUM(p.length, AT(g) * AT(weight) * (AT(x) - m.mean)) * m.scale / p.length;
        FOR_VECTORS(p.length, {
            const vec unit = (AT(x) - m.mean) * m.scale;
            PUT(to_x, (AT(g) * AT(weight) - mean - unit * lean) * m.scale);
            PUT(to_weight, fused(AT(g), unit, AT(to_weight)));
            PUT(to_bias, AT(g) + AT(to_bias));
        });
    }
    return SG_OK;
}

static int layer_norm_backward(const void *params, char *const *operands, int threads) {
    const sg_rows *p = params;
    const int64_t tasks = pieces(p->rows, ROWS_TO_A_PARTIAL), bytes = tasks * p->length * sizeof(element);
    char *partials = sg_allocate(2 * bytes);
    if (!partials) return SG_NO_MEMORY;
    char *const arrays[] = {operands[0], operands[1], operands[2], operands[3], partials, partials + bytes};
    int status = sg_run_tasks(tasks, threads, layer_norm_backward_task, params, arrays);
    const sg_lines lines = {.outer = 1, .length = tasks, .stride = p->length, .width = p->length};
    for (int i = 4; i < 6 && !status; i++) status = reduce_sum(&lines, (char *[]){arrays[i], operands[i]}, threads);
    sg_release(partials);
    return status;
}

#define ROW_ENTRIES                                                                                                    \
    ENTRY(softmax) ENTRY(log_softmax) ENTRY(softmax_backward) ENTRY(log_softmax_backward) ENTRY(layer_norm)            \
    ENTRY(layer_norm_backward)
