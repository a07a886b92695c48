"""Convolution and pooling. They apply the named ops directly, which unlike `nn.functional` take uneven padding."""

from ...core.compat import load, product
from ...core.dispatch import apply
from ...core.strides import dense_strides
from ...nn.functional.windows import Windows, per_axis, spans
from . import WINDOW, F, along, chosen, like, operator, operators, plus, sg, wide
from .shapes import bordered

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any

    from ...core.strides import Shape
    from ...core.tensor import Tensor
    from . import Ints, Maybe, Value

_LOWER = {"NOTSET": None, "": None, "VALID": None, "SAME_UPPER": 0, "SAME_LOWER": 1}


def _geometry(rank: int, attrs: "dict[str, Any]") -> "tuple[Shape, list[tuple[int, int]], Shape]":
    """The strides, the explicit padding, and the dilations."""
    steps, gaps = [per_axis("window", key, attrs.get(key) or 1, rank) for key in ("strides", "dilations")]
    pads = per_axis("window", "pads", (attrs.get("auto_pad") != "VALID" and attrs.get("pads")) or 0, 2 * rank, 0)
    return steps, list(zip(pads, pads[rank:])), gaps


def _halves(total: int, lower: "int | None") -> "tuple[int, int]":
    return (total - total // 2, total // 2) if lower else (total // 2, total - total // 2)


def _window(x: "Tensor", kernel: "Sequence[int]", attrs: "dict[str, Any]") -> "tuple[Shape, Any, Shape]":
    if not kernel or x.ndim != len(kernel) + 2:
        raise ValueError(f"a kernel of shape {tuple(kernel)} does not fit an input of shape {x.shape}")
    steps, sides, gaps = _geometry(len(kernel), attrs)
    lower = chosen("auto_pad", attrs.get("auto_pad", ""), _LOWER)
    if lower is not None:
        axes = zip(x.shape[2:], spans(tuple(kernel), gaps), steps)
        sides = [_halves(int(max(span - 1 - (n - 1) % step, 0)), lower) for n, span, step in axes]
    return steps, tuple(sides), gaps


@operator("Conv", keywords=WINDOW)
def conv(x: "Tensor", weight: "Tensor", bias: "Maybe" = None, *, group: int = 1, **attrs: "Any") -> "Tensor":
    inputs = (x, weight) if bias is None else (x, weight, bias)
    return apply(load("nn.functional.convolution").CONV, inputs, _window(x, weight.shape[2:], attrs) + (group,))


def patches(x: "Tensor", filters: "Shape", fill: "Any", attrs: "dict[str, Any]") -> "Tensor":
    """What a filter covers at each of its places, as a last axis in which the channels vary fastest."""
    kernel, rank = filters[2:], x.ndim - 2
    steps, sides, gaps = _window(x, kernel, attrs)
    if x.shape[1] != filters[1]:
        raise ValueError(f"filters of shape {filters} do not fit an input of shape {x.shape}")
    x = sg.moveaxis(bordered(sg.moveaxis(x, 1, -1), ((0, 0),) + sides + ((0, 0),), value=fill).contiguous(), -1, 1)
    windows = sg.moveaxis(Windows("conv", x.shape[2:], kernel, steps, ((0, 0),) * rank, gaps).of(x), 1, -1)
    rows: "Tensor" = windows.flatten(1 + rank)
    return rows


@operator("ConvTranspose", keywords=WINDOW)
def conv_transpose(
    x: "Tensor",
    weight: "Tensor",
    bias: "Maybe" = None,
    *,
    group: int = 1,
    output_padding: "Ints" = None,
    output_shape: "Ints" = None,
    **attrs: "Any",
) -> "Value":
    rank, lower = x.ndim - 2, chosen("auto_pad", attrs.get("auto_pad", ""), _LOWER)
    (steps, sides, gaps), extras = _geometry(rank, attrs), output_padding or [0] * rank
    if output_shape or lower is not None:
        sizes = output_shape[-rank:] if output_shape else [n * step for n, step in zip(x.shape[2:], steps)]
        axes = zip(x.shape[2:], steps, spans(weight.shape[2:], gaps), extras, sizes)
        totals = [(n - 1) * step + span + extra - size for n, step, span, extra, size in axes]
        sides = [_halves(total, lower != 0) if total > 0 else (0, total) for total in totals]
    # What both sides lose is never computed. The rest is cropped, and then zeros are added for the output padding.
    both = [max(min(before, after - extra), 0) for (before, after), extra in zip(sides, extras)]
    widths = [(trim - before, trim + extra - after) for (before, after), extra, trim in zip(sides, extras, both)]
    y = getattr(F, f"conv_transpose{rank}d")(x, weight, None, steps, both, 0, group, gaps)
    return plus(bordered(y, [(0, 0), (0, 0)] + widths), None if bias is None else along(bias, 1, x.ndim))


@operator("DeformConv", keywords=WINDOW + " group offset_group")
def deform_conv(
    x: "Tensor", weight: "Tensor", offset: "Tensor", bias: "Maybe" = None, mask: "Maybe" = None, **attrs: "Any"
) -> "Value":
    steps, sides, gaps = _window(x, weight.shape[2:], attrs)
    return F.deform_conv2d(bordered(x, ((0, 0), (0, 0)) + sides), offset, weight, bias, steps, 0, gaps, mask)


@operator("CausalConvWithState")
def causal_conv(
    x: "Tensor",
    weight: "Tensor",
    bias: "Maybe" = None,
    state: "Maybe" = None,
    *,
    activation: str = "none",
    dilation: int = 1,
) -> "Value":
    held = (weight.shape[2] - 1) * dilation
    joined = bordered(x, [(0, 0), (0, 0), (held, 0)]) if state is None else sg.concat([state, x], 2)
    y = F.conv1d(wide(joined), weight, bias, dilation=dilation, groups=x.shape[1]) if x.size else x
    y = F.silu(y) if chosen("activation", activation, {"none": False, "silu": True, "swish": True}) else y
    return like(y, x), joined.narrow(2, x.shape[2], held)


def _pooling(x: "Tensor", ceil_mode: int, attrs: "dict[str, Any]") -> "tuple[Any, ...]":
    """The attributes of a pooling op. `ceil_mode` pads the end for one more window, if it starts in the image."""
    kernel = tuple(attrs.get("kernel_shape", ()))
    steps, sides, gaps = _window(x, kernel, attrs)
    if ceil_mode and attrs.get("auto_pad") != "VALID":
        axes = list(zip(x.shape[2:], spans(kernel, gaps), steps, sides))
        sides = []
        for extent, span, step, (before, after) in axes:
            longer = after + int((span - extent - before - after) % step)
            sides.append((before, longer if longer < span else after))
    return kernel, steps, tuple(sides), gaps


def _pooled(op: str, x: "Tensor", window: "tuple[Any, ...]") -> "Tensor":
    return apply(getattr(load("nn.functional.pooling"), op), (x,), window)


@operator("MaxPool", keywords=WINDOW, wants="outputs")
def max_pool(x: "Tensor", *, ceil_mode: int = 0, storage_order: int = 0, outputs: int, **attrs: "Any") -> "Value":
    window, extents = _pooling(x, ceil_mode, attrs), x.shape[2:]
    y = _pooled("MAX_POOL", x, window)
    if outputs == 1:
        return y
    indices = _pooled("MAX_POOL_INDICES", x.detach(), window)
    if storage_order:
        strides = enumerate(dense_strides(extents))
        indices = sum([indices // stride % extents[axis] * product(extents[:axis]) for axis, stride in strides])  # type: ignore[assignment]
    planes = sg.arange(x.shape[0] * x.shape[1], device=x.device).reshape(x.shape[:2] + (1,) * len(extents))
    return y, indices + planes * product(extents)


@operator("AveragePool", keywords=WINDOW)
def average_pool(x: "Tensor", *, ceil_mode: int = 0, count_include_pad: int = 0, **attrs: "Any") -> "Value":
    window = kernel, steps, sides, gaps = _pooling(x, ceil_mode, attrs)
    counted = _window(x, kernel, attrs)[1] if count_include_pad else ((0, 0),) * len(kernel)
    sums, sizes = _pooled("SUM_POOL", wide(x), window), product(kernel)
    if counted == sides:
        return like(sums / sizes, x)
    shape = (1, 1) + tuple([n + sum(side) for n, side in zip(x.shape[2:], counted)])
    rest = tuple([(side[0] - part[0], side[1] - part[1]) for side, part in zip(sides, counted)])
    ones = sg.ones(shape, dtype=sums.dtype, device=x.device)
    return like(sums / _pooled("SUM_POOL", ones, (kernel, steps, rest, gaps)), x)


@operator("LpPool", keywords=WINDOW)
def lp_pool(x: "Tensor", *, p: int = 2, ceil_mode: int = 0, **attrs: "Any") -> "Value":
    return like(_pooled("SUM_POOL", sg.abs(wide(x)) ** p, _pooling(x, ceil_mode, attrs)) ** (1 / p), x)


def spatial(x: "Tensor") -> "Shape":
    return tuple(range(2, x.ndim))


operators(
    {
        "GlobalAveragePool": lambda x: x.mean(spatial(x), True),
        "GlobalMaxPool": lambda x: x.max(spatial(x), True),
        "GlobalLpPool": lambda x, *, p=2: like(
            sg.linalg.vector_norm(wide(x), axis=spatial(x), keepdims=True, ord=p), x
        ),
    }
)


@operator("MaxUnpool", steered=(2,), keywords=WINDOW)
def max_unpool(x: "Tensor", indices: "Tensor", output_shape: "Ints" = None, **attrs: "Any") -> "Value":
    steps, sides, _ = _geometry(x.ndim - 2, attrs)
    axes = zip(x.shape[2:], steps, attrs.get("kernel_shape", ()), sides)
    shape = tuple(output_shape or x.shape[:2] + tuple([(n - 1) * step + k - sum(side) for n, step, k, side in axes]))
    zeros = sg.zeros(product(shape), dtype=x.dtype, device=x.device)
    return sg.scatter(zeros, 0, indices.reshape(-1), x.reshape(-1)).reshape(shape)


@operator("Col2Im", steered=(1, 2), keywords=WINDOW)
def columns_to_image(x: "Tensor", image: "list[int]", block: "list[int]", **attrs: "Any") -> "Value":
    """Each element is added at the place that the same windows would read it from."""
    steps, sides, gaps = _geometry(len(image), attrs)
    sliding = Windows("Col2Im", tuple(image), tuple(block), steps, tuple(sides), gaps)
    size = product(image)
    places = sliding.of(sg.arange(size, device=x.device).reshape([1, 1] + image), size)
    places = places.reshape(product(sliding.counts), product(block)).mT.reshape(1, 1, -1)
    values = x.reshape(x.shape[0], -1, places.size)
    zeros = sg.zeros(values.shape[:2] + (size + 1,), dtype=x.dtype, device=x.device)
    return sg.scatter_add(zeros, 2, places.expand(values.shape), values)[..., :size].reshape(
        values.shape[:2] + tuple(image)
    )
