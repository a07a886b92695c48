"""`grad`, `value_and_grad`, `Function` and `checkpoint`, against PyTorch and calculus."""

import gc
import math
from collections import OrderedDict, namedtuple

import numpy as np
import pytest
import torch

import singe as sg
from singe import nn
from singe.autograd import Function, checkpoint, gradients

from .oracles import array, check, normal, tensor
from .test_autograd_engine import agree, live_storages

pytestmark = pytest.mark.usefixtures("backend")

Pair = namedtuple("Pair", "weight bias")


def test_gradients_have_the_form_of_their_arguments():
    def loss(parameters, x, scale=1):
        first, (second, _unused) = parameters["first"], parameters["rest"]
        return ((x @ first.weight + first.bias).tanh() * second).sum() * scale

    def arguments(convert):
        weight, bias, second, unused, x = (convert(normal(*shape)) for shape in [(3, 2), (2,), (1, 2), (5,), (4, 3)])
        return OrderedDict(rest=[second, unused], first=Pair(weight, bias)), x

    (tree, by_x), value = torch.func.grad_and_value(loss, (0, 1))(*arguments(torch.tensor), scale=3)
    ours, (our_tree, our_x) = sg.value_and_grad(loss, (0, -1))(*arguments(tensor), scale=3)
    assert (type(our_tree), list(our_tree), type(our_tree["first"])) == (OrderedDict, ["rest", "first"], Pair)
    actual = [ours, our_x, *our_tree["first"], *our_tree["rest"]]
    for x, expected in zip(actual, [value, by_x, *tree["first"], *tree["rest"]], strict=True):
        check(x, expected, rtol=1e-5, atol=1e-5)
        assert not x.requires_grad


def test_aux_is_passed_through_without_history():
    g, aux = sg.grad(lambda x: ((x * x).sum(), {"twice": x * 2, "name": "a"}), has_aux=True)(sg.asarray([3.0]))
    assert (g.tolist(), aux["twice"].tolist(), aux["twice"].requires_grad, aux["name"]) == ([6], [6], False, "a")


def test_derivatives_of_any_order():
    function, x = sg.sin, sg.asarray(0.7, dtype=sg.float64)
    for order in range(1, 5):
        function = sg.grad(function)
        assert function(x).item() == pytest.approx(math.sin(0.7 + order * math.pi / 2), rel=1e-12)
        assert not function(x).requires_grad
    assert sg.grad(sg.grad(lambda x: 2 * x))(1.0).item() == 0


def test_nested_derivatives_keep_their_variables_apart():
    assert sg.grad(lambda x: x * sg.grad(lambda y: x + y)(x))(3.0).item() == 1
    assert sg.grad(lambda x: sg.grad(lambda y: x * y * y)(2.0))(3.0).item() == 4
    x = sg.asarray(3.0)
    assert [g.item() for g in sg.grad(lambda a, b: a * b * b, (0, 1))(x, x)] == [9, 18]


def test_backward_reaches_through_a_gradient():
    w = sg.asarray([2.0]).requires_grad_()
    slope = sg.grad(lambda x: (w * w * x).sum())
    slope(sg.ones(1)).sum().backward()
    assert w.grad.tolist() == [4]
    with sg.no_grad():
        assert (slope(w).tolist(), slope(w).requires_grad) == ([4], False)


def test_grad_leaves_its_arguments_alone():
    plain, tracked = sg.ones(2), sg.ones(2).requires_grad_()
    assert sg.grad(lambda x: x.mul_(3).sum())(tracked).tolist() == [3, 3]
    assert sg.grad(sg.sum)(plain).tolist() == [1, 1]
    assert (plain.requires_grad, tracked.grad, tracked.tolist()) == (False, None, [1, 1])


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: sg.grad(sg.exp)(x), ValueError, r"single number, not shape \(2,\)"),
        (lambda x: sg.grad(sg.argmax)(x), TypeError, "not int64"),
        (lambda x: sg.grad(lambda x: 1.0)(x), TypeError, "not float"),
        (lambda x: sg.grad(sg.sum)(sg.arange(2)), TypeError, "not int64"),
        (lambda x: sg.grad(sg.sum)({"a": "text"}), TypeError, "not str"),
        (lambda x: sg.grad(sg.sum, 1)(x), IndexError, "out of range for 1 positional"),
        (lambda x: sg.grad(sg.sum, (0, -1))(x), ValueError, "twice"),
        (lambda x: sg.grad(sg.sum, "x"), TypeError, "argnums"),
        (lambda x: sg.grad(x), TypeError, "expected a function"),
        (lambda x: sg.grad(sg.sum, has_aux=True)(x), TypeError, "pair"),
    ],
)
def test_misuse_of_grad_is_named(call, error, message):
    with pytest.raises(error, match="grad: .*" + message):
        call(sg.ones(2))


