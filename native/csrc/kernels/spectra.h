/* Symmetric eigenvalues and singular values. Reflections leave two diagonals, which implicitly shifted QR steps
 * reduce to one. Those steps run in double precision, and their rotations reach the vectors in batches. */

enum { MOST_STEPS = 90, PATIENCE = 30 }; /* for one value; about two are usual */
enum { LOGGED_SWEEPS = 32, ROTATED_COLUMNS = 8 * LANES };
#define ROUNDING (ELEMENT_BYTES == 4 ? FLT_EPSILON / 2 : DBL_EPSILON / 2)

typedef struct {
    double cosine, sine, radius;
} givens;

/* The rotation that takes (x, y) to (radius, 0). */
INLINE givens givens_for(double x, double y) {
    const double square = x * x + y * y;
    if (square > 0x1p-900 && square < 0x1p1000) return (givens){x / sqrt(square), y / sqrt(square), sqrt(square)};
    if (y == 0) return (givens){1, 0, x};
    const double scale = square < 1 ? 0x1p600 : 0x1p-600, radius = hypot(x * scale, y * scale);
    return (givens){x * scale / radius, y * scale / radius, radius / scale};
}

INLINE void turn(givens g, double *x, double *y) {
    const double first = g.cosine * *x + g.sine * *y;
    *y = g.cosine * *y - g.sine * *x, *x = first;
}

typedef struct {
    int64_t first, second;
    element cosine, sine;
} rotation;

/* Vectors in the rows of a matrix, of which there may be none, and the rotations that they are still owed. */
typedef struct {
    matrix rows;
    int64_t size, owed;
    rotation *log;
    int threads;
} basis;

INLINE size_t basis_bytes(int64_t size, int64_t count, int64_t length) {
    return count ? matrix_bytes(count, length) + round_up(LOGGED_SWEEPS * size * sizeof(rotation), VECTOR_BYTES) : 0;
}

/* Starts as the identity. Only its leading square of `size` is ever rotated. */
static basis reserve_basis(problem *q, int64_t size, int64_t count, int64_t length) {
    if (!count) return (basis){0};
    const matrix rows = reserve_matrix(q, count, length);
    load_identity(rows, count, length);
    return (basis){rows, size, 0, reserve(q, LOGGED_SWEEPS * size * sizeof(rotation)), q->threads};
}

static int rotation_task(const void *context, int64_t task) {
    const basis b = *(const basis *)context;
    const int64_t first = task * ROTATED_COLUMNS, vectors = pieces(least(ROTATED_COLUMNS, b.size - first), LANES);
    for (const rotation *r = b.log; r < b.log + b.owed; r++) {
        vec *x = (vec *)entry(b.rows, r->first, first), *y = (vec *)entry(b.rows, r->second, first);
        const vec cosine = splat(r->cosine), sine = splat(r->sine);
        for (int64_t v = 0; v < vectors; v++) {
            const vec one = x[v], other = y[v];
            x[v] = fused(cosine, one, sine * other), y[v] = fused(cosine, other, -(sine * one));
        }
    }
    return SG_OK;
}

static void settle(basis *b) {
    sg_parallel_for(pieces(b->size, ROTATED_COLUMNS), threads_for(4 * b->owed * b->size, b->threads), rotation_task, b);
    b->owed = 0;
}

INLINE void rotate(basis *b, int64_t first, int64_t second, givens g) {
    if (!b->size) return;
    b->log[b->owed++] = (rotation){first, second, g.cosine, g.sine};
    if (b->owed == LOGGED_SWEEPS * b->size) settle(b);
}

/* A diagonal `d`, the one above it `e`, and the vectors on either side. A symmetric matrix has only the left. */
typedef struct {
    double *d, *e;
    int64_t size;
    basis left, right;
} diagonals;

INLINE size_t diagonals_bytes(int64_t size) { return round_up(2 * size * sizeof(double), VECTOR_BYTES); }

INLINE diagonals reserve_diagonals(problem *q, int64_t size) {
    double *d = reserve(q, diagonals_bytes(size));
    return (diagonals){.d = d, .e = d + size, .size = size};
}

