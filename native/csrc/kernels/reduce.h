/* Reductions.
 *
 * Long lines are cut into blocks of a fixed length, whose results are reduced again. That bounds the rounding
 * error, gives the threads their tasks, and makes the order depend on the shape alone. */

enum {
    ACCUMULATORS = 256 / ELEMENT_BYTES, /* independent chains along a contiguous line */
    ALONG_BLOCK = 128 * ACCUMULATORS,
    ACROSS_BLOCK = 256,                 /* elements to a chain, when lines lie side by side */
    STRIP = 4096 / ELEMENT_BYTES,       /* lines that one task takes side by side */
    SHORT_LINE = 128,                   /* up to here, several lines are folded at once */
    TINY_LINE = 4,                      /* whose loop is written out */
    LINE_TASK = 16384                   /* the fewest elements worth a task */
};

INLINE element fold_along(const element *x, int64_t length, combiner combine) {
    enum { FEW = 8 };
    element chains[ACCUMULATORS], result = x[0];
    int64_t done = 1;
    if (length >= ACCUMULATORS) {
        memcpy(chains, x, sizeof chains);
        for (done = ACCUMULATORS; done + ACCUMULATORS <= length; done += ACCUMULATORS)
            for (int i = 0; i < ACCUMULATORS; i++) chains[i] = combine(chains[i], x[done + i]);
        for (int i = 0; i < ACCUMULATORS / 2; i++) chains[i] = combine(chains[i], chains[i + ACCUMULATORS / 2]);
        for (int i = 0; i < ACCUMULATORS / 4; i++) chains[i] = combine(chains[i], chains[i + ACCUMULATORS / 4]);
        for (int first = FEW; first < ACCUMULATORS / 4; first += FEW)
            for (int i = 0; i < FEW; i++) chains[i] = combine(chains[i], chains[first + i]);
    } else if (length >= 2 * FEW) {
        memcpy(chains, x, FEW * sizeof *x);
        done = FEW;
    }
    if (length >= 2 * FEW) {
        for (; done + FEW <= length; done += FEW)
            for (int i = 0; i < FEW; i++) chains[i] = combine(chains[i], x[done + i]);
        for (int i = 0; i < FEW / 2; i++) chains[i] = combine(chains[i], chains[i + FEW / 2]);
        result = combine(combine(chains[0], chains[2]), combine(chains[1], chains[3]));
    }
    for (; done < length; done++) result = combine(result, x[done]);
    return result;
}

#if IS_FLOAT
INLINE vec extreme_of(vec a, vec b, bool greatest) { return greatest ? max_or_second(a, b) : min_or_second(a, b); }

/* The extreme of GROUP_OF_FOUR elements in each lane, passing over NaN. Any that is not finite shows in `poison`. */
enum { GROUP_OF_FOUR = 4 * LANES };
INLINE vec group_extreme(const element *x, vec *poison, bool greatest) {
    const vec a = load(x), b = load(x + LANES), c = load(x + 2 * LANES), d = load(x + 3 * LANES);
    *poison += fused(a, splat(0), fused(b, splat(0), fused(c, splat(0), d * 0)));
    return extreme_of(extreme_of(a, b, greatest), extreme_of(c, d, greatest), greatest);
}

/* Where the group with the first extreme begins, or -1 unless all is finite. The last group overlaps its neighbour. */
INLINE int64_t find_group(const element *x, int64_t length, bool greatest, element *extreme) {
    if (length < GROUP_OF_FOUR) return -1;
    vec poison = {0}, best = group_extreme(x, &poison, greatest), where = {0}, here = {0};
    for (int64_t next = GROUP_OF_FOUR; next < length; next += GROUP_OF_FOUR) {
        const vec candidate = group_extreme(x + least(next, length - GROUP_OF_FOUR), &poison, greatest);
        here += GROUP_OF_FOUR;
        where = greatest ? if_less(best, candidate, here, where) : if_less(candidate, best, here, where);
        best = extreme_of(candidate, best, greatest);
    }
    if (is_nan(sum_of_lanes(poison))) return -1;
    *extreme = fold_lanes(best, greatest ? max_or_second : min_or_second);
    return least(fold_lanes(choose(best == *extreme, where, here), min_or_second), length - GROUP_OF_FOUR);
}

INLINE element sum_along(const element *x, int64_t length) {
    vec sums[4] = {{0}};
    int64_t done = 0;
    for (; done + GROUP_OF_FOUR <= length; done += GROUP_OF_FOUR)
        UNROLL for (int i = 0; i < 4; i++) sums[i] += load(x + done + i * LANES);
    FOR_VECTORS(length - done, sums[0] += load_up_to(x + done + i, left));
    return sum_of_lanes((sums[0] + sums[1]) + (sums[2] + sums[3]));
}

