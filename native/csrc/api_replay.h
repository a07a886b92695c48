/* Replaying a compiled graph: stages of steps, whose operands lie at fixed distances from a few bases. */
#pragma once
#include "api_interrupts.h"

/* The first bases. The graph's inputs and outputs come after these. */
enum { SG_ABSOLUTE, SG_BLOCK, SG_ARENA, SG_FIRST_GIVEN };
enum { SG_STACK_ARENA_BYTES = 16384 };

typedef struct {
    int64_t base, offset, per_block;
} sg_place;

typedef struct {
    const sg_step *step;
    int count;
    const sg_place *places;
    int may_stop; /* half-way */
} sg_call;

/* A stage of one block runs each of its steps on all the threads. With more blocks, each is some rows that one thread
 * takes through all the steps, with no barrier between them and with `block_bytes` of its own for what they pass on. */
typedef struct {
    int64_t blocks, block_bytes;
    int threads, length, last_length;
    const sg_call *calls, *last_calls; /* the last block may be shorter */
} sg_stage;

/* Runs the stages from `first` up to `end`, and returns the first that failed, or `end`. The addresses are those of
 * the arena and the bases after it. Unless `poll` is NULL, it may return SG_INTERRUPTED. */
int sg_replay(sg_poll poll, const sg_stage *stages, int first, int end, int count, char *const *addresses,
              const int64_t *offsets);

/* Likewise, for all the stages of a graph with one input, one output and a small arena. */
int sg_replay_small(const sg_stage *stages, int end, char *input, int64_t offset, char *output);
