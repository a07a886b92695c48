/* The complex Schur form, by rotations: to Hessenberg form, and then shifted QR steps. The rows below the square
 * share its column operations, and if there are any, the triangle's eigenvectors are found too.
 * Strides and sizes count real elements, as everywhere. */

enum { MOST_SCHUR_STEPS = 300, SCHUR_PATIENCE = 10 };

#define SAFELY_SMALL ((ELEMENT_BYTES == 4 ? FLT_MIN : DBL_MIN) / ROUNDING)

typedef double _Complex number;

/* The square `t`, and the transposes of what is below it and of its eigenvectors. Each is a real plane, and an
 * imaginary one further on. */
typedef struct {
    matrix t, z, vectors;
    int64_t size, extra, to_imaginary;
} schur_form;

INLINE number number_at(const schur_form *s, int64_t i, int64_t j) {
    return __builtin_complex((double)*entry(s->t, i, j), (double)entry(s->t, i, j)[s->to_imaginary]);
}

INLINE void clear_number(const schur_form *s, int64_t i, int64_t j) {
    *entry(s->t, i, j) = entry(s->t, i, j)[s->to_imaginary] = 0;
}
INLINE double size_of(number x) { return fabs(creal(x)) + fabs(cimag(x)); }

/* (x, y) becomes (c x + s y, c y - conj(s) x), where y is `gap` after x. */
INLINE void turn_lines(element *x, int64_t gap, int64_t to_imaginary, int64_t step, int64_t count, element c,
                       number s) {
    const element re = creal(s), im = cimag(s);
    element *y = x + gap, *xi = x + to_imaginary, *yi = y + to_imaginary;
    INDEPENDENT for (int64_t k = 0; k < count; k++) {
        const int64_t i = k * step;
        const element a = x[i], b = xi[i], p = y[i], q = yi[i];
        x[i] = c * a + (re * p - im * q), xi[i] = c * b + (re * q + im * p);
        y[i] = c * p - (re * a + im * b), yi[i] = c * q - (re * b - im * a);
    }
}

/* The similarity in rows and columns k and k + 1 whose rotation clears y below x. These rows are zero before
 * `column`, and these columns after their first `rows`. */
static void turn_plane(const schur_form *s, int64_t k, number x, number y, int64_t column, int64_t rows) {
    if (y == 0) return;
    const givens phase = givens_for(creal(x), cimag(x)), other = givens_for(creal(y), cimag(y));
    const givens g = givens_for(phase.radius, other.radius);
    const number sine =
        __builtin_complex(phase.cosine, phase.sine) * __builtin_complex(other.cosine, -other.sine) * g.sine;
    turn_lines(entry(s->t, k, column), s->t.row, s->to_imaginary, 1, s->size - column, g.cosine, sine);
    turn_lines(entry(s->t, 0, k), 1, s->to_imaginary, s->t.row, rows, g.cosine, conj(sine));
    turn_lines(entry(s->z, k, 0), s->z.row, s->to_imaginary, 1, s->extra, g.cosine, conj(sine));
}

/* Whether dropping element (k, k - 1) would disturb the eigenvalues beside it, however small they are. */
static bool still_coupled(const schur_form *s, int64_t k, bool patient) {
    const double below = size_of(number_at(s, k, k - 1));
    if (!patient) return below > 2 * ROUNDING;
    const number a = number_at(s, k - 1, k - 1), d = number_at(s, k, k);
    return below > 2 * ROUNDING * (size_of(a) + size_of(d)) + SAFELY_SMALL ||
           below * size_of(number_at(s, k - 1, k)) > 2 * ROUNDING * size_of(d) * size_of(a - d) + SAFELY_SMALL;
}

/* The eigenvalue of the 2 by 2 block ending at k that is nearer to its last element. */
static number complex_shift(const schur_form *s, int64_t k) {
    const number d = number_at(s, k, k), gap = (number_at(s, k - 1, k - 1) - d) / 2;
    const number mean = sqrt(number_at(s, k - 1, k)) * sqrt(number_at(s, k, k - 1));
    if (mean == 0) return d;
    const double scale = size_of(gap) + size_of(mean);
    const number root = scale * sqrt(gap / scale * (gap / scale) + mean / scale * (mean / scale));
    return d - mean * (mean / (creal(conj(gap / scale) * root) < 0 ? gap - root : gap + root));
}

