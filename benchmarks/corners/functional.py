"""Activations, norms, dense layers, attention and losses."""

import numpy as np

from ..cases.kinds import booleans, derived, integers
from .kinds import COLUMNS, MATRIX, ROWS, TALL, THIRD, Extent, Made
from .layer_kinds import HALF_TOLERANCE, IMAGES, PHOTOS, SEQUENCES, VOLUMES, differentiable, double, functional, half

_ACTIVATIONS = """celu elu gelu hardshrink hardsigmoid hardswish hardtanh leaky_relu logsigmoid mish relu relu6 rrelu
    selu sigmoid silu softplus softshrink softsign tanh tanhshrink"""
_COMPARISONS = "huber_loss l1_loss mse_loss poisson_nll_loss smooth_l1_loss"
_TEN_CLASSES = (Extent(21, 100_003), 10)
_CHANNELS = IMAGES[1:2]
_HEADS = (2, Extent(2, 5), Extent(9, 301), Extent(8, 40))
_FRAMES, _LABELS, _UTTERANCES = Extent(11, 301), Extent(3, 41), Extent(2, 17)
_TOKENS = integers((Extent(3, 37), Extent(5, 211)), 5003)


def _positive(shape):
    return derived(shape, lambda x: np.abs(x) + 0.1)


def _probabilities(shape):
    return derived(shape, lambda x: 1 / (1 + np.exp(-x)))


def _signs(shape):
    return derived(shape, np.sign)


def _classes(shape):
    return integers(shape[:1] + shape[2:], min(np.ravel(shape[1])))


def _norms(label, shape):
    channels = shape[1:2]

    def batch_norm(xp, x, weight, bias):
        return xp.nn.functional.batch_norm(x, None, None, weight, bias, True)

    def group_norm(xp, x, weight, bias):
        return xp.nn.functional.group_norm(x, 1 if x.shape[1] % 2 else 2, weight, bias)

    return [
        *differentiable(f"batch_norm {label}, training", batch_norm, shape, channels, channels, learned=3),
        *differentiable(f"group_norm {label}", group_norm, shape, channels, channels, learned=3),
    ]


def _row_norm(name):
    return lambda xp, x, *affine: getattr(xp.nn.functional, name)(x, x.shape[-1:], *affine, eps=1e-5)


def _ctc(xp, logits, targets):
    frames, batch = logits.shape[:2]
    return xp.nn.functional.ctc_loss(logits.log_softmax(2), targets, [frames] * batch, [targets.shape[1]] * batch)


def _embedding(**options):
    return lambda xp, weight, tokens: xp.nn.functional.embedding(tokens, weight, **options)


