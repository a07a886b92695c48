/* Finding scales, and turning floats into packed codes and back. `quantization/groups.py` defines the results. */

enum { CODES_AT_ONCE = 4096, MAX_RANGE_PARTS = 256, GROUPS_AT_ONCE = 64 };

/* As signed integers the bits of floats order the positive ones, and as unsigned the negative. NaN beats both. */
typedef struct {
    int32_t high;
    uint32_t low;
} range;

static const range ONLY_ZERO = {0, 1u << 31};

INLINE range joined(range a, range b) {
    return (range){a.high > b.high ? a.high : b.high, a.low > b.low ? a.low : b.low};
}

INLINE range range_of(const int32_t *x, int64_t count) {
    range found = ONLY_ZERO;
    for (int64_t i = 0; i < count; i++) found = joined(found, (range){x[i], x[i]});
    return found;
}

/* For several groups from `first` on, since vectors then do the dividing and the choosing. */
static void choose_scales(const sg_codes *p, char *const *operands, int64_t first, const range *found, int count) {
    const bool has_zero_points = p->has_zero_points;
    const float top = (1 << (p->bits - !has_zero_points)) - 1;
    float *const scales = (float *)operands[1] + first;
    uint8_t *const zero_points = (uint8_t *)operands[2] + first;
    INDEPENDENT for (int i = 0; i < count; i++) {
        const float low = float_of(found[i].low), high = float_of(found[i].high);
        float scale = (has_zero_points ? high - low : greater_of(high, -low)) / top;
        scale = scale == INFINITE ? high / top - low / top : scale;
        scales[i] = scale = scale < 0x1p-126f ? (high == low ? 1 : scale + 0x1p-149f) : scale;
        const float zero = -low / scale + ROUNDER - ROUNDER;
        zero_points[i] = (int32_t)((has_zero_points & (zero > 0)) ? lesser_of(zero, top) : 0);
    }
}

static int calibrate_task(const void *context, int64_t task) {
    const sg_job *job = context;
    const sg_codes *p = job->params;
    const int32_t *x = (const int32_t *)job->operands[0];
    const int64_t size = p->group_size, each = pieces(p->per_task, size);
    const int64_t end = least((task + 1) * each, p->count / size);
    for (int64_t first = task * each; first < end; first += GROUPS_AT_ONCE) {
        const int count = least(GROUPS_AT_ONCE, end - first);
        range found[GROUPS_AT_ONCE];
        for (int i = 0; i < count; i++) found[i] = range_of(x + (first + i) * size, size);
        choose_scales(p, job->operands, first, found, count);
    }
    return SG_OK;
}

typedef struct {
    const int32_t *values;
    int64_t count, part;
    range *found;
} range_job;

static int range_task(const void *context, int64_t task) {
    const range_job *job = context;
    job->found[task] = range_of(job->values + task * job->part, least(job->part, job->count - task * job->part));
    return SG_OK;
}

static int calibrate(const void *params, char *const *operands, int threads) {
    const sg_codes *p = params;
    const int64_t size = p->group_size, groups = p->count / size;
    if (groups >= threads)
        return sg_run_tasks(pieces(groups, pieces(p->per_task, size)), threads, calibrate_task, params, operands);
    const int64_t part = greatest(p->per_task, pieces(size, MAX_RANGE_PARTS)), parts = pieces(size, part);
    for (int64_t group = 0; group < groups; group++) {
        range found[MAX_RANGE_PARTS], whole = ONLY_ZERO;
        const range_job job = {(const int32_t *)operands[0] + group * size, size, part, found};
        sg_parallel_for(parts, threads, range_task, &job);
        for (int64_t i = 0; i < parts; i++) whole = joined(whole, found[i]);
        choose_scales(p, operands, group, &whole, 1);
    }
    return SG_OK;
}

/* Flipping the top bit of a signed code makes it an unsigned one, whose zero point is that bit. */
INLINE int code_flip(int bits, bool has_zero_points) { return has_zero_points ? 0 : 1 << (bits - 1); }

