/* The stable order of fewer than 2^32 random keys. As they are uniform, their leading bits deal them into buckets that
 * fit the first cache, and their next bits nearly into place. An entry is a key whose low half is its position. */

enum { BUCKET_BITS = 10, BIN_BITS = BUCKET_BITS + 1 };

typedef struct {
    const uint64_t *keys;
    uint64_t *entries;
    const uint32_t *ends; /* of the buckets */
    int bucket_bits, bin_bits;
} shuffling;

INLINE uint32_t leading_bits(uint64_t key, int count) { return key >> 32 >> (32 - count); }

/* From how many there are in each part, to where it starts. */
static void starts_of_parts(uint32_t *sizes, int64_t count) {
    uint32_t total = 0;
    for (int64_t i = 0; i < count; i++) total += sizes[i], sizes[i] = total - sizes[i];
}

INLINE bool comes_before(const uint64_t *keys, uint64_t a, uint64_t b) {
    return (a ^ b) >> 32 ? a < b : keys[(uint32_t)a] < keys[(uint32_t)b];
}

static int order_bucket(const void *context, int64_t bucket) {
    const shuffling s = *(const shuffling *)context;
    const uint32_t start = bucket ? s.ends[bucket - 1] : 0, count = s.ends[bucket] - start;
    uint64_t *entries = s.entries + start, *line = sg_scratch((count + 1) * sizeof *line);
    if (!line) return SG_NO_MEMORY;
    uint32_t bins[1 << BIN_BITS];
    memset(bins, 0, sizeof *bins << s.bin_bits);
#define BIN(entry) bins[leading_bits((entry) << s.bucket_bits, s.bin_bits)]
    for (uint32_t i = 0; i < count; i++) BIN(entries[i])++;
    starts_of_parts(bins, 1 << s.bin_bits);
    for (uint32_t i = 0; i < count; i++) line[BIN(entries[i])++] = entries[i];
#undef BIN
    for (uint32_t i = 1; i < count; i++) {
        const uint64_t entry = line[i];
        uint32_t place = i;
        for (; place && comes_before(s.keys, entry, line[place - 1]); place--) line[place] = line[place - 1];
        line[place] = entry;
    }
    for (uint32_t i = 0; i < count; i++) entries[i] = (uint32_t)line[i];
    return SG_OK;
}

static int random_order(const void *params, char *const *operands, int threads) {
    const int64_t count = ((const sg_rows *)params)->length;
    const int digits = 64 - __builtin_clzll(count), bin_bits = least(BIN_BITS, digits + 1);
    const int bucket_bits = least(32 - BIN_BITS, greatest(0, digits - BUCKET_BITS));
    const int64_t buckets = 1 << bucket_bits;
    uint32_t *places = (uint32_t *)sg_allocate(buckets * sizeof *places);
    if (!places) return SG_NO_MEMORY;
    const shuffling s = {(uint64_t *)operands[0], (uint64_t *)operands[1], places, bucket_bits, bin_bits};
    memset(places, 0, buckets * sizeof *places);
    for (int64_t i = 0; i < count; i++) places[leading_bits(s.keys[i], bucket_bits)]++;
    starts_of_parts(places, buckets);
    for (int64_t i = 0; i < count; i++) {
        uint64_t *entry = s.entries + places[leading_bits(s.keys[i], bucket_bits)]++;
        __builtin_prefetch((char *)entry + CACHE_LINE, 1);
        *entry = s.keys[i] >> 32 << 32 | i;
    }
    const int status = sg_parallel_for(buckets, threads, order_bucket, &s);
    sg_release((char *)places);
    return status;
}

#define SHUFFLE_ENTRIES ENTRY(random_order)
