"""Running a singe module beside its PyTorch twin, from the same weights, in float64."""

import torch

import singe as sg
from singe import nn
from tests.oracles import check, normal, tensor

STEPS = 20
RATE = 0.05


def doubles(*shape, seed=0):
    return torch.from_numpy(normal(*shape, dtype="float64", seed=seed))


def ported(value):
    """`value` with its PyTorch tensors turned into singe's. One that appears twice stays one tensor."""
    seen = {}

    def port(value):
        if isinstance(value, torch.Tensor):
            return seen.setdefault(id(value), tensor(value))
        if isinstance(value, dict):
            return {key: port(item) for key, item in value.items()}
        return type(value)(map(port, value)) if isinstance(value, (tuple, list)) else value

    return port(value)


def leaves(value):
    if isinstance(value, (tuple, list)):
        return [leaf for item in value for leaf in leaves(item)]
    return [] if value is None else [value]


def agree(ours, theirs):
    for actual, expected in zip(leaves(ours), leaves(theirs), strict=True):
        check(actual, expected, rtol=1e-8, atol=1e-10)


def twins(build):
    """The modules that `build(nn)` makes in each library, with the same weights and keys."""
    torch.manual_seed(0)
    ours, theirs = build(nn).double(), build(torch.nn).double()
    with torch.no_grad():
        for x in theirs.parameters():  # so that no zero bias or copied layer hides a mix-up
            x += 0.1 * torch.randn_like(x)
    assert list(ours.state_dict()) == list(theirs.state_dict())
    ours.load_state_dict(ported(dict(theirs.state_dict())))
    return ours, theirs


def _descend(library, convert, module, outputs):
    floats = [y for y in leaves(outputs) if y.requires_grad]
    targets = [convert(doubles(*y.shape, seed=1)) for y in floats]
    module.zero_grad()
    sum(((y - target) ** 2).mean() for y, target in zip(floats, targets, strict=True)).backward()
    with library.no_grad():
        for x in module.parameters():
            x -= RATE * x.grad


def compare(build, *args, **kwargs):
    """The same outputs at each step of gradient descent, then the same state and the same outputs in evaluation."""
    ours, theirs = twins(build)
    our_args, our_kwargs = ported((args, kwargs))
    first = [x.detach().numpy().copy() for x in theirs.parameters()]
    for _ in range(STEPS if first else 1):
        actual, expected = ours(*our_args, **our_kwargs), theirs(*args, **kwargs)
        agree(actual, expected)
        if first:
            _descend(sg, tensor, ours, actual)
            _descend(torch, lambda x: x, theirs, expected)
    assert not first or any((x.detach().numpy() != y).any() for x, y in zip(theirs.parameters(), first, strict=True))
    agree(list(ours.state_dict().values()), list(theirs.state_dict().values()))
    with sg.no_grad():
        agree(ours.eval()(*our_args, **our_kwargs), theirs.eval()(*args, **kwargs))
