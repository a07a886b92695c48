/* Padding, a row of the dense result at a time. The operands are the array, any constant, and the result. */
#include "../api_compounds.h"

/* Where a position on or near an axis takes its value from, or -1 for the constant. */
INLINE int64_t shown_at(int64_t at, int64_t extent, int mode) {
    if (is_within(at, extent)) return at;
    switch (mode) {
    case SG_EDGE: return at < 0 ? 0 : extent - 1;
    case SG_WRAP: return at < 0 ? at + extent : at - extent;
    case SG_REFLECT: return at < 0 ? -at : 2 * extent - 2 - at;
    case SG_SYMMETRIC: return at < 0 ? -1 - at : 2 * extent - 1 - at;
    default: return -1;
    }
}

INLINE int64_t padded_rows_per_task(const sg_borders *p) { return pieces(LINE_TASK, p->axes[p->rank - 1].padded); }

static int borders_task(const void *context, int64_t task) {
    const sg_job *job = context;
    const sg_borders p = *(const sg_borders *)job->params;
    const sg_padded_axis last = p.axes[p.rank - 1];
    const element constant = p.mode == SG_CONSTANT ? *(const element *)job->operands[1] : 0;
    const int64_t first = task * padded_rows_per_task(&p);
    element *to = (element *)job->operands[p.mode == SG_CONSTANT ? 2 : 1] + first * last.padded;

    int64_t place[SG_MAX_OPERANDS];
    for (int64_t axis = p.rank - 2, row = first; axis >= 0; row /= p.axes[axis--].padded)
        place[axis] = row % p.axes[axis].padded;
    for (int64_t left = least(padded_rows_per_task(&p), p.rows - first); left; left--, to += last.padded) {
        const element *from = (const element *)job->operands[0];
        bool is_constant = false;
        for (int axis = 0; axis < p.rank - 1; axis++) {
            const int64_t source = shown_at(place[axis] - p.axes[axis].before, p.axes[axis].extent, p.mode);
            if (source < 0) is_constant = true;
            else from += source * p.axes[axis].stride;
        }
        for (int axis = p.rank - 2; axis >= 0 && ++place[axis] == p.axes[axis].padded; axis--) place[axis] = 0;

        if (is_constant) {
            move_line(last.padded, to, 1, &constant, 0);
            continue;
        }
        move_line(last.extent, to + last.before, 1, from, 1);
        for (int64_t i = 0; i < last.padded - last.extent; i++) {
            const int64_t at = i < last.before ? i : i + last.extent;
            const int64_t source = shown_at(at - last.before, last.extent, p.mode);
            to[at] = source < 0 ? constant : from[source];
        }
    }
    return SG_OK;
}

static int borders(const void *params, char *const *operands, int threads) {
    const sg_borders *p = params;
    return sg_run_tasks(pieces(p->rows, padded_rows_per_task(p)), threads, borders_task, p, operands);
}

#define BORDER_ENTRIES ENTRY(borders)
