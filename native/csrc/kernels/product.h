/* Matrix products and convolutions. A task has a block of rows and some panels, and walks the depth in blocks.
 *
 * The right operand is read where it lies, or packed a panel at a time just before use, or was packed whole by
 * `pack_right` and kept. The sums are formed in the same order in each case, so all three give the same bits.
 * Packed whole, it is a sequence of depth blocks, each of them a sequence of panels. */

enum { C = BIAS + 1 }; /* among the arrays of a batch */

static const int tile_shape[] = {TILE_ROWS, PANEL, LANES};

INLINE int64_t packed_offset(const sg_product *p, int64_t term, int64_t column) {
    if (p->coupled) return (term / p->depth_block * round_up(p->columns, LANES) + column) * (p->depth_block + 2);
    return term * round_up(p->columns, LANES) + column * least(p->depth_block, p->depth - term);
}

INLINE int64_t scales_offset(const sg_product *p) { return packed_offset(p, round_up(p->depth, p->depth_block), 0); }

INLINE int64_t packed_stride(const sg_product *p, int64_t depth) {
    return p->coupled ? COUPLED_STRIDE : round_up(depth, LANES) + LANES; /* no power of two, for the cache's sake */
}

/* Gives the tile a dense copy of its block of the left operand, whose own terms lie far apart. */
static void pack_left(tile *t, element *block, int64_t *rows, int64_t count, const sg_product *p, int64_t first_row) {
    static const int64_t origin = 0;
    const int64_t stride = packed_stride(p, t->depth);
    const int64_t stretch = p->rows.extents[p->rows.rank - 1], row_step = p->rows.strides[p->rows.rank - 1];
    for (int64_t row = 0, height; row < count; row += height) {
        height = least(count - row, stretch - (first_row + row) % stretch);
        const int64_t *segment = t->segments;
        for (int64_t done = 0, skipped = t->skipped, length; done < t->depth; done += length, segment++, skipped = 0) {
            length = least(t->depth - done, t->run - skipped);
            move_elements(height, length, block + row * stride + done, stride, 1,
                          t->a + t->rows[row] + *segment + skipped * t->step, row_step, t->step);
        }
    }
    for (int64_t row = 0; row < count; row++) rows[row] = row * stride;
    t->a = block, t->rows = rows, t->segments = &origin, t->skipped = 0, t->run = t->depth, t->step = 1;
}

/* The same, balanced for coupling. */
static bool balance_left(tile *t, element *block, int64_t *rows, int64_t count, const sg_product *p, int64_t first_row,
                         __attribute__((unused)) const element *scales) {
    if (t->step != 1 || t->skipped + t->depth > t->run) pack_left(t, block, rows, count, p, first_row);
    for (int64_t row = 0; row < count; row++) {
        __attribute__((unused)) const element *terms = t->a + t->rows[row] + *t->segments + t->skipped;
        __attribute__((unused)) const int64_t ahead = t->rows[least(row + 2, count - 1)] - t->rows[row];
        if (!balance_row(block + row * COUPLED_STRIDE, terms, ahead, scales, t->depth, p->depth_block)) return false;
        rows[row] = row * COUPLED_STRIDE;
    }
    t->a = block, t->rows = rows, t->depth = p->depth_block;
    return true;
}

INLINE void list_rows(const sg_nest *nest, int64_t first, int64_t count, int64_t *rows) {
    const int64_t stretch = nest->extents[nest->rank - 1], step = nest->strides[nest->rank - 1];
    for (int64_t row = 0; row < count;) {
        int64_t at;
        locate(nest, first + row, 1, &at);
        for (int64_t end = least(count, row + stretch - (first + row) % stretch); row < end; row++, at += step)
            rows[row] = at;
    }
}

INLINE int64_t column_groups(const sg_product *p) { return pieces(p->columns, p->panels_per_task * PANEL); }
INLINE int64_t task_count(const sg_product *p) {
    return p->batch.size * pieces(p->rows.size, p->row_block) * column_groups(p);
}

