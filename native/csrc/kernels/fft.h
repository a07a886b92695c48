/* Fourier transforms: bringing lines into lanes and back. Python cuts a long line into two sweeps of short ones. */
#include "../api_fft.h"
#include "butterflies.h"

enum { ROOTS = 4, POINTS_AHEAD = 16, RUN_AHEAD = 4 * CACHE_LINE / ELEMENT_BYTES };

/* The two planes of up to LANES lines. Each is multiplied by its factor on the way in or out. */
typedef struct {
    element *data[2];
    int64_t step[2], lane_step[2];
    element factor[2];
    int lanes;
    bool interleaved;
} bundle;

INLINE bundle bundle_at(const sg_job *job, bool target, const int64_t *offsets, int64_t line, int lanes) {
    const sg_fourier *p = job->params;
    const element scale = target ? p->scale : 1;
    bundle b = {.lanes = lanes, .factor = {scale, scale * (target ? p->target_sign : p->source_sign)}};
    for (int part = 0, i = 2 * target; part < 2; part++, i++) {
        b.step[part] = p->planes[i].step, b.lane_step[part] = p->planes[i].lane_step;
        b.data[part] = (element *)job->operands[i] + offsets[i] + p->planes[i].shift + line * b.lane_step[part];
    }
    b.interleaved = b.data[1] == b.data[0] + 1 && b.step[0] == b.step[1] && b.lane_step[0] == b.lane_step[1];
    return b;
}

/* Adding zero keeps a conjugate from leaving -0, which would put a result on the wrong side of a branch cut. */
INLINE vec rescaled(vec x, element factor) { return fused(x, splat(factor), (vec){0}); }

#define EVEN_LANES(lane) (2 * (lane))
#define ODD_LANES(lane) (2 * (lane) + 1)
#define BACKWARDS(lane) (LANES - 1 - (lane))
INLINE point backwards(point z) { return (point){SHUFFLE(z.re, z.re, BACKWARDS), SHUFFLE(z.im, z.im, BACKWARDS)}; }

static vec read_lanes(const element *from, int64_t step, int lanes) {
    if (step == 0 || step == 1) return step ? load_some(from, lanes) : splat(*from);
    element values[LANES] = {0};
    for (int lane = 0; lane < lanes; lane++) values[lane] = from[lane * step];
    return load(values);
}

static void write_lanes(element *to, int64_t step, int lanes, vec x) {
    if (step == 1) return store_some(to, lanes, x);
    for (int lane = 0; lane < lanes; lane++) to[lane * step] = x[lane];
}

INLINE bool lanes_are_adjacent(const bundle *b) {
    return b->interleaved && b->lanes == LANES && __builtin_llabs(b->lane_step[0]) == 2;
}

INLINE point read_point(const bundle *b, int64_t k) {
    const element *re = b->data[0] + k * b->step[0], *im = b->data[1] + k * b->step[1];
    point z;
    if (lanes_are_adjacent(b)) {
        const bool reversed = b->lane_step[0] < 0;
        const vec low = load(re - reversed * 2 * (LANES - 1)), high = load(re - reversed * 2 * (LANES - 1) + LANES);
        z = (point){SHUFFLE(low, high, EVEN_LANES), SHUFFLE(low, high, ODD_LANES)};
        if (reversed) z = backwards(z);
    } else {
        z = (point){read_lanes(re, b->lane_step[0], b->lanes), read_lanes(im, b->lane_step[1], b->lanes)};
    }
    return (point){z.re, z.im * b->factor[1]};
}

INLINE void write_point(const bundle *b, int64_t k, point z) {
    element *re = b->data[0] + k * b->step[0], *im = b->data[1] + k * b->step[1];
    z = (point){rescaled(z.re, b->factor[0]), rescaled(z.im, b->factor[1])};
    if (lanes_are_adjacent(b)) {
        if (b->lane_step[0] < 0) z = backwards(z), re -= 2 * (LANES - 1);
        store(re, SHUFFLE(z.re, z.im, ZIP_LOW)), store(re + LANES, SHUFFLE(z.re, z.im, ZIP_HIGH));
    } else {
        write_lanes(re, b->lane_step[0], b->lanes, z.re), write_lanes(im, b->lane_step[1], b->lanes, z.im);
    }
}