def custom(forward, backward, xp=sg):
    members = {"forward": staticmethod(forward), "backward": staticmethod(backward)}
    return type("Custom", (xp.autograd.Function,), members).apply


def test_a_function_with_several_arguments_and_results():
    def program(xp, a, b):
        def forward(ctx, a, scale, b):
            y, largest, signs = xp.exp(a * b) * scale, a.argmax(), xp.sign(a)
            ctx.save_for_backward(a, None, b, y)
            ctx.mark_non_differentiable(signs)
            ctx.scale = scale
            return y, "label", a * scale, largest, signs, b * 2

        def backward(ctx, g, label, h, largest, signs, unused):
            a, nothing, b, y = ctx.saved_tensors
            assert (ctx.needs_input_grad, label, nothing) == ((True, False, True), None, None)
            return g * y * b + h * ctx.scale, None, g * y * a + unused

        y, label, z, largest, signs, _ = custom(forward, backward, xp)(a, 0.5, b)
        assert (label, largest.requires_grad, signs.requires_grad) == ("label", False, False)
        return y * z * signs

    agree(program, (2, 3), (3,))


def test_a_function_may_return_its_input_and_change_its_gradient_in_place():
    reverse = custom(lambda ctx, x: x, lambda ctx, g: g.mul_(-1))
    a, b = sg.ones(2).requires_grad_(), sg.ones(2).requires_grad_()
    (b * 1 + reverse(a).mul_(1) + b * 1).backward(sg.asarray([1.0, 2.0]))
    assert (a.grad.tolist(), b.grad.tolist(), a.is_leaf) == ([-1, -2], [2, 4], True)
    assert not reverse(sg.ones(2)).requires_grad


def test_a_grad_is_not_the_tensor_that_backward_returned():
    constant, x = sg.ones(2), sg.ones(2).requires_grad_()
    for _ in range(2):
        custom(lambda ctx, x: x.sum(), lambda ctx, g: constant)(x).backward()
    assert (x.grad.tolist(), constant.tolist()) == ([2, 2], [1, 1])


class Exp(Function):
    """Keeps its result as an attribute, without `save_for_backward`."""

    @staticmethod
    def forward(ctx, x):
        ctx.result = sg.exp(x)
        return ctx.result

    @staticmethod
    def backward(ctx, g):
        return g * ctx.result


def test_tensors_left_as_attributes_keep_their_history():
    assert sg.grad(sg.grad(Exp.apply))(1.0).item() == pytest.approx(math.e)


@pytest.mark.parametrize(
    "function", [Exp.apply, custom(lambda ctx, x: ctx.save_for_backward(x) or x * 2, lambda ctx, g: g * 2)]
)
def test_what_a_function_saves_is_guarded_and_freed(function):
    x = sg.ones(()).requires_grad_()
    y = function(x)
    y.backward()
    with pytest.raises(RuntimeError, match="freed by an earlier backward"):
        y.backward()
    y = function(x)
    x.detach().zero_(), y.detach().zero_()
    with pytest.raises(RuntimeError, match="changed in place"):
        y.backward()


def test_a_saved_intermediate_gives_no_wrong_second_derivative():
    sine = custom(lambda ctx, x: ctx.save_for_backward(sg.cos(x)) or sg.sin(x), lambda ctx, g: g * ctx.saved_tensors[0])
    assert sg.grad(sine)(0.5).item() == pytest.approx(math.cos(0.5))
    with pytest.raises(RuntimeError, match="neither an input nor an output"):
        sg.grad(sg.grad(sine))(0.5)


@pytest.mark.parametrize(
    ("forward", "backward", "error", "message"),
    [
        (lambda ctx, x: x.mul_(2), None, RuntimeError, "Custom: forward changed an input"),
        (lambda ctx, x: ctx.save_for_backward(2), None, TypeError, "expected tensors, not int"),
        (lambda ctx, x: x * 2, lambda ctx, g: (g, g), RuntimeError, "2 gradients for 1 arguments"),
        (lambda ctx, x: x * 2, lambda ctx, g: g.T, RuntimeError, r"has shape \(3, 2\), and its argument \(2, 3\)"),
        (lambda ctx, x: x * 2, lambda ctx, g: 2.0, TypeError, "not float"),
        (lambda ctx, x: x * 2, Function.backward, NotImplementedError, "must define backward"),
    ],
)
def test_a_faulty_function_is_named(forward, backward, error, message):
    with pytest.raises(error, match=message):
        custom(forward, backward)(sg.ones((2, 3)).requires_grad_() * 1).sum().backward()


