/* Attention and its gradient. A task packs one head's keys and values, and then takes a few queries at a time,
 * so their scores never leave the cache and memory is linear in the sequence length. */

enum { QUERY, KEY, VALUE, MASK, RESULT, TO_QUERY, TO_KEY, TO_VALUE, QUERY_BLOCK = ROWS_AT_ONCE };

/* Turns one query's dot products into unnormalized weights, and returns the factor that normalizes them. */
INLINE element weigh(const sg_attention *p, element *scores, int64_t query, int64_t keys, const element *mask) {
    const int64_t seen = p->causal ? least(keys, query + 1) : keys;
    element scale = p->scale;
    if (p->softcap) {
        const element cap = p->softcap, squeeze = p->scale / p->softcap;
        FOR_VECTORS(seen, PUT(scores, vector_tanh(AT(scores) * squeeze) * cap));
        scale = 1;
    }
    if (mask || scale <= 0) {
        if (mask && p->mask_column) FOR_VECTORS(seen, PUT(scores, fused(AT(scores), splat(scale), AT(mask))));
        else FOR_VECTORS(seen, PUT(scores, AT(scores) * scale + (mask ? *mask : 0)));
        scale = 1;
    }
    element peak = row_peak(scores, seen);
    if (peak == -INFINITE) peak = 0;
    const element total = ROW_SUM(seen, stored(scores + i, left, decay((AT(scores) - peak) * scale)));
    memset(scores + seen, 0, (keys - seen) * sizeof *scores);
    return total == 0 ? 0 : 1 / total;
}

static void find_arrays(const sg_job *job, int64_t head, int count, matrix *arrays) {
    const sg_attention *p = job->params;
    int64_t at[8];
    locate(&p->heads, head, count, at);
    for (int i = 0; i < count; i++) arrays[i] = (matrix){(element *)job->operands[i] + at[i], p->row_strides[i], 1};
}

/* Fills in the weights of a block of queries, and their normalizers. Returns how many keys the block sees. */
static int64_t block_weights(const sg_attention *p, const matrix *arrays, const packed *keys, int64_t first,
                             int64_t rows, matrix weights, element *normalizers) {
    const int64_t seen = p->causal ? least(p->keys, first + rows) : p->keys;
    const matrix queries = from_row(arrays[QUERY], first);
    if (keys) multiply(weights, false, queries, rows, *keys, p->depth, seen);
    else dot_rows(weights.data, 1, NULL, queries.data, arrays[KEY].data, arrays[KEY].row, seen, p->depth);
    for (int64_t i = 0; i < rows; i++) {
        const element *mask = p->has_mask ? from_row(arrays[MASK], first + i).data : NULL;
        normalizers[i] = weigh(p, from_row(weights, i).data, first + i, seen, mask);
    }
    return seen;
}

INLINE void scale_rows(matrix m, int64_t rows, int64_t columns, const element *factors) {
    for (int64_t index = 0; index < rows; index++, m.data += m.row)
        FOR_VECTORS(columns, PUT(m.data, AT(m.data) * factors[index]));
}

/* A single query, as in decoding, reads each key and value once, so nothing is packed. */
static void attend_once(const sg_attention *p, const matrix *arrays, matrix weights) {
    static const int64_t origin = 0;
    element normalizer;
    const int64_t seen = block_weights(p, arrays, NULL, 0, 1, weights, &normalizer);
    for (int64_t column = 0; column < p->value_depth; column += PANEL) {
        const tile t = {.a = weights.data, .rows = &origin, .segments = &origin, .run = seen, .step = 1, .depth = seen,
                        .b = arrays[VALUE].data + column, .b_row = arrays[VALUE].row,
                        .columns = least(PANEL, p->value_depth - column), .c = arrays[RESULT].data + column};
        multiply_panel(t, 1, RAGGED, (lookahead){NULL, 0});
    }
    scale_rows(arrays[RESULT], 1, p->value_depth, &normalizer);
}

INLINE int64_t score_row(const sg_attention *p) { return round_up(p->keys, LANES) + LANES; }

