/* Batch norm, group norm and their gradients, in three stages, and RMS norm.
 *
 * A slab is an image, or some pixels of a channels-last one, and a cell is one channel of a slab. First each cell is
 * summed up while it is in cache. Then the cells of each set that is normalized together give a few factors for each
 * channel. Last, those are applied. */

enum { SLAB_PIXELS = 128 };

typedef struct {
    sg_channels p;
    int64_t slab_length, slabs_per_image, cells, units,
        units_per_task; /* a unit is a slab if channels are last, or a cell */
    const element *x, *g;                                              /* there is no `g` in a forward pass */
    element *out;
    element *mean, *spread, *pull, *lean; /* of a cell: x's mean, and the sums of (x - mean)^2, g, and g (x - mean) */
    element *center, *slope, *shift, *gain;  /* out = (x - center) slope + shift + g gain */
    double *to_weight, *to_bias;
} norm;

static bool start_norm(norm *n, const sg_channels *p, const char *x, const char *g, char *out) {
    const int64_t slab_length = p->channels_last ? least(SLAB_PIXELS, p->length) : p->length;
    const int64_t slabs_per_image = pieces(p->length, slab_length), cells = p->images * slabs_per_image * p->channels;
    const int64_t factors = (p->groups ? p->images : 1) * p->channels, width = p->channels_last ? p->channels : 1;
    double *sums = (double *)sg_allocate(2 * p->channels * sizeof(double) + 4 * (cells + factors) * sizeof(element));
    if (!sums) return false;
    element *of_cells = (element *)(sums + 2 * p->channels), *of_channels = of_cells + 4 * cells;
    *n = (norm){*p, slab_length, slabs_per_image, cells, cells / width, pieces(ROW_TASK, slab_length * width),
                (const element *)x, (const element *)g, (element *)out,
                of_cells, of_cells + cells, of_cells + 2 * cells, of_cells + 3 * cells,
                of_channels, of_channels + factors, of_channels + 2 * factors, of_channels + 3 * factors,
                sums, sums + p->channels};
    if (g) memset(sums, 0, 2 * p->channels * sizeof(double));
    return true;
}

INLINE int end_norm(norm *n, int status) { return sg_release((char *)n->to_weight), status; }

/* The pixels in an image's slab. */
INLINE int64_t slab_pixels(const norm *n, int64_t slab) {
    return least(n->slab_length, n->p.length - slab * n->slab_length);
}

INLINE int64_t slab_start(const norm *n, int64_t slab) {
    return (slab / n->slabs_per_image * n->p.length + slab % n->slabs_per_image * n->slab_length) * n->p.channels;
}

INLINE void sum_up_cell(const norm *n, int64_t cell) {
    const int64_t length = n->p.length;
    const element *x = n->x + cell * length;
    element mean;
    n->spread[cell] = spread_of(x, length, &mean), n->mean[cell] = mean;
    if (!n->g) return;
    const element *g = n->g + cell * length;
    n->pull[cell] = ROW_SUM(length, AT(g));
    n->lean[cell] = ROW_SUM(length, AT(g) * (AT(x) - mean));
}

INLINE void sum_up_slab(const norm *n, int64_t slab) {
    const int64_t channels = n->p.channels, pixels = slab_pixels(n, slab % n->slabs_per_image),
                  size = pixels * channels;
    const int64_t start = slab_start(n, slab), cell = slab * channels;
    const element *x = n->x + start;
    FOR_VECTORS(channels, {
        vec mean = {0}, odd = {0}, drift = {0}, spread = {0}, pull = {0}, lean = {0};
        for (int64_t at = 0; at + channels < size; at += 2 * channels) mean += AT(x + at), odd += AT(x + at + channels);
        mean = (pixels % 2 ? mean + odd + AT(x + size - channels) : mean + odd) / (element)pixels;
        for (int64_t at = 0; at < size; at += channels) {
            const vec deviation = AT(x + at) - mean;
            drift += deviation, spread += deviation * deviation;
            if (n->g) pull += AT(n->g + start + at), lean += AT(n->g + start + at) * deviation;
        }
        const vec error = choose(IS_FLAT(mean, spread, pixels), drift / (element)pixels, splat(0));
        mean += error, spread -= error * error * (element)pixels, lean -= error * pull;
        PUT(n->mean + cell, mean), PUT(n->spread + cell, spread), PUT(n->pull + cell, pull), PUT(n->lean + cell, lean);
    });
}

