"""Never a stale answer: the ways in which Python's state can change under a compiled function, or be changed by it."""

import collections
import dataclasses
import functools
import gc
import itertools
import json
import sys
import threading
import types
import warnings
import weakref

import numpy as np
import pytest

import singe as sg
from singe import nn
from tests.test_compile import close, data

pytestmark = [pytest.mark.usefixtures("backend"), pytest.mark.filterwarnings("error::RuntimeWarning")]


def script(source):
    """The namespace of a program that imports singe and a few helpers."""
    helpers = (collections, dataclasses, functools, sys, threading, types)
    space = {"__name__": "script", "sg": sg, "nn": nn, "np": np, **{each.__name__: each for each in helpers}}
    exec(source, space)
    return space


# A program that defines f, and a statement that changes its answer.
CHANGES = {
    "default": ("def f(x, k=2): return x * k", "f.__defaults__ = (3,)"),
    "keyword default": ("def f(x, *, k=2): return x * k", "f.__kwdefaults__['k'] = 3"),
    "function's attribute": ("def f(x): return x * f.k\nf.k = 2", "f.k = 3"),
    "reloaded code": ("def f(x): return x * 2", "f.__code__ = (lambda x: x * 3).__code__"),
    "overriding attribute": ("class A: k = 2\nclass B(A): pass\nf = lambda x: x * B.k", "B.k = 3"),
    "overriding method": ("class B(nn.Tanh): pass\nf = B()", "B.forward = lambda self, x: x"),
    "attribute by name": ("class A: k = 2\nname = 'k'\nf = lambda x: x * getattr(A, name)", "A.k = 3"),
    "attrgetter": ("from operator import *\nclass A: k = 2\nf = lambda x: x * attrgetter('k')(A)", "A.k = 3"),
    "global by name": ("k, name = 2, 'k'\nf = lambda x: x * globals()[name]", "k = 3"),
    "fields": (
        "A = dataclasses.make_dataclass('A', ['k'])\na = A(2)\nf = lambda x: x * dataclasses.astuple(a)[0]",
        "a.k = 3",
    ),
    "property": ("class A:\n k = property(lambda self: self.j)\na = A()\na.j = 2\nf = lambda x: x * a.k", "a.j = 3"),
    "operator": ("class A:\n def __mul__(s, x): return s.k * x\na = A()\na.k = 2\nf = lambda x: a * x", "a.k = 3"),
    "constructor": ("k = 2\nclass A:\n def __init__(s): s.j = k\nf = lambda x: x * A().j", "k = 3"),
    "dict's attribute": ("class A(dict): pass\na = A()\na.k = 2\nf = lambda x: x * a.k", "a.k = 3"),
    "dict's key": ("class A: k = 2\na = {A(): 1}\nf = lambda x: x * [*a][0].k", "A.k = 3"),
    "dict's order": ("a = {1: 2, 2: 3}\nf = lambda x: x * [*a.values()][0]", "a[1] = a.pop(1)"),
    "ModuleDict's order": (
        "a = nn.ModuleDict({'p': nn.Tanh(), 'q': nn.Identity()})\nf = lambda x: a.values()[0](x)",
        "a['p'] = a.pop('p')",
    ),
    "ParameterList": ("a = nn.ParameterList([sg.ones(2)])\nf = lambda x: x * sum(a)", "a.append(sg.ones(2))"),
    "UserDict": ("a = collections.UserDict(k=2)\nf = lambda x: x * a['k']", "a['k'] = 3"),
    "NumPy array": ("a = np.full(2, 2.0)\nf = lambda x: x * float(a.sum())", "a[0] = 3"),
    "context variable": (
        "from contextvars import *\nk = ContextVar('k', default=2)\nf = lambda x: x * k.get()",
        "k.set(3)",
    ),
    "ChainMap": ("a = collections.ChainMap({}, {'k': 2})\nf = lambda x: x * a['k']", "a['k'] = 3"),
    "bytearray": ("a = bytearray([2])\nf = lambda x: x * a[0]", "a[0] = 3"),
    "imported inside": (
        "a = sys.modules['settings'] = types.ModuleType('settings')\na.k, a.__file__ = 2, 'settings.py'\n"
        "def f(x):\n from settings import k\n return x * k",
        "a.k = 3",
    ),
}


@pytest.mark.parametrize("name", CHANGES)
def test_every_change_shows(name, monkeypatch):
    monkeypatch.setitem(sys.modules, "settings", None)
    space, x = script(CHANGES[name][0]), sg.ones(2)
    fast = sg.compile(space["f"])
    before = [fast(x).tolist() for _ in range(2)]
    exec(CHANGES[name][1], space)
    assert fast(x).tolist() == space["f"](x).tolist() != before[1]
    assert fast.captures == 2


def test_an_array_that_is_only_borrowed_may_change_freely():
    table = np.ones(2, "float32")
    f = sg.compile(lambda x: x * sg.asarray(table))
    for value in range(3):
        table[:] = value
        assert f(sg.ones(2)).tolist() == [value] * 2
    assert f.captures == 1


