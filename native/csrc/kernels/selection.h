/* Gather and scatter. The operands are the indexed array, the array on the other side, and the indices. */
#include "../api_compounds.h"

enum { SELECTION_CHUNK = 512, SELECTION_TASK = 8192, PREFETCHED_BYTES = 2048, SHORT_RUN = 12 };

/* What happens between a place in the array and its partner on the other side. */
typedef void (*meeting)(element *place, element *partner);
INLINE void read_place(element *place, element *out) { *out = *place; }
INLINE void pass_by(element *place, element *partner) { (void)place, (void)partner; }

/* Part of a run. Place i is at array[i * array_step + indices[i * axis.step] * axis.stride]. */
typedef struct {
    element *array, *partner;
    int64_t array_step, partner_step, count;
    const int64_t *indices; /* NULL if none varies along the run */
    sg_index axis;
    int64_t wrap; /* what is added to a negative index */
} stretch;

INLINE bool is_within(int64_t index, int64_t extent) { return (uint64_t)index < (uint64_t)extent; }

INLINE bool lands(int64_t *index, int64_t wrap, int64_t extent) {
    return __builtin_expect(is_within(*index, extent), 1) || is_within(*index += wrap, extent);
}

INLINE bool meet_indexed(stretch r, meeting meet) {
    _Pragma("GCC unroll 4") for (int64_t i = 0; i < r.count; i++) {
        int64_t index = r.indices[i * r.axis.step];
        if (!lands(&index, r.wrap, r.axis.extent)) return false;
        meet(r.array + i * r.array_step + index * r.axis.stride, r.partner + i * r.partner_step);
    }
    return true;
}

/* The usual steps are spelled out, for loops with no multiplications. */
INLINE bool meet_stretch(stretch r, meeting meet) {
    if (r.indices && !r.array_step && r.axis.step == 1 && r.axis.stride == 1) {
        const sg_index axis = {r.axis.extent, 1, 1};
        if (r.partner_step == 1)
            return meet_indexed((stretch){r.array, r.partner, 0, 1, r.count, r.indices, axis, r.wrap}, meet);
        if (meet != read_place && meet != pass_by && !r.partner_step)
            return meet_indexed((stretch){r.array, r.partner, 0, 0, r.count, r.indices, axis, r.wrap}, meet);
    }
    if (r.indices) return meet_indexed(r, meet);
    if (meet == read_place) move_line(r.count, r.partner, r.partner_step, r.array, r.array_step);
    else if (r.array_step == 1 && r.partner_step == 1)
        INDEPENDENT for (int64_t i = 0; i < r.count; i++) meet(r.array + i, r.partner + i);
    else if (r.array_step == 1 && r.partner_step == 0)
        INDEPENDENT for (int64_t i = 0; i < r.count; i++) meet(r.array + i, r.partner);
    else for (int64_t i = 0; i < r.count; i++) meet(r.array + i * r.array_step, r.partner + i * r.partner_step);
    return true;
}

/* Whole runs of one index that are too short to be worth a stretch each, along the innermost axis of the nest. */
INLINE bool meet_short_runs(const sg_selection *given, char *const *operands, const int64_t *offsets, int64_t count,
                            meeting meet) {
    const sg_selection s = *given;
    const sg_index axis = *s.indices;
    const int64_t *strides = s.runs.strides + s.runs.rank - 1, wrap = s.wraps ? axis.extent : 0;
    const int64_t next_array = strides[0], next_partner = strides[s.runs.rank], next_index = strides[2 * s.runs.rank];
    element *array = (element *)operands[0] + offsets[0], *partner = (element *)operands[1] + offsets[1];
    const int64_t *indices = (const int64_t *)operands[2] + offsets[2];
    if (!next_index && next_array && count > s.length) { /* the same few columns of every row */
        for (int64_t i = 0; i < s.length; i++) {
            int64_t index = indices[i * axis.step];
            if (!lands(&index, wrap, axis.extent)) return false;
            element *const column = array + i * s.array_step + index * axis.stride;
            _Pragma("GCC unroll 4") for (int64_t row = 0; row < count; row++) {
                STAY_SCALAR;
                meet(column + row * next_array, partner + i * s.partner_step + row * next_partner);
            }
        }
        return true;
    }
    for (; count; count--, array += next_array, partner += next_partner, indices += next_index)
        for (int64_t i = 0; i < s.length; i++) {
            STAY_SCALAR;
            int64_t index = indices[i * axis.step];
            if (!lands(&index, wrap, axis.extent)) return false;
            meet(array + i * s.array_step + index * axis.stride, partner + i * s.partner_step);
        }
    return true;
}

INLINE int64_t checked(int64_t given, int64_t wrap, int64_t extent, uint64_t *bad) {
    const int64_t index = given + (given >> 63 & wrap);
    *bad |= (uint64_t)(index | (extent - 1 - index)) >> 63;
    return index;
}

