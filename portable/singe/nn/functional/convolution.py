"""Convolution and its two adjoints, which are one another's gradients. Transposed convolution is one of them.

Each is defined by matrix products with patches: a row for each window, copied out one block at a time.
"""

from ...core.arguments import check_kind, integer, one_of, tensor_of
from ...core.compat import named, product
from ...core.dispatch import Op, allocate, apply
from ...core.dtypes import NUMERIC, widened
from ...core.rules import partials
from ...ops.creation import zeros
from ...ops.maps import common
from ...ops.padding import pad
from ...ops.views import moveaxis
from .windows import Windows, batched, batched_like, blocks, channels_last, on_both_sides, part, per_axis, spans

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from ...core.arguments import Ints
    from ...core.dispatch import Call, Layouts, Tensors
    from ...core.layout import Layout
    from ...core.strides import Shape
    from ...core.tensor import Tensor
    from .windows import Padding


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


def _check_windows(name: str, g: "Layout", windows: Windows) -> None:
    check_kind(name, g.dtype, NUMERIC)
    if g.shape[2:] != windows.counts:
        raise ValueError(f"{name}: shape {g.shape} does not have one pixel for each of {windows.counts} windows")


def _infer_backward_input(
    layouts: "Layouts", stride: "Shape", padding: "Padding", dilation: "Shape", groups: int, extents: "Shape"
) -> "Layout":
    g, weight = layouts
    name = f"conv_transpose{len(stride)}d"
    check_filters(name, g.shape, weight.shape, groups, transposed=True)
    _check_windows(name, g, Windows(name, extents, weight.shape[2:], stride, padding, dilation))
    return channels_last(g, (g.shape[0], weight.shape[1] * groups) + extents)