def test_an_array_too_large_to_compare_is_read_eagerly_unless_it_cannot_change_unseen():
    table = np.ones(300_000, "float32")
    f, borrows = sg.compile(lambda x: x * float(table[7])), sg.compile(lambda x: x * sg.asarray(table)[7])
    with pytest.warns(RuntimeWarning, match="large array"):
        f(sg.ones(1))
    table[7] = 3
    assert f(sg.ones(1)).item() == borrows(sg.ones(1)).item() == 3
    table.flags.writeable = False
    assert sg.compile(f.__wrapped__)(sg.ones(1)).item() == 3


def test_each_thread_has_its_own_locals():
    local, answers = threading.local(), []
    f = sg.compile(lambda x: x * local.k)

    def work(k):
        local.k = k
        answers.append(f(sg.ones(1)).item())

    work(2)
    thread = threading.Thread(target=work, args=(3,))
    thread.start(), thread.join()
    assert answers == [2, 3]


def test_a_change_that_another_thread_makes_during_a_capture_lasts():
    settings, started, changed = {"k": 1}, threading.Event(), threading.Event()
    thread = threading.Thread(target=lambda: (started.wait(), settings.update(k=5), changed.set()))
    thread.start()
    f = sg.compile(lambda x: (started.set(), changed.wait(), x * settings["k"])[2])
    assert f(sg.ones(1)).item() == settings["k"] == 5
    thread.join()
    settings["k"] = 7
    assert f(sg.ones(1)).item() == settings["k"] == 7


def test_a_subclass_of_dict_is_passed_as_it_is():
    class Settings(dict):
        __getattr__ = dict.__getitem__

    class Tagged(list):
        pass

    f, tagged = sg.compile(lambda settings, tagged: settings.x * tagged.k), Tagged()
    for tagged.k in (2, 3):
        assert f(Settings(x=sg.ones(1)), tagged).item() == tagged.k


def test_one_tensor_given_twice_is_not_two():
    f, a, b = sg.compile(lambda a, b: a + 1 if a is b else a - 1), sg.ones(1), sg.ones(1)
    assert [f(a, b).item(), f(a, b).item(), f(a, a).item()] == [0, 0, 2]


def test_occasional_changes_never_make_a_function_eager():
    settings = {"act": None}
    f = sg.compile(lambda x: settings["act"](x))
    for turn in range(12):
        settings["act"] = functools.partial(sg.add, sg.full((1,), float(turn)))
        assert [f(sg.ones(1)).item() for _ in range(3)] == [turn + 1] * 3
    assert f.captures == 12


def test_objects_that_never_come_again_stop_being_captured():
    f = sg.compile(lambda batch: batch.x * 2)
    with pytest.warns(RuntimeWarning, match="new object on every call") as caught:
        for turn in range(300):
            assert f(types.SimpleNamespace(x=sg.full((1,), turn))).item() == 2 * turn
    assert f.captures == 16 and len(caught) == 1
    before, batch = f.captures, types.SimpleNamespace(x=sg.ones(1))
    assert [f(batch).item() for _ in range(3)] == [2] * 3 and f.captures == before + 1


def test_a_dataclass_of_tensors_is_taken_apart():
    @dataclasses.dataclass(frozen=True)
    class Batch:
        x: sg.Tensor
        gain: float

    f = sg.compile(lambda batch: batch.x * batch.gain)
    assert [f(Batch(sg.full((1,), float(n)), n / 2)).item() for n in range(3)] == [0, 0.5, 2] and f.captures == 1


# What the function leaves behind


def test_numbers_that_are_assigned_are_kept_up():
    state = types.SimpleNamespace(rows=0)

    @functools.partial(sg.compile, dynamic=0)
    def f(x):
        state.rows = x.shape[0]
        return x + 1

    for rows in (3, 4, 5, 3):
        f(sg.ones(rows))
        assert state.rows == rows and type(state.rows) is int


def test_a_global_may_be_made_by_the_function():
    space = script("def f(x):\n global last\n last = x * 2")
    fast = sg.compile(space["f"])
    for n in range(4):
        fast(sg.full((1,), n))
        assert space["last"].item() == 2 * n


def test_a_table_that_a_library_caches_can_be_used_later():
    @functools.lru_cache
    def mask(n):
        return sg.ones(n, n).tril()

    f = sg.compile(lambda x: x @ mask(x.shape[-1]), dynamic=True)
    for shape in [(3, 2), (4, 2), (2,), (5, 3, 2)]:
        assert f(sg.ones(shape)).tolist() == (np.ones(shape) * [2, 1]).tolist()
    assert (mask(2) * 2).tolist() == [[2, 0], [2, 2]]


def test_a_module_may_make_its_members_on_its_first_call():
    class Lazy(nn.Module):
        def forward(self, x):
            if not hasattr(self, "layer"):
                self.layer = nn.Linear(x.shape[-1], 2)
                self.register_buffer("shift", sg.ones(2))
            return self.layer(x) + self.shift

    model = Lazy()
    with sg.no_grad():
        fast = sg.compile(model)
        close(fast(data(3)), fast(data(3)))
        close(fast(data(3)), model(data(3)))
    assert list(model.state_dict()) == ["shift", "layer.weight", "layer.bias"] and model.layer.weight.requires_grad


