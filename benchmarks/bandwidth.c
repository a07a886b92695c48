/* Prints the bytes a second that one core reads from memory, in several streams so that many reads are under way. */
#include <stdlib.h>
#include <string.h>

#include "probe.h"

enum { BYTES = 1 << 28, STREAMS = 4, STEPS = BYTES / STREAMS / sizeof(vec) };

int main(void) {
    vec *memory = aligned_alloc(sizeof(vec), BYTES);
    if (!memory) return 1;
    memset(memory, 1, BYTES);
    volatile vec sink;
    const double start = now();
    double rounds = 0;
    for (; now() < start + 0.5; rounds++) {
        vec sums[STREAMS] = {0};
        for (size_t step = 0; step < STEPS; step++)
#pragma GCC unroll 4
            for (int i = 0; i < STREAMS; i++) sums[i] += ((volatile vec *)memory)[(size_t)i * STEPS + step];
        for (int i = 0; i < STREAMS; i++) sink = sums[i];
    }
    (void)sink;
    printf("%g\n", rounds * BYTES / (now() - start));
}
