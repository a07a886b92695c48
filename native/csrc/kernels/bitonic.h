/* A bitonic sorting network over whole vectors.
 *
 * Each merge begins by comparing mirrored positions, so every comparison puts the lesser value first. Missing
 * vectors at the end would then never move, and any number of vectors sorts with no padding. */

#if IS_FLOAT
#define LAST_VALUE INFINITE
INLINE vec lower(vec a, vec b) { return min_or_second(a, b); }
INLINE vec higher(vec a, vec b) { return max_or_second(a, b); }
#else
#define LAST_VALUE ((element)((element_bits)-1 >> 1))
#define EACH_PAIR(name, combine)                                                                                       \
    INLINE vec name(vec a, vec b) {                                                                                    \
        element first[LANES], second[LANES];                                                                           \
        store(first, a), store(second, b);                                                                             \
        for (int lane = 0; lane < LANES; lane++) first[lane] = combine(first[lane], second[lane]);                     \
        return load(first);                                                                                            \
    }
EACH_PAIR(lower, lesser_of)
EACH_PAIR(higher, greater_of)
#endif

#define MIRROR_4(lane) ((lane) ^ 3 % LANES)
#define MIRROR_8(lane) ((lane) ^ 7 % LANES)
#define MIRROR_16(lane) ((lane) ^ 15 % LANES)
#define UPPER_IF_1(lane) ((lane) + ((lane) & 1 ? LANES : 0))
#define UPPER_IF_2(lane) ((lane) + ((lane) & 2 ? LANES : 0))
#define UPPER_IF_4(lane) ((lane) + ((lane) & 4 ? LANES : 0))
#define UPPER_IF_8(lane) ((lane) + ((lane) & 8 ? LANES : 0))

