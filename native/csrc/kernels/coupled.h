/* Products with a third fewer multiplications, for processors whose vector adders are apart from their multipliers.
 *
 * Winograd's identity couples two terms in one multiplication:
 *
 *     a1 b1 + a2 b2 = (a1 + b2) (a2 + b1) - a1 a2 - b1 b2
 *
 * The last two products belong to a row and to a column, so they are summed once and not for each result. A couple and
 * a plain term take two additions and two multiply-adds, which fill all four pipes: three terms in the time of two.
 *
 * Adding a to b keeps the precision of both only if they are of one size. So rows and columns are scaled by powers of
 * two to a mean square near 1. coupled_weights.h prepares the right operand, and says which ones suit.
 *
 * A block of depth has three parts: the couples' first terms, their second terms, and the plain ones. A panel has
 * b2, b1 and b3 for each couple in turn, then each column's sum of b1 b2, and then what undoes its scaling. */

#if defined(SG_AVX512) && defined(SG_FLOAT32)
enum { COUPLED_ROWS = 5, COUPLED_DEPTH = 768, COUPLED_STRIDE = COUPLED_DEPTH + LANES };
enum { OWN_PRODUCTS = COUPLED_DEPTH, UNSCALING }; /* follow the terms of a row */

static const int coupled_depth[] = {COUPLED_DEPTH};

static int gains_by_coupling(void) { return __builtin_cpu_is("amd"); }

INLINE void couple_fixed(const tile *t, const int rows, const int vectors) {
    vec sums[TALL_ROWS][TILE_VECTORS];
    FOR_TILE(t->c, 0, sums[i][j] = (vec){0});
    prefetch_results(t, rows, vectors);

    const int64_t part = t->depth / 3, upcoming_step = 3 * t->upcoming_step;
    const element *const start = t->a + t->rows[0], *b = t->b;
    const char *upcoming = t->upcoming;
    for (const element *a = start, *second = a + part, *plain = second + part, *end = second; a < end;
         a++, second++, plain++, b += 3 * vectors * LANES, upcoming += upcoming_step) {
        vec b2[TILE_VECTORS], b1[TILE_VECTORS];
        UNROLL for (int j = 0; j < vectors; j++) b2[j] = load(b + j * LANES), b1[j] = load(b + (vectors + j) * LANES);
        UNROLL for (int i = 0; i < rows; i++) {
            const vec a1 = splat(a[i * COUPLED_STRIDE]), a2 = splat(second[i * COUPLED_STRIDE]);
            UNROLL for (int j = 0; j < vectors; j++) sums[i][j] = fused(a1 + b2[j], a2 + b1[j], sums[i][j]);
        }
        __builtin_prefetch(upcoming, 0, 2);
        __builtin_prefetch(upcoming + CACHE_LINE, 0, 2);
        UNROLL for (int j = 0; j < vectors; j++) b1[j] = load(b + (2 * vectors + j) * LANES);
        UNROLL for (int i = 0; i < rows; i++) {
            const vec a3 = splat(plain[i * COUPLED_STRIDE]);
            UNROLL for (int j = 0; j < vectors; j++) sums[i][j] = fused(a3, b1[j], sums[i][j]);
        }
        OPAQUE(second);
        OPAQUE(plain);
    }

    UNROLL for (int i = 0; i < rows; i++) {
        const element *row = start + i * COUPLED_STRIDE;
        UNROLL for (int j = 0; j < vectors; j++) sums[i][j] =
            (sums[i][j] - load(b + j * LANES) - row[OWN_PRODUCTS]) * row[UNSCALING] * load(b + (vectors + j) * LANES);
    }
    store_tile(t, sums, rows, vectors);
}

#define COUPLED_CASE(rows, vectors)                                                                                    \
    case (rows) * 8 + (vectors): return couple_fixed(t, rows, vectors);
#define COUPLED_CASES(rows) COUPLED_CASE(rows, 1) COUPLED_CASE(rows, 2) COUPLED_CASE(rows, 3) COUPLED_CASE(rows, 4)

static void multiply_coupled(const tile *t, int rows) {
    switch (rows * 8 + pieces(t->columns, LANES)) {
        COUPLED_CASES(1) COUPLED_CASES(2) COUPLED_CASES(3) COUPLED_CASES(4) COUPLED_CASES(5)
    }
}

/* Scales `count` terms into a row of `depth`. False if they are too large or too small to square, or not finite. */
static bool balance_row(element *row, const element *terms, int64_t ahead, const element *scales, int64_t count,
                        int64_t depth) {
    vec squares = {0}, products = {0};
    bits any = {0};
    FOR_VECTORS(count, {
        const vec term = load_up_to(terms + i, left), x = term * load_up_to(scales + i, left);
        __builtin_prefetch(terms + ahead + i);
        squares = fused(x, x, squares), any |= (bits)term << 1;
    });
    const element mean = sum_of_lanes(squares) / depth;
    if (!(mean > 0x1p-80f && mean < 0x1p80f) && sum_of_lanes(choose(any != 0, splat(1), splat(0)))) return false;

    const vec exponent = mean ? nearest(exponent_of(splat(mean)) / 2 + 0.25f) : (vec){0};
    const vec scale = times_power_of_two(splat(1), -exponent);
    FOR_VECTORS(count, store_up_to(row + i, left, load_up_to(terms + i, left) * load_up_to(scales + i, left) * scale));
    for (int64_t i = count; i < depth; i++) row[i] = 0;
    const int64_t part = depth / 3;
    FOR_VECTORS(part, products = fused(load_up_to(row + i, left), load_up_to(row + part + i, left), products));
    row[OWN_PRODUCTS] = sum_of_lanes(products);
    row[UNSCALING] = times_power_of_two(splat(mean != 0), exponent)[0];
    return true;
}

#define HAS_COUPLING 1
#else
enum { COUPLED_ROWS = 1, COUPLED_STRIDE };
#define HAS_COUPLING 0
#define multiply_coupled NULL
#define balance_row(...) false
#endif
