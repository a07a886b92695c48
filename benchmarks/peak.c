/* Prints one core's float32 operations a second, from multiply-adds that wait for nothing. */
#include <stdio.h>
#include <time.h>

#if defined(__AVX512F__)
enum { LANES = 16, CHAINS = 24 };
#elif defined(__AVX__)
enum { LANES = 8, CHAINS = 12 };
#else
enum { LANES = 4, CHAINS = 24 };
#endif
enum { STEPS = 1 << 20 };
typedef float vec __attribute__((vector_size(4 * LANES)));

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + 1e-9 * time.tv_nsec;
}

int main(void) {
    volatile vec unknown = (vec){0} + 0.5f;
    const vec half = unknown;
    const double start = now();
    double rounds = 0;
    for (; now() < start + 0.5; rounds++) {
        vec chains[CHAINS];
#pragma GCC unroll 24
        for (int i = 0; i < CHAINS; i++) chains[i] = unknown;
        for (int step = 0; step < STEPS; step++)
#pragma GCC unroll 24
            for (int i = 0; i < CHAINS; i++) chains[i] = chains[i] * half + half;
#pragma GCC unroll 24
        for (int i = 0; i < CHAINS; i++) unknown = chains[i];
    }
    printf("%g\n", rounds * STEPS * CHAINS * LANES * 2 / (now() - start));
}
