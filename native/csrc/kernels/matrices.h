/* Products of small strided matrices on one thread, for kernels that are made of several. */

enum { ROWS_AT_ONCE = 8 * TILE_ROWS };

typedef struct {
    element *data;
    int64_t row, column;
} matrix;

INLINE matrix transposed(matrix m) { return (matrix){m.data, m.column, m.row}; }
INLINE matrix from_row(matrix m, int64_t first) { return (matrix){m.data + first * m.row, m.row, m.column}; }
INLINE matrix from_column(matrix m, int64_t first) { return (matrix){m.data + first * m.column, m.row, m.column}; }

/* For contiguous rows that lie too far apart for the processor to see them coming. */
INLINE void prefetch_rows(matrix m, int64_t rows, int64_t columns) {
    __asm__ volatile(""); /* or gcc takes a function that only prefetches for one that does nothing */
    enum { LINE = CACHE_LINE / ELEMENT_BYTES };
    for (int64_t i = 0; i < columns; i += 2 * LINE) {
        const element *at = m.data + i;
        const int64_t second = i + LINE < columns ? LINE : 0;
        for (int64_t left = rows; left > 0; left--, at += m.row)
            __builtin_prefetch(at, 0, 2), __builtin_prefetch(at + second, 0, 2);
    }
}

/* A right operand as a sequence of panels, each of its full depth. */
typedef struct {
    const element *data;
    int64_t depth, columns;
} packed;

INLINE int64_t packed_size(int64_t depth, int64_t columns) { return depth * round_up(columns, LANES); }

/* Takes its room from the front of `*memory`. */
static packed pack(element **memory, matrix b, int64_t depth, int64_t columns) {
    element *panels = *memory;
    *memory += packed_size(depth, columns);
    for (int64_t column = 0; column < columns; column += PANEL)
        pack_panel(panels + column * depth, depth, least(PANEL, columns - column), b.data + column * b.column, b.row,
                   b.column);
    return (packed){panels, depth, columns};
}

/* c = a b, or c += a b, where the rows of b are contiguous and no wider than a panel. */
static void multiply_by_panel(matrix c, bool adds, matrix a, int64_t rows, matrix b, int64_t depth, int64_t columns,
                              tile_kind kind) {
    static const int64_t origin = 0;
    int64_t starts[ROWS_AT_ONCE];
    for (int64_t i = 0, at = 0; i < least(rows, ROWS_AT_ONCE); i++, at += a.row) {
        STAY_SCALAR;
        starts[i] = at;
    }
    tile t = {.rows = starts, .segments = &origin, .run = depth, .step = a.column, .depth = depth, .b = b.data,
              .b_row = b.row, .columns = columns, .c_row = c.row, .addend_row = c.row};
    for (int64_t first = 0; first < rows; first += ROWS_AT_ONCE) {
        t.a = from_row(a, first).data, t.c = from_row(c, first).data, t.addend = adds ? t.c : NULL;
        multiply_panel(t, least(ROWS_AT_ONCE, rows - first), kind, (lookahead){NULL, 0});
    }
}

/* The same for any width, with only the first `depth` rows and `columns` columns of b. */
static void multiply(matrix c, bool adds, matrix a, int64_t rows, packed b, int64_t depth, int64_t columns) {
    for (int64_t column = 0; column < columns; column += PANEL) {
        const matrix panel = {(element *)b.data + column * b.depth, round_up(least(PANEL, b.columns - column), LANES),
                              1};
        multiply_by_panel(from_column(c, column), adds, a, rows, panel, depth, least(PANEL, columns - column), WHOLE);
    }
}