def directly(function, *args, **kwargs):
    return function(*args, **kwargs)


def test_checkpoints_nest_and_differentiate_twice():
    def program(xp, x, w):
        call = checkpoint if xp is sg else directly

        def block(inputs, power):
            y = call(lambda y: xp.sin(y @ w), xp.tanh(inputs["x"])) * 1
            y[0] += w[1]
            return {"y": y**power, "unused": xp.exp(y)}

        return call(block, {"x": x}, power=2)["y"]

    agree(program, (3, 2), (2, 2))


def test_a_checkpointed_function_may_take_gradients_itself():
    x = sg.asarray(0.5).requires_grad_()
    checkpoint(lambda x: sg.grad(sg.sin)(x) * x, x).backward()
    assert x.grad.item() == pytest.approx(math.cos(0.5) - 0.5 * math.sin(0.5))


@pytest.mark.parametrize("through_backward", [True, False])
def test_a_checkpoint_repeats_random_draws_and_reaches_closed_over_parameters(through_backward):
    def outcome(call):
        sg.manual_seed(0)
        own = sg.random.Generator().manual_seed(1)
        model = nn.Sequential(nn.Linear(4, 8), nn.Dropout(0.5), nn.Tanh(), nn.Linear(8, 8))

        def noisy(x):
            return call(nn.Dropout(0.5), model(x)) * sg.rand(8, generator=own) * sg.rand(8)

        loss, parameters = call(noisy, sg.ones((2, 4))).sum() * sg.rand(()), list(model.parameters())
        grads = loss.backward() or [p.grad for p in parameters] if through_backward else gradients(loss, parameters)
        return [*grads, sg.rand(2), sg.rand(2, generator=own)]

    for actual, expected in zip(outcome(checkpoint), outcome(directly), strict=True):
        assert np.any(array(expected))
        check(actual, array(expected), rtol=1e-5, atol=1e-6)


def test_a_checkpoint_holds_no_activations_and_recomputes_once_for_each_backward():
    calls = []

    def chain(y):
        calls.append(None)
        for _ in range(40):
            y = sg.sin(y)
        return y.sum()

    x = sg.ones(3).requires_grad_()
    expected = 2 * array(sg.grad(chain)(x))
    gc.collect()
    before = live_storages()
    loss = checkpoint(chain, x)
    assert live_storages() - before < 5
    loss.backward(retain_graph=True)
    loss.backward()
    check(x.grad, expected)
    assert len(calls) == 4
    with pytest.raises(RuntimeError, match="freed by an earlier backward"):
        loss.backward()


@pytest.mark.parametrize("changed", ["argument", "weight", "bias", "mode"])
def test_a_checkpoint_that_cannot_be_repeated_is_an_error(changed):
    model, x = nn.Sequential(nn.Linear(2, 2), nn.Dropout(0.5), nn.Tanh()), sg.ones((1, 2))
    loss = checkpoint(lambda x: model(x * 2), x).sum()
    if changed == "mode":
        model.eval()
    else:
        getattr(model[0], changed, x).detach().add_(1)
    with pytest.raises(RuntimeError, match=r"checkpoint: .*changed in place"):
        loss.backward()


def test_a_checkpoint_copies_arguments_that_numpy_can_change():
    values, w = np.float32([1, 2]), sg.ones(2).requires_grad_()
    loss = checkpoint(lambda x: (w * (x * 2)).sum(), sg.from_numpy(values))
    values[:] = 0
    loss.backward()
    assert w.grad.tolist() == [2, 4]


@pytest.mark.parametrize("change", ["through NumPy", "unrecorded"])
def test_a_checkpoint_notices_any_change_in_what_it_closes_over(change):
    x, scale = sg.ones(3).requires_grad_(), sg.full((3,), 2.0)
    outside = scale.numpy() if change == "through NumPy" else scale
    y = sg.autograd.checkpoint(lambda x: (x * (scale + 1)).sum(), x)
    outside[1] = 5
    with pytest.raises(RuntimeError, match="something it uses has changed"):
        y.backward()


@pytest.mark.parametrize("library", [sg, torch])
def test_set_grad_enabled_is_a_call_a_block_and_a_decorator(library):
    with library.enable_grad():
        library.set_grad_enabled(False)
        assert not library.is_grad_enabled()
        with library.set_grad_enabled(True):
            assert library.is_grad_enabled()
        decorated = library.set_grad_enabled(True)(lambda: library.is_grad_enabled())
        assert (library.is_grad_enabled(), decorated(), library.is_grad_enabled()) == (False, True, False)
