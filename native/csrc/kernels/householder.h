/* Householder reflections, with LAPACK's signs, and the QR factorization.
 *
 * What is reflected lies in the rows of a working matrix. A reflection's vector is stored whole, with zeros
 * before its head and after its end, so every loop runs over aligned vectors. */

enum { REFLECTED_ROWS = 8, REFLECTIONS_AT_ONCE = 32 };

/* Reflection k is I - tau[k] v vᵀ, where v is row k of `vectors` and has its head at k + offset. */
typedef struct {
    matrix vectors;
    element *taus;
    int64_t length, offset;
} reflections;

INLINE size_t reflections_bytes(int64_t count, int64_t length) {
    return matrix_bytes(count, length) + matrix_bytes(1, count);
}

INLINE reflections reserve_reflections(problem *q, int64_t count, int64_t length, int64_t offset) {
    const matrix vectors = reserve_matrix(q, count, length);
    return (reflections){vectors, reserve_matrix(q, 1, count).data, round_up(length, LANES), offset};
}

INLINE int64_t vector_start(int64_t position) { return position / LANES * LANES; }

INLINE void add_multiple(element *y, element factor, const element *x, int64_t first, int64_t end) {
    for (int64_t i = first; i < end; i += LANES) store(y + i, fused(splat(factor), load(x + i), load(y + i)));
}

INLINE void scale_row(element *x, int64_t length, element factor) {
    for (int64_t i = 0; i < length; i += LANES) store(x + i, load(x + i) * factor);
}

INLINE element greatest_magnitude(const element *x, int64_t length) {
    vec peak = {0};
    for (int64_t i = 0; i < length; i += LANES) peak = max_or_second(magnitude(load(x + i)), peak);
    return fold_lanes(peak, max_or_second);
}

/* A power of two that brings `peak` near two to the `exponent`, as far as it and its inverse are normal numbers. */
INLINE element scale_towards(element peak, int exponent) {
    const int64_t wanted = exponent + EXPONENT_BIAS - (int64_t)(magnitude_bits(&peak) >> (MANTISSA_BITS + 1));
    const element_bits power =
        (element_bits)(greatest(1 - EXPONENT_BIAS, least(wanted, EXPONENT_BIAS - 1)) + EXPONENT_BIAS) << MANTISSA_BITS;
    return *(const element *)&power;
}

/* Makes reflection k, which clears `x` after the head. Returns what it leaves there. `x` may be its own vector. */
static element make_reflection(const reflections *h, int64_t k, const element *x) {
    const int64_t at = k + h->offset, first = vector_start(at), length = h->length - first;
    const element head = x[at];
    element *v = entry(h->vectors, k, first);
    store(v, choose(LANE_NUMBERS > (lane_bits)(at - first), load(x + first), (vec){0}));
    for (int64_t i = LANES; i < length; i += LANES) store(v + i, load(x + first + i));

    const element scale = scale_towards(greater_of(greatest_magnitude(v, length), fabs(head)), 0);
    const element alpha = head * scale, tail = ROW_SUM(length, squared(AT(v) * scale));
    h->taus[k] = 0;
    if (tail == 0) return head;
    const element beta = -copysign(sqrt(alpha * alpha + tail), alpha);
    for (int64_t i = 0; i < length; i += LANES) store(v + i, load(v + i) * scale / (alpha - beta));
    store(v, choose(LANE_NUMBERS == (lane_bits)(at - first), splat(1), load(v)));
    h->taus[k] = (beta - alpha) / beta;
    return beta / scale;
}

static void reflect_rows(const reflections *h, int64_t k, matrix a, int64_t rows) {
    const int64_t first = vector_start(k + h->offset);
    const element *v = entry(h->vectors, k, 0), tau = h->taus[k];
    for (int64_t done = 0; tau != 0 && done < rows; done += REFLECTED_ROWS) {
        const int64_t some = least(REFLECTED_ROWS, rows - done);
        element overlaps[REFLECTED_ROWS];
        dot_rows(overlaps, 1, NULL, v + first, entry(a, done, first), a.row, some, h->length - first);
        for (int64_t i = 0; i < some; i++) add_multiple(entry(a, done + i, 0), -tau * overlaps[i], v, first, h->length);
    }
}

typedef struct {
    const reflections *h;
    int64_t first, count;
    matrix a;
    int64_t rows;
    bool backwards;
} reflection_run;

/* A few rows stay in the nearest cache while all the reflections pass. */
static int reflection_task(const void *context, int64_t task) {
    const reflection_run *r = context;
    const int64_t done = task * REFLECTED_ROWS;
    for (int64_t k = 0; k < r->count; k++)
        reflect_rows(r->h, r->first + (r->backwards ? r->count - 1 - k : k), from_row(r->a, done),
                     least(REFLECTED_ROWS, r->rows - done));
    return SG_OK;
}

static void reflect_many(reflection_run r, int threads) {
    sg_parallel_for(pieces(r.rows, REFLECTED_ROWS), threads_for(4 * r.rows * r.count * r.h->length, threads),
                    reflection_task, &r);
}

/* Undoes the first `count` reflections on each row. Rows of the identity are not moved by those after them. */
static void reflect_back(const reflections *h, int64_t count, matrix a, int64_t rows, bool identity, int threads) {
    for (int64_t end = count; end > 0; end -= REFLECTIONS_AT_ONCE) {
        const int64_t first = greatest(0, end - REFLECTIONS_AT_ONCE), skipped = identity ? first : 0;
        reflect_many((reflection_run){h, first, end - first, from_row(a, skipped), rows - skipped, true}, threads);
    }
}

static bool qr_one(problem *q) {
    const int64_t m = q->p->rows, n = q->p->columns, inner = q->p->count, steps = least(m, n);
    const matrix a = reserve_matrix(q, n, m), columns = reserve_matrix(q, inner, m), r = result_of(q, 2, inner, n);
    const reflections h = reserve_reflections(q, steps, m, 0);
    element *scales = reserve_matrix(q, 1, n).data;
    load_matrix(a, transposed(q->a), n, m);
    for (int64_t j = 0; j < n; j++) {
        scales[j] = scale_towards(greatest_magnitude(entry(a, j, 0), m), 0);
        scale_row(entry(a, j, 0), m, scales[j]);
    }
    for (int64_t first = 0; first < steps; first += REFLECTIONS_AT_ONCE) {
        const int64_t end = least(first + REFLECTIONS_AT_ONCE, steps);
        for (int64_t k = first; k < end; k++) {
            *entry(a, k, k) = make_reflection(&h, k, entry(a, k, 0));
            reflect_rows(&h, k, from_row(a, k + 1), end - k - 1);
        }
        reflect_many((reflection_run){&h, first, end - first, from_row(a, end), n - end, false}, q->threads);
    }
    for (int64_t j = 0; j < n; j++) scale_row(entry(a, j, 0), steps, 1 / scales[j]);
    copy_matrix(r, transposed(a), steps, n);
    clear_below_diagonal(r, inner, n);
    load_identity(columns, inner, m);
    reflect_back(&h, steps, columns, inner, true, q->threads);
    copy_matrix(result_of(q, 1, m, inner), transposed(columns), m, inner);
    return true;
}

MATRIX_KERNEL(qr, qr_one,
              matrix_bytes(p->columns + p->count, p->rows) + reflections_bytes(least(p->rows, p->columns), p->rows) +
                  matrix_bytes(1, p->columns))