/* The CPU does not foresee strides as long as these. */
INLINE void prefetch_point(const bundle *b, int64_t k) {
    for (int part = 0; part < 2; part++)
        __builtin_prefetch(b->data[part] + k * b->step[part] + part * b->interleaved * LANES, 0, 2);
}

/* Lines whose elements are adjacent go through transposed blocks. A run holds `parts` planes, from `part` on. */
INLINE void read_run(vec *z, const int64_t *places, int64_t count, const bundle *b, int part, const int parts) {
    const int64_t lane_step = b->lane_step[part], last = b->lanes - 1;
    const element *from = b->data[part], factors[] = {b->factor[part], b->factor[1]};
    FOR_VECTORS(count * parts, {
        vec block[LANES];
        UNROLL for (int j = 0; j < LANES; j++) {
            const element *line = from + least(j, last) * lane_step + i;
            block[j] = load_up_to(line, left), __builtin_prefetch(line + LANES * lane_step, 0, 2);
        }
        transpose(block);
        UNROLL for (int j = 0; j < LANES; j++)
            if (j < left) z[2 * places[i / parts + j / parts] + part + j % parts] = block[j] * factors[j % parts];
    });
}

INLINE void write_run(const vec *z, int64_t count, const bundle *b, int part, const int parts) {
    const int64_t lane_step = b->lane_step[part], lanes = b->lanes;
    element *to = b->data[part];
    const element factors[] = {b->factor[part], b->factor[1]};
    FOR_VECTORS(count * parts, {
        vec block[LANES];
        UNROLL for (int j = 0; j < LANES; j++)
            block[j] = j < left ? rescaled(z[(i + j) * (2 / parts) + part], factors[j % parts]) : (vec){0};
        transpose(block);
        UNROLL for (int j = 0; j < LANES; j++)
            if (j < lanes)
                store_up_to(to + j * lane_step + i, left, block[j]),
                    __builtin_prefetch(to + j * lane_step + i + RUN_AHEAD, 1);
    });
}

static void read_points(point *z, const int64_t *places, int64_t count, const bundle b) {
    if (b.interleaved && b.step[0] == 2) return read_run((vec *)z, places, count, &b, 0, 2);
    if (b.step[0] == 1 || b.step[1] == 1) {
        for (int part = 0; part < 2; part++)
            if (b.step[part] == 1) read_run((vec *)z, places, count, &b, part, 1);
            else
                for (int64_t k = 0; k < count; k++)
                    ((vec *)(z + places[k]))[part] =
                        read_lanes(b.data[part] + k * b.step[part], b.lane_step[part], b.lanes) * b.factor[part];
        return;
    }
    for (int64_t k = 0; k < count; k++) z[places[k]] = read_point(&b, k), prefetch_point(&b, k + POINTS_AHEAD);
}

static void write_points(const point *z, int64_t count, const bundle b) {
    if (b.interleaved && b.step[0] == 2) return write_run((const vec *)z, count, &b, 0, 2);
    if (b.step[0] == 1 && b.step[1] == 1)
        for (int part = 0; part < 2; part++) write_run((const vec *)z, count, &b, part, 1);
    else
        for (int64_t k = 0; k < count; k++) write_point(&b, k, z[k]), prefetch_point(&b, k + POINTS_AHEAD);
}

/* Root number k * line, for each lane's line. It is a product of two, so that no table is as long as the signal.
 * The table holds a point for each k, of the lanes' own roots, and then a row of roots for each group of lines. */
INLINE point twist_at(const element *table, int64_t length, int64_t group, int64_t k) {
    const point within = {load(table + 2 * k * LANES), load(table + (2 * k + 1) * LANES)};
    return point_product(within, root_at(table, (LANES + group) * length + k));
}

/* Bluestein's transform of any length, whose result follows the points. After its roots, the table holds a chirp, the
 * spectrum to convolve with, and the roots to untangle with. */
