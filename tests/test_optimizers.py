"""Optimizers, schedules and gradient clipping against PyTorch."""

import copy
import inspect
import math

import pytest
import torch

import singe as sg
from singe import optim
from singe.nn import utils
from tests.images import doubles
from tests.oracles import check, tensor
from tests.twins import STEPS, ported

pytestmark = pytest.mark.usefixtures("backend")

OPTIMIZERS = [
    ("SGD", {}),
    ("SGD", {"momentum": 0.9, "dampening": 0.3, "weight_decay": 0.1, "maximize": True}),
    ("SGD", {"momentum": 0.9, "nesterov": True}),
    ("Adam", {}),
    ("Adam", {"betas": (0.5, 0.6), "eps": 0.01, "weight_decay": 0.1, "amsgrad": True, "maximize": True}),
    ("AdamW", {}),
    ("AdamW", {"weight_decay": 0.5, "amsgrad": True, "betas": (0.0, 0.5)}),
    ("RMSprop", {}),
    ("RMSprop", {"alpha": 0.8, "momentum": 0.5, "centered": True, "weight_decay": 0.1, "maximize": True}),
    ("RMSprop", {"momentum": 0.5}),
    ("Adagrad", {}),
    ("Adagrad", {"lr_decay": 0.1, "weight_decay": 0.1, "initial_accumulator_value": 0.5, "maximize": True}),
]
SHAPES = [(3, 7), (19,), (), (0, 2)]


def our_parameters(dtype="float64"):
    return [tensor(doubles(*shape).astype(dtype), "transposed").detach().requires_grad_() for shape in SHAPES]


def their_parameters():
    return [torch.tensor(doubles(*shape), requires_grad=True) for shape in SHAPES]


def grouped(library, name, options, parameters):
    return getattr(library, name)([{"params": parameters[:2]}, {"params": parameters[2:], "lr": 0.05}], **options)


def descend(optimizer, convert, steps):
    """The second parameter sits out some steps, so that its count falls behind."""
    parameters = [p for group in optimizer.param_groups for p in group["params"]]
    for step in steps:
        optimizer.zero_grad()
        active = parameters[:1] + parameters[2:] if step % 3 == 0 else parameters
        sum(((p - convert(doubles(*p.shape, seed=step + 1)).to(p.dtype)) ** 2).sum() for p in active).backward()
        optimizer.step()
    return parameters


@pytest.mark.parametrize(("name", "options"), OPTIMIZERS)
def test_twenty_steps_and_the_state_they_leave(name, options):
    theirs = grouped(torch.optim, name, options, their_parameters())
    expected = descend(theirs, torch.tensor, range(STEPS))
    for dtype, tolerance in (("float32", 1e-5), ("float64", 1e-11)):
        ours = grouped(optim, name, options, our_parameters(dtype))
        for a, e in zip(descend(ours, tensor, range(STEPS)), expected, strict=True):
            check(a, e, rtol=tolerance, atol=tolerance, dtype=dtype)
    state, their_state = ours.state_dict(), theirs.state_dict()
    assert state["param_groups"] == their_state["param_groups"]
    assert state["state"].keys() == their_state["state"].keys()
    for index, buffers in their_state["state"].items():
        assert state["state"][index].pop("step", 0) == buffers.get("step", 0)
        assert state["state"][index].keys() == buffers.keys() - {"step"}
        for key, buffer in state["state"][index].items():
            check(buffer, buffers[key], rtol=1e-11, atol=1e-11)


@pytest.mark.parametrize(("name", "options"), OPTIMIZERS)
def test_carrying_on_from_the_state_of_pytorch(name, options):
    theirs = grouped(torch.optim, name, options, their_parameters())
    ours = grouped(optim, name, {}, [tensor(p).requires_grad_() for p in descend(theirs, torch.tensor, range(3))])
    ours.load_state_dict(ported(theirs.state_dict()))
    for a, e in zip(descend(ours, tensor, range(3, 6)), descend(theirs, torch.tensor, range(3, 6)), strict=True):
        check(a, e, rtol=1e-11, atol=1e-11)


