/* Concatenation. It moves bytes, so one unit's copy serves every dtype. The operands are the pieces and the result. */

enum { JOIN_TASK_BYTES = 64 * 1024, SHORT_RUN_BYTES = 1024 };

/* A short run costs less than the call to memcpy, which on some of AMD's CPUs is also ten times as slow between
 * addresses that are differently aligned. The last vector overlaps the one before. */
INLINE void copy_run(char *to, const char *from, int64_t count) {
    const bool in_step = ((uintptr_t)to - (uintptr_t)from) % VECTOR_BYTES == 0;
    if (count < VECTOR_BYTES || (count > SHORT_RUN_BYTES && in_step)) return (void)memcpy(to, from, count);
    for (int64_t i = 0; i < count; i += VECTOR_BYTES) {
        const int64_t at = least(i, count - VECTOR_BYTES);
        memcpy(to + at, from + at, VECTOR_BYTES);
    }
}

INLINE int64_t joined_bytes(const sg_join *p) { return p->starts[p->count] - p->starts[0]; }

/* A task has a stretch of the bytes to be written, so the work splits evenly whatever the pieces' shapes. */
static int concat_task(const void *context, int64_t task) {
    const sg_job *job = context;
    const sg_join p = *(const sg_join *)job->params;
    const int64_t width = joined_bytes(&p), start = task * JOIN_TASK_BYTES;
    int64_t row = start / width, column = p.starts[0] + start % width,
            left = least(JOIN_TASK_BYTES, p.rows * width - start);
    for (; left; row++, column = p.starts[0])
        for (int piece = 0; piece < p.count && left; piece++) {
            const int64_t count = least(left, p.starts[piece + 1] - column);
            if (count <= 0) continue;
            const char *from = job->operands[piece] + row * p.strides[piece] + column - p.starts[piece];
            copy_run(job->operands[p.count] + row * p.row_bytes + column, from, count);
            column += count, left -= count;
        }
    return SG_OK;
}

static int concatenate(const void *params, char *const *operands, int threads) {
    const sg_join *p = params;
    return sg_run_tasks(pieces(p->rows * joined_bytes(p), JOIN_TASK_BYTES), threads, concat_task, p, operands);
}

#define CONCAT_ENTRIES ENTRY(concatenate)
