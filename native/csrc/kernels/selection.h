/* Gather and scatter. The operands are the indexed array, the array on the other side, and the indices. */

enum { SELECTION_CHUNK = 512, SELECTION_TASK = 8192 };

/* The places in the array of part of a run: `first` plus, if `varies`, each of `shifts`. */
typedef struct {
    int64_t first, partner, shifts[SELECTION_CHUNK];
    bool varies;
} places;

INLINE bool resolve(const sg_selection *s, char *const *operands, const int64_t *offsets, int64_t done, int64_t count,
                    places *found) {
    found->first = offsets[0] + done * s->array_step;
    found->partner = offsets[1] + done * s->partner_step;
    found->varies = false;
    uint64_t bad = 0;
    for (int which = 0; which < s->index_count; which++) {
        const sg_index axis = s->indices[which];
        const int64_t *indices = (const int64_t *)operands[2 + which] + offsets[2 + which] + done * axis.step;
        const int64_t wrap = s->wraps ? axis.extent : 0;
        if (axis.step && !found->varies) {
            for (int64_t i = 0; i < count; i++) found->shifts[i] = i * s->array_step;
            found->varies = true;
        }
        for (int64_t i = 0; i < (axis.step ? count : 1); i++) {
            const int64_t given = indices[i * axis.step], index = given + (given < 0 ? wrap : 0);
            bad |= (uint64_t)index >= (uint64_t)axis.extent;
            if (axis.step) found->shifts[i] += index * axis.stride;
            else found->first += index * axis.stride;
        }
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
        for (int64_t count; (count = least(least(SELECTION_CHUNK, s->length - done), end - first)) > 0; done += count, first += count) {
            if (!resolve(s, operands, offsets, done, count, &found)) return SG_BAD_INDEX;
            if (visit) visit(s, (element *)operands[0] + found.first, (element *)operands[1] + found.partner, &found, count);
        }
    }
    return SG_OK;
}

INLINE void read_places(const sg_selection *s, element *array, element *out, const places *found, int64_t count) {
    const int64_t step = s->partner_step;
    if (!found->varies) move_line(count, out, step, array, s->array_step);
    else for (int64_t i = 0; i < count; i++) out[i * step] = array[found->shifts[i]];
}

static int gather_task(const void *context, int64_t task) {
    const sg_job *job = context;
    const sg_selection *s = job->params;
    const int64_t first = task * SELECTION_TASK;
    return select_range(s, job->operands, first, least(first + SELECTION_TASK, s->runs.size * s->length), read_places);
}

static int gather(const void *params, char *const *operands, int threads) {
    const sg_selection *s = params;
    return sg_run_tasks(pieces(s->runs.size * s->length, SELECTION_TASK), threads, gather_task, params, operands);
}

INLINE void write_places(const sg_selection *s, element *array, const element *values, const places *found, int64_t count,
                         combiner combine) {
    const int64_t step = s->array_step, value_step = s->partner_step;
    if (found->varies)
        for (int64_t i = 0; i < count; i++) array[found->shifts[i]] = combine(array[found->shifts[i]], values[i * value_step]);
    else if (step == 1 && value_step == 1)
        INDEPENDENT for (int64_t i = 0; i < count; i++) array[i] = combine(array[i], values[i]);
    else
        for (int64_t i = 0; i < count; i++) array[i * step] = combine(array[i * step], values[i * value_step]);
}

static int check_indices(const sg_selection *s, char *const *operands) {
    return select_range(s, operands, 0, s->runs.size * s->length, NULL);
}

INLINE element second_of(element a, element b) { return (void)a, b; }

/* One thread writes, so that values meet in a fixed order, and only after every index has been checked. */
#define SCATTER(name, combine)                                                                                 \
    INLINE void name##_run(const sg_selection *s, element *array, element *values, const places *found, int64_t count) { \
        write_places(s, array, values, found, count, combine);                                                 \
    }                                                                                                          \
    static int name(const void *params, char *const *operands, int threads) {                                  \
        const sg_selection *s = params;                                                                        \
        (void)threads;                                                                                         \
        if (check_indices(s, operands)) return SG_BAD_INDEX;                                                   \
        return select_range(s, operands, 0, s->runs.size * s->length, name##_run);                             \
    }

SCATTER(scatter_set, second_of)
SCATTER(scatter_add, sum_of)
SCATTER(scatter_multiply, product_of)
SCATTER(scatter_maximum, greater_of)
SCATTER(scatter_minimum, lesser_of)

#define SELECTION_ENTRIES                                                                                      \
    ENTRY(gather) ENTRY(scatter_set) ENTRY(scatter_add) ENTRY(scatter_multiply) ENTRY(scatter_maximum)         \
    ENTRY(scatter_minimum)
