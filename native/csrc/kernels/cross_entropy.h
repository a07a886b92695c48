/* Cross-entropy against labels, and its gradient, with no table of probabilities in between. */

INLINE int64_t labels_per_task(const sg_labels *p) { return pieces(ROW_TASK, p->are_logs ? 1 : p->classes); }

/* How many labels count, or -1 if one is out of range. */
static int64_t count_labels(const sg_labels *p, const int64_t *labels) {
    int64_t count = 0;
    for (int64_t row = 0; row < p->rows; row++) {
        if (labels[row] == p->ignored) continue;
        if (labels[row] < 0 || labels[row] >= p->classes) return -1;
        count++;
    }
    return count;
}

static int cross_entropy_task(const void *context, int64_t task) {
    const sg_job *job = context;
    const sg_labels p = *(const sg_labels *)job->params;
    const int64_t *labels = (const int64_t *)job->operands[1], each = labels_per_task(&p);
    element *losses = (element *)job->operands[2];
    for (int64_t row = task * each; row < least(p.rows, (task + 1) * each); row++) {
        const element *x = (const element *)job->operands[0] + row * p.classes;
        if (labels[row] == p.ignored || p.are_logs) {
            losses[row] = labels[row] == p.ignored ? 0 : -x[labels[row]];
            continue;
        }
        const element peak = row_peak(x, p.classes);
        losses[row] = log(ROW_SUM(p.classes, decay(AT(x) - peak))) - (x[labels[row]] - peak);
    }
    return SG_OK;
}

static int cross_entropy(const void *params, char *const *operands, int threads) {
    const sg_labels *p = params;
    const int64_t count = count_labels(p, (const int64_t *)operands[1]), tasks = pieces(p->rows, labels_per_task(p));
    if (count < 0) return SG_BAD_INDEX;
    if (p->reduction == SG_EACH_LOSS) return sg_run_tasks(tasks, threads, cross_entropy_task, p, operands);
    char *losses = sg_allocate(p->rows * sizeof(element));
    if (!losses) return SG_NO_MEMORY;
    const int status =
        sg_run_tasks(tasks, threads, cross_entropy_task, p, (char *[]){operands[0], operands[1], losses});
    *(element *)operands[2] = ROW_SUM(p->rows, AT((element *)losses)) / (p->reduction == SG_MEAN_LOSS ? count : 1);
    sg_release(losses);
    return status;
}

static int cross_entropy_backward_task(const void *context, int64_t task) {
    const sg_job *job = context;
    const sg_labels p = *(const sg_labels *)job->params;
    const int64_t *labels = (const int64_t *)job->operands[2], each = labels_per_task(&p);
    for (int64_t row = task * each; row < least(p.rows, (task + 1) * each); row++) {
        const element *x = (const element *)job->operands[1] + row * p.classes;
        element *to_x = (element *)job->operands[3] + row * p.classes;
        if (labels[row] == p.ignored) {
            memset(to_x, 0, p.classes * sizeof(element));
            continue;
        }
        const element g = ((const element *)job->operands[0])[p.reduction == SG_EACH_LOSS ? row : 0],
                      peak = row_peak(x, p.classes);
        const element total = ROW_SUM(p.classes, stored(to_x + i, left, vector_exp(AT(x) - peak)));
        const element at_label = (to_x[labels[row]] / total - 1) * g, scale = g / total;
        FOR_VECTORS(p.classes, PUT(to_x, AT(to_x) * scale));
        to_x[labels[row]] = at_label;
    }
    return SG_OK;
}

static int cross_entropy_backward(const void *params, char *const *operands, int threads) {
    const sg_labels *p = params;
    const int64_t count = count_labels(p, (const int64_t *)operands[2]);
    if (count < 0) return SG_BAD_INDEX;
    element share = *(const element *)operands[0] / count;
    char *const arrays[] = {p->reduction == SG_MEAN_LOSS ? (char *)&share : operands[0], operands[1], operands[2],
                            operands[3]};
    return sg_run_tasks(pieces(p->rows, labels_per_task(p)), threads, cross_entropy_backward_task, p, arrays);
}

#define CROSS_ENTROPY_ENTRIES                                                                                          \
    ENTRY(cross_entropy) ENTRY(cross_entropy_backward) {"nll_loss", (const void *)cross_entropy},
