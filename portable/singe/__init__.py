"""Tensors and neural networks in pure Python, with an optional plugin for SIMD and threads."""

from .core.lazy import exports

__version__ = "0.1.0"
__array_api_version__ = "2025.12"

__all__, __getattr__ = exports(
    __name__,
    {
        "core.backend": "Backend Device register_backend",
        "core.dtypes": """DType bool=bool_ uint8 uint16 uint32 uint64 int8 int16 int32 int64 float16 bfloat16
            float32 float64 complex64 complex128""",
        "core.tensor": "Tensor",
        "settings": "configure features",
        "ops.arithmetic": "add multiply relu subtract",
        "ops.assembly": "concat cat=concat stack repeat roll tile",
        "ops.contraction": "tensordot vecdot",
        "ops.casting": "astype",
        "ops.creation": "asarray tensor arange empty empty_like full full_like ones ones_like zeros zeros_like",
        "ops.einsum": "einsum",
        "ops.elementwise": """abs acos acosh asin asinh atan atan2 atanh bitwise_and bitwise_invert
            bitwise_left_shift bitwise_or bitwise_right_shift bitwise_xor ceil clip clamp=clip conj copysign
            cos cosh divide equal erf erfc exp expm1 floor floor_divide fmod greater greater_equal hypot
            isfinite isinf isnan less less_equal log log10 log1p log2 logaddexp logical_and logical_not
            logical_or logical_xor masked_fill maximum minimum negative nextafter not_equal positive
            pow reciprocal remainder round rsqrt sigmoid sign signbit sin sinh sqrt square tan
            tanh trunc complex=make_complex""",
        "ops.formulas": "allclose angle array_equal deg2rad isclose lerp nan_to_num polar rad2deg",
        "ops.gathering": "gather gather_nd index_select take take_along_axis",
        "ops.grids": "diag eye linspace meshgrid one_hot tril triu",
        "ops.inspection": """__array_namespace_info__=Info can_cast e finfo iinfo inf isdtype nan newaxis pi
            result_type""",
        "ops.padding": "pad",
        "ops.printing": "set_printoptions",
        "ops.products": "matmul",
        "ops.ranks": "kthvalue median quantile",
        "ops.reduction": "all any argmax argmin max min prod sum",
        "ops.scan": """cummax cummin cumulative_max cumulative_min cumulative_prod cumprod
            cumulative_sum cumsum diff""",
        "ops.scattering": """index_add index_copy index_fill index_reduce masked_scatter scatter scatter_add
            scatter_nd scatter_reduce""",
        "ops.searching": "argwhere bincount count_nonzero masked_select nonzero searchsorted where=where_or_nonzero",
        "ops.sets": "isin unique_all unique_counts unique_inverse unique_values unique=unique_values",
        "ops.sorting": "argsort sort topk",
        "ops.statistics": "cov logsumexp mean std var",
        "ops.views": """bitcast broadcast_arrays broadcast_shapes broadcast_to chunk diagonal expand_dims
            flatten flip imag matrix_transpose moveaxis narrow permute_dims real reshape split squeeze
            swapaxes unfold unstack""",
        "autograd": ". enable_grad is_grad_enabled no_grad set_grad_enabled",
        "autograd.transforms": "grad value_and_grad",
        "exchange": "from_dlpack from_numpy frombuffer",
        "fft": ".",
        "formats": ". load save",
        "kernel": ".",
        "graph": ". compile",
        "linalg": ".",
        "linalg.products": "cross outer trace",
        "nn": ".",
        "nn.functional.softmaxes": "log_softmax softmax",
        "onnx": ".",
        "optim": ".",
        "profiling": ". profile",
        "quantization": ". dequantize quantize",
        "random": """. Generator bernoulli get_rng_state initial_seed manual_seed multinomial normal rand rand_like
            randint randint_like randn randn_like randperm seed set_rng_state""",
        "signal": ". istft stft",
        "testing": ".",
    },
    with_axes="""all any argmax argmin argsort chunk count_nonzero cummax cummin cumprod cumsum diff flip gather
        index_add index_copy index_fill index_reduce index_select kthvalue logsumexp max mean median min narrow prod
        quantile roll scatter scatter_add scatter_reduce sort split squeeze std sum topk var""",
)
