/* Evenly spaced numbers. Each is worked out in 64 bits from its own position, so no error builds up. */
#include "../api_compounds.h"

#if IS_FLOAT
typedef double term;
#else
typedef int64_t term;
#endif

enum { PROGRESSION_TASK = 16384 };

INLINE void fill_terms(element *out, int count, term origin, term steps, term step) {
    for (int i = 0; i < count; i++) out[i] = origin + (steps + i) * step;
}

static int progression_task(const void *context, int64_t task) {
    const sg_job *job = context;
    const sg_progression p = *(const sg_progression *)job->params;
    const term *const *given = (const term *const *)job->operands;
    const int64_t end = least((task + 1) * PROGRESSION_TASK, p.count);
    for (int64_t first = task * PROGRESSION_TASK, stop; first < end; first = stop) {
        const bool late = first >= p.turn;
        stop = late ? end : least(end, p.turn);
        fill_terms((element *)job->operands[p.inputs] + first, stop - first, *given[late ? 2 : 0],
                   late ? first - p.intervals : first, *given[1]);
    }
    return SG_OK;
}

static int progression(const void *params, char *const *operands, int threads) {
    const sg_progression *p = params;
    return sg_run_tasks(pieces(p->count, PROGRESSION_TASK), threads, progression_task, p, operands);
}

static int iota_task(const void *context, int64_t task) {
    const sg_job *job = context;
    const int64_t first = task * PROGRESSION_TASK, count = ((const sg_progression *)job->params)->count;
    fill_terms((element *)job->operands[0] + first, least(PROGRESSION_TASK, count - first), 0, first, 1);
    return SG_OK;
}

static int iota(const void *params, char *const *operands, int threads) {
    const sg_progression *p = params;
    return sg_run_tasks(pieces(p->count, PROGRESSION_TASK), threads, iota_task, p, operands);
}

#define PROGRESSION_ENTRIES ENTRY(progression) ENTRY(iota)
