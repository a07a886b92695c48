"""The model that guests/graphs.py is given, and what it must answer on any runtime or host."""

import numpy as np
import pytest

from .guests import graphs
from .onnx_models import graph, model, node, port, runtime

_NODES = [
    node("Gemm", "x weight bias", "scores", transB=1),
    node("Softmax", "scores", "shares"),
    node("Shape", "x", "rows", end=1),
    node("Concat", "rows halves", "shape", axis=0),
    node("Reshape", "shares shape"),
]
_PORTS = [port("x", np.float32(0), ["batch", 3])]
_STORED = {"weight": np.cos(np.arange(12, dtype="f4")).reshape(4, 3), "bias": np.arange(4, dtype="f4") / 4}
MODEL = model(graph(_NODES, _PORTS, halves=[2, -1], **_STORED))


def check_graphs(values, captured=True):
    """The oracles are the same functions left uncompiled, and ONNX Runtime."""
    results, captures, outputs = values
    eager = [scenario(lambda function, **options: function)[1] for scenario in graphs.SCENARIOS]
    assert list(results) == [pytest.approx(each, abs=1e-4) for each in eager]
    assert all(0 < count < 4 for count in captures) if captured else not any(captures)
    session = runtime(MODEL)
    expected = [session.run(None, {"x": graphs.batch(size).numpy()})[0] for size in graphs.BATCHES]
    assert outputs == pytest.approx(graphs.flat(expected), abs=1e-6)
