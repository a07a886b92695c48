"""What `compile` promises its users: eager's answers, never a stale one, and few captures."""

import collections
import dataclasses
import gc
import pickle
import threading
import warnings
import weakref

import numpy as np
import pytest

import singe as sg
from singe import nn
from singe.graph import CaptureError
from singe.nn import functional as F
from tests.oracles import array, check, normal, tensor

pytestmark = [pytest.mark.usefixtures("backend"), pytest.mark.filterwarnings("error::RuntimeWarning")]

SCALE = None


def data(*shape, seed=0):
    return tensor(normal(*shape, seed=seed))


def close(actual, expected):
    check(actual.detach(), array(expected.detach()), rtol=1e-5, atol=1e-5)


def network(seed=0):
    sg.manual_seed(seed)
    return nn.Sequential(nn.Linear(6, 8), nn.BatchNorm1d(8), nn.ReLU(), nn.Dropout(0.25), nn.Linear(8, 3))


# Arguments and results


def test_a_shape_is_captured_once_and_python_runs_only_then():
    shapes = []

    @sg.compile
    def f(x):
        shapes.append(x.shape)
        return sg.tanh(x) * 2

    for shape in [(2, 3), (2, 3), (4,), (2, 3), (4,)]:
        check(f(data(*shape)), np.tanh(normal(*shape)) * 2)
    assert shapes == [(2, 3), (4,)]


def test_arguments_and_results_may_be_nested():
    Pair = collections.namedtuple("Pair", "left right")

    @dataclasses.dataclass
    class Result:
        total: sg.Tensor
        label: str

    @sg.compile
    def f(tree, *, label):
        pair = tree["pair"]
        return {"result": Result(pair.left + pair.right[0], label), "same": [pair.left, None]}

    for seed in range(3):
        a, b = data(3, seed=seed), data(3, seed=seed + 5)
        answer = f({"pair": Pair(a, [b])}, label="sum")
        close(answer["result"].total, a + b)
        assert answer["result"].label == "sum" and answer["same"][0] is a and answer["same"][1] is None
    assert f.captures == 1


def test_changing_scalars_need_no_new_capture():
    f = sg.compile(lambda x, scale, count: (x * (1 / scale) + count, sg.full((2,), scale), count + 1))
    for scale, count in [(0.5, 1), (-3.0, 7), (1e9, -2)]:
        y, filled, following = f(data(4), scale, count)
        check(y, normal(4) * np.float32(1 / scale) + count)
        assert filled.tolist() == [scale] * 2 and following == count + 1 and type(following) is int
    assert f.captures == 1


def test_python_arguments_that_steer_are_followed():
    def f(x, how, times, limit):
        for _ in range(times):
            x = x + 1
        x = x * 2 if limit > 0.5 else x
        return x.sum() if how == "sum" else x.max()

    fast = sg.compile(f)
    calls = [("sum", 1, 0.1), ("max", 1, 0.1), ("sum", 3, 0.2), ("sum", 1, 0.9), ("sum", 1, 0.3), ("sum", 1, 0.7)]
    for call in calls:
        close(fast(data(5), *call), f(data(5), *call))
    assert fast.captures == 4


def test_the_two_zeros_and_the_kinds_of_number_are_told_apart():
    f = sg.compile(lambda x, n: (x * n, 1 / sg.asarray(float(n))))
    x = sg.ones(1, dtype=sg.int32)
    answers = [f(x, n) for n in (0.0, -0.0, 1, 1.0, True)]
    assert [y.dtype.name for y, _ in answers] == ["float32", "float32", "int32", "float32", "int32"]
    assert [z.item() for _, z in answers[:2]] == [np.inf, -np.inf]


def test_dynamic_axes_need_no_new_capture():
    table = data(40, 8)

    def f(x):
        batch, length, _ = x.shape
        heads = (x + table[:length]).reshape(batch, length, 2, 4).transpose(1, 2)
        y = F.scaled_dot_product_attention(heads, heads, heads, is_causal=True).transpose(1, 2).flatten(2)
        return y[:, 1:].sum(1) / length + sg.arange(batch)[:, None], batch * length

    fast = sg.compile(f, dynamic=(0, 1))
    for shape in [(3, 5, 8), (6, 9, 8), (7, 31, 8), (3, 5, 8)]:
        (y, count), (expected, _) = fast(data(*shape)), f(data(*shape))
        close(y, expected)
        assert count == shape[0] * shape[1]
    assert fast.captures == 1
    close(fast(data(1, 1, 8))[0], f(data(1, 1, 8))[0])
    with pytest.raises(ValueError, match="cannot broadcast"):
        fast(data(3, 41, 8))