INLINE void rescale_cell(const norm *n, int64_t cell) {
    const int64_t length = n->p.length, at = cell * length, factor = n->p.groups ? cell : cell % n->p.channels;
    const element *x = n->x + at, *g = n->g ? n->g + at : NULL, center = n->center[factor];
    const vec slope = splat(n->slope[factor]), shift = splat(n->shift[factor]), gain = splat(g ? n->gain[factor] : 0);
    element *out = n->out + at;
    FOR_VECTORS(length, PUT(out, fused(AT(x) - center, slope, g ? fused(AT(g), gain, shift) : shift)));
}

INLINE void rescale_slab(const norm *shared, int64_t slab) {
    const norm n = *shared; /* a copy, which stores cannot be suspected of changing */
    const int64_t channels = n.p.channels, factor = n.p.groups ? slab / n.slabs_per_image * channels : 0;
    for (int64_t at = slab_start(&n, slab), end = at + slab_pixels(&n, slab % n.slabs_per_image) * channels; at < end;
         at += channels)
        FOR_VECTORS(channels, {
            const vec shift =
                n.g ? fused(AT(n.g + at), AT(n.gain + factor), AT(n.shift + factor)) : AT(n.shift + factor);
            PUT(n.out + at, fused(AT(n.x + at) - AT(n.center + factor), AT(n.slope + factor), shift));
        });
}

