/* A row of floats times 4-bit weights in groups of 32, on CPUs that have dot products of bytes.
 *
 * Making floats of the codes takes longer than fetching them, so the floats become integers instead. A lane has eight
 * codes. Their eight terms share a power of two, and keep 22 bits below that of the largest, as three signed digits.
 * The lane's sum is then exact. */

enum { LANE_TERMS = 8, DIGITS = 3, NIBBLE_GROUP = 32, GROUP_LANES = NIBBLE_GROUP / LANE_TERMS };

/* The terms that meet one vector of codes. */
typedef struct {
    bits digits[DIGITS][2]; /* the highest first, for the low nibbles and for the high */
    bits sums;
    vec units;
} digit_terms;

#define EVEN_LANE(lane) (2 * (lane))
#define ODD_LANE(lane) (2 * (lane) + 1)
#define GROUP_OF_LANE(lane) ((lane) / GROUP_LANES)

/* Returns false if a term is not finite, or is so far from 1 that a unit times a scale might not be a float. */
static bool find_digits(digit_terms *to, const float *x, int64_t depth) {
    enum { EXPONENT = 0x7F800000, FRACTION_BITS = 21, LEAST = (127 - 48) << 23, MOST = (127 + 48) << 23 };
    bits unfit = {0};
    for (; depth > 0; depth -= LANE_TERMS * LANES, x += LANE_TERMS * LANES, to++) {
        vec terms[LANE_TERMS], dealt[LANE_TERMS];
        UNROLL for (int i = 0; i < LANE_TERMS; i++)
            terms[i] = i * LANES < depth ? load_up_to(x + i * LANES, depth - i * LANES) : (vec){0};
        UNROLL for (int round = 1; round < LANE_TERMS; round *= 2) { /* until vector i has each lane's term i */
            UNROLL for (int i = 0; i < LANE_TERMS / 2; i++) {
                dealt[i] = SHUFFLE(terms[2 * i], terms[2 * i + 1], EVEN_LANE);
                dealt[i + LANE_TERMS / 2] = SHUFFLE(terms[2 * i], terms[2 * i + 1], ODD_LANE);
            }
            memcpy(terms, dealt, sizeof terms);
        }
        bits largest = {0};
        UNROLL for (int i = 0; i < LANE_TERMS; i++) {
            const bits size = (bits)magnitude(terms[i]);
            largest ^= (largest ^ size) & (size > largest);
        }
        const bits power = (largest & EXPONENT) | ((largest == 0) & LEAST);
        unfit |= (power < LEAST) | (power > MOST);
        const unsigned_bits unit = (unsigned_bits)power - (FRACTION_BITS << 23);
        digit_terms found = {.units = (vec)unit};
        UNROLL for (int i = 0; i < LANE_TERMS; i++) {
            const vec rounded = terms[i] * (vec)((254u << 23) - unit) + ROUNDER;
            const unsigned_bits whole = (unsigned_bits)rounded - (unsigned_bits)splat(ROUNDER);
            const unsigned_bits digits = (whole + 0x808080) ^ 0x808080;
            found.sums = (bits)((unsigned_bits)found.sums + whole);
            UNROLL for (int j = 0; j < DIGITS; j++)
                found.digits[j][i % 2] |= (bits)((digits >> 8 * (DIGITS - 1 - j) & 255) << i / 2 * 8);
        }
        *to = found;
    }
    return !sum_of_lanes(floats_of(unfit));
}

#define FOR_DOT_ROWS UNROLL for (int i = 0; i < DOT_ROWS; i++)

/* Adds the products of one vector of codes in each row, or of its first few `groups`. The rows take turns, because each
 * one's steps wait for one another. */
INLINE void add_nibble_rows(vec *totals, const digit_terms *x, weight_rows w, int64_t groups, const bool has_zeros) {
    bits low[DOT_ROWS], high[DOT_ROWS], sums[DOT_ROWS] = {{0}};
    FOR_DOT_ROWS {
        const bits words = load_words(w.codes + i * w.row_bytes, groups * NIBBLE_GROUP / 2);
        const bits codes = has_zeros ? words : words ^ (int32_t)0x88888888;
        low[i] = codes & 0x0F0F0F0F, high[i] = codes >> 4 & 0x0F0F0F0F;
    }
    UNROLL for (int j = 0; j < DIGITS; j++)
        FOR_DOT_ROWS sums[i] =
            dot_nibble_pairs(low[i], x->digits[j][0], high[i], x->digits[j][1], (bits)((unsigned_bits)sums[i] << 8));
    FOR_DOT_ROWS {
        uint32_t packed = 0x08080808;
        if (has_zeros && groups == LANES / GROUP_LANES) memcpy(&packed, w.zeros + i * w.table_row, groups);
        else if (has_zeros) packed = load_words(w.zeros + i * w.table_row, groups)[0];
        const bits zeros = splat_bits(packed) >> LANE_NUMBERS / GROUP_LANES * 8 & 15;
        const vec scales = load_up_to(w.scales + i * w.table_row, groups);
        const vec units = SHUFFLE(scales, scales, GROUP_OF_LANE) * x->units;
        totals[i] = fused(floats_of(sums[i] - zeros * x->sums), units, totals[i]);
    }
}

INLINE void dot_nibbles(vec *totals, const digit_terms *x, weight_rows w, int64_t groups, const bool has_zeros) {
    enum { AT_ONCE = LANES / GROUP_LANES };
    const uint8_t *upcoming = w.codes + DOT_ROWS * w.row_bytes + PREFETCH_BYTES;
    int64_t ahead = DOT_ROWS * w.table_row + PREFETCH_BYTES / (NIBBLE_GROUP / 2);
    vec sums[DOT_ROWS] = {{0}};
    for (; groups > 0; groups -= AT_ONCE, x++, w.codes += VECTOR_BYTES, w.scales += AT_ONCE, w.zeros += AT_ONCE) {
        for (int line = 0; line < DOT_ROWS * VECTOR_BYTES / CACHE_LINE; line++)
            __builtin_prefetch(upcoming += CACHE_LINE);
        __builtin_prefetch(w.scales + ahead), __builtin_prefetch(w.zeros + ahead);
        ahead += (DOT_ROWS - 1) * AT_ONCE;
        if (groups >= AT_ONCE) add_nibble_rows(sums, x, w, AT_ONCE, has_zeros);
        else add_nibble_rows(sums, x, w, groups, has_zeros);
    }
    memcpy(totals, sums, sizeof sums);
}