/* The eigenvalue of [[a, b], [b, c]] that is nearer to c. */
INLINE double wilkinson_shift(double a, double b, double c) {
    const double gap = (a - c) / 2;
    return b == 0 ? c : c - b * (b / (gap + copysign(givens_for(gap, b).radius, gap)));
}

static void tridiagonal_step(diagonals *b, int64_t first, int64_t last) {
    double *d = b->d, *e = b->e;
    double x = d[first] - wilkinson_shift(d[last - 1], e[last - 1], d[last]), bulge = e[first];
    for (int64_t k = first; k < last; k++) {
        const givens g = givens_for(x, bulge);
        if (k > first) e[k - 1] = g.radius;
        const double mixed = (d[k + 1] - d[k]) * g.sine + 2 * g.cosine * e[k], moved = g.sine * mixed;
        d[k] += moved, d[k + 1] -= moved;
        x = e[k] = g.cosine * mixed - e[k];
        if (k + 1 < last) bulge = g.sine * e[k + 1], e[k + 1] *= g.cosine;
        rotate(&b->left, k, k + 1, g);
    }
}

/* A zero on the diagonal stops a step. Instead, the element beside it is chased out of the block. */
static void chase_from_zero(diagonals *b, int64_t first, int64_t zero, int64_t last) {
    const bool down = zero < last;
    double *d = b->d, *e = b->e - !down, bulge = e[zero];
    d[zero] = e[zero] = 0;
    for (int64_t step = down ? 1 : -1, k = zero + step; k >= first && k <= last; k += step) {
        const givens g = givens_for(d[k], bulge);
        d[k] = g.radius;
        if (k != (down ? last : first)) bulge = -g.sine * e[k], e[k] *= g.cosine;
        rotate(down ? &b->left : &b->right, k, zero, g);
    }
}

static void bidiagonal_step(diagonals *b, int64_t first, int64_t last) {
    double *d = b->d, *e = b->e;
    for (int64_t k = last; k >= first; k--)
        if (fabs(d[k]) <= ROUNDING * ((k < last ? fabs(e[k]) : 0) + (k > first ? fabs(e[k - 1]) : 0)))
            return chase_from_zero(b, first, k, last);

    const double scale = 1 / (fabs(d[first]) + fabs(d[last - 1]) + fabs(d[last]));
    const double head = d[first] * scale, p = d[last - 1] * scale, q = e[last - 1] * scale, r = d[last] * scale;
    double x = head * head - wilkinson_shift(p * p + q * q, q * r, r * r), bulge = head * (e[first] * scale);
    for (int64_t k = first; k < last; k++) {
        givens g = givens_for(x, bulge);
        if (k > first) e[k - 1] = g.radius;
        turn(g, d + k, e + k);
        bulge = g.sine * d[k + 1], d[k + 1] *= g.cosine;
        rotate(&b->right, k, k + 1, g);

        g = givens_for(d[k], bulge);
        d[k] = g.radius;
        turn(g, e + k, d + k + 1);
        x = e[k];
        if (k + 1 < last) bulge = g.sine * e[k + 1], e[k + 1] *= g.cosine;
        rotate(&b->left, k, k + 1, g);
    }
}

/* An element is dropped when it is small beside its neighbours, which spares small values. If that takes too
 * long, it need only be small beside the whole matrix. */
static bool diagonalize(diagonals *b, void (*step)(diagonals *, int64_t, int64_t)) {
    double *d = b->d, *e = b->e, peak = 0;
    for (int64_t k = 0; k < b->size; k++) peak = fmax(peak, fabs(d[k]) + (k ? fabs(e[k - 1]) : 0));
    for (int64_t last = b->size - 1, steps = 0; last > 0;) {
        const double noise = steps < PATIENCE ? DBL_MIN / DBL_EPSILON : peak * ROUNDING;
        int64_t first = last;
        while (first && fabs(e[first - 1]) > ROUNDING * (fabs(d[first - 1]) + fabs(d[first])) + noise) first--;
        if (first) e[first - 1] = 0;
        if (first == last) last--, steps = 0;
        else if (steps++ < MOST_STEPS + b->size && !sg_interrupted()) step(b, first, last);
        else return false;
    }
    settle(&b->left), settle(&b->right);
    return true;
}

