"""The tape and the backward walk, against PyTorch."""

import gc
import threading
import tracemalloc

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import singe as sg
from singe.core.storage import Storage

from .oracles import check, normal, tensor

pytestmark = pytest.mark.usefixtures("backend")


def leaves(*shapes):
    """The same float64 leaves in singe and in PyTorch."""
    values = [normal(*shape, dtype="float64", seed=seed) for seed, shape in enumerate(shapes)]
    return [tensor(x).requires_grad_() for x in values], [torch.tensor(x, requires_grad=True) for x in values]


def agree(program, *shapes):
    """`program(xp, *leaves)` has PyTorch's value, and its first and second derivatives."""

    def derivatives(xp, xs, gradients):
        y = program(xp, *xs)
        # The cubes make every leaf count, to every order.
        first = gradients(xp.sin(y).sum() + sum((x**3).sum() for x in xs), xs, create_graph=True)
        return [y, *first, *gradients(sum((g * g).sum() for g in first), xs)]

    ours, theirs = leaves(*shapes)
    expected = derivatives(torch, theirs, torch.autograd.grad)
    for actual, wanted in zip(derivatives(sg, ours, sg.autograd.gradients), expected):
        check(actual, wanted, rtol=1e-9, atol=1e-10)


def test_shared_and_broadcast_inputs():
    agree(lambda xp, a, b: xp.tanh(a * b + a) @ (a - b).T / (1 + b * b).sum(), (2, 3), (3,))


@pytest.mark.parametrize("whole_first", [False, True])
def test_gradients_of_parts_and_of_the_whole_add_up(whole_first):
    def loss(x, other):
        terms = [sum(row * row for row in x), x.diagonal(), x.T.unfold(0, 1, 2)[0, :, 0], (x + other).T[0]]
        return sum(terms[::-1] if whole_first else terms).sin().sum() + (x + other).sum()

    ours, theirs = leaves((3, 3), (3, 3))
    loss(*ours).backward()
    loss(*theirs).backward()
    for x, expected in zip(ours, theirs):
        check(x.grad, expected.grad, rtol=1e-12)


def test_backward_through_the_rows_makes_one_whole_gradient(monkeypatch):
    x, sizes = sg.ones((50, 7)).requires_grad_(), []
    loss = sum(row.sum() for row in x)
    backend, original = type(x.device.backend()), type(x.device.backend()).allocator
    monkeypatch.setattr(backend, "allocator", lambda self, n: lambda: sizes.append(n) or original(self, n)())
    monkeypatch.setattr(backend, "shortcut", lambda *_: None)  # which would allocate unseen
    with sg.configure():  # drops the plans that hold the original allocators
        loss.backward()
    assert 0 < sum(sizes) < 10 * x.size * 4
    assert sg.all(x.grad == 1)


def test_gradients_accumulate_until_cleared():
    x = sg.asarray([1.0, 2.0]).requires_grad_()
    (x * x).sum().backward()
    (x * 3).backward(sg.asarray([1.0, 10.0]))
    assert x.grad.tolist() == [5, 34]
    x.grad = None
    x.sum().backward()
    assert x.grad.tolist() == [1, 1]


def test_gradients_share_memory_with_nothing():
    a, b, seed = sg.zeros(2).requires_grad_(), sg.zeros(2).requires_grad_(), sg.ones(2)
    (a + b).backward(seed)
    grads = [a.grad, b.grad, *sg.autograd.gradients(a + b, [a, b], seed)]
    for g in grads:
        g.mul_(2)
    assert [g.tolist() for g in grads] == [[2, 2]] * 4
    assert seed.tolist() == [1, 1]


def test_retain_grad_and_detach():
    x = sg.asarray([1.0, 2.0]).requires_grad_()
    kept, dropped = x * 2, x * 3
    kept.retain_grad()
    (kept * dropped.detach() + dropped).sum().backward()
    assert (kept.grad.tolist(), dropped.grad, x.grad.tolist()) == ([3, 6], None, [9, 15])
    assert (x.is_leaf, kept.is_leaf) == (True, False)


def test_a_gradient_has_its_leafs_dtype():
    x = sg.asarray([1.0, 2.0], dtype=sg.float16).requires_grad_()
    (x * sg.asarray([3.0, 4.0], dtype=sg.float64)).sum().backward()
    check(x.grad, np.float16([3, 4]))


def test_no_grad_nests_decorates_and_survives_errors():
    x = sg.ones(1).requires_grad_()
    with sg.no_grad():
        with sg.enable_grad():
            assert (x * 2).requires_grad
        assert not (x * 2).requires_grad
    assert not sg.no_grad()(lambda: x * 2)().requires_grad
    assert not sg.no_grad(lambda: x * 2)().requires_grad
    with pytest.raises(KeyError), sg.no_grad():
        raise KeyError
    assert sg.is_grad_enabled()


