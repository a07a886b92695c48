"""ONNX models: loading any bytes, and running those that load, on inputs made from what they declare."""

import itertools
from unittest import mock

import numpy as np

import singe as sg
from singe.core.layout import Layout
from singe.onnx import plan

from .onnx_models import mutate, seeds  # noqa: F401
from .onnx_peers import agreed_outputs, alike

ADDRESS_SPACE = 4 << 30

# A model is a program, and may rightly ask for any amount of work. Past these, its run is given up.
MAX_ELEMENTS = 1 << 16
MAX_SUBGRAPH_CALLS = 200

LOAD_ERRORS = (ValueError, NotImplementedError)
RUN_ERRORS = (ValueError, TypeError, IndexError, NotImplementedError, MemoryError)
RANDOM = ("Random", "Bernoulli", "Multinomial", "Dropout")


class TooMuchWork(BaseException):
    pass


def limited(owner, name, is_too_much):
    original = getattr(owner, name)

    def method(self, *args):
        if is_too_much(self):
            raise TooMuchWork
        return original(self, *args)

    return mock.patch.object(owner, name, method)


def feed(port, open_size):
    shape = [size if type(size) is int else open_size for size in port.shape or ()]
    if np.prod([size or 1 for size in shape], dtype=float) > MAX_ELEMENTS or port.dtype in (None, sg.bfloat16):
        raise TooMuchWork
    draws = np.random.default_rng(len(port.name)).uniform(-2, 2, shape)
    value = np.asarray(draws if port.dtype.is_floating_point else np.abs(draws).round()).astype(port.dtype.name)
    return [value, value] if "seq" in port.containers else value


def outputs(session, feeds):
    """Or the documented exception."""
    calls = itertools.count()
    with (
        limited(Layout, "_measure", lambda layout: layout.size > MAX_ELEMENTS),
        limited(plan._Body, "__call__", lambda _: next(calls) > MAX_SUBGRAPH_CALLS),
    ):
        try:
            return session.run(None, feeds)
        except RUN_ERRORS as error:
            return error


def fail(what, model, *details):
    """Findings are kept by their type, so each set of operators gets its own."""
    raise type(what + "".join(filter(str.isalnum, sorted(model.operators)))[:60], (AssertionError,), {})(*details)


def check(data):
    try:
        session = sg.onnx.InferenceSession(data)
    except LOAD_ERRORS as error:
        assert str(error).startswith("onnx.load: "), error
        return
    model = session.model
    is_open = any(type(size) is not int for port in model.inputs for size in port.shape or ())
    try:
        for open_size in (2, 3, 5) if is_open else (2,):
            feeds = {port.name: feed(port, open_size) for port in model.inputs}
            first, second = outputs(session, feeds), outputs(session, feeds)  # only the second is lowered to steps
            if any(kind.startswith(RANDOM) for kind in model.operators):
                return
            if type(first) is not type(second) or (type(first) is list and not alike(first, second)):
                fail("Unsteady", model, first, second)
            expected = agreed_outputs(data, feeds) if type(first) is list else None
            if expected is not None and not alike(first, expected):
                fail("Wrong", model, first, expected)
    except TooMuchWork:
        pass