INLINE vec combined(vec a, vec b, combiner combine) {
    if (combine == sum_of || combine == product_of) return combine == sum_of ? a + b : a * b;
    return choose(a != a, a, extreme_of(a, b, combine == greater_of));
}

#define EVEN_LANES(lane) (2 * (lane))
#define ODD_LANES(lane) (2 * (lane) + 1)

/* Each of up to LANES lines is folded to one vector, and those are folded together so that each ends as a lane. */
INLINE void fold_short_lines(element *out, const element *x, int64_t count, int64_t length, int64_t stride,
                             combiner combine) {
    const element neutral = combine == greater_of ? -INFINITE : combine == lesser_of ? INFINITE : combine == product_of;
    const int64_t whole = (length - 1) / LANES * LANES;
    vec lines[LANES];
    UNROLL for (int line = 0; line < LANES; line++) {
        lines[line] = choose(LANE_NUMBERS < (lane_bits)(length - whole), load_some(x + whole, length - whole),
                             splat(neutral));
        for (int64_t i = 0; i < whole; i += LANES) lines[line] = combined(lines[line], load(x + i), combine);
        if (line + 1 < count) x += stride;
    }
    UNROLL for (int left = LANES / 2; left; left /= 2)
        UNROLL for (int i = 0; i < left; i++)
            lines[i] = combined(SHUFFLE(lines[2 * i], lines[2 * i + 1], EVEN_LANES),
                                SHUFFLE(lines[2 * i], lines[2 * i + 1], ODD_LANES), combine);
    store_up_to(out, count, combine == sum_of ? lines[0] + 0 : lines[0]);
}

INLINE vec fold_four(const element *x, int64_t stride, int64_t left, combiner combine) {
    return combined(combined(load_up_to(x, left), load_up_to(x + stride, left), combine),
                    combined(load_up_to(x + 2 * stride, left), load_up_to(x + 3 * stride, left), combine), combine);
}

/* Folds as many rows as it can by eights, and returns how many. */
INLINE int64_t fold_eights(element *out, const element *x, int64_t length, int64_t stride, int64_t width,
                           combiner combine) {
    for (int64_t row = 0; row + 8 <= length; row += 8, x += 8 * stride)
        FOR_VECTORS(width, {
            const vec eight = combined(fold_four(x + i, stride, left, combine),
                                       fold_four(x + i + 4 * stride, stride, left, combine), combine);
            store_up_to(out + i, left, combined(load_up_to(out + i, left), eight, combine));
        });
    return length / 8 * 8;
}
#else
INLINE element sum_along(const element *x, int64_t length) { return fold_along(x, length, sum_of); }

INLINE int64_t find_group(const element *x, int64_t length, bool greatest, element *extreme) {
    return (void)x, (void)length, (void)greatest, (void)extreme, -1;
}
#endif

INLINE element fold_line(const element *x, int64_t length, combiner combine) {
    if (combine == sum_of && length > 4) return sum_along(x, length);
    element extreme;
    const bool compares = combine == greater_of || combine == lesser_of;
    return compares && find_group(x, length, combine == greater_of, &extreme) >= 0 ? extreme
                                                                                   : fold_along(x, length, combine);
}

INLINE void fold_rows(element *out, const element *x, int64_t length, int64_t stride, int64_t width, combiner combine) {
    int64_t row = 0;
#if IS_FLOAT
    row = fold_eights(out, x, length, stride, width, combine), x += row * stride;
#endif
    for (; row < length; row++, x += stride)
        INDEPENDENT for (int64_t i = 0; i < width; i++) out[i] = combine(out[i], x[i]);
}

/* How many narrow rows, lying end to end, are read as one wide row. */
INLINE int64_t rows_as_one(const sg_lines *lines) {
    return lines->stride == lines->width && lines->width <= STRIP / 16 ? 16 : 1;
}

INLINE void fold_across(element *out, const element *x, int64_t length, int64_t stride, int64_t width, int64_t joined,
                        combiner combine) {
    element wide[STRIP];
    if (length < 2 * joined) joined = 1;
    const int64_t whole = length / joined;
    memcpy(wide, x, joined * width * sizeof *x);
    fold_rows(wide, x + joined * stride, whole - 1, joined * stride, joined * width, combine);
    fold_rows(wide, wide + width, joined - 1, width, width, combine);
    fold_rows(wide, x + whole * joined * stride, length % joined, stride, width, combine);
    memcpy(out, wide, width * sizeof *x);
}

/* A reduction's work as pieces: one block of one strip of lines. */
typedef struct {
    const sg_lines *lines;
    const element *x;
    element *out;
    int64_t block, blocks, strips, pieces, pieces_per_task;
} reduction;