def test_signatures_are_those_of_pytorch():
    def parameters(kind):
        return [(p.name, p.default, p.kind) for p in inspect.signature(kind).parameters.values()]

    for name, _ in OPTIMIZERS:
        assert parameters(getattr(optim, name)) == parameters(getattr(torch.optim, name))
    for name in optim.lr_scheduler.__all__:
        assert parameters(getattr(optim.lr_scheduler, name)) == parameters(getattr(torch.optim.lr_scheduler, name))


@pytest.mark.parametrize("dtype", [sg.float16, sg.bfloat16])
def test_small_gradients_of_half_parameters_do_not_vanish(dtype):
    p = sg.ones(3, dtype=dtype, requires_grad=True)
    optimizer = optim.Adam([p], lr=0.125)
    for _ in range(2):
        p.grad = sg.asarray([1e-4, -1e-4, 0], dtype=dtype)
        optimizer.step()
        optimizer.load_state_dict(optimizer.state_dict())
    assert p.tolist() == [0.75, 1.25, 1]
    assert optimizer.state[p]["exp_avg_sq"].dtype is sg.float32


def test_closures_zeroed_gradients_and_late_groups():
    p, q = sg.ones(2, requires_grad=True), sg.ones(2, requires_grad=True)
    optimizer = optim.SGD([("p", p)], lr=sg.asarray(0.25))
    optimizer.add_param_group({"params": q, "lr": 1})

    def closure():
        loss = (p * p + q).sum()
        loss.backward()
        return loss

    with sg.no_grad():
        assert optimizer.step(closure).item() == 4
    assert (p.tolist(), q.tolist()) == ([0.5, 0.5], [0, 0])
    optimizer.zero_grad(set_to_none=False)
    assert p.grad.tolist() == [0, 0]
    assert optimizer.param_groups[0]["param_names"] == ["p"]


def test_a_step_is_a_write_that_autograd_notices():
    p = sg.ones(2, requires_grad=True)
    stale, p.grad = (p * p).sum(), sg.ones(2)
    optim.SGD([p]).step()
    with pytest.raises(RuntimeError, match="changed in place"):
        stale.backward()


def test_copies_and_loaded_states_share_no_memory():
    first = grouped(optim, "Adam", {}, our_parameters())
    descend(first, tensor, range(2))
    second, third = copy.deepcopy(first), copy.deepcopy(first)
    third.load_state_dict(first.state_dict())
    results = [[p.tolist() for p in descend(each, tensor, range(2, 4))] for each in (first, second, third)]
    assert results[0] == results[1] == results[2]


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda state: state.pop("state"), "must be a dict with"),
        (lambda state: state["param_groups"].pop(), "saved groups have"),
        (lambda state: state["param_groups"][1].pop("betas"), "not the state of Adam"),
        (lambda state: state["param_groups"][1].update(eps=-1), "eps must be zero or more"),
        (lambda state: state["state"][2].pop("exp_avg"), "lacks"),
        (lambda state: state["state"][2].update(exp_avg=sg.zeros(5)), "exp_avg is float64 of shape"),
        (lambda state: state["state"][2].update(step=-1), "step must be a count"),
        (lambda state: state["state"].update({9: {}}), "belong to no parameter"),
    ],
)
def test_a_failed_load_changes_nothing(damage, words):
    source, target = grouped(optim, "Adam", {"lr": 1}, our_parameters()), grouped(optim, "Adam", {}, our_parameters())
    descend(source, tensor, range(2))
    state, before = source.state_dict(), target.state_dict()
    damage(state)
    with pytest.raises(ValueError, match=words):
        target.load_state_dict(state)
    assert target.state_dict() == before


def warm_up_then_decay(L, o):
    return L.SequentialLR(o, [L.LinearLR(o, 0.1, total_iters=4), L.CosineAnnealingLR(o, 9), L.StepLR(o, 2)], [4, 13])


