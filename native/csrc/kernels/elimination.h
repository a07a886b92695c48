/* LU and Cholesky factorizations, by halves down to the width of one vector, and what is solved with them. */

typedef struct {
    matrix a;
    int64_t rows, columns;
    int32_t *pivots; /* which count from 1 */
    int threads;
} elimination;

/* Magnitudes are in the order of their bits, and NaN comes after them all. */
INLINE element_bits magnitude_bits(const element *x) { return *(const element_bits *)x << 1; }

static void exchange_rows(matrix a, int64_t i, int64_t j, int64_t columns) {
    vec *x = (vec *)entry(a, i, 0), *y = (vec *)entry(a, j, 0);
    for (int64_t v = 0; v < pieces(columns, LANES); v++) {
        const vec kept = x[v];
        x[v] = y[v], y[v] = kept;
    }
}

/* Each step also finds the next one's pivot, while the rows pass by. */
static void eliminate_vector(const elimination *e, int64_t first, int width) {
    element *const strip = e->a.data + first;
    const int64_t stride = e->a.row, rows = e->rows;
    int64_t best = first;
    element_bits peak = 0;
    for (int64_t i = first; i < rows; i++)
        if (magnitude_bits(strip + i * stride) > peak) peak = magnitude_bits(strip + i * stride), best = i;
    for (int lane = 0; lane < width; lane++) {
        const int64_t k = first + lane, next = least(lane + 1, LANES - 1);
        e->pivots[k] = best + 1;
        if (best != k) exchange_rows(e->a, k, best, e->columns);
        const vec top = load(strip + k * stride);
        const element pivot = peak ? strip[k * stride + lane] : 1;
        const bits later = (LANE_NUMBERS > lane) & (LANE_NUMBERS < width), here = LANE_NUMBERS == lane;
        best = k + 1, peak = 0;
        for (int64_t i = k + 1; i < rows; i++) {
            element *x = strip + i * stride;
            const vec old = load(x), factor = splat(x[lane] / pivot);
            store(x, choose(later, fused(-factor, top, old), choose(here, factor, old)));
            if (magnitude_bits(x + next) > peak) peak = magnitude_bits(x + next), best = i;
        }
    }
}

static void eliminate(const elimination *e, int64_t first, int64_t width) {
    if (width <= LANES) return eliminate_vector(e, first, width);
    const int64_t half = first_half(width), middle = first + half;
    const matrix top = corner(e->a, first, middle), below = corner(e->a, middle, first);
    eliminate(e, first, half);
    substitute((triangular_system){corner(e->a, first, first), top, half, width - half, true}, false, e->threads);
    subtract_product((update){from_row(top, half), below, top, e->rows - middle, width - half, half, false},
                     e->threads);
    eliminate(e, middle, width - half);
}

/* A working matrix has the columns to eliminate, and from the next whole vector on some `extra` ones. */
INLINE size_t elimination_bytes(int64_t rows, int64_t steps, int64_t extra) {
    return matrix_bytes(rows, round_up(steps, LANES) + extra) + round_up(steps * sizeof(int32_t), VECTOR_BYTES);
}

/* Factors the first columns of the problem's matrix. `sides` go through the same steps, and no data stands for
 * the identity. */
static elimination factor(problem *q, int64_t steps, matrix sides, int64_t extra) {
    const int64_t rows = q->p->rows, gap = round_up(steps, LANES);
    const matrix a = reserve_matrix(q, rows, gap + extra), beside = corner(a, 0, gap);
    const elimination e = {a, rows, gap + extra, reserve(q, steps * sizeof(int32_t)), q->threads};
    load_matrix(a, q->a, rows, steps);
    if (extra) sides.data ? load_matrix(beside, sides, rows, extra) : load_identity(beside, rows, extra);
    eliminate(&e, 0, steps);
    if (extra) substitute((triangular_system){a, beside, rows, extra, true}, false, q->threads);
    return e;
}

static bool lu_one(problem *q) {
    const int64_t rows = q->p->rows, columns = q->p->columns, steps = least(rows, columns);
    const elimination e = factor(q, steps, corner(q->a, 0, steps), columns - steps);
    const matrix packed_factors = result_of(q, 1, rows, columns);
    copy_matrix(packed_factors, e.a, rows, steps);
    copy_matrix(corner(packed_factors, 0, steps), corner(e.a, 0, round_up(steps, LANES)), rows, columns - steps);
    memcpy((int32_t *)q->operands[2] + q->index * steps, e.pivots, steps * sizeof(int32_t));
    return true;
}

static bool is_regular(matrix triangle, int64_t n) {
    for (int64_t k = 0; k < n; k++)
        if (*entry(triangle, k, k) == 0) return false;
    return true;
}

static bool solve_for(problem *q, matrix sides, int operand) {
    const int64_t n = q->p->rows, count = q->p->count;
    const elimination e = factor(q, n, sides, count);
    const matrix x = corner(e.a, 0, round_up(n, LANES));
    substitute((triangular_system){e.a, x, n, count, false}, true, q->threads);
    copy_matrix(result_of(q, operand, n, count), x, n, count);
    return is_regular(e.a, n);
}

static bool solve_one(problem *q) { return solve_for(q, q->b, 2); }
static bool invert_one(problem *q) { return solve_for(q, (matrix){0}, 1); }

