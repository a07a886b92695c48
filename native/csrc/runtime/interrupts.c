/* Polling for Ctrl-C. No signal handler is installed here, so whichever Python has decides what a signal means. */
#include "os.h"
#include "runtime.h"

static _Thread_local sg_watch *current;

/* Its address tells the threads apart. */
#define THIS_THREAD ((const void *)&current)

sg_watch sg_new_watch(sg_poll poll) {
    return (sg_watch){poll, THIS_THREAD, os_nanoseconds() + POLL_NANOSECONDS, false};
}

sg_watch *sg_current_watch(void) { return current; }
void sg_set_watch(sg_watch *watch) { current = watch; }

bool sg_should_stop(sg_watch *watch) {
    if (watch->stopped || watch->owner != THIS_THREAD || os_nanoseconds() < watch->next_poll) return watch->stopped;
    sg_watch *const outer = current; /* a handler may run ops of its own */
    current = NULL;
    watch->stopped = sg_with_other_scratch(watch->poll);
    current = outer;
    watch->next_poll = os_nanoseconds() + POLL_NANOSECONDS;
    return watch->stopped;
}

bool sg_interrupted(void) { return current && sg_should_stop(current); }
