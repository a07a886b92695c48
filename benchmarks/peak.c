/* Prints one core's float32 operations a second, from multiply-adds that wait for nothing. */
#include "probe.h"

enum { CHAINS = LANES == 8 ? 12 : 24, STEPS = 1 << 20 }; /* AVX has only 16 registers */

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
