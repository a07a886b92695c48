/* Winograd's convolution: evaluate patches and filters at a few points, multiply there, and interpolate.
 *
 * Four points are 0, +-1 and infinity. Six are 0, +-NEAR, +-FAR and infinity, where these round a few times less
 * than the usual 1 and 2. Along each axis, a filter of n taps leaves points + 1 - n results to a tile.
 * A task takes a block of tiles through all three stages, so that what lies between them stays in its core's cache. */

#if ELEMENT_BYTES == 4
#define NEAR ((element)0.625)
#define FAR ((element)1.5)
enum { MAX_POINTS = 6 };

static const double winograd_points[] = {NEAR, FAR};

INLINE void evaluate(vec *d, const int step, const int points) {
    const vec d0 = d[0], d1 = d[step], d2 = d[2 * step], d3 = d[3 * step];
    if (points == 4) {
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

INLINE void interpolate(vec *m, const int step, const int points, const int size) {
    const vec near_even = m[step] + m[2 * step], near_odd = m[step] - m[2 * step], at_infinity = m[(points - 1) * step];
    if (points == 4) {
        m[0] += near_even, m[step] = near_odd, m[2 * step] = near_even;
    } else {
        const vec far_even = m[3 * step] + m[4 * step], far_odd = m[3 * step] - m[4 * step];
        element near = NEAR, far = FAR;
        m[0] += near_even + far_even;
        UNROLL for (int power = 1; power < size; power++, near *= NEAR, far *= FAR) m[power * step] =
            fused(splat(near), power % 2 ? near_odd : near_even, far * (power % 2 ? far_odd : far_even));
    }
    m[(size - 1) * step] += at_infinity;
}

/* Where a tile's first result lies. */
typedef struct {
    int64_t image, y, x;
} tile_place;

INLINE tile_place following_tile(const sg_winograd *p, tile_place at) {
    if ((at.x += p->size) < p->output.width) return at;
    return at.y + p->size < p->output.height ? (tile_place){at.image, at.y + p->size, 0}
                                             : (tile_place){at.image + 1, 0, 0};
}

/* A matrix for each pair of points, with a row for each tile of a block. Rows are padded to whole vectors. */
typedef struct {
    element *data;
    int64_t row, point;
} at_points;

/* The points lie an odd number of cache lines apart, so that they fall in different sets. */
INLINE at_points room_at_points(int64_t tiles, int64_t channels) {
    enum { LINE = CACHE_LINE / ELEMENT_BYTES };
    const int64_t row = round_up(channels, LANES);
    return (at_points){NULL, row, (pieces(tiles * row, LINE) | 1) * LINE};
}

/* Pixels in the padding are read from `zeros`. */
INLINE void evaluate_tile(const sg_job *job, tile_place at, at_points to, const element *zeros, const int points) {
    const sg_winograd *p = job->params;
    const sg_image in = p->input;
    const int64_t top = at.y - p->top, left = at.x - p->left;
    const element *pixels[MAX_POINTS * MAX_POINTS];
    const element *patch = (const element *)job->operands[A] + pixel_offset(in, at.image, top, left);
    for (int y = 0; y < points; y++)
        for (int x = 0; x < points; x++) {
            const bool inside =
                ((uint64_t)(top + y) < (uint64_t)in.height) & ((uint64_t)(left + x) < (uint64_t)in.width);
            pixels[y * points + x] = inside ? patch + (y * in.width + x) * in.channels : zeros;
        }
    for (int64_t channel = 0; channel < in.channels; channel += LANES) {
        const int lanes = least(LANES, in.channels - channel);
        vec d[MAX_POINTS * MAX_POINTS];
        UNROLL for (int x = 0; x < points; x++) {
            UNROLL for (int y = 0; y < points; y++)
                d[y * points + x] = load_some(pixels[y * points + x] + channel, lanes);
            evaluate(d + x, points, points);
        }
        element *out = to.data + channel;
        UNROLL for (int y = 0; y < points; y++) {
            evaluate(d + y * points, 1, points);
            UNROLL for (int x = 0; x < points; x++, out += to.point) {
                OPAQUE(out);
                store(out, d[y * points + x]);
            }
        }
    }
}

/* Returns zeros, or NaN if some result was not finite before its bias, residual and clamp. */
INLINE vec interpolate_tile(const sg_job *job, tile_place at, at_points from, int64_t first, int64_t columns,
                            const int points, const int size) {
    const sg_winograd *p = job->params;
    const sg_image image = p->output;
    const int64_t height = least(size, image.height - at.y), width = least(size, image.width - at.x);
    const int64_t line = image.width * image.channels;
    const element *bias = p->finish.has_bias ? (const element *)job->operands[BIAS] + first : NULL;
    element *out = sums_of(&p->finish, job->operands) + pixel_offset(image, at.image, at.y, at.x) + first;
    const ending e = ending_at(&p->finish, job->operands, out);
    vec poison = {0};
    for (int64_t column = 0; column < columns; column += LANES) {
        const int lanes = least(LANES, columns - column);
        const vec shift = bias ? load_some(bias + column, lanes) : (vec){0};
        const element *product = from.data + column;
        vec m[MAX_POINTS * MAX_POINTS];
        UNROLL for (int y = 0; y < points; y++) {
            UNROLL for (int x = 0; x < points; x++, product += from.point) {
                OPAQUE(product);
                m[y * points + x] = load(product);
            }
            interpolate(m + y * points, 1, points, size);
        }
        UNROLL for (int x = 0; x < size; x++) {
            vec total = {0};
            interpolate(m + x, points, points, size);
            UNROLL for (int y = 0; y < size; y++) {
                total += m[y * points + x];
                if (y < height && x < width)
                    store_ended(out, y * line + x * image.channels + column, lanes, m[y * points + x] + shift, e);
            }
            poison = fused(total, splat(0), poison);
        }
    }
    for (int64_t y = 0; p->finish.length && y < height; y++)
        finish_block(&p->finish, job->operands, out + y * line, width, columns);
    return poison;
}

static void evaluate_tiles(const sg_job *job, tile_place at, int64_t count, at_points to, const element *zeros) {
    const sg_winograd *p = job->params;
    for (; count; count--, to.data += to.row, at = following_tile(p, at))
        p->points == 4 ? evaluate_tile(job, at, to, zeros, 4) : evaluate_tile(job, at, to, zeros, 6);
}

#define WITH_TILES(n, m)                                                                                               \
    if (p->points == n && p->size == m) poison += interpolate_tile(job, at, from, first, columns, n, m);

static vec interpolate_tiles(const sg_job *job, tile_place at, int64_t count, at_points from, int64_t first,
                             int64_t columns) {
    const sg_winograd *p = job->params;
    vec poison = {0};
    for (; count; count--, from.data += from.row, at = following_tile(p, at)) {
        WITH_TILES(4, 2) WITH_TILES(4, 3) WITH_TILES(6, 2) WITH_TILES(6, 3) WITH_TILES(6, 4) WITH_TILES(6, 5)
    }
    return poison;
}

/* At each point in turn, the tiles' values times some columns of the filters' values. */
static void multiply_at_points(const sg_job *job, at_points values, at_points products, int64_t *rows, int64_t tiles,
                               int64_t first, int64_t end) {
    static const int64_t origin = 0;
    const sg_winograd *p = job->params;
    const int64_t depth = p->input.channels, matrix_size = packed_size(depth, p->output.channels);
    const element *filters = (const element *)job->operands[B];
    for (int64_t i = 0; i < tiles; i++) rows[i] = i * values.row;
    tile t = {.rows = rows, .segments = &origin, .run = depth, .step = 1, .depth = depth, .c_row = products.row};
    for (int point = 0, count = p->points * p->points; point < count; point++)
        for (int64_t column = first; column < end; column += PANEL) {
            t.a = values.data + point * values.point, t.c = products.data + point * products.point + column - first;
            t.b = filters + point * matrix_size + column * depth;
            t.columns = t.b_row = round_up(least(PANEL, end - column), LANES);
            const element *next = column + PANEL < end ? t.b + PANEL * depth
                                                       : filters + (point + 1) % count * matrix_size + first * depth;
            multiply_streamed(t, tiles, WHOLE, next);
        }
}

INLINE int64_t winograd_tiles(const sg_winograd *p) {
    return p->output.images * pieces(p->output.height, p->size) * pieces(p->output.width, p->size);
}

/* An infinity would have spread through its tile as NaN, so any result that is not finite fails the call, and the
 * caller convolves directly. */
static int winograd_task(const void *context, int64_t task) {
    const sg_job *job = context;
    const sg_winograd *p = job->params;
    const int64_t blocks = pieces(winograd_tiles(p), p->tiles_per_task), start = task % blocks * p->tiles_per_task;
    const int64_t tiles = least(p->tiles_per_task, winograd_tiles(p) - start);
    const int64_t first = task / blocks * p->panels_per_task * PANEL;
    const int64_t columns = least(p->panels_per_task * PANEL, p->output.channels - first);
    const int64_t across = pieces(p->output.width, p->size), down = pieces(p->output.height, p->size);
    const tile_place corner = {start / across / down, start / across % down * p->size, start % across * p->size};

    at_points values = room_at_points(tiles, p->input.channels), products = room_at_points(tiles, columns);
    const int64_t count = p->points * p->points, size = count * (values.point + products.point) + values.row;
    values.data = sg_scratch(size * sizeof(element) + tiles * sizeof(int64_t));
    if (!values.data) return SG_NO_MEMORY;
    products.data = values.data + count * values.point;
    element *zeros = memset(products.data + count * products.point, 0, values.row * sizeof(element));

    evaluate_tiles(job, corner, tiles, values, zeros);
    multiply_at_points(job, values, products, (int64_t *)(values.data + size), tiles, first, first + columns);
    const vec poison = interpolate_tiles(job, corner, tiles, products, first, columns);
    return is_nan(sum_of_lanes(poison)) ? SG_NOT_FINITE : SG_OK;
}

static int winograd(const void *params, char *const *operands, int threads) {
    const sg_winograd *p = params;
    const int64_t groups = pieces(p->output.channels, p->panels_per_task * PANEL);
    return sg_run_tasks(groups * pieces(winograd_tiles(p), p->tiles_per_task), threads, winograd_task, params,
                        operands);
}

#define WINOGRAD_ENTRIES ENTRY(winograd) ENTRY(winograd_points)
#else
#define WINOGRAD_ENTRIES
#endif
