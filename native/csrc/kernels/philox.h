/* Philox4x32-10, as singe/random/bits.py defines it. The operands are the key, the upper half of the counter, and the
 * words. It uses no elements, so one unit's copy serves. */

enum { PHILOX_BATCH = 64, PHILOX_TASK = 16 * PHILOX_BATCH };

static int random_bits_task(const void *context, int64_t task) {
    const sg_job *job = context;
    const uint64_t key = *(const uint64_t *)job->operands[0], upper = *(const uint64_t *)job->operands[1];
    const int64_t end = least(((const sg_random *)job->params)->blocks, (task + 1) * PHILOX_TASK);
    for (int64_t start = task * PHILOX_TASK; start < end; start += PHILOX_BATCH) {
        uint32_t a[PHILOX_BATCH], b[PHILOX_BATCH], c[PHILOX_BATCH], d[PHILOX_BATCH], keys[2] = {key, key >> 32};
        for (int i = 0; i < PHILOX_BATCH; i++) a[i] = start + i, b[i] = start >> 32, c[i] = upper, d[i] = upper >> 32;
        _Pragma("GCC unroll 1") for (int round = 0; round < 10; round++, keys[0] += 0x9E3779B9, keys[1] += 0xBB67AE85)
            for (int i = 0; i < PHILOX_BATCH; i++) {
                const uint64_t left = (uint64_t)a[i] * 0xD2511F53u, right = (uint64_t)c[i] * 0xCD9E8D57u;
                a[i] = (uint32_t)(right >> 32) ^ b[i] ^ keys[0], c[i] = (uint32_t)(left >> 32) ^ d[i] ^ keys[1];
                b[i] = right, d[i] = left;
            }
        uint32_t *words = (uint32_t *)job->operands[2] + 4 * start;
        for (int64_t i = 0, count = least(PHILOX_BATCH, end - start); i < count; i++)
            words[4 * i] = a[i], words[4 * i + 1] = b[i], words[4 * i + 2] = c[i], words[4 * i + 3] = d[i];
    }
    return SG_OK;
}

static int random_bits(const void *params, char *const *operands, int threads) {
    return sg_run_tasks(pieces(((const sg_random *)params)->blocks, PHILOX_TASK), threads, random_bits_task, params,
                        operands);
}

#define PHILOX_ENTRIES ENTRY(random_bits)
