/* What kernels may ask of the runtime. */
#pragma once
#include <stdbool.h>
#include <string.h>

#include "../api_interrupts.h"

#define INLINE static inline __attribute__((always_inline))

/* In the body of a loop that the compiler would vectorize at a loss: one of a few turns, or with scattered reads. */
#define STAY_SCALAR __asm__ volatile("")

/* Hides where a value came from. Left alone, gcc works out every address early, and then runs out of registers. */
#define OPAQUE(x) __asm__("" : "+r"(x))

enum { CACHE_LINE = 64 };

typedef struct {
    const char *name;
    const void *address;
} sg_entry;

/* Runs task(context, i) for every i below `count`, on up to `threads` threads and in no set order. Returns a
 * failure if any task does. Kernels cut their work by its shape alone, so that no result depends on `threads`. */
typedef int (*sg_task)(const void *context, int64_t index);
int sg_parallel_for(int64_t count, int threads, sg_task task, const void *context);

/* This thread's aligned working memory, valid until its next request or the end of the task. NULL on failure. */
void *sg_scratch(size_t bytes);
void sg_trim_scratch(void);
int sg_with_other_scratch(int (*function)(void));

/* Whether Ctrl-C has stopped the step that this thread works on. The pool asks before each task, so only a task that
 * can take seconds need ask too. From then on no task is begun, and whatever the kernel returns is ignored. */
bool sg_interrupted(void);

enum { POLL_NANOSECONDS = 100000000 }; /* taking the GIL from a busy thread costs 5 ms */

/* What the threads know of one call that may be stopped. Only the owner polls. */
typedef struct {
    sg_poll poll;
    const void *owner;
    int64_t next_poll;
    _Atomic bool stopped;
} sg_watch;

sg_watch sg_new_watch(sg_poll poll);
sg_watch *sg_current_watch(void);
void sg_set_watch(sg_watch *watch);
bool sg_should_stop(sg_watch *watch);

/* What most tasks need to know. */
typedef struct {
    const void *params;
    char *const *operands;
} sg_job;

INLINE int sg_run_tasks(int64_t count, int threads, sg_task task, const void *params, char *const *operands) {
    const sg_job job = {params, operands};
    return sg_parallel_for(count, threads, task, &job);
}

INLINE int64_t least(int64_t a, int64_t b) { return a < b ? a : b; }
INLINE int64_t greatest(int64_t a, int64_t b) { return a > b ? a : b; }
INLINE int64_t pieces(int64_t total, int64_t size) { return (total + size - 1) / size; }
INLINE int64_t round_up(int64_t total, int64_t size) { return pieces(total, size) * size; }

/* Where the first `count` arrays of a nest stand at one of its iterations. */
INLINE void locate(const sg_nest *nest, int64_t iteration, int count, int64_t *offsets) {
    for (int i = 0; i < count; i++) {
        STAY_SCALAR;
        offsets[i] = 0;
    }
    for (int axis = nest->rank - 1; iteration; axis--) {
        const int64_t position = axis ? iteration % nest->extents[axis] : iteration;
        iteration = axis ? iteration / nest->extents[axis] : 0;
        for (int i = 0; i < count; i++) {
            STAY_SCALAR;
            offsets[i] += position * nest->strides[i * nest->rank + axis];
        }
    }
}
