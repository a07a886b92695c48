"""Normalization layers."""

from ..core.arguments import shape_of
from ..core.dtypes import int64
from . import deferred, init
from .checks import check_divides, count, rank_in
from .module import Module
from .parameter import new_parameter
from .wrapper import F, Wrapper

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ..core.arguments import Ints
    from ..core.tensor import Tensor
    from .parameter import Parameter


class _Affine(Module):
    """An optional scale that starts at 1, and with it an optional shift that starts at 0."""

    weight: "Parameter | None"
    bias: "Parameter | None"

    def __init__(self, shape: "Ints", affine: bool, bias: bool, device: "Any", dtype: "Any") -> None:
        super().__init__()
        self.register_parameter("weight", new_parameter(self, shape, device, dtype) if affine else None)
        self.register_parameter("bias", new_parameter(self, shape, device, dtype) if affine and bias else None)
        _Affine.reset_parameters(self)

    def reset_parameters(self) -> None:
        for x, value in ((self.weight, 1), (self.bias, 0)):
            if x is not None:
                init.constant_(x, value)


class LayerNorm(_Affine):
    """Standardizes over the trailing axes."""

    _shown = "normalized_shape eps elementwise_affine"

    def __init__(
        self,
        normalized_shape: "Ints",
        eps: float = 1e-5,
        elementwise_affine: bool = True,
        bias: bool = True,
        device: "Any" = None,
        dtype: "Any" = None,
    ) -> None:
        self.normalized_shape = shape_of("LayerNorm", normalized_shape)
        self.eps, self.elementwise_affine = eps, elementwise_affine
        super().__init__(normalized_shape, elementwise_affine, bias, device, dtype)

    def forward(self, input: "Tensor") -> "Tensor":
        return F.layer_norm(input, self.normalized_shape, self.weight, self.bias, self.eps)


class RMSNorm(_Affine):
    """Divides by the root mean square over the trailing axes."""

    _shown = LayerNorm._shown

    def __init__(
        self,
        normalized_shape: "Ints",
        eps: "float | None" = None,
        elementwise_affine: bool = True,
        device: "Any" = None,
        dtype: "Any" = None,
    ) -> None:
        super().__init__(normalized_shape, elementwise_affine, False, device, dtype)
        self.normalized_shape = shape_of("RMSNorm", normalized_shape)
        self.eps, self.elementwise_affine = eps, elementwise_affine

    def forward(self, x: "Tensor") -> "Tensor":
        return F.rms_norm(x, self.normalized_shape, self.weight, self.eps)


class GroupNorm(_Affine):
    """Standardizes each group of channels of each sample."""

    _shown = "num_groups num_channels eps affine"

    def __init__(
        self,
        num_groups: int,
        num_channels: int,
        eps: float = 1e-5,
        affine: bool = True,
        device: "Any" = None,
        dtype: "Any" = None,
        *,
        bias: bool = True,
    ) -> None:
        super().__init__(num_channels, affine, bias, device, dtype)
        check_divides(self, "num_channels", num_channels, "num_groups", count(self, "num_groups", num_groups))
        self.num_groups, self.num_channels, self.eps, self.affine = num_groups, num_channels, eps, affine

    def forward(self, input: "Tensor") -> "Tensor":
        return F.group_norm(input, self.num_groups, self.weight, self.bias, self.eps)


class _BatchNorm(_Affine):
    _shown = "num_features eps momentum affine track_running_stats"
    _optional_state = ("num_batches_tracked",)  # many published weights are older than this counter
    _ranks: "tuple[int, ...]"

    running_mean: "Any"
    running_var: "Any"
    num_batches_tracked: "Any"

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: "float | None" = 0.1,
        affine: bool = True,
        track_running_stats: bool = True,
        device: "Any" = None,
        dtype: "Any" = None,
        *,
        bias: bool = True,
    ) -> None:
        super().__init__(count(self, "num_features", num_features, 0), affine, bias, device, dtype)
        self.num_features, self.eps, self.momentum = num_features, eps, momentum
        self.affine, self.track_running_stats = affine, track_running_stats
        for name, shape, kind in (
            ("running_mean", (num_features,), dtype),
            ("running_var", (num_features,), dtype),
            ("num_batches_tracked", (), int64),
        ):
            self.register_buffer(name, deferred.full(name, shape, 0, device, kind) if track_running_stats else None)
        self.reset_running_stats()

    def reset_running_stats(self) -> None:
        for x, value in ((self.running_mean, 0), (self.running_var, 1), (self.num_batches_tracked, 0)):
            if x is not None:
                init.constant_(x, value)

    def reset_parameters(self) -> None:
        super().reset_parameters()
        self.reset_running_stats()

    def forward(self, input: "Tensor") -> "Tensor":
        rank_in(self, input, self._ranks)
        mean, var, momentum = self.running_mean, self.running_var, self.momentum
        counts = self.training and self.track_running_stats and mean is not None
        if self.training and not counts:
            mean = var = None
        if momentum is None:  # a plain average of all the batches so far
            momentum = 1 / (self.num_batches_tracked.item() + 1) if counts else 0.0
        y = F.batch_norm(input, mean, var, self.weight, self.bias, self.training or mean is None, momentum, self.eps)
        if counts:
            self.num_batches_tracked.add_(1)
        return y


class BatchNorm1d(_BatchNorm):
    """Standardizes each channel of (batch, channels) or (batch, channels, length) over the rest."""

    _ranks = (2, 3)


class BatchNorm2d(_BatchNorm):
    """Standardizes each channel over a batch of images."""

    _ranks = (4,)


class BatchNorm3d(_BatchNorm):
    """Standardizes each channel over a batch of volumes."""

    _ranks = (5,)


class _InstanceNorm(_BatchNorm):
    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: "float | None" = 0.1,
        affine: bool = False,
        track_running_stats: bool = False,
        device: "Any" = None,
        dtype: "Any" = None,
        *,
        bias: bool = True,
    ) -> None:
        super().__init__(num_features, eps, momentum, affine, track_running_stats, device, dtype, bias=bias)

    def forward(self, input: "Tensor") -> "Tensor":
        if rank_in(self, input, self._ranks) == self._ranks[0]:
            return self.forward(input.unsqueeze(0)).squeeze(0)
        own_statistics = self.training or not self.track_running_stats
        mean, var = self.running_mean, self.running_var
        return F.instance_norm(input, mean, var, self.weight, self.bias, own_statistics, self.momentum or 0.0, self.eps)


class InstanceNorm1d(_InstanceNorm):
    """Standardizes each channel of each sequence."""

    _ranks = (2, 3)


class InstanceNorm2d(_InstanceNorm):
    """Standardizes each channel of each image."""

    _ranks = (3, 4)


class InstanceNorm3d(_InstanceNorm):
    """Standardizes each channel of each volume."""

    _ranks = (4, 5)


class LocalResponseNorm(Wrapper):
    """Damps each channel by the energy of its `size` neighbours."""

    function, settings = "local_response_norm", [("size",), ("alpha", 1e-4), ("beta", 0.75), ("k", 1.0)]