SCHEDULES = [
    lambda L, o, **k: L.StepLR(o, 3, 0.5, **k),
    lambda L, o, **k: L.MultiStepLR(o, [0, 4, 4, 9], 0.5, **k),
    lambda L, o, **k: L.ExponentialLR(o, 0.9, **k),
    lambda L, o, **k: L.ConstantLR(o, **k),
    lambda L, o, **k: L.LinearLR(o, **k),
    lambda L, o, **k: L.LinearLR(o, 1.0, 0.0, 12, **k),
    lambda L, o, **k: L.CosineAnnealingLR(o, 6, 1e-4, **k),
    lambda L, o, **k: L.LambdaLR(o, [lambda epoch: 1 / (1 + epoch), lambda epoch: epoch], **k),
    lambda L, o, **k: L.OneCycleLR(o, [0.1, 0.5], 100, pct_start=0.05, **k),
    lambda L, o: L.OneCycleLR(o, 0.1, None, 10, 10, 0.045, "linear", False, three_phase=True),
    warm_up_then_decay,
    lambda L, o: L.SequentialLR(o, [L.ConstantLR(o), L.ExponentialLR(o, 0.5)], [0]),
]


def scheduled(library, *makers):
    optimizer = grouped(library, "SGD", {}, our_parameters() if library is optim else their_parameters())
    return optimizer, *[make(library.lr_scheduler, optimizer) for make in makers]


def rates(optimizer, *schedules, steps=STEPS):
    found = []
    for _ in range(steps):
        found += [group["lr"] for group in optimizer.param_groups] + schedules[-1].get_last_lr()
        optimizer.step()
        for schedule in schedules:
            schedule.step()
    return found


def near(expected):
    return pytest.approx(expected, rel=1e-9, abs=1e-15)


@pytest.mark.parametrize("makers", [[make] for make in SCHEDULES] + [SCHEDULES[2:5]])
def test_schedules_alone_and_together(makers):
    assert rates(*scheduled(optim, *makers)) == near(rates(*scheduled(torch.optim, *makers)))


@pytest.mark.parametrize("make", SCHEDULES)
def test_a_schedule_carries_on_from_the_state_of_pytorch(make):
    ours, theirs = scheduled(optim, make), scheduled(torch.optim, make)
    rates(*theirs, steps=7)
    for own, other in zip(ours, theirs, strict=True):
        assert own.state_dict().keys() <= other.state_dict().keys()
        own.load_state_dict(other.state_dict())
    assert rates(*ours) == near(rates(*theirs))


@pytest.mark.parametrize("make", SCHEDULES[:9])
def test_resuming_by_last_epoch(make):
    def resumed(library):
        optimizer, schedule = scheduled(library, make)
        rates(optimizer, schedule, steps=2)
        return rates(optimizer, make(library.lr_scheduler, optimizer, last_epoch=1), steps=8)

    assert resumed(optim) == near(resumed(torch.optim))


@pytest.mark.parametrize(("name", "key"), [("SGD", "momentum"), ("Adam", "betas")])
def test_one_cycle_moves_the_momentum_and_ends(name, key):
    def momenta(library, parameters):
        optimizer, found = grouped(library, name, {}, parameters), []
        schedule = library.lr_scheduler.OneCycleLR(optimizer, 0.1, 10, max_momentum=[0.9, 0.99])
        for _ in range(10):
            optimizer.step()
            schedule.step()
            found += [group[key] for group in optimizer.param_groups]
        with pytest.raises(ValueError, match="11 times"):
            schedule.step()
        return found

    assert momenta(optim, our_parameters()) == list(map(near, momenta(torch.optim, their_parameters())))


@pytest.mark.parametrize(
    "settings",
    [{}, {"mode": "max", "cooldown": 2, "threshold": 0.2}, {"threshold_mode": "abs", "min_lr": [1e-4, 0], "eps": 1e-5}],
)
def test_reducing_on_a_plateau(settings):
    ours, theirs = [
        scheduled(library, lambda L, o: L.ReduceLROnPlateau(o, factor=0.5, patience=1, **settings))[1]
        for library in (optim, torch.optim)
    ]
    for metric in [float("nan"), *doubles(40).tolist()]:
        ours.step(sg.asarray(metric, dtype=sg.float64))
        theirs.step(metric)
        assert ours.state_dict().items() <= theirs.state_dict().items()
    ours.load_state_dict(theirs.state_dict())
    assert [group["lr"] for group in ours.optimizer.param_groups] == theirs.get_last_lr()


