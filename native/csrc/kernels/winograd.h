/* Winograd's 3x3 convolution: evaluate patches and filters at a few points, multiply there, and interpolate.
 *
 * The multiplications are an ordinary batch of matrix products, one for each point, so only the transforms of the
 * input and the output are here. The points are 0, +-1 and infinity for tiles of 2, and 0, +-NEAR, +-FAR and
 * infinity for tiles of 4, where these round a few times less than the usual 1 and 2. */

#define NEAR ((element)0.625)
#define FAR ((element)1.5)
enum { MAX_POINTS = 6 };

__attribute__((unused)) static const double winograd_points[] = {NEAR, FAR};

INLINE void evaluate(vec *d, const int step, const int size) {
    const vec d0 = d[0], d1 = d[step], d2 = d[2 * step], d3 = d[3 * step];
    if (size == 2) {
        d[0] = d2 - d0, d[step] = d2 + d1, d[2 * step] = d2 - d1, d[3 * step] = d3 - d1;
        return;
    }
    const vec d4 = d[4 * step], d5 = d[5 * step], near = splat(-NEAR * NEAR), far = splat(-FAR * FAR);
    const vec near_even = fused(far, d2, d4), near_odd = fused(far, d1, d3);
    const vec far_even = fused(near, d2, d4), far_odd = fused(near, d1, d3);
    d[0] = fused(near * far, d0, fused(near + far, d2, d4));
    d[step] = fused(splat(NEAR), near_odd, near_even), d[2 * step] = fused(splat(-NEAR), near_odd, near_even);
    d[3 * step] = fused(splat(FAR), far_odd, far_even), d[4 * step] = fused(splat(-FAR), far_odd, far_even);
    d[5 * step] = fused(near * far, d1, fused(near + far, d3, d5));
}

INLINE void interpolate(vec *m, const int step, const int size) {
    const vec near_even = m[step] + m[2 * step], near_odd = m[step] - m[2 * step];
    if (size == 2) {
        m[0] += near_even, m[step] = near_odd + m[3 * step];
        return;
    }
    const vec far_even = m[3 * step] + m[4 * step], far_odd = m[3 * step] - m[4 * step];
    m[0] += near_even + far_even;
    m[step] = fused(splat(NEAR), near_odd, FAR * far_odd);
    m[2 * step] = fused(splat(NEAR * NEAR), near_even, FAR * FAR * far_even);
    m[3 * step] = fused(splat(NEAR * NEAR * NEAR), near_odd, fused(splat(FAR * FAR * FAR), far_odd, m[5 * step]));
}

/* A task is one row of tiles. The operands are the image and the points. */
INLINE int transform_input(const sg_job *job, int64_t task, const int size) {
    const sg_winograd p = *(const sg_winograd *)job->params;
    const int points = size + 2;
    const int64_t top = task % p.tiles_down * size - p.top, line = p.width * p.channels;
    for (int64_t tile = 0; tile < p.tiles_across; tile++) {
        const int64_t left = tile * size - p.left;
        const element *patch =
            (const element *)job->operands[0] + (task / p.tiles_down * p.height + top) * line + left * p.channels;
        element *out = (element *)job->operands[1] + (task * p.tiles_across + tile) * p.channels;
        for (int64_t channel = 0; channel < p.channels; channel += LANES) {
            const int lanes = least(LANES, p.channels - channel);
            vec d[MAX_POINTS * MAX_POINTS];
            UNROLL for (int y = 0; y < points; y++) {
                UNROLL for (int x = 0; x < points; x++) {
                    const bool inside =
                        (uint64_t)(top + y) < (uint64_t)p.height && (uint64_t)(left + x) < (uint64_t)p.width;
                    d[y * points + x] =
                        inside ? load_some(patch + y * line + x * p.channels + channel, lanes) : (vec){0};
                }
                evaluate(d + y * points, 1, size);
            }
            UNROLL for (int x = 0; x < points; x++) {
                evaluate(d + x, points, size);
                UNROLL for (int y = 0; y < points; y++)
                    store_some(out + (y * points + x) * p.point_stride + channel, lanes, d[y * points + x]);
            }
        }
    }
    return SG_OK;
}

/* The operands are the products, the bias and the image. An infinity would have spread through its tile as NaN,
 * so any result that is not finite fails the call, and the caller convolves directly. */
INLINE int transform_output(const sg_job *job, int64_t task, const int size) {
    const sg_winograd p = *(const sg_winograd *)job->params;
    const int points = size + 2;
    const int64_t top = task % p.tiles_down * size, line = p.width * p.channels;
    vec poison = {0};
    for (int64_t tile = 0; tile < p.tiles_across; tile++) {
        const element *products = (const element *)job->operands[0] + (task * p.tiles_across + tile) * p.channels;
        element *out =
            (element *)job->operands[2] + (task / p.tiles_down * p.height + top) * line + tile * size * p.channels;
        for (int64_t channel = 0; channel < p.channels; channel += LANES) {
            const int lanes = least(LANES, p.channels - channel);
            const vec bias = p.has_bias ? load_some((const element *)job->operands[1] + channel, lanes) : (vec){0};
            vec m[MAX_POINTS * MAX_POINTS];
            UNROLL for (int x = 0; x < points; x++) {
                UNROLL for (int y = 0; y < points; y++)
                    m[y * points + x] = load_some(products + (y * points + x) * p.point_stride + channel, lanes);
                interpolate(m + x, points, size);
            }
            UNROLL for (int y = 0; y < size; y++) {
                vec total = {0};
                interpolate(m + y * points, 1, size);
                UNROLL for (int x = 0; x < size; x++) {
                    total += m[y * points + x];
                    if (top + y < p.height && tile * size + x < p.width)
                        store_some(out + y * line + x * p.channels + channel, lanes, m[y * points + x] + bias);
                }
                poison = fused(total, splat(0), poison);
            }
        }
    }
    return is_nan(sum_of_lanes(poison)) ? SG_NOT_FINITE : SG_OK;
}

#define WINOGRAD(name, transform)                                                                                      \
    static int name##_task(const void *job, int64_t task) {                                                            \
        const sg_winograd *p = ((const sg_job *)job)->params;                                                          \
        return p->size == 2 ? transform(job, task, 2) : transform(job, task, 4);                                       \
    }                                                                                                                  \
    static int name(const void *params, char *const *operands, int threads) {                                          \
        const sg_winograd *p = params;                                                                                 \
        return sg_run_tasks(p->images * p->tiles_down, threads, name##_task, params, operands);                        \
    }

#if ELEMENT_BYTES == 4
WINOGRAD(winograd_input, transform_input)
WINOGRAD(winograd_output, transform_output)
#define WINOGRAD_ENTRIES ENTRY(winograd_input) ENTRY(winograd_output) ENTRY(winograd_points)
#else
#define WINOGRAD_ENTRIES
#endif
