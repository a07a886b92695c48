/* Drives the pool and the allocator from several threads at once, for ThreadSanitizer.
 *
 * Tasks write plain memory and their caller reads it, so a gap in the pool's ordering shows as a race. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "runtime/runtime.h"

enum { CALLERS = 3, JOBS = 1500, MOST_TASKS = 200, MOST_THREADS = 64, LONGER_THAN_A_SPIN = 1000 };

#define CHECK(condition) ((condition) ? (void)0 : (fprintf(stderr, "failed: %s\n", #condition), exit(1)))

typedef struct {
    int *visits;
    int64_t failing, slow;
} job;

static int visit(const void *context, int64_t index) {
    const job *j = context;
    const size_t bytes = index == j->slow ? 5 << 20 : 64 * (index + 1);
    char *scratch = sg_scratch(bytes);
    CHECK(scratch);
    scratch[0] = scratch[bytes - 1] = 1;
    if (index == j->slow) usleep(LONGER_THAN_A_SPIN);
    j->visits[index]++;
    return index == j->failing ? SG_BAD_INDEX : SG_OK;
}

static void *run_jobs(void *argument) {
    unsigned seed = (uintptr_t)argument;
    for (int round = 0; round < JOBS; round++) {
        const int count = rand_r(&seed) % MOST_TASKS, threads = 1 + rand_r(&seed) % (round % 8 ? 4 : MOST_THREADS);
        const job j = {(int *)sg_allocate(count * sizeof(int)), rand_r(&seed) % (10 * MOST_TASKS),
                       rand_r(&seed) % (10 * MOST_TASKS)};
        memset(j.visits, 0, count * sizeof(int));
        const int status = sg_parallel_for(count, threads, visit, &j);
        CHECK(status == (j.failing < count ? SG_BAD_INDEX : SG_OK));
        for (int i = 0; i < count; i++) CHECK(j.visits[i] == 1 || (status && j.visits[i] == 0));
        sg_release((char *)j.visits);
        if (round % 50 == 0) usleep(LONGER_THAN_A_SPIN);
    }
    return NULL;
}

/* Each task waits for all the others, so the job ends only if every thread is woken. */
static int meet(const void *barrier, int64_t index) {
    (void)index;
    pthread_barrier_wait((pthread_barrier_t *)barrier);
    return SG_OK;
}

static int stop(void) { return true; }

/* Every task lasts until its thread hears that the caller has polled. */
static int linger(const void *context, int64_t index) {
    (void)context, (void)index;
    while (!sg_interrupted()) usleep(10);
    return SG_OK;
}

/* Likewise, but the caller has run out of tasks by then. */
static int linger_behind(const void *barrier, int64_t index) {
    meet(barrier, index);
    return index ? linger(NULL, index) : SG_OK;
}

int main(void) {
    alarm(300); /* a lost wake-up must fail, not hang */
    run_jobs(NULL);

    pthread_t callers[CALLERS];
    for (uintptr_t i = 0; i < CALLERS; i++) CHECK(!pthread_create(callers + i, NULL, run_jobs, (void *)(i + 1)));
    for (int i = 0; i < CALLERS; i++) pthread_join(callers[i], NULL);

    for (int threads = 2; threads <= MOST_THREADS; threads++) {
        pthread_barrier_t barrier;
        pthread_barrier_init(&barrier, NULL, threads);
        usleep(threads % 2 * 10 * LONGER_THAN_A_SPIN);
        CHECK(sg_parallel_for(threads, threads, meet, &barrier) == SG_OK);
        pthread_barrier_destroy(&barrier);
    }
    for (int threads = 1; threads <= 4; threads++) {
        sg_watch watch = sg_new_watch(stop);
        sg_set_watch(&watch);
        CHECK(sg_parallel_for(MOST_TASKS, threads, linger, NULL) == SG_INTERRUPTED && watch.stopped);
        sg_set_watch(NULL);
    }
    pthread_barrier_t pair;
    pthread_barrier_init(&pair, NULL, 2);
    sg_watch watch = sg_new_watch(stop);
    sg_set_watch(&watch);
    sg_parallel_for(2, 2, linger_behind, &pair);
    CHECK(watch.stopped);
    printf("%d jobs on up to %d threads\n", (CALLERS + 1) * JOBS, MOST_THREADS);
}
