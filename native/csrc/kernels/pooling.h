/* Max and sum pooling and their gradients, on channels-last volumes. Vectors run across the channels. */

/* The taps of one output's window that fall inside the input, as a first position and a count on each axis. */
typedef struct {
    int64_t start, counts[3], steps[3];
    bool is_alone; /* no other window has any of these taps */
} window;

INLINE void place_window(const sg_pool *p, window *w, int axis, int64_t output, int64_t outer_start) {
    const int64_t dilation = p->dilation[axis], first = output * p->stride[axis] - p->padding[axis];
    const int64_t skipped = first < 0 ? pieces(-first, dilation) : 0, room = p->input[axis] - first;
    const int64_t end = (p->kernel[axis] - 1) * dilation < room ? p->kernel[axis]
                        : room > 0                              ? pieces(room, dilation)
                                                                : 0;
    w->counts[axis] = end - skipped;
    w->start = outer_start * p->input[axis] + first + skipped * dilation;
}

#define FOR_TAPS(w)                                                                                                    \
    for (int64_t z = 0; z < (w)->counts[0]; z++)                                                                       \
        for (int64_t y = 0; y < (w)->counts[1]; y++)                                                                   \
            for (int64_t x = 0, tap = z * (w)->steps[0] + y * (w)->steps[1]; x < (w)->counts[2];                       \
                 x++, tap += (w)->steps[2])

/* A visitor gets one vector of channels: at the window's first tap in the arrays that are shaped like the input,
 * and at the window's own place in the one that is shaped like the output. */
typedef void (*window_visitor)(const window *w, const element *input, element *to_input, element *output, int64_t left);

/* The sum of the squares is NaN just where some tap is, and takes less time to keep than a comparison. */
INLINE vec window_max(const window *w, const element *input, int64_t left) {
    vec best = splat(-INFINITE), squares = {0};
    FOR_TAPS(w) {
        const vec candidate = load_up_to(input + tap, left);
        best = max_or_second(candidate, best), squares = fused(candidate, candidate, squares);
    }
    return if_less(splat(-1), squares, best, squares);
}

INLINE void take_max(const window *w, const element *input, element *to_input, element *output, int64_t left) {
    (void)to_input;
    store_up_to(output, left, window_max(w, input, left));
}

INLINE void take_sum(const window *w, const element *input, element *to_input, element *output, int64_t left) {
    (void)to_input;
    vec total = {0};
    FOR_TAPS(w) total += load_up_to(input + tap, left);
    store_up_to(output, left, total);
}

/* A few channels go by elements, since a masked store would hold up the load of the next tap. */
INLINE void give(const window *w, element *to, int64_t left, vec g) {
    if (w->is_alone) return store_up_to(to, left, g);
    if (left >= least(4, LANES)) return store_up_to(to, left, load_up_to(to, left) + g);
    UNROLL for (int i = 0; i < least(3, LANES); i++)
        if (i < left) to[i] += g[i];
}

INLINE void give_to_max(const window *w, const element *input, element *to_input, element *output, int64_t left) {
    const vec best = window_max(w, input, left);
    vec unspent = load_up_to(output, left);
    FOR_TAPS(w) {
        const vec candidate = load_up_to(input + tap, left);
        const bits wins = (candidate == best) | (candidate != candidate);
        give(w, to_input + tap, left, (vec)((bits)unspent & wins));
        unspent = (vec)((bits)unspent & ~wins);
    }
}

INLINE void give_to_all(const window *w, const element *input, element *to_input, element *output, int64_t left) {
    (void)input;
    const vec g = load_up_to(output, left);
    FOR_TAPS(w) give(w, to_input + tap, left, g);
}

/* Whether the windows are squares of two by two that cut up the input, with nothing left over. */
INLINE bool is_halving(const sg_pool *p) {
    bool halves = p->kernel[0] == 1 && p->input[0] == 1 && p->output[0] == 1 && !p->padding[0];
    for (int axis = 1; axis < 3; axis++)
        halves &= p->kernel[axis] == 2 && p->stride[axis] == 2 && p->dilation[axis] == 1 && !p->padding[axis] &&
                  p->input[axis] == 2 * p->output[axis];
    return halves;
}

