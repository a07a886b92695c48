/* The operating system: first Windows, and then Linux, macOS and other POSIX systems. */
#define _GNU_SOURCE
#include "os.h"

#include <stdlib.h>

#include "runtime.h"

enum { MAPPED_FROM = 256 << 10, STACK_BYTES = 4 << 20 }; /* musl's default stack is only 128 KiB */

static void (*_Atomic exit_callback)(void *);

#ifdef _WIN32
#include <malloc.h>
#include <windows.h>

void os_lock(os_mutex *mutex) { AcquireSRWLockExclusive((SRWLOCK *)mutex); }
void os_unlock(os_mutex *mutex) { ReleaseSRWLockExclusive((SRWLOCK *)mutex); }
void os_wake(os_condition *condition) { WakeConditionVariable((CONDITION_VARIABLE *)condition); }
void os_yield(void) { SwitchToThread(); }

void os_wait(os_condition *condition, os_mutex *mutex) {
    SleepConditionVariableSRW((CONDITION_VARIABLE *)condition, (SRWLOCK *)mutex, INFINITE, 0);
}

void os_wait_at_most(os_condition *condition, os_mutex *mutex, int64_t nanoseconds) {
    SleepConditionVariableSRW((CONDITION_VARIABLE *)condition, (SRWLOCK *)mutex, nanoseconds / 1000000, 0);
}

void os_at_fork(void (*before)(void), void (*in_parent)(void), void (*in_child)(void)) {
    (void)before, (void)in_parent, (void)in_child; /* there is no fork */
}

typedef struct {
    void *(*main)(void *);
    void *argument;
} thread_start;

static DWORD WINAPI run_thread(void *given) {
    const thread_start start = *(thread_start *)given;
    free(given);
    start.main(start.argument);
    return 0;
}

bool os_start_thread(void *(*main)(void *), void *argument) {
    thread_start *start = malloc(sizeof *start);
    if (!start) return false;
    *start = (thread_start){main, argument};
    const HANDLE thread = CreateThread(NULL, STACK_BYTES, run_thread, start, STACK_SIZE_PARAM_IS_A_RESERVATION, NULL);
    if (thread) CloseHandle(thread);
    else free(start);
    return thread != NULL;
}

static DWORD exit_key;

static void WINAPI on_thread_exit(void *value) {
    if (value) exit_callback(value);
}

static BOOL WINAPI create_exit_key(INIT_ONCE *once, void *parameter, void **context) {
    (void)once, (void)parameter, (void)context;
    exit_key = FlsAlloc(on_thread_exit);
    return TRUE;
}

void os_at_thread_exit(void (*callback)(void *), void *value) {
    static INIT_ONCE once = INIT_ONCE_STATIC_INIT;
    exit_callback = callback;
    InitOnceExecuteOnce(&once, create_exit_key, NULL, NULL);
    if (exit_key != FLS_OUT_OF_INDEXES) FlsSetValue(exit_key, value);
}

int64_t os_nanoseconds(void) {
    LARGE_INTEGER ticks, per_second;
    QueryPerformanceCounter(&ticks);
    QueryPerformanceFrequency(&per_second);
    return (int64_t)(ticks.QuadPart * (1e9 / per_second.QuadPart));
}

bool os_has_neon_dot_product(void) {
    enum { ARM_V82_DP_INSTRUCTIONS = 43 }; /* older headers lack its name */
    return IsProcessorFeaturePresent(ARM_V82_DP_INSTRUCTIONS);
}

int sg_affinity(void) {
    /* A mask covers one group of up to 64 processors, so it says something only if it leaves some out. */
    DWORD_PTR allowed, present;
    if (GetProcessAffinityMask(GetCurrentProcess(), &allowed, &present) && allowed != present)
        return __builtin_popcountll(allowed);
    return (int)greatest(1, GetActiveProcessorCount(ALL_PROCESSOR_GROUPS));
}

void *os_allocate(size_t bytes) {
    if (bytes < MAPPED_FROM) return _aligned_malloc(bytes, CACHE_LINE);
    return VirtualAlloc(NULL, bytes, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE);
}

void os_free(void *block, size_t bytes) {
    if (bytes < MAPPED_FROM) _aligned_free(block);
    else VirtualFree(block, 0, MEM_RELEASE);
}

#else
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>
#ifdef __linux__
#include <sys/auxv.h>
#endif

enum { HUGE_PAGE = 2 << 20 };

void os_lock(os_mutex *mutex) { pthread_mutex_lock(mutex); }
void os_unlock(os_mutex *mutex) { pthread_mutex_unlock(mutex); }
void os_wait(os_condition *condition, os_mutex *mutex) { pthread_cond_wait(condition, mutex); }
void os_wake(os_condition *condition) { pthread_cond_signal(condition); }
void os_yield(void) { sched_yield(); }

void os_wait_at_most(os_condition *condition, os_mutex *mutex, int64_t nanoseconds) {
    struct timespec end;
    clock_gettime(CLOCK_REALTIME, &end); /* the one clock that conditions have on every system */
    nanoseconds += end.tv_nsec;
    end.tv_sec += nanoseconds / 1000000000, end.tv_nsec = nanoseconds % 1000000000;
    pthread_cond_timedwait(condition, mutex, &end);
}

void os_at_fork(void (*before)(void), void (*in_parent)(void), void (*in_child)(void)) {
    pthread_atfork(before, in_parent, in_child);
}

bool os_start_thread(void *(*main)(void *), void *argument) {
    /* The thread inherits this mask, which leaves signals to Python's own threads. */
    sigset_t all, previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    pthread_t thread;
    const bool started = pthread_create(&thread, &attributes, main, argument) == 0;
    pthread_attr_destroy(&attributes);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    if (started) pthread_detach(thread);
    return started;
}

static pthread_key_t exit_key;
static bool has_exit_key;
static void create_exit_key(void) { has_exit_key = pthread_key_create(&exit_key, exit_callback) == 0; }

void os_at_thread_exit(void (*callback)(void *), void *value) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    exit_callback = callback;
    pthread_once(&once, create_exit_key);
    if (has_exit_key) pthread_setspecific(exit_key, value);
}

int64_t os_nanoseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

bool os_has_neon_dot_product(void) {
#if defined(__aarch64__) && defined(__linux__)
    return getauxval(AT_HWCAP) & HWCAP_ASIMDDP;
#elif defined(__aarch64__) && defined(__APPLE__)
    return true; /* as every Mac with an Arm CPU has it */
#else
    return false;
#endif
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
#endif

#ifdef __linux__
int os_current_core(void) { return sched_getcpu(); }

void os_avoid_core(int core) {
    cpu_set_t allowed;
    if (core >= CPU_SETSIZE || sched_getaffinity(getpid(), sizeof allowed, &allowed)) return;
    CPU_CLR(core, &allowed);
    if (CPU_COUNT(&allowed)) sched_setaffinity(0, sizeof allowed, &allowed);
}
#else
int os_current_core(void) { return -1; }
void os_avoid_core(int core) { (void)core; }
#endif