/* Returns whether all the values are finite. */
static bool encode_run(const sg_codes *p, uint8_t *restrict codes, const float *restrict x, int64_t count, float scale,
                       int zero) {
    const int flip = code_flip(p->bits, p->has_zero_points);
    float low = -flip - zero, high = (1 << p->bits) - 1 - flip - zero;
    while (high * scale >= p->overflow) high--;
    while (-low * scale >= p->overflow) low++;
    uint32_t largest = 0;
    for (int64_t i = 0; i < count; i++) {
        const float steps = x[i] / scale, above = steps > low ? steps : low;
        const float rounded = (above < high ? above : high) + ROUNDER;
        uint32_t code, magnitude;
        memcpy(&code, &rounded, sizeof code), memcpy(&magnitude, x + i, sizeof magnitude);
        codes[i] = code + zero;
        largest = magnitude << 1 > largest ? magnitude << 1 : largest;
    }
    return largest < 0xFF000000;
}

static void decode_run(float *x, const uint8_t *codes, int64_t count, float scale, int zero, int flip) {
    FOR_VECTORS(count, {
        const bits tail = left < LANES ? load_words(codes + i, left) : (bits){0};
        const bits code = load_bytes(left < LANES ? (const uint8_t *)&tail : codes + i, false);
        store_up_to(x + i, left, floats_of((code ^ flip) - (zero + flip)) * scale);
    });
}

INLINE void pack_codes(uint8_t *restrict to, const uint8_t *restrict codes, int64_t bytes, const int bits) {
    const int each = 8 / bits;
    for (int64_t i = 0; i < bytes; i++) {
        uint8_t byte = 0;
        UNROLL for (int j = 0; j < each; j++) byte |= (codes[i * each + j] & ((1 << bits) - 1)) << j * bits;
        to[i] = byte;
    }
}

INLINE void unpack_codes(uint8_t *restrict codes, const uint8_t *restrict from, int64_t bytes, const int bits) {
    const int each = 8 / bits;
    for (int64_t i = 0; i < bytes; i++)
        UNROLL for (int j = 0; j < each; j++) codes[i * each + j] = from[i] >> j * bits & ((1 << bits) - 1);
}

/* The operands are the source, the scales, any zero points, and the result. Narrow codes pass through `unpacked`. */
INLINE int convert_codes(const sg_job *job, int64_t task, const bool encodes) {
    const sg_codes *p = job->params;
    char *const *operands = job->operands, *result = operands[2 + p->has_zero_points];
    float *values = (float *)(encodes ? operands[0] : result);
    const int64_t end = least(p->count, (task + 1) * p->per_task);
    const int flip = code_flip(p->bits, p->has_zero_points);
    _Alignas(CACHE_LINE) uint8_t unpacked[CODES_AT_ONCE + 4];
    bool finite = true;
    for (int64_t first = task * p->per_task; first < end; first += CODES_AT_ONCE) {
        const int64_t count = least(CODES_AT_ONCE, end - first), bytes = pieces(count * p->bits, 8);
        uint8_t *packed = (uint8_t *)(encodes ? result : operands[0]) + first * p->bits / 8;
        uint8_t *codes = p->bits == 8 ? packed : unpacked;
        if (!encodes && p->bits < 8)
            p->bits == 4 ? unpack_codes(codes, packed, bytes, 4) : unpack_codes(codes, packed, bytes, 2);
        for (int64_t done = 0, group = first / p->group_size, length; done < count; done += length, group++) {
            const float scale = ((const float *)operands[1])[group];
            const int zero = p->has_zero_points ? ((const uint8_t *)operands[2])[group] : 0;
            length = least(count, (group + 1) * p->group_size - first) - done;
            if (encodes) finite &= encode_run(p, codes + done, values + first + done, length, scale, zero);
            else decode_run(values + first + done, codes + done, length, scale, zero, flip);
        }
        if (encodes && p->bits < 8) {
            memset(codes + count, 0, 4);
            p->bits == 4 ? pack_codes(packed, codes, bytes, 4) : pack_codes(packed, codes, bytes, 2);
        }
    }
    return finite || !p->finite ? SG_OK : SG_NOT_FINITE;
}

static int encode_task(const void *job, int64_t task) { return convert_codes(job, task, true); }
static int decode_task(const void *job, int64_t task) { return convert_codes(job, task, false); }

static int encode(const void *params, char *const *operands, int threads) {
    const sg_codes *p = params;
    return sg_run_tasks(pieces(p->count, p->per_task), threads, encode_task, params, operands);
}

static int decode(const void *params, char *const *operands, int threads) {
    const sg_codes *p = params;
    return sg_run_tasks(pieces(p->count, p->per_task), threads, decode_task, params, operands);
}

#define CODE_ENTRIES ENTRY(calibrate) ENTRY(encode) ENTRY(decode)
