/* Reading channels-last images between their pixels, with zeros all round them. Points are placed a vector at a
 * time, and then each blends the channels of its four neighbours. */

typedef struct {
    bits corners[4];      /* where the neighbours lie in the image, or -1 */
    vec down, right;      /* how far the points are from the first of them */
    vec scale, weights[4];
} neighbourhood;

/* The pixel at or before each coordinate. A coordinate that is far outside comes nearer, and NaN stays in `fraction`.
 */
INLINE bits pixel_before(vec coordinate, int64_t extent, vec *fraction) {
    const vec near = min_or_second(splat(extent), max_or_second(splat(-2), coordinate)),
              number = max_or_second(near, splat(-2));
    bits pixel = __builtin_convertvector(number, bits);
    pixel += __builtin_convertvector(pixel, vec) > number;
    *fraction = near - __builtin_convertvector(pixel, vec);
    return pixel;
}

/* The neighbours of `left` points from point `i` on, in one line (an image's tap) of the coordinates and scales. */
static void place_points(const sg_bilinear *p, char *const *inputs, int64_t line, int64_t i, int64_t left,
                         neighbourhood *n) {
    const element *coordinates = (const element *)inputs[1] + 2 * line * p->points;
    const lane_bits height = p->height, width = p->width, channels = p->channels;
    const bits top = pixel_before(AT(coordinates), height, &n->down),
               side = pixel_before(AT(coordinates + p->points), width, &n->right);
    n->scale = AT((const element *)inputs[2] + line * p->points);
    UNROLL for (int corner = 0; corner < 4; corner++) {
        const bits y = top + corner / 2, x = side + corner % 2;
        n->corners[corner] =
            (y * width + x) * channels | (y | x | (height - 1 - y) | (width - 1 - x)) >> (ELEMENT_BITS - 1);
        n->weights[corner] = (corner / 2 ? n->down : 1 - n->down) * (corner % 2 ? n->right : 1 - n->right) * n->scale;
    }
}

/* Chosen by arithmetic, since points near an edge would defeat branch prediction. */
INLINE element *pixel_or(const element *image, int64_t offset, const element *outside) {
    const uintptr_t missing = offset >> 63;
    return (element *)((((uintptr_t)image + offset * sizeof(element)) & ~missing) | ((uintptr_t)outside & missing));
}

/* Each of the first `lanes` points gets the weighted sum of `count` pixels, which is at most 16. */
INLINE void blend_pixels(int count, const bits *offsets, const vec *weights, const element *image, const element *zeros,
                         int64_t channels, element *to, int64_t stride, int64_t lanes) {
    for (int lane = 0; lane < lanes; lane++, to += stride) {
        const element *from[16];
        vec shares[16];
        UNROLL for (int k = 0; k < count; k++)
            from[k] = pixel_or(image, offsets[k][lane], zeros), shares[k] = splat(weights[k][lane]);
        FOR_VECTORS(channels, {
            vec total = AT(from[0]) * shares[0];
            UNROLL for (int k = 1; k < count; k++) total = fused(AT(from[k]), shares[k], total);
            PUT(to, total);
        });
    }
}

INLINE element *zeroed_scratch(int64_t count) {
    element *zeros = sg_scratch(count * sizeof(element));
    return zeros ? memset(zeros, 0, count * sizeof(element)) : NULL;
}

INLINE int64_t image_size(const sg_bilinear *p) { return p->height * p->width * p->channels; }
INLINE int64_t points_per_task(const sg_bilinear *p) {
    return round_up(pieces(ROW_TASK, p->taps * p->channels), LANES);
}
INLINE int64_t tasks_per_image(const sg_bilinear *p) { return pieces(p->points, points_per_task(p)); }

static int sample_bilinear_task(const void *context, int64_t task) {
    const sg_job *job = context;
    const sg_bilinear p = *(const sg_bilinear *)job->params;
    const int64_t image = task / tasks_per_image(&p), start = task % tasks_per_image(&p) * points_per_task(&p);
    const element *x = (const element *)job->operands[0] + image * image_size(&p), *zeros = zeroed_scratch(p.channels);
    if (!zeros) return SG_NO_MEMORY;
    for (int64_t point = start, end = least(p.points, start + points_per_task(&p)); point < end; point += LANES)
        for (int64_t tap = 0, count = least(LANES, end - point); tap < p.taps; tap++) {
            neighbourhood n;
            place_points(&p, job->operands, image * p.taps + tap, point, count, &n);
            element *to = (element *)job->operands[3] + ((image * p.points + point) * p.taps + tap) * p.channels;
            blend_pixels(4, n.corners, n.weights, x, zeros, p.channels, to, p.taps * p.channels, count);
        }
    return SG_OK;
}