def _infer_backward_weight(
    layouts: "Layouts", stride: "Shape", padding: "Padding", dilation: "Shape", groups: int, kernel: "Shape"
) -> "Layout":
    g, x = layouts
    name, shape = "conv_backward_weight", (g.shape[1], x.shape[1] // groups) + kernel
    check_filters(name, x.shape, shape, groups)
    _check_windows(name, g, Windows(name, x.shape[2:], kernel, stride, padding, dilation))
    if g.shape[0] != x.shape[0]:
        raise ValueError(f"{name}: the batches of shapes {g.shape} and {x.shape} differ")
    return g.result(shape)


def _accumulable(inputs: "Tensors") -> "list[Tensor]":
    return [x.astype(widened(x.dtype), copy=False) for x in inputs]


def _by_group(x: "Tensor", rank: int, groups: int) -> "Tensor":
    """(N, C, *spatial, ...) viewed as (groups, N, *spatial, C / groups, ...)."""
    shape = x.shape
    return moveaxis(x.reshape((shape[0], groups, shape[1] // groups) + shape[2:]), (1, 2), (0, rank + 2))


def grouped_rows(x: "Tensor", rank: int, groups: int) -> "Tensor":
    """An image or its windows as one matrix for each group, with a row for each pixel."""
    x = _by_group(x, rank, groups)
    return x.reshape(groups, product(x.shape[1 : rank + 2]), product(x.shape[rank + 2 :]))


def grouped_filters(weight: "Tensor", groups: int) -> "Tensor":
    """A weight as one matrix for each group, with a row for each filter."""
    return weight.reshape(groups, weight.shape[0] // groups, product(weight.shape[1:]))


def _conv(inputs: "Tensors", stride: "Shape", padding: "Padding", dilation: "Shape", groups: int) -> "Tensor":
    x, weight = _accumulable(inputs[:2])
    rank = len(stride)
    y = allocate(_infer_conv((inputs[0].layout, weight.layout), stride, padding, dilation, groups))
    windows = Windows("conv", x.shape[2:], weight.shape[2:], stride, padding, dilation).of(x)
    filters = grouped_filters(weight, groups).mT
    for block in blocks(y.shape, groups * sum(filters.shape[1:])):
        rows = grouped_rows(part(windows, block), rank, groups) @ filters
        if inputs[2:]:
            rows.add_(inputs[2].reshape(groups, 1, -1))
        target = _by_group(part(y, block), rank, groups)
        target.copy_(rows.reshape(target.shape))
    return y


def _backward_input(
    inputs: "Tensors", stride: "Shape", padding: "Padding", dilation: "Shape", groups: int, extents: "Shape"
) -> "Tensor":
    g, weight = _accumulable(inputs)
    rank = len(stride)
    sliding = Windows("conv", extents, weight.shape[2:], stride, padding, dilation)
    image, windows = sliding.blank(g.layout, (g.shape[0], weight.shape[1] * groups))
    filters = grouped_filters(weight, groups)
    for block in blocks(g.shape, groups * sum(filters.shape[1:])):
        patches = grouped_rows(part(g, block), rank, groups) @ filters
        target = _by_group(part(windows, block), rank, groups)
        sliding.add(target, patches.reshape(target.shape))
    return image.astype(inputs[0].dtype, copy=False)


def _backward_weight(
    inputs: "Tensors", stride: "Shape", padding: "Padding", dilation: "Shape", groups: int, kernel: "Shape"
) -> "Tensor":
    g, x = _accumulable(inputs)
    rank = len(stride)
    windows = Windows("conv", x.shape[2:], kernel, stride, padding, dilation).of(x)
    total = zeros((g.shape[1], x.shape[1] // groups) + kernel, dtype=g.dtype, device=g.device)
    filters = grouped_filters(total, groups)
    for block in blocks(g.shape, groups * sum(filters.shape[1:])):
        filters.add_(grouped_rows(part(g, block), rank, groups).mT @ grouped_rows(part(windows, block), rank, groups))
    return total.astype(inputs[0].dtype, copy=False)


def _forward(x: "Tensor", weight: "Tensor", call: "Call") -> "Tensor":
    return apply(CONV, (x, weight), call.attrs[:4])


def _adjoint(op: Op, first: "Tensor", second: "Tensor", call: "Call", position: int) -> "Tensor":
    """The gradient of the input at `position`, whose spatial shape the adjoint has to be told."""
    return apply(op, (first, second), call.attrs[:4] + (call.inputs[position].shape[2:],))


# Inputs: x, weight and perhaps bias. Attributes: stride, padding, dilation, groups.
CONV: Op = Op(
    "conv",
    _infer_conv,
    promote=common,
    decompose=_conv,
    gradient=partials(
        ("x1 call", lambda g, weight, call: _adjoint(CONV_BACKWARD_INPUT, g, weight, call, 0)),
        ("x0 call", lambda g, x, call: _adjoint(CONV_BACKWARD_WEIGHT, g, x, call, 1)),
        ("", lambda g: g.sum((0,) + tuple(range(2, g.ndim)))),
    ),
)
# Inputs: the gradient of a convolution's result, and its weight. Attributes: its own, and the spatial shape of x.
CONV_BACKWARD_INPUT: Op = Op(
    "conv_backward_input",
    _infer_backward_input,
    promote=common,
    decompose=_backward_input,
    gradient=partials(
        ("x1 call", _forward), ("x0 call", lambda h, g, call: _adjoint(CONV_BACKWARD_WEIGHT, g, h, call, 1))
    ),
)
# Inputs: the gradient of a convolution's result, and its x. Attributes: its own, and the kernel's shape.
CONV_BACKWARD_WEIGHT: Op = Op(
    "conv_backward_weight",
    _infer_backward_weight,
    promote=common,
    decompose=_backward_weight,
    gradient=partials(
        ("x1 call", lambda h, x, call: _forward(x, h, call)),
        ("x0 call", lambda h, g, call: _adjoint(CONV_BACKWARD_INPUT, g, h, call, 1)),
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


def _transposed(rank: int) -> "Callable[..., Tensor]":
    name = f"conv_transpose{rank}d"

    def function(
        input: "Tensor",
        weight: "Tensor",
        bias: "Tensor | None" = None,
        stride: "Ints" = 1,
        padding: "Ints" = 0,
        output_padding: "Ints" = 0,
        groups: int = 1,
        dilation: "Ints" = 1,
    ) -> "Tensor":
        x = batched(name, input, rank)
        steps, gaps = per_axis(name, "stride", stride, rank), per_axis(name, "dilation", dilation, rank)
        sides, extras = on_both_sides(name, padding, rank), per_axis(name, "output_padding", output_padding, rank, 0)
        check_filters(name, x.shape, tensor_of(name, weight).shape, integer(name, "groups", groups), transposed=True)
        if any(extra >= max(step, gap) for extra, step, gap in zip(extras, steps, gaps)):
            raise ValueError(f"{name}: output_padding {extras} must be less than stride {steps} or dilation {gaps}")
        axes = zip(x.shape[2:], steps, spans(weight.shape[2:], gaps), sides, extras)
        extents = tuple([(n - 1) * step + span - sum(side) + extra for n, step, span, side, extra in axes])
        if min(extents + x.shape[2:]) < 1:
            raise ValueError(f"{name}: an input of shape {x.shape} would give the spatial size {extents}")
        # Output padding of a whole stride makes room for more windows, which have nothing to add.
        unused = [(0, extra // step) for extra, step in zip(extras, steps)]
        if max(unused) > (0, 0):
            x = pad(x, [(0, 0), (0, 0)] + unused)
        y = apply(CONV_BACKWARD_INPUT, (x, weight), (steps, sides, gaps, int(groups), extents))
        if bias is not None:
            check_bias(name, tensor_of(name, bias).shape, y.shape[1])
            y = y + bias.reshape(bias.shape + (1,) * rank)
        return batched_like(y, input)

    return named(function, name, "The adjoint of convolution, with a weight of shape (C_in, C_out / groups, *kernel).")


conv1d, conv2d, conv3d = _convolution(1), _convolution(2), _convolution(3)
conv_transpose1d, conv_transpose2d, conv_transpose3d = _transposed(1), _transposed(2), _transposed(3)
