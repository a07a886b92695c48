"""Where kernels are defined, and what they take from around them."""

import doctest
import importlib
import linecache
import math
import sys
from types import SimpleNamespace

import numpy as np
import pytest

import singe as sg
from singe import kernel as k

from .processes import succeed

SCALE, TABLE, SETTINGS, LENGTH = 2, [1, 2], SimpleNamespace(shift=0), 2

DEFINITION = """import singe as sg
@sg.kernel
def scaled(x, out: sg.kernel.Output):
    out[0] = x[0] * 2
"""


def shifted(value):
    return value + SETTINGS.shift


@sg.kernel(result=lambda: LENGTH)
def worldly(x, out: k.Output):
    out[k.position()] = shifted(x[0] * SCALE) + sum(TABLE)


@pytest.mark.parametrize("compiled", [False, True])
def test_a_kernel_follows_its_globals(backend, monkeypatch, compiled):
    x, run = sg.ones(1), sg.compile(lambda x: worldly(x)) if compiled else worldly
    changes = [
        (lambda: monkeypatch.setitem(globals(), "TABLE", [1, 2]), 5),
        (lambda: monkeypatch.setitem(globals(), "SCALE", 3), 6),
        (lambda: TABLE.append(4), 10),
        (lambda: monkeypatch.setattr(SETTINGS, "shift", 10), 20),
        (lambda: monkeypatch.setitem(globals(), "shifted", lambda value: -value), 4),
    ]
    for change, expected in changes:
        change()
        assert [run(x).tolist() for _ in range(3)] == [[expected] * 2] * 3
    monkeypatch.setitem(globals(), "LENGTH", 3)
    assert worldly(x).tolist() == [4] * 3


def test_a_kernel_follows_its_closure_and_those_of_its_arguments(backend):
    @sg.kernel
    def applied(x, function, out: k.Output):
        out[0] = function(x[0]) * factor

    def plus(value):
        return value + term

    x, out = sg.ones(1), sg.ones(1)
    for factor, term in ((1, 1), (1, 2), (3, 2)):
        applied(x, plus, out)
        assert applied(x, plus).item() == out.item() == (1 + term) * factor


@pytest.mark.parametrize("table", [np.ones(2), sg.ones(2)])
def test_arrays_must_be_arguments(table):
    @sg.kernel
    def looked_up(x, out: k.Output):
        out[0] = table[0]

    with pytest.raises(TypeError, match="table is not an argument"):
        looked_up(sg.ones(1))


def test_each_kernel_keeps_the_version_of_the_file_that_defined_it(backend, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    kernels = []
    for factor in ("2", "30", "400"):
        (tmp_path / "edited.py").write_text(DEFINITION.replace("2", factor))
        kernels.append(importlib.import_module("edited").scaled)
        del sys.modules["edited"]
    assert [kernel(sg.ones(1)).item() for kernel in kernels] == [2, 30, 400]


def test_a_kernel_may_be_defined_in_a_notebook(backend, monkeypatch):
    names = {}
    for cell, text in enumerate([DEFINITION, DEFINITION.replace("2", "3")]):
        monkeypatch.setitem(linecache.cache, f"<cell {cell}>", (len(text), None, text.splitlines(True), ""))
        exec(compile(text, f"<cell {cell}>", "exec"), names)
        assert names["scaled"](sg.ones(1)).item() == 2 + cell


def test_a_kernel_may_be_defined_in_a_doctest(backend):
    first, decorator, *rest = DEFINITION.splitlines()
    text = f">>> {first}\n>>> {decorator}\n... " + "\n... ".join(rest) + "\n>>> scaled(sg.ones(1)).item()\n2.0"
    assert tuple(doctest.DocTestRunner().run(doctest.DocTestParser().get_doctest(text, {}, "t", None, 0))) == (0, 3)


@pytest.mark.skipif(sys.version_info < (3, 10), reason="Python does not keep its command line")
def test_a_kernel_may_be_defined_on_the_command_line():
    assert succeed(sys.executable, "-c", DEFINITION + "print(scaled(sg.ones(1)).item())", "word").stdout == "2.0\n"


@pytest.mark.parametrize("step", [1, 3, -2])
def test_a_range_can_be_reversed(backend, step):
    @sg.kernel
    def digits(starts, stops, out: k.Output):
        i = k.position()
        for j in reversed(range(starts[i], stops[i], step)):
            out[i] = 10 * out[i] + j

    bounds = [(start, stop) for start in range(1, 9) for stop in range(1, 9)]
    expected = [int("0" + "".join(map(str, reversed(range(*each, step))))) for each in bounds]
    assert digits(*sg.asarray(bounds).T).tolist() == expected


def test_familiar_spellings(backend):
    half = np.float32(0.5)

    @sg.kernel
    def größe(double, static: float, 結果: k.Output):
        auto = k.position()
        結果[auto] = math.log(k.clip(double[auto], 2, 8), 2) * half + static * static / 2**40

    np.testing.assert_allclose(größe(sg.asarray([1.0, 4.0, 16.0]), 2**20).tolist(), [1.5, 2, 2.5], rtol=1e-6)
