/* Attention and its gradient. Scores never leave the cache, so memory is linear in the sequence length.
 *
 * A key is hidden from a query if it lies in that query's future or its mask is minus infinity. Nothing in a hidden
 * key or value reaches the result, and those at the end, such as the unused part of a cache, cost no time. */

enum { QUERY, KEY, VALUE, MASK, RESULT, TO_QUERY, TO_KEY, TO_VALUE };

static void find_arrays(const sg_job *job, int64_t head, int count, matrix *arrays) {
    const sg_attention *p = job->params;
    int64_t at[8];
    locate(&p->heads, head, count, at);
    for (int i = 0; i < count; i++)
        arrays[i] = (matrix){(element *)job->operands[i] + at[i], p->row_strides[i], i == MASK ? p->mask_column : 1};
}

/* A small head is over before the processor sees where it is going, so it prefetches the one that follows. */
static bool find_next_arrays(const sg_job *job, int64_t head, int count, matrix *arrays) {
    const sg_attention *p = job->params;
    if (head + 1 == p->heads.size || greatest(p->queries, p->keys) > PANEL) return false;
    return find_arrays(job, head + 1, count, arrays), true;
}

#define LARGEST_FINITE ((element)(ELEMENT_BYTES == 4 ? __FLT_MAX__ : __DBL_MAX__))

INLINE vec masked(vec scores, vec mask) { return if_less(mask, splat(-LARGEST_FINITE), mask, scores + mask); }

INLINE bool is_hidden(const sg_attention *p, matrix mask, int64_t query, int64_t key) {
    return p->has_mask && mask.data[query * mask.row + key * mask.column] == -INFINITE;
}

/* One past the last key that any of some queries may see. */
static int64_t keys_in_use(const sg_attention *p, matrix mask, int64_t first, int64_t count) {
    const int64_t limit = p->causal ? least(p->keys, first + count) : p->keys;
    if (!p->has_mask || !mask.column) return limit;
    enum { SPAN = 16 * LANES };
    int64_t used = 0;
    for (int64_t query = first + count - 1; query >= first && used < limit; query -= mask.row ? 1 : count) {
        const element *line = from_row(mask, query).data;
        int64_t end = limit;
        for (; end - SPAN >= used; end -= SPAN) {
            bits seen = {0};
            UNROLL for (int i = LANES; i <= SPAN; i += LANES)
                seen |= (bits)load(line + end - i) ^ (bits)splat(-INFINITE);
            if (sum_of_lanes(choose(seen != 0, splat(1), splat(0)))) break;
        }
        while (end > used && line[end - 1] == -INFINITE) end--;
        used = end;
    }
    return used;
}

/* Turns one query's dot products into unnormalized weights, and returns the factor that normalizes them. */
static element weigh(const sg_attention *p, element *scores, int64_t query, int64_t keys, matrix masks) {
    const element *mask = p->has_mask ? from_row(masks, query).data : NULL;
    const int64_t seen = p->causal ? least(keys, query + 1) : keys;
    element scale = p->scale;
    if (p->softcap) {
        const element cap = p->softcap, squeeze = p->scale / p->softcap;
        FOR_VECTORS(seen, PUT(scores, vector_tanh(AT(scores) * squeeze) * cap));
        scale = 1;
    }
    if (mask || scale <= 0) {
        if (mask && p->mask_column) FOR_VECTORS(seen, PUT(scores, masked(AT(scores) * scale, AT(mask))));
        else FOR_VECTORS(seen, PUT(scores, masked(AT(scores) * scale, splat(mask ? *mask : 0))));
        scale = 1;
    }
    element peak = row_peak(scores, seen);
    if (peak == -INFINITE) peak = 0;
    const element total = ROW_SUM(seen, stored(scores + i, left, decay((AT(scores) - peak) * scale)));
    memset(scores + seen, 0, (keys - seen) * sizeof *scores);
    return total == 0 ? 0 : 1 / total;
}

INLINE void scale_rows(matrix m, int64_t rows, int64_t columns, const element *factors) {
    for (int64_t index = 0; index < rows; index++, m.data += m.row)
        FOR_VECTORS(columns, PUT(m.data, AT(m.data) * factors[index]));
}

INLINE void clear_rows(matrix m, int64_t rows, int64_t columns) {
    for (; rows > 0; rows--, m.data += m.row) FOR_VECTORS(columns, PUT(m.data, splat(0)));
}