def test_a_schedule_refuses_the_state_of_another():
    _, schedule = scheduled(optim, warm_up_then_decay)
    before, state = copy.deepcopy(schedule.state_dict()), schedule.state_dict()
    state["last_epoch"] = state["_schedulers"][0]["last_epoch"] = 3
    state["_schedulers"][2] = state["_schedulers"][1]
    with pytest.raises(ValueError, match="not the state of StepLR"):
        schedule.load_state_dict(state)
    assert schedule.state_dict() == before


@pytest.mark.parametrize(
    ("name", "arguments"),
    [("clip_grad_norm_", (limit, p)) for limit in (0.5, 100) for p in (2, 1, 3, "inf")]
    + [("clip_grad_value_", (0.5,))],
)
def test_clipping(name, arguments):
    ours, theirs = our_parameters()[:3], their_parameters()[:3]
    for p, twin in zip(ours[1:], theirs[1:], strict=True):
        p.grad, twin.grad = tensor(doubles(*p.shape, seed=1)), torch.tensor(doubles(*p.shape, seed=1))
    norm, expected = getattr(utils, name)(iter(ours), *arguments), getattr(torch.nn.utils, name)(theirs, *arguments)
    if expected is not None:
        check(norm, expected)
    for p, twin in zip(ours[1:], theirs[1:], strict=True):
        check(p.grad, twin.grad)


def test_clipping_half_and_nonfinite_gradients():
    p = sg.zeros(4, dtype=sg.float16, requires_grad=True)
    assert utils.clip_grad_norm_(p, 1).item() == 0
    p.grad = sg.full(4, 60000, dtype=sg.float16)
    assert utils.clip_grad_norm_([p, p], 1).item() == 120000
    assert p.grad.tolist() == [0.5] * 4
    p.grad[0] = math.inf
    with pytest.raises(RuntimeError, match="is inf"):
        utils.clip_grad_norm_(p, 1, error_if_nonfinite=True)
    assert p.grad.tolist()[1:] == [0.5] * 3


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda p: optim.SGD([]), ValueError, "no parameters"),
        (lambda p: optim.SGD(p), TypeError, "not one tensor"),
        (lambda p: optim.SGD({p}), TypeError, "no order"),
        (lambda p: optim.SGD([1.0]), TypeError, "must be a tensor"),
        (lambda p: optim.SGD([p * 2]), ValueError, "not a leaf"),
        (lambda p: optim.SGD([{"params": [p]}, {"params": [p]}]), ValueError, "more than once"),
        (lambda p: optim.SGD([p], nesterov=True), ValueError, "needs a momentum"),
        (lambda p: optim.Adam([{"params": [p], "lr": math.nan}]), ValueError, "Adam: lr must be zero or more"),
        (lambda p: optim.Adam([p], betas=(0.9, 1)), ValueError, "betas"),
        (lambda p: optim.Adam([p], differentiable=True), NotImplementedError, "differentiated"),
        (lambda p: optim.lr_scheduler.StepLR(optim.SGD([p]), 0), ValueError, "step_size must be at least 1"),
        (lambda p: optim.lr_scheduler.LinearLR(optim.SGD([p]), 0), ValueError, "start_factor"),
        (lambda p: optim.lr_scheduler.StepLR(optim.SGD([p]), 1, last_epoch=3), KeyError, "initial_lr"),
        (lambda p: utils.clip_grad_norm_(p, -1), ValueError, "max_norm cannot be negative"),
    ],
)
def test_bad_input(call, error, words):
    with pytest.raises(error, match=words):
        call(sg.ones(2, requires_grad=True))
