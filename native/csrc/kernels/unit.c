/* The kernels for one instruction set and one element type, which the build chooses with macros.
 *
 * Everything is static, so each kernel is written once under a plain name. Only the table at the end is seen
 * from outside. Each file lists its part of that table in a macro. */
#include <tgmath.h>
#undef I

#include "../runtime/runtime.h"
#include "element.h"

#define ENTRY(name) {#name, (const void *)name},

#if HAS_VECTORS
#include "../simd/vector.h"
#endif
#if IS_FLOAT
#include "../simd/functions.h"
#endif

/* Each group builds on those above it. */
#include "casts.h"
#include "move.h"

#include "progression.h"
#include "reduce.h"
#include "scalar_ops.h"
#include "search.h"
#include "selection.h"

#include "scan.h"
#include "sort.h"

#if HAS_PRODUCTS
#include "../api_products.h"
#include "finish.h"

#include "tile.h"

#include "product.h"

#include "coupled_weights.h"
#endif

#if IS_FLOAT
#include "../api_layers.h"
#include "../api_recurrence.h"
#include "matrices.h"
#include "rows.h"

#include "attention.h"
#include "bilinear.h"
#include "columns.h"
#include "concat.h"
#include "cross_entropy.h"
#include "depthwise.h"
#include "fft.h"
#include "linalg.h"
#include "norms.h"
#include "pooling.h"
#include "recurrence.h"
#include "recurrence_backward.h"
#include "resampling.h"
#include "skinny.h"
#include "winograd.h"

#include "alignments.h"
#include "blend.h"
#include "grid_sample.h"
#include "pool_indices.h"
#endif

#ifdef SG_FLOAT32
#include "../api_quantized.h"
#include "../simd/bytes.h"
#include "codes.h"

#include "integer_product.h"
#include "quantized_linear.h"
#include "shuffle.h"
#endif

#if !IS_FLOAT && !IS_SIGNED /* these only move bits */
#include "borders.h"
#endif
#ifdef SG_UINT64
#include "philox.h"
#endif

#include "compounds.h"

const sg_entry SG_TABLE[] = {
    CAST_ENTRIES MOVE_ENTRIES REDUCE_ENTRIES SCALAR_OP_ENTRIES SCAN_ENTRIES SELECTION_ENTRIES SORT_ENTRIES
#if HAS_PRODUCTS
    COUPLED_ENTRIES PRODUCT_ENTRIES
#endif
#if IS_FLOAT
    ATTENTION_ENTRIES BILINEAR_ENTRIES CONCAT_ENTRIES CROSS_ENTROPY_ENTRIES FFT_ENTRIES GRID_SAMPLE_ENTRIES
    LINALG_ENTRIES NORM_ENTRIES POOL_INDEX_ENTRIES POOLING_ENTRIES RESAMPLING_ENTRIES ROW_ENTRIES
    DEPTHWISE_ENTRIES RECURRENCE_ENTRIES SKINNY_ENTRIES WINOGRAD_ENTRIES
    ALIGNMENT_ENTRIES BLEND_ENTRIES COLUMN_ENTRIES RECURRENCE_BACKWARD_ENTRIES
#endif
#ifdef SG_FLOAT32
    CODE_ENTRIES INTEGER_PRODUCT_ENTRIES QUANTIZED_LINEAR_ENTRIES SHUFFLE_ENTRIES
#endif
#if !IS_FLOAT && !IS_SIGNED
    BORDER_ENTRIES
#endif
#ifdef SG_UINT64
    PHILOX_ENTRIES
#endif
    COMPOUND_ENTRIES PROGRESSION_ENTRIES SEARCH_ENTRIES
    {NULL, NULL}};
