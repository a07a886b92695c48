"""Cases for the composites of neural networks: activations, layers and losses."""

from ..core.compat import load
from .case import EDGES, Case, indices, mask, positive, sg, with_seed

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

F = load("nn.functional")

_ACTIVATIONS = """gelu silu mish elu selu leaky_relu softplus logsigmoid softsign tanhshrink hardtanh hardsigmoid
    hardswish hardshrink softshrink"""
_FEW = (1, 2, 3, 7, 16, 17, 33, 67)  # sizes for what costs too much to try at all of them
_SMALL = (-1.0, 1.0)
_EMPTY = ("empty",)


def _given(function: "Callable[..., Any]", *more: "Any", **options: "Any") -> "Callable[..., Any]":
    return lambda *inputs: function(*(inputs + more), **options)


def _layer(name: str, function: "Callable[..., Any]", inputs: "Any", **options: "Any") -> Case:
    return Case(name, function, inputs, sizes=_FEW, domain=_SMALL, **options)


def _rows(n: int) -> "list[Any]":
    return [(3, n)]


def _images(n: int) -> "list[Any]":
    return [(2, n, 4, 5)]


def _lookup(n: int) -> "list[Any]":
    return [indices((2, 3), 4), (4, n)]


def _heads(n: int) -> "list[Any]":
    """Queries, keys and values for n positions."""
    return [(2, 3, 4), (2, n, 4), (2, n, 3)]


def _batch_norm(x: "Any", weight: "Any", bias: "Any") -> "Any":
    statistics = [sg.ones_like(weight), sg.ones_like(weight)]
    inferred = F.batch_norm(x, statistics[0] * 0.5, statistics[1] * 2, weight, bias)
    return inferred, F.batch_norm(x, None, None, weight, bias, training=True)


def _running_moments(x: "Any", mean: "Any", variance: "Any") -> "Any":
    F.batch_norm(x, mean, variance, training=True)
    return mean, variance


def _gradient_by_frequency(tokens: "Any", table: "Any") -> "Any":
    return sg.grad(lambda weight: F.embedding(tokens, weight, scale_grad_by_freq=True).sum())(table)


def _ctc(logits: "Any", targets: "Any") -> "Any":
    return F.ctc_loss(F.log_softmax(logits, -1), targets + 1, [5, 4], [2, 1], reduction="none")


def _recurrence(cell: str, gates: int, reverse: bool) -> Case:
    def run(projected: "Any", weight: "Any", bias: "Any", *state: "Any") -> "Any":
        outputs, last = load("nn.functional.recurrences").recur(cell, projected, weight / 4, bias, state, reverse)
        return (outputs,) + last[1:]

    def inputs(n: int) -> "list[Any]":
        return [(3, 2, gates * n), (gates * n, n), (gates * n,)] + [(2, n)] * (1 + (cell == "lstm"))

    return Case(f"recurrence of {cell}", run, inputs, sizes=_FEW[:-1], domain=_SMALL)


_attend = F.scaled_dot_product_attention

