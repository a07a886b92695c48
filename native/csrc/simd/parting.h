/* parted(x, pivot, &lows): the lanes of x that are below the pivot, and then the others.
 * store_chosen(to, where, x), which AVX-512 has already: stores the chosen lanes one after another, and says how many.
 * It may overwrite a whole vector's room. */

#if defined(SG_AVX512)
enum { PARTING_FROM = 2048 }; /* elements of a line, up to which a sorting network alone is quicker */

#define REVERSED(lane) (LANES - 1 - (lane))
INLINE vec parted(vec x, element pivot, int *lows) {
    const unsigned mask = mask_of(x < pivot);
    const vec highs = (vec)INTRINSIC(maskz_compress)(~mask, (native)x);
    *lows = __builtin_popcount(mask);
    return (vec)INTRINSIC(mask_compress)((native)SHUFFLE(highs, highs, REVERSED), mask, (native)x);
}

#elif defined(SG_AVX2)
enum { PARTING_FROM = 256 };

static uint32_t partings[256]; /* for each mask of eight words, their new order, in four bits each */

__attribute__((constructor, target("arch=x86-64"))) static void list_partings(void) { /* every CPU runs this */
    for (int mask = 0; mask < 256; mask++)
        for (int chosen = 0; chosen < 2; chosen++)
            for (int word = 7; word >= 0; word--)
                if ((mask >> word & 1) == chosen) partings[mask] = partings[mask] << 4 | word;
}

INLINE vec chosen_first(bits where, vec x, int *count) {
    const int mask = _mm256_movemask_ps((__m256)where);
    const __m256i shifts = _mm256_setr_epi32(0, 4, 8, 12, 16, 20, 24, 28);
    *count = __builtin_popcount(mask) / (8 / LANES);
    return (vec)_mm256_permutevar8x32_ps((__m256)x, _mm256_srlv_epi32(_mm256_set1_epi32(partings[mask]), shifts));
}

INLINE vec parted(vec x, element pivot, int *lows) { return chosen_first(x < pivot, x, lows); }

INLINE int store_chosen(element *to, bits where, vec x) {
    int count;
    return store(to, chosen_first(where, x, &count)), count;
}

#else
enum { PARTING_FROM = 1 << 16 }; /* a lane at a time, parting gains little but tasks for the threads */

INLINE vec parted(vec x, element pivot, int *lows) {
    element lanes[LANES];
    *lows = 0;
    UNROLL for (int lane = 0; lane < LANES; lane++) {
        lanes[*lows] = lanes[LANES - 1 - lane + *lows] = x[lane];
        *lows += x[lane] < pivot;
    }
    return load(lanes);
}

INLINE int store_chosen(element *to, bits where, vec x) {
    int count = 0;
    UNROLL for (int lane = 0; lane < LANES; lane++) to[count] = x[lane], count -= where[lane];
    return count;
}
#endif