static int attention_task(const void *context, int64_t task) {
    const sg_attention *p = ((const sg_job *)context)->params;
    const int64_t parts = pieces(p->queries, p->queries_per_task), start = task % parts * p->queries_per_task;
    const int64_t end = least(p->queries, start + p->queries_per_task),
                  needed = p->causal ? least(p->keys, end) : p->keys;
    matrix arrays[RESULT + 1];
    find_arrays(context, task / parts, RESULT + 1, arrays);

    const int64_t score_size = least(QUERY_BLOCK, p->queries) * score_row(p);
    const int64_t packs = p->queries == 1 ? 0 : packed_size(p->depth, needed) + packed_size(needed, p->value_depth);
    element *memory = sg_scratch((score_size + packs) * sizeof(element));
    if (!memory) return SG_NO_MEMORY;
    const matrix weights = {memory, score_row(p), 1};
    if (p->queries == 1) return attend_once(p, arrays, weights), SG_OK;
    memory += score_size;
    const packed keys = pack(&memory, transposed(arrays[KEY]), p->depth, needed);
    const packed values = pack(&memory, arrays[VALUE], needed, p->value_depth);

    for (int64_t first = start; first < end; first += QUERY_BLOCK) {
        element normalizers[QUERY_BLOCK];
        const int64_t rows = least(QUERY_BLOCK, end - first);
        const int64_t seen = block_weights(p, arrays, &keys, first, rows, weights, normalizers);
        multiply(from_row(arrays[RESULT], first), false, weights, rows, values, seen, p->value_depth);
        scale_rows(from_row(arrays[RESULT], first), rows, p->value_depth, normalizers);
    }
    return SG_OK;
}

static int attention(const void *params, char *const *operands, int threads) {
    const sg_attention *p = params;
    return sg_run_tasks(p->heads.size * pieces(p->queries, p->queries_per_task), threads, attention_task, params,
                        operands);
}

/* A task is a whole head, since every query adds to the gradients of the keys and values. RESULT is the result's
 * gradient here. There is no soft cap. */
static int attention_backward_task(const void *context, int64_t head) {
    const sg_attention *p = ((const sg_job *)context)->params;
    matrix arrays[TO_VALUE + 1];
    find_arrays(context, head, TO_VALUE + 1, arrays);

    const int64_t score_size = QUERY_BLOCK * score_row(p);
    element *memory =
        sg_scratch(sizeof(element) * (2 * score_size + packed_size(p->depth, p->keys) +
                                      packed_size(p->value_depth, p->keys) + packed_size(p->keys, p->depth) +
                                      packed_size(QUERY_BLOCK, p->depth) + packed_size(QUERY_BLOCK, p->value_depth)));
    if (!memory) return SG_NO_MEMORY;
    const matrix weights = {memory, score_row(p), 1}, to_scores = {memory + score_size, score_row(p), 1};
    memory += 2 * score_size;
    const packed key_columns = pack(&memory, transposed(arrays[KEY]), p->depth, p->keys);
    const packed value_columns = pack(&memory, transposed(arrays[VALUE]), p->value_depth, p->keys);
    const packed key_rows = pack(&memory, arrays[KEY], p->keys, p->depth);
    for (int64_t key = 0; key < p->keys; key++) {
        FOR_VECTORS(p->depth, PUT(from_row(arrays[TO_KEY], key).data, splat(0)));
        FOR_VECTORS(p->value_depth, PUT(from_row(arrays[TO_VALUE], key).data, splat(0)));
    }

    for (int64_t first = 0; first < p->queries; first += QUERY_BLOCK) {
        element normalizers[QUERY_BLOCK], *rest = memory;
        const int64_t rows = least(QUERY_BLOCK, p->queries - first);
        const matrix g = from_row(arrays[RESULT], first);
        const int64_t seen = block_weights(p, arrays, &key_columns, first, rows, weights, normalizers);
        scale_rows(weights, rows, seen, normalizers);
        multiply(to_scores, false, g, rows, value_columns, p->value_depth, seen);
        for (int64_t index = 0; index < rows; index++) {
            const element *weight = from_row(weights, index).data, scale = p->scale;
            element *to_score = from_row(to_scores, index).data;
            const element mean = ROW_SUM(seen, AT(weight) * AT(to_score));
            FOR_VECTORS(seen, PUT(to_score, AT(weight) * (AT(to_score) - mean) * scale));
        }
        multiply(from_row(arrays[TO_QUERY], first), false, to_scores, rows, key_rows, seen, p->depth);
        const packed queries = pack(&rest, from_row(arrays[QUERY], first), rows, p->depth);
        multiply(arrays[TO_KEY], true, transposed(to_scores), seen, queries, rows, p->depth);
        multiply(arrays[TO_VALUE], true, transposed(weights), seen, pack(&rest, g, rows, p->value_depth), rows,
                 p->value_depth);
    }
    return SG_OK;
}

static int attention_backward(const void *params, char *const *operands, int threads) {
    return sg_run_tasks(((const sg_attention *)params)->heads.size, threads, attention_backward_task, params, operands);
}

#define ATTENTION_ENTRIES ENTRY(attention) ENTRY(attention_backward)
