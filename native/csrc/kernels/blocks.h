/* What the factorizations share: a loop over the batch, padded working matrices, and two updates of blocks. */
#include <float.h>
#include <stdatomic.h>

#include "../api_linalg.h"

enum { UPDATE_DEPTH = 128, UPDATE_ROWS = 4 * ROWS_AT_ONCE, SHORT_TRIANGLE = 16, WORTH_SHARING = 1 << 20 };

/* One matrix of the batch. */
typedef struct {
    const sg_matrices *p;
    char *const *operands;
    int64_t index;
    matrix a, b;
    char *memory;
    int threads;
} problem;

INLINE element *entry(matrix m, int64_t i, int64_t j) { return m.data + i * m.row + j * m.column; }
INLINE matrix corner(matrix m, int64_t i, int64_t j) { return (matrix){entry(m, i, j), m.row, m.column}; }
INLINE int threads_for(int64_t multiply_adds, int threads) { return multiply_adds < WORTH_SHARING ? 1 : threads; }

INLINE matrix result_of(const problem *q, int operand, int64_t rows, int64_t columns) {
    return (matrix){(element *)q->operands[operand] + q->index * rows * columns, columns, 1};
}

/* Rows are whole vectors, and an odd number of them, so that a column is spread over the cache's sets. */
INLINE int64_t padded_row(int64_t columns) { return (pieces(columns, LANES) | 1) * LANES; }
INLINE size_t matrix_bytes(int64_t rows, int64_t columns) { return rows * padded_row(columns) * sizeof(element); }

INLINE void *reserve(problem *q, size_t bytes) {
    q->memory += round_up(bytes, VECTOR_BYTES);
    return q->memory - round_up(bytes, VECTOR_BYTES);
}

INLINE matrix reserve_matrix(problem *q, int64_t rows, int64_t columns) {
    return (matrix){reserve(q, matrix_bytes(rows, columns)), padded_row(columns), 1};
}

/* `to` has adjacent elements along its rows or along its columns. */
static void copy_matrix(matrix to, matrix from, int64_t rows, int64_t columns) {
    if (to.column != 1) return copy_matrix(transposed(to), transposed(from), columns, rows);
    if (from.column != 1 && rows * columns <= 2 * LANES) {
        for (int64_t i = 0; i < rows; i++)
            for (int64_t j = 0; j < columns; j++) *entry(to, i, j) = *entry(from, i, j);
    } else if (rows && columns) {
        move_elements(rows, columns, to.data, to.row, 1, from.data, from.row, from.column);
    }
}

/* Fills a working matrix, and the rest of its rows' last vectors with zeros. */
static void load_matrix(matrix to, matrix from, int64_t rows, int64_t columns) {
    if (from.column == 1) {
        for (int64_t r = 0; r < rows; r++) FOR_VECTORS(columns, store(entry(to, r, i), AT(entry(from, r, 0))));
        return;
    }
    if (columns % LANES)
        for (int64_t r = 0; r < rows; r++) store(entry(to, r, columns / LANES * LANES), (vec){0});
    copy_matrix(to, from, rows, columns);
}

static void load_identity(matrix to, int64_t rows, int64_t columns) {
    for (int64_t i = 0; i < rows; i++)
        for (int64_t j = 0; j < columns; j += LANES)
            store(entry(to, i, j), choose(LANE_NUMBERS == (lane_bits)(i - j), splat(1), (vec){0}));
}

static void clear_below_diagonal(matrix m, int64_t rows, int64_t columns) {
    for (int64_t r = 1; r < rows; r++) FOR_VECTORS(least(r, columns), PUT(entry(m, r, 0), (vec){0}));
}

typedef struct {
    problem first;
    bool (*solve)(problem *);
    size_t bytes;
    atomic_bool *failed;
} batch_job;

static int batch_task(const void *context, int64_t task) {
    const batch_job *job = context;
    const sg_matrices *p = job->first.p;
    char *memory = sg_allocate(job->bytes); /* not scratch, since this runs tasks of its own */
    if (!memory) return SG_NO_MEMORY;
    for (int64_t index = task * p->matrices_per_task; index < least((task + 1) * p->matrices_per_task, p->batch.size);
         index++) {
        problem q = job->first;
        int64_t offsets[2];
        locate(&p->batch, index, 2, offsets);
        q.index = index, q.memory = memory, q.a.data += offsets[0], q.b.data += offsets[1];
        if (!job->solve(&q)) *job->failed = true;
    }
    sg_release(memory);
    return SG_OK;
}

/* The threads share the batch if it is large enough, and otherwise each matrix. */
static int for_matrices(const sg_matrices *p, char *const *operands, int threads, size_t bytes,
                        bool (*solve)(problem *)) {
    const int64_t tasks = pieces(p->batch.size, p->matrices_per_task), *strides = p->strides;
    const bool many = tasks >= threads;
    atomic_bool failed = false;
    const matrix a = {(element *)operands[0], strides[0], strides[1]},
                 b = {(element *)operands[1], strides[2], strides[3]};
    const batch_job job = {
        {.p = p, .operands = operands, .a = a, .b = b, .threads = many ? 1 : threads}, solve, bytes, &failed};
    const int status = sg_parallel_for(tasks, many ? threads : 1, batch_task, &job);
    return status ? status : failed ? SG_BAD_MATRIX : SG_OK;
}