/* Checks the indices of a stretch and adds them up in `shifts`, as the one index of an endless axis. A negative
 * stride is walked from its far end, so that no shift is negative. */
static bool merge_indices(const sg_selection *s, char *const *operands, const int64_t *offsets, int64_t done,
                          stretch *r, int64_t *shifts) {
    const int64_t count = r->count = least(r->count, SELECTION_CHUNK);
    uint64_t bad = 0;
    memset(shifts, 0, count * sizeof *shifts);
    for (int which = 0; which < s->index_count; which++) {
        const sg_index axis = s->indices[which];
        const int64_t *indices = (const int64_t *)operands[2 + which] + offsets[2 + which] + done * axis.step;
        const int64_t wrap = s->wraps ? axis.extent : 0, lowest = least(0, (axis.extent - 1) * axis.stride);
        if (!axis.step) continue;
        r->array += lowest;
        if (axis.step == 1) {
            for (int64_t i = 0; i < count; i++)
                shifts[i] += checked(indices[i], wrap, axis.extent, &bad) * axis.stride - lowest;
            continue;
        }
        for (int64_t i = 0; i < count; i++) {
            STAY_SCALAR;
            shifts[i] += checked(indices[i * axis.step], wrap, axis.extent, &bad) * axis.stride - lowest;
        }
    }
    r->indices = shifts, r->axis = (sg_index){INT64_MAX, 1, 1};
    return !bad;
}

/* A short line that is about to be visited all over, in no order that the CPU could foresee. */
INLINE void prefetch_next_line(const sg_selection *s, const stretch *r) {
    if (!s->runs.rank || r->axis.stride != 1 || r->axis.extent > least(4 * r->count, SELECTION_TASK)) return;
    const uintptr_t next = (uintptr_t)r->array + s->runs.strides[s->runs.rank - 1] * ELEMENT_BYTES;
    for (int64_t i = 0; i < r->axis.extent * ELEMENT_BYTES; i += CACHE_LINE) __builtin_prefetch((void *)(next + i));
}

/* The start of the row that the next run picks, if one index does that. The CPU follows on by itself. */
INLINE void prefetch_next_row(const sg_selection *s, char *const *operands, int64_t run) {
    if (s->index_count > 1 || s->array_step != 1 || run + 1 >= s->runs.size) return;
    int64_t offsets[3];
    locate(&s->runs, run + 1, 3, offsets);
    const uint64_t index = ((const int64_t *)operands[2])[offsets[2]];
    const uintptr_t next = (uintptr_t)operands[0] + (offsets[0] + index * s->indices->stride) * ELEMENT_BYTES;
    for (int64_t i = 0; i < least(s->length * ELEMENT_BYTES, PREFETCHED_BYTES); i += CACHE_LINE)
        __builtin_prefetch((void *)(next + i));
}

/* A task is whole slabs, which no two tasks write to the same places from. */
INLINE int64_t selection_task_size(const sg_selection *s) { return round_up(SELECTION_TASK, s->slab); }
INLINE int64_t selection_tasks(const sg_selection *s) {
    return pieces(s->runs.size * s->length, selection_task_size(s));
}

/* Visits a task's elements of the selection, in row-major order. */
INLINE int select_range(const sg_job *job, int64_t task, meeting meet) {
    const sg_selection *s = job->params;
    char *const *operands = job->operands;
    int64_t offsets[SG_MAX_OPERANDS], shifts[SELECTION_CHUNK], first = task * selection_task_size(s);
    const int64_t end = least(first + selection_task_size(s), s->runs.size * s->length);
    for (int64_t run = first / s->length, done = first % s->length; first < end;) {
        locate(&s->runs, run, 2 + s->index_count, offsets);
        if (s->length <= SHORT_RUN && s->index_count == 1 && !done && end - first >= s->length) {
            const int64_t extent = s->runs.extents[s->runs.rank - 1];
            const int64_t count = least(extent - run % extent, (end - first) / s->length);
            if (!meet_short_runs(s, operands, offsets, count, meet)) return SG_BAD_INDEX;
            run += count, first += count * s->length;
            continue;
        }
        stretch r = {.array = (element *)operands[0] + offsets[0] + done * s->array_step,
                     .partner = (element *)operands[1] + offsets[1] + done * s->partner_step,
                     .array_step = s->array_step,
                     .partner_step = s->partner_step,
                     .count = least(s->length - done, end - first)};
        uint64_t bad = 0;
        int varying = 0;
        for (int which = 0; which < s->index_count; which++) {
            const sg_index axis = s->indices[which];
            const int64_t *indices = (const int64_t *)operands[2 + which] + offsets[2 + which] + done * axis.step;
            const int64_t wrap = s->wraps ? axis.extent : 0;
            if (axis.step) r.indices = indices, r.axis = axis, r.wrap = wrap, varying++;
            else r.array += checked(*indices, wrap, axis.extent, &bad) * axis.stride;
        }
        if (!varying) prefetch_next_row(s, operands, run);
        if (varying == 1) prefetch_next_line(s, &r);
        if (bad || (varying > 1 && !merge_indices(s, operands, offsets, done, &r, shifts)) || !meet_stretch(r, meet))
            return SG_BAD_INDEX;
        first += r.count;
        if ((done += r.count) == s->length) run++, done = 0;
    }
    return SG_OK;
}

