/* Shares the blocks of a compiled kernel among the pool's threads. */
#include "../api_compiled.h"
#include "runtime.h"

static int run_blocks(const void *context, int64_t task) {
    const sg_job *job = context;
    const sg_compiled *p = job->params;
    char *memory = p->memory_bytes ? sg_scratch(p->memory_bytes) : NULL;
    if (p->memory_bytes && !memory) return SG_NO_MEMORY;
    const int64_t first = task * p->blocks_per_task;
    return p->run(job->operands, p->sizes, p->bodies, memory, first, least(first + p->blocks_per_task, p->blocks));
}

int sg_run_compiled(const void *params, char *const *operands, int threads) {
    const sg_compiled *p = params;
    operands += p->skipped;
    for (int i = 0; i < p->operands; i++)
        if (p->cleared_bytes[i]) memset(operands[i], 0, p->cleared_bytes[i]);
    return sg_run_tasks(pieces(p->blocks, p->blocks_per_task), threads, run_blocks, params, operands);
}