def test_a_branch_on_a_dynamic_size_is_followed():
    f = sg.compile(lambda x: x * 2 if x.shape[0] % 2 else x[::2], dynamic=True)
    for n in (3, 4, 5, 8, 9):
        check(f(data(n)), normal(n) * 2 if n % 2 else normal(n)[::2])


def test_numpy_arrays_serve_as_tensors():
    f = sg.compile(lambda x, n: x * n)
    for seed in range(2):
        check(f(normal(3, seed=seed), np.float32(seed + 2)), normal(3, seed=seed) * (seed + 2))
    assert f.captures == 1


def test_methods_compile_and_modules_keep_their_attributes():
    class Scaled(nn.Module):
        def __init__(self, scale):
            super().__init__()
            self.scale = scale

        @sg.compile
        def forward(self, x):
            return x * self.scale

    assert [Scaled(n)(sg.ones(1)).item() for n in (2, 3)] == [2, 3]
    fast = sg.compile(network().eval())
    assert len(list(fast.parameters())) == 6
    close(pickle.loads(pickle.dumps(fast))(data(2, 6)), fast(data(2, 6)))


def test_compiled_functions_nest():
    inner = sg.compile(lambda x: x + 1)
    outer = sg.compile(lambda x: inner(x) * 2)
    assert outer(sg.ones(2)).tolist() == [4, 4]
    assert len(outer.graph(sg.ones(2)).nodes) == 1


def test_the_caches_are_bounded():
    f = sg.compile(lambda x, label: x + 1)
    first = type("Label", (), {})()
    f(sg.ones(1), first)
    first = weakref.ref(first)
    for n in range(300):
        f(sg.ones(1), str(n))
    gc.collect()
    assert first() is None


# Never a stale answer


@pytest.mark.parametrize("gradients", [False, True])
def test_every_change_to_a_module_shows(gradients):
    model, x = network().eval(), data(4, 6)
    fast = sg.compile(model)
    other = network(1).eval()
    changes = [
        lambda: model[0].weight.data.mul_(2),
        lambda: model[1].running_mean.add_(1),
        lambda: setattr(model[0], "weight", nn.Parameter(data(8, 6))),
        lambda: setattr(model[4].bias, "data", data(3)),
        lambda: model.load_state_dict(other.state_dict()),
        lambda: setattr(model[1], "eps", 0.5),
        lambda: model.__setitem__(2, nn.Tanh()),
        lambda: model.append(nn.Sigmoid()),
        lambda: model[0].register_forward_hook(lambda module, args, y: -y),
        lambda: model[0].weight.detach().numpy().fill(0.25),
        lambda: nn.quantize(model),
    ]
    with sg.set_grad_enabled(gradients):
        for change in changes:
            before = fast(x), fast(x)
            change()
            close(fast(x), model(x))
            assert before[0].tolist() == before[1].tolist() != fast(x).tolist()


@sg.no_grad()
def test_a_change_of_mode_shows_and_both_captures_are_kept():
    model, twin, x = network(), network(), data(5, 6)
    fast = sg.compile(model)
    for turn in range(6):
        results = []
        for each, call in ((model, fast), (twin, twin)):
            sg.manual_seed(turn)
            each.train(turn % 2 == 0)
            results.append(call(x))
        close(*results)
    close(model[1].running_var, twin[1].running_var)
    assert fast.captures == 2


def test_globals_closures_and_containers_are_watched(monkeypatch):
    class Settings:
        shift = 0.0

    weight, table, layers, settings = sg.ones(2), {"gain": sg.ones(2)}, [sg.negative], Settings()
    monkeypatch.setitem(globals(), "SCALE", sg.ones(2))

    def scaled(x):
        return x * SCALE

    def f(x):
        for layer in layers:
            x = layer(x)
        return scaled(x) * weight * table["gain"] + settings.shift

    def rebind():
        nonlocal weight
        weight = weight + 1

    fast = sg.compile(f)
    changes = [
        rebind,
        lambda: globals().update(SCALE=SCALE * 3),
        lambda: table.update(gain=table["gain"] * 5),
        lambda: layers.append(sg.negative),
        lambda: setattr(Settings, "shift", Settings.shift + 1),
    ]
    for change in changes * 3 + [lambda: setattr(settings, "shift", 9.0)]:
        fast(sg.ones(2))
        change()
        assert fast(sg.ones(2)).tolist() == f(sg.ones(2)).tolist()