static int check_task(const void *job, int64_t task) { return select_range(job, task, pass_by); }

#define SELECTION(name, meet)                                                                                          \
    static int name##_task(const void *job, int64_t task) { return select_range(job, task, meet); }                    \
    static int name(const void *params, char *const *operands, int threads) {                                          \
        const sg_selection *s = params;                                                                                \
        if (s->checks_first && sg_run_tasks(selection_tasks(s), threads, check_task, s, operands))                     \
            return SG_BAD_INDEX;                                                                                       \
        return sg_run_tasks(selection_tasks(s), threads, name##_task, s, operands);                                    \
    }

#define SCATTER(name, combine)                                                                                         \
    INLINE void name##_one(element *place, element *value) { *place = combine(*place, *value); }                       \
    SELECTION(name, name##_one)

SCATTER(scatter_add, sum_of)
SCATTER(scatter_multiply, product_of)
SCATTER(scatter_maximum, greater_of)
SCATTER(scatter_minimum, lesser_of)

#if IS_FLOAT
INLINE void multiply_pairs(element *z, element *w) {
    const element real = z[0] * w[0] - z[1] * w[1];
    z[1] = z[0] * w[1] + z[1] * w[0], z[0] = real;
}
SELECTION(scatter_complex_multiply, multiply_pairs)
#define KIND_SELECTION_ENTRIES ENTRY(scatter_complex_multiply)

#elif !IS_SIGNED /* these only move bits, and so serve every dtype of their width */
INLINE element second_of(element a, element b) { return (void)a, b; }
SCATTER(scatter_set, second_of)
SELECTION(read_selection, read_place)

/* Its operands are the array, the indices and the result. */
static int gather_elements(const void *params, char *const *operands, int threads) {
    const int count = ((const sg_selection *)params)->index_count;
    char *arranged[SG_MAX_OPERANDS];
    arranged[0] = operands[0], arranged[1] = operands[1 + count];
    memcpy(arranged + 2, operands + 1, count * sizeof *operands);
    return read_selection(params, arranged, threads);
}

/* The chosen elements of `x`, or without it their positions. Each is written, and the next one replaces it unless it
 * was chosen, so there is no branch to mispredict. Outsiders can change a mask after it was counted, and zeros then
 * stand for what is missing. */
INLINE void keep_chosen(sg_compress p, element *out, const element *x, const uint8_t *mask, bool positions) {
    int64_t found = 0, i = 0;
#ifdef HAS_MASKS
    for (; p.step == 1 && i + LANES <= p.length && found + LANES <= p.count; i += LANES) {
        const vec some = positions ? (vec)LANE_NUMBERS + (element)i : load(x + i);
        found += store_chosen(out + found, lanes_of(mask + i), some);
    }
#endif
    for (uint64_t eight = 1; i < p.length && found < p.count; eight = 1) {
        const int64_t end = least(i + 8, p.length);
        if (end == i + 8) memcpy(&eight, mask + i, 8);
        for (; eight && i < end && found < p.count; i++)
            out[found] = positions ? (element)i : x[i * p.step], found += mask[i] != 0;
        i = end;
    }
    memset(out + found, 0, (p.count - found) * sizeof *out);
}

static int compress(const void *params, char *const *operands, int threads) {
    const sg_compress *p = params;
    keep_chosen(*p, (element *)operands[2], (const element *)operands[0], (const uint8_t *)operands[1], false);
    return (void)threads, SG_OK;
}

static int true_positions(const void *params, char *const *operands, int threads) {
    keep_chosen(*(const sg_compress *)params, (element *)operands[1], NULL, (const uint8_t *)operands[0], true);
    return (void)threads, SG_OK;
}
#define KIND_SELECTION_ENTRIES ENTRY(scatter_set) ENTRY(gather_elements) ENTRY(compress) ENTRY(true_positions)

#else
#define KIND_SELECTION_ENTRIES
#endif

#define SELECTION_ENTRIES                                                                                              \
    ENTRY(scatter_add) ENTRY(scatter_multiply) ENTRY(scatter_maximum) ENTRY(scatter_minimum) KIND_SELECTION_ENTRIES