def test_no_grad_covers_each_step_of_a_generator_and_nothing_between():
    @sg.no_grad()
    def steps():
        sent = yield sg.is_grad_enabled()
        try:
            yield sent, sg.is_grad_enabled()
        except KeyError:
            yield "caught", sg.is_grad_enabled()
        return "done"

    running = steps()
    assert (next(running), sg.is_grad_enabled()) == (False, True)
    assert running.send(7) == (7, False)
    assert running.throw(KeyError()) == ("caught", False)
    with pytest.raises(StopIteration, match="done"):
        next(running)


def test_no_grad_is_per_thread():
    x, seen = sg.ones(1).requires_grad_(), []
    thread = threading.Thread(target=lambda: seen.append((x * 2).requires_grad))
    with sg.no_grad():
        thread.start()
        thread.join()
        seen.append((x * 2).requires_grad)
    assert seen == [True, False]


@pytest.mark.parametrize("depth", [5_000, pytest.param(100_000, marks=pytest.mark.slow)])
def test_deep_chains_are_walked_and_freed_without_recursion(depth):
    x = sg.ones((), dtype=sg.float64).requires_grad_()
    y, factor = x, sg.asarray(1 + 1 / depth, dtype=sg.float64)
    for _ in range(depth):
        y = y * factor
    y.backward(retain_graph=True)
    del y
    assert x.grad.item() == pytest.approx((1 + 1 / depth) ** depth, rel=1e-9)


def live_storages():
    return sum(issubclass(type(x), Storage) for x in gc.get_objects())


def test_saved_tensors_are_freed_as_the_walk_passes():
    counts = []

    class Count(sg.autograd.Function):
        forward = staticmethod(lambda ctx, x: x * 1)
        backward = staticmethod(lambda ctx, g: counts.append(live_storages()) or g)

    y = Count.apply(sg.ones(3).requires_grad_())
    for _ in range(50):
        y = sg.sin(y)
    gc.collect()
    Count.apply(y).sum().backward()
    assert counts[0] - counts[1] >= 45


def test_a_graph_is_freed_without_the_cycle_collector():
    x = sg.ones(3).requires_grad_()

    def graph():
        y = sg.exp(x)
        y[1:].mul_(x[:2])
        return sg.autograd.checkpoint(sg.sin, y)

    graph()
    gc.collect()
    gc.disable()
    try:
        before, y = live_storages(), graph()
        assert live_storages() > before + 1
        del y
        assert live_storages() == before
    finally:
        gc.enable()


