"""Comparing an op on images with PyTorch's: its result, its gradients, and their gradients."""

import numpy as np
import torch
from hypothesis import strategies as st

import singe as sg
from singe.nn import functional as F
from tests.oracles import LAYOUTS, check, normal, tensor

layouts = st.sampled_from([*LAYOUTS, "channels_last", "broadcast"])
batches = st.sampled_from([(1,), (2,), (), (3,)])  # the empty one leaves the batch axis out


def per_axis(rank, low, high):
    return st.tuples(*[st.integers(low, high)] * rank)


def doubles(*shape, seed=0):
    return normal(*shape, dtype="float64", seed=seed)


def laid_out(values, layout):
    """A singe tensor in the named layout, and the values that it ends up with."""
    if layout == "broadcast":
        return tensor(values[:1]).expand(values.shape), np.broadcast_to(values[:1], values.shape).copy()
    if layout == "channels_last":
        axis = min(1, values.ndim - 1)
        return sg.moveaxis(tensor(np.moveaxis(values, axis, -1)), -1, axis), values
    return tensor(values, layout), values


def _torch_gradients(loss, inputs):
    if not loss.requires_grad:
        return [torch.zeros_like(x) for x in inputs]
    return torch.autograd.grad(loss, inputs, create_graph=True, materialize_grads=True)


def _singe_gradients(loss, inputs):
    if not loss.requires_grad:
        return [sg.zeros_like(x) for x in inputs]
    return sg.autograd.gradients(loss, inputs, create_graph=True)


def agree(ours, theirs, arrays, layout="dense", order=2, tolerance=1e-10):
    """The loss is a weighted sum of squares, so that a linear op has second derivatives too."""
    inputs, values = zip(*[laid_out(array, layout) for array in arrays], strict=True)
    inputs = [x.detach().requires_grad_() for x in inputs]
    twins = [torch.tensor(array, requires_grad=True) for array in values]
    actual, expected = [ours(*inputs)], [theirs(*twins)]
    for step in range(order + 1):
        for a, e in zip(actual, expected, strict=True):
            check(a.detach(), e, rtol=tolerance, atol=tolerance)
        if step < order:
            weights = [doubles(*e.shape, seed=step + 1) for e in expected]
            actual = _singe_gradients(
                sum((a * a * tensor(w)).sum() for a, w in zip(actual, weights, strict=True)), inputs
            )
            expected = _torch_gradients(
                sum((e * e * torch.tensor(w)).sum() for e, w in zip(expected, weights, strict=True)), twins
            )


def same_as_pytorch(name, arrays, layout="dense", order=2, **options):
    ours, theirs = getattr(F, name), getattr(torch.nn.functional, name)
    agree(lambda *xs: ours(*xs, **options), lambda *xs: theirs(*xs, **options), arrays, layout, order)


def is_channels_last(x):
    return sg.moveaxis(x, 1, -1).is_contiguous()


# With BERT's epsilon, which hides no rounding error in a mean.
CENTERING_NORMS = {
    "layer": lambda x: F.layer_norm(x, x.shape[-1:], eps=1e-12),
    "batch": lambda x: F.batch_norm(x, None, None, training=True, eps=1e-12),
    "group": lambda x: F.group_norm(x, 2, eps=1e-12),
    "instance": lambda x: F.instance_norm(x, eps=1e-12),
}