static int product_task(const void *context, int64_t task) {
    const sg_job *job = context;
    const sg_product *p = job->params;
    const int64_t groups = column_groups(p), blocks = pieces(p->rows.size, p->row_block);
    const int64_t first_row = task / groups % blocks * p->row_block,
                  rows = least(p->row_block, p->rows.size - first_row);
    const int64_t first = task % groups * p->panels_per_task * PANEL,
                  end = least(p->columns, first + p->panels_per_task * PANEL);
    int64_t at[4];
    locate(&p->batch, task / groups / blocks, 4, at);
    const element *b = (const element *)job->operands[B] + at[B];
    const element *bias = p->finish.has_bias ? (const element *)job->operands[BIAS] + at[BIAS] : NULL;
    element *c = sums_of(&p->finish, job->operands) + at[C] + first_row * p->c_row;
    const sg_job finisher = {&p->finish, job->operands};

    const int64_t following =
        task / groups / blocks + 1 < p->batch.size ? p->batch.strides[(B + 1) * p->batch.rank - 1] : 0;
    const int64_t panel_size = p->packs_b ? p->depth_block * PANEL : 0;
    const int64_t block_size = p->packs_a || p->coupled ? rows * packed_stride(p, p->depth_block) : 0;
    element *panel = sg_scratch((panel_size + block_size) * sizeof(element) + 2 * rows * sizeof(int64_t));
    if (!panel) return SG_NO_MEMORY;
    int64_t *row_starts = (int64_t *)(panel + panel_size + block_size);
    list_rows(&p->rows, first_row, rows, row_starts);

    for (int64_t term = 0; term < p->depth; term += p->depth_block) {
        tile t = {.a = (const element *)job->operands[A] + at[A],
                  .rows = row_starts,
                  .segments = p->segments + term / p->run,
                  .skipped = term % p->run,
                  .run = p->run,
                  .step = p->step,
                  .depth = least(p->depth_block, p->depth - term),
                  .c_row = p->c_row,
                  .addend_row = term ? p->c_row : 0};
        const bool is_last = term + t.depth == p->depth;
        if (p->packs_a) pack_left(&t, panel + panel_size, row_starts + rows, rows, p, first_row);
        if (HAS_COUPLING && p->coupled &&
            !balance_left(&t, panel, row_starts + rows, rows, p, first_row, b + scales_offset(p) + term))
            return SG_NOT_FINITE;
        for (int64_t column = first; column < end; column += PANEL) {
            if (rows > 2 * TILE_ROWS && sg_interrupted()) return SG_INTERRUPTED;
            t.columns = least(PANEL, end - column);
            t.c = c + column;
            t.addend = term ? t.c : bias ? bias + column : NULL;
            if (is_last)
                t.end = ending_at(&p->finish, job->operands, t.c), t.finisher = p->finish.length ? &finisher : NULL;

            /* After this task's last panel comes, most likely, the first of the next task. */
            const bool wraps = column + PANEL >= end && !is_last;
            const int64_t next_term = wraps ? term + t.depth : column + PANEL < end ? term : 0;
            const int64_t next_column = wraps ? first : column + PANEL;
            if (p->b_is_packed) {
                t.b = b + packed_offset(p, term, column), t.b_row = round_up(t.columns, LANES);
                const int64_t next = next_column < p->columns ? packed_offset(p, next_term, next_column) : following;
                multiply_streamed(t, rows, p->narrow ? NARROW : p->coupled ? COUPLED : WHOLE, b + next);
                continue;
            }
            t.b = b + term * p->b_row + column * p->b_column, t.b_row = p->b_row;
            if (p->packs_b) t.b_row = pack_panel(panel, t.depth, t.columns, t.b, p->b_row, p->b_column), t.b = panel;
            const bool looks_ahead = next_column < p->columns && p->b_column == 1;
            const lookahead next = {looks_ahead ? b + next_term * p->b_row + next_column : NULL,
                                    p->b_row * (int64_t)sizeof(element)};
            multiply_panel(t, rows, p->narrow ? NARROW : !p->packs_b && t.columns % LANES ? RAGGED : WHOLE, next);
        }
    }
    return SG_OK;
}