def test_memory_shared_with_numpy_is_read_on_every_call():
    weights = np.ones((64, 64), "float32")
    w = sg.from_numpy(weights)
    f = sg.compile(lambda x: x @ (w * 2))
    for value in (1, 2, 3):
        weights.fill(value)
        assert f(sg.ones(2, 64)).tolist() == [[128.0 * value] * 64] * 2


def test_a_weight_that_keeps_changing_stops_being_a_constant():
    w = sg.ones(4, 4)
    f = sg.compile(lambda x: x @ w.T.exp().log())
    for value in range(1, 9):
        w.fill_(value)
        check(f(sg.ones(1, 4)), np.full((1, 4), 4.0 * value, "float32"))
    assert f.captures == 1 and "state0" in str(f.graph(sg.ones(1, 4)))


def test_a_replaced_weight_is_let_go():
    layer = nn.Linear(4, 4).requires_grad_(False)
    fast, old = sg.compile(layer), weakref.ref(layer.weight.storage)
    fast(sg.ones(4)), fast(sg.ones(2, 4))
    layer.weight = nn.Parameter(sg.ones(4, 4), False)
    fast(sg.ones(4))
    gc.collect()
    assert old() is None


def test_results_are_the_callers_own():
    f = sg.compile(lambda x: (x + 1, sg.zeros(2), sg.asarray([1, 2])))
    first = f(sg.ones(2))
    for each in f(sg.zeros(2)):
        each += 7
    assert [each.tolist() for each in first] == [each.tolist() for each in f(sg.ones(2))] == [[2, 2], [0, 0], [1, 2]]