INLINE const element *gathered(element *buffer, const element *x, int64_t length, int64_t stride) {
    if (stride != 1) move_elements(1, length, buffer, 0, 1, x, 0, stride);
    return stride == 1 ? x : buffer;
}

INLINE int reduce_task(const reduction *r, int64_t task, combiner combine) {
    const sg_lines *lines = r->lines;
    element buffer[ALONG_BLOCK];
    int64_t piece = task * r->pieces_per_task;
    const int64_t end = least(r->pieces, piece + r->pieces_per_task), joined = rows_as_one(lines);
#if IS_FLOAT
    for (; piece < end && lines->width == 1 && lines->stride == 1 && lines->length <= SHORT_LINE; piece += LANES)
        fold_short_lines(r->out + piece, r->x + piece * lines->outer_stride, least(LANES, end - piece), lines->length,
                         lines->outer_stride, combine);
#else
    if (lines->width == 1 && lines->length <= TINY_LINE) {
        const sg_lines own = *lines;
        for (; piece < end; piece++) {
            const element *x = r->x + piece * own.outer_stride;
            element result = x[0];
            _Pragma("GCC unroll 4") for (int i = 1; i < TINY_LINE; i++)
                if (i < own.length) result = combine(result, x[i * own.stride]);
            r->out[piece] = result;
        }
    }
#endif
    int64_t strip = piece % r->strips, block = piece / r->strips % r->blocks, outer = piece / r->strips / r->blocks;
    for (; piece < end; piece++) {
        const int64_t at = outer * lines->outer_stride + block * r->block * lines->stride + strip * STRIP;
        element *out = r->out + (outer * r->blocks + block) * lines->width + strip * STRIP;
        const int64_t length = least(r->block, lines->length - block * r->block);
        const int64_t width = least(STRIP, lines->width - strip * STRIP);
        if (lines->widen) {
            lines->widen(length, buffer, (const uint16_t *)r->x + at, NULL, NULL);
            *out = fold_line(buffer, length, combine);
        } else if (lines->width == 1)
            *out = fold_line(gathered(buffer, r->x + at, length, lines->stride), length, combine);
        else fold_across(out, r->x + at, length, lines->stride, width, joined, combine);
        if (combine == sum_of) /* as if the sum began at +0 */
            for (int64_t i = 0; i < width; i++) out[i] += 0;
        if (++strip < r->strips) continue;
        strip = 0;
        if (++block == r->blocks) block = 0, outer++;
    }
    return SG_OK;
}

static int reduce(const sg_lines *lines, const element *x, element *out, int threads, sg_task task) {
    reduction r = {.lines = lines, .x = x, .out = out, .strips = pieces(lines->width, STRIP)};
    r.block = lines->width == 1 ? ALONG_BLOCK : ACROSS_BLOCK * rows_as_one(lines);
    r.blocks = pieces(lines->length, r.block);
    r.pieces = lines->outer * r.blocks * r.strips;
    r.pieces_per_task = pieces(LINE_TASK, least(r.block, lines->length) * least(STRIP, lines->width));
    if (r.blocks == 1) return sg_parallel_for(pieces(r.pieces, r.pieces_per_task), threads, task, &r);

    const int64_t partials = r.blocks * lines->width;
    r.out = (element *)sg_allocate(lines->outer * partials * sizeof *x);
    if (!r.out) return SG_NO_MEMORY;
    sg_parallel_for(pieces(r.pieces, r.pieces_per_task), threads, task, &r);
    const sg_lines rest = {lines->outer, partials, r.blocks, lines->width, lines->width, 0, 0, NULL};
    const int status = reduce(&rest, r.out, out, threads, task);
    sg_release((char *)r.out);
    return status;
}