/* Visits the windows of some rows of the output, counted through all the images. Those of the commonest shapes get
 * code of their own, in which the loops over the taps are unrolled. */
INLINE void for_windows(const sg_pool *params, int64_t first, int64_t count, const element *input, element *to_input,
                        element *output, window_visitor visit) {
    const sg_pool own = *params, *p = &own; /* which no store can change */
    const int64_t channels = p->channels, line = p->input[2] * channels;
    window w = {.steps = {p->dilation[0] * p->input[1] * line, p->dilation[1] * line, p->dilation[2] * channels}};
    output += first * p->output[2] * channels;
#define VISIT(w) FOR_VECTORS(channels, visit(&w, input + at + i, to_input + at + i, output + i, left))
    if (is_halving(p)) {
        const window square = {0, {1, 2, 2}, {0, line, channels}, true};
        for (int64_t start = 2 * first * line; count--; start += 2 * line)
            for (int64_t at = start; at < start + line; at += 2 * channels, output += channels) VISIT(square);
        return;
    }
    const window nine = {0, {1, 3, 3}, {0, w.steps[1], w.steps[2]}, false};
    for (int64_t index = first; index < first + count; index++) {
        const int64_t plane = index / p->output[1];
        place_window(p, &w, 0, plane % p->output[0], plane / p->output[0]);
        place_window(p, &w, 1, index % p->output[1], w.start);
        for (int64_t column = 0, line_start = w.start; column < p->output[2]; column++, output += channels) {
            place_window(p, &w, 2, column, line_start);
            const int64_t at = w.start * channels;
            if (w.counts[0] == 1 && w.counts[1] == 3 && w.counts[2] == 3) VISIT(nine);
            else VISIT(w);
        }
    }
#undef VISIT
}

INLINE int64_t rows_per_image(const sg_pool *p) { return p->output[0] * p->output[1]; }
INLINE int64_t pooled_rows_per_task(const sg_pool *p) { return pieces(ROW_TASK, p->output[2] * p->channels); }

INLINE int pool_task(const sg_job *job, int64_t task, window_visitor visit) {
    const sg_pool *p = job->params;
    const int64_t each = pooled_rows_per_task(p), count = least(each, p->images * rows_per_image(p) - task * each);
    element *const *arrays = (element *const *)job->operands;
    for_windows(p, task * each, count, arrays[0], arrays[0], arrays[1], visit);
    return SG_OK;
}

/* Windows may overlap, so a task has a whole image. The operands are the result's gradient, x, and x's gradient. */
INLINE int unpool_task(const sg_job *job, int64_t image, window_visitor visit) {
    const sg_pool *p = job->params;
    const int64_t size = p->input[0] * p->input[1] * p->input[2] * p->channels;
    element *const *arrays = (element *const *)job->operands;
    if (!is_halving(p)) memset(arrays[2] + image * size, 0, size * sizeof(element));
    for_windows(p, image * rows_per_image(p), rows_per_image(p), arrays[1], arrays[2], arrays[0], visit);
    return SG_OK;
}

#define POOLING(name, take, give)                                                                                      \
    static int name##_task(const void *job, int64_t task) { return pool_task(job, task, take); }                       \
    static int name##_backward_task(const void *job, int64_t task) { return unpool_task(job, task, give); }            \
    static int name(const void *params, char *const *operands, int threads) {                                          \
        const sg_pool *p = params;                                                                                     \
        return sg_run_tasks(pieces(p->images * rows_per_image(p), pooled_rows_per_task(p)), threads, name##_task, p,   \
                            operands);                                                                                 \
    }                                                                                                                  \
    static int name##_backward(const void *params, char *const *operands, int threads) {                               \
        return sg_run_tasks(((const sg_pool *)params)->images, threads, name##_backward_task, params, operands);       \
    }

POOLING(max_pool, take_max, give_to_max)
POOLING(sum_pool, take_sum, give_to_all)

#define POOLING_ENTRIES ENTRY(max_pool) ENTRY(max_pool_backward) ENTRY(sum_pool) ENTRY(sum_pool_backward)
