/* Philox4x32-10, as singe/random/bits.py defines it. The operands are the key, the upper half of the counter, and the
 * words. A word lives in the lower half of a lane, whatever lies above it. */
#include "../api_compounds.h"

enum { PHILOX_CHAINS = 2, PHILOX_TASK = 1024 };

INLINE vec joined_words(vec low, vec high) { return (low & UINT32_MAX) | high << 32; }

static int random_bits_task(const void *context, int64_t task) {
    const sg_job *job = context;
    const element key = *(const element *)job->operands[0], upper = *(const element *)job->operands[1];
    const int64_t end = least(((const sg_random *)job->params)->blocks, (task + 1) * PHILOX_TASK);
    element *const out = (element *)job->operands[2];
    vec keys[10][2];
    for (int round = 0; round < 10; round++)
        keys[round][0] = splat(key + round * 0x9E3779B9u), keys[round][1] = splat((key >> 32) + round * 0xBB67AE85u);

    for (int64_t start = task * PHILOX_TASK; start < end; start += PHILOX_CHAINS * LANES) {
        vec a[PHILOX_CHAINS], b[PHILOX_CHAINS], c[PHILOX_CHAINS], d[PHILOX_CHAINS];
        UNROLL for (int i = 0; i < PHILOX_CHAINS; i++) {
            a[i] = (vec)(LANE_NUMBERS + start + i * LANES), b[i] = a[i] >> 32;
            c[i] = splat(upper), d[i] = splat(upper >> 32);
        }
        UNROLL for (int round = 0; round < 10; round++)
            UNROLL for (int i = 0; i < PHILOX_CHAINS; i++) {
                const vec left = low_product(a[i], 0xD2511F53), right = low_product(c[i], 0xCD9E8D57);
                a[i] = right >> 32 ^ (b[i] ^ keys[round][0]), c[i] = left >> 32 ^ (d[i] ^ keys[round][1]);
                b[i] = right, d[i] = left;
            }
        UNROLL for (int i = 0; i < PHILOX_CHAINS; i++) {
            vec halves[] = {joined_words(a[i], b[i]), joined_words(c[i], d[i])};
            interleave(halves, 2);
            UNROLL for (int j = 0; j < 2; j++) {
                const int64_t at = 2 * (start + i * LANES) + j * LANES;
                if (at < 2 * end) store_up_to(out + at, 2 * end - at, halves[j]);
            }
        }
    }
    return SG_OK;
}

static int random_bits(const void *params, char *const *operands, int threads) {
    return sg_run_tasks(pieces(((const sg_random *)params)->blocks, PHILOX_TASK), threads, random_bits_task, params,
                        operands);
}

#define PHILOX_ENTRIES ENTRY(random_bits)