/* One query, as in decoding. It reads each key and value once, and only the values that it sees. */
static void attend_alone(const sg_attention *p, const matrix *arrays, int64_t query, element *weights) {
    const matrix keys = arrays[KEY], values = arrays[VALUE], result = from_row(arrays[RESULT], query);
    const int64_t used = keys_in_use(p, arrays[MASK], query, 1);
    dot_rows(weights, 1, NULL, from_row(arrays[QUERY], query).data, keys.data, keys.row, used, p->depth);
    const element normalizer = weigh(p, weights, query, used, arrays[MASK]);
    clear_rows(result, 1, p->value_depth);
    for (int64_t first = 0, end; first < used; first = end + 1) {
        for (end = p->has_mask ? first : used; end < used && !is_hidden(p, arrays[MASK], query, end);) end++;
        for (int64_t column = 0; first < end && column < p->value_depth; column += PANEL)
            multiply_by_panel(from_column(result, column), true, (matrix){weights + first, 0, 1}, 1,
                              from_column(from_row(values, first), column), end - first,
                              least(PANEL, p->value_depth - column), RAGGED);
    }
    scale_rows(result, 1, p->value_depth, &normalizer);
}

/* For many queries everything is transposed, so that each query has a lane. The softmax then never sums across
 * lanes, and the keys are read where they lie. They come a block at a time, and the sums so far are rescaled whenever
 * the greatest score rises. */
enum { KEY_BLOCK = 16 * TILE_ROWS };

typedef struct {
    int64_t first, count, width;                   /* of the queries. The width is padded to whole vectors. */
    element *queries, *sums, *scores, *mask, *values; /* all but the values have rows of that width */
    vec peaks[TILE_VECTORS], totals[TILE_VECTORS];
} query_block;

static query_block block_of_queries(const sg_attention *p, int64_t block) {
    const int64_t vectors = pieces(p->queries, LANES), blocks = pieces(p->queries, PANEL);
    const int64_t first = block * vectors / blocks * LANES;
    return (query_block){.first = first, .count = least(p->queries, (block + 1) * vectors / blocks * LANES) - first};
}

/* Gives each query its lane, scaled, with no key seen yet. */
static void start_queries(const sg_attention *p, matrix queries, query_block *q) {
    element *lanes = q->queries;
    const element scale = p->scale;
    q->width = pack_panel(lanes, p->depth, q->count, from_row(queries, q->first).data, 1, queries.row);
    const int64_t size = p->depth * q->width;
    FOR_VECTORS(size, PUT(lanes, AT(lanes) * scale));
    for (int j = 0; j < TILE_VECTORS; j++) q->peaks[j] = splat(-LARGEST_FINITE), q->totals[j] = (vec){0};
}

INLINE vec normalizer_of(vec total) { return choose(total == 0, splat(0), 1 / total); }

/* Caps and masks the scores of some keys. */
static void adjust_scores(const sg_attention *p, matrix mask, const query_block *q, int64_t first, int64_t keys) {
    const int64_t width = q->width, size = keys * width;
    element *scores = q->scores;
    const element cap = p->softcap;
    if (cap) FOR_VECTORS(size, PUT(scores, vector_tanh(AT(scores) * (1 / cap)) * cap));
    mask = from_column(from_row(mask, q->first), first);
    if (p->has_mask && mask.row) {
        pack_panel(q->mask, keys, q->count, mask.data, mask.column, mask.row);
        FOR_VECTORS(size, PUT(scores, masked(AT(scores), AT(q->mask))));
    } else if (p->has_mask) {
        for (int64_t key = 0; key < keys; key++) {
            const element bias = mask.data[key * mask.column];
            if (bias) FOR_VECTORS(width, PUT(scores + key * width, masked(AT(scores + key * width), splat(bias))));
        }
    }
    for (int64_t key = greatest(0, q->first + 1 - first); p->causal && key < keys; key++) {
        element *line = scores + key * width;
        const lane_bits earlier = first + key - q->first;
        FOR_VECTORS(width, PUT(line, choose(LANE_NUMBERS + (lane_bits)i < earlier, splat(-INFINITE), AT(line))));
    }
}

/* Turns the scores of some keys into weights. NaN is passed over in the peak, and reaches the total. */
static void weigh_lanes(query_block *q, int64_t keys, int64_t summed_rows) {
    const int64_t width = q->width, size = keys * width;
    for (int j = 0; j * LANES < width; j++) {
        element *scores = q->scores + j * LANES, *sums = q->sums + j * LANES;
        vec peak = q->peaks[j], other = peak, total = {0};
        for (int64_t at = 0; at < size; at += 2 * width) {
            peak = max_or_second(load(scores + at), peak);
            other = max_or_second(load(scores + least(at + width, size - width)), other);
        }
        peak = max_or_second(peak, other);
        for (int64_t at = 0; at < size; at += width)
            total += stored(scores + at, LANES, decay(load(scores + at) - peak));
        const vec shrink = decay(q->peaks[j] - peak);
        for (int64_t at = 0; at < summed_rows * width; at += width) store(sums + at, load(sums + at) * shrink);
        q->peaks[j] = peak, q->totals[j] = fused(q->totals[j], shrink, total);
    }
}

