/* Kernels of the kernel language, which are compiled while the program runs. */
#pragma once
#include "api.h"

enum { SG_FIRST_FAULT = 16 }; /* a kernel's own faults are the statuses from here on */

/* Runs some of a launch's blocks. `bodies` are the plugin's loops for the functions that the kernel does not inline. */
typedef int (*sg_blocks)(char *const *operands, const int64_t *sizes, const void *const *bodies, char *memory,
                         int64_t first, int64_t last);

typedef struct {
    sg_blocks run;
    int64_t blocks, blocks_per_task, memory_bytes;
    int skipped, operands; /* the kernel sees only those after the skipped ones */
    const int64_t *cleared_bytes, *sizes;
    const void *const *bodies;
} sg_compiled;

int sg_run_compiled(const void *params, char *const *operands, int threads);
