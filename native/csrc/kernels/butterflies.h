/* The Fourier transform of a vector's worth of lines at once, one in each lane, so that no butterfly shuffles.
 *
 * It decimates in time and works in place. The points must start in digit-reversed order, which costs nothing
 * since they have to be brought into lanes anyway. */

enum { LARGEST_RADIX = 127, CACHED_POINTS = 32 * 1024 / (2 * VECTOR_BYTES) };

typedef struct {
    vec re, im;
} point;

INLINE point point_sum(point a, point b) { return (point){a.re + b.re, a.im + b.im}; }
INLINE point point_difference(point a, point b) { return (point){a.re - b.re, a.im - b.im}; }
INLINE point point_product(point a, point b) {
    return (point){fused(a.re, b.re, -(a.im * b.im)), fused(a.re, b.im, a.im * b.re)};
}
INLINE point conjugate(point a) { return (point){a.re, -a.im}; }
INLINE point times_minus_i(point a) { return (point){a.im, -a.re}; }
INLINE point root_at(const element *roots, int64_t k) { return (point){splat(roots[2 * k]), splat(roots[2 * k + 1])}; }

INLINE void butterfly2(point *a, point *b) {
    const point sum = point_sum(*a, *b);
    *b = point_difference(*a, *b), *a = sum;
}

INLINE void butterfly4(point *x, const int step) {
    point a = x[0], b = x[step], c = x[2 * step], d = x[3 * step];
    butterfly2(&a, &c), butterfly2(&b, &d);
    d = times_minus_i(d);
    butterfly2(&a, &b), butterfly2(&c, &d);
    x[0] = a, x[step] = c, x[2 * step] = b, x[3 * step] = d;
}

INLINE point eighth_turn(point a) {
    const element half_root = 0.707106781186547524401;
    return (point){(a.re + a.im) * half_root, (a.im - a.re) * half_root};
}

INLINE void butterfly8(point *x) {
    butterfly4(x, 2), butterfly4(x + 1, 2);
    const point even[] = {x[0], x[2], x[4], x[6]};
    const point odd[] = {x[1], eighth_turn(x[3]), times_minus_i(x[5]), times_minus_i(eighth_turn(x[7]))};
    UNROLL for (int k = 0; k < 4; k++) x[k] = point_sum(even[k], odd[k]), x[k + 4] = point_difference(even[k], odd[k]);
}

/* Points j and radix - j meet the same cosines and opposite sines, which saves three quarters of the products. */
INLINE void odd_butterfly(point *out, int64_t step, point *x, const int radix, const element *roots,
                          int64_t root_step) {
    point total = x[0];
    for (int j = 1; j <= radix / 2; j++) butterfly2(x + j, x + radix - j), total = point_sum(total, x[j]);
    out[0] = total;
    for (int k = 1; k <= radix / 2; k++) {
        point even = x[0], odd = {{0}, {0}};
        for (int j = 1, power = k; j <= radix / 2; j++, power += power + k < radix ? k : k - radix) {
            const point w = root_at(roots, power * root_step);
            even = (point){fused(x[j].re, w.re, even.re), fused(x[j].im, w.re, even.im)};
            odd = (point){fused(x[radix - j].im, -w.im, odd.re), fused(x[radix - j].re, w.im, odd.im)};
        }
        out[k * step] = point_sum(even, odd), out[(radix - k) * step] = point_difference(even, odd);
    }
}

/* In each block, joins `radix` transforms of `part` points into one. `x` has room for a butterfly. */
INLINE void join_parts(point *z, int64_t blocks, const int radix, int64_t part, const element *roots, int64_t root_step,
                       point *x) {
    for (; blocks--; z += radix * part)
        for (int64_t k = 0; k < part; k++) {
            for (int j = 0; j < radix; j++) x[j] = z[k + j * part];
            if (k)
                for (int j = 1; j < radix; j++) x[j] = point_product(x[j], root_at(roots, j * k * root_step));
            if (radix != 2 && radix != 4 && radix != 8) {
                odd_butterfly(z + k, part, x, radix, roots, part * root_step);
                continue;
            }
            radix == 8 ? butterfly8(x) : radix == 4 ? butterfly4(x, 1) : butterfly2(x, x + 1);
            UNROLL for (int j = 0; j < radix; j++) z[k + j * part] = x[j];
        }
}

/* The common radices are compiled on their own. This is kept out of the recursion for the size of its frame. */
static __attribute__((noinline)) void join(point *z, int64_t blocks, int radix, int64_t part, const element *roots,
                                           int64_t root_step) {
#define JOIN(radix, room)                                                                                              \
    {                                                                                                                  \
        point x[room];                                                                                                 \
        return join_parts(z, blocks, radix, part, roots, root_step, x);                                                \
    }
    switch (radix) {
    case 2: JOIN(2, 2)
    case 3: JOIN(3, 3)
    case 4: JOIN(4, 4)
    case 5: JOIN(5, 5)
    case 8: JOIN(8, 8)
    default: JOIN(radix | 1, LARGEST_RADIX) /* it is odd, and saying so drops the other butterflies */
    }
#undef JOIN
}

/* Transforms consecutive blocks of `length` points, depth first until they fit in the nearest cache. */
static void transform_points(point *z, int64_t blocks, int64_t length, const int *radices, const element *roots,
                             int64_t root_step) {
    if (length == 1) return;
    if (blocks > 1 && blocks * length > CACHED_POINTS) {
        const int64_t some = greatest(1, CACHED_POINTS / length);
        for (int64_t done = 0; done < blocks; done += some)
            transform_points(z + done * length, least(some, blocks - done), length, radices, roots, root_step);
        return;
    }
    const int radix = *radices;
    const int64_t part = length / radix;
    transform_points(z, blocks * radix, part, radices + 1, roots, root_step * radix);
    join(z, blocks, radix, part, roots, root_step);
}

/* Where each point must start. One more stays where it is, for the last frequency of a real signal. */
static void reverse_digits(int64_t *places, int64_t length, const int *radices) {
    places[0] = 0, places[length] = length;
    for (int64_t known = 1; known < length; known *= *radices++) {
        const int64_t part = length / known / *radices;
        for (int digit = 1; digit < *radices; digit++)
            INDEPENDENT for (int64_t i = 0; i < known; i++) places[digit * known + i] = places[i] + digit * part;
    }
}

/* Take a real signal's even and odd points as one complex signal. This turns points k and length - k of that
 * signal's spectrum into twice those of the real one's. On conjugates, it is also the way back. */
INLINE void untangle(point *low, point *high, point root) {
    const point a = *low, b = conjugate(*high);
    const point even = point_sum(a, b), odd = times_minus_i(point_product(point_difference(a, b), root));
    *high = conjugate(point_difference(even, odd)), *low = point_sum(even, odd);
}
