/* Replaying a compiled graph. */
#include "../api_replay.h"

#include "runtime.h"

typedef struct {
    const sg_stage *stage;
    const uintptr_t *bases;
} stage_job;

static int run_calls(const sg_call *calls, int length, const uintptr_t *bases, int64_t block, uintptr_t own) {
    char *operands[SG_MAX_OPERANDS];
    for (const sg_call *call = calls; call < calls + length; call++) {
        for (int i = 0; i < call->count; i++) {
            const sg_place place = call->places[i];
            const uintptr_t base = place.base == SG_BLOCK ? own : bases[place.base];
            operands[i] = (char *)(base + place.offset + block * place.per_block);
        }
        const int status = call->step->kernel(call->step->params, operands, call->step->threads);
        if (status) return status;
    }
    return SG_OK;
}

static int run_block(const void *context, int64_t block) {
    const stage_job *job = context;
    const sg_stage *stage = job->stage;
    char *const own = sg_allocate(stage->block_bytes);
    if (!own) return SG_NO_MEMORY;
    const bool is_last = block == stage->blocks - 1;
    const int status = run_calls(is_last ? stage->last_calls : stage->calls,
                                 is_last ? stage->last_length : stage->length, job->bases, block, (uintptr_t)own);
    sg_release(own);
    return status;
}

INLINE int run_stage(const sg_stage *stage, const uintptr_t *bases) {
    return stage->blocks > 1 ? sg_parallel_for(stage->blocks, stage->threads, run_block, &(stage_job){stage, bases})
                             : run_calls(stage->calls, stage->length, bases, 0, 0);
}

static int run_stages(const sg_stage *stages, int first, int end, const uintptr_t *bases) {
    while (first < end && !run_stage(stages + first, bases)) first++;
    return first;
}

static int run_stage_watched(sg_watch *watch, const sg_stage *stage, const uintptr_t *bases) {
    int status = SG_OK;
    if (stage->blocks > 1) { /* blocks write only to new memory */
        sg_set_watch(watch);
        status = run_stage(stage, bases);
    } else {
        for (const sg_call *call = stage->calls; call < stage->calls + stage->length; call++) {
            sg_set_watch(call->may_stop ? watch : NULL);
            if ((status = run_calls(call, 1, bases, 0, 0)) || watch->stopped) break;
        }
    }
    sg_set_watch(NULL);
    return status;
}

int sg_replay(sg_poll poll, const sg_stage *stages, int first, int end, int count, char *const *addresses,
              const int64_t *offsets) {
    uintptr_t bases[SG_ARENA + count];
    bases[SG_ABSOLUTE] = 0;
    for (int i = 0; i < count; i++) bases[SG_ARENA + i] = (uintptr_t)addresses[i] + offsets[i];
    if (!poll) return run_stages(stages, first, end, bases);

    sg_watch watch = sg_new_watch(poll);
    while (first < end && !sg_should_stop(&watch) && !run_stage_watched(&watch, stages + first, bases)) first++;
    return watch.stopped ? SG_INTERRUPTED : first;
}

int sg_replay_small(const sg_stage *stages, int end, char *input, int64_t offset, char *output) {
    _Alignas(CACHE_LINE) char arena[SG_STACK_ARENA_BYTES];
    const uintptr_t bases[] = {0, 0, (uintptr_t)arena, (uintptr_t)input + offset, (uintptr_t)output};
    return run_stages(stages, 0, end, bases);
}