def test_results_that_view_a_weight_follow_the_sizes():
    table = sg.arange(9)
    f = sg.compile(lambda x: (table[: x.shape[0]], table[x.shape[0]], slice(x.shape[0])), dynamic=True)
    for n in (2, 3, 4):
        first, following, part = f(sg.ones(n))
        assert (first.tolist(), following.item(), part) == (list(range(n)), n, slice(n))


@pytest.mark.parametrize(
    ("wrap", "unwrap"),
    [
        (lambda y: (each for each in [y]), next),
        (lambda y: lambda: y, lambda made: made()),
        (lambda y: collections.deque([y]), collections.deque.pop),
        (lambda y: {y}, set.pop),
        (lambda y: {y: 1}, lambda made: next(iter(made))),
        (lambda y: collections.OrderedDict(y=y), lambda made: made.pop("y")),
    ],
)
def test_results_may_be_any_object(wrap, unwrap):
    f = sg.compile(lambda x: wrap(x * 2))
    with warnings.catch_warnings(action="ignore"):
        assert [unwrap(f(sg.full((1,), n))).item() for n in range(3)] == [0, 2, 4]


def test_a_function_that_takes_from_an_iterator_runs_eagerly():
    counter = itertools.count()
    f = sg.compile(lambda x: x * next(counter))
    with pytest.warns(RuntimeWarning, match="iterator") as caught:
        assert [f(sg.ones(n)).sum().item() for n in (1, 1, 2)] == [0, 1, 4]
    assert len(caught) == 1


@sg.no_grad()
def test_decoding_with_a_cache():
    layer, memory = nn.TransformerDecoderLayer(4, 2, 4, batch_first=True).eval(), data(1, 3, 4)
    fast = sg.compile(layer)
    for _ in range(2):
        ours, theirs = nn.KeyValueCache(), nn.KeyValueCache()
        for position in range(4):
            x = data(1, 1, 4, seed=position)
            close(fast(x, memory, cache=ours), layer(x, memory, cache=theirs))
        assert ours.length == 4


@sg.no_grad()
def test_a_cache_sees_a_write_to_its_memory():
    layer, memory, x = nn.TransformerDecoderLayer(4, 2, 4).eval(), data(3, 1, 4), data(1, 1, 4)
    cache = nn.KeyValueCache()
    layer(x, memory, cache=cache)
    fast = sg.compile(lambda x: (cache.truncate(0), layer(x, memory, cache=cache))[1])
    for _ in range(4):
        fast(x), memory.mul_(2)
        close(fast(x), layer(x, memory))


# Limits


def test_numbers_serve_where_only_real_ones_will():
    f = sg.compile(lambda x, n: (x * pow(n, 2, 5), json.dumps(n)))
    assert [(y.item(), text) for y, text in (f(sg.ones(1), n) for n in (2, 4))] == [(4, "2"), (1, "4")]
    with pytest.raises(TypeError, match="all arguments are integers"):
        f(sg.ones(1), 0.5)


def test_a_size_that_outlives_its_capture_is_a_plain_number():
    shapes = []
    sg.compile(lambda x: shapes.append(x.shape), dynamic=True)(sg.ones(3))
    assert (sg.ones(1) * shapes[0][0]).item() == 3
    assert sg.compile(lambda x: x.sum() + sg.ones(shapes[0]), dynamic=True)(sg.ones(5)).tolist() == [6] * 3


def test_arithmetic_behind_a_failed_branch_is_not_done():
    f = sg.compile(lambda x, n: x * (3**n if n < 10 else 0))
    assert [f(sg.ones(1), n).item() for n in (2, 10**12)] == [9, 0]


@sg.no_grad()
def test_old_weights_are_not_kept_for_each_shape():
    layer = nn.Linear(4, 4)
    fast = sg.compile(lambda x: x @ (layer.weight * 2))
    folded = weakref.ref(fast.graph(sg.ones(1, 4)).nodes[0].inputs[1].storage)
    fast(sg.ones(1, 4))
    layer.weight.mul_(2)
    fast(sg.ones(2, 4))
    gc.collect()
    assert folded() is None


def test_what_an_object_kept_goes_with_its_captures():
    def remember(x, state):
        state.last = x * 2

    fast, state, other = sg.compile(remember), types.SimpleNamespace(last=None), types.SimpleNamespace(last=None)
    fast(sg.ones(1), state)
    kept = weakref.ref(state.last)
    del state
    for n in range(256):
        fast(sg.ones(n), other)
    gc.collect()
    assert kept() is None


@sg.no_grad()
def test_dropping_a_compiled_function_frees_its_weights_at_once():
    weight = sg.ones(4, 4)
    fast = sg.compile(lambda x: x @ (weight * 2))
    folded = weakref.ref(fast.graph(sg.ones(4)).nodes[0].inputs[1].storage)
    fast(sg.ones(4)), fast(sg.ones(4))
    del fast
    assert folded() is None
