/* Factorizations of complex matrices, a row operation at a time.
 *
 * A working matrix keeps the two parts of each number side by side. Its strides count real elements, as
 * everywhere, but positions and sizes here count numbers. The spectra share the real ones' QR steps, since
 * reflections leave real diagonals. */

#define OTHER_PART(x) SHUFFLE(x, x, ACROSS_1)
#define MINUS_ON_REAL(lane) ((lane) % 2 ? 1 : -1)
INLINE vec times_i(vec x) { return OTHER_PART(x) * (vec){EACH_LANE(MINUS_ON_REAL)}; }

INLINE number get(const element *x, int64_t i) { return __builtin_complex((double)x[2 * i], (double)x[2 * i + 1]); }
INLINE void put(element *x, int64_t i, number z) { x[2 * i] = creal(z), x[2 * i + 1] = cimag(z); }
INLINE element *line_of(matrix a, int64_t i) { return a.data + i * a.row; }

INLINE size_t complex_bytes(int64_t rows, int64_t columns) { return matrix_bytes(rows, 2 * columns); }

static matrix reserve_complex(problem *q, int64_t rows, int64_t columns) {
    const matrix a = reserve_matrix(q, rows, 2 * columns);
    return (matrix){memset(a.data, 0, complex_bytes(rows, columns)), a.row, 2};
}

INLINE matrix complex_result(const problem *q, int operand, int64_t rows, int64_t columns) {
    return (matrix){result_of(q, operand, rows, 2 * columns).data, 2 * columns, 2};
}

enum { AS_IT_IS = 1, CONJUGATED = -1 };

static void copy_complex(matrix to, matrix from, int64_t rows, int64_t columns, element sign) {
    for (int64_t i = 0; i < rows; i++)
        for (int64_t j = 0; j < columns; j++)
            entry(to, i, j)[0] = entry(from, i, j)[0], entry(to, i, j)[1] = sign * entry(from, i, j)[1];
}

/* y += factor x, from `first` to `end`. */
INLINE void add_complex_multiple(element *y, number factor, const element *x, int64_t first, int64_t end) {
    const vec real = splat(creal(factor)), imaginary = times_i(splat(cimag(factor)));
    x += 2 * first, y += 2 * first;
    FOR_VECTORS(2 * (end - first), PUT(y, fused(real, AT(x), fused(imaginary, OTHER_PART(AT(x)), AT(y)))));
}

/* The sum of conj(v) x, from `first` to `end`. */
INLINE number overlap(const element *v, const element *x, int64_t first, int64_t end) {
    vec straight = {0}, crossed = {0};
    v += 2 * first, x += 2 * first;
    FOR_VECTORS(2 * (end - first),
                (straight = fused(AT(v), AT(x), straight), crossed = fused(OTHER_PART(AT(v)), AT(x), crossed)));
    return __builtin_complex((double)sum_of_lanes(straight), -(double)sum_of_lanes(times_i(crossed)));
}

static void divide_numbers(element *x, int64_t first, int64_t end, number divisor) {
    const number inverse = 1 / divisor;
    const bool is_safe = size_of(divisor) > 0x1p-1000 && size_of(divisor) < 0x1p1000;
    for (int64_t i = first; i < end; i++) put(x, i, is_safe ? get(x, i) * inverse : get(x, i) / divisor);
}

static bool complex_lu_one(problem *q) {
    const int64_t m = q->p->rows, n = q->p->columns, steps = least(m, n);
    const matrix a = reserve_complex(q, n, m); /* the transpose, so that columns are dense */
    int32_t *pivots = (int32_t *)q->operands[2] + q->index * steps;
    copy_complex(a, transposed(q->a), n, m, AS_IT_IS);
    for (int64_t k = 0; k < steps; k++) {
        element *column = line_of(a, k), peak = 0;
        int64_t best = k;
        for (int64_t i = k; i < m && !is_nan(peak); i++) {
            if (size_of(get(column, i)) <= peak) continue; /* which is never less than the magnitude */
            const element size = fabs(get(column, i));
            if (beats(size, peak, true)) peak = size, best = i;
        }
        pivots[k] = best + 1;
        for (int64_t j = 0; j < n; j++) {
            const number kept = get(line_of(a, j), k);
            put(line_of(a, j), k, get(line_of(a, j), best)), put(line_of(a, j), best, kept);
        }
        if (peak) divide_numbers(column, k + 1, m, get(column, k));
        for (int64_t j = k + 1; j < n; j++)
            add_complex_multiple(line_of(a, j), -get(line_of(a, j), k), column, k + 1, m);
    }
    return copy_complex(complex_result(q, 1, m, n), transposed(a), m, n, AS_IT_IS), true;
}