#define NORM_STAGE(name)                                                                                               \
    static int name##_task(const void *context, int64_t task) {                                                        \
        const norm *n = context;                                                                                       \
        for (int64_t unit = task * n->units_per_task; unit < least(n->units, (task + 1) * n->units_per_task); unit++)  \
            n->p.channels_last ? name##_slab(n, unit) : name##_cell(n, unit);                                          \
        return SG_OK;                                                                                                  \
    }                                                                                                                  \
    static int name(const norm *n, int threads) {                                                                      \
        return sg_parallel_for(pieces(n->units, n->units_per_task), threads, name##_task, n);                          \
    }

NORM_STAGE(sum_up)
NORM_STAGE(rescale)

/* The channels and images that are normalized together, and where their factors go. */
typedef struct {
    int64_t channel, channels, image, images;
    double size, mean, variance;
} norm_set;

INLINE int64_t count_sets(const norm *n) { return n->p.groups ? n->p.images * n->p.groups : n->p.channels; }

#define FOR_CHANNELS(set) for (int64_t c = (set).channel; c < (set).channel + (set).channels; c++)
#define FOR_CELLS(n, set)                                                                                              \
    for (int64_t image = (set).image; image < (set).image + (set).images; image++)                                     \
        for (int64_t slab = 0, base = image * (n)->slabs_per_image * (n)->p.channels; slab < (n)->slabs_per_image;     \
             slab++, base += (n)->p.channels)                                                                          \
    FOR_CHANNELS(set)

static norm_set measure_set(const norm *n, int64_t index) {
    const int64_t groups = n->p.groups, each = groups ? n->p.channels / groups : 1;
    norm_set s = {
        groups ? index % groups * each : index, each, groups ? index / groups : 0, groups ? 1 : n->p.images, 0, 0, 0};
    s.size = (double)s.channels * s.images * n->p.length;
    FOR_CELLS(n, s) s.mean += (double)n->mean[base + c] * slab_pixels(n, slab);
    s.mean /= s.size;
    FOR_CELLS(n, s) {
        const double offset = n->mean[base + c] - s.mean;
        s.variance += n->spread[base + c] + offset * offset * slab_pixels(n, slab);
    }
    s.variance /= s.size;
    return s;
}

static int channel_moments(const void *params, char *const *operands, int threads) {
    norm n;
    if (!start_norm(&n, params, operands[0], NULL, NULL)) return SG_NO_MEMORY;
    const int status = sum_up(&n, threads);
    for (int64_t c = 0; c < n.p.channels; c++) {
        const norm_set s = measure_set(&n, c);
        ((element *)operands[1])[c] = s.mean, ((element *)operands[2])[c] = s.variance;
    }
    return end_norm(&n, status);
}

static int batch_norm(const void *params, char *const *operands, int threads) {
    norm n;
    if (!start_norm(&n, params, operands[0], NULL, operands[5])) return SG_NO_MEMORY;
    const element *weight = (const element *)operands[1], *variance = (const element *)operands[4],
                  epsilon = n.p.epsilon;
    element *slope = n.slope;
    n.shift = (element *)operands[2], n.center = (element *)operands[3];
    INDEPENDENT for (int64_t c = 0, channels = ((const sg_channels *)params)->channels; c < channels; c++)
        slope[c] = weight[c] / sqrt(variance[c] + epsilon);
    return end_norm(&n, rescale(&n, threads));
}

static int group_norm(const void *params, char *const *operands, int threads) {
    norm n;
    if (!start_norm(&n, params, operands[0], NULL, operands[3])) return SG_NO_MEMORY;
    const element *weight = (const element *)operands[1], *bias = (const element *)operands[2];
    const int status = sum_up(&n, threads);
    for (int64_t index = 0; index < count_sets(&n); index++) {
        const norm_set s = measure_set(&n, index);
        const double scale = 1 / sqrt(s.variance + n.p.epsilon);
        const int64_t base = s.image * n.p.channels;
        FOR_CHANNELS(s) n.center[base + c] = s.mean, n.slope[base + c] = weight[c] * scale, n.shift[base + c] = bias[c];
    }
    return end_norm(&n, status ? status : rescale(&n, threads));
}

/* The operands are the result's gradient, x, the weight, batch norm's mean and variance, and the three gradients. */
static int norm_backward(const void *params, char *const *operands, int threads) {
    const bool moments_given = !((const sg_channels *)params)->groups;
    element *const *arrays = (element *const *)operands, *const *gradients = arrays + (moments_given ? 5 : 3),
                   *weight = arrays[2];
    norm n;
    if (!start_norm(&n, params, operands[1], operands[0], (char *)gradients[0])) return SG_NO_MEMORY;
    const int status = sum_up(&n, threads);
    for (int64_t index = 0; index < count_sets(&n); index++) {
        norm_set s = measure_set(&n, index);
        if (moments_given) s.mean = arrays[3][index], s.variance = arrays[4][index];
        const double scale = 1 / sqrt(s.variance + n.p.epsilon);
        double level = 0, tilt = 0;
        FOR_CELLS(&n, s) {
            const double pull = n.pull[base + c],
                         lean = (n.lean[base + c] + (n.mean[base + c] - s.mean) * pull) * scale;
            n.to_bias[c] += pull, n.to_weight[c] += lean;
            level += pull * weight[c], tilt += lean * weight[c];
        }
        FOR_CHANNELS(s) {
            const int64_t factor = s.image * n.p.channels + c;
            n.center[factor] = s.mean, n.gain[factor] = weight[c] * scale;
            n.slope[factor] = -tilt * scale * scale / s.size, n.shift[factor] = -level * scale / s.size;
        }
    }
    for (int64_t c = 0; c < n.p.channels; c++) gradients[1][c] = n.to_weight[c], gradients[2][c] = n.to_bias[c];
    return end_norm(&n, status ? status : rescale(&n, threads));
}

INLINE void rms_norm_row(row r) {
    const element scale = 1 / sqrt(ROW_SUM(r.length, squared(AT(r.first))) / r.length + r.epsilon);
    FOR_VECTORS(r.length, PUT(r.out, AT(r.first) * scale * AT(r.second)));
}

ROW_KERNEL(rms_norm, 2, 1)

#define NORM_ENTRIES ENTRY(channel_moments) ENTRY(batch_norm) ENTRY(group_norm) ENTRY(norm_backward) ENTRY(rms_norm)
