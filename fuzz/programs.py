"""Random chains of public ops. Each step is checked against pure Python, and the whole chain compiled against eager.

Run it on the sanitizers' build: `python -m tools.platforms --sanitized -m fuzz programs`.
"""

import contextlib
import random
import warnings
from typing import Any, NamedTuple

import numpy as np

import singe as sg
import singe_native
from singe.core.dtypes import FLOAT, INEXACT, real_of
from singe.graph import CaptureError
from singe.testing.differences import tensors_in
from singe.testing.inputs import LIMITS

from .program_steps import JUMPS, KINKED, MOVES, PICKS, STEPS, WRITES
from .program_values import Values, as_array, duplicates

RANDOM_BYTES = 400
REFUSALS = (IndexError, NotImplementedError, OverflowError, RuntimeError, TypeError, ValueError)
ROUNDINGS, HALF_ROUNDINGS = 128, 8  # allowed, of the greatest magnitude that a step meets


class Step(NamedTuple):
    name: str
    function: Any
    operands: list[sg.Tensor]
    results: list[sg.Tensor]
    is_exact: bool


def seeds():
    for seed in range(3):
        yield random.Random(seed).randbytes(RANDOM_BYTES)


def _outcome(function, operands):
    try:
        return [] if (results := function(*operands)) is None else tensors_in(results)
    except REFUSALS as error:
        return error


def _gradients(function):
    def backward(*operands):
        operands = [x.detach().requires_grad_() if x.dtype.kind == FLOAT else x for x in operands]
        results = [y for y in tensors_in(function(*operands)) if y.requires_grad]
        weights = [(sg.arange(y.size) % 7 - 3).reshape(y.shape).astype(y.dtype) / 4 for y in results]
        return sg.autograd.gradients(results, [x for x in operands if x.requires_grad], weights)

    return backward


def _error_allowed(tensors):
    """By the coarsest of the floats, and the greatest of them."""
    floats = [x for x in tensors if x.dtype.kind & INEXACT]
    epsilon = max((LIMITS[real_of(x.dtype)][0] for x in floats), default=0)
    peak = max(
        (np.max(abs(values), initial=1, where=np.isfinite(values)) for values in map(as_array, floats)), default=1
    )
    return epsilon * peak * (HALF_ROUNDINGS if epsilon > 1e-4 else ROUNDINGS)


def _compare(actual, expected, error, what):
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype), what
    if actual.dtype.kind & INEXACT:
        np.testing.assert_allclose(as_array(actual), as_array(expected), rtol=0, atol=error, err_msg=what)
    else:
        np.testing.assert_array_equal(as_array(actual), as_array(expected), err_msg=what)


def _drawn(values):
    """The next step, once it has been run and checked, or None if both backends refuse it."""
    (draw, kind), backward = values.pick(*STEPS), values.one_in(5)
    backward = backward and kind != WRITES
    values.needs_exact = kind in (PICKS, JUMPS) or (backward and kind == KINKED)
    function, *operands = draw(values)
    name, function = (f"gradient of {draw.__name__}", _gradients(function)) if backward else (draw.__name__, function)
    what = f"{name} on {[x.layout for x in operands]}"
    twins = duplicates(operands)
    with sg.configure(native=False):
        expected = _outcome(function, twins)
    results = _outcome(function, operands)
    if isinstance(expected, Exception) or isinstance(results, Exception):
        assert repr(results) == repr(expected), f"{what}: {results!r}, but in pure Python {expected!r}"
        results = expected = None
    is_exact = kind in (MOVES, PICKS) and not backward
    error = 0 if is_exact else _error_allowed(twins + (expected or []))
    for actual, wanted in zip(results or [], expected or [], strict=True):
        _compare(actual, wanted, error, what)
    for actual, wanted in zip(operands, twins):
        _compare(actual, wanted, error if kind == WRITES else 0, f"an operand of {what}")
    if results is None:
        return None
    inherits = is_exact and values.exact.issuperset(x.storage for x in operands)
    if kind == WRITES:
        values.exact.discard(operands[0].storage)
    for y in results:
        values.keep(y, inherits)
    return Step(name, function, operands, results, is_exact)


def _run(steps, known, disturb=lambda y: None):
    """`known` has a tensor for the id of each input that the steps were drawn on, and gains their results."""
    for step in steps:
        operands = [known[id(x)] for x in step.operands]
        results = step.function(*operands)
        results = [] if results is None else tensors_in(results)
        known.update(zip(map(id, step.results), results, strict=True))
        for y in [] if step.is_exact else results:
            disturb(y)
    return known


def _jiggle(y):
    """Errors like those of rounding, to learn how much the later steps magnify them."""
    if y.dtype.kind & INEXACT and y.storage.writable and not (y.layout.mode or y.layout.overlaps):
        noise = np.random.default_rng(0).uniform(-1, 1, y.shape) * _error_allowed([y]) / HALF_ROUNDINGS
        y.add_(sg.asarray(noise).astype(y.dtype))


def _check_compiled(values, steps):
    used = {id(x) for step in steps for x in step.operands}
    inputs = {id(x): start for x, start in zip(values.inputs, values.pristine) if id(x) in used}
    written = {step.operands[0].storage for step in steps if step.name == "write"}
    weights = {id(x) for x in values.inputs if id(x) in used and x.storage not in written and values.one_in(3)}
    names = [name for name in inputs if name not in weights]
    wanted = [id(y) for step in steps for y in step.results if step is steps[-1] or values.one_in(3)] + names

    def program(*arguments, **options):
        known = _run(steps, inputs | dict(zip(names, arguments)), **options)
        return [known[name] for name in wanted]

    dynamic, first = values.pick(False, False, True, 0), [inputs[name] for name in names]
    extent = values.pick(0, *[n for x in first for n in x.shape])
    shorter = [x[tuple(slice(n - (n == extent) * (1 + n // 3)) for n in x.shape)] for x in first]
    fast, what = sg.compile(program, dynamic=dynamic), f"compiled {[step.name for step in steps]}, {dynamic=}"
    for arguments in first, shorter, first:
        expected = _outcome(program, duplicates(arguments))
        if isinstance(expected, Exception):
            continue
        shaken = _outcome(lambda *given: program(*given, disturb=_jiggle), duplicates(arguments))
        if isinstance(shaken, Exception):
            continue
        floor = _error_allowed(expected + list(inputs.values()) + [y for step in steps for y in step.results])
        for actual, right, other in zip(fast(*duplicates(arguments)), expected, shaken, strict=True):
            gap = abs(as_array(right) - as_array(other)) if right.dtype.kind & INEXACT else np.zeros(0)
            _compare(actual, right, floor + 8 * np.max(gap, initial=0, where=np.isfinite(gap)), what)


def check(data):
    values = Values(data)
    simd, threads = values.pick(*singe_native.instruction_sets()), values.pick(1, 2, 3)
    with sg.configure(native=True, simd=simd, threads=threads), warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.filterwarnings("ignore", "compile: ")
        steps = [step for step in [_drawn(values) for _ in range(1 + values.below(8))] if step]
        if steps:
            with contextlib.suppress(CaptureError):  # a step needs to see its operands' values
                _check_compiled(values, steps)