/* Returns whether the results are all finite. */
static bool attend_together(const sg_attention *p, const matrix *arrays, const matrix *next, query_block *q) {
    const int64_t used = keys_in_use(p, arrays[MASK], q->first, q->count), value_depth = p->value_depth;
    const matrix *ahead = next ? next : arrays;
    prefetch_rows(from_row(ahead[QUERY], q->first), q->count, p->depth);
    if (!next) prefetch_rows(arrays[KEY], least(used, KEY_BLOCK), p->depth);
    start_queries(p, arrays[QUERY], q);
    const int64_t width = q->width;
    const matrix queries = {q->queries, width, 1}, scores = {q->scores, width, 1}, sums = {q->sums, width, 1};
    if (!used) memset(q->sums, 0, value_depth * width * sizeof(element));

    for (int64_t first = 0, keys; first < used; first += keys) {
        keys = pieces(used - first, pieces(used - first, KEY_BLOCK));
        prefetch_rows(from_row(ahead[VALUE], first), keys, value_depth);
        multiply_by_panel(scores, false, from_row(arrays[KEY], first), keys, queries, p->depth, width, WHOLE);
        /* The values are read down their columns, so their rows should not compete for the cache's sets. */
        const matrix given = from_row(arrays[VALUE], first);
        element *const values = given.row == value_depth ? given.data : q->values;
        if (values == q->values) move_elements(keys, value_depth, values, value_depth, 1, given.data, given.row, 1);
        prefetch_rows(from_row(arrays[KEY], first + keys), least(keys, used - first - keys), p->depth);
        if (!first) prefetch_rows(from_row(arrays[RESULT], q->first), q->count, value_depth);
        adjust_scores(p, arrays[MASK], q, first, keys);
        weigh_lanes(q, keys, first ? value_depth : 0);
        if (next) prefetch_rows(next[KEY], keys, p->depth);
        multiply_by_panel(sums, first, (matrix){values, 1, value_depth}, value_depth, scores, keys, width, WHOLE);
    }

    vec poison = {0};
    for (int j = 0; j * LANES < width; j++) {
        const vec normalizer = normalizer_of(q->totals[j]);
        vec total = {0};
        for (element *sum = q->sums + j * LANES; sum < q->sums + value_depth * width; sum += width)
            total += stored(sum, LANES, load(sum) * normalizer);
        poison += keep_first(q->count - j * LANES, total * 0, 0);
    }
    move_elements(q->count, value_depth, from_row(arrays[RESULT], q->first).data, arrays[RESULT].row, 1, q->sums, 1,
                  width);
    return !is_nan(sum_of_lanes(poison));
}

/* A task is a block of one head's queries. A weight of zero does not hide a value that is not finite, so a block
 * that ends up with any such result is done again a query at a time. */
static int attention_task(const void *context, int64_t task) {
    const sg_attention *p = ((const sg_job *)context)->params;
    const int64_t blocks = pieces(p->queries, PANEL);
    matrix arrays[RESULT + 1], next[RESULT + 1];
    find_arrays(context, task / blocks, RESULT + 1, arrays);
    const bool looks_ahead = find_next_arrays(context, task / blocks, RESULT + 1, next);
    query_block q = block_of_queries(p, task % blocks);

    const int64_t size = (p->depth + p->value_depth + 2 * KEY_BLOCK) * PANEL + KEY_BLOCK * p->value_depth;
    element *memory = sg_scratch(greatest(size, p->keys) * sizeof(element));
    if (!memory) return SG_NO_MEMORY;
    q.queries = memory, q.sums = q.queries + p->depth * PANEL, q.scores = q.sums + p->value_depth * PANEL;
    q.mask = q.scores + KEY_BLOCK * PANEL, q.values = q.mask + KEY_BLOCK * PANEL;
    if (4 * q.count <= LANES || !attend_together(p, arrays, looks_ahead ? next : NULL, &q))
        for (int64_t i = 0; i < q.count; i++) attend_alone(p, arrays, q.first + i, memory);
    return SG_OK;
}

