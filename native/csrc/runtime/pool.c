/* The thread pool.
 *
 * A job's tasks are dealt out as one contiguous range to each thread, so that consecutive ops find their rows
 * in the same core's cache. A thread takes from the front of its own range, and then from the back of the
 * others'. The caller works too, and waits only for tasks that were begun: a worker that is asleep or has
 * lost its core delays nothing. The pool runs one job at a time; other callers do their tasks themselves.
 *
 * Whoever waits spins briefly and then sleeps. A job wakes only the threads that it has room for, and they wake
 * one another as a tree, so that the caller's cost does not grow with the machine. */
#include <stdatomic.h>

#include "os.h"
#include "runtime.h"

enum { MAX_THREADS = 256, WOKEN_BY_EACH = 3, SPIN_NANOSECONDS = 200000, SPINS_PER_LOOK = 64 };

#define OWN_LINE _Alignas(2 * CACHE_LINE)

/* What belongs to one thread. The first seat is the caller's. */
typedef struct {
    OWN_LINE _Atomic uint64_t bounds; /* the first task left in the low half, and the end in the high half */
    OWN_LINE atomic_bool asleep;
    os_mutex mutex;
    os_condition woken;
} seat;

static seat seats[MAX_THREADS];

static struct {
    OWN_LINE _Atomic uint64_t job; /* a serial number, times 2 * MAX_THREADS, plus the job's thread count */
    sg_task task;
    const void *context;
    sg_watch *watch;
    _Atomic int callers_core;
    OWN_LINE _Atomic int64_t unfinished;
    _Atomic int status;
    OWN_LINE atomic_bool busy;
    int seated;
} pool;

static void forget_workers(void) { memset(&pool, 0, sizeof pool); }
__attribute__((constructor)) static void survive_fork(void) { os_at_fork(NULL, NULL, forget_workers); }