# Adam's bias corrections fill the bounded cache of constants, so its halves must be long enough to do that.
@pytest.mark.parametrize(("name", "steps"), [("SGD", 100), pytest.param("Adam", 10_000, marks=pytest.mark.slow)])
def test_memory_is_flat_over_training(name, steps):
    w, x = sg.ones((2, 2)).requires_grad_(), sg.ones((1, 2))
    optimizer = getattr(sg.optim, name)([w], lr=1e-3)

    def peak_over(count):
        gc.collect()
        tracemalloc.reset_peak()
        for _ in range(count):
            optimizer.zero_grad()
            sg.tanh(x @ w).sum().backward()
            optimizer.step()
        return tracemalloc.get_traced_memory()[1]

    peak_over(2)
    tracemalloc.start()
    try:
        first_half = peak_over(steps // 2)
        assert peak_over(steps // 2) < 1.1 * first_half + 4096
    finally:
        tracemalloc.stop()


_VIEWS = [
    lambda y: y,
    lambda y: y.T,
    lambda y: y.reshape(9)[2:8].reshape(2, 3).T[:2],
    lambda y: y[1:, :2],
    lambda y: y[::2, ::2],
    lambda y: y[1],
    lambda y: y[:, 2],
    lambda y: y[None, 2, 1],
]
_WRITES = [
    lambda view, w: view.add_(w),
    lambda view, w: view.mul_(1.5),
    lambda view, w: view.copy_(w * w),
    lambda view, w: view.zero_(),
    lambda view, w: view.sub_(view.sum() * 0.1),
    lambda view, w: view.__setitem__(0, w),
]


@given(st.lists(st.tuples(st.sampled_from(_VIEWS), st.sampled_from(_WRITES)), min_size=1, max_size=4), st.booleans())
def test_writes_through_views_reach_the_base_and_its_other_views(steps, starts_tracked):
    def program(xp, x, w):
        y = (x if starts_tracked else x.detach()) * 0.5
        early = {take: take(y) for take, _ in steps}
        # PyTorch refuses writes through views older than their base's history, so it takes them afresh.
        view = early.get if xp is sg else lambda take: take(y)
        for take, write in steps:
            write(view(take), w)
        return y * sum(view(take).sum() for take in early) * 0.1

    agree(program, (3, 3), ())


def test_writes_by_index_and_mask():
    def program(xp, x, w):
        y = x * 1
        y[xp.asarray([2, 0])] = w
        y[y > 0.5] *= 2
        return y

    agree(program, (3, 2), (2, 2))


def test_an_in_place_op_may_need_what_it_overwrites():
    (x, w), (a, b) = leaves((2, 2), (2, 2))
    y = x * 1
    y *= w
    y *= y.T
    y.sum().backward()
    ((a * b) * (a * b).T).sum().backward()
    check(x.grad, a.grad)
    check(w.grad, b.grad)


def write_unrecorded(x):
    with sg.no_grad():
        x += 1


@pytest.mark.parametrize(
    "change",
    [
        lambda x: x.add_(1),
        lambda x: x[1:].zero_(),
        lambda x: x.detach().mul_(2),
        lambda x: x.__setitem__(sg.asarray([0]), 5.0),
        lambda x: x.add_(1).detach().numpy(),
        write_unrecorded,
    ],
)
def test_a_saved_tensor_that_changed_is_an_error_and_no_gradient_moves(change):
    x, other = sg.ones(2).requires_grad_(), sg.ones(2).requires_grad_()
    y = x * 1
    loss = sg.sin(y).sum() + other.sum()
    change(y)
    with pytest.raises(RuntimeError, match=r"shape \(2,\) that sin saved has since been changed in place"):
        loss.backward()
    assert x.grad is None and other.grad is None


def test_memory_shared_with_numpy_is_saved_as_it_was():
    values, w = np.float32([1, 2]), sg.ones(2).requires_grad_()
    loss = (w * sg.from_numpy(values)).sum()
    values[:] = 0
    loss.backward()
    assert w.grad.tolist() == [1, 2]


def test_a_saved_tensor_may_go_to_numpy_before_backward():
    x = sg.zeros(2).requires_grad_()
    y = sg.exp(x)
    y.detach().numpy().fill(7)
    y.sum().backward()
    assert x.grad.tolist() == [1, 1]


def view_under_no_grad(y):
    with sg.no_grad():
        return y[:2][:1]


@pytest.mark.parametrize(
    ("target", "error", "message"),
    [
        (lambda x: x, RuntimeError, "leaf"),
        (lambda x: x[1:], RuntimeError, "leaf"),
        (lambda x: view_under_no_grad(x * 1), RuntimeError, "taken under no_grad"),
        (lambda x: view_under_no_grad(x * 1)[0], RuntimeError, "taken under no_grad"),
        (lambda x: (x * 1).expand(2, 3), ValueError, "share memory"),
        (lambda x: (x * 1).unfold(0, 2, 1), ValueError, "share memory"),
    ],
)
def test_a_write_that_cannot_be_followed_is_refused(target, error, message):
    view = target(sg.ones(3).requires_grad_())
    with pytest.raises(error, match=message):
        view.mul_(2)
    assert sg.all(view == 1)


def test_a_view_taken_under_no_grad_is_a_constant():
    x = sg.asarray([2.0, 3.0]).requires_grad_()
    y = x * 1
    (y * view_under_no_grad(y)).sum().backward()
    assert x.grad.tolist() == [2, 2]


def test_a_second_backward_needs_retain_graph():
    x = sg.asarray([1.0, 2.0]).requires_grad_()
    loss = (x * x).sum()
    loss.backward(retain_graph=True)
    loss.backward()
    with pytest.raises(RuntimeError, match="freed by an earlier backward; pass retain_graph=True"):
        loss.backward()
    assert x.grad.tolist() == [4, 8]


@pytest.mark.parametrize("label", [-1, 3, 2**40])
def test_a_label_out_of_range_is_an_error(label):
    with pytest.raises(IndexError, match=str(label)):
        sg.nn.functional.cross_entropy(sg.ones((2, 3)).requires_grad_(), sg.asarray([0, label]))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: x.detach().sum().backward(), RuntimeError, "does not depend"),
        (lambda x: (x * 2).backward(), RuntimeError, r"shape \(2,\) needs a gradient"),
        (lambda x: (x * 2).backward(sg.ones(3)), ValueError, r"\(3,\) does not match"),
        (lambda x: (x * 2).requires_grad_(False), RuntimeError, "only a leaf"),
        (lambda x: sg.arange(2).requires_grad_(), TypeError, "int64"),
        (lambda x: setattr(x, "grad", sg.ones(3)), ValueError, r"shape \(2,\)"),
    ],
)
def test_misuse_is_named(call, error, message):
    with pytest.raises(error, match=message):
        call(sg.ones(2).requires_grad_())


