/* `grid_sample` of planes, in every mode. It follows nn/functional/sampling.py step by step, for a vector of points. */

enum { MOST_NEIGHBOURS = 4 }; /* along one axis */

INLINE vec rounded_down(vec x) {
    const vec small = if_less(magnitude(x), splat((lane_bits)1 << (ELEMENT_BITS - 2)), x, splat(0));
    const vec whole = __builtin_convertvector(__builtin_convertvector(small, bits), vec);
    return choose(small == x, if_less(x, whole, whole - 1, whole), x);
}

static vec brought_inside(const sg_grid *p, vec x, element extent) {
    if (p->padding == SG_REFLECTION && extent > 1) {
        const element edge = p->corners ? 0 : -0.5, length = extent - p->corners;
        x = magnitude(x - edge);
        if (fold_lanes(max_or_second(x, splat(0)), max_or_second) >= 2 * length)
            for (int lane = 0; lane < LANES; lane++) x[lane] = fmod(x[lane], 2 * length);
        x = if_less(x, splat(length), x, 2 * length - x) + edge;
    }
    return min_or_second(splat(extent - 1), max_or_second(splat(0), x));
}

INLINE vec confined(const sg_grid *p, vec x, element extent) {
    return p->padding == SG_ZEROS ? x : brought_inside(p, x, extent);
}

INLINE vec cubic_within(vec d) { return ((element)1.25 * d - (element)2.25) * d * d + 1; }
INLINE vec cubic_beyond(vec d) { return (element)-0.75 * (((d - 5) * d + 8) * d - 4); }

/* The neighbours along one axis: their offsets in the image, or -1, and their weights. */
INLINE void find_neighbours(const sg_grid *p, const int neighbours, vec unit, element extent, lane_bits stride,
                            bits *offsets, vec *weights) {
    vec x = (choose(unit == unit, unit, splat(-1)) + 1) * ((extent - p->corners) / 2) - (element)(p->corners ? 0 : 0.5);
    x = min_or_second(splat(0x1p62), max_or_second(splat(-0x1p62), x));
    if (neighbours < 4) x = confined(p, x, extent);
    const vec below = rounded_down(x), fraction = x - below;
    vec places[MOST_NEIGHBOURS] = {below, below + 1};
    weights[0] = 1 - fraction, weights[1] = fraction;
    if (neighbours == 1) places[0] = nearest(x), weights[0] = fraction * 0 + 1;
    if (neighbours == 4) {
        for (int k = 0; k < 4; k++) places[k] = confined(p, below + (element)(k - 1), extent);
        weights[0] = cubic_beyond(fraction + 1), weights[1] = cubic_within(fraction);
        weights[2] = cubic_within(1 - fraction), weights[3] = cubic_beyond(2 - fraction);
    }
    for (int k = 0; k < neighbours; k++) {
        const vec place = if_less(places[k], splat(extent), max_or_second(places[k], splat(-1)), splat(-1));
        const bits index = __builtin_convertvector(place, bits);
        offsets[k] = index * stride | index >> (ELEMENT_BITS - 1);
    }
}

/* A lane whose offset is negative gets zero. */
INLINE vec neighbours_at(const element *from, bits offsets) {
    const bits inside = ~(offsets >> (ELEMENT_BITS - 1));
    lane_bits places[LANES];
    store((element *)places, (vec)(offsets & inside));
    __asm__("" : "+m"(places)); /* lanes are quicker to read from memory than to take from a register */
#define NEIGHBOUR(lane) from[places[lane]]
    return (vec)((bits)(vec){EACH_LANE(NEIGHBOUR)} & inside);
}

/* With few channels, vectors run across the points. */
INLINE void blend_planes(const sg_grid *p, int count, const bits *offsets, const vec *weights, const element *x,
                         element *to, int64_t left) {
    for (int64_t channel = 0; channel < p->channels; channel++, x += p->strides[1], to += p->points) {
        vec total = {0};
        for (int k = 0; k < count; k++) total = fused(neighbours_at(x, offsets[k]), weights[k], total);
        store_up_to(to, left, total);
    }
}