INLINE void relax(void) {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

INLINE int width_of(uint64_t job) { return job % (2 * MAX_THREADS); }

/* A worker's last task may take minutes, and only the caller can tell it of Ctrl-C. */
static void doze(seat *own, sg_watch *watch) {
    os_wait_at_most(&own->woken, &own->mutex, POLL_NANOSECONDS);
    os_unlock(&own->mutex);
    sg_should_stop(watch);
    os_lock(&own->mutex);
}

/* Waits until `ready` holds. Whoever makes it hold must then call `wake`. */
INLINE void await(int self, bool (*ready)(int, uint64_t), uint64_t last_job) {
    if (ready(self, last_job)) return;
    for (const int64_t deadline = os_nanoseconds() + SPIN_NANOSECONDS; os_nanoseconds() < deadline;) {
        for (int i = 0; i < SPINS_PER_LOOK; i++, relax())
            if (ready(self, last_job)) return;
        /* If its core is wanted, a worker had better lose it now than in the middle of a task. */
        if (self) os_yield();
    }
    seat *const own = seats + self;
    os_lock(&own->mutex);
    for (own->asleep = true; !ready(self, last_job); own->asleep = true) {
        if (!self && pool.watch) doze(own, pool.watch);
        else os_wait(&own->woken, &own->mutex);
    }
    own->asleep = false;
    os_unlock(&own->mutex);
}

static void wake(seat *sleeper) {
    if (!sleeper->asleep || !atomic_exchange(&sleeper->asleep, false)) return;
    os_lock(&sleeper->mutex); /* it may have looked, and not yet begun to wait */
    os_unlock(&sleeper->mutex);
    os_wake(&sleeper->woken);
}

INLINE bool has_job(int self, uint64_t last_job) {
    const uint64_t job = pool.job;
    return job != last_job && self < width_of(job);
}

INLINE bool is_finished(int self, uint64_t last_job) { return (void)self, (void)last_job, !pool.unfinished; }

/* The index of a task that is now this thread's to do, or -1. */
static int64_t claim(seat *owner, bool from_front) {
    uint64_t bounds = atomic_load_explicit(&owner->bounds, memory_order_relaxed);
    for (;;) {
        const uint32_t first = bounds, end = bounds >> 32;
        if (first >= end) return -1;
        const uint64_t rest = from_front ? bounds + 1 : bounds - ((uint64_t)1 << 32);
        if (atomic_compare_exchange_weak(&owner->bounds, &bounds, rest)) return from_front ? first : end - 1;
    }
}

INLINE int run_task(sg_watch *watch, sg_task task, const void *context, int64_t index) {
    return watch && sg_should_stop(watch) ? SG_INTERRUPTED : task(context, index);
}

static void work(int self, int width) {
    for (int other = self * WOKEN_BY_EACH + 1; other < least(width, (self + 1) * WOKEN_BY_EACH + 1); other++)
        wake(seats + other);

    for (int turn = 0; turn < width && (!turn || pool.unfinished); turn++) {
        int64_t done = 0;
        /* The job is read only after a claim, which holds it in place until `unfinished` is lowered. */
        for (int64_t index; (index = claim(seats + (self + turn) % width, !turn)) >= 0; done++) {
            if (self && !done) sg_set_watch(pool.watch);
            const int status = run_task(pool.watch, pool.task, pool.context, index);
            if (status) pool.status = status;
        }
        if (done && atomic_fetch_sub(&pool.unfinished, done) == done) wake(seats);
    }
    sg_trim_scratch();
}

static void *worker(void *argument) {
    const int self = (int)(intptr_t)argument;
    int avoided = -1;
    for (uint64_t job = 0;;) {
        await(self, has_job, job);
        job = pool.job;
        /* Some schedulers leave a worker that yields on its waker's core for seconds, while another core idles. */
        const int core = pool.callers_core;
        if (core >= 0 && core != avoided && core == os_current_core()) os_avoid_core(avoided = core);
        if (self < width_of(job)) work(self, width_of(job));
    }
    return NULL;
}

/* Starts the threads that are lacking. Returns how many of those wanted there are, with the caller. */
static int fill_seats(int wanted) {
    for (; pool.seated < wanted; pool.seated++) {
        seats[pool.seated] = (seat){.mutex = OS_MUTEX_INIT, .woken = OS_CONDITION_INIT};
        if (pool.seated && !os_start_thread(worker, (void *)(intptr_t)pool.seated)) return pool.seated;
    }
    return wanted;
}

static int run_alone(int64_t count, sg_task task, const void *context) {
    sg_watch *const watch = sg_current_watch();
    int status = SG_OK;
    for (int64_t index = 0; index < count && !status; index++) status = run_task(watch, task, context, index);
    sg_trim_scratch();
    return status;
}

int sg_parallel_for(int64_t count, int threads, sg_task task, const void *context) {
    if (threads < 2 || count < 2 || count > UINT32_MAX || atomic_exchange(&pool.busy, true))
        return run_alone(count, task, context);

    const int width = fill_seats(least(least(threads, MAX_THREADS), count));
    pool.task = task;
    pool.context = context;
    pool.watch = sg_current_watch();
    atomic_store_explicit(&pool.callers_core, os_current_core(), memory_order_relaxed);
    atomic_store_explicit(&pool.status, SG_OK, memory_order_relaxed);
    atomic_store_explicit(&pool.unfinished, count, memory_order_relaxed);
    for (int i = 0; i < width; i++) {
        const uint64_t first = count * i / width, end = count * (i + 1) / width;
        atomic_store_explicit(&seats[i].bounds, end << 32 | first, memory_order_release);
    }
    pool.job = (pool.job / (2 * MAX_THREADS) + 1) * (2 * MAX_THREADS) + width;

    work(0, width);
    await(0, is_finished, 0);
    const int status = pool.status;
    atomic_store_explicit(&pool.busy, false, memory_order_release);
    return status;
}