/* Sorts the values, times `sign`, into ascending order along with their vectors, and writes them unscaled. */
static void write_sorted(diagonals *b, int sign, element *values, double scale) {
    double *d = b->d;
    for (int64_t k = 0; k < b->size; k++) {
        int64_t best = k;
        for (int64_t j = k + 1; j < b->size; j++) best = sign * d[j] < sign * d[best] ? j : best;
        values[k] = d[best] / scale, d[best] = d[k];
        if (b->left.size) exchange_rows(b->left.rows, k, best, b->size);
        if (b->right.size) exchange_rows(b->right.rows, k, best, b->size);
    }
}

/* Scales a matrix so that squares just cannot overflow, which keeps small elements furthest from underflow.
 * Returns the factor, or 0 if the matrix is not finite. */
static element lift(matrix a, int64_t rows, int64_t columns) {
    element peak = 0;
    vec poison = {0};
    for (int64_t i = 0; i < rows; i++) {
        peak = greater_of(peak, greatest_magnitude(entry(a, i, 0), columns));
        for (int64_t j = 0; j < columns; j += LANES) poison += load(entry(a, i, j)) * 0;
    }
    const element scale = scale_towards(peak, EXPONENT_BIAS / 2 - 24);
    for (int64_t i = 0; i < rows; i++) scale_row(entry(a, i, 0), columns, scale);
    return is_nan(sum_of_lanes(poison)) ? 0 : scale;
}

/* The reflections take the place of the rows that they clear. `w` has room for one row. */
static void tridiagonalize(const reflections *h, diagonals *b, element *w) {
    const matrix a = h->vectors;
    const int64_t n = b->size, end = h->length;
    for (int64_t k = 0; k < n && !sg_interrupted(); k++) {
        element *v = entry(a, k, 0);
        b->d[k] = v[k];
        if (k == n - 1) break;
        b->e[k] = make_reflection(h, k, v);
        const element tau = h->taus[k];
        if (tau == 0) continue;
        const int64_t first = vector_start(k + 1), length = end - first;
        store(w + first, (vec){0}), store(w + end - LANES, (vec){0});
        dot_rows(w + k + 1, 1, NULL, v + first, entry(a, k + 1, first), a.row, n - k - 1, length);
        scale_row(w + first, length, -tau);
        add_multiple(w, -tau / 2 * ROW_SUM(length, AT(w + first) * AT(v + first)), v, first, end);
        for (int64_t i = n - 1; i > k; i--) { /* backwards, since the last rows are still in the cache */
            element *x = entry(a, i, 0);
            const vec along_v = splat(w[i]), along_w = splat(v[i]);
            for (int64_t j = first; j < end; j += LANES)
                store(x + j, load(x + j) + (along_v * load(v + j) + along_w * load(w + j)));
        }
    }
}

static bool failed_with_nan(element *values) { return *values = NAN, false; }

static bool eigh_one(problem *q) {
    const int64_t n = q->p->rows, count = q->p->count;
    const reflections h = reserve_reflections(q, n, n, 1);
    element *values = result_of(q, 1, 1, n).data;
    load_matrix(h.vectors, transposed(q->a), n, n);
    for (int64_t i = 1; i < n; i++) move_line(i, entry(h.vectors, i, 0), 1, entry(q->a, i, 0), q->a.column);
    const element scale = lift(h.vectors, n, n);
    if (!scale) return failed_with_nan(values);

    diagonals b = reserve_diagonals(q, n);
    tridiagonalize(&h, &b, reserve_matrix(q, 1, n).data);
    b.left = reserve_basis(q, n, count, n);
    if (!diagonalize(&b, tridiagonal_step)) return failed_with_nan(values);
    write_sorted(&b, 1, values, scale);
    if (!count) return true;
    reflect_back(&h, n - 1, b.left.rows, n, false, q->threads);
    copy_matrix(result_of(q, 2, n, n), transposed(b.left.rows), n, n);
    return true;
}

