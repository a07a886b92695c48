/* Small integers in the lanes of float32 vectors: widening them, and their dot products within each lane. */

typedef uint8_t lane_bytes __attribute__((vector_size(LANES)));
typedef int8_t signed_lane_bytes __attribute__((vector_size(LANES)));
typedef uint32_t unsigned_bits __attribute__((vector_size(VECTOR_BYTES)));

INLINE bits splat_bits(int32_t x) { return (bits){EACH_LANE(THE_SCALAR)}; }
INLINE vec floats_of(bits x) { return __builtin_convertvector(x, vec); }

/* A byte for each lane. */
INLINE bits load_bytes(const uint8_t *from, const bool is_signed) {
#if defined(SG_AVX512)
    const __m128i x = _mm_loadu_si128((const void *)from);
    return (bits)(is_signed ? _mm512_cvtepi8_epi32(x) : _mm512_cvtepu8_epi32(x));
#elif defined(SG_AVX2)
    const __m128i x = _mm_loadl_epi64((const void *)from);
    return (bits)(is_signed ? _mm256_cvtepi8_epi32(x) : _mm256_cvtepu8_epi32(x));
#elif defined(SG_NEON)
    uint32_t word;
    memcpy(&word, from, sizeof word);
    return is_signed ? (bits)vmovl_s16(vget_low_s16(vmovl_s8(vcreate_s8(word))))
                     : (bits)vmovl_u16(vget_low_u16(vmovl_u8(vcreate_u8(word))));
#else
    lane_bytes x;
    memcpy(&x, from, sizeof x);
    return is_signed ? __builtin_convertvector((signed_lane_bytes)x, bits) : __builtin_convertvector(x, bits);
#endif
}

/* Up to a whole vector of bytes, and zeros after them. */
INLINE bits load_words(const uint8_t *from, int64_t bytes) {
    if (bytes >= VECTOR_BYTES) return (bits)load((const float *)from);
#ifdef SG_AVX512
    return (bits)_mm512_maskz_loadu_epi8(((uint64_t)1 << bytes) - 1, from);
#else
    bits x = {0};
    return memcpy(&x, from, bytes), x;
#endif
}

/* Each lane holds two integers of 16 bits. Unlike x86's older instruction for bytes, this cannot saturate. */
INLINE bits dot_pairs(bits a, bits b, bits sum) {
#if defined(SG_AVX512)
    sum += (bits)_mm512_madd_epi16((__m512i)a, (__m512i)b);
#elif defined(SG_AVX2)
    sum += (bits)_mm256_madd_epi16((__m256i)a, (__m256i)b);
#elif defined(SG_NEON)
    const int16x8_t x = (int16x8_t)a, y = (int16x8_t)b;
    sum += (bits)vpaddq_s32(vmull_s16(vget_low_s16(x), vget_low_s16(y)), vmull_high_s16(x, y));
#else
    /* Products of bytes fit in 16 bits, which every CPU multiplies quickly. */
    typedef int16_t halves __attribute__((vector_size(VECTOR_BYTES)));
    const bits products = (bits)((halves)a * (halves)b);
    sum += ((bits)((unsigned_bits)products << 16) >> 16) + (products >> 16);
#endif
#if defined(SG_AVX512) || defined(SG_AVX2)
    __asm__("" : "+v"(sum)); /* left alone, gcc multiplies far ahead of adding, and runs out of registers */
#endif
    return sum;
}

/* `dot_bytes` has four bytes in each lane. Those of `b` are signed, and those of `a` are as the CPU has it. */
#if defined(SG_AVX512)
enum { LEFT_IS_SIGNED = false };
INLINE bits dot_bytes(bits a, bits b, bits sum) {
    __asm__("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
    return sum;
}
static int terms_per_lane(void) { return __builtin_cpu_supports("avx512vnni") ? 4 : 2; }
#define HAS_DOT_BYTES true
#elif defined(SG_NEON)
enum { LEFT_IS_SIGNED = true };
static int terms_per_lane(void) { return os_has_neon_dot_product() ? 4 : 2; }
#define HAS_DOT_BYTES true
#else
enum { LEFT_IS_SIGNED = false };
#define dot_bytes dot_pairs
static int terms_per_lane(void) { return 2; }
#define HAS_DOT_BYTES false
#endif

/* Two dot products of bytes at once, for left operands below 16. Those cannot saturate x86's older instruction. */
#ifdef SG_AVX2
INLINE bits dot_nibble_pairs(bits a, bits b, bits c, bits d, bits sum) {
    const __m256i pairs =
        _mm256_add_epi16(_mm256_maddubs_epi16((__m256i)a, (__m256i)b), _mm256_maddubs_epi16((__m256i)c, (__m256i)d));
    return dot_pairs((bits)pairs, splat_bits(0x00010001), sum);
}
INLINE bool has_dot_nibbles(void) { return true; }
#define HAS_DOT_NIBBLES true
#else
INLINE bits dot_nibble_pairs(bits a, bits b, bits c, bits d, bits sum) { return dot_bytes(c, d, dot_bytes(a, b, sum)); }
INLINE bool has_dot_nibbles(void) { return terms_per_lane() == 4; }
#define HAS_DOT_NIBBLES HAS_DOT_BYTES
#endif

/* The table's entry for the lowest four bits of each lane, where one instruction can find it. */
#ifdef SG_AVX512
#define HAS_LOOK_UP true
INLINE vec looked_up(vec table, bits index) { return _mm512_permutexvar_ps((__m512i)index, table); }
#else
#define HAS_LOOK_UP false
INLINE vec looked_up(vec table, bits index) { return (void)index, table; }
#endif
