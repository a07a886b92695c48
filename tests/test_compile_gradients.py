"""Training with `compile`: whole steps, their parts, and `backward` through a compiled call."""

import numpy as np
import pytest
import torch

import singe as sg
from singe import nn, optim
from tests.oracles import check, normal, tensor
from tests.test_compile import close, data, network

pytestmark = [pytest.mark.usefixtures("backend"), pytest.mark.filterwarnings("error::RuntimeWarning")]


@pytest.mark.parametrize(
    ("name", "options"), [("SGD", {"momentum": 0.9}), ("Adam", {}), ("AdamW", {"weight_decay": 0.1}), ("RMSprop", {})]
)
def test_a_training_step_follows_pytorch_through_a_schedule(name, options):
    def train(lib, nn, optim, wrap, lift):
        model = nn.Sequential(nn.Linear(6, 8), nn.LayerNorm(8), nn.Tanh(), nn.Linear(8, 3))
        model.load_state_dict({key: lift(normal(*x.shape)) for key, x in model.state_dict().items()})
        optimizer = getattr(optim, name)(model.parameters(), lr=0.01, **options)
        schedule = optim.lr_scheduler.CosineAnnealingLR(optimizer, 10)

        @wrap
        def step(x, labels):
            optimizer.zero_grad()
            loss = nn.functional.cross_entropy(model(x), labels)
            loss.backward()
            nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            optimizer.step()
            return loss

        losses = []
        for turn in range(10):
            losses.append(step(lift(normal(5, 6, seed=turn)), lift(np.arange(5) % 3)).item())
            schedule.step()
        return losses, model, optimizer, step

    losses, model, optimizer, step = train(sg, nn, optim, sg.compile, tensor)
    expected, theirs, _, _ = train(torch, torch.nn, torch.optim, lambda f: f, torch.from_numpy)
    assert losses == pytest.approx(expected, rel=1e-4)
    check(model[0].weight.detach(), theirs[0].weight, atol=1e-5)
    check(model[0].weight.grad, theirs[0].weight.grad, atol=1e-5)
    assert step.captures <= 3 and optimizer.state[model[0].bias].get("step", 10) == 10


@pytest.mark.parametrize("clip", ["clip_grad_norm_", "clip_grad_value_"])
def test_a_clipped_gradient_fuses_with_what_reads_it(clip):
    def squashed(nn, x):
        w = x.detach().requires_grad_()
        (w * w).sum().backward()
        getattr(nn.utils, clip)(w, 0.5)
        return w.grad.sigmoid()

    x = normal(3, 61)
    check(sg.compile(lambda x: squashed(nn, x))(tensor(x)), squashed(torch.nn, torch.from_numpy(x)))


def test_an_optimizer_compiled_alone_sees_new_gradients():
    w = sg.ones(2, requires_grad=True)
    step = sg.compile(optim.SGD([w], lr=1.0).step)
    step()
    for _ in range(5):
        w.grad = sg.ones(2)
        step()
    assert w.tolist() == [-4, -4]


def test_backward_passes_through_a_compiled_call():
    model, twin = network().eval(), network().eval()
    fast = sg.compile(model)
    for turn in range(3):
        x = data(4, 6, seed=turn)
        fast(x), fast(x).square().sum().backward(), twin(x).square().sum().backward()
        close(model[0].weight.grad, twin[0].weight.grad)


def test_backward_refuses_once_the_weights_have_changed():
    layer = nn.Linear(3, 3)
    y = sg.compile(layer)(data(3))
    layer.weight.data.mul_(2)
    with pytest.raises(RuntimeError, match="has been changed"):
        y.sum().backward()


def test_grad_compiles():
    slope = sg.compile(sg.grad(lambda x: (x * x * x).sum()))
    for seed in range(2):
        check(slope(data(4, seed=seed)), 3 * normal(4, seed=seed) ** 2)


def test_an_argument_with_a_history_may_be_written_to():
    w, f = sg.ones(2, requires_grad=True), sg.compile(lambda x: x.mul_(3) * 2)
    f(w * 1).sum().backward()
    assert w.grad.tolist() == [6, 6]
    with pytest.raises(RuntimeError, match="in place to a leaf"):
        f(w)


def test_accumulation_averaging_and_a_restored_optimizer_follow_eager():
    def train(wrap):
        model, average = network(), network()
        optimizer = optim.Adam(model.parameters(), 0.01)
        accumulate = wrap(lambda x: model(x).square().mean().backward())

        @wrap
        def update():
            optimizer.step(), optimizer.zero_grad()
            with sg.no_grad():
                for mean, weight in zip(average.parameters(), model.parameters()):
                    mean.lerp_(weight, 0.5)

        for turn in range(5):
            accumulate(data(4, 6, seed=turn)), accumulate(data(4, 6, seed=turn + 9)), update()
            if turn == 2:
                optimizer.load_state_dict(optimizer.state_dict())
                optimizer.param_groups[0]["lr"] = 0.1
        return average[4].weight, model[1].running_var

    for ours, theirs in zip(train(sg.compile), train(lambda f: f)):
        close(ours, theirs)


def test_a_step_may_count_its_calls_and_move_its_schedule():
    def stepper():
        w, calls = sg.ones(2, requires_grad=True), [0]
        optimizer = optim.SGD([w], 0.1)
        schedule = optim.lr_scheduler.StepLR(optimizer, 3, 0.5)

        def step(x):
            (w * x).square().sum().backward()
            calls[0] += 1
            if calls[0] % 2 == 0:
                optimizer.step(), optimizer.zero_grad(), schedule.step()
            return w.detach() * 1

        return step

    fast, eager = sg.compile(stepper()), stepper()
    for turn in range(30):
        close(fast(data(2, seed=turn)), eager(data(2, seed=turn)))
    assert fast.captures <= 6


def test_a_compiled_module_is_a_module():
    inner = sg.compile(network())
    outer = nn.Sequential(inner, nn.Tanh())
    assert list(outer.state_dict()) == ["0." + key for key in inner.state_dict()]
    outer(data(4, 6)).sum().backward()
    assert all(x.grad is not None for x in outer.parameters())
    assert not outer.eval()[0].training and inner.train() is inner
    inner.label = "ours"
    assert inner.__wrapped__.label == "ours"


def test_backward_uses_the_settings_that_the_call_had():
    model, twin = network().eval(), network().eval()
    y = sg.compile(model)(data(4, 6))
    model.train()
    y.sum().backward(), twin(data(4, 6)).sum().backward()
    close(model[0].weight.grad, twin[0].weight.grad)
    assert model[1].training


def test_a_checkpoint_repeats_the_draws_of_a_compiled_function():
    noise, x = sg.compile(lambda: sg.randn(3)), sg.ones(3, requires_grad=True)
    y = sg.autograd.checkpoint(lambda x: x * noise(), x)
    y.sum().backward()
    close(x.grad, y)