static int product(const void *params, char *const *operands, int threads) {
    return sg_run_tasks(task_count(params), threads, product_task, params, operands);
}

/* The operands are the matrices, and room for their packed forms, one after another. */
static int pack_task(const void *context, int64_t task) {
    const sg_job *job = context;
    const sg_product *p = job->params;
    const int64_t panels = pieces(p->columns, PANEL), column = task % panels * PANEL;
    int64_t at[2];
    locate(&p->batch, task / panels, 2, at);
    element *to = (element *)job->operands[1] + task / panels * p->depth * round_up(p->columns, LANES);
    for (int64_t term = 0; term < p->depth; term += p->depth_block)
        pack_panel(to + packed_offset(p, term, column), least(p->depth_block, p->depth - term),
                   least(PANEL, p->columns - column),
                   (const element *)job->operands[0] + at[B] + term * p->b_row + column * p->b_column, p->b_row,
                   p->b_column);
    return SG_OK;
}

static int pack_right(const void *params, char *const *operands, int threads) {
    const sg_product *p = params;
    return sg_run_tasks(p->batch.size * pieces(p->columns, PANEL), threads, pack_task, params, operands);
}

/* One contiguous row times a matrix whose columns are contiguous: there is nothing to gain from packing. */
static int dot_task(const void *context, int64_t task) {
    const sg_job *job = context;
    const sg_product *p = job->params;
    const int64_t groups = column_groups(p), first = task % groups * p->panels_per_task * PANEL;
    int64_t at[4];
    locate(&p->batch, task / groups, 4, at);
    const int64_t columns = least(p->panels_per_task * PANEL, p->columns - first);
    element *c = sums_of(&p->finish, job->operands) + at[C] + first;
    dot_rows(c, 1, p->finish.has_bias ? (const element *)job->operands[BIAS] + at[BIAS] + first : NULL,
             (const element *)job->operands[A] + at[A], (const element *)job->operands[B] + at[B] + first * p->b_column,
             p->b_column, columns, p->depth);
    const ending e = ending_at(&p->finish, job->operands, c);
    if (e.residual || e.clamps) FOR_VECTORS(columns, store_ended(c, i, left, load_up_to(c + i, left), e));
    if (p->finish.length) finish_block(&p->finish, job->operands, c, 1, columns);
    return SG_OK;
}

static int dot_product(const void *params, char *const *operands, int threads) {
    const sg_product *p = params;
    return sg_run_tasks(p->batch.size * column_groups(p), threads, dot_task, params, operands);
}

/* A stack of tiny products. A row of `b` is contiguous and fits a vector, and `row_block` products make a task. */
static int tiny_task(const void *context, int64_t task) {
    const sg_job *job = context;
    const sg_product p = *(const sg_product *)job->params;
    const int64_t *strides = p.batch.strides;
    for (int64_t n = task * p.row_block; n < least(p.batch.size, (task + 1) * p.row_block); n++) {
        const element *a = (const element *)job->operands[A] + n * strides[A];
        const element *b = (const element *)job->operands[B] + n * strides[B];
        element *c = sums_of(&p.finish, job->operands) + n * strides[C];
        for (int64_t row = 0; row < p.rows.size; row++, a += p.rows.strides[0], c += p.c_row) {
            vec sum = {0};
            for (int64_t k = 0; k < p.depth; k++)
                sum = fused(splat(a[k * p.step]), load_some(b + k * p.b_row, p.columns), sum);
            store_some(c, p.columns, sum);
        }
    }
    return SG_OK;
}

