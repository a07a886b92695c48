/* Softmax, its gradient and Euclidean norms along the middle axis of a dense (outer, length, width). A lane has a
 * column, and a strip of columns is taken a row at a time, so that memory is read in long runs. */

enum { STRIP_WIDTH = 16 * LANES, STRIP_BLOCK = 128 };

typedef struct {
    const element *first, *second;
    element *out;
    int64_t length, stride, width;
} strip;

/* Runs a statement for each vector of some rows, with `at` the start of its row. */
#define DOWN_ROWS(s, top, bottom, ...)                                                                                 \
    for (int64_t at = (top) * s.stride, stop = (bottom) * s.stride; at < stop; at += s.stride)                         \
    FOR_VECTORS(s.width, __VA_ARGS__)
#define DOWN_STRIP(s, ...) DOWN_ROWS(s, 0, s.length, __VA_ARGS__)
#define ACROSS_STRIP(s) for (int64_t i = 0; i < s.width; i += LANES)
#define OWN(vectors) (vectors)[(uint64_t)i / LANES]

/* Each column's sum of a vector expression, in blocks so that a long one stays accurate. */
#define STRIP_SUMS(s, totals, ...)                                                                                     \
    ACROSS_STRIP(s) OWN(totals) = splat(0);                                                                            \
    for (int64_t top = 0; top < s.length; top += STRIP_BLOCK) {                                                        \
        vec sums[STRIP_WIDTH / LANES];                                                                                 \
        ACROSS_STRIP(s) OWN(sums) = splat(0);                                                                          \
        DOWN_ROWS(s, top, least(s.length, top + STRIP_BLOCK), OWN(sums) += (__VA_ARGS__));                             \
        ACROSS_STRIP(s) OWN(totals) += OWN(sums);                                                                      \
    }

static void strip_peaks(strip s, vec *peaks) {
    ACROSS_STRIP(s) OWN(peaks) = splat(-INFINITE);
    DOWN_STRIP(s, OWN(peaks) = max_or_second(AT(s.first + at), OWN(peaks)));
}

static void softmax_strip(strip s) {
    vec peaks[STRIP_WIDTH / LANES], totals[STRIP_WIDTH / LANES];
    strip_peaks(s, peaks);
    STRIP_SUMS(s, totals, stored(s.out + at + i, left, vector_exp(AT(s.first + at) - OWN(peaks))));
    ACROSS_STRIP(s) OWN(totals) = 1 / OWN(totals);
    DOWN_STRIP(s, PUT(s.out + at, AT(s.out + at) * OWN(totals)));
}

static void log_softmax_strip(strip s) {
    vec peaks[STRIP_WIDTH / LANES], totals[STRIP_WIDTH / LANES];
    strip_peaks(s, peaks);
    STRIP_SUMS(s, totals, decay(AT(s.first + at) - OWN(peaks)));
    ACROSS_STRIP(s) OWN(totals) = vector_log(OWN(totals));
    DOWN_STRIP(s, PUT(s.out + at, AT(s.first + at) - OWN(peaks) - OWN(totals)));
}

static void softmax_backward_strip(strip s) {
    vec means[STRIP_WIDTH / LANES];
    STRIP_SUMS(s, means, AT(s.first + at) * AT(s.second + at));
    DOWN_STRIP(s, PUT(s.out + at, AT(s.second + at) * (AT(s.first + at) - OWN(means))));
}

static void log_softmax_backward_strip(strip s) {
    vec totals[STRIP_WIDTH / LANES];
    STRIP_SUMS(s, totals, AT(s.first + at));
    DOWN_STRIP(s, PUT(s.out + at, AT(s.first + at) - vector_exp(AT(s.second + at)) * OWN(totals)));
}

INLINE element row_of_squares(const element *x, int64_t length, element scale) {
    enum { PIECE = 64 * SUM_BLOCK };
    double total = 0;
    for (int64_t done = 0; done < length; done += PIECE)
        total += ROW_SUM(least(PIECE, length - done), squared(AT(x + done) * scale));
    return total;
}

/* With a stride of 1 the strip is a single row. */
static void sum_of_squares_strip(strip s) {
    if (s.stride == 1) {
        *s.out = row_of_squares(s.first, s.length, 1);
        return;
    }
    vec totals[STRIP_WIDTH / LANES];
    STRIP_SUMS(s, totals, squared(AT(s.first + at)));
    FOR_VECTORS(s.width, PUT(s.out, OWN(totals)));
}

static element scaled_norm(const element *x, int64_t length, int64_t stride, element scale) {
    if (stride == 1) return sqrt(row_of_squares(x, length, scale)) / scale;
    double total = 0;
    for (int64_t i = 0; i < length; i++) {
        STAY_SCALAR;
        total += x[i * stride] * scale * (x[i * stride] * scale);
    }
    return sqrt(total) / scale;
}

