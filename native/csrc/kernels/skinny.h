/* Products too skinny for the tile: of many rows with a few terms, or of a few rows and columns with many. The operands
 * are the two matrices and the dense result. */

enum { THIN_TASK = 4096, DOT_PIECES = 16 };

/* A row of `b` fits a vector. Each row of the result is stored as a whole one, whose excess the next overwrites. */
INLINE void multiply_thin(const sg_job *job, int64_t task, const int depth) {
    const sg_skinny p = *(const sg_skinny *)job->params;
    const element *a = (const element *)job->operands[0] + task * THIN_TASK * p.a_row;
    element *c = (element *)job->operands[2] + task * THIN_TASK * p.columns;
    vec terms[SG_THIN_DEPTH];
    UNROLL for (int k = 0; k < depth; k++) {
        element row[LANES] = {0};
        move_elements(1, p.columns, row, 0, 1, (const element *)job->operands[1] + k * p.b_row, 0, p.b_column);
        terms[k] = load(row);
    }
    for (int64_t left = least(THIN_TASK, p.rows - task * THIN_TASK) * p.columns; left; left -= p.columns) {
        vec sum = {0};
        UNROLL for (int k = 0; k < depth; k++) sum = fused(splat(a[k]), terms[k], sum);
        store_up_to(c, left, sum);
        a += p.a_row, c += p.columns;
    }
}

static int thin_task(const void *context, int64_t task) {
    const sg_job *job = context;
    UNROLL for (int depth = 1; depth <= SG_THIN_DEPTH; depth++)
        if (depth == ((const sg_skinny *)job->params)->depth) multiply_thin(job, task, depth);
    return SG_OK;
}

static int thin_product(const void *params, char *const *operands, int threads) {
    return sg_run_tasks(pieces(((const sg_skinny *)params)->rows, THIN_TASK), threads, thin_task, params, operands);
}

/* The columns of `b` are contiguous. A task sums one piece of the terms of every result. */
static int long_dots_task(const void *context, int64_t piece) {
    const sg_job *job = context;
    const sg_skinny *p = job->params;
    const int64_t each = round_up(pieces(p->depth, DOT_PIECES), CACHE_LINE / ELEMENT_BYTES);
    const int64_t first = least(piece * each, p->depth), end = least(first + each, p->depth);
    for (int64_t row = 0; row < p->rows; row++)
        dot_rows((element *)job->operands[2] + row * p->columns * DOT_PIECES + piece, DOT_PIECES, NULL,
                 (const element *)job->operands[0] + row * p->a_row + first, (const element *)job->operands[1] + first,
                 p->b_column, p->columns, end - first);
    return SG_OK;
}

static int long_dots(const void *params, char *const *operands, int threads) {
    const sg_skinny *p = params;
    element sums[SG_FEW_DOTS * DOT_PIECES];
    const int status =
        sg_run_tasks(DOT_PIECES, threads, long_dots_task, p, (char *[]){operands[0], operands[1], (char *)sums});
    for (int64_t i = 0; i < p->rows * p->columns; i++)
        ((element *)operands[2])[i] = sum_along(sums + i * DOT_PIECES, DOT_PIECES);
    return status;
}

#define SKINNY_ENTRIES ENTRY(thin_product) ENTRY(long_dots)
