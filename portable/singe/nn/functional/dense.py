"""Layers that multiply by one weight."""

from ...core.arguments import tensor_of
from ...core.compat import load
from ...core.dispatch import Op, apply
from ...ops.maps import common
from ...ops.products import as_rows, matmul
from ...ops.reshaping import SWAP

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ...core.dispatch import Call, Layouts, Tensors
    from ...core.layout import Layout
    from ...core.rules import Backward, Saved
    from ...core.tensor import Tensor


def _infer_linear(layouts: "Layouts") -> "Layout":
    x, weight = layouts[:2]
    if weight.ndim != 2 or x.shape[-1:] != weight.shape[1:]:
        raise ValueError(f"linear: an input of shape {x.shape} does not fit a weight of shape {weight.shape}")
    if layouts[2:] and layouts[2].shape != weight.shape[:1]:
        raise ValueError(f"linear: a bias of shape {layouts[2].shape} does not fit a weight of shape {weight.shape}")
    return x.result(x.shape[:-1] + weight.shape[:1])


def _linear(inputs: "Tensors") -> "Tensor":
    y = matmul(inputs[0], inputs[1].mT)
    return y + inputs[2] if inputs[2:] else y


def _plan_gradient(call: "Call", needed: "tuple[bool, ...]") -> "tuple[list[int], Backward]":
    """Spelled out, since in a small network the general rules' overhead would outweigh the products."""
    leading = tuple(range(call.inputs[0].ndim - 1))
    summation = load("ops.reduction").SUM  # inference on a small heap does without reductions

    def backward(g: "Tensor", saved: "Saved") -> "list[Tensor | None]":
        grads = [matmul(g, saved[1]) if needed[0] else None, None, None]
        if needed[1]:
            rows, x = (g, saved[0]) if len(leading) == 1 else (as_rows(g), as_rows(saved[0]))
            grads[1] = matmul(apply(SWAP, (rows,), (-2, -1)), x)
        if any(needed[2:]):
            grads[2] = apply(summation, (g,), (leading, False)) if leading else g
        return grads

    return [position for position in (0, 1) if needed[1 - position]], backward


LINEAR = Op("linear", _infer_linear, promote=common, decompose=_linear, gradient=_plan_gradient)


def linear(input: "Tensor", weight: "Tensor", bias: "Tensor | None" = None) -> "Tensor":
    """input @ weight.T + bias."""
    return apply(LINEAR, (input, weight) if bias is None else (input, weight, bias))


def bilinear(input1: "Tensor", input2: "Tensor", weight: "Tensor", bias: "Tensor | None" = None) -> "Tensor":
    """input1 @ weight[k] @ input2 + bias[k], for each output feature k."""
    first, second, form = [tensor_of("bilinear", x).shape for x in (input1, input2, weight)]
    if len(form) != 3 or first[:-1] != second[:-1] or first[-1:] + second[-1:] != form[1:]:
        raise ValueError(f"bilinear: inputs of shapes {first} and {second} do not fit a weight of shape {form}")
    if bias is not None and tensor_of("bilinear", bias).shape != form[:1]:
        raise ValueError(f"bilinear: a bias of shape {bias.shape} does not fit a weight of shape {form}")
    halves = linear(input2, weight.flatten(0, 1)).reshape(first[:-1] + form[:2])
    y = matmul(halves, input1.unsqueeze(-1)).squeeze(-1)
    return y if bias is None else y + bias
