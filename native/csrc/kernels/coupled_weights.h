/* Making the right operand of a coupled product from plain panels of its whole depth.
 *
 * A result's rounding error will go by the typical result of its row and column, and not by its own terms. For a dense
 * layer those are alike. For a matrix with many zeros, such as a mask or a selection, they are not. So such
 * a matrix is refused. */

#if HAS_COUPLING
#define NEGLIGIBLE 0x1p-10f /* beside the root mean square of a column */
#define MOST_NEGLIGIBLE 0.02

/* The nearest, or 0 for a size that is subnormal. */
INLINE vec power_of_two_near(vec size) { return (vec)((bits)(size * 1.4142135f) & 0x7f800000); }
INLINE vec inverse_or_zero(vec x) { return choose(x == 0, x, 1 / x); }

/* A vector's width of columns. */
typedef struct {
    element *top;
    int64_t row;
} column_lanes;

INLINE column_lanes lanes_at(element *panels, int64_t depth, int64_t columns, int64_t column) {
    const int64_t first = column / PANEL * PANEL;
    return (column_lanes){panels + first * depth + column - first, least(PANEL, round_up(columns, LANES) - first)};
}

static vec mean_magnitude(column_lanes s, int64_t depth) {
    vec sum = {0};
    for (int64_t k = 0; k < depth; k++) sum += magnitude(load(s.top + k * s.row));
    return power_of_two_near(sum / (element)depth);
}

/* Each term's scale moves to the left operand, so that inputs whose weights make up for their size do no harm. Every
 * other couple has the signs of its first terms flipped, or the a1 a2 of positive inputs would pile up. */
static void find_scales(const sg_product *p, element *plain, vec *sums, element *scales, element *inverses) {
    memset(sums, 0, p->depth * sizeof *sums);
    for (int64_t column = 0; column < p->columns; column += LANES) {
        const column_lanes s = lanes_at(plain, p->depth, p->columns, column);
        const vec weight = inverse_or_zero(mean_magnitude(s, p->depth));
        for (int64_t k = 0; k < p->depth; k++) sums[k] = fused(magnitude(load(s.top + k * s.row)), weight, sums[k]);
    }
    for (int64_t k = 0; k < p->depth; k++) {
        const int64_t place = k % p->depth_block;
        const vec size = power_of_two_near(splat(sum_of_lanes(sums[k]) / p->columns));
        const vec scale = place < p->depth_block / 3 && place % 2 ? -size : size;
        scales[k] = scale[0], inverses[k] = inverse_or_zero(scale)[0];
    }
}

/* Returns how many of the weights are not negligible. None that is not finite counts. */
static int64_t couple_columns(const sg_product *p, column_lanes s, const element *inverses, element *blocks,
                              int64_t column) {
    const int64_t part = p->depth_block / 3, rows = p->depth_block + 2;
    const vec rough = mean_magnitude(s, p->depth), to_rough = inverse_or_zero(rough);
    vec squares = {0}, sizeable = {0};
    for (int64_t k = 0; k < p->depth; k++) {
        const vec x = load(s.top + k * s.row) * to_rough * inverses[k];
        squares = fused(x, x, squares);
    }
    const vec fine = power_of_two_near(root(squares / (element)p->depth)), to_fine = inverse_or_zero(fine);
    for (int64_t first = 0; first < p->depth; first += p->depth_block, blocks += rows * round_up(p->columns, LANES)) {
        element *to = lanes_at(blocks, rows, p->columns, column).top;
        vec own = {0}, b[3];
        for (int64_t couple = 0; couple < part; couple++, to += 3 * s.row) {
            UNROLL for (int i = 0; i < 3; i++) {
                const int64_t k = first + i * part + couple;
                b[i] = k < p->depth ? load(s.top + k * s.row) * to_rough * inverses[k] * to_fine : (vec){0};
                sizeable += if_less(splat(NEGLIGIBLE), magnitude(b[i]), splat(1), splat(0));
            }
            store(to, b[1]), store(to + s.row, b[0]), store(to + 2 * s.row, b[2]);
            own = fused(b[0], b[1], own);
        }
        store(to, own), store(to + s.row, rough * fine);
    }
    return is_nan(sum_of_lanes(rough * fine * 0)) ? -p->depth * p->columns : (int64_t)sum_of_lanes(sizeable);
}

/* The result has the blocks of panels, and then the terms' scales. SG_NOT_FINITE says that the matrix does not suit. */
static int couple_right(const void *params, char *const *operands, int threads) {
    const sg_product *p = params;
    element *plain = (element *)operands[0], *blocks = (element *)operands[1];
    vec *sums = sg_scratch(p->depth * (sizeof(vec) + sizeof(element)));
    if ((void)threads, !sums) return SG_NO_MEMORY;
    element *inverses = (element *)(sums + p->depth);
    find_scales(p, plain, sums, blocks + scales_offset(p), inverses);
    int64_t sizeable = 0;
    for (int64_t column = 0; column < p->columns; column += LANES)
        sizeable += couple_columns(p, lanes_at(plain, p->depth, p->columns, column), inverses, blocks, column);
    return sizeable >= (1 - MOST_NEGLIGIBLE) * p->depth * p->columns ? SG_OK : SG_NOT_FINITE;
}

#define COUPLED_ENTRIES ENTRY(couple_right) ENTRY(coupled_depth) ENTRY(gains_by_coupling)
#else
#define COUPLED_ENTRIES
#endif
