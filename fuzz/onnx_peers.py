"""What ONNX Runtime and the standard's reference both make of a valid model.

Either has faults of its own, so only their agreement counts, and they run in a process that may crash or hang.
"""

import functools
import multiprocessing
import warnings

import numpy as np

PATIENCE = 5  # seconds


def alike(ours, theirs):
    """Arrays, or lists of them, or None. Where theirs is not finite, the standard seldom says what is right."""
    if not isinstance(theirs, np.ndarray) or not isinstance(ours, np.ndarray):
        same_kind = type(ours) is type(theirs) and len(ours or ()) == len(theirs or ())
        return same_kind and all(map(alike, ours or (), theirs or ()))
    if (ours.shape, ours.dtype) != (theirs.shape, theirs.dtype):
        return False
    if theirs.dtype.kind in "iub":
        return bool((ours == theirs).all())
    tolerance = 1e-3 if theirs.itemsize > 2 else 3e-2
    ours, theirs = [each.astype(complex)[np.isfinite(theirs)] for each in (ours, theirs)]
    return np.allclose(ours, theirs, rtol=tolerance, atol=tolerance * np.abs(theirs).max(initial=1))


def _agreed(data, feeds):
    import onnx.reference
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    model = onnx.load_from_string(data)
    onnx.checker.check_model(model)
    results = onnxruntime.InferenceSession(data, options).run(None, feeds)
    return results if alike(onnx.reference.ReferenceEvaluator(model).run(None, feeds), results) else None


def _serve(pipe):
    warnings.simplefilter("ignore")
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
