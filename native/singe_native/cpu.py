"""The native CPU backend: which planner serves which op."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from singe.core.dispatch import Call
from singe.core.dtypes import HALVES, DType
from singe.core.storage import Storage
from singe.reference import Reference

from . import memory
from .planners import Planners
from .rewrites import in_float32
from .small import small_plan
from .steps import Target

if TYPE_CHECKING:
    from singe.core.dispatch import Kernel, Plan
    from singe.core.elements import Elements
    from singe.graph.compiling import Options
    from singe.graph.ir import Graph
    from singe.graph.programs import Program

_PLANNERS = Planners(
    __package__,
    {
        "attention": "attention attention_backward",
        "borders": "extend pad",
        "codes": "calibrate decode encode",
        "columns": "euclidean_norm sum_of_squares",
        "compiler.cpu": "kernel",
        "compounds": "cross last_met long_sum mean progression variance",
        "convolution": "conv conv_backward_input conv_backward_weight",
        "fft": "fft rfft irfft plane_fft",
        "finished": "finished",
        "joining": "concat",
        "linalg": """cholesky det eigh eigvalsh inv lu_factor qr row_order schur slogdet solve solve_triangular svd
            svdvals""",
        "lines": "reduce scan sort",
        "losses": "cross_entropy cross_entropy_backward ctc_arrivals nll_loss",
        "maps": "map iota",
        "norms": "channel_moments batch_norm batch_norm_training batch_norm_backward group_norm group_norm_backward",
        "pooling": "adaptive_max_pool_indices max_pool max_pool_indices max_pool_backward sum_pool sum_pool_backward",
        "products": "matmul linear",
        "quantized_products": "integer_matmul quantized_linear",
        "random_bits": "random_bits random_order",
        "recurrences": "recurrence recurrence_backward",
        "resampling": "resample",
        "rows": "rms_norm softmax softmax_backward log_softmax log_softmax_backward layer_norm layer_norm_backward",
        "sampling": "blend blend_backward grid_sample sample_bilinear sample_bilinear_backward",
        "selections": "compress gather scatter searchsorted true_positions",
    },
)

# These handle half floats themselves. The others get float32.
_KEEP_HALVES = {"compiler.cpu", "finished", "lines", "losses", "maps", "products", "sampling"}
_KEEP_HALVES |= {"borders", "joining", "selections"}


class NativeCPU(Reference):
    """What has no native kernel and no decomposition runs on the reference, in the same memory."""

    def __init__(self, isa: str, threads: int) -> None:
        self.target = Target(isa, threads)
        self.noted_plans: dict[int, dict[Any, Any]] = {}  # for compiled graphs, by thread count

    def program(self, graph: Graph, options: Options) -> Program:
        from .replay.lowering import program_for

        return program_for(graph, self, options)

    def allocator(self, nbytes: int) -> Callable[[], Storage]:
        return memory.allocator(nbytes)

    def elements(self, buffer: Any, dtype: DType) -> Elements:
        if not dtype.is_complex:
            return super().elements(buffer, dtype)
        from .lists import NativeComplexes

        return NativeComplexes(buffer, dtype)

    def shortcut(self, call: Call, kernel: Kernel) -> Plan | None:
        return small_plan(call, kernel)

    def rewrite(self, call: Call) -> Plan | None:
        name = _PLANNERS.module_for(call.op)
        if name and name not in _KEEP_HALVES and call.inputs[0].dtype in HALVES:
            return in_float32(call)
        return _PLANNERS.plan("rewrite", self.target, call) or super().rewrite(call)

    def kernel(self, call: Call) -> Kernel | None:
        return _PLANNERS.plan("kernel", self.target, call) or super().kernel(call)