/* The same for two rows of two neighbours in dense lines, where one read finds both. */
INLINE void blend_pairs(const sg_grid *p, const bits *rows, const bits *columns, const bits *offsets,
                        const vec *weights, const element *x, element *to, int64_t left) {
    typedef int64_t pairs __attribute__((vector_size(VECTOR_BYTES)));
    const bits first = (columns[0] & (columns[0] >= 0)) + (columns[0] == (lane_bits)p->width - 1);
    lane_bits places[2][LANES];
    for (int row = 0; row < 2; row++) store((element *)places[row], (vec)((rows[row] & (rows[row] >= 0)) + first));
    for (int64_t channel = 0; channel < p->channels; channel++, x += p->strides[1], to += p->points) {
        __asm__("" : "+m"(places));
        vec total = {0};
        UNROLL for (int row = 0; row < 2; row++) {
            pairs read[2] = {{0}};
            UNROLL for (int lane = 0; lane < LANES; lane++) {
                int64_t pair;
                memcpy(&pair, x + places[row][lane], sizeof pair);
                read[lane / (LANES / 2)][lane % (LANES / 2)] = pair;
            }
            const vec lower = SHUFFLE((vec)read[0], (vec)read[1], EVEN_LANES);
            const vec upper = SHUFFLE((vec)read[0], (vec)read[1], ODD_LANES);
            UNROLL for (int k = 2 * row; k < 2 * row + 2; k++) {
                const bits value = (bits)choose(columns[k % 2] == first, lower, upper);
                total = fused((vec)(value & (offsets[k] >= 0)), weights[k], total);
            }
        }
        store_up_to(to, left, total);
    }
}

INLINE int64_t grid_points_per_task(const sg_grid *p) { return round_up(pieces(ROW_TASK, p->channels), LANES); }

INLINE int sample_points(const sg_job *job, int64_t task, const int neighbours) {
    const sg_grid p = *(const sg_grid *)job->params;
    const int64_t each = grid_points_per_task(&p), image = task / pieces(p.points, each),
                  start = task % pieces(p.points, each) * each;
    const element *x = (const element *)job->operands[0] + image * p.strides[0], *zeros = zeroed_scratch(p.channels);
    const element *grid = (const element *)job->operands[1] + 2 * image * p.points;
    element *out = (element *)job->operands[2] + image * p.points * p.channels;
    if (!zeros) return SG_NO_MEMORY;
    for (int64_t point = start, end = least(p.points, start + each); point < end; point += LANES) {
        const int64_t left = least(LANES, end - point);
        const vec low = load_up_to(grid + 2 * point, 2 * left);
        const vec high = 2 * left > LANES ? load_up_to(grid + 2 * point + LANES, 2 * left - LANES) : low;
        bits rows[MOST_NEIGHBOURS], columns[MOST_NEIGHBOURS], offsets[MOST_NEIGHBOURS * MOST_NEIGHBOURS];
        vec down[MOST_NEIGHBOURS], across[MOST_NEIGHBOURS], weights[MOST_NEIGHBOURS * MOST_NEIGHBOURS];
        find_neighbours(&p, neighbours, SHUFFLE(low, high, ODD_LANES), p.height, p.strides[2], rows, down);
        find_neighbours(&p, neighbours, SHUFFLE(low, high, EVEN_LANES), p.width, p.strides[3], columns, across);
        const int count = neighbours * neighbours;
        UNROLL for (int k = 0; k < count; k++) {
            const int row = k / neighbours, column = k % neighbours;
            offsets[k] = (rows[row] + columns[column]) | (rows[row] | columns[column]) >> (ELEMENT_BITS - 1);
            weights[k] = down[row] * across[column];
        }
        element *pixels = out + point * p.channels;
        if (p.channels_last) blend_pixels(count, offsets, weights, x, zeros, p.channels, pixels, p.channels, left);
        else if (ELEMENT_BYTES == 4 && neighbours == 2 && p.strides[3] == 1 && p.width > 1)
            blend_pairs(&p, rows, columns, offsets, weights, x, out + point, left);
        else blend_planes(&p, count, offsets, weights, x, out + point, left);
    }
    return SG_OK;
}

/* Each mode is compiled on its own, so that its offsets and weights have registers. */
static int grid_sample_task(const void *context, int64_t task) {
    const sg_job *job = context;
    const int neighbours = ((const sg_grid *)job->params)->neighbours;
    if (neighbours == 2) return sample_points(job, task, 2);
    return neighbours == 1 ? sample_points(job, task, 1) : sample_points(job, task, 4);
}

static int grid_sample(const void *params, char *const *operands, int threads) {
    const sg_grid *p = params;
    return sg_run_tasks(p->images * pieces(p->points, grid_points_per_task(p)), threads, grid_sample_task, p, operands);
}

#define GRID_SAMPLE_ENTRIES ENTRY(grid_sample)
