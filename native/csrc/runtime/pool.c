/* The thread pool.
 *
 * A job's tasks are dealt out as one contiguous range to each thread, so that consecutive ops find their rows
 * in the same core's cache. A thread takes from the front of its own range, and then from the back of the
 * others'. The caller works too, and waits only for tasks that were begun: a worker that is asleep or has
 * lost its core delays nothing. The pool runs one job at a time; other callers do their tasks themselves. */
#include <stdatomic.h>

#include "os.h"
#include "runtime.h"

enum { MAX_THREADS = 256, SPIN_NANOSECONDS = 200000, SPINS_PER_LOOK = 64 };

#define OWN_LINE _Alignas(2 * CACHE_LINE)

typedef struct {
    OWN_LINE _Atomic uint64_t bounds; /* the first task left in the low half, and the end in the high half */
} range;

static struct {
    OWN_LINE _Atomic uint64_t job; /* a serial number, times 2 * MAX_THREADS, plus the job's thread count */
    sg_task task;
    const void *context;
    OWN_LINE _Atomic int64_t unfinished;
    _Atomic int status;
    OWN_LINE atomic_bool busy;
    int workers;
    _Atomic int sleepers;
    range ranges[MAX_THREADS];
} pool;

static os_mutex mutex = OS_MUTEX_INIT;
static os_condition new_job = OS_CONDITION_INIT;

static void forget_workers(void) {
    memset(&pool, 0, sizeof pool);
    mutex = (os_mutex)OS_MUTEX_INIT;
    new_job = (os_condition)OS_CONDITION_INIT;
}

__attribute__((constructor)) static void survive_fork(void) { os_at_fork(NULL, NULL, forget_workers); }

INLINE void relax(void) {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

INLINE int width_of(uint64_t job) { return job % (2 * MAX_THREADS); }

/* The index of a task that is now this thread's to do, or -1. */
static int64_t claim(range *tasks, bool from_front) {
    uint64_t bounds = atomic_load_explicit(&tasks->bounds, memory_order_relaxed);
    for (;;) {
        const uint32_t first = bounds, end = bounds >> 32;
        if (first >= end) return -1;
        const uint64_t rest = from_front ? bounds + 1 : bounds - ((uint64_t)1 << 32);
        if (atomic_compare_exchange_weak(&tasks->bounds, &bounds, rest)) return from_front ? first : end - 1;
    }
}

static void work(int self, int width) {
    int64_t done = 0;
    for (int turn = 0; turn < width; turn++) {
        range *tasks = &pool.ranges[(self + turn) % width];
        /* The job is read only after a claim, which holds it in place until `unfinished` is lowered. */
        for (int64_t index; (index = claim(tasks, turn == 0)) >= 0; done++) {
            const int status = pool.task(pool.context, index);
            if (status) pool.status = status;
        }
    }
    if (done) pool.unfinished -= done;
    sg_trim_scratch();
}

static uint64_t await_job(uint64_t last, bool spin) {
    for (const int64_t deadline = os_nanoseconds() + SPIN_NANOSECONDS; spin && os_nanoseconds() < deadline;)
        for (int i = 0; i < SPINS_PER_LOOK; i++, relax())
            if (pool.job != last) return pool.job;
    os_lock(&mutex);
    for (pool.sleepers = 1; pool.job == last; pool.sleepers = 1) os_wait(&new_job, &mutex);
    os_unlock(&mutex);
    return pool.job;
}

static void *worker(void *argument) {
    const int self = (int)(intptr_t)argument;
    for (uint64_t job = 0;;) {
        job = await_job(job, self < width_of(job));
        if (self < width_of(job)) work(self, width_of(job));
    }
    return NULL;
}

static int run_alone(int64_t count, sg_task task, const void *context) {
    int status = SG_OK;
    for (int64_t index = 0; index < count && !status; index++) status = task(context, index);
    sg_trim_scratch();
    return status;
}

int sg_parallel_for(int64_t count, int threads, sg_task task, const void *context) {
    if (threads < 2 || count < 2 || count > UINT32_MAX || atomic_exchange(&pool.busy, true))
        return run_alone(count, task, context);

    int width = least(least(threads, MAX_THREADS), count);
    while (pool.workers + 1 < width && os_start_thread(worker, (void *)(intptr_t)(pool.workers + 1))) pool.workers++;
    width = least(width, pool.workers + 1);

    pool.task = task;
    pool.context = context;
    atomic_store_explicit(&pool.status, SG_OK, memory_order_relaxed);
    atomic_store_explicit(&pool.unfinished, count, memory_order_relaxed);
    for (int i = 0; i < width; i++) {
        const uint64_t first = count * i / width, end = count * (i + 1) / width;
        atomic_store_explicit(&pool.ranges[i].bounds, end << 32 | first, memory_order_release);
    }
    pool.job = (pool.job / (2 * MAX_THREADS) + 1) * (2 * MAX_THREADS) + width;
    if (pool.sleepers) {
        os_lock(&mutex);
        pool.sleepers = 0;
        os_unlock(&mutex);
        os_wake_all(&new_job);
    }

    work(0, width);
    for (unsigned spins = 1; pool.unfinished; spins++) spins % (32 * SPINS_PER_LOOK) ? relax() : os_yield();
    const int status = pool.status;
    atomic_store_explicit(&pool.busy, false, memory_order_release);
    return status;
}
