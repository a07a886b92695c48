"""singe's ops on every GPU, written in the kernel language: which planner serves which op."""

from ...planners import Planners

_PLANNERS = Planners(
    __package__,
    {
        "attention": "attention attention_backward",
        "cufft": "fft fftn irfft rfft",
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
    },
)
planned = _PLANNERS.plan
