/* All that Python sees of the C code. cffi parses this file, so it holds plain declarations only.
 *
 * Python checks every call and describes it as a step: a kernel, its parameters, and a thread count. A step
 * holds no addresses, so it is made once and run on any operands. Unless a comment says otherwise, the
 * operands are the op's inputs and then its outputs, and strides count elements. */
#pragma once
#include <stddef.h>
#include <stdint.h>

enum { SG_OK, SG_NO_MEMORY, SG_BAD_INDEX, SG_NOT_FINITE };
enum { SG_MAX_OPERANDS = 72, SG_MAX_SLOTS = 128 };

typedef int (*sg_kernel)(const void *params, char *const *operands, int threads);

typedef struct {
    sg_kernel kernel;
    const void *params;
    int threads;
} sg_step;

/* Each operand is a base address and an offset in bytes. The fixed forms are quicker to call. */
int sg_run(const sg_step *step, int count, char *const *bases, const int64_t *offsets);
int sg_run2(const sg_step *step, char *a, int64_t i, char *b, int64_t j);
int sg_run3(const sg_step *step, char *a, int64_t i, char *b, int64_t j, char *c, int64_t k);
int sg_run4(const sg_step *step, char *a, int64_t i, char *b, int64_t j, char *c, int64_t k, char *d, int64_t l);

/* A kernel or a constant by name, or NULL. */
void *sg_find(const char *instruction_set, const char *element, const char *name);
int sg_supports(const char *instruction_set);
int sg_affinity(void);

char *sg_allocate(size_t bytes);
void sg_release(char *block);
size_t sg_cached_bytes(void);
void sg_limit_cache(size_t bytes);
int sg_reuses_memory(void); /* not under AddressSanitizer */

/* Nested loops over several arrays. Array i moves by strides[i * rank + axis] along an axis. */
typedef struct {
    int rank;
    int64_t size;
    const int64_t *extents, *strides;
} sg_nest;

/* ---- Elementwise programs. Their strides count bytes, since each operand has its own element type. */

typedef void (*sg_body)(int64_t count, void *out, const void *first, const void *second, const void *third);
typedef void (*sg_mover)(int64_t rows, int64_t columns, char *to, int64_t to_row, int64_t to_column,
                         const char *from, int64_t from_row, int64_t from_column);

/* Slots are numbered through the inputs, the outputs, and then the temporaries. */
typedef struct {
    sg_body body;
    int out, first, second, third;
} sg_instruction;

typedef struct {
    int source;     /* which of the step's operands */
    int64_t shift;  /* from that operand's address, to reach an imaginary part */
    int64_t size, row_stride, column_stride;
    sg_mover move;  /* NULL if a tile is contiguous, and so is used where it lies */
} sg_port;

typedef struct {
    sg_nest outer;
    int64_t rows, columns, tile_rows, tile_columns, tiles_per_task, slot_bytes;
    int inputs, outputs, temporaries, length; /* a program of length 0 moves its input to its output */
    const sg_port *ports;
    const sg_instruction *program;
} sg_map;

int sg_run_map(const void *params, char *const *operands, int threads);

/* ---- Reductions, scans and sorts: lines of `length` elements, `width` of them side by side. */

typedef struct {
    int64_t outer, outer_stride, length, stride, width;
    int64_t count; /* positions that a sort keeps */
    int descending;
    sg_body widen; /* NULL, or what makes floats of the contiguous half floats that a reduction is given */
} sg_lines;

/* ---- Gather and scatter. The nests' arrays are the source or the values, the target, and the indices. */

typedef struct {
    int64_t extent, stride; /* of the axis that is indexed */
    int64_t step;           /* of the index along a run */
} sg_index;

typedef struct {
    sg_nest runs;
    int64_t length, array_step, partner_step;
    int64_t slab; /* consecutive elements that must be taken in order, because their places may coincide */
    int index_count, wraps;
    int checks_first; /* so that a bad index leaves the array as it was */
    const sg_index *indices;
} sg_selection;

/* ---- Kernels that work on each row of a dense matrix. */

typedef struct {
    int64_t rows, length;
    double epsilon;
} sg_rows;

/* ---- Pooling over dense channels-last volumes. */

typedef struct {
    int64_t images, channels;
    int64_t input[3], output[3], kernel[3], stride[3], padding[3], dilation[3];
} sg_pool;
