// For CUDA and HIP. It needs none of their headers.

#define HELPER static __device__ inline __attribute__((always_inline))

template <class T, int N> struct alignas(sizeof(T) * N) Run { T at[N]; };
template <int BYTES> struct Word { typedef unsigned type; };
template <> struct Word<8> { typedef unsigned long long type; };

template <class To, class From> HELPER To bitcast(From x) {
    union { From from; To to; } both = {x};
    return both.to;
}

template <class T> HELPER bool is_aligned(const T *address, int count) {
    return (unsigned long long)address % (sizeof(T) * count) == 0;
}

HELPER float widen_bfloat16(unsigned short x) { return bitcast<float>((unsigned)x << 16); }

#ifdef __HIPCC_RTC__
HELPER float widen_float16(unsigned short x) { return bitcast<_Float16>(x); }
HELPER unsigned short narrow_float16(float x) { return bitcast<unsigned short>((_Float16)x); }
template <class T> HELPER T shuffle(T x, int lane) { return __shfl(x, lane, 32); }
template <class T> HELPER T shuffle_xor(T x, int mask) { return __shfl_xor(x, mask, 32); }
HELPER float rough_expf(float x) { return expf(x); }
template <class T> HELPER T rounded_product(T a, T b) {
#pragma clang fp contract(off)
    return a * b;
}
#else
HELPER float rounded_product(float a, float b) { return __fmul_rn(a, b); }
HELPER double rounded_product(double a, double b) { return __dmul_rn(a, b); }
HELPER float widen_float16(unsigned short x) {
    float wide;
    asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(x));
    return wide;
}

HELPER unsigned short narrow_float16(float x) {
    unsigned short narrow;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(narrow) : "f"(x));
    return narrow;
}

HELPER float rough_expf(float x) {
    float power;
    asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(power) : "f"(x * 1.44269504f));
    return power;
}

template <class T> HELPER T shuffle(T x, int lane) { return __shfl_sync(~0u, x, lane); }
template <class T> HELPER T shuffle_xor(T x, int mask) { return __shfl_xor_sync(~0u, x, mask); }
#endif

HELPER unsigned short narrow_bfloat16(float x) {
#if !defined(__HIPCC_RTC__) && __CUDA_ARCH__ >= 800
    unsigned short narrow;
    asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(narrow) : "f"(x));
    return narrow;
#else
    const unsigned word = bitcast<unsigned>(x);
    return x != x ? 0x7FC0 : (word + 0x7FFF + (word >> 16 & 1)) >> 16;
#endif
}

HELPER float float_maximum(float a, float b) {
#if !defined(__HIPCC_RTC__) && __CUDA_ARCH__ >= 800
    float greater;
    asm("max.NaN.f32 %0, %1, %2;" : "=f"(greater) : "f"(a), "f"(b));
    return greater;
#else
    return a > b || a != a ? a : b;
#endif
}

// To within 2e-7, by the CPU's polynomial for the logarithm of the lower tail, in a third of the time of erff.
HELPER float normal_cdff(float x) {
    const float a = fabsf(x);
    const float high = (((-3.97758527e-07f * a + 7.09314781e-06f) * a - 1.58016592e-05f) * a - 0.000594937941f) * a;
    const float low = (((high + 0.00772865023f) * a - 0.0530062541f) * a - 0.459022105f) * a - 1.1511302f;
    const float tail = exp2f(low * a - 0.999999464f);
    return x < 0 ? tail : 1 - tail;
}

// The library's may round the greatest double up to infinity, although the other side is too short to count.
HELPER double bounded_hypot(double a, double b) {
    return fabs(b) < fabs(a) * 0x1p-27 ? fabs(a) : fabs(a) < fabs(b) * 0x1p-27 ? fabs(b) : hypot(a, b);
}

template <class T, class F> HELPER T across_subgroup(T x, F combine) {
#pragma unroll
    for (int mask = 16; mask; mask /= 2) x = combine(x, shuffle_xor(x, mask));
    return x;
}

template <class T, class F> HELPER T atomically(T *element, T x, F combine) {
    typedef typename Word<sizeof(T)>::type W;
    W seen = *(volatile W *)element, old;
    do {
        old = seen;
        seen = atomicCAS((W *)element, old, bitcast<W>(combine(bitcast<T>(old), x)));
    } while (seen != old);
    return bitcast<T>(old);
}