static bool complex_solve_triangular_one(problem *q) {
    const int64_t n = q->p->rows, count = q->p->count;
    const matrix x = complex_result(q, 2, n, count);
    bool regular = true;
    copy_complex(x, q->b, n, count, AS_IT_IS);
    for (int64_t step = 0; step < n; step++) {
        const int64_t i = q->p->upper ? n - 1 - step : step, first = q->p->upper ? i + 1 : 0;
        for (int64_t j = first; j < first + step; j++)
            add_complex_multiple(line_of(x, i), -get(entry(q->a, i, j), 0), line_of(x, j), 0, count);
        if (q->p->unit) continue;
        regular &= get(entry(q->a, i, i), 0) != 0;
        divide_numbers(line_of(x, i), 0, count, get(entry(q->a, i, i), 0));
    }
    return regular;
}

/* The factor's columns are found in the rows of its transpose. */
static bool complex_cholesky_one(problem *q) {
    const int64_t n = q->p->rows;
    const matrix a = reserve_complex(q, n, n);
    bool definite = true;
    for (int64_t k = 0; k < n; k++) {
        element *column = line_of(a, k);
        copy_complex(corner(a, k, k), transposed(corner(q->a, k, k)), 1, n - k, AS_IT_IS);
        for (int64_t j = 0; j < k; j++) add_complex_multiple(column, -conj(get(line_of(a, j), k)), line_of(a, j), k, n);
        const element root = sqrt(column[2 * k]);
        definite &= root > 0;
        put(column, k, root), divide_numbers(column, k + 1, n, root);
    }
    return copy_complex(complex_result(q, 1, n, n), transposed(a), n, n, AS_IT_IS), definite;
}

/* Reflection k is I - taus[k] v vᴴ, where v is row k of `vectors` from k + offset to `length`, and 0 before. */
typedef struct {
    matrix vectors;
    number *taus;
    int64_t length, offset;
} complex_reflections;

INLINE size_t complex_reflections_bytes(int64_t count, int64_t length) {
    return complex_bytes(count, length) + round_up(count * sizeof(number), VECTOR_BYTES);
}

INLINE complex_reflections reserve_complex_reflections(problem *q, int64_t count, int64_t length, int64_t offset) {
    const matrix vectors = reserve_complex(q, count, length);
    return (complex_reflections){vectors, reserve(q, count * sizeof(number)), length, offset};
}

/* Turns row k into the reflection whose adjoint clears that row after its head. Returns what that leaves there. */
static element make_complex_reflection(const complex_reflections *h, int64_t k) {
    const int64_t at = k + h->offset, length = round_up(2 * h->length, LANES);
    element *v = memset(line_of(h->vectors, k), 0, 2 * at * sizeof *v);
    const element head = v[2 * at], scale = scale_towards(greatest_magnitude(v, length), 0);
    scale_row(v, length, scale);
    const number alpha = get(v, at);
    const double tail = creal(overlap(v, v, at + 1, h->length));
    h->taus[k] = 0;
    if (tail == 0 && cimag(alpha) == 0) return head;
    const double beta = -copysign(sqrt(creal(alpha * conj(alpha)) + tail), creal(alpha));
    divide_numbers(v, at + 1, h->length, alpha - beta), put(v, at, 1);
    h->taus[k] = (beta - alpha) / beta;
    return beta / scale;
}

