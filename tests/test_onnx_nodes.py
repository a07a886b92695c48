"""The node tests that come with the `onnx` package."""

import re
import warnings

import onnx
import pytest
from onnx.backend.test.loader import load_model_tests

import singe as sg

from .onnx_models import same

# The cases that need not pass, by reason.
EXCUSED = {
    r"bernoulli|training_dropout(_default)?(_mask)?$": "they expect NumPy's random numbers",
    r"logsoftmax_small_log_probability.*_expanded": "their own nodes, each rounded, cannot give what they expect",
    r"attention_4d_causal_fp16_expanded": "it allows less than two roundings to float16",
    r"dft(_axis|_inverse)?(_opset19)?$": "they allow 1e-7 where float32 sums of thousands cancel",
    r"averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True": "ONNX Runtime differs too",
    r"image_decoder|dequantizepacked_empty": "the operator or its format is not supported",
}


def is_ours(case):
    """Whether a case is in the default domain, with values that our dtypes can hold."""
    net = sg.onnx.load(case.model.SerializeToString(), check=False)
    return all("." not in kind for kind in net.operators) and all(each.supported for each in net.inputs + net.outputs)


@pytest.fixture(scope="module")
def cases():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return list(filter(is_ours, load_model_tests(kind="node")))


def arrays(values):
    return [onnx.numpy_helper.to_array(each) if isinstance(each, onnx.TensorProto) else each for each in values]


def fault(case, runs):
    try:
        prepared = sg.onnx.backend.prepare(case.model)
        for inputs, outputs in case.data_sets * runs:
            same(list(prepared.run(arrays(inputs))), arrays(outputs), case.rtol, case.atol)
    except Exception as error:
        return f"{type(error).__name__}: {error}"[:300]
    return None


@pytest.mark.parametrize("runs", [1, pytest.param(2, marks=pytest.mark.slow)])
def test_the_standards_cases(backend, cases, runs):
    """The second run of a model is lowered to steps."""
    faults = {case.name.removeprefix("test_"): text for case in cases if (text := fault(case, runs))}
    assert {name: text for name, text in faults.items() if not any(re.match(each, name) for each in EXCUSED)} == {}
    assert len(cases) > 1950
    assert len(faults) < 0.03 * len(cases)
