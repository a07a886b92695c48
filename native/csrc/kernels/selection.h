/* Gather and scatter. The operands are the indexed array, the array on the other side, and the indices. */

enum { SELECTION_CHUNK = 512, SELECTION_TASK = 8192 };

/* The places in the array of part of a run: `first` plus, if `varies`, each of `shifts`. */
typedef struct {
    int64_t first, partner, shifts[SELECTION_CHUNK];
    bool varies;
} places;

INLINE int64_t checked(int64_t given, int64_t wrap, int64_t extent, uint64_t *bad) {
    const int64_t index = given + (given >> 63 & wrap);
    *bad |= (uint64_t)(index | (extent - 1 - index)) >> 63;
    return index;
}

static bool resolve(const sg_selection *s, char *const *operands, const int64_t *offsets, int64_t done, int64_t count,
                    places *found) {
    found->first = offsets[0] + done * s->array_step;
    found->partner = offsets[1] + done * s->partner_step;
    found->varies = false;
    uint64_t bad = 0;
    for (int which = 0; which < s->index_count; which++) {
        const sg_index axis = s->indices[which];
        const int64_t *indices = (const int64_t *)operands[2 + which] + offsets[2 + which] + done * axis.step;
        const int64_t wrap = s->wraps ? axis.extent : 0;
        if (!axis.step) {
            found->first += checked(*indices, wrap, axis.extent, &bad) * axis.stride;
            continue;
        }
        int64_t gathered[SELECTION_CHUNK], *shifts = found->shifts;
        if (axis.step != 1) {
            for (int64_t i = 0; i < count; i++) gathered[i] = indices[i * axis.step];
            indices = gathered;
        }
        const int64_t step = s->array_step;
        if (found->varies)
            INDEPENDENT for (int64_t i = 0; i < count; i++)
                shifts[i] += checked(indices[i], wrap, axis.extent, &bad) * axis.stride;
        else
            INDEPENDENT for (int64_t i = 0; i < count; i++)
                shifts[i] = checked(indices[i], wrap, axis.extent, &bad) * axis.stride + i * step;
        found->varies = true;
    }
    return !bad;
}

/* Visits elements `first` to `end` of the selection, in row-major order. */
INLINE int select_range(const sg_selection *s, char *const *operands, int64_t first, int64_t end,
                        void (*visit)(const sg_selection *, element *, element *, const places *, int64_t)) {
    places found;
    int64_t offsets[SG_MAX_OPERANDS];
    for (int64_t run = first / s->length, done = first % s->length; first < end; run++, done = 0) {
        locate(&s->runs, run, 2 + s->index_count, offsets);
        for (int64_t count; (count = least(least(SELECTION_CHUNK, s->length - done), end - first)) > 0;
             done += count, first += count) {
            if (!resolve(s, operands, offsets, done, count, &found)) return SG_BAD_INDEX;
            if (visit)
                visit(s, (element *)operands[0] + found.first, (element *)operands[1] + found.partner, &found, count);
        }
    }
    return SG_OK;
}

INLINE void read_places(const sg_selection *s, element *array, element *out, const places *found, int64_t count) {
    const int64_t step = s->partner_step;
    if (!found->varies) move_line(count, out, step, array, s->array_step);
    else if (step == 1) INDEPENDENT for (int64_t i = 0; i < count; i++) out[i] = array[found->shifts[i]];
    else for (int64_t i = 0; i < count; i++) out[i * step] = array[found->shifts[i]];
}

/* A task is whole slabs, which no two tasks write to the same places from. */
INLINE int64_t selection_task_size(const sg_selection *s) { return round_up(SELECTION_TASK, s->slab); }
INLINE int64_t selection_tasks(const sg_selection *s) {
    return pieces(s->runs.size * s->length, selection_task_size(s));
}

#define SELECTION_TASK_OF(name, visit)                                                                                 \
    static int name(const void *context, int64_t task) {                                                               \
        const sg_job *job = context;                                                                                   \
        const sg_selection *s = job->params;                                                                           \
        const int64_t size = selection_task_size(s);                                                                   \
        return select_range(s, job->operands, task * size, least((task + 1) * size, s->runs.size * s->length), visit); \
    }

SELECTION_TASK_OF(gather_task, read_places)
SELECTION_TASK_OF(check_task, NULL)

static int gather(const void *params, char *const *operands, int threads) {
    return sg_run_tasks(selection_tasks(params), threads, gather_task, params, operands);
}

INLINE void write_places(const sg_selection *s, element *array, const element *values, const places *found,
                         int64_t count, combiner combine) {
    const int64_t step = s->array_step, value_step = s->partner_step;
    if (found->varies)
        for (int64_t i = 0; i < count; i++)
            array[found->shifts[i]] = combine(array[found->shifts[i]], values[i * value_step]);
    else if (step == 1 && value_step == 1)
        INDEPENDENT for (int64_t i = 0; i < count; i++) array[i] = combine(array[i], values[i]);
    else
        for (int64_t i = 0; i < count; i++) array[i * step] = combine(array[i * step], values[i * value_step]);
}

INLINE element second_of(element a, element b) { return (void)a, b; }

#define SCATTER(name, combine)                                                                                         \
    INLINE void name##_run(const sg_selection *s, element *array, element *values, const places *found,                \
                           int64_t count) {                                                                            \
        write_places(s, array, values, found, count, combine);                                                         \
    }                                                                                                                  \
    SELECTION_TASK_OF(name##_task, name##_run)                                                                         \
    static int name(const void *params, char *const *operands, int threads) {                                          \
        const sg_selection *s = params;                                                                                \
        if (s->checks_first && sg_run_tasks(selection_tasks(s), threads, check_task, s, operands))                     \
            return SG_BAD_INDEX;                                                                                       \
        return sg_run_tasks(selection_tasks(s), threads, name##_task, s, operands);                                    \
    }

SCATTER(scatter_set, second_of)
SCATTER(scatter_add, sum_of)
SCATTER(scatter_multiply, product_of)
SCATTER(scatter_maximum, greater_of)
SCATTER(scatter_minimum, lesser_of)

#define SELECTION_ENTRIES                                                                                              \
    ENTRY(gather) ENTRY(scatter_set) ENTRY(scatter_add) ENTRY(scatter_multiply) ENTRY(scatter_maximum)                 \
    ENTRY(scatter_minimum)
