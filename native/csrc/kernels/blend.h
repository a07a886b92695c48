/* Weighted sums of an image's pixels. Vectors run across the channels, and an index out of range reads zeros. */

INLINE int64_t place_of_pixel(const sg_blend *p, int64_t index) {
    return (uint64_t)index < (uint64_t)p->pixels ? index * p->channels : -1;
}

INLINE int64_t blends_per_task(const sg_blend *p) { return pieces(4 * ROW_TASK, p->taps * p->channels); }

static int blend_task(const void *context, int64_t task) {
    const sg_job *job = context;
    const sg_blend p = *(const sg_blend *)job->params;
    const int64_t each = blends_per_task(&p), image = task / pieces(p.points, each),
                  start = task % pieces(p.points, each) * each, taps = p.taps * p.points;
    const element *x = (const element *)job->operands[0] + image * p.pixels * p.channels;
    const int64_t *indices = (const int64_t *)job->operands[1] + image * taps;
    const element *weights = (const element *)job->operands[2] + image * taps, *zeros = zeroed_scratch(p.channels);
    if (!zeros) return SG_NO_MEMORY;
    for (int64_t point = start; point < least(p.points, start + each); point++)
        FOR_VECTORS(p.channels, {
            vec total = {0};
            for (int64_t tap = point; tap < taps; tap += p.points)
                total = fused(AT(pixel_or(x, place_of_pixel(&p, indices[tap]), zeros)), splat(weights[tap]), total);
            PUT((element *)job->operands[3] + (image * p.points + point) * p.channels, total);
        });
    return SG_OK;
}

static int blend(const void *params, char *const *operands, int threads) {
    const sg_blend *p = params;
    return sg_run_tasks(p->images * pieces(p->points, blends_per_task(p)), threads, blend_task, p, operands);
}

/* Points may share pixels, so a task has a whole image. The operands are the result's gradient, the three inputs, and
 * the gradients of the pixels and the weights. */
static int blend_backward_task(const void *context, int64_t image) {
    const sg_job *job = context;
    const sg_blend p = *(const sg_blend *)job->params;
    element *const *arrays = (element *const *)job->operands;
    const int64_t size = p.pixels * p.channels, taps = p.taps * p.points;
    const int64_t *indices = (const int64_t *)job->operands[2] + image * taps;
    const element *g = arrays[0] + image * p.points * p.channels, *weights = arrays[3] + image * taps;
    element *to_x = memset(arrays[4] + image * size, 0, size * sizeof(element)), *to_weights = arrays[5] + image * taps;
    element *zeros = zeroed_scratch(2 * p.channels);
    if (!zeros) return SG_NO_MEMORY;
    for (int64_t point = 0; point < p.points; point++, g += p.channels)
        for (int64_t tap = point; tap < taps; tap += p.points) {
            const int64_t offset = place_of_pixel(&p, indices[tap]);
            to_weights[tap] = spread_over_pixel(g, pixel_or(arrays[1] + image * size, offset, zeros),
                                                pixel_or(to_x, offset, zeros + p.channels), weights[tap], p.channels);
        }
    return SG_OK;
}

static int blend_backward(const void *params, char *const *operands, int threads) {
    return sg_run_tasks(((const sg_blend *)params)->images, threads, blend_backward_task, params, operands);
}

#define BLEND_ENTRIES ENTRY(blend) ENTRY(blend_backward)