/* The rows of `left` start as the columns of a tall matrix. `w` has room for one of them. */
static void bidiagonalize(const reflections *left, const reflections *right, diagonals *b, element *w) {
    const matrix a = left->vectors;
    const int64_t n = b->size, end = left->length;
    for (int64_t k = 0; k < n && !sg_interrupted(); k++) {
        b->d[k] = make_reflection(left, k, entry(a, k, 0));
        if (k == n - 1) break;
        reflect_rows(left, k, from_row(a, k + 1), n - k - 1);

        element *v = entry(right->vectors, k, 0);
        store(v + right->length - LANES, (vec){0});
        for (int64_t i = k + 1; i < n; i++) v[i] = *entry(a, i, k);
        b->e[k] = make_reflection(right, k, v);
        if (right->taus[k] == 0) continue;
        const int64_t first = vector_start(k + 1);
        memset(w + first, 0, (end - first) * sizeof *w);
        for (int64_t i = n - 1; i > k; i--) add_multiple(w, v[i], entry(a, i, 0), first, end);
        for (int64_t i = k + 1; i < n; i++) add_multiple(entry(a, i, 0), -right->taus[k] * v[i], w, first, end);
    }
}

/* Those of the two diagonals, with their vectors if any are wanted. The left ones are padded to `length`. */
static bool find_singular_values(problem *q, diagonals *b, int64_t length, element *values, element scale) {
    const int64_t n = b->size, count = q->p->count;
    b->left = reserve_basis(q, n, count, length), b->right = reserve_basis(q, n, count ? n : 0, n);
    if (!diagonalize(b, bidiagonal_step)) return false;
    for (int64_t k = 0; k < n; k++) {
        if (count && b->d[k] < 0) scale_row(entry(b->right.rows, k, 0), n, -1);
        b->d[k] = fabs(b->d[k]);
    }
    return write_sorted(b, -1, values, scale), true;
}

/* A wide matrix is factored as its transpose, which exchanges the two sides. */
static bool svd_one(problem *q) {
    const bool wide = q->p->rows < q->p->columns;
    const int64_t m = greatest(q->p->rows, q->p->columns), n = least(q->p->rows, q->p->columns), count = q->p->count;
    const reflections left = reserve_reflections(q, n, m, 0), right = reserve_reflections(q, n, n, 1);
    element *values = result_of(q, count ? 2 : 1, 1, n).data;
    load_matrix(left.vectors, wide ? q->a : transposed(q->a), n, m);
    const element scale = lift(left.vectors, n, m);
    if (!scale) return failed_with_nan(values);

    diagonals b = reserve_diagonals(q, n);
    bidiagonalize(&left, &right, &b, reserve_matrix(q, 1, m).data);
    if (!find_singular_values(q, &b, m, values, scale)) return failed_with_nan(values);
    if (!count) return true;
    reflect_back(&left, n, b.left.rows, count, false, q->threads);
    reflect_back(&right, n - 1, b.right.rows, n, false, q->threads);
    copy_matrix(wide ? result_of(q, 3, count, m) : transposed(result_of(q, 1, m, count)), b.left.rows, count, m);
    copy_matrix(wide ? transposed(result_of(q, 1, n, n)) : result_of(q, 3, n, n), b.right.rows, n, n);
    return true;
}

INLINE size_t side_bytes(int64_t size, int64_t count, int64_t length) {
    return reflections_bytes(size, length) + basis_bytes(size, count, length) + matrix_bytes(1, length) +
           diagonals_bytes(size);
}

INLINE size_t svd_bytes(int64_t m, int64_t n, int64_t count) {
    return side_bytes(n, count, m) + side_bytes(n, count ? n : 0, n);
}

MATRIX_KERNEL(eigh, eigh_one, side_bytes(p->rows, p->count, p->rows))
MATRIX_KERNEL(svd, svd_one, svd_bytes(greatest(p->rows, p->columns), least(p->rows, p->columns), p->count))
