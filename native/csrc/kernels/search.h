/* Binary search in sorted lines, where NaN comes last. The operands are the lines, the values and the result. */
#include "../api_compounds.h"

enum { SEARCH_TASK = 2048, SEARCHES_AT_ONCE = 32 };

INLINE bool sorts_before(element a, element b) { return !(a >= b) & !is_nan(a); }

/* Several searches take each step together and without branches, so that their loads overlap. */
static void search_line(int64_t *out, const element *values, int64_t count, const element *line, int64_t length,
                        bool right) {
    for (int64_t first = 0; first < count; first += SEARCHES_AT_ONCE) {
        const int64_t end = least(count, first + SEARCHES_AT_ONCE);
        for (int64_t i = first; i < end; i++) out[i] = 0;
        for (int64_t left = length; left;) { /* each answer lies within `left` places after `out` */
            const int64_t step = (left + 1) / 2;
            left -= step;
            for (int64_t i = first; i < end; i++) {
                STAY_SCALAR;
                const element met = line[out[i] + left];
                out[i] += step & -(int64_t)(right ? !sorts_before(values[i], met) : sorts_before(met, values[i]));
            }
        }
    }
}

static int search_task(const void *context, int64_t task) {
    const sg_job *job = context;
    const sg_search p = *(const sg_search *)job->params;
    const int64_t end = least((task + 1) * SEARCH_TASK, p.lines * p.values);
    for (int64_t first = task * SEARCH_TASK, count; first < end; first += count) {
        count = least(p.values - first % p.values, end - first);
        search_line((int64_t *)job->operands[2] + first, (const element *)job->operands[1] + first, count,
                    (const element *)job->operands[0] + first / p.values * p.length, p.length, p.right);
    }
    return SG_OK;
}

static int searchsorted(const void *params, char *const *operands, int threads) {
    const sg_search *p = params;
    return sg_run_tasks(pieces(p->lines * p->values, SEARCH_TASK), threads, search_task, p, operands);
}

#define SEARCH_ENTRIES ENTRY(searchsorted)