static int sample_bilinear(const void *params, char *const *operands, int threads) {
    const sg_bilinear *p = params;
    return sg_run_tasks(p->images * tasks_per_image(p), threads, sample_bilinear_task, p, operands);
}

/* Adds `weight` times a point's gradient to that of a pixel, and returns the weight's. A pixel of a few channels goes
 * by elements, since a masked store would hold up the load of its neighbour. */
INLINE element spread_over_pixel(const element *g, const element *pixel, element *to_pixel, element weight,
                                 int64_t channels) {
    if (channels < 4) {
        element total = 0;
        for (int64_t i = 0; i < channels; i++) {
            STAY_SCALAR;
            total += g[i] * pixel[i], to_pixel[i] += g[i] * weight;
        }
        return total;
    }
    vec total = {0};
    FOR_VECTORS(channels,
                (total = fused(AT(g), AT(pixel), total), PUT(to_pixel, fused(AT(g), splat(weight), AT(to_pixel)))));
    return sum_of_lanes(total);
}

/* Only a few points' loads are in flight at once, which is slow where they are scattered. */
INLINE void prefetch_pixels(const neighbourhood *n, const element *image) {
    for (int lane = 0; lane < LANES; lane++)
        __builtin_prefetch(image + n->corners[0][lane]), __builtin_prefetch(image + n->corners[3][lane]);
}

/* Points may share pixels, so a task has a whole image. The operands are the result's gradient, the three inputs,
 * and their gradients. */
static int sample_bilinear_backward_task(const void *context, int64_t image) {
    const sg_job *job = context;
    const sg_bilinear p = *(const sg_bilinear *)job->params;
    element *const *arrays = (element *const *)job->operands;
    const element *x = arrays[1] + image * image_size(&p);
    element *to_x = memset(arrays[4] + image * image_size(&p), 0, image_size(&p) * sizeof(element));
    element *zeros = zeroed_scratch(2 * p.channels);
    if (!zeros) return SG_NO_MEMORY;
    for (int64_t point = 0; point < p.points; point += LANES)
        for (int64_t tap = 0, count = least(LANES, p.points - point); tap < p.taps; tap++) {
            const int64_t line = image * p.taps + tap;
            neighbourhood n;
            place_points(&p, job->operands + 1, line, point, count, &n);
            prefetch_pixels(&n, x), prefetch_pixels(&n, to_x);
            const element *g = arrays[0] + ((image * p.points + point) * p.taps + tap) * p.channels;
            vec pulls[4] = {0}; /* the gradients of the weights */
            for (int lane = 0; lane < count; lane++, g += p.taps * p.channels)
                UNROLL for (int k = 0; k < 4; k++) {
                    const element *from = pixel_or(x, n.corners[k][lane], zeros);
                    element *to = pixel_or(to_x, n.corners[k][lane], zeros + p.channels);
                    pulls[k][lane] = spread_over_pixel(g, from, to, n.weights[k][lane], p.channels);
                }
            const vec above = pulls[0] * (1 - n.right) + pulls[1] * n.right,
                      below = pulls[2] * (1 - n.right) + pulls[3] * n.right;
            const vec across = (pulls[1] - pulls[0]) * (1 - n.down) + (pulls[3] - pulls[2]) * n.down;
            store_up_to(arrays[5] + 2 * line * p.points + point, count, (below - above) * n.scale);
            store_up_to(arrays[5] + (2 * line + 1) * p.points + point, count, across * n.scale);
            store_up_to(arrays[6] + line * p.points + point, count, above * (1 - n.down) + below * n.down);
        }
    return SG_OK;
}

static int sample_bilinear_backward(const void *params, char *const *operands, int threads) {
    return sg_run_tasks(((const sg_bilinear *)params)->images, threads, sample_bilinear_backward_task, params,
                        operands);
}

#define BILINEAR_ENTRIES ENTRY(sample_bilinear) ENTRY(sample_bilinear_backward)