#define REDUCTION(name, combine)                                                                                       \
    static int name##_task(const void *context, int64_t task) { return reduce_task(context, task, combine); }          \
    static int name(const void *params, char *const *operands, int threads) {                                          \
        return reduce(params, (const element *)operands[0], (element *)operands[1], threads, name##_task);             \
    }

REDUCTION(reduce_sum, sum_of)
REDUCTION(reduce_prod, product_of)
REDUCTION(reduce_max, greater_of)
REDUCTION(reduce_min, lesser_of)

#ifdef SG_UINT8
/* The beginning of a lone line of booleans often holds the answer, and then no thread need wake. */
INLINE bool is_settled(const sg_lines *lines, const char *x, char answer) {
    return lines->outer * lines->width == 1 && lines->stride == 1 && memchr(x, answer, least(lines->length, LINE_TASK));
}

static int reduce_any(const void *lines, char *const *operands, int threads) {
    if (!is_settled(lines, operands[0], true)) return reduce_max(lines, operands, threads);
    return *operands[1] = true, SG_OK;
}

static int reduce_all(const void *lines, char *const *operands, int threads) {
    if (!is_settled(lines, operands[0], false)) return reduce_min(lines, operands, threads);
    return *operands[1] = false, SG_OK;
}
#define BOOLEAN_ENTRIES ENTRY(reduce_any) ENTRY(reduce_all)
#else
#define BOOLEAN_ENTRIES
#endif

/* Kernels that need a line whole take it from here: a task has some consecutive strips of lines. */
INLINE int64_t strips_per_task(const sg_lines *lines) {
    return pieces(LINE_TASK, lines->length * least(STRIP, lines->width));
}

INLINE int64_t strip_count(const sg_lines *lines) { return lines->outer * pieces(lines->width, STRIP); }

/* `visit` gets the strip's input, the index of its outer position, its first line, and how many lines it has. */
INLINE int for_strips(const sg_job *job, int64_t task,
                      int (*visit)(const sg_job *, const element *, int64_t, int64_t, int64_t)) {
    const sg_lines *lines = job->params;
    const int64_t each = strips_per_task(lines), across = pieces(lines->width, STRIP);
    int64_t outer = task * each / across, first = task * each % across * STRIP;
    for (int64_t left = least(each, strip_count(lines) - task * each); left > 0; left--) {
        const element *x = (const element *)job->operands[0] + outer * lines->outer_stride + first;
        const int status = visit(job, x, outer, first, least(STRIP, lines->width - first));
        if (status) return status;
        if ((first += STRIP) >= lines->width) first = 0, outer++;
    }
    return SG_OK;
}

#define STRIP_KERNEL(name, function, ...)                                                                              \
    INLINE int name##_strip(const sg_job *job, const element *x, int64_t outer, int64_t first, int64_t width) {        \
        return function(job, x, outer, first, width, __VA_ARGS__);                                                     \
    }                                                                                                                  \
    static int name##_task(const void *job, int64_t task) { return for_strips(job, task, name##_strip); }              \
    static int name(const void *params, char *const *operands, int threads) {                                          \
        return sg_run_tasks(pieces(strip_count(params), strips_per_task(params)), threads, name##_task, params,        \
                            operands);                                                                                 \
    }

INLINE bool beats(element candidate, element best, bool greatest) {
    return (!is_nan(best)) & (is_nan(candidate) | (greatest ? candidate > best : candidate < best));
}

INLINE int64_t first_match(const element *x, int64_t length, element value) {
    enum { RUN = 32 };
    int64_t where = 0;
    for (; where + RUN <= length; where += RUN) {
        element_bits first = RUN;
        for (element_bits i = 0; i < RUN; i++) {
            const element_bits place = ((x[where + i] == value) | is_nan(x[where + i])) ? i : RUN;
            first = place < first ? place : first;
        }
        if (first < RUN) return where + first;
    }
    while (where + 1 < length && x[where] != value && !is_nan(x[where])) where++;
    return where;
}

/* Finds the block that holds the extreme, and then looks through that block alone. */
INLINE int64_t extreme_along(const element *x, int64_t length, bool greatest) {
    element best = x[0], candidate;
    int64_t where = 0;
    for (int64_t first = 0; first < length; first += ALONG_BLOCK) {
        const int64_t count = least(ALONG_BLOCK, length - first),
                      group = find_group(x + first, count, greatest, &candidate);
        if (group < 0) candidate = fold_along(x + first, count, greatest ? greater_of : lesser_of);
        if (!first || beats(candidate, best, greatest)) best = candidate, where = first + (group < 0 ? 0 : group);
    }
    return where + first_match(x + where, length - where, best);
}

INLINE int find_extremes(const sg_job *job, const element *x, int64_t outer, int64_t first, int64_t width,
                         bool greatest) {
    const sg_lines *lines = job->params;
    int64_t *out = (int64_t *)job->operands[1] + outer * lines->width + first;
    if (lines->width == 1 && lines->stride == 1) return *out = extreme_along(x, lines->length, greatest), SG_OK;
    element best[STRIP];
    for (int64_t i = 0; i < width; i++) best[i] = x[i], out[i] = 0;
    for (int64_t row = 1; row < lines->length; row++) {
        x += lines->stride;
        INDEPENDENT for (int64_t i = 0; i < width; i++) {
            const bool better = beats(x[i], best[i], greatest);
            best[i] = better ? x[i] : best[i];
            out[i] = better ? row : out[i];
        }
    }
    return SG_OK;
}

STRIP_KERNEL(reduce_argmax, find_extremes, true)
STRIP_KERNEL(reduce_argmin, find_extremes, false)

#define REDUCE_ENTRIES                                                                                                 \
    ENTRY(reduce_sum) ENTRY(reduce_prod) ENTRY(reduce_max) ENTRY(reduce_min) ENTRY(reduce_argmax) ENTRY(reduce_argmin) \
    BOOLEAN_ENTRIES
