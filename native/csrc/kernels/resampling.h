/* Resizing, by banded matrices: each new element is a weighted sum of some consecutive old ones, its taps. */

/* New element i has count[i] taps from first[i] on, which never falls as i grows. Tap t weighs weights[t * size + i].
 */
typedef struct {
    int64_t size, taps;
    const lane_bits *first, *count;
    const element *weights;
} band;

INLINE band band_of(sg_band b, char *const *tables) {
    return (band){b.size, b.taps, (const lane_bits *)tables[0], (const lane_bits *)tables[1],
                  (const element *)tables[2]};
}

INLINE void blend_taps(element *to, const element *from, int64_t length, const element *weights, int64_t stride,
                       int64_t count) {
    const element lead = weights[0], second = count > 1 ? weights[stride] : 0;
    FOR_VECTORS(length, {
        vec total = AT(from) * lead;
        if (count > 1) total = fused(AT(from + length), splat(second), total);
        for (int64_t tap = 2; tap < count; tap++)
            total = fused(AT(from + tap * length), splat(weights[tap * stride]), total);
        PUT(to, total);
    });
}

/* One new element, where elements are runs of `length` numbers. */
INLINE void blend_runs(const band *b, int64_t index, element *to, const element *from, int64_t length) {
    const int64_t count = b->count[index];
    from += b->first[index] * length;
    if (count == 1) blend_taps(to, from, length, b->weights + index, b->size, 1);
    else if (count == 2) blend_taps(to, from, length, b->weights + index, b->size, 2);
    else if (count) blend_taps(to, from, length, b->weights + index, b->size, count);
    else FOR_VECTORS(length, PUT(to, splat(0)));
}

INLINE vec pick_far(const element *from, bits offsets) {
#define PICKED(lane) from[offsets[lane]]
    return (vec){EACH_LANE(PICKED)};
}

/* For offsets below 2 * LANES. */
INLINE vec pick_near(const element *from, bits offsets) {
#if defined(__clang__) || VECTOR_BYTES < 32
    return pick_far(from, offsets);
#else
    return __builtin_shuffle(load(from), load(from + LANES), offsets);
#endif
}

/* A vector of new elements in each of several rows, which may be read past their ends. */
INLINE void blend_lanes(band b, int64_t i, int64_t left, element *to, const element *from, int64_t rows, int64_t stride,
                        vec (*pick)(const element *, bits)) {
    const bits count = (bits)AT((const element *)b.count);
    const bits offsets = ((bits)AT((const element *)b.first) - b.first[i]) & (LANE_NUMBERS < (lane_bits)left);
    const vec counts = __builtin_convertvector(count, vec);
    for (from += b.first[i]; rows--; from += stride, to += b.size) {
        vec total = if_less(splat(0), counts, pick(from, offsets) * AT(b.weights), splat(0));
        for (int64_t tap = 1; tap < b.taps; tap++)
            total = if_less(splat(tap), counts, fused(pick(from + tap, offsets), AT(b.weights + tap * b.size), total),
                            total);
        PUT(to, total);
    }
}

static void blend_numbers(band b, element *to, const element *from, int64_t rows, int64_t stride) {
    FOR_VECTORS(b.size, {
        if (b.first[i + left - 1] - b.first[i] < 2 * LANES) blend_lanes(b, i, left, to, from, rows, stride, pick_near);
        else blend_lanes(b, i, left, to, from, rows, stride, pick_far);
    });
}

INLINE int64_t resampled_rows_per_task(const sg_resample *p) {
    return pieces(ROW_TASK, greatest(p->columns.extent, p->columns.size) * p->inner);
}

/* Rows are blended first, into scratch memory, and then the columns of those. */
static int resample_task(const void *context, int64_t task) {
    const sg_job *job = context;
    const sg_resample p = *(const sg_resample *)job->params;
    const band down = band_of(p.rows, job->operands + 1), across = band_of(p.columns, job->operands + 4);
    const int64_t each = resampled_rows_per_task(&p), rows = least(each, p.outer * down.size - task * each);
    const int64_t old_length = p.columns.extent * p.inner, new_length = across.size * p.inner,
                  margin = across.taps + 2 * LANES;
    element *to = (element *)job->operands[7] + task * each * new_length;
    element *blended = across.taps ? sg_scratch((rows * old_length + margin) * sizeof(element)) : to;
    if (!blended) return SG_NO_MEMORY;

    const element *plane = (const element *)job->operands[0] + task * each / down.size * p.rows.extent * old_length;
    if (!down.taps) memcpy(blended, plane + task * each % down.size * old_length, rows * old_length * sizeof(element));
    for (int64_t row = 0, index = task * each % down.size; down.taps && row < rows; row++) {
        blend_runs(&down, index, blended + row * old_length, plane, old_length);
        if (++index == down.size) index = 0, plane += p.rows.extent * old_length;
    }
    if (!across.taps) return SG_OK;
    if (p.inner == 1) {
        memset(blended + rows * old_length, 0, margin * sizeof(element));
        return blend_numbers(across, to, blended, rows, old_length), SG_OK;
    }
    for (int64_t row = 0; row < rows; row++)
        for (int64_t column = 0; column < across.size; column++, to += p.inner)
            blend_runs(&across, column, to, blended + row * old_length, p.inner);
    return SG_OK;
}

static int resample(const void *params, char *const *operands, int threads) {
    const sg_resample *p = params;
    return sg_run_tasks(pieces(p->outer * p->rows.size, resampled_rows_per_task(p)), threads, resample_task, p,
                        operands);
}

#define RESAMPLING_ENTRIES ENTRY(resample)
