# Written by `python -m tools.stubs`. Do not edit.
from typing import Any

from . import functional as functional
from . import init as init
from . import utils as utils
from .activations import GELU as GELU
from .activations import PReLU as PReLU
from .activations import SwiGLU as SwiGLU
from .attention import MultiheadAttention as MultiheadAttention
from .cache import KeyValueCache as KeyValueCache
from .containers import ModuleDict as ModuleDict
from .containers import ModuleList as ModuleList
from .containers import ParameterDict as ParameterDict
from .containers import ParameterList as ParameterList
from .containers import Sequential as Sequential
from .convolution import Conv1d as Conv1d
from .convolution import Conv2d as Conv2d
from .convolution import Conv3d as Conv3d
from .convolution import ConvTranspose1d as ConvTranspose1d
from .convolution import ConvTranspose2d as ConvTranspose2d
from .convolution import ConvTranspose3d as ConvTranspose3d
from .convolution import DeformConv2d as DeformConv2d
from .dense import Bilinear as Bilinear
from .dense import Embedding as Embedding
from .dense import Linear as Linear
from .dropouts import AlphaDropout as AlphaDropout
from .dropouts import Dropout as Dropout
from .dropouts import Dropout1d as Dropout1d
from .dropouts import Dropout2d as Dropout2d
from .dropouts import Dropout3d as Dropout3d
from .dropouts import FeatureAlphaDropout as FeatureAlphaDropout
from .dropouts import GaussianNoise as GaussianNoise
from .module import Module as Module
from .norms import BatchNorm1d as BatchNorm1d
from .norms import BatchNorm2d as BatchNorm2d
from .norms import BatchNorm3d as BatchNorm3d
from .norms import GroupNorm as GroupNorm
from .norms import InstanceNorm1d as InstanceNorm1d
from .norms import InstanceNorm2d as InstanceNorm2d
from .norms import InstanceNorm3d as InstanceNorm3d
from .norms import LayerNorm as LayerNorm
from .norms import RMSNorm as RMSNorm
from .padding import CircularPad1d as CircularPad1d
from .padding import CircularPad2d as CircularPad2d
from .padding import CircularPad3d as CircularPad3d
from .padding import ConstantPad1d as ConstantPad1d
from .padding import ConstantPad2d as ConstantPad2d
from .padding import ConstantPad3d as ConstantPad3d
from .padding import ReflectionPad1d as ReflectionPad1d
from .padding import ReflectionPad2d as ReflectionPad2d
from .padding import ReflectionPad3d as ReflectionPad3d
from .padding import ReplicationPad1d as ReplicationPad1d
from .padding import ReplicationPad2d as ReplicationPad2d
from .padding import ReplicationPad3d as ReplicationPad3d
from .padding import ZeroPad1d as ZeroPad1d
from .padding import ZeroPad2d as ZeroPad2d
from .padding import ZeroPad3d as ZeroPad3d
from .parameter import Parameter as Parameter
from .positions import RotaryEncoding as RotaryEncoding
from .positions import SinusoidalEncoding as SinusoidalEncoding
from .quantizing import quantize as quantize
from .recurrent import GRU as GRU
from .recurrent import LSTM as LSTM
from .recurrent import RNN as RNN
from .recurrent import GRUCell as GRUCell
from .recurrent import LSTMCell as LSTMCell
from .recurrent import RNNCell as RNNCell
from .reshaping import Flatten as Flatten
from .reshaping import Identity as Identity
from .reshaping import Unflatten as Unflatten
from .reshaping import UpsamplingBilinear2d as UpsamplingBilinear2d
from .reshaping import UpsamplingNearest2d as UpsamplingNearest2d
from .transformer import Transformer as Transformer
from .transformer import TransformerDecoder as TransformerDecoder
from .transformer import TransformerDecoderLayer as TransformerDecoderLayer
from .transformer import TransformerEncoder as TransformerEncoder
from .transformer import TransformerEncoderLayer as TransformerEncoderLayer
from .wrapper import Wrapper

class CELU(Wrapper):
    """x if positive, else alpha * expm1(x / alpha)."""

    alpha: Any
    inplace: Any
    def __init__(self, alpha: Any = 1.0, inplace: Any = False) -> None: ...

class ELU(Wrapper):
    """x if positive, else alpha * expm1(x)."""

    alpha: Any
    inplace: Any
    def __init__(self, alpha: Any = 1.0, inplace: Any = False) -> None: ...

class GLU(Wrapper):
    """The first half of an axis times the sigmoid of the second."""

    dim: Any
    def __init__(self, dim: Any = -1) -> None: ...

