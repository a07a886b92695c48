"""The two adjoints of convolution. The three are one another's gradients, and transposed convolution is one."""

from ...core.arguments import check_kind, integer, tensor_of
from ...core.compat import named
from ...core.dispatch import Op, allocate, apply
from ...core.dtypes import NUMERIC
from ...core.rules import partials
from ...ops.maps import common
from ...ops.padding import pad
from .convolution import CONV, accumulable, by_group, check_bias, check_filters, grouped_filters, grouped_rows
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


def _backward_input(
    inputs: "Tensors", stride: "Shape", padding: "Padding", dilation: "Shape", groups: int, extents: "Shape"
) -> "Tensor":
    g, weight = accumulable(inputs)
    rank = len(stride)
    sliding = Windows("conv", extents, weight.shape[2:], stride, padding, dilation)
    image, windows = sliding.blank(g.layout, (g.shape[0], weight.shape[1] * groups))
    filters = grouped_filters(weight, groups)
    for block in blocks(g.shape, groups * sum(filters.shape[1:])):
        patches = grouped_rows(part(g, block), rank, groups) @ filters
        target = by_group(part(windows, block), rank, groups)
        sliding.add(target, patches.reshape(target.shape))
    return image.astype(inputs[0].dtype, copy=False)


def _backward_weight(
    inputs: "Tensors", stride: "Shape", padding: "Padding", dilation: "Shape", groups: int, kernel: "Shape"
) -> "Tensor":
    g, x = accumulable(inputs)
    rank = len(stride)
    windows = Windows("conv", x.shape[2:], kernel, stride, padding, dilation).of(x)
    total = allocate(g.layout.result((g.shape[1], x.shape[1] // groups) + kernel)).zero_()
    filters = grouped_filters(total, groups)
    for block in blocks(g.shape, groups * sum(filters.shape[1:])):
        filters.add_(grouped_rows(part(g, block), rank, groups).mT @ grouped_rows(part(windows, block), rank, groups))
    return total.astype(inputs[0].dtype, copy=False)


def _forward(x: "Tensor", weight: "Tensor", call: "Call") -> "Tensor":
    return apply(CONV, (x, weight), call.attrs[:4])


def input_gradient(g: "Tensor", weight: "Tensor", call: "Call") -> "Tensor":
    return apply(CONV_BACKWARD_INPUT, (g, weight), call.attrs[:4] + (call.inputs[0].shape[2:],))


def weight_gradient(g: "Tensor", x: "Tensor", call: "Call") -> "Tensor":
    return apply(CONV_BACKWARD_WEIGHT, (g, x), call.attrs[:4] + (call.inputs[1].shape[2:],))


# Inputs: the gradient of a convolution's result, and its weight. Attributes: its own, and the spatial shape of x.
CONV_BACKWARD_INPUT: Op = Op(
    "conv_backward_input",
    _infer_backward_input,
    promote=common,
    decompose=_backward_input,
    gradient=partials(("x1 call", _forward), ("x0 call", lambda h, g, call: weight_gradient(g, h, call))),
)
# Inputs: the gradient of a convolution's result, and its x. Attributes: its own, and the kernel's shape.
CONV_BACKWARD_WEIGHT: Op = Op(
    "conv_backward_weight",
    _infer_backward_weight,
    promote=common,
    decompose=_backward_weight,
    gradient=partials(
        ("x1 call", lambda h, x, call: _forward(x, h, call)),
        (
            "x0 call",
            lambda h, g, call: apply(CONV_BACKWARD_INPUT, (g, h), call.attrs[:4] + (call.inputs[1].shape[2:],)),
        ),
    ),
)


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


conv_transpose1d, conv_transpose2d, conv_transpose3d = _transposed(1), _transposed(2), _transposed(3)
