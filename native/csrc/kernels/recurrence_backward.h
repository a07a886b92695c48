/* Back through a recurrent layer. The sequences of a batch never meet, so a task takes some of them all the way. */

enum {
    UNWOUND_GRADIENT, UNWOUND_INPUTS, UNWOUND_HIDDEN, UNWOUND_WEIGHTS, EARLIER_OUTPUTS, EARLIEST_MEMORY, LATEST_PULL,
    TO_CELL_INPUTS, TO_CELL_HIDDEN, TO_FIRST_OUTPUT, TO_FIRST_MEMORY
};

typedef struct {
    sg_recurrence params;
    element *const *arrays;
    packed weights;
    element *memories; /* of an LSTM, before each step */
} unwinding;

#define PART(array, gate) ((array) + (line * p->gates + (gate)) * p->size)
#define SUMMED(gate) (AT(PART(arrays[UNWOUND_INPUTS], gate)) + AT(PART(arrays[UNWOUND_HIDDEN], gate)))
#define TO_GATE(gate) PART(arrays[TO_CELL_INPUTS], gate)

/* Takes one row of an LSTM's memory through a step again. Its gates wait where their gradients will be. */
static void replay_memory(const unwinding *u, int64_t line, element *memory) {
    const sg_recurrence *p = &u->params;
    element *const *arrays = u->arrays;
    for (int64_t i = 0, left = p->size; left > 0; i += LANES, left -= LANES) {
        const vec admit = vector_sigmoid(SUMMED(0)), keep = vector_sigmoid(SUMMED(1));
        const vec candidate = vector_tanh(SUMMED(2));
        PUT(TO_GATE(0), admit), PUT(TO_GATE(1), keep), PUT(TO_GATE(2), candidate);
        PUT(u->memories + line * p->size, AT(memory));
        PUT(memory, keep * AT(memory) + admit * candidate);
    }
}

/* From the gradients of one row's state after a step, to those of its gates and what bypasses them. */
static void unwind_cell(const unwinding *u, int64_t line, element *to_output, element *to_memory) {
    const sg_recurrence *p = &u->params;
    element *const *arrays = u->arrays;
    for (int64_t i = 0, left = p->size; left > 0; i += LANES, left -= LANES) {
        const vec g = AT(arrays[UNWOUND_GRADIENT] + line * p->size) + AT(to_output);
        vec bypass = {0};
        if (p->cell == SG_LSTM_CELL) {
            const vec admit = AT(TO_GATE(0)), keep = AT(TO_GATE(1)), candidate = AT(TO_GATE(2));
            const vec emit = vector_sigmoid(SUMMED(3)), before = AT(u->memories + line * p->size);
            const vec shown = vector_tanh(keep * before + admit * candidate);
            const vec pull = AT(to_memory) + g * emit * (1 - shown * shown);
            PUT(TO_GATE(0), pull * candidate * admit * (1 - admit)), PUT(TO_GATE(1), pull * before * keep * (1 - keep));
            PUT(TO_GATE(2), pull * admit * (1 - candidate * candidate)), PUT(TO_GATE(3), g * shown * emit * (1 - emit));
            PUT(to_memory, pull * keep);
        } else if (p->cell == SG_GRU_CELL) {
            const vec reset = vector_sigmoid(SUMMED(0)), keep = vector_sigmoid(SUMMED(1));
            const vec recalled = AT(PART(arrays[UNWOUND_HIDDEN], 2));
            const vec candidate = vector_tanh(AT(PART(arrays[UNWOUND_INPUTS], 2)) + reset * recalled);
            const vec pull = g * (1 - keep) * (1 - candidate * candidate);
            const vec gap = AT(arrays[EARLIER_OUTPUTS] + line * p->size) - candidate;
            const vec to_gates[] = {pull * recalled * reset * (1 - reset), g * gap * keep * (1 - keep), pull};
            UNROLL for (int gate = 0; gate < 3; gate++) {
                PUT(TO_GATE(gate), to_gates[gate]);
                PUT(PART(arrays[TO_CELL_HIDDEN], gate), gate < 2 ? to_gates[gate] : pull * reset);
            }
            bypass = g * keep;
        } else if (p->cell == SG_TANH_CELL) PUT(TO_GATE(0), g * (1 - squared(vector_tanh(SUMMED(0)))));
        else PUT(TO_GATE(0), choose(SUMMED(0) <= 0, splat(0), g));
        PUT(to_output, bypass);
    }
}

#undef PART
#undef SUMMED
#undef TO_GATE

static int recurrence_backward_task(const void *context, int64_t task) {
    const unwinding *u = context;
    const sg_recurrence *p = &u->params;
    const int64_t top = task * p->row_block, rows = least(p->row_block, p->batch - top), width = p->gates * p->size;
    const size_t bytes = rows * p->size * sizeof(element);
    element *to_output = memset(u->arrays[TO_FIRST_OUTPUT] + top * p->size, 0, bytes);
    element *memory = u->arrays[TO_FIRST_MEMORY] + top * p->size;
#define TOP_LINE(step) ((p->reverse ? p->steps - 1 - (step) : (step)) * p->batch + top)
    if (p->cell == SG_LSTM_CELL) {
        memcpy(memory, u->arrays[EARLIEST_MEMORY] + top * p->size, bytes);
        for (int64_t step = 0; step < p->steps; step++)
            for (int64_t row = 0; row < rows; row++) replay_memory(u, TOP_LINE(step) + row, memory + row * p->size);
        memcpy(memory, u->arrays[LATEST_PULL] + top * p->size, bytes);
    }
    for (int64_t step = p->steps - 1; step >= 0 && !sg_interrupted(); step--) {
        for (int64_t row = 0; row < rows; row++)
            unwind_cell(u, TOP_LINE(step) + row, to_output + row * p->size, memory + row * p->size);
        const matrix to_gates = {u->arrays[TO_CELL_HIDDEN] + TOP_LINE(step) * width, width, 1};
        multiply((matrix){to_output, p->size, 1}, true, to_gates, rows, u->weights, width, p->size);
    }
#undef TOP_LINE
    return SG_OK;
}

static int recurrence_backward(const void *params, char *const *operands, int threads) {
    const sg_recurrence *p = params;
    const int64_t width = p->gates * p->size, remembered = p->cell == SG_LSTM_CELL ? p->steps * p->batch * p->size : 0;
    char *block = sg_allocate((packed_size(width, p->size) + remembered) * sizeof(element));
    if (!block) return SG_NO_MEMORY;
    unwinding u = {.params = *p, .arrays = (element *const *)operands, .memories = (element *)block};
    u.weights = pack(&u.memories, (matrix){u.arrays[UNWOUND_WEIGHTS], p->size, 1}, width, p->size);
    const int status = sg_parallel_for(pieces(p->batch, p->row_block), threads, recurrence_backward_task, &u);
    sg_release(block);
    return status;
}

#define RECURRENCE_BACKWARD_ENTRIES ENTRY(recurrence_backward)
