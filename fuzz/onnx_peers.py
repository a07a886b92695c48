"""What ONNX Runtime and the standard's reference both make of a valid model.

Either has faults of its own, so only their agreement counts, and they run in a process that may crash or hang.
"""

import functools
import multiprocessing
import re
import warnings

import numpy as np
import onnx.reference
import onnxruntime
from onnx import numpy_helper

PATIENCE = 5  # seconds
HUGE = 1e6
NOT_A_SWITCH = re.compile(
    r"^(.|to|start|end|bits)$|axis|size|num_|group|type|_dim|height|width|ratio|index|gram|count$"
)


def alike(ours, theirs):
    """Arrays, or lists of them, or None. The standard seldom says how overflow and NaN spread, so they excuse."""
    if not isinstance(theirs, np.ndarray) or not isinstance(ours, np.ndarray):
        same_kind = type(ours) is type(theirs) and len(ours or ()) == len(theirs or ())
        return same_kind and all(map(alike, ours or (), theirs or ()))
    if (ours.shape, ours.dtype) != (theirs.shape, theirs.dtype):
        return False
    if theirs.dtype.kind in "iub":
        return bool((ours == theirs).all())
    tolerance = 1e-3 if theirs.itemsize > 2 else 3e-2
    largest = np.abs(theirs.astype(complex)).max(initial=1)
    return not largest < HUGE or np.allclose(ours.astype(complex), theirs, rtol=tolerance, atol=tolerance * largest)


def _is_tame(model):
    """The checker lets through switches that are neither 0 nor 1, and no two libraries round huge numbers alike."""
    attributes = [each for node in model.graph.node for each in node.attribute]
    numbers = [number for each in attributes for number in (each.f, *each.floats)]
    numbers += [np.abs(numpy_helper.to_array(each).astype(complex)).max(initial=0) for each in model.graph.initializer]
    switches = [each.i for each in attributes if not NOT_A_SWITCH.search(each.name)]
    return all(abs(number) < HUGE for number in numbers) and set(switches) <= {0, 1}


def _agreed(data, feeds):
    onnxruntime.set_default_logger_severity(4)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    model = onnx.load_from_string(data)
    onnx.checker.check_model(model)
    if not _is_tame(model):
        return None
    results = onnxruntime.InferenceSession(data, options).run(None, feeds)
    return results if alike(onnx.reference.ReferenceEvaluator(model).run(None, feeds), results) else None


def _serve(pipe):
    warnings.simplefilter("ignore")
    pipe.send("ready")
    while True:
        try:
            request = pipe.recv()
        except EOFError:
            return
        try:
            pipe.send(_agreed(*request))
        except Exception:
            pipe.send(None)


@functools.cache
def _peers():
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    process = context.Process(target=_serve, args=(theirs,), daemon=True)
    process.start()
    theirs.close()
    ours.recv()
    return process, ours


def agreed_outputs(data, feeds):
    """None if either refuses the model, or if they differ."""
    process, pipe = _peers()
    try:
        pipe.send((data, feeds))
        if pipe.poll(PATIENCE):
            return pipe.recv()
    except (EOFError, OSError):
        pass
    process.kill()
    _peers.cache_clear()
    return None
