/* The parameters of a recurrent layer. */
#pragma once
#include "api.h"

enum { SG_TANH_CELL, SG_RELU_CELL, SG_GRU_CELL, SG_LSTM_CELL };

/* The operands are the projected inputs, each gate's packed weights, their bias, the first output, the first memory,
 * the outputs, and the last memory. Only an LSTM uses the memories. All are dense but the projected inputs.
 *
 * Going back, they are the outputs' gradient, the projections of the inputs and of the earlier outputs, the weight,
 * those outputs, the first memory, the last memory's gradient, and then the gradients of the two projections, of the
 * first output and of the first memory. All are dense, and only a GRU's two projections have different gradients. */
typedef struct {
    int64_t steps, batch, size;
    int64_t input_step, input_row;
    int64_t row_block, panels_per_task;
    int cell, gates, reverse;
} sg_recurrence;