_GROUPS = [
    *(functional(name, MATRIX) for name in _ACTIVATIONS.split()),
    *(functional(f"{name} float64", double(MATRIX)) for name in ("gelu", "mish", "softplus")),
    *(functional(f"{name} bfloat16", half(MATRIX), tolerance=HALF_TOLERANCE) for name in ("gelu", "relu", "silu")),
    functional("gelu with tanh", MATRIX, approximate="tanh"),
    functional("threshold", MATRIX, 0.5, -1.0),
    functional("glu", (ROWS, Extent(18, 1102))),
    functional("prelu", IMAGES, _CHANNELS, learned=2),
    functional("rrelu in training", MATRIX, training=True, tolerance=None),
    *(functional(name, MATRIX, 0.2, True, tolerance=None) for name in ("dropout", "alpha_dropout")),
    *(functional(name, IMAGES, 0.2, True, tolerance=None) for name in ("dropout2d", "feature_alpha_dropout")),
    functional("dropout1d", SEQUENCES, tolerance=None),
    functional("dropout3d", VOLUMES, tolerance=None),
    *(functional(name, MATRIX, -1) for name in ("softmax", "log_softmax", "softmin")),
    *(functional(f"{name} of channels", IMAGES, 1) for name in ("softmax", "log_softmax")),
    *(functional(f"{name} of ten", _TEN_CLASSES, 1) for name in ("softmax", "log_softmax")),
    functional("softmax of columns", MATRIX, 0, tolerance=2e-3),
    functional("softmax float64", double(MATRIX), -1),
    functional("softmax bfloat16", half(MATRIX), -1, tolerance=HALF_TOLERANCE),
    functional("gumbel_softmax", MATRIX, hard=True, tolerance=None),
    differentiable("layer_norm", _row_norm("layer_norm"), MATRIX, (COLUMNS,), (COLUMNS,), learned=3),
    differentiable("layer_norm of ten", _row_norm("layer_norm"), _TEN_CLASSES, (10,), (10,), learned=3),
    differentiable("layer_norm bfloat16", _row_norm("layer_norm"), half(MATRIX), tolerance=HALF_TOLERANCE),
    differentiable("rms_norm", _row_norm("rms_norm"), MATRIX, (COLUMNS,), learned=2),
    *(_norms(*each) for each in {"rows": MATRIX, "1-D": SEQUENCES, "photos": PHOTOS, "3-D": VOLUMES}.items()),
    functional("batch_norm", IMAGES, _CHANNELS, _positive(_CHANNELS), _CHANNELS, _CHANNELS),
    functional("instance_norm", IMAGES),
    functional("local_response_norm", IMAGES, 5),
    functional("normalize", MATRIX),
    functional("normalize triples", TALL),
    functional("normalize with p=3", MATRIX, 3.0),
    *(functional(name, MATRIX, MATRIX, learned=2) for name in ("cosine_similarity", "pairwise_distance")),
    functional("linear", (Extent(5, 301), Extent(9, 517)), (Extent(7, 403), Extent(9, 517)), learned=2),
    functional("linear to three", MATRIX, (3, COLUMNS), (3,), learned=3),
    functional("linear from three", TALL, (5, 3), (5,), learned=3),
    functional("bilinear", (ROWS, 31), (ROWS, 37), (41, 31, 37), (41,), learned=4),
    differentiable("embedding", _embedding(), (5003, Extent(5, 129)), _TOKENS),
    differentiable("embedding with padding", _embedding(padding_idx=0), (5003, Extent(5, 129)), _TOKENS),
    functional("one_hot", integers((ROWS,), 1103), 1103)[:1],
    functional("scaled_dot_product_attention", _HEADS, _HEADS, _HEADS, learned=3),
    functional("scaled_dot_product_attention, causal", _HEADS, _HEADS, _HEADS, learned=3, is_causal=True),
    functional("scaled_dot_product_attention, masked", _HEADS, _HEADS, _HEADS, booleans(_HEADS[2:3] * 2), learned=3),
    functional("scaled_dot_product_attention, learned bias", _HEADS, _HEADS, _HEADS, _HEADS[2:3] * 2, learned=4),
    functional("scaled_dot_product_attention, dropout", *[_HEADS] * 3, learned=3, dropout_p=0.1, tolerance=None),
    functional("scaled_dot_product_attention float64", *[double(_HEADS)] * 3, learned=3),
    *(functional(name, MATRIX, MATRIX) for name in _COMPARISONS.split()),
    *(functional(name, MATRIX, _signs(MATRIX)) for name in ("hinge_embedding_loss", "soft_margin_loss")),
    functional("binary_cross_entropy", _probabilities(MATRIX), _probabilities(MATRIX)),
    functional("binary_cross_entropy_with_logits", MATRIX, _probabilities(MATRIX)),
    functional("kl_div", MATRIX, _probabilities(MATRIX), reduction="batchmean"),
    functional("margin_ranking_loss", (THIRD,), (THIRD,), _signs((THIRD,)), learned=2),
    functional("cosine_embedding_loss", MATRIX, MATRIX, _signs((ROWS,)), learned=2),
    functional("triplet_margin_loss", MATRIX, MATRIX, MATRIX, learned=3),
    *(functional(name, MATRIX, _classes(MATRIX)) for name in ("cross_entropy", "nll_loss")),
    *(functional(f"{name} of ten", _TEN_CLASSES, _classes(_TEN_CLASSES)) for name in ("cross_entropy", "nll_loss")),
    *(functional(f"{name} of pixels", IMAGES, _classes(IMAGES)) for name in ("cross_entropy", "nll_loss")),
    functional("cross_entropy, smoothed", MATRIX, _classes(MATRIX), _positive((COLUMNS,)), label_smoothing=0.1),
    functional("cross_entropy, soft", MATRIX, Made(lambda xp, x: x.softmax(1), MATRIX)),
    differentiable(
        "ctc_loss", _ctc, (_FRAMES, _UTTERANCES, 29), integers((_UTTERANCES, _LABELS), 29, low=1), tolerance=2e-3
    ),
]
CASES = [each for group in _GROUPS for each in group]