/* Orders each lane of x with its partner. The lane whose number has `bit` set gets the higher value. */
#define EXCHANGE(x, partner, bit)                                                                                      \
    if (LANES > bit) {                                                                                                 \
        const vec other = SHUFFLE(x, x, partner);                                                                      \
        x = SHUFFLE(lower(x, other), higher(x, other), UPPER_IF_##bit);                                                \
    }

/* Finishes merging each `span` of the lanes. */
INLINE vec merge_lanes(vec x, const int span) {
    if (span > 8) EXCHANGE(x, ACROSS_8, 8)
    if (span > 4) EXCHANGE(x, ACROSS_4, 4)
    if (span > 2) EXCHANGE(x, ACROSS_2, 2)
    if (span > 1) EXCHANGE(x, ACROSS_1, 1)
    return x;
}

INLINE vec sort_lanes(vec x) {
    EXCHANGE(x, ACROSS_1, 1)
    if (LANES > 2) { EXCHANGE(x, MIRROR_4, 2) x = merge_lanes(x, 2); }
    if (LANES > 4) { EXCHANGE(x, MIRROR_8, 4) x = merge_lanes(x, 4); }
    if (LANES > 8) { EXCHANGE(x, MIRROR_16, 8) x = merge_lanes(x, 8); }
    return x;
}

INLINE void order(vec *a, vec *b) {
    const vec first = *a, second = *b;
    *a = lower(first, second), *b = higher(first, second);
}

INLINE void order_mirrored(vec *a, vec *b) {
    vec mirrored = SHUFFLE(*b, *b, MIRROR_16);
    order(a, &mirrored);
    *b = SHUFFLE(mirrored, mirrored, MIRROR_16);
}

enum { IN_REGISTERS = 8 };

/* Finishes merging each `span` of the vectors in a block that fits the registers. */
INLINE void merge_rows(vec *x, const int span) {
    UNROLL for (int distance = span / 2; distance; distance /= 2)
        UNROLL for (int i = 0; i < IN_REGISTERS; i++)
            if (!(i & distance)) order(x + i, x + (i ^ distance));
}

/* `count` of the `span` vectors exist, and both are multiples of IN_REGISTERS. Recursion keeps the work in cache. */
static void merge_vectors(vec *x, int64_t count, int64_t span) {
    if (span == IN_REGISTERS) {
        vec block[IN_REGISTERS];
        UNROLL for (int i = 0; i < IN_REGISTERS; i++) block[i] = x[i];
        merge_rows(block, IN_REGISTERS);
        UNROLL for (int i = 0; i < IN_REGISTERS; i++) x[i] = merge_lanes(block[i], LANES);
        return;
    }
    const int64_t half = span / 2;
    for (int64_t i = half; i < count; i++) order(x + i - half, x + i);
    merge_vectors(x, least(count, half), half);
    if (count > half) merge_vectors(x + half, count - half, half);
}

/* One merge of a block whose order runs down its columns: of each `bit` neighbouring columns with the next. */
#define MERGE_COLUMNS(x, mirror, bit)                                                                                  \
    if (LANES > bit) {                                                                                                 \
        UNROLL for (int i = 0; i < IN_REGISTERS / 2; i++) {                                                            \
            vec low = x[i], high = SHUFFLE(x[IN_REGISTERS - 1 - i], x[IN_REGISTERS - 1 - i], mirror);                  \
            order(&low, &high);                                                                                        \
            const vec mirrored = SHUFFLE(high, low, UPPER_IF_##bit);                                                   \
            x[i] = SHUFFLE(low, high, UPPER_IF_##bit), x[IN_REGISTERS - 1 - i] = SHUFFLE(mirrored, mirrored, mirror);  \
        }                                                                                                              \
        UNROLL for (int i = 0; i < IN_REGISTERS; i++) x[i] = merge_lanes(x[i], bit);                                   \
        merge_rows(x, IN_REGISTERS);                                                                                   \
    }

/* Most comparisons are between near positions. Sorting down the columns makes those the cheap kind, between whole
 * vectors, and interleaving then brings the block into row order. */
INLINE void sort_block(vec *x) {
    UNROLL for (int half = 1; half < IN_REGISTERS; half *= 2) {
        UNROLL for (int i = 0; i < IN_REGISTERS; i++)
            if (!(i & half)) order(x + i, x + (i ^ (2 * half - 1)));
        merge_rows(x, half);
    }
    MERGE_COLUMNS(x, ACROSS_1, 1) MERGE_COLUMNS(x, MIRROR_4, 2) MERGE_COLUMNS(x, MIRROR_8, 4)
    MERGE_COLUMNS(x, MIRROR_16, 8)
    interleave(x, IN_REGISTERS);
}

static void sort_vectors(vec *x, int64_t count, int64_t span) {
    if (span == IN_REGISTERS) {
        vec block[IN_REGISTERS];
        UNROLL for (int i = 0; i < IN_REGISTERS; i++) block[i] = x[i];
        sort_block(block);
        UNROLL for (int i = 0; i < IN_REGISTERS; i++) x[i] = block[i];
        return;
    }
    const int64_t half = span / 2;
    sort_vectors(x, least(count, half), half);
    if (count <= half) return;
    sort_vectors(x + half, count - half, half);
    for (int64_t i = half; i < count; i++) order_mirrored(x + span - 1 - i, x + i);
    merge_vectors(x, half, half);
    merge_vectors(x + half, count - half, half);
}

INLINE int64_t padded_vectors(int64_t length) { return round_up(pieces(length, LANES), IN_REGISTERS); }

/* A line in scratch memory, filled up to whole blocks. */
static element *padded_copy(const element *x, int64_t stride, int64_t length) {
    element *values = sg_scratch(padded_vectors(length) * sizeof(vec));
    if (!values) return NULL;
    for (int64_t i = length / LANES; i < padded_vectors(length); i++) store(values + i * LANES, splat(LAST_VALUE));
    move_line(length, values, 1, x, stride);
    return values;
}

INLINE void sort_padded(element *values, int64_t length) {
    int64_t span = IN_REGISTERS;
    while (span < padded_vectors(length)) span *= 2;
    sort_vectors((vec *)values, padded_vectors(length), span);
}