/* Each row x becomes x - tau v vᴴ x. The vector's leading zeros let the loops start on a whole vector. */
static void reflect_complex(const complex_reflections *h, int64_t k, number tau, matrix a, int64_t first, int64_t end) {
    const element *v = line_of(h->vectors, k);
    const int64_t start = vector_start(2 * (k + h->offset)) / 2, stop = round_up(2 * h->length, LANES) / 2;
    for (int64_t i = first; i < end && tau != 0; i++)
        add_complex_multiple(line_of(a, i), -tau * overlap(v, line_of(a, i), start, stop), v, start, stop);
}

/* Real vectors in the rows of `real`, or else those of the identity, with the reflections undone on them. */
static matrix reflected_back(problem *q, const complex_reflections *h, int64_t count, matrix real, int64_t rows) {
    const matrix a = reserve_complex(q, rows, h->length);
    for (int64_t i = 0; i < rows; i++)
        if (real.data) move_line(h->length, line_of(a, i), 2, line_of(real, i), 1);
        else put(line_of(a, i), i, 1);
    for (int64_t k = count - 1; k >= 0; k--) reflect_complex(h, k, h->taus[k], a, real.data ? 0 : k, rows);
    return a;
}

static bool complex_qr_one(problem *q) {
    const int64_t m = q->p->rows, n = q->p->columns, inner = q->p->count, steps = least(m, n);
    const complex_reflections h = reserve_complex_reflections(q, n, m, 0);
    const matrix a = h.vectors, r = complex_result(q, 2, inner, n);
    element *scales = reserve_matrix(q, 1, n).data;
    copy_complex(a, transposed(q->a), n, m, AS_IT_IS);
    memset(r.data, 0, 2 * inner * n * sizeof *r.data);
    for (int64_t j = 0; j < n; j++) {
        scales[j] = scale_towards(greatest_magnitude(line_of(a, j), 2 * m), 0);
        scale_row(line_of(a, j), 2 * m, scales[j]);
    }
    for (int64_t k = 0; k < steps; k++) {
        put(line_of(r, k), k, make_complex_reflection(&h, k) / scales[k]);
        reflect_complex(&h, k, conj(h.taus[k]), a, k + 1, n);
        for (int64_t j = k + 1; j < n; j++) put(line_of(r, k), j, get(line_of(a, j), k) / scales[j]);
    }
    const matrix columns = reflected_back(q, &h, steps, (matrix){0}, inner);
    return copy_complex(complex_result(q, 1, m, inner), transposed(columns), m, inner, AS_IT_IS), true;
}

/* Multiplies the matrix whose columns are the rows of `a` by reflection k, on the right. `w` has room for one. */
static void reflect_across(const complex_reflections *h, int64_t k, matrix a, int64_t length, element *w) {
    const element *v = line_of(h->vectors, k);
    const int64_t first = k + 1, start = vector_start(2 * first) / 2, stop = round_up(2 * length, LANES) / 2;
    if (h->taus[k] == 0) return;
    memset(w, 0, 2 * stop * sizeof *w);
    for (int64_t j = first; j < h->length; j++) add_complex_multiple(w, get(v, j), line_of(a, j), start, stop);
    for (int64_t j = first; j < h->length; j++)
        add_complex_multiple(line_of(a, j), -h->taus[k] * conj(get(v, j)), w, start, stop);
}

INLINE element lift_complex(matrix a, int64_t rows, int64_t columns) {
    return lift((matrix){a.data, a.row, 1}, rows, 2 * columns);
}