@pytest.mark.parametrize("shape", [(3,), (4, 3), (2, 4, 3), (0, 3)])
@pytest.mark.parametrize("frozen", [0, 1, 2])
def test_linear_differentiates_whichever_inputs_are_trained(shape, frozen):
    def run(linear, grad, inputs):
        inputs[frozen].requires_grad_(False)
        trained = [x for x in inputs if x.requires_grad]
        first = grad((linear(*inputs) ** 3).sum(), trained, create_graph=True)
        return [x.detach().numpy() for x in first + grad(sum((g * g).sum() for g in first), trained)]

    ours, theirs = leaves(shape, (2, 3), (2,))
    expected = run(torch.nn.functional.linear, torch.autograd.grad, theirs)
    for found, wanted in zip(run(sg.nn.functional.linear, sg.autograd.gradients, ours), expected):
        np.testing.assert_allclose(found, wanted)


def test_freezing_keeps_gradients_and_pending_graphs():
    def run(w, b):
        for _ in range(2):
            (w.requires_grad_() * b.requires_grad_()).sum().backward()
            w.requires_grad_(False), b.requires_grad_(False)
        loss = (w.requires_grad_() * b.requires_grad_()).sum()
        w.requires_grad_(False), b.requires_grad_(False), w.requires_grad_()
        loss.backward()
        return [w.grad.tolist(), b.grad.tolist()]

    ours, theirs = leaves((3,), (3,))
    assert run(*ours) == run(*theirs)


def test_a_frozen_tensor_takes_a_gradient_and_keeps_it_through_a_cast():
    layer = sg.nn.Linear(2, 1, bias=False).requires_grad_(False)
    layer.weight.grad = sg.ones((1, 2))
    assert not layer.double().weight.requires_grad
    assert (layer.weight.grad.dtype, layer.weight.grad.tolist()) == (sg.float64, [[1, 1]])
    layer.zero_grad()
    assert layer.weight.grad is None
    with pytest.raises(TypeError, match="grad: only plain real"):
        sg.arange(2).grad = sg.arange(2)


def test_a_gradient_can_be_changed_through_a_flat_view():
    (x, w), _ = leaves((4, 2), (3, 2))
    (x @ w.T).sum().backward()
    w.grad.view(-1).zero_()
    assert w.grad.tolist() == [[0, 0]] * 3


def test_the_gradient_of_a_number_can_be_changed():
    for _ in range(2):
        (x,), _ = leaves(())
        x.backward()
        assert x.grad.mul_(3).item() == 3


def test_unused_inputs_may_get_none():
    (x, y), _ = leaves((2,), (2,))
    assert sg.autograd.grad(outputs=x.sum(), inputs=[x, y], only_inputs=True, allow_unused=True)[1] is None


def test_threads_add_up_the_gradient_of_a_shared_leaf():
    size = 200_000 if sg.features().native else 500
    w = sg.zeros(size, requires_grad=True)
    threads = [threading.Thread(target=lambda: [w.sum().backward() for _ in range(50)]) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert (w.grad == 200).all()


def test_queries_are_trained_against_a_cache_of_frozen_keys():
    (q,), _ = leaves((3,))
    keys, cache = tensor(normal(1, 5, 3, dtype="float64")), sg.nn.KeyValueCache()
    sum((cache.extend(key, key)[0] @ q).sum() for key in keys.split(1, 1)).backward()
    np.testing.assert_allclose(q.grad.numpy(), np.arange(5, 0, -1) @ keys.numpy()[0])


def test_the_data_of_any_leaf_can_be_assigned():
    def run(w):
        (w * w).sum().backward()
        w.grad.data = w.grad.data * 2
        w.data -= w.grad.data
        backup, w.data = w.data, w.data * 3
        (w * w).sum().backward()
        return [x.tolist() for x in (backup, w, w.grad)]

    ours, theirs = leaves((3,))
    assert run(*ours) == run(*theirs)
    with pytest.raises(RuntimeError, match="only a leaf"):
        (ours[0] * 2).data = ours[0]
    buffer = sg.zeros(4, dtype=sg.float64)
    view, buffer.data = buffer[:3], buffer + 1
    with pytest.raises(RuntimeError, match="cannot follow"):
        view += ours[0]