static point *convolve_points(const sg_fourier *p, point *z, const int64_t *places, const element *roots) {
    const int64_t n = p->length, padded = p->padded;
    const element *chirp = roots + 2 * padded, *spectrum = chirp + 2 * n;
    point *product = z + padded;
    for (int64_t k = 0; k < padded; k++)
        z[places[k]] = k < n ? point_product(z[places[k]], root_at(chirp, k)) : (point){{0}, {0}};
    transform_points(z, 1, padded, p->radices, roots, 1);
    for (int64_t k = 0; k < padded; k++) product[places[k]] = conjugate(point_product(z[k], root_at(spectrum, k)));
    transform_points(product, 1, padded, p->radices, roots, 1);
    for (int64_t k = 0; k < n; k++) product[k] = point_product(conjugate(product[k]), root_at(chirp, k));
    return product;
}

static void transform_bundle(const sg_fourier *p, point *z, const int64_t *places, const element *roots, int64_t group,
                             bundle source, bundle target) {
    const int64_t n = p->length;
    const bool convolves = p->padded > n;
    const element *untanglers = convolves ? roots + 2 * (2 * p->padded + n) : roots;
    read_points(z, places, n + (p->kind == SG_TO_REAL), source);
    if (p->kind == SG_TO_REAL) {
        z[0].im = z[places[n]].im = (vec){0};
        for (int64_t k = 0; k <= n / 2; k++) untangle(z + places[k], z + places[n - k], root_at(untanglers, k));
    }
    if (convolves) z = convolve_points(p, z, places, roots);
    else transform_points(z, 1, n, p->radices, roots, p->kind == SG_COMPLEX ? 1 : 2);
    if (p->kind == SG_FROM_REAL) {
        z[n] = z[0];
        for (int64_t k = 0; k <= n / 2; k++) untangle(z + k, z + n - k, root_at(untanglers, k));
    }
    if (p->twists)
        for (int64_t k = 1; k < n; k++) z[k] = point_product(z[k], twist_at(roots + 2 * n, n, group, k));
    write_points(z, n + (p->kind == SG_FROM_REAL), target);
}

/* Gives untangling a line of its own, after or before two sweeps. Here the lanes run along the line, `lines` is
 * the number of pairs of points, and a plane's step is the distance from its first point to its last. */
static void untangle_bundle(const sg_fourier *p, const element *twists, int64_t group, bundle source, bundle target) {
    point low = read_point(&source, 0);
    bundle mirrors[] = {source, target};
    for (bundle *b = mirrors; b < mirrors + 2; b++)
        for (int part = 0; part < 2; part++)
            b->lane_step[part] *= -1, b->data[part] += 2 * group * LANES * b->lane_step[part];
    point high = read_point(mirrors, 1);
    if (!group && p->kind == SG_TO_REAL) low.im[0] = high.im[0] = 0;
    if (!group && p->kind == SG_FROM_REAL) high.re[0] = low.re[0], high.im[0] = low.im[0];
    untangle(&low, &high, twist_at(twists, 1, group, 0));
    write_point(mirrors + 1, 1, high), write_point(&target, 0, low);
}

INLINE int64_t bundle_count(const sg_fourier *p) { return p->outer.size * pieces(p->lines, LANES); }

static int fourier_task(const void *context, int64_t task) {
    const sg_job *job = context;
    const sg_fourier *p = job->params;
    const element *roots = (const element *)job->operands[ROOTS];
    const int64_t room = p->padded > p->length ? 2 * p->padded : p->length + 1;
    point *z = sg_scratch(room * (sizeof(point) + sizeof(int64_t)));
    if (!z) return SG_NO_MEMORY;
    int64_t *places = (int64_t *)(z + room), offsets[4];
    reverse_digits(places, p->padded, p->radices);

    const int64_t groups = pieces(p->lines, LANES), first = task * p->groups_per_task;
    for (int64_t index = first; index < least(first + p->groups_per_task, bundle_count(p)); index++) {
        const int64_t group = index % groups, line = group * LANES, lanes = least(LANES, p->lines - line);
        locate(&p->outer, index / groups, 4, offsets);
        const bundle source = bundle_at(job, false, offsets, line, lanes),
                     target = bundle_at(job, true, offsets, line, lanes);
        if (p->length) transform_bundle(p, z, places, roots, group, source, target);
        else untangle_bundle(p, roots, group, source, target);
    }
    return SG_OK;
}

static int fourier(const void *params, char *const *operands, int threads) {
    const sg_fourier *p = params;
    return sg_run_tasks(pieces(bundle_count(p), p->groups_per_task), threads, fourier_task, p, operands);
}

#define FFT_ENTRIES ENTRY(fourier)