static bool complex_eigh_one(problem *q) {
    const int64_t n = q->p->rows, count = q->p->count;
    const complex_reflections h = reserve_complex_reflections(q, n, n, 1);
    const matrix a = h.vectors;
    element *values = result_of(q, 1, 1, n).data, *w = reserve_complex(q, 1, n).data;
    copy_complex(a, transposed(q->a), n, n, AS_IT_IS);
    for (int64_t i = 0; i < n; i++)
        copy_complex(from_row(a, i), from_row(q->a, i), 1, i, CONJUGATED), entry(a, i, i)[1] = 0;
    const element scale = lift_complex(a, n, n);
    if (!scale) return failed_with_nan(values);

    diagonals b = reserve_diagonals(q, n);
    for (int64_t k = 0; b.d[k] = *entry(a, k, k), k < n - 1; k++) {
        b.e[k] = make_complex_reflection(&h, k);
        reflect_complex(&h, k, conj(h.taus[k]), a, k + 1, n), reflect_across(&h, k, a, n, w);
    }
    b.left = reserve_basis(q, n, count, n);
    if (!diagonalize(&b, tridiagonal_step)) return failed_with_nan(values);
    write_sorted(&b, 1, values, scale);
    if (!count) return true;
    const matrix vectors = reflected_back(q, &h, n - 1, b.left.rows, n);
    return copy_complex(complex_result(q, 2, n, n), transposed(vectors), n, n, AS_IT_IS), true;
}

/* A wide matrix is factored as its transpose, which exchanges the two sides. */
static bool complex_svd_one(problem *q) {
    const bool wide = q->p->rows < q->p->columns;
    const int64_t m = greatest(q->p->rows, q->p->columns), n = least(q->p->rows, q->p->columns), count = q->p->count;
    const complex_reflections left = reserve_complex_reflections(q, n, m, 0);
    const complex_reflections right = reserve_complex_reflections(q, n, n, 1);
    const matrix a = left.vectors;
    element *values = result_of(q, count ? 2 : 1, 1, n).data, *w = reserve_complex(q, 1, m).data;
    copy_complex(a, wide ? q->a : transposed(q->a), n, m, AS_IT_IS);
    const element scale = lift_complex(a, n, m);
    if (!scale) return failed_with_nan(values);

    diagonals b = reserve_diagonals(q, n);
    for (int64_t k = 0; b.d[k] = make_complex_reflection(&left, k), k < n - 1; k++) {
        reflect_complex(&left, k, conj(left.taus[k]), a, k + 1, n);
        copy_complex(corner(right.vectors, k, k + 1), transposed(corner(a, k + 1, k)), 1, n - k - 1, CONJUGATED);
        b.e[k] = make_complex_reflection(&right, k);
        reflect_across(&right, k, a, m, w);
    }
    if (!find_singular_values(q, &b, m, values, scale)) return failed_with_nan(values);
    if (!count) return true;
    const matrix u = reflected_back(q, &left, n, b.left.rows, count);
    const matrix v = reflected_back(q, &right, n - 1, b.right.rows, n);
    copy_complex(wide ? complex_result(q, 3, count, m) : transposed(complex_result(q, 1, m, count)), u, count, m,
                 AS_IT_IS);
    copy_complex(wide ? transposed(complex_result(q, 1, n, n)) : complex_result(q, 3, n, n), v, n, n, CONJUGATED);
    return true;
}

INLINE size_t complex_side_bytes(int64_t size, int64_t count, int64_t length) {
    return complex_reflections_bytes(size, length) + basis_bytes(size, count, length) +
           complex_bytes(count + 1, length) + diagonals_bytes(size);
}

INLINE size_t complex_svd_bytes(int64_t m, int64_t n, int64_t count) {
    return complex_side_bytes(n, count, m) + complex_side_bytes(n, count ? n : 0, n);
}

MATRIX_KERNEL(complex_lu_factor, complex_lu_one, complex_bytes(p->columns, p->rows))
MATRIX_KERNEL(complex_solve_triangular, complex_solve_triangular_one, 0)
MATRIX_KERNEL(complex_cholesky, complex_cholesky_one, complex_bytes(p->rows, p->rows))
MATRIX_KERNEL(complex_qr, complex_qr_one,
              complex_reflections_bytes(p->columns, p->rows) + matrix_bytes(1, p->columns) +
                  complex_bytes(p->count, p->rows))
MATRIX_KERNEL(complex_eigh, complex_eigh_one, complex_side_bytes(p->rows, p->count, p->rows))
MATRIX_KERNEL(complex_svd, complex_svd_one,
              complex_svd_bytes(greatest(p->rows, p->columns), least(p->rows, p->columns), p->count))
