/* Tensor memory. Freed blocks are kept for reuse, since faulting in fresh pages costs more than most ops.
 *
 * The cache is bounded in entries and in bytes, and it may not raise the process's peak by much: before new
 * memory is taken, old blocks go back to the system until the total is near the most that was ever in use. */
#include "os.h"
#include "runtime.h"

#ifndef __has_feature
#define __has_feature(name) 0
#endif

typedef struct {
    char *start;
    size_t bytes;
} block;

#if defined(__SANITIZE_ADDRESS__) || __has_feature(address_sanitizer)
/* Reuse and slack would hide faults from AddressSanitizer, so there every block is new and of the exact size. */
#include <stdlib.h>

static const bool REUSES = false;

char *sg_allocate(size_t bytes) {
    void *start;
    return posix_memalign(&start, CACHE_LINE, bytes) ? NULL : start;
}

void sg_release(char *address) { free(address); }
size_t sg_cached_bytes(void) { return 0; }
void sg_limit_cache(size_t bytes) { (void)bytes; }

#else
enum { MAX_CACHED_BLOCKS = 256, HEADER = CACHE_LINE };
static const size_t LEAST_SLACK = (size_t)16 << 20;
static const bool REUSES = true;

static os_mutex mutex = OS_MUTEX_INIT;
static block cached[MAX_CACHED_BLOCKS]; /* from the oldest to the newest */
static int cached_count;
static size_t most_cached_bytes = (size_t)512 << 20, cached_bytes, live_bytes, peak_bytes;

static void lock(void) { os_lock(&mutex); }
static void unlock(void) { os_unlock(&mutex); }
__attribute__((constructor)) static void survive_fork(void) { os_at_fork(lock, unlock, unlock); }

static block take(int index) {
    const block taken = cached[index];
    memmove(cached + index, cached + index + 1, (--cached_count - index) * sizeof(block));
    cached_bytes -= taken.bytes;
    return taken;
}

static void shrink_cache(size_t bytes, int count) {
    while (cached_bytes > bytes || cached_count > count) {
        const block oldest = take(0);
        os_free(oldest.start, oldest.bytes);
    }
}

static block find_or_make(size_t bytes) {
    for (int i = cached_count - 1; i >= 0; i--) /* the newest is the likeliest to be in the CPU's caches */
        if (cached[i].bytes >= bytes && cached[i].bytes - bytes <= bytes / 4) return take(i);

    const size_t in_use = live_bytes + bytes, peak = in_use > peak_bytes ? in_use : peak_bytes;
    shrink_cache(peak - in_use + (peak / 2 > LEAST_SLACK ? peak / 2 : LEAST_SLACK), MAX_CACHED_BLOCKS);
    char *start = os_allocate(bytes);
    if (!start) {
        shrink_cache(0, 0);
        start = os_allocate(bytes);
    }
    return (block){start, bytes};
}

char *sg_allocate(size_t bytes) {
    if (bytes > SIZE_MAX / 2) return NULL;
    lock();
    const block found = find_or_make(round_up(bytes + HEADER, CACHE_LINE));
    if (found.start && (live_bytes += found.bytes) > peak_bytes) peak_bytes = live_bytes;
    unlock();
    if (!found.start) return NULL;
    *(size_t *)found.start = found.bytes;
    return found.start + HEADER;
}

void sg_release(char *address) {
    if (!address) return;
    const block freed = {address - HEADER, *(size_t *)(address - HEADER)};
    lock();
    live_bytes -= freed.bytes;
    if (freed.bytes > most_cached_bytes) {
        os_free(freed.start, freed.bytes);
    } else {
        shrink_cache(most_cached_bytes - freed.bytes, MAX_CACHED_BLOCKS - 1);
        cached[cached_count++] = freed;
        cached_bytes += freed.bytes;
    }
    unlock();
}

size_t sg_cached_bytes(void) {
    lock();
    const size_t bytes = cached_bytes;
    unlock();
    return bytes;
}

void sg_limit_cache(size_t bytes) {
    lock();
    if (bytes < most_cached_bytes) most_cached_bytes = bytes;
    unlock();
}
#endif

int sg_reuses_memory(void) { return REUSES; }

static const size_t KEPT_SCRATCH = (size_t)4 << 20;
static _Thread_local block scratch;

static void release_scratch(void *start) { sg_release(start); }

static void replace_scratch(char *start, size_t bytes) {
    scratch = (block){start, start ? bytes : 0};
    os_at_thread_exit(release_scratch, start);
}

void *sg_scratch(size_t bytes) {
    if (bytes > scratch.bytes || !scratch.start || !REUSES) {
        sg_release(scratch.start);
        replace_scratch(sg_allocate(bytes), bytes);
    }
    return scratch.start;
}

void sg_trim_scratch(void) {
    if (scratch.bytes <= (REUSES ? KEPT_SCRATCH : 0)) return;
    sg_release(scratch.start);
    replace_scratch(NULL, 0);
}

int sg_with_other_scratch(int (*function)(void)) {
    const block own = scratch;
    replace_scratch(NULL, 0);
    const int result = function();
    sg_release(scratch.start);
    replace_scratch(own.start, own.bytes);
    return result;
}
