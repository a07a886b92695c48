/* The vector operations that kernels are written in: one small header for the instruction set, and the rest
 * built on that. They exist for elements of four and eight bytes. */
#if defined(SG_AVX512)
#include "avx512.h"
#elif defined(SG_AVX2)
#include "avx2.h"
#elif defined(SG_NEON)
#include "neon.h"
#else
#include "plain.h"
#endif

#ifdef __clang__
#define SHUFFLE(a, b, index) __builtin_shufflevector(a, b, EACH_LANE(index))
#else
#define SHUFFLE(a, b, index) __builtin_shuffle(a, b, (bits){EACH_LANE(index)})
#endif

#define THE_SCALAR(lane) x
INLINE vec splat(element x) { return (vec){EACH_LANE(THE_SCALAR)}; }

INLINE vec load(const element *from) {
    vec x;
    memcpy(&x, from, sizeof x);
    return x;
}

INLINE void store(element *to, vec x) { memcpy(to, &x, sizeof x); }

/* A whole vector if `left` allows it, and otherwise what is left. */
INLINE vec load_up_to(const element *from, int64_t left) { return left >= LANES ? load(from) : load_some(from, left); }
INLINE void store_up_to(element *to, int64_t left, vec x) { left >= LANES ? store(to, x) : store_some(to, left, x); }
INLINE vec keep_first(int64_t left, vec x, element filler) {
    return left >= LANES ? x : choose(LANE_NUMBERS < (lane_bits)left, x, splat(filler));
}

/* Runs a statement for each vector of `count` elements, with `i` its position and `left` its length. The whole
 * vectors get a loop of their own, in which the checks on `left` fold away. */
#define FOR_VECTORS(count, ...) FOR_VECTORS_WITH(, count, __VA_ARGS__)
#define FOR_VECTORS_WITH(hint, count, ...)                                                                             \
    do {                                                                                                               \
        int64_t i = 0;                                                                                                 \
        hint for (const int64_t left = LANES; i + left <= (count); i += left) __VA_ARGS__;                             \
        const int64_t left = (count) - i;                                                                              \
        if (left > 0 && left < LANES) __VA_ARGS__;                                                                     \
    } while (0)

#define ZIP_LOW(lane) ((lane) / 2 + (lane) % 2 * LANES)
#define ZIP_HIGH(lane) (ZIP_LOW(lane) + LANES / 2)

/* Lists the columns of `count` rows one after another, by interleaving the two halves log2(count) times over. */
INLINE void interleave(vec *rows, const int count) {
    UNROLL for (int span = 1; span < count; span *= 2) {
        vec zipped[16];
        UNROLL for (int i = 0; i < count / 2; i++) {
            zipped[2 * i] = SHUFFLE(rows[i], rows[i + count / 2], ZIP_LOW);
            zipped[2 * i + 1] = SHUFFLE(rows[i], rows[i + count / 2], ZIP_HIGH);
        }
        UNROLL for (int i = 0; i < count; i++) rows[i] = zipped[i];
    }
}

/* Shuffles are cheapest within cells of 16 bytes, or of whole cells. */
#define CELL (16 / ELEMENT_BYTES)
#define ZIP_CELLS_LOW(lane) ((lane) / CELL * CELL + ZIP_LOW((lane) % CELL))
#define ZIP_CELLS_HIGH(lane) (ZIP_CELLS_LOW(lane) + CELL / 2)
#define EVEN_CELLS(lane) ((lane) + (lane) / CELL * CELL)
#define ODD_CELLS(lane) (EVEN_CELLS(lane) + CELL)

/* Transposes each small square of one cell's width, and then the matrix of those squares. */
INLINE void transpose(vec rows[LANES]) {
    vec next[LANES];
    UNROLL for (int span = 1; span < CELL; span *= 2) {
        UNROLL for (int i = 0; i < LANES; i += 2) {
            const int from = i / CELL * CELL + i % CELL / 2;
            next[i] = SHUFFLE(rows[from], rows[from + CELL / 2], ZIP_CELLS_LOW);
            next[i + 1] = SHUFFLE(rows[from], rows[from + CELL / 2], ZIP_CELLS_HIGH);
        }
        UNROLL for (int i = 0; i < LANES; i++) rows[i] = next[i];
    }
    UNROLL for (int span = CELL; span < LANES; span *= 2) {
        UNROLL for (int i = 0; i < LANES / 2; i++) {
            next[i] = SHUFFLE(rows[EVEN_CELLS(i)], rows[ODD_CELLS(i)], EVEN_CELLS);
            next[i + LANES / 2] = SHUFFLE(rows[EVEN_CELLS(i)], rows[ODD_CELLS(i)], ODD_CELLS);
        }
        UNROLL for (int i = 0; i < LANES; i++) rows[i] = next[i];
    }
}

#if !IS_FLOAT
INLINE vec fused(vec a, vec b, vec c) { return a * b + c; }
#endif

#define ACROSS_1(lane) ((lane) ^ 1)
#define ACROSS_2(lane) ((lane) ^ 2 % LANES)
#define ACROSS_4(lane) ((lane) ^ 4 % LANES)
#define ACROSS_8(lane) ((lane) ^ 8 % LANES)

INLINE element fold_lanes(vec x, vec (*combine)(vec, vec)) {
    if (LANES > 8) x = combine(x, SHUFFLE(x, x, ACROSS_8));
    if (LANES > 4) x = combine(x, SHUFFLE(x, x, ACROSS_4));
    if (LANES > 2) x = combine(x, SHUFFLE(x, x, ACROSS_2));
    return combine(x, SHUFFLE(x, x, ACROSS_1))[0];
}

INLINE vec plus(vec a, vec b) { return a + b; }
INLINE element sum_of_lanes(vec x) { return fold_lanes(x, plus); }