static int tiny_products(const void *params, char *const *operands, int threads) {
    const sg_product *p = params;
    return sg_run_tasks(pieces(p->batch.size, p->row_block), threads, tiny_task, params, operands);
}

/* A depthwise convolution: c[row, channel] is the sum over the terms of a[row, term, channel] b[term, channel].
 * The channels are the columns, and are contiguous in all three. */
enum { CHANNEL_ROWS = 8 };

static int channelwise_task(const void *context, int64_t task) {
    const sg_job *job = context;
    const sg_product *p = job->params;
    const int64_t groups = column_groups(p), blocks = pieces(p->rows.size, p->row_block);
    const int64_t first_row = task / groups % blocks * p->row_block,
                  last_row = least(first_row + p->row_block, p->rows.size);
    const int64_t first = task % groups * p->panels_per_task * PANEL,
                  end = least(p->columns, first + p->panels_per_task * PANEL);
    const int64_t run = p->run, step = p->step, b_row = p->b_row, segments = p->depth / run;
    int64_t at[4], starts[CHANNEL_ROWS];
    locate(&p->batch, task / groups / blocks, 4, at);
    for (int64_t row = first_row; row < last_row; row += CHANNEL_ROWS) {
        const int64_t rows = least(CHANNEL_ROWS, last_row - row);
        list_rows(&p->rows, row, rows, starts);
        for (int64_t i = rows; i < CHANNEL_ROWS; i++) starts[i] = starts[0];
        element *c = sums_of(&p->finish, job->operands) + at[C] + row * p->c_row;
        const ending e = ending_at(&p->finish, job->operands, c);
        for (int64_t column = first; column < end; column += LANES) {
            const int lanes = least(LANES, end - column);
            const element *a = (const element *)job->operands[A] + at[A] + column;
            const element *b = (const element *)job->operands[B] + at[B] + column;
            const vec bias =
                p->finish.has_bias ? load_some((const element *)job->operands[BIAS] + column, lanes) : (vec){0};
            vec sums[CHANNEL_ROWS];
            UNROLL for (int i = 0; i < CHANNEL_ROWS; i++) sums[i] = bias;
            for (int64_t segment = 0; segment < segments; segment++) {
                const element *term = a + p->segments[segment];
                for (int64_t count = run; count; count--, term += step, b += b_row) {
                    const vec factor = load_some(b, lanes);
                    UNROLL for (int i = 0; i < CHANNEL_ROWS; i++)
                        sums[i] = fused(load_some(term + starts[i], lanes), factor, sums[i]);
                }
            }
            UNROLL for (int i = 0; i < CHANNEL_ROWS; i++)
                if (i < rows) store_ended(c, i * p->c_row + column, lanes, sums[i], e);
        }
        if (p->finish.length) finish_block(&p->finish, job->operands, c + first, rows, end - first);
    }
    return SG_OK;
}

static int channelwise_product(const void *params, char *const *operands, int threads) {
    return sg_run_tasks(task_count(params), threads, channelwise_task, params, operands);
}

static int check_finite(const element *x, int64_t count) {
    bits poison = {0};
    FOR_VECTORS(count, poison |= load_up_to(x + i, left) * 0 != 0);
    return sum_of_lanes(choose(poison, splat(1), splat(0))) ? SG_NOT_FINITE : SG_OK;
}

/* Fails if any element of the one dense operand is not finite. */
static int require_finite(const void *params, char *const *operands, int threads) {
    return (void)threads, check_finite((const element *)operands[0], ((const sg_rows *)params)->rows);
}

#define PRODUCT_ENTRIES                                                                                                \
    NARROW_ENTRIES ENTRY(product) ENTRY(channelwise_product) ENTRY(pack_right) ENTRY(dot_product)                      \
        ENTRY(tiny_products) ENTRY(require_finite) ENTRY(tile_shape)
