#define _GNU_SOURCE
#include "os.h"

#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "runtime.h"

enum { MAPPED_FROM = 256 << 10, HUGE_PAGE = 2 << 20 };

void os_lock(os_mutex *mutex) { pthread_mutex_lock(mutex); }
void os_unlock(os_mutex *mutex) { pthread_mutex_unlock(mutex); }
void os_wait(os_condition *condition, os_mutex *mutex) { pthread_cond_wait(condition, mutex); }
void os_wake_all(os_condition *condition) { pthread_cond_broadcast(condition); }
void os_yield(void) { sched_yield(); }

void os_at_fork(void (*before)(void), void (*in_parent)(void), void (*in_child)(void)) {
    pthread_atfork(before, in_parent, in_child);
}

bool os_start_thread(void *(*main)(void *), void *argument) {
    /* The thread inherits this mask, which leaves signals to Python's own threads. */
    sigset_t all, previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    pthread_t thread;
    const bool started = pthread_create(&thread, NULL, main, argument) == 0;
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    if (started) pthread_detach(thread);
    return started;
}

static pthread_key_t exit_key;
static void (*_Atomic exit_callback)(void *);
static void create_exit_key(void) { pthread_key_create(&exit_key, exit_callback); }

void os_at_thread_exit(void (*callback)(void *)) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    exit_callback = callback;
    pthread_once(&once, create_exit_key);
    pthread_setspecific(exit_key, &exit_key);
}

int64_t os_nanoseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

int sg_affinity(void) {
#ifdef __linux__
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) return CPU_COUNT(&allowed);
#endif
    return (int)greatest(1, sysconf(_SC_NPROCESSORS_ONLN));
}

void *os_allocate(size_t bytes) {
    if (bytes < MAPPED_FROM) {
        void *block;
        return posix_memalign(&block, CACHE_LINE, bytes) ? NULL : block;
    }
    /* Huge pages need an aligned address, so map some slack and give back what is not used. */
    const size_t length = round_up(bytes, sysconf(_SC_PAGESIZE)), slack = bytes < HUGE_PAGE ? 0 : HUGE_PAGE;
    char *mapped = mmap(NULL, length + slack, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapped == MAP_FAILED) return NULL;
    if (!slack) return mapped;
    const size_t before = -(uintptr_t)mapped % HUGE_PAGE;
    if (before) munmap(mapped, before);
    munmap(mapped + before + length, slack - before);
#ifdef MADV_HUGEPAGE
    madvise(mapped + before, length, MADV_HUGEPAGE);
#endif
    return mapped + before;
}

void os_free(void *block, size_t bytes) {
    if (bytes < MAPPED_FROM) free(block);
    else munmap(block, bytes);
}
