/* Batches of small dense matrices, one in each lane. Alone, each would mostly wait for its own divisions. */

/* Up to LANES matrices, from number `first` on. */
typedef struct {
    const sg_matrices *p;
    char *const *operands;
    int64_t first, lanes;
} flock;

static void read_flock(const flock *f, int operand, vec *to, int64_t size) {
    if (f->lanes < LANES) memset(to, 0, size * sizeof *to);
    move_elements(size, f->lanes, (element *)to, LANES, 1, (element *)f->operands[operand] + f->first * size, 1, size);
}

static void write_flock(const flock *f, int operand, const vec *from, int64_t size) {
    move_elements(f->lanes, size, (element *)f->operands[operand] + f->first * size, size, 1, (const element *)from, 1,
                  LANES);
}

INLINE bool in_every_lane(const flock *f, bits holds) {
    return sum_of_lanes(keep_first(f->lanes, choose(holds, (vec){0}, splat(1)), 0)) == 0;
}

INLINE void exchange_where(bits where, vec *x, vec *y, int count) {
    for (int j = 0; j < count; j++) {
        const vec kept = x[j];
        x[j] = choose(where, y[j], kept), y[j] = choose(where, kept, y[j]);
    }
}

INLINE void subtract_multiple(vec *y, vec factor, const vec *x, int count) {
    for (int j = 0; j < count; j++) y[j] = fused(-factor, x[j], y[j]);
}

/* Leaves U in `a`, and takes `b` through the same steps. Returns the sign of each permutation. */
static vec eliminate_flock(vec *a, int n, vec *b, int count) {
    vec sign = splat(1);
    for (int k = 0; k < n; k++) {
        vec *top = a + k * n + k, peak = magnitude(*top), best = {0};
        for (int i = 1; i < n - k; i++) {
            const vec size = magnitude(top[i * n]);
            const bits better = (bits)size > (bits)peak;
            peak = choose(better, size, peak), best = choose(better, splat(i), best);
        }
        for (int i = 1; i < n - k; i++) {
            exchange_where(best == splat(i), top, top + i * n, n - k);
            exchange_where(best == splat(i), b + k * count, b + (k + i) * count, count);
        }
        sign = choose(best == 0, sign, -sign);
        const vec pivot = choose(peak == 0, splat(1), *top);
        for (int i = 1; i < n - k; i++) {
            const vec factor = top[i * n] / pivot;
            subtract_multiple(top + i * n + 1, factor, top + 1, n - k - 1);
            subtract_multiple(b + (k + i) * count, factor, b + k * count, count);
        }
    }
    return sign;
}

INLINE void substitute_flock(const vec *t, int n, vec *b, int count, bool upper, bool unit) {
    for (int step = 0; step < n; step++) {
        const int k = upper ? n - 1 - step : step;
        for (int j = 0; j < count && !unit; j++) b[k * count + j] /= t[k * n + k];
        for (int i = upper ? 0 : k + 1; i < (upper ? k : n); i++)
            subtract_multiple(b + i * count, t[i * n + k], b + k * count, count);
    }
}

static bool are_regular(const flock *f, const vec *triangles) {
    bits regular = ~(bits){0};
    for (int k = 0, n = f->p->rows; k < n; k++) regular &= triangles[k * n + k] != 0;
    return in_every_lane(f, regular);
}

static bool solve_triangular_flock(const flock *f, vec *t, vec *b) {
    const int n = f->p->rows, count = f->p->count;
    read_flock(f, 1, b, n * count);
    substitute_flock(t, n, b, count, f->p->upper, f->p->unit);
    write_flock(f, 2, b, n * count);
    return f->p->unit || are_regular(f, t);
}

static bool solve_flock_for(const flock *f, vec *a, vec *b, int operand) {
    const int n = f->p->rows, count = f->p->count;
    eliminate_flock(a, n, b, count);
    substitute_flock(a, n, b, count, true, false);
    write_flock(f, operand, b, n * count);
    return are_regular(f, a);
}

static bool solve_flock(const flock *f, vec *a, vec *b) {
    read_flock(f, 1, b, f->p->rows * f->p->count);
    return solve_flock_for(f, a, b, 2);
}

static bool inv_flock(const flock *f, vec *a, vec *b) {
    for (int i = 0, n = f->p->rows; i < n; i++)
        for (int j = 0; j < n; j++) b[i * n + j] = splat(i == j);
    return solve_flock_for(f, a, b, 1);
}

static bool det_flock(const flock *f, vec *a, vec *b) {
    const int n = f->p->rows;
    const vec signs = eliminate_flock(a, n, b, 0);
    for (int lane = 0; lane < f->lanes; lane++)
        ((element *)f->operands[1])[f->first + lane] =
            value_of(diagonal_product(signs[lane], (element *)a + lane, (n + 1) * LANES, n));
    return true;
}

static bool cholesky_flock(const flock *f, vec *a, vec *column) {
    const int n = f->p->rows;
    bits definite = ~(bits){0};
    for (int k = 0; k < n; k++) {
        vec root = a[k * n + k];
        for (int lane = 0; lane < LANES; lane++) root[lane] = sqrt(root[lane]);
        definite &= root > 0, a[k * n + k] = root;
        for (int i = k + 1; i < n; i++) {
            column[i] = a[i * n + k] /= root, a[k * n + i] = (vec){0};
            subtract_multiple(a + i * n + k + 1, column[i], column + k + 1, i - k);
        }
    }
    write_flock(f, 1, a, n * n);
    return in_every_lane(f, definite);
}

typedef struct {
    sg_job job;
    bool (*solve)(const flock *, vec *, vec *);
    atomic_bool *failed;
} flock_job;

static int flock_task(const void *context, int64_t task) {
    const flock_job *j = context;
    const sg_matrices *p = j->job.params;
    const int64_t share = round_up(p->matrices_per_task, LANES), end = least((task + 1) * share, p->batch.size);
    vec a[SG_SMALL_SIDE * SG_SMALL_SIDE], b[SG_SMALL_SIDE * SG_SMALL_SIDE];
    for (int64_t first = task * share; first < end; first += LANES) {
        const flock f = {p, j->job.operands, first, least(LANES, end - first)};
        read_flock(&f, 0, a, p->rows * p->rows);
        if (!j->solve(&f, a, b)) *j->failed = true;
    }
    return SG_OK;
}

#define FLOCK_KERNEL(name)                                                                                             \
    static int small_##name(const void *params, char *const *operands, int threads) {                                  \
        const sg_matrices *p = params;                                                                                 \
        atomic_bool failed = false;                                                                                    \
        const flock_job job = {{p, operands}, name##_flock, &failed};                                                  \
        sg_parallel_for(pieces(p->batch.size, round_up(p->matrices_per_task, LANES)), threads, flock_task, &job);      \
        return failed ? SG_BAD_MATRIX : SG_OK;                                                                         \
    }
FLOCK_KERNEL(cholesky) FLOCK_KERNEL(det) FLOCK_KERNEL(inv) FLOCK_KERNEL(solve) FLOCK_KERNEL(solve_triangular)