/* Defines a kernel, from a function that solves one problem and an expression in `p` for the memory it reserves. */
#define MATRIX_KERNEL(name, solve, bytes)                                                                              \
    static int name(const void *params, char *const *operands, int threads) {                                          \
        const sg_matrices *p = params;                                                                                 \
        return for_matrices(p, operands, threads, bytes, solve);                                                       \
    }

typedef struct {
    matrix c, a, b;
    int64_t rows, columns, depth;
    bool upper; /* nothing below the diagonal of c is needed */
} update;

static __attribute__((noinline)) int update_task(const void *context, int64_t task) {
    const update *u = context;
    const int64_t panels = pieces(u->columns, PANEL), column = task % panels * PANEL,
                  first = task / panels * UPDATE_ROWS;
    const int64_t columns = least(PANEL, u->columns - column);
    const int64_t rows = least(UPDATE_ROWS, (u->upper ? column + columns : u->rows) - first);
    vec room[UPDATE_DEPTH * TILE_VECTORS];
    for (int64_t done = 0; rows > 0 && done < u->depth; done += UPDATE_DEPTH) {
        const int64_t depth = least(UPDATE_DEPTH, u->depth - done);
        vec *negated = room;
        for (int64_t r = 0; r < depth; r++) FOR_VECTORS(columns, *negated++ = -AT(entry(u->b, done + r, column)));
        const packed panel = {(element *)room, depth, columns};
        multiply(corner(u->c, first, column), true, corner(u->a, first, done), rows, panel, depth, columns);
    }
    return SG_OK;
}

/* c -= a b, where b and c have adjacent elements along their rows. */
static void subtract_product(update u, int threads) {
    const int64_t tasks = pieces(u.columns, PANEL) * pieces(u.rows, UPDATE_ROWS);
    sg_parallel_for(tasks, threads_for(u.rows * u.columns * u.depth, threads), update_task, &u);
}

typedef struct {
    matrix t, x;
    int64_t size, columns;
    bool unit;
} triangular_system;

INLINE void substitute_vectors(triangular_system s, int64_t column, const int vectors) {
    for (int64_t i = 0; i < s.size; i++) {
        vec *x = (vec *)entry(s.x, i, column), sums[TILE_VECTORS];
        UNROLL for (int v = 0; v < vectors; v++) sums[v] = x[v];
        for (int64_t j = 0; j < i; j++) {
            const vec factor = splat(*entry(s.t, i, j)), *known = (vec *)entry(s.x, j, column);
            UNROLL for (int v = 0; v < vectors; v++) sums[v] = fused(-factor, known[v], sums[v]);
        }
        UNROLL for (int v = 0; v < vectors; v++) x[v] = s.unit ? sums[v] : sums[v] / *entry(s.t, i, i);
    }
}

/* Where to halve a size, so that the second half starts on a whole vector. */
INLINE int64_t first_half(int64_t size) { return round_up(size / 2, LANES); }

static void substitute_by_halves(triangular_system s) {
    if (s.size <= SHORT_TRIANGLE) {
        int64_t column = 0;
        for (; column + PANEL <= s.columns; column += PANEL) substitute_vectors(s, column, TILE_VECTORS);
        for (; column < s.columns; column += LANES) substitute_vectors(s, column, 1);
        return;
    }
    const int64_t half = first_half(s.size), rest = s.size - half;
    substitute_by_halves((triangular_system){s.t, s.x, half, s.columns, s.unit});
    subtract_product((update){from_row(s.x, half), from_row(s.t, half), s.x, rest, s.columns, half, false}, 1);
    substitute_by_halves((triangular_system){corner(s.t, half, half), from_row(s.x, half), rest, s.columns, s.unit});
}

static int substitute_task(const void *context, int64_t task) {
    triangular_system s = *(const triangular_system *)context;
    s.x.data += task * PANEL, s.columns = least(PANEL, s.columns - task * PANEL);
    return substitute_by_halves(s), SG_OK;
}

/* Overwrites x, which is whole vectors of a working matrix, with inv(t) x. */
static void substitute(triangular_system s, bool upper, int threads) {
    if (upper) { /* read backwards, an upper triangle is a lower one */
        s.t = (matrix){entry(s.t, s.size - 1, s.size - 1), -s.t.row, -s.t.column};
        s.x = (matrix){entry(s.x, s.size - 1, 0), -s.x.row, 1};
    }
    if (s.size <= SHORT_TRIANGLE) return substitute_by_halves(s);
    sg_parallel_for(pieces(s.columns, PANEL), threads_for(s.size * s.size * s.columns / 2, threads), substitute_task,
                    &s);
}
