/* Recurrent layers. In each step a task takes some panels of the state through all their gates, and then the cell.
 *
 * With a small batch the time goes on reading the weights. Odd steps read them backwards, so that if they nearly fit
 * the cache, what was read last is wanted first. */

enum { CELL_INPUTS, CELL_WEIGHTS, CELL_BIAS, FIRST_OUTPUT, FIRST_MEMORY, CELL_OUTPUTS, LAST_MEMORY, MOST_GATES = 4 };

typedef struct {
    const sg_recurrence *params;
    const element *inputs, *weights, *bias, *last_output, *last_memory;
    element *output, *memory;
    bool backwards;
} time_step;

/* Finishes `count` features of one row, from the products of its last output, which are a panel for each gate. */
static void run_cell(const time_step *s, const element *products, int64_t row, int64_t first, int64_t count) {
    const sg_recurrence *p = s->params;
    const element *inputs = s->inputs + row * p->input_row + first;
    const int64_t at = row * p->size + first;
#define FROM_INPUT(gate) load_up_to(inputs + (gate) * p->size + i, left)
#define FROM_OUTPUT(gate) load_up_to(products + (gate) * PANEL + i, left)
#define GATE(gate) (FROM_INPUT(gate) + FROM_OUTPUT(gate))
    for (int64_t i = 0, left = count; left > 0; i += LANES, left -= LANES) {
        vec output = GATE(0);
        if (p->cell == SG_LSTM_CELL) {
            const vec kept = vector_sigmoid(GATE(1)) * load_up_to(s->last_memory + at + i, left);
            const vec memory = kept + vector_sigmoid(output) * vector_tanh(GATE(2));
            store_up_to(s->memory + at + i, left, memory);
            output = vector_sigmoid(GATE(3)) * vector_tanh(memory);
        } else if (p->cell == SG_GRU_CELL) {
            const vec candidate = vector_tanh(FROM_INPUT(2) + vector_sigmoid(output) * FROM_OUTPUT(2));
            output = candidate + vector_sigmoid(GATE(1)) * (load_up_to(s->last_output + at + i, left) - candidate);
        } else output = p->cell == SG_TANH_CELL ? vector_tanh(output) : clamped(output, 0, INFINITY);
        store_up_to(s->output + at + i, left, output);
    }
#undef FROM_INPUT
#undef FROM_OUTPUT
#undef GATE
}

/* For one row, whose sums wait for one another less if alternate terms have sums of their own. */
static void multiply_row(const tile *t) {
    if (t->columns < PANEL || t->depth % 2) return multiply_panel(*t, 1, WHOLE, (lookahead){0});
    const element *a = t->a + t->rows[0], *b = t->b;
    vec sums[2][TILE_VECTORS] = {{{0}}};
    for (int64_t term = 0; term < t->depth; term += 2)
        UNROLL for (int i = 0; i < 2; i++, b += PANEL)
            UNROLL for (int j = 0; j < TILE_VECTORS; j++)
                sums[i][j] = fused(splat(a[term + i]), load(b + j * LANES), sums[i][j]);
    UNROLL for (int j = 0; j < TILE_VECTORS; j++)
        store(t->c + j * LANES, sums[0][j] + sums[1][j] + load(t->addend + j * LANES));
}

static int recurrence_task(const void *context, int64_t task) {
    static const int64_t origin = 0;
    const time_step *s = context;
    const sg_recurrence *p = s->params;
    const int64_t blocks = pieces(p->batch, p->row_block), first = task / blocks * p->panels_per_task;
    const int64_t top = task % blocks * p->row_block, rows = least(p->row_block, p->batch - top);
    const int64_t panels = least(p->panels_per_task, pieces(p->size, PANEL) - first);
    element *products = sg_scratch(rows * (MOST_GATES * PANEL * sizeof(element) + sizeof(int64_t)));
    if (!products) return SG_NO_MEMORY;
    int64_t *row_starts = (int64_t *)(products + rows * MOST_GATES * PANEL);
    for (int64_t row = 0; row < rows; row++) row_starts[row] = (top + row) * p->size;

    tile t = {.a = s->last_output, .rows = row_starts, .segments = &origin, .step = 1, .c_row = MOST_GATES * PANEL};
    t.run = t.depth = p->size;
    for (int64_t i = 0; i < panels; i++) {
        const int64_t column = (first + (s->backwards ? panels - 1 - i : i)) * PANEL;
        t.columns = least(PANEL, p->size - column), t.b_row = round_up(t.columns, LANES);
        for (int j = 0; j < p->gates; j++) {
            const int gate = s->backwards ? p->gates - 1 - j : j;
            t.b = s->weights + (gate * round_up(p->size, LANES) + column) * p->size;
            t.c = products + gate * PANEL, t.addend = s->bias + gate * p->size + column;
            p->batch > 1 ? multiply_panel(t, rows, WHOLE, (lookahead){0}) : multiply_row(&t);
        }
        for (int64_t row = 0; row < rows; row++) run_cell(s, products + row * t.c_row, top + row, column, t.columns);
    }
    return SG_OK;
}

static int recurrence(const void *params, char *const *operands, int threads) {
    const sg_recurrence *p = params;
    element *const *arrays = (element *const *)operands;
    const int64_t tasks = pieces(p->batch, p->row_block) * pieces(p->size, p->panels_per_task * PANEL);
    time_step s = {.params = p, .weights = arrays[CELL_WEIGHTS], .bias = arrays[CELL_BIAS]};
    s.last_output = arrays[FIRST_OUTPUT], s.last_memory = arrays[FIRST_MEMORY], s.memory = arrays[LAST_MEMORY];
    for (int64_t done = 0; done < p->steps; done++, s.backwards = !s.backwards) {
        const int64_t time = p->reverse ? p->steps - 1 - done : done;
        s.inputs = arrays[CELL_INPUTS] + time * p->input_step;
        s.output = arrays[CELL_OUTPUTS] + time * p->batch * p->size;
        const int status = sg_parallel_for(tasks, threads, recurrence_task, &s);
        if (status) return status;
        s.last_output = s.output, s.last_memory = s.memory;
    }
    return SG_OK;
}

#define RECURRENCE_ENTRIES ENTRY(recurrence)
