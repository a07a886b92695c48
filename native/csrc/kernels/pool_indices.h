/* Where in its image each window's first maximum, or first NaN, lies. */

typedef int64_t wide_bits __attribute__((vector_size(LANES * sizeof(int64_t))));

/* The window's steps count pixels here. One that holds only padding points `nowhere`. */
INLINE void locate_max(const window *w, const element *image, int64_t channels, lane_bits nowhere, int64_t *to,
                       int64_t left) {
    vec best = splat(-INFINITE), place = (vec)((bits){0} + nowhere);
    bits unset = ~(bits){0};
    FOR_TAPS(w) {
        const vec candidate = load_up_to(image + (w->start + tap) * channels, left);
        const bits wins = unset | (~(candidate <= best) & (best == best));
        best = choose(wins, candidate, best),
        place = choose(wins, (vec)((bits){0} + (lane_bits)(w->start + tap)), place);
        unset = (bits){0};
    }
    const wide_bits places = __builtin_convertvector((bits)place, wide_bits);
    memcpy(to, &places, left * sizeof(int64_t));
}

/* The same for one of a few channels, where a new maximum is rare enough for a branch. */
INLINE int64_t locate_one_max(const window *w, const element *image, int64_t channels) {
    element best = image[w->start * channels];
    int64_t place = 0;
    FOR_TAPS(w) {
        const element candidate = image[(w->start + tap) * channels];
        if (__builtin_expect(candidate <= best, true)) continue;
        if (is_nan(candidate)) return w->start + tap;
        best = candidate, place = tap;
    }
    return w->start + place;
}

/* A kernel of size 0 stands for adaptive pooling's bins. */
INLINE void place_window_or_bin(const sg_pool *p, window *w, int axis, int64_t output, int64_t outer_start) {
    if (p->kernel[axis]) return place_window(p, w, axis, output, outer_start);
    const int64_t first = output * p->input[axis] / p->output[axis];
    w->counts[axis] = pieces((output + 1) * p->input[axis], p->output[axis]) - first;
    w->start = outer_start * p->input[axis] + first;
}

static int max_pool_indices_task(const void *context, int64_t index) {
    const sg_job *job = context;
    const sg_pool p = *(const sg_pool *)job->params;
    const int64_t pixels = p.input[0] * p.input[1] * p.input[2], plane = index / p.output[1];
    const element *image = (const element *)job->operands[0] + plane / p.output[0] * pixels * p.channels;
    int64_t *to = (int64_t *)job->operands[1] + index * p.output[2] * p.channels;
    window w = {.steps = {p.dilation[0] * p.input[1] * p.input[2], p.dilation[1] * p.input[2], p.dilation[2]}};
    place_window_or_bin(&p, &w, 0, plane % p.output[0], 0);
    place_window_or_bin(&p, &w, 1, index % p.output[1], w.start);
    for (int64_t column = 0, line_start = w.start; column < p.output[2]; column++, to += p.channels) {
        place_window_or_bin(&p, &w, 2, column, line_start);
        if (p.channels <= 4 && w.counts[0] > 0 && w.counts[1] > 0 && w.counts[0] * w.counts[1] * w.counts[2] >= 64)
            for (int64_t i = 0; i < p.channels; i++) to[i] = locate_one_max(&w, image + i, p.channels);
        else FOR_VECTORS(p.channels, locate_max(&w, image + i, p.channels, pixels, to + i, left));
    }
    return SG_OK;
}

static int max_pool_indices(const void *params, char *const *operands, int threads) {
    const sg_pool *p = params;
    return sg_run_tasks(p->images * rows_per_image(p), threads, max_pool_indices_task, p, operands);
}

#define POOL_INDEX_ENTRIES ENTRY(max_pool_indices) {"adaptive_max_pool_indices", (const void *)max_pool_indices},