def test_calls_may_overlap():
    model = network().eval().requires_grad_(False)
    fast, wrong = sg.compile(model, dynamic=0), []

    def work(seed):
        x = data(200 + seed % 2, 6, seed=seed)
        expected = array(model(x))
        wrong.extend(seed for _ in range(5) if not np.allclose(array(fast(x)), expected, atol=1e-5))
        wrong.append(None)

    threads = [threading.Thread(target=work, args=(seed,)) for seed in range(6)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert wrong == [None] * 6 and fast.captures == 1


def test_another_backend_is_used_once_it_is_configured():
    f = sg.compile(lambda x: x.exp().sum())
    expected = f(data(50))
    with sg.configure(native=False), sg.profile() as profile:
        close(f(data(50)), expected)
    assert [(record.op, record.backend) for record in profile.records] == [("exp", "portable"), ("sum", "portable")]


# Writes and state


def test_writes_to_arguments_and_to_state_happen_and_are_counted():
    cache = sg.zeros(4, 2)

    @sg.compile
    def remember(x, position):
        x *= 2
        cache.index_copy_(0, position, x[None])
        return cache.sum(0)

    saved = (sg.ones(2, requires_grad=True) * cache).sum()
    for position in range(3):
        x = sg.ones(2)
        assert remember(x, sg.asarray([position])).tolist() == [2 * position + 2] * 2 and x.tolist() == [2, 2]
    with pytest.raises(RuntimeError, match="changed in place"):
        saved.backward()


def test_arguments_that_overlap_behave_as_they_do_eagerly():
    def f(a, b):
        doubled = b * 2
        a += 1
        return doubled + b

    fast, x, y = sg.compile(f), sg.arange(4.0), sg.arange(4.0)
    fast(sg.ones(3), sg.ones(3))
    assert fast(x[:3], x[1:]).tolist() == f(y[:3], y[1:]).tolist() and x.tolist() == y.tolist()


def test_tensors_kept_between_calls_are_carried_over():
    class Running:
        mean, count = None, 0

        def __call__(self, x, seen):
            self.count += 1
            self.mean = x if self.mean is None else self.mean + (x - self.mean) / self.count
            seen[0] = seen[0] + 1
            return self.mean * 1

    running, seen = Running(), [sg.zeros(())]
    fast = sg.compile(running)
    assert [fast(sg.full((1,), float(n)), seen).item() for n in range(8)] == [n / 2 for n in range(8)]
    assert running.count == seen[0].item() == 8 and fast.captures <= 3


def test_random_numbers_follow_the_eager_stream():
    def f(x):
        return F.dropout(x, 0.5) + sg.randn(x.shape)

    def three_draws(function):
        sg.manual_seed(3)
        return [function(sg.ones(9)).tolist() for _ in range(3)] + [sg.rand(2).tolist()]

    assert three_draws(sg.compile(f)) == three_draws(f)
    seeded = sg.compile(lambda: (sg.manual_seed(1), sg.rand(3))[1])
    assert seeded().tolist() == seeded().tolist()


# Running eagerly


def test_what_a_replay_cannot_do_runs_eagerly_and_says_so():
    x, w = data(3).requires_grad_(), sg.ones(2, requires_grad=True)
    sg.compile(lambda x: (x * 2).sum())(x).backward()  # which is routine
    assert x.grad.tolist() == [2, 2, 2]
    with pytest.warns(RuntimeWarning, match="a result requires gradients"):
        assert sg.compile(lambda: (w.sum().backward(), w * 2)[1])().requires_grad

    def descend():
        w.data = w.data - 1

    fast = sg.compile(descend)
    with pytest.warns(RuntimeWarning, match="other data"):
        fast(), fast()
    assert w.tolist() == [-1, -1]


def test_a_function_that_never_repeats_itself_stops_being_captured():
    f = sg.compile(lambda x, n: x * np.cos(n))
    with pytest.warns(RuntimeWarning, match="different on every call"):
        for n in range(40):
            check(f(sg.ones(1), float(n)), np.cos([n]).astype("float32"))
    assert f.captures <= 8


# Errors


@pytest.mark.parametrize(
    "look", [bool, sg.Tensor.item, sg.Tensor.tolist, sg.Tensor.numpy, sg.nonzero, repr, lambda x: x[x > 0]]
)
@pytest.mark.parametrize("at", ["argument", "weight"])
def test_looking_at_values_names_the_users_line(look, at):
    weight = sg.ones(1)

    def f(x):
        look(x + 1 if at == "argument" else weight)

    line = (
        look.__code__.co_firstlineno if getattr(look, "__name__", "") == "<lambda>" else f.__code__.co_firstlineno + 1
    )
    with pytest.raises(CaptureError, match=rf"test_compile.py, line {line}: the values of a tensor"):
        sg.compile(f)(sg.ones(1))


def test_values_that_follow_from_literals_may_be_looked_at():
    def f(x):
        sizes = sg.asarray([1, 2]) * 2
        sizes[0] = 1
        return x[: sizes.sum().item()] + sizes[sizes > 1]

    assert sg.compile(f)(sg.zeros(9)).tolist() == [4] * 5


def test_a_failed_capture_changes_nothing():
    state = {"count": 0, "last": None}

    def f(x):
        state.update(count=state["count"] + 1, last=x * 2)
        return x @ sg.ones(5, 5)

    with pytest.raises(ValueError, match="inner sizes 3 and 5 differ"):
        sg.compile(f)(sg.ones(2, 3))
    assert state == {"count": 0, "last": None} and (sg.ones(1) + 1).item() == 2


def test_a_bad_index_gives_eagers_error_and_the_function_goes_on():
    table = data(4, 3)
    f = sg.compile(lambda ids: F.embedding(ids, table) * 2)
    for _ in range(2):
        close(f(sg.asarray([3, 0])), table[[3, 0]] * 2)
        with pytest.raises(IndexError, match="index 4 is out of range"):
            f(sg.asarray([4, 0]))


def test_a_tensor_that_escapes_its_capture_says_so():
    def f(x):
        warnings.escaped = x + 1

    sg.compile(f)(sg.ones(1))
    with pytest.raises(CaptureError, match="has no values"):
        vars(warnings).pop("escaped") * 2


@pytest.mark.parametrize(
    ("options", "message"),
    [({"precision": "int3"}, "precision"), ({"dynamic": "batch"}, "dynamic axis"), ({"tune": -1}, "tune must be")],
)
def test_bad_options_are_named(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        sg.compile(abs, **options)


def test_micropython_runs_the_function_as_it_is(micropython, backend):
    assert micropython("import singe as sg\nprint(sg.compile(lambda x: x * 2)(sg.ones(2)).tolist())") == "[2.0, 2.0]\n"
