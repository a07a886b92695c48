"""Modules that are more than a function, initializers, optimizers and autograd."""

import numpy as np

from ..libraries import normal
from .kinds import MATRIX, Extent
from .layer_kinds import IMAGES, against_torch, both_ways, first, prepared, subject

_STEPS = (Extent(5, 61), Extent(2, 13), 67)
_LONE_STEPS = (Extent(5, 501), 1, 67)
_TOKENS = (Extent(2, 3), Extent(5, 101), 96)
_BLOCK = {"d_model": 96, "nhead": 3, "dim_feedforward": 200, "dropout": 0.0, "batch_first": True}
_FILLS = "normal_ uniform_ trunc_normal_ kaiming_normal_ kaiming_uniform_ xavier_normal_ xavier_uniform_"
_OPTIMIZERS = {
    "SGD": {},
    "SGD with momentum": {"momentum": 0.9, "nesterov": True, "weight_decay": 0.01},
    "Adam": {},
    "Adam with amsgrad": {"amsgrad": True},
    "AdamW": {},
    "Adagrad": {},
    "RMSprop": {"momentum": 0.9, "centered": True},
}


def _alike(xp, module):
    """The module, with the same weights in every library."""
    values = {name: normal(*x.shape) / np.float32(x.shape[-1] ** 0.5) for name, x in module.named_parameters()}
    module.load_state_dict({name: xp.from_numpy(x) for name, x in values.items()}, strict=False)
    return module


def _module(label, *shapes, settings=(), call=lambda module, *inputs: module(*inputs), **options):
    """Inference, and training, of the module that the label begins with."""

    def build(xp):
        return _alike(xp, getattr(xp.nn, subject(label))(*settings, **options))

    def infer(xp, *inputs):
        module = build(xp).eval()
        return lambda: first(call(module, *inputs))

    def train(xp, *inputs):
        module = build(xp)
        run = both_ways(xp, lambda: call(module, *inputs), [inputs[0].requires_grad_(), *module.parameters()])
        return lambda: run()[0]

    return [prepared(label, infer, *shapes), prepared(f"{label}, gradient", train, *shapes, trains=True)]


def _with_gradients(xp, x, count):
    parameters = [xp.nn.Parameter(rows.clone()) for rows in x.reshape(-1).chunk(count)]
    for each in parameters:
        each.grad = each.detach().cos()
    return parameters


def _optimizer(label, options, count):
    def make(xp, x):
        parameters = _with_gradients(xp, x, count)
        optimizer = getattr(xp.optim, subject(label))(parameters, lr=0.01, **options)
        return lambda: optimizer.step() or parameters[0]

    return prepared(f"{label}, step of {count} tensors", make, MATRIX, trains=True)


def _clipping(name):
    def make(xp, x):
        parameters = _with_gradients(xp, x, 11)
        return lambda: (getattr(xp.nn.utils, name)(parameters, 0.5), parameters[0].grad)[1]

    return prepared(name, make, MATRIX, trains=True)


def _initializer(name, shape, *settings, **options):
    return against_torch(name, lambda xp, x: getattr(xp.nn.init, name)(x, *settings), shape, **options)


def _energy(x):
    return (x.tanh() * x).sum()


def _second_derivative(xp, x):
    (slope,) = xp.autograd.grad(_energy(x.requires_grad_()), x, create_graph=True)
    return xp.autograd.grad(slope.sum(), x)


def _checkpointed(xp, x):
    return xp.autograd.grad(xp.autograd.checkpoint(_energy, x.requires_grad_()), x)


def _checkpointed_by_torch(xp, x):
    from torch.utils.checkpoint import checkpoint

    return xp.autograd.grad(checkpoint(_energy, x.requires_grad_(), use_reentrant=False), x)


def _self_attention(**options):
    return lambda module, x: module(x, x, x, **options)


_MODULES = [
    *(_module(name, _STEPS, settings=(67, 131)) for name in ("RNN", "GRU", "LSTM")),
    *(_module(f"{name} of one sequence", _LONE_STEPS, settings=(67, 53)) for name in ("GRU", "LSTM")),
    _module("LSTM, deep and bidirectional", _STEPS, settings=(67, 53, 2), bidirectional=True),
    _module("LSTM with a projection", _STEPS, settings=(67, 131), proj_size=43),
    *(_module(name, (Extent(3, 301), 67), settings=(67, 259)) for name in ("RNNCell", "GRUCell", "LSTMCell")),
    _module(
        "MultiheadAttention", _TOKENS, settings=(96, 3), call=_self_attention(need_weights=False), batch_first=True
    ),
    _module("MultiheadAttention with weights", _TOKENS, settings=(96, 3), call=_self_attention(), batch_first=True),
    _module("TransformerEncoderLayer", _TOKENS, **_BLOCK),
    _module("TransformerDecoderLayer", _TOKENS, _TOKENS, **_BLOCK),
    _module("Transformer", _TOKENS, _TOKENS, num_encoder_layers=1, num_decoder_layers=1, **_BLOCK),
    _module("BatchNorm2d", (IMAGES[0], 36, *IMAGES[2:]), settings=(36,)),
    _module("InstanceNorm2d", (IMAGES[0], 36, *IMAGES[2:]), settings=(36,), affine=True, track_running_stats=True),
]
CASES = [
    *(each for group in _MODULES for each in group),
    *(_optimizer(label, options, count) for label, options in _OPTIMIZERS.items() for count in (1, 101)),
    *map(_clipping, ("clip_grad_norm_", "clip_grad_value_")),
    against_torch("pad_sequence", lambda xp, x: xp.nn.utils.rnn.pad_sequence(x.split(11)), MATRIX),
    *(_initializer(name, MATRIX, tolerance=None) for name in _FILLS.split()),
    *(_initializer(name, MATRIX) for name in ("ones_", "zeros_", "eye_")),
    _initializer("constant_", MATRIX, 0.5),
    _initializer("dirac_", (Extent(5, 301), Extent(7, 367), 3, 3)),
    _initializer("sparse_", MATRIX, 0.3, tolerance=None),
    _initializer("orthogonal_", (Extent(13, 401), Extent(7, 203)), tolerance=None),
    against_torch(
        "grad", lambda xp, x: xp.grad(_energy)(x), MATRIX, trains=True, torch=lambda xp, x: xp.func.grad(_energy)(x)
    ),
    against_torch(
        "value_and_grad",
        lambda xp, x: xp.value_and_grad(_energy)(x),
        MATRIX,
        trains=True,
        torch=lambda xp, x: xp.func.grad_and_value(_energy)(x)[::-1],
    ),
    against_torch("gradients, of second order", _second_derivative, MATRIX, trains=True),
    against_torch("checkpoint", _checkpointed, MATRIX, trains=True, torch=_checkpointed_by_torch),
]