class Hardshrink(Wrapper):
    """Zero within `lambd` of zero, and x elsewhere."""

    lambd: Any
    def __init__(self, lambd: Any = 0.5) -> None: ...

class Hardsigmoid(Wrapper):
    """clip(x / 6 + 1 / 2, 0, 1)."""

    inplace: Any
    def __init__(self, inplace: Any = False) -> None: ...

class Hardswish(Wrapper):
    """x * hardsigmoid(x)."""

    inplace: Any
    def __init__(self, inplace: Any = False) -> None: ...

class Hardtanh(Wrapper):
    """clip(x, min_val, max_val)."""

    min_val: Any
    max_val: Any
    inplace: Any
    def __init__(self, min_val: Any = -1.0, max_val: Any = 1.0, inplace: Any = False) -> None: ...

class LeakyReLU(Wrapper):
    """x if positive, else negative_slope * x."""

    negative_slope: Any
    inplace: Any
    def __init__(self, negative_slope: Any = 0.01, inplace: Any = False) -> None: ...

class LogSigmoid(Wrapper):
    """log(sigmoid(x))."""
    def __init__(self) -> None: ...

class LogSoftmax(Wrapper):
    """log(softmax(x))."""

    dim: Any
    def __init__(self, dim: Any = None) -> None: ...

class Mish(Wrapper):
    """x * tanh(softplus(x))."""

    inplace: Any
    def __init__(self, inplace: Any = False) -> None: ...

class ReLU(Wrapper):
    """max(x, 0)."""

    inplace: Any
    def __init__(self, inplace: Any = False) -> None: ...

class ReLU6(Wrapper):
    """clip(x, 0, 6)."""

    inplace: Any
    def __init__(self, inplace: Any = False) -> None: ...

class RReLU(Wrapper):
    """A leaky ReLU whose slopes are random in training."""

    lower: Any
    upper: Any
    inplace: Any
    def __init__(self, lower: Any = 0.125, upper: Any = 0.3333333333333333, inplace: Any = False) -> None: ...

class SELU(Wrapper):
    """An ELU scaled to keep activations standardized."""

    inplace: Any
    def __init__(self, inplace: Any = False) -> None: ...

class Sigmoid(Wrapper):
    """1 / (1 + exp(-x))."""
    def __init__(self) -> None: ...

class SiLU(Wrapper):
    """x * sigmoid(x)."""

    inplace: Any
    def __init__(self, inplace: Any = False) -> None: ...

class Softmax(Wrapper):
    """exp(x), scaled to sum to 1 along an axis."""

    dim: Any
    def __init__(self, dim: Any = None) -> None: ...

class Softmin(Wrapper):
    """softmax(-x)."""

    dim: Any
    def __init__(self, dim: Any = None) -> None: ...

class Softplus(Wrapper):
    """log1p(exp(beta * x)) / beta."""

    beta: Any
    threshold: Any
    def __init__(self, beta: Any = 1.0, threshold: Any = 20.0) -> None: ...

class Softshrink(Wrapper):
    """x moved towards zero by up to `lambd`."""

    lambd: Any
    def __init__(self, lambd: Any = 0.5) -> None: ...

class Softsign(Wrapper):
    """x / (1 + abs(x))."""
    def __init__(self) -> None: ...

class Tanh(Wrapper):
    """tanh(x)."""
    def __init__(self) -> None: ...

class Tanhshrink(Wrapper):
    """x - tanh(x)."""
    def __init__(self) -> None: ...

class Threshold(Wrapper):
    """x above the threshold, and `value` elsewhere."""

    threshold: Any
    value: Any
    inplace: Any
    def __init__(self, threshold: Any, value: Any, inplace: Any = False) -> None: ...

class BCELoss(Wrapper):
    """Binary cross-entropy of probabilities."""

    weight: Any
    reduction: Any
    def __init__(self, weight: Any = None, reduction: Any = "mean") -> None: ...

class BCEWithLogitsLoss(Wrapper):
    """Binary cross-entropy of logits."""

    weight: Any
    reduction: Any
    pos_weight: Any
    def __init__(self, weight: Any = None, reduction: Any = "mean", pos_weight: Any = None) -> None: ...

class CosineEmbeddingLoss(Wrapper):
    """Turns pairs labelled 1 together, and pairs labelled -1 apart."""

    margin: Any
    reduction: Any
    def __init__(self, margin: Any = 0.0, reduction: Any = "mean") -> None: ...

class CosineSimilarity(Wrapper):
    """The cosine of the angle between vectors."""

    dim: Any
    eps: Any
    def __init__(self, dim: Any = 1, eps: Any = 1e-08) -> None: ...