CASES = [Case(name, getattr(F, name), large=150_001 if name == "gelu" else 0) for name in _ACTIVATIONS.split()] + [
    Case("gelu with tanh", _given(F.gelu, approximate="tanh")),
    Case("threshold", _given(F.threshold, 0.5, -2.0)),
    Case("prelu", F.prelu, lambda n: [(2, 3, n), (3,)]),
    Case("glu", _given(F.glu, 0), lambda n: [(4, n)]),
    Case("normalize", lambda x: (F.normalize(x + 9), F.normalize(x + 9, dim=0)), _rows),
    Case("dropout", with_seed(_given(F.dropout, 0.25)), _rows, edges=_EMPTY),
    Case("dropout1d", with_seed(_given(F.dropout1d, 0.25)), lambda n: [(2, 5, n)]),
    Case("alpha_dropout", with_seed(_given(F.alpha_dropout, 0.25, True)), _rows, edges=_EMPTY),
    Case("softmax", lambda x: (F.softmax(x, -1), F.softmax(x, 0)), _rows, edges=EDGES, large=40_001),
    Case("log_softmax", lambda x: (F.log_softmax(x, -1), F.log_softmax(x, 0)), _rows, edges=EDGES),
    Case("layer_norm", lambda x, w, b: F.layer_norm(x, w.shape, w, b, 0.1), lambda n: [(3, n), (n,), (n,)]),
    _layer("layer_norm by rows", lambda x: F.layer_norm(x, (33,)), lambda n: [(n, 33)], edges=_EMPTY, large=3001),
    Case("rms_norm", lambda x, w: F.rms_norm(x, w.shape, w, 0.1), lambda n: [(3, n), (n,)]),
    _recurrence("tanh", 1, False),
    _recurrence("relu", 1, True),
    _recurrence("gru", 3, False),
    _recurrence("lstm", 4, True),
    _layer("batch_norm", _batch_norm, lambda n: _images(n) + [(n,), (n,)]),
    _layer("running moments", _running_moments, lambda n: _images(n) + [(n,), positive((n,))], writes=True),
    _layer("group_norm", lambda x, w, b: F.group_norm(x, 2, w, b), lambda n: [(2, 4, 3, n), (4,), (4,)]),
    Case("linear", F.linear, lambda n: [(2, 3, 9), (n, 9), (n,)], domain=_SMALL, edges=_EMPTY, large=4001),
    Case("linear without bias", F.linear, lambda n: [(3, n), (5, n)], domain=_SMALL, edges=EDGES),
    _layer("embedding", F.embedding, _lookup),
    _layer("embedding by frequency", _gradient_by_frequency, _lookup, order=0),
    Case("attention", _attend, _heads, domain=_SMALL),
    _layer("causal attention", _given(_attend, is_causal=True), lambda n: [(2, n, 4)] * 3, large=200),
    _layer("masked attention", _attend, lambda n: _heads(n) + [mask((3, n))]),
    _layer("biased attention", _given(_attend, softcap=2.0), lambda n: _heads(n) + [(2, 1, n)]),
    _layer("grouped attention", _given(_attend, enable_gqa=True), lambda n: [(1, 4, 3, n)] + [(1, 2, 5, n)] * 2),
    _layer("conv1d", _given(F.conv1d, 2, 2, 2), lambda n: [(2, 2, n + 1), (3, 2, 3), (3,)]),
    _layer("conv2d", _given(F.conv2d, padding=1), lambda n: [(2, 2, 4, 5), (n, 2, 3, 3), (n,)], large=1001),
    _layer("pointwise conv2d", F.conv2d, lambda n: _images(n) + [(3, n, 1, 1)]),
    _layer("grouped conv2d", lambda x, w: F.conv2d(x, w, groups=x.shape[1]), lambda n: _images(n) + [(n, 1, 3, 2)]),
    _layer("conv3d", F.conv3d, lambda n: [(1, 2, 3, 3, n + 1), (2, 2, 2, 2, 2)]),
    _layer("conv_transpose2d", _given(F.conv_transpose2d, 2, 1, 1), lambda n: [(1, 2, 3, 2), (2, n, 3, 3), (n,)]),
    _layer("max_pool2d", _given(F.max_pool2d, 3, 2, 1, ceil_mode=True), _images, edges=("special",), large=3001),
    _layer("max_pool1d", _given(F.max_pool1d, 2, 1, return_indices=True), lambda n: [(2, 2, n + 1)]),
    _layer("avg_pool2d", _given(F.avg_pool2d, 3, 2, 1), _images, edges=("special",)),
    _layer("adaptive pools", lambda x: (F.adaptive_avg_pool2d(x, 3), F.adaptive_max_pool2d(x, 3)), _images),
    _layer("im2col", _given(F.unfold, 2, 1, 1, 2), _images),
    _layer("col2im", _given(F.fold, (3, 3), 2), lambda n: [(2, 4 * n, 4)]),
    _layer("interpolate", _given(F.interpolate, (3, 7), mode="bilinear"), _images),
    _layer("grid_sample", _given(F.grid_sample, align_corners=False), lambda n: _images(n) + [(2, 2, 3, 2)]),
    _layer("antialiased", _given(F.interpolate, (2, 3), mode="bicubic", antialias=True), _images),
    _layer(
        "bicubic grid_sample", _given(F.grid_sample, "bicubic", "reflection"), lambda n: _images(n) + [(2, 1, 3, 2)]
    ),
    _layer(
        "nearest grid_sample",
        lambda x, grid: F.grid_sample(x, grid * 3, "nearest", "reflection"),
        lambda n: _images(n) + [(2, 1, 3, 2)],
    ),
    _layer(
        "reflected grid_sample",
        lambda x, grid: F.grid_sample(x, grid * 3, "bilinear", "reflection"),
        lambda n: _images(n) + [(2, 1, 3, 2)],
    ),
    _layer("deform_conv2d", F.deform_conv2d, lambda n: [(1, n, 3, 3), (1, 8, 2, 2), (2, n, 2, 2)]),
    Case("mse_loss", _given(F.mse_loss, reduction="none"), lambda n: _rows(n) * 2),
    Case("huber_loss", F.huber_loss, lambda n: _rows(n) * 2),
    Case("binary_cross_entropy", F.binary_cross_entropy, lambda n: _rows(n) * 2, domain=(0.05, 0.95)),
    Case("logistic loss", F.binary_cross_entropy_with_logits, lambda n: _rows(n) * 2),
    Case("nll_loss", _given(F.nll_loss, ignore_index=0, reduction="sum"), lambda n: [(4, n), indices((4,), n)]),
    Case("cross_entropy", F.cross_entropy, lambda n: [(4, n), indices((4,), n)]),
    _layer(
        "weighted cross_entropy",
        _given(F.cross_entropy, ignore_index=0, reduction="sum", label_smoothing=0.1),
        lambda n: [(n, 5), indices((n,), 5), positive((5,))],
    ),
    _layer("soft cross_entropy", F.cross_entropy, lambda n: [(4, n), positive((4, n))]),
    _layer("ctc_loss", _ctc, lambda n: [(5, 2, n + 1), indices((2, 2), n)], order=1),
]
