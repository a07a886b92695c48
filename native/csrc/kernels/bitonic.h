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

INLINE vec merge_lanes(vec x) {
    EXCHANGE(x, ACROSS_8, 8) EXCHANGE(x, ACROSS_4, 4) EXCHANGE(x, ACROSS_2, 2) EXCHANGE(x, ACROSS_1, 1)
    return x;
}

INLINE vec sort_lanes(vec x) {
    EXCHANGE(x, ACROSS_1, 1)
    if (LANES > 2) { EXCHANGE(x, MIRROR_4, 2) EXCHANGE(x, ACROSS_1, 1) }
    if (LANES > 4) { EXCHANGE(x, MIRROR_8, 4) EXCHANGE(x, ACROSS_2, 2) EXCHANGE(x, ACROSS_1, 1) }
    if (LANES > 8) {
        EXCHANGE(x, MIRROR_16, 8) EXCHANGE(x, ACROSS_4, 4) EXCHANGE(x, ACROSS_2, 2) EXCHANGE(x, ACROSS_1, 1)
    }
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
INLINE void merge_block(vec *x, const int span) {
    UNROLL for (int distance = span / 2; distance; distance /= 2)
        UNROLL for (int i = 0; i < IN_REGISTERS; i++)
            if (!(i & distance)) order(x + i, x + i + distance);
    UNROLL for (int i = 0; i < IN_REGISTERS; i++) x[i] = merge_lanes(x[i]);
}

/* `count` of the `span` vectors exist, and both are multiples of IN_REGISTERS. Recursion keeps the work in cache. */
static void merge_vectors(vec *x, int64_t count, int64_t span) {
    if (span == IN_REGISTERS) {
        vec block[IN_REGISTERS];
        UNROLL for (int i = 0; i < IN_REGISTERS; i++) block[i] = x[i];
        merge_block(block, IN_REGISTERS);
        UNROLL for (int i = 0; i < IN_REGISTERS; i++) x[i] = block[i];
        return;
    }
    const int64_t half = span / 2;
    for (int64_t i = half; i < count; i++) order(x + i - half, x + i);
    merge_vectors(x, least(count, half), half);
    if (count > half) merge_vectors(x + half, count - half, half);
}

static void sort_vectors(vec *x, int64_t count, int64_t span) {
    if (span == IN_REGISTERS) {
        vec block[IN_REGISTERS];
        UNROLL for (int i = 0; i < IN_REGISTERS; i++) block[i] = sort_lanes(x[i]);
        UNROLL for (int half = 1; half < IN_REGISTERS; half *= 2) {
            UNROLL for (int i = 0; i < IN_REGISTERS; i++)
                if (!(i & half)) order_mirrored(block + i, block + (i ^ (2 * half - 1)));
            merge_block(block, half);
        }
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

/* Declines a line with NaN or a negative zero, where equal keys differ and so their order would show. */
static bool sort_by_network(element *to, const element *x, const sg_lines *lines) {
    const int64_t length = lines->length, count = round_up(pieces(length, LANES), IN_REGISTERS);
    element *values = length < 8 ? NULL : sg_scratch(count * sizeof(vec));
    if (!values) return false;
    for (int64_t i = length / LANES; i < count; i++) store(values + i * LANES, splat(LAST_VALUE));
    move_line(length, values, 1, x, lines->stride);
#if IS_FLOAT
    bits awkward = {0};
    for (const vec *each = (vec *)values; each < (vec *)values + count; each++)
        awkward |= (*each != *each) | ((bits)*each == (bits)splat(-0.0));
    for (int lane = 0; lane < LANES; lane++)
        if (awkward[lane]) return false;
#endif
    int64_t span = IN_REGISTERS;
    while (span < count) span *= 2;
    sort_vectors((vec *)values, count, span);
    move_line(length, to, lines->width, lines->descending ? values + length - 1 : values, lines->descending ? -1 : 1);
    return true;
}