class CrossEntropyLoss(Wrapper):
    """Cross-entropy of logits, against class indices or probabilities."""

    weight: Any
    ignore_index: Any
    reduction: Any
    label_smoothing: Any
    def __init__(
        self, weight: Any = None, ignore_index: Any = -100, reduction: Any = "mean", label_smoothing: Any = 0.0
    ) -> None: ...

class CTCLoss(Wrapper):
    """Connectionist temporal classification."""

    blank: Any
    reduction: Any
    zero_infinity: Any
    def __init__(self, blank: Any = 0, reduction: Any = "mean", zero_infinity: Any = False) -> None: ...

class HingeEmbeddingLoss(Wrapper):
    """Shrinks distances labelled 1, and grows those labelled -1 up to a margin."""

    margin: Any
    reduction: Any
    def __init__(self, margin: Any = 1.0, reduction: Any = "mean") -> None: ...

class HuberLoss(Wrapper):
    """Quadratic for errors within `delta`, and linear beyond."""

    reduction: Any
    delta: Any
    def __init__(self, reduction: Any = "mean", delta: Any = 1.0) -> None: ...

class KLDivLoss(Wrapper):
    """The Kullback-Leibler divergence, from log-probabilities."""

    reduction: Any
    log_target: Any
    def __init__(self, reduction: Any = "mean", log_target: Any = False) -> None: ...

class L1Loss(Wrapper):
    """The absolute error."""

    reduction: Any
    def __init__(self, reduction: Any = "mean") -> None: ...

class MarginRankingLoss(Wrapper):
    """Asks for one score to beat another by a margin."""

    margin: Any
    reduction: Any
    def __init__(self, margin: Any = 0.0, reduction: Any = "mean") -> None: ...

class MSELoss(Wrapper):
    """The squared error."""

    reduction: Any
    def __init__(self, reduction: Any = "mean") -> None: ...

class NLLLoss(Wrapper):
    """The negative log-likelihood, from log-probabilities."""

    weight: Any
    ignore_index: Any
    reduction: Any
    def __init__(self, weight: Any = None, ignore_index: Any = -100, reduction: Any = "mean") -> None: ...

class PairwiseDistance(Wrapper):
    """The p-norm of the difference between vectors."""

    p: Any
    eps: Any
    keepdim: Any
    def __init__(self, p: Any = 2.0, eps: Any = 1e-06, keepdim: Any = False) -> None: ...

class PoissonNLLLoss(Wrapper):
    """The negative log-likelihood of Poisson counts."""

    log_input: Any
    full: Any
    eps: Any
    reduction: Any
    def __init__(self, log_input: Any = True, full: Any = False, eps: Any = 1e-08, reduction: Any = "mean") -> None: ...

class SmoothL1Loss(Wrapper):
    """The absolute error, rounded off within `beta` of zero."""

    reduction: Any
    beta: Any
    def __init__(self, reduction: Any = "mean", beta: Any = 1.0) -> None: ...

class SoftMarginLoss(Wrapper):
    """The logistic loss, for labels of 1 and -1."""

    reduction: Any
    def __init__(self, reduction: Any = "mean") -> None: ...

class TripletMarginLoss(Wrapper):
    """Asks for an anchor to be nearer to its positive than to its negative, by a margin."""

    margin: Any
    p: Any
    eps: Any
    swap: Any
    reduction: Any
    def __init__(
        self, margin: Any = 1.0, p: Any = 2.0, eps: Any = 1e-06, swap: Any = False, reduction: Any = "mean"
    ) -> None: ...

class LocalResponseNorm(Wrapper):
    """Damps each channel by the energy of its `size` neighbours."""

    size: Any
    alpha: Any
    beta: Any
    k: Any
    def __init__(self, size: Any, alpha: Any = 0.0001, beta: Any = 0.75, k: Any = 1.0) -> None: ...

class AdaptiveAvgPool1d(Wrapper):
    """The mean of each of `output_size` windows that cover 1 axis."""

    output_size: Any
    def __init__(self, output_size: Any) -> None: ...

class AdaptiveAvgPool2d(Wrapper):
    """The mean of each of `output_size` windows that cover 2 axes."""

    output_size: Any
    def __init__(self, output_size: Any) -> None: ...

class AdaptiveAvgPool3d(Wrapper):
    """The mean of each of `output_size` windows that cover 3 axes."""

    output_size: Any
    def __init__(self, output_size: Any) -> None: ...

class AdaptiveMaxPool1d(Wrapper):
    """The maximum of each of `output_size` windows that cover 1 axis."""

    output_size: Any
    return_indices: Any
    def __init__(self, output_size: Any, return_indices: Any = False) -> None: ...

