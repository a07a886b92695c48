"""singe's ops on every GPU, written in the kernel language: which planner serves which op."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from singe.core.dispatch import Call

    from .target import Target

# The module for each named composite or primitive family. It has `kernel(target, call)`, `rewrite(target, call)` or
# both, and either may answer None.
_PLANNERS = {
    name: module
    for module, names in {
        "attention": "attention attention_backward",
        "cufft": "fft irfft rfft",
        "fused_reductions": "fused_reduction",
        "gathers": "compress gather",
        "joining": "concat",
        "maps": "map iota",
        "norms": "layer_norm layer_norm_backward rms_norm rms_norm_backward",
        "numbers": "to_device",
        "pools": "max_pool max_pool_backward max_pool_indices sum_pool sum_pool_backward",
        "products": "conv conv_backward_input conv_backward_weight finished integer_matmul linear matmul "
        "quantized_linear",
        "random_bits": "random_bits",
        "reductions": "long_sum mean reduce",
        "scans": "scan",
        "scatters": "scatter",
        "softmaxes": "cross_entropy cross_entropy_backward log_softmax log_softmax_backward softmax softmax_backward",
        "sorts": "argsort",
    }.items()
    for name in names.split()
}


def planned(what: str, target: Target, call: Call) -> Any:
    """The "kernel" or the "rewrite" for a call, or None."""
    op = call.op
    module = _PLANNERS.get(op.name) or _PLANNERS.get("map" if op.elementwise else op.family or "")
    plan = module and getattr(import_module("." + module, __name__), what, None)
    return plan(target, call) if plan else None
