"""Convolution, as matrix products with patches: a row for each window, copied out one block at a time."""

from ...core.arguments import check_kind, integer, one_of, tensor_of
from ...core.compat import load, named, product
from ...core.dispatch import Op, allocate, apply
from ...core.dtypes import NUMERIC, widened
from ...core.rules import partials
from ...ops.maps import common
from ...ops.reshaping import moveaxis
from .windows import Windows, batched, batched_like, blocks, channels_last, on_both_sides, part, per_axis, spans

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from ...core.arguments import Ints
    from ...core.dispatch import Layouts, Tensors
    from ...core.layout import Layout
    from ...core.strides import Shape
    from ...core.tensor import Tensor
    from .windows import Padding


_ADJOINTS = "nn.functional.transposed"


def check_filters(name: str, x: "Shape", weight: "Shape", groups: int, transposed: bool = False) -> None:
    """A weight is (C_out, C_in / groups, *kernel), or (C_in, C_out / groups, *kernel) if transposed."""
    if len(weight) != len(x):
        raise ValueError(f"{name}: the weight must have {len(x)} axes, but its shape is {weight}")
    if groups < 1 or weight[0] % groups:
        raise ValueError(f"{name}: a weight of shape {weight} cannot be split into {groups} groups")
    channels = weight[0] if transposed else weight[1] * groups
    if x[1] != channels:
        raise ValueError(
            f"{name}: a weight of shape {weight} with groups={groups} takes {channels} channels, "
            f"but the input of shape {x} has {x[1]}"
        )


def check_bias(name: str, bias: "Shape", channels: int) -> None:
    if bias != (channels,):
        raise ValueError(f"{name}: a bias of shape {bias} does not fit {channels} output channels")


def _infer_conv(layouts: "Layouts", stride: "Shape", padding: "Padding", dilation: "Shape", groups: int) -> "Layout":
    x, weight = layouts[:2]
    name = f"conv{len(stride)}d"
    check_kind(name, x.dtype, NUMERIC)
    check_filters(name, x.shape, weight.shape, groups)
    if layouts[2:]:
        check_bias(name, layouts[2].shape, weight.shape[0])
    counts = Windows(name, x.shape[2:], weight.shape[2:], stride, padding, dilation).counts
    return channels_last(x, (x.shape[0], weight.shape[0]) + counts)


def accumulable(inputs: "Tensors") -> "list[Tensor]":
    return [x.astype(widened(x.dtype), copy=False) for x in inputs]


def by_group(x: "Tensor", rank: int, groups: int) -> "Tensor":
    """(N, C, *spatial, ...) viewed as (groups, N, *spatial, C / groups, ...)."""
    shape = x.shape
    return moveaxis(x.reshape((shape[0], groups, shape[1] // groups) + shape[2:]), (1, 2), (0, rank + 2))


def grouped_rows(x: "Tensor", rank: int, groups: int) -> "Tensor":
    """An image or its windows as one matrix for each group, with a row for each pixel."""
    x = by_group(x, rank, groups)
    return x.reshape(groups, product(x.shape[1 : rank + 2]), product(x.shape[rank + 2 :]))


def grouped_filters(weight: "Tensor", groups: int) -> "Tensor":
    """A weight as one matrix for each group, with a row for each filter."""
    return weight.reshape(groups, weight.shape[0] // groups, product(weight.shape[1:]))


def _conv(inputs: "Tensors", stride: "Shape", padding: "Padding", dilation: "Shape", groups: int) -> "Tensor":
    x, weight = accumulable(inputs[:2])
    rank = len(stride)
    y = allocate(_infer_conv((inputs[0].layout, weight.layout), stride, padding, dilation, groups))
    windows = Windows("conv", x.shape[2:], weight.shape[2:], stride, padding, dilation).of(x)
    filters = grouped_filters(weight, groups).mT
    for block in blocks(y.shape, groups * sum(filters.shape[1:])):
        rows = grouped_rows(part(windows, block), rank, groups) @ filters
        if inputs[2:]:
            rows += inputs[2].reshape(groups, 1, -1)
        target = by_group(part(y, block), rank, groups)
        target.copy_(rows.reshape(target.shape))
    return y


# Inputs: x, weight and perhaps bias. Attributes: stride, padding, dilation, groups.
CONV: Op = Op(
    "conv",
    _infer_conv,
    promote=common,
    decompose=_conv,
    gradient=partials(
        ("x1 call", lambda g, weight, call: load(_ADJOINTS).input_gradient(g, weight, call)),
        ("x0 call", lambda g, x, call: load(_ADJOINTS).weight_gradient(g, x, call)),
        ("", lambda g: g.sum((0,) + tuple(range(2, g.ndim)))),
    ),
)


def _named_padding(name: str, padding: str, kernel: "Shape", stride: "Shape", dilation: "Shape") -> "Padding":
    if one_of(name, "padding", padding, ("valid", "same")) == "valid":
        return ((0, 0),) * len(stride)
    if max(stride) > 1:
        raise ValueError(f"{name}: padding='same' needs a stride of 1, not {stride}")
    return tuple([((span - 1) // 2, span // 2) for span in spans(kernel, dilation)])


def _convolution(rank: int) -> "Callable[..., Tensor]":
    name = f"conv{rank}d"

    def function(
        input: "Tensor",
        weight: "Tensor",
        bias: "Tensor | None" = None,
        stride: "Ints" = 1,
        padding: "Ints | str" = 0,
        dilation: "Ints" = 1,
        groups: int = 1,
    ) -> "Tensor":
        x = batched(name, input, rank)
        steps, gaps = per_axis(name, "stride", stride, rank), per_axis(name, "dilation", dilation, rank)
        if isinstance(padding, str):
            sides = _named_padding(name, padding, tensor_of(name, weight).shape[2:], steps, gaps)
        else:
            sides = on_both_sides(name, padding, rank)
        attrs = (steps, sides, gaps, integer(name, "groups", groups))
        return batched_like(apply(CONV, (x, weight) if bias is None else (x, weight, bias), attrs), input)

    return named(function, name, "Cross-correlation with a weight of shape (C_out, C_in / groups, *kernel).")


conv1d, conv2d, conv3d = _convolution(1), _convolution(2), _convolution(3)
