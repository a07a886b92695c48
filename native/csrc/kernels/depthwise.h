/* Convolutions whose groups have one channel, or so few that a vector holds several groups.
 *
 * The lanes run along the channels. A strip of neighbouring results stays in registers, so that each pixel is
 * loaded once for all the taps of a row that meet it. Pixels in the padding are passed over, which is right only
 * for finite weights. So any other fails the call, and the caller pads. */

enum { ABREAST = 8, MAX_TAPS_ACROSS = 7 };

INLINE vec picked_lanes(vec x, bits lanes) {
#ifdef __clang__
    vec picked;
    UNROLL for (int lane = 0; lane < LANES; lane++) picked[lane] = x[lanes[lane]];
    return picked;
#else
    return __builtin_shuffle(x, lanes);
#endif
}

/* With `mixes`, each member of a group in turn is spread over that group's lanes. */
INLINE void depthwise_strip(const sg_job *job, int64_t image, int64_t line, int64_t x, const int taps, const int stride,
                            const bool mixes) {
    const sg_depthwise *p = job->params;
    const int members = mixes ? p->members : 1;
    const int64_t channels = p->input.channels, pitch = p->input.width * channels;
    const int64_t top = line * p->stride_down - p->top, count = least(ABREAST, p->output.width - x);
    const int64_t first = greatest(0, -top), end = least(p->taps_down, p->input.height - top);
    const int64_t left = x * stride - p->left;
    const int before = least(greatest(-left, 0), 31), within = least(greatest(p->input.width - left, 0), 31);
    uint32_t inside = ((1u << within) - 1) >> before << before; /* a bit for each column of the patch */
    const element *patch = (const element *)job->operands[A] + pixel_offset(p->input, image, top, left);
    const element *bias = p->finish.has_bias ? (const element *)job->operands[BIAS] : NULL;
    const element *filters = (const element *)job->operands[B] + first * taps * members * channels;
    element *out = sums_of(&p->finish, job->operands) + pixel_offset(p->output, image, line, x);
    const ending e = ending_at(&p->finish, job->operands, out);

    for (int64_t channel = 0; channel < channels; channel += LANES) {
        const int lanes = least(LANES, channels - channel);
        const element *filter = filters + channel;
        vec sums[ABREAST], weights[MAX_TAPS_ACROSS];
        UNROLL for (int i = 0; i < ABREAST; i++) sums[i] = bias ? load_some(bias + channel, lanes) : (vec){0};
        for (int64_t y = first; y < end; y++, filter += (taps - 1) * members * channels)
            for (int member = 0; member < members; member++, filter += channels) {
                const bits spread = (LANE_NUMBERS & -members) + member;
                const element *pixel = patch + y * pitch + channel;
                UNROLL for (int tap = 0; tap < taps; tap++)
                    weights[tap] = load_some(filter + tap * members * channels, lanes);
                _Pragma("GCC unroll 32") for (int j = 0; j < (ABREAST - 1) * stride + taps; j++, pixel += channels) {
                    OPAQUE(pixel);
                    OPAQUE(inside);
                    if (__builtin_expect(!(inside >> j & 1), 0)) continue;
                    const vec value = mixes ? picked_lanes(load_some(pixel, lanes), spread) : load_some(pixel, lanes);
                    UNROLL for (int tap = 0; tap < taps; tap++)
                        if (j >= tap && (j - tap) % stride == 0 && (j - tap) / stride < ABREAST)
                            sums[(j - tap) / stride] = fused(value, weights[tap], sums[(j - tap) / stride]);
                }
            }
        int64_t at = channel;
        UNROLL for (int i = 0; i < ABREAST; i++, at += channels) {
            OPAQUE(at);
            if (i < count) store_ended(out, at, lanes, sums[i], e);
        }
    }
    if (p->finish.length) finish_block(&p->finish, job->operands, out, count, channels);
}

INLINE int depthwise_task(const sg_job *job, int64_t task, const int taps, const int stride, const bool mixes) {
    const sg_depthwise *p = job->params;
    const int64_t height = p->output.height, end = least((task + 1) * p->lines_per_task, p->output.images * height);
    for (int64_t line = task * p->lines_per_task; line < end; line++)
        for (int64_t image = line / height, x = 0; x < p->output.width; x += ABREAST)
            depthwise_strip(job, image, line - image * height, x, taps, stride, mixes);
    if (task) return SG_OK;
    return check_finite((const element *)job->operands[B], p->taps_down * taps * p->members * p->input.channels);
}

/* A kernel for each width of filter and stride across, which the planner finds by name. */
#define DEPTHWISE(name, taps, stride, mixes)                                                                           \
    static int name##_task(const void *job, int64_t task) { return depthwise_task(job, task, taps, stride, mixes); }   \
    static int name(const void *params, char *const *operands, int threads) {                                          \
        const sg_depthwise *p = params;                                                                                \
        const int64_t tasks = pieces(p->output.images * p->output.height, p->lines_per_task);                          \
        return sg_run_tasks(tasks, threads, name##_task, params, operands);                                            \
    }
#define DEPTHWISE_ENTRY(name, taps, stride, mixes) ENTRY(name)

#if ELEMENT_BYTES == 4
#define DEPTHWISE_KERNELS(X)                                                                                           \
    X(depthwise_3_by_1, 3, 1, false) X(depthwise_3_by_2, 3, 2, false) X(depthwise_5_by_1, 5, 1, false)                 \
    X(depthwise_5_by_2, 5, 2, false) X(depthwise_7_by_1, 7, 1, false) X(grouped_3_by_1, 3, 1, true)                    \
    X(grouped_3_by_2, 3, 2, true)
#else
#define DEPTHWISE_KERNELS(X)
#endif
DEPTHWISE_KERNELS(DEPTHWISE)
#define DEPTHWISE_ENTRIES DEPTHWISE_KERNELS(DEPTHWISE_ENTRY)