/* A product with its power of two kept apart, so that no partial product leaves the range. */
typedef struct {
    double fraction;
    int64_t exponent;
} long_product;

INLINE long_product diagonal_product(double fraction, const element *diagonal, int64_t step, int64_t count) {
    int64_t exponent = 0;
    for (int64_t k = 0; k < count; k++) {
        const double x = diagonal[k * step], size = fabs(fraction * x);
        int one = 0, other = 0;
        fraction = size > 0x1p-500 && size < 0x1p500 ? fraction * x : frexp(fraction, &one) * frexp(x, &other);
        exponent += one + other;
    }
    return (long_product){fraction + 0, exponent}; /* adding 0 turns -0 into 0 */
}

INLINE element value_of(long_product x) { return x.exponent ? scalbln(x.fraction, x.exponent) : x.fraction; }

static long_product determinant_of(problem *q) {
    const elimination e = factor(q, q->p->rows, q->b, 0);
    int sign = 1;
    for (int64_t k = 0; k < e.rows; k++) sign *= e.pivots[k] == k + 1 ? 1 : -1;
    return diagonal_product(sign, e.a.data, e.a.row + 1, e.rows);
}

static bool det_one(problem *q) { return *result_of(q, 1, 1, 1).data = value_of(determinant_of(q)), true; }

static bool slogdet_one(problem *q) {
    const long_product x = determinant_of(q);
    *result_of(q, 1, 1, 1).data = x.fraction > 0 ? 1 : x.fraction < 0 ? -1 : x.fraction;
    *result_of(q, 2, 1, 1).data = log(fabs(x.fraction)) + x.exponent * log(2.0);
    return true;
}

static bool solve_triangular_one(problem *q) {
    const int64_t n = q->p->rows, count = q->p->count;
    const matrix x = reserve_matrix(q, n, count);
    load_matrix(x, q->b, n, count);
    substitute((triangular_system){q->a, x, n, count, q->p->unit}, q->p->upper, q->threads);
    copy_matrix(result_of(q, 2, n, count), x, n, count);
    return q->p->unit || is_regular(q->a, n);
}

/* Overwrites the upper triangle with u, where a = uᵀ u. What lies below it is spoiled, and affects nothing. */
static void take_root(matrix a, int64_t size, int threads) {
    if (size <= LANES) {
        for (int64_t k = 0; k < size; k++) {
            const element root = sqrt(*entry(a, k, k));
            const vec top = choose(LANE_NUMBERS == (lane_bits)k, splat(root), load(entry(a, k, 0)) / root);
            store(entry(a, k, 0), top);
            for (int64_t i = k + 1; i < size; i++)
                store(entry(a, i, 0), fused(splat(-*entry(a, k, i)), top, load(entry(a, i, 0))));
        }
        return;
    }
    const int64_t half = first_half(size), rest = size - half;
    const matrix beside = corner(a, 0, half), last = corner(a, half, half);
    take_root(a, half, threads);
    substitute((triangular_system){transposed(a), beside, half, rest, false}, false, threads);
    subtract_product((update){last, transposed(beside), beside, rest, rest, half, true}, threads);
    take_root(last, rest, threads);
}

static bool cholesky_one(problem *q) {
    const int64_t n = q->p->rows;
    const matrix u = reserve_matrix(q, n, n);
    load_matrix(u, transposed(q->a), n, n);
    take_root(u, n, q->threads);
    bool definite = true;
    for (int64_t k = 0; k < n; k++) definite &= *entry(u, k, k) > 0;
    clear_below_diagonal(u, n, n);
    copy_matrix(result_of(q, 1, n, n), transposed(u), n, n);
    return definite;
}

MATRIX_KERNEL(lu_factor, lu_one,
              elimination_bytes(p->rows, least(p->rows, p->columns), greatest(0, p->columns - p->rows)))
MATRIX_KERNEL(solve, solve_one, elimination_bytes(p->rows, p->rows, p->count))
MATRIX_KERNEL(inv, invert_one, elimination_bytes(p->rows, p->rows, p->count))
MATRIX_KERNEL(det, det_one, elimination_bytes(p->rows, p->rows, 0))
MATRIX_KERNEL(slogdet, slogdet_one, elimination_bytes(p->rows, p->rows, 0))
MATRIX_KERNEL(solve_triangular, solve_triangular_one, matrix_bytes(p->rows, p->count))
MATRIX_KERNEL(cholesky, cholesky_one, matrix_bytes(p->rows, p->rows))

/* From dense lists of `columns` pivots, the original position of each of `rows` rows. */
static int row_order(const void *params, char *const *operands, int threads) {
    const sg_matrices *p = params;
    const int32_t *pivots = (const int32_t *)operands[0];
    int64_t *order = (int64_t *)operands[1];
    for (int64_t index = 0; index < p->batch.size; index++, order += p->rows) {
        for (int64_t k = 0; k < p->rows; k++) order[k] = k;
        for (int64_t k = 0; k < p->columns; k++) {
            const int64_t other = *pivots++ - (int64_t)1, kept = order[k];
            if (other < 0 || other >= p->rows) return SG_BAD_INDEX;
            order[k] = order[other], order[other] = kept;
        }
    }
    return (void)threads, SG_OK;
}
