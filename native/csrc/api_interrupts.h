/* Stopping a long call. Now and then, the thread that made it lets Python run its signal handlers. */
#pragma once
#include "api.h"

enum { SG_INTERRUPTED = -1 };

/* Runs the handlers of any signals that have come, and says whether one of them raised. */
typedef int (*sg_poll)(void);

#if 0 /* cffi reads this, and defines it */
extern "Python" int sg_python_poll(void);
#endif

/* Like `sg_run`. After SG_INTERRUPTED, the outputs hold anything. */
int sg_run_watched(sg_poll poll, const sg_step *step, int count, char *const *bases, const int64_t *offsets);