class AdaptiveMaxPool2d(Wrapper):
    """The maximum of each of `output_size` windows that cover 2 axes."""

    output_size: Any
    return_indices: Any
    def __init__(self, output_size: Any, return_indices: Any = False) -> None: ...

class AdaptiveMaxPool3d(Wrapper):
    """The maximum of each of `output_size` windows that cover 3 axes."""

    output_size: Any
    return_indices: Any
    def __init__(self, output_size: Any, return_indices: Any = False) -> None: ...

class AvgPool1d(Wrapper):
    """The mean of each window over 1 axis."""

    kernel_size: Any
    stride: Any
    padding: Any
    ceil_mode: Any
    count_include_pad: Any
    def __init__(
        self,
        kernel_size: Any,
        stride: Any = None,
        padding: Any = 0,
        ceil_mode: Any = False,
        count_include_pad: Any = True,
    ) -> None: ...

class AvgPool2d(Wrapper):
    """The mean of each window over 2 axes."""

    kernel_size: Any
    stride: Any
    padding: Any
    ceil_mode: Any
    count_include_pad: Any
    divisor_override: Any
    def __init__(
        self,
        kernel_size: Any,
        stride: Any = None,
        padding: Any = 0,
        ceil_mode: Any = False,
        count_include_pad: Any = True,
        divisor_override: Any = None,
    ) -> None: ...

class AvgPool3d(Wrapper):
    """The mean of each window over 3 axes."""

    kernel_size: Any
    stride: Any
    padding: Any
    ceil_mode: Any
    count_include_pad: Any
    divisor_override: Any
    def __init__(
        self,
        kernel_size: Any,
        stride: Any = None,
        padding: Any = 0,
        ceil_mode: Any = False,
        count_include_pad: Any = True,
        divisor_override: Any = None,
    ) -> None: ...

class MaxPool1d(Wrapper):
    """The maximum of each window over 1 axis."""

    kernel_size: Any
    stride: Any
    padding: Any
    dilation: Any
    return_indices: Any
    ceil_mode: Any
    def __init__(
        self,
        kernel_size: Any,
        stride: Any = None,
        padding: Any = 0,
        dilation: Any = 1,
        return_indices: Any = False,
        ceil_mode: Any = False,
    ) -> None: ...

class MaxPool2d(Wrapper):
    """The maximum of each window over 2 axes."""

    kernel_size: Any
    stride: Any
    padding: Any
    dilation: Any
    return_indices: Any
    ceil_mode: Any
    def __init__(
        self,
        kernel_size: Any,
        stride: Any = None,
        padding: Any = 0,
        dilation: Any = 1,
        return_indices: Any = False,
        ceil_mode: Any = False,
    ) -> None: ...

class MaxPool3d(Wrapper):
    """The maximum of each window over 3 axes."""

    kernel_size: Any
    stride: Any
    padding: Any
    dilation: Any
    return_indices: Any
    ceil_mode: Any
    def __init__(
        self,
        kernel_size: Any,
        stride: Any = None,
        padding: Any = 0,
        dilation: Any = 1,
        return_indices: Any = False,
        ceil_mode: Any = False,
    ) -> None: ...

class Fold(Wrapper):
    """Adds columns of patches up into an image."""

    output_size: Any
    kernel_size: Any
    dilation: Any
    padding: Any
    stride: Any
    def __init__(
        self, output_size: Any, kernel_size: Any, dilation: Any = 1, padding: Any = 0, stride: Any = 1
    ) -> None: ...

class PixelShuffle(Wrapper):
    """Trades channels for resolution."""

    upscale_factor: Any
    def __init__(self, upscale_factor: Any) -> None: ...

class PixelUnshuffle(Wrapper):
    """Trades resolution for channels."""

    downscale_factor: Any
    def __init__(self, downscale_factor: Any) -> None: ...

class Unfold(Wrapper):
    """Cuts an image into columns of patches."""

    kernel_size: Any
    dilation: Any
    padding: Any
    stride: Any
    def __init__(self, kernel_size: Any, dilation: Any = 1, padding: Any = 0, stride: Any = 1) -> None: ...

class Upsample(Wrapper):
    """Resizes the axes after the channels."""

    size: Any
    scale_factor: Any
    mode: Any
    align_corners: Any
    recompute_scale_factor: Any
    def __init__(
        self,
        size: Any = None,
        scale_factor: Any = None,
        mode: Any = "nearest",
        align_corners: Any = None,
        recompute_scale_factor: Any = None,
    ) -> None: ...