static int attention(const void *params, char *const *operands, int threads) {
    const sg_attention *p = params;
    return sg_run_tasks(p->heads.size * pieces(p->queries, PANEL), threads, attention_task, params, operands);
}

/* Normalizes the weights of some keys, and turns their gradients into those of the dot products. */
static void unweigh_lanes(const query_block *q, element *gradients, int64_t keys, element scale) {
    const int64_t width = q->width, size = keys * width;
    for (int j = 0; j * LANES < width; j++) {
        element *weights = q->scores + j * LANES, *to_scores = gradients + j * LANES;
        const vec normalizer = normalizer_of(q->totals[j]);
        vec mean = {0};
        for (int64_t at = 0; at < size; at += width)
            mean = fused(stored(weights + at, LANES, load(weights + at) * normalizer), load(to_scores + at), mean);
        for (int64_t at = 0; at < size; at += width)
            store(to_scores + at, load(weights + at) * (load(to_scores + at) - mean) * scale);
    }
}

/* A task is a whole head, since every query adds to the gradients of the keys and values. Each query has a lane here
 * too, but takes all its keys at once. RESULT is the result's gradient. There is no soft cap. */
static int attention_backward_task(const void *context, int64_t head) {
    const sg_attention *p = ((const sg_job *)context)->params;
    matrix arrays[TO_VALUE + 1], next[TO_VALUE + 1];
    find_arrays(context, head, TO_VALUE + 1, arrays);
    const bool looks_ahead = find_next_arrays(context, head, TO_VALUE + 1, next);

    const int64_t depth = p->depth, value_depth = p->value_depth, deepest = greatest(depth, value_depth);
    const int64_t score_size = packed_size(p->keys, least(p->queries, PANEL));
    element *memory =
        sg_scratch(sizeof(element) * (2 * score_size + packed_size(p->keys, depth) + packed_size(PANEL, deepest)));
    if (!memory) return SG_NO_MEMORY;
    element *const weights = memory, *const gradients = weights + score_size;
    memory = gradients + score_size;
    const packed keys = pack(&memory, arrays[KEY], p->keys, depth);

    for (int64_t block = 0, blocks = pieces(p->queries, PANEL); block < blocks; block++) {
        query_block q = block_of_queries(p, block);
        q.queries = memory, q.scores = weights, q.mask = gradients;
        const int64_t used = keys_in_use(p, arrays[MASK], q.first, q.count);
        const matrix g = from_row(arrays[RESULT], q.first), to_queries = from_row(arrays[TO_QUERY], q.first);
        if (!block) {
            clear_rows(from_row(arrays[TO_KEY], used), p->keys - used, depth);
            clear_rows(from_row(arrays[TO_VALUE], used), p->keys - used, value_depth);
        }
        if (!used) {
            clear_rows(to_queries, q.count, depth);
            continue;
        }
        start_queries(p, arrays[QUERY], &q);
        const matrix columns = {memory, q.width, 1}, scores = {weights, q.width, 1};
        const matrix to_scores = {gradients, q.width, 1};
        if (looks_ahead) prefetch_rows(next[KEY], p->keys, depth);
        multiply_by_panel(scores, false, arrays[KEY], used, columns, depth, q.width, WHOLE);
        adjust_scores(p, arrays[MASK], &q, 0, used);
        if (looks_ahead) prefetch_rows(next[QUERY], p->queries, depth);
        weigh_lanes(&q, used, 0);
        pack_panel(memory, value_depth, q.count, g.data, 1, g.row);
        if (looks_ahead) prefetch_rows(next[VALUE], p->keys, value_depth);
        multiply_by_panel(to_scores, false, arrays[VALUE], used, columns, value_depth, q.width, WHOLE);
        if (looks_ahead) prefetch_rows(next[RESULT], p->queries, value_depth);
        unweigh_lanes(&q, gradients, used, p->scale);

        element *for_queries = memory, *for_g = memory;
        multiply(to_queries, false, transposed(to_scores), q.count, keys, used, depth);
        const packed queries = pack(&for_queries, from_row(arrays[QUERY], q.first), q.count, depth);
        multiply(arrays[TO_KEY], block, to_scores, used, queries, q.count, depth);
        multiply(arrays[TO_VALUE], block, scores, used, pack(&for_g, g, q.count, value_depth), q.count, value_depth);
    }
    return SG_OK;
}

static int attention_backward(const void *params, char *const *operands, int threads) {
    return sg_run_tasks(((const sg_attention *)params)->heads.size, threads, attention_backward_task, params, operands);
}

#define ATTENTION_ENTRIES ENTRY(attention) ENTRY(attention_backward)