static bool triangulate(const schur_form *s) {
    const int64_t n = s->size;
    for (int64_t j = 0; j < n - 2 && !sg_interrupted(); j++)
        for (int64_t i = n - 1; i > j + 1; i--)
            turn_plane(s, i - 1, number_at(s, i - 1, j), number_at(s, i, j), j, n), clear_number(s, i, j);

    for (int64_t last = n - 1, steps = 0; last > 0;) {
        if (sg_interrupted()) return false;
        int64_t first = last;
        while (first && still_coupled(s, first, steps < SCHUR_PATIENCE)) first--;
        if (first) clear_number(s, first, first - 1);
        if (first == last) {
            last--, steps = 0;
            continue;
        }
        if (++steps == MOST_SCHUR_STEPS) return false;
        const number jolt = size_of(number_at(s, last, last - 1)) * __builtin_complex(0.75, 0.25);
        const number shift = steps % SCHUR_PATIENCE ? complex_shift(s, last) : number_at(s, last, last) + jolt;
        turn_plane(s, first, number_at(s, first, first) - shift, number_at(s, first + 1, first), first,
                   least(first + 2, last) + 1);
        for (int64_t k = first + 1; k < last; k++) {
            turn_plane(s, k, number_at(s, k, k - 1), number_at(s, k + 1, k - 1), k - 1, least(k + 2, last) + 1);
            clear_number(s, k + 1, k - 1);
        }
    }
    return true;
}

/* By back substitution. Equal eigenvalues would make the entries grow without bound, so they are kept below 1. */
static void find_eigenvector(const schur_form *s, int64_t j) {
    element *x = entry(s->vectors, j, 0), *xi = x + s->to_imaginary;
    const double least_gap = fmax(2 * ROUNDING * fabs(number_at(s, j, j)), SAFELY_SMALL);
    const int64_t end = round_up(j + 1, LANES);
    memset(x, 0, s->size * sizeof *x), memset(xi, 0, s->size * sizeof *x);
    x[j] = 1;
    for (int64_t k = j - 1; k >= 0; k--) {
        const element *t = entry(s->t, k, 0), *ti = t + s->to_imaginary;
        point sum = {{0}, {0}};
        for (int64_t i = vector_start(k); i <= j; i += LANES) {
            const int64_t left = j + 1 - i;
            sum = point_sum(sum, point_product((point){AT(t), AT(ti)}, (point){AT(x), AT(xi)}));
        }
        const number gap = number_at(s, j, j) - number_at(s, k, k);
        number found = __builtin_complex((double)sum_of_lanes(sum.re), (double)sum_of_lanes(sum.im));
        found /= size_of(gap) < least_gap ? least_gap : gap;
        const double size = size_of(found);
        if (size > 1) scale_row(x, end, 1 / size), scale_row(xi, end, 1 / size), found /= size;
        x[k] = creal(found), xi[k] = cimag(found);
    }
}

/* Into a dense complex matrix. */
static void write_planes(const schur_form *s, element *to, matrix from, int64_t rows) {
    for (int part = 0; rows && part < 2; part++)
        move_elements(rows, s->size, to + part, 2 * s->size, 2, from.data + part * s->to_imaginary, from.row,
                      from.column);
}

static bool schur_one(problem *q) {
    const int64_t n = q->p->columns, extra = q->p->rows - n;
    const matrix planes = reserve_matrix(q, 6 * n, n);
    const schur_form s = {planes, from_row(planes, n), from_row(planes, 2 * n), n, extra, 3 * n * planes.row};
    for (int part = 0; part < 2; part++) {
        const matrix plane = from_row(planes, 3 * n * part), a = {q->a.data + part, q->a.row, q->a.column};
        copy_matrix(plane, a, n, n), copy_matrix(from_row(plane, n), transposed(from_row(a, n)), n, extra);
    }
    element *stacked = result_of(q, 1, n + extra, 2 * n).data;
    const bool converged = triangulate(&s);
    for (int64_t j = 0; j < extra; j++) find_eigenvector(&s, j);
    write_planes(&s, stacked, s.t, n), write_planes(&s, stacked + 2 * n * n, transposed(s.z), extra);
    write_planes(&s, result_of(q, 2, extra, 2 * n).data, transposed(s.vectors), extra);
    return converged || failed_with_nan(stacked);
}

MATRIX_KERNEL(schur, schur_one, matrix_bytes(6 * p->columns, p->columns))