/* Squares that overflow or vanish are summed again, after a scaling by which they cannot. */
INLINE element norm_from(element squares, const element *x, int64_t length, int64_t stride) {
    const element small = ELEMENT_BYTES == 4 ? 0x1p-80 : 0x1p-700, rescue = ELEMENT_BYTES == 4 ? 0x1p90 : 0x1p600;
    if (squares >= small && squares < INFINITE) return sqrt(squares);
    return scaled_norm(x, length, stride, squares < small ? rescue : 1 / rescue);
}

static void euclidean_norm_strip(strip s) {
    sum_of_squares_strip(s);
    for (int64_t i = 0; i < s.width; i++) s.out[i] = norm_from(s.out[i], s.first + i, s.length, s.stride);
}

/* Rows of a few elements, such as points in space, which are not worth a vector each. */
INLINE int short_rows(const sg_job *job, int64_t task, bool takes_root) {
    const sg_lines lines = *(const sg_lines *)job->params;
    for (int64_t row = task * ROW_TASK; row < least(lines.outer, (task + 1) * ROW_TASK); row++) {
        const element *x = (const element *)job->operands[0] + row * lines.length;
        element squares = 0;
        for (int64_t i = 0; i < lines.length; i++) {
            STAY_SCALAR;
            squares += x[i] * x[i];
        }
        ((element *)job->operands[1])[row] = takes_root ? norm_from(squares, x, lines.length, 1) : squares;
    }
    return SG_OK;
}

#define SHORT_ROW_KERNEL(name, takes_root)                                                                             \
    static int name##_rows_task(const void *job, int64_t task) { return short_rows(job, task, takes_root); }           \
    static int name##_of_short_rows(const void *params, char *const *operands, int threads) {                          \
        const sg_lines *lines = params;                                                                                \
        return sg_run_tasks(pieces(lines->outer, ROW_TASK), threads, name##_rows_task, params, operands);              \
    }

SHORT_ROW_KERNEL(sum_of_squares, false)
SHORT_ROW_KERNEL(euclidean_norm, true)

typedef struct {
    sg_lines lines;
    const element *first, *second;
    element *out;
    int64_t out_rows, strips, strips_per_task;
    void (*visit)(strip);
} strip_job;

static int strips_task(const void *context, int64_t task) {
    const strip_job job = *(const strip_job *)context;
    const int64_t first = task * job.strips_per_task, width = job.lines.width;
    int64_t outer = first / job.strips, column = first % job.strips * STRIP_WIDTH;
    for (int64_t left = job.strips_per_task; left && outer < job.lines.outer; left--) {
        const int64_t at = outer * job.lines.length * width + column;
        job.visit((strip){job.first + at, job.second + at, job.out + outer * job.out_rows * width + column,
                          job.lines.length, width, least(STRIP_WIDTH, width - column)});
        if ((column += STRIP_WIDTH) >= width) column = 0, outer++;
    }
    return SG_OK;
}

static int visit_strips(const sg_lines *p, char *const *operands, int threads, int inputs, bool reduces,
                        void (*visit)(strip)) {
    element *const *arrays = (element *const *)operands;
    const int64_t strips = pieces(p->width, STRIP_WIDTH);
    const int64_t each = pieces(4 * ROW_TASK, p->length * least(STRIP_WIDTH, p->width));
    const int64_t out_rows = reduces ? 1 : p->length;
    const strip_job job = {*p, arrays[0], arrays[inputs - 1], arrays[inputs], out_rows, strips, each, visit};
    return sg_parallel_for(pieces(p->outer * strips, each), threads, strips_task, &job);
}

#define COLUMN_KERNEL(name, inputs, reduces)                                                                           \
    static int name##_of_columns(const void *params, char *const *operands, int threads) {                             \
        return visit_strips(params, operands, threads, inputs, reduces, name##_strip);                                 \
    }

COLUMN_KERNEL(softmax, 1, false)
COLUMN_KERNEL(log_softmax, 1, false)
COLUMN_KERNEL(softmax_backward, 2, false)
COLUMN_KERNEL(log_softmax_backward, 2, false)
COLUMN_KERNEL(sum_of_squares, 1, true)
COLUMN_KERNEL(euclidean_norm, 1, true)

#define COLUMN_ENTRIES                                                                                                 \
    ENTRY(softmax_of_columns) ENTRY(log_softmax_of_columns) ENTRY(softmax_backward_of_columns)                         \
    ENTRY(log_softmax_backward_of_columns) ENTRY(sum_of_squares_of_columns) ENTRY(euclidean_norm_of_columns)       \
    ENTRY(sum_of_squares_of_short_rows) ENTRY(euclidean_norm_of_short_rows)
