# Written by `python -m tools.stubs`. Do not edit.
from collections.abc import Sequence
from typing import Any

from ...core.arguments import Ints
from ...core.tensor import Tensor
from ...ops.grids import one_hot as one_hot
from .activations import celu as celu
from .activations import elu as elu
from .activations import gelu as gelu
from .activations import glu as glu
from .activations import hardshrink as hardshrink
from .activations import hardsigmoid as hardsigmoid
from .activations import hardswish as hardswish
from .activations import hardtanh as hardtanh
from .activations import leaky_relu as leaky_relu
from .activations import logsigmoid as logsigmoid
from .activations import mish as mish
from .activations import prelu as prelu
from .activations import relu as relu
from .activations import relu6 as relu6
from .activations import rrelu as rrelu
from .activations import selu as selu
from .activations import silu as silu
from .activations import softplus as softplus
from .activations import softshrink as softshrink
from .activations import softsign as softsign
from .activations import tanhshrink as tanhshrink
from .activations import threshold as threshold
from .attention import scaled_dot_product_attention as scaled_dot_product_attention
from .channel_norms import batch_norm as batch_norm
from .channel_norms import group_norm as group_norm
from .channel_norms import instance_norm as instance_norm
from .channel_norms import local_response_norm as local_response_norm
from .class_losses import cross_entropy as cross_entropy
from .class_losses import nll_loss as nll_loss
from .ctc import ctc_loss as ctc_loss
from .deformable import deform_conv2d as deform_conv2d
from .dense import bilinear as bilinear
from .dense import linear as linear
from .distances import cosine_similarity as cosine_similarity
from .distances import normalize as normalize
from .distances import pairwise_distance as pairwise_distance
from .dropouts import alpha_dropout as alpha_dropout
from .dropouts import dropout as dropout
from .dropouts import dropout1d as dropout1d
from .dropouts import dropout2d as dropout2d
from .dropouts import dropout3d as dropout3d
from .dropouts import feature_alpha_dropout as feature_alpha_dropout
from .embeddings import embedding as embedding
from .losses import binary_cross_entropy as binary_cross_entropy
from .losses import binary_cross_entropy_with_logits as binary_cross_entropy_with_logits
from .losses import cosine_embedding_loss as cosine_embedding_loss
from .losses import hinge_embedding_loss as hinge_embedding_loss
from .losses import huber_loss as huber_loss
from .losses import kl_div as kl_div
from .losses import l1_loss as l1_loss
from .losses import margin_ranking_loss as margin_ranking_loss
from .losses import mse_loss as mse_loss
from .losses import poisson_nll_loss as poisson_nll_loss
from .losses import smooth_l1_loss as smooth_l1_loss
from .losses import soft_margin_loss as soft_margin_loss
from .losses import triplet_margin_loss as triplet_margin_loss
from .norms import layer_norm as layer_norm
from .norms import rms_norm as rms_norm
from .padding import pad as pad
from .patches import fold as fold
from .patches import pixel_shuffle as pixel_shuffle
from .patches import pixel_unshuffle as pixel_unshuffle
from .patches import unfold as unfold
from .resizing import interpolate as interpolate
from .sampling import affine_grid as affine_grid
from .sampling import grid_sample as grid_sample
from .softmaxes import gumbel_softmax as gumbel_softmax
from .softmaxes import log_softmax as log_softmax
from .softmaxes import softmax as softmax
from .softmaxes import softmin as softmin

def conv1d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Ints = 1,
    padding: Ints | str = 0,
    dilation: Ints = 1,
    groups: int = 1,
) -> Tensor:
    """Cross-correlation with a weight of shape (C_out, C_in / groups, *kernel)."""

def conv2d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Ints = 1,
    padding: Ints | str = 0,
    dilation: Ints = 1,
    groups: int = 1,
) -> Tensor:
    """Cross-correlation with a weight of shape (C_out, C_in / groups, *kernel)."""

def conv3d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Ints = 1,
    padding: Ints | str = 0,
    dilation: Ints = 1,
    groups: int = 1,
) -> Tensor:
    """Cross-correlation with a weight of shape (C_out, C_in / groups, *kernel)."""

def adaptive_avg_pool1d(input: Tensor, output_size: int | Sequence[int | None]) -> Tensor:
    """The means of `output_size` nearly equal bins. A size of None keeps that axis."""

def adaptive_avg_pool2d(input: Tensor, output_size: int | Sequence[int | None]) -> Tensor:
    """The means of `output_size` nearly equal bins. A size of None keeps that axis."""

def adaptive_avg_pool3d(input: Tensor, output_size: int | Sequence[int | None]) -> Tensor:
    """The means of `output_size` nearly equal bins. A size of None keeps that axis."""

def adaptive_max_pool1d(input: Tensor, output_size: int | Sequence[int | None], return_indices: bool = False) -> Any:
    """The maxima of `output_size` nearly equal bins, and if asked their positions."""

def adaptive_max_pool2d(input: Tensor, output_size: int | Sequence[int | None], return_indices: bool = False) -> Any:
    """The maxima of `output_size` nearly equal bins, and if asked their positions."""

def adaptive_max_pool3d(input: Tensor, output_size: int | Sequence[int | None], return_indices: bool = False) -> Any:
    """The maxima of `output_size` nearly equal bins, and if asked their positions."""

def avg_pool1d(
    input: Tensor,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Ints = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Tensor:
    """Each window's mean. Integers give float32."""

def avg_pool2d(
    input: Tensor,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Ints = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Tensor:
    """Each window's mean. Integers give float32."""

def avg_pool3d(
    input: Tensor,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Ints = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Tensor:
    """Each window's mean. Integers give float32."""

def max_pool1d(
    input: Tensor,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Ints = 0,
    dilation: Ints = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Any:
    """Each window's maximum, and if asked its position among the flattened spatial axes."""

def max_pool2d(
    input: Tensor,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Ints = 0,
    dilation: Ints = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Any:
    """Each window's maximum, and if asked its position among the flattened spatial axes."""

def max_pool3d(
    input: Tensor,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Ints = 0,
    dilation: Ints = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Any:
    """Each window's maximum, and if asked its position among the flattened spatial axes."""

def conv_transpose1d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Ints = 1,
    padding: Ints = 0,
    output_padding: Ints = 0,
    groups: int = 1,
    dilation: Ints = 1,
) -> Tensor:
    """The adjoint of convolution, with a weight of shape (C_in, C_out / groups, *kernel)."""

def conv_transpose2d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Ints = 1,
    padding: Ints = 0,
    output_padding: Ints = 0,
    groups: int = 1,
    dilation: Ints = 1,
) -> Tensor:
    """The adjoint of convolution, with a weight of shape (C_in, C_out / groups, *kernel)."""

def conv_transpose3d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Ints = 1,
    padding: Ints = 0,
    output_padding: Ints = 0,
    groups: int = 1,
    dilation: Ints = 1,
) -> Tensor:
    """The adjoint of convolution, with a weight of shape (C_in, C_out / groups, *kernel)."""

def sigmoid(x: Tensor) -> Tensor:
    """1 / (1 + exp(-x))."""

def tanh(x: Tensor) -> Tensor:
    """The hyperbolic tangent."""
