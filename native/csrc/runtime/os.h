/* Every call to the operating system goes through here. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef _WIN32
typedef struct {
    void *state;
} os_mutex, os_condition; /* an SRWLOCK and a CONDITION_VARIABLE, without the macros of windows.h */
#define OS_MUTEX_INIT {NULL}
#define OS_CONDITION_INIT {NULL}
#else
#include <pthread.h>
typedef pthread_mutex_t os_mutex;
typedef pthread_cond_t os_condition;
#define OS_MUTEX_INIT PTHREAD_MUTEX_INITIALIZER
#define OS_CONDITION_INIT PTHREAD_COND_INITIALIZER
#endif

void os_lock(os_mutex *mutex);
void os_unlock(os_mutex *mutex);
void os_wait(os_condition *condition, os_mutex *mutex);
void os_wait_at_most(os_condition *condition, os_mutex *mutex, int64_t nanoseconds);
void os_wake(os_condition *condition);

bool os_start_thread(void *(*main)(void *), void *argument);
void os_at_fork(void (*before)(void), void (*in_parent)(void), void (*in_child)(void));
void os_yield(void);
int os_current_core(void);    /* or -1 where the system does not say */
void os_avoid_core(int core); /* moves this thread to the process's other cores, if it has any */
int64_t os_nanoseconds(void);
bool os_has_neon_dot_product(void);

/* Calls back with the thread's latest value, unless that is NULL. One callback serves the whole process. */
void os_at_thread_exit(void (*callback)(void *), void *value);

/* Memory that is aligned to a cache line. Large blocks go straight back to the system when freed. */
void *os_allocate(size_t bytes);
void os_free(void *block, size_t bytes);
