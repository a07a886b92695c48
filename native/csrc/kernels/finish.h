/* What a product does to its sums on their way out, as an `sg_finish` describes it. */

enum { A, B, BIAS };

/* Only products of floats have more to them than a bias. */
#if IS_FLOAT
#define IS_FINISHED true
#else
#define IS_FINISHED false
#endif

INLINE element *sums_of(const sg_finish *f, char *const *operands) { return (element *)operands[f->result]; }

INLINE int64_t pixel_offset(sg_image of, int64_t image, int64_t y, int64_t x) {
    return ((image * of.height + y) * of.width + x) * of.channels;
}

/* The part that is done in registers, after the bias. All zeros leave the sums as they are. */
typedef struct {
    const element *residual; /* NULL, or its counterpart of the first sum */
    bool gates, clamps;
    element low, high;
} ending;

INLINE ending ending_at(const sg_finish *f, char *const *operands, const element *c) {
    const element *residual = f->residual ? (const element *)operands[f->residual] + (c - sums_of(f, operands)) : NULL;
    return (ending){residual, f->gates, f->clamps, f->low, f->high};
}

/* NaN stays NaN. */
INLINE vec clamped(vec x, element low, element high) {
#if IS_FLOAT
    return min_or_second(splat(high), max_or_second(splat(low), x));
#else
    return (void)low, (void)high, x;
#endif
}

INLINE vec gated(vec sum, vec gate) { return choose(gate <= 0, (vec){0}, sum); }

INLINE void store_ended(element *c, int64_t at, int64_t left, vec sum, ending e) {
    if (e.residual) {
        const vec other = load_up_to(e.residual + at, left);
        sum = e.gates ? gated(sum, other) : sum + other;
    }
    store_up_to(c + at, left, e.clamps ? clamped(sum, e.low, e.high) : sum);
}

/* Runs the program on a block of the result, in pieces that fit the first cache. */
static void finish_block(const sg_finish *f, char *const *operands, const element *c, int64_t rows, int64_t columns) {
    _Alignas(CACHE_LINE) char memory[SG_MAX_SLOTS * 2 * CACHE_LINE];
    char *slots[SG_MAX_SLOTS];
    const int slot_count = f->inputs + 1 + f->temporaries;
    const int64_t slot_bytes = sizeof memory / slot_count / CACHE_LINE * CACHE_LINE, room = slot_bytes / f->widest;
    const int64_t place = c - sums_of(f, operands), top = place / f->columns, left = place % f->columns;
    for (int i = 0; i < slot_count; i++) slots[i] = memory + i * slot_bytes;

    for (int64_t column = 0; column < columns; column += room) {
        const int64_t width = least(room, columns - column), most = room / width;
        for (int64_t row = 0; row < rows; row += most) {
            const int64_t height = least(most, rows - row);
            char *at = NULL;
            bool in_place = false;
            for (int i = 0; i <= f->inputs; i++) {
                const sg_port *port = f->ports + i;
                const int64_t line = width * port->size;
                at = operands[port->source] + port->shift + (top + row) * port->row_stride +
                     (left + column) * port->column_stride;
                in_place = port->column_stride == port->size && (height == 1 || port->row_stride == line);
                slots[i] = in_place ? at : memory + i * slot_bytes;
                if (!in_place && i < f->inputs && (port->row_stride || !row))
                    port->move(height, width, slots[i], line, port->size, at, port->row_stride, port->column_stride);
            }
            for (const sg_instruction *i = f->program; i < f->program + f->length; i++)
                i->body(height * width, slots[i->out], slots[i->first], slots[i->second], slots[i->third]);
            if (!in_place)
                move_elements(height, width, (element *)at, f->columns, 1, (element *)slots[f->inputs], width, 1);
        }
    }
}
