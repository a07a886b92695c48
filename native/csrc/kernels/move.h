/* Copying a tile from one pair of strides to another. */

#ifdef HAS_MASKS
/* To every second, third or fourth place, such as one part of complex numbers. `from_step` is 0 or 1. */
static void spread_line(int64_t count, element *to, int64_t to_step, const element *from, int64_t from_step) {
    const bits sources = to_step == 2 ? LANE_NUMBERS / 2 : to_step == 3 ? LANE_NUMBERS / 3 : LANE_NUMBERS / 4;
    const bits places = sources * (lane_bits)to_step == LANE_NUMBERS;
    const int64_t each = to_step == 2 ? LANES / 2 : to_step == 3 ? (LANES + 2) / 3 : LANES / 4;
    int64_t i = 0;
    for (; i + LANES <= count; i += each)
        store_where(to + i * to_step, places, from_step ? rearranged(load(from + i), sources) : splat(*from));
    for (; i < count; i++) {
        STAY_SCALAR;
        to[i * to_step] = from[i * from_step];
    }
}
#endif

INLINE void move_line(int64_t count, element *to, int64_t to_step, const element *from, int64_t from_step) {
    if (to_step == 1 && from_step <= 1 && from_step >= 0) {
        const element first = *from;
#if HAS_VECTORS /* most lines are short, and a masked tail is quicker than a scalar one */
        const vec same = splat(first);
        if (from_step) FOR_VECTORS(count, store_up_to(to + i, left, load_up_to(from + i, left)));
        else FOR_VECTORS_WITH(BY_FOURS, count, store_up_to(to + i, left, same));
#else
        if (from_step) memmove(to, from, count * sizeof *to);
        else for (int64_t i = 0; i < count; i++) to[i] = first;
#endif
    } else if (to_step == 1 && from_step == -1) {
        INDEPENDENT for (int64_t i = 0; i < count; i++) to[i] = from[-i];
    } else if (to_step == 1 && from_step == 2) {
        INDEPENDENT for (int64_t i = 0; i < count; i++) to[i] = from[2 * i];
    } else if (to_step == 1 && from_step == 3) { /* a colour of an image, or a coordinate of some points */
        INDEPENDENT for (int64_t i = 0; i < count; i++) to[i] = from[3 * i];
#ifdef HAS_MASKS
    } else if (to_step >= 2 && to_step <= 4 && from_step <= 1 && from_step >= 0 && count > 4 * LANES) {
        spread_line(count, to, to_step, from, from_step);
#endif
    } else {
        _Pragma("GCC unroll 4") for (int64_t i = 0; i < count; i++) {
            STAY_SCALAR;
            to[i * to_step] = from[i * from_step];
        }
    }
}

#if HAS_VECTORS
/* to[row * to_row + column] = from[row + column * from_column] */
static void move_transposed(int64_t rows, int64_t columns, element *to, int64_t to_row, const element *from,
                            int64_t from_column) {
    for (int64_t column = 0; column < columns; column += LANES)
        for (int64_t row = 0; row < rows; row += LANES) {
            const element *source = from + row + column * from_column;
            element *target = to + row * to_row + column;
            const int height = least(LANES, rows - row), width = least(LANES, columns - column);
            vec block[LANES];
            if (height == LANES && width == LANES) {
                UNROLL for (int i = 0; i < LANES; i++, source += from_column) {
                    OPAQUE(source);
                    block[i] = load(source);
                }
                transpose(block);
                UNROLL for (int i = 0; i < LANES; i++, target += to_row) {
                    OPAQUE(target);
                    store(target, block[i]);
                }
            } else {
                UNROLL for (int i = 0; i < LANES; i++)
                    block[i] = i < width ? load_some(source + i * from_column, height) : (vec){0};
                transpose(block);
                UNROLL for (int i = 0; i < LANES; i++)
                    if (i < height) store_some(target + i * to_row, width, block[i]);
            }
        }
}
#endif

static void move_elements(int64_t rows, int64_t columns, element *to, int64_t to_row, int64_t to_column,
                          const element *from, int64_t from_row, int64_t from_column) {
#if HAS_VECTORS
    if (to_column == 1 && from_row == 1 && from_column != 1 && from_column != 0 && rows > 2 && columns > 2)
        return move_transposed(rows, columns, to, to_row, from, from_column);
#endif
    if (columns < 3 && rows > columns)
        for (int64_t i = 0; i < columns; i++)
            move_line(rows, to + i * to_column, to_row, from + i * from_column, from_row);
    else if (to_column == 1 && from_column == 1) /* so that short rows do not each choose their loop */
        for (int64_t i = 0; i < rows; i++) move_line(columns, to + i * to_row, 1, from + i * from_row, 1);
    else
        for (int64_t i = 0; i < rows; i++)
            move_line(columns, to + i * to_row, to_column, from + i * from_row, from_column);
}

/* The same with strides in bytes, for elementwise programs. */
static void move(int64_t rows, int64_t columns, char *to, int64_t to_row, int64_t to_column, const char *from,
                 int64_t from_row, int64_t from_column) {
    move_elements(rows, columns, (element *)to, to_row / ELEMENT_BYTES, to_column / ELEMENT_BYTES,
                  (const element *)from, from_row / ELEMENT_BYTES, from_column / ELEMENT_BYTES);
}

#define MOVE_ENTRIES ENTRY(move)
