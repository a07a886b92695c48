/* Products of small strided matrices on one thread, for kernels that are made of several. */

enum { ROWS_AT_ONCE = 8 * TILE_ROWS };

typedef struct {
    element *data;
    int64_t row, column;
} matrix;

INLINE matrix transposed(matrix m) { return (matrix){m.data, m.column, m.row}; }
INLINE matrix from_row(matrix m, int64_t first) { return (matrix){m.data + first * m.row, m.row, m.column}; }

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

/* c = a b, or c += a b, with only the first `depth` rows and `columns` columns of b. */
static void multiply(matrix c, bool adds, matrix a, int64_t rows, packed b, int64_t depth, int64_t columns) {
    static const int64_t origin = 0;
    int64_t starts[ROWS_AT_ONCE];
    for (int i = 0; i < ROWS_AT_ONCE; i++) starts[i] = i * a.row;
    for (int64_t column = 0; column < columns; column += PANEL)
        for (int64_t first = 0; first < rows; first += ROWS_AT_ONCE) {
            element *out = c.data + first * c.row + column;
            const tile t = {.a = a.data + first * a.row,
                            .rows = starts,
                            .segments = &origin,
                            .run = depth,
                            .step = a.column,
                            .depth = depth,
                            .b = b.data + column * b.depth,
                            .b_row = round_up(least(PANEL, b.columns - column), LANES),
                            .columns = least(PANEL, columns - column),
                            .c = out,
                            .c_row = c.row,
                            .addend = adds ? out : NULL,
                            .addend_row = c.row};
            multiply_panel(t, least(ROWS_AT_ONCE, rows - first), WHOLE, (lookahead){NULL, 0});
        }
}
