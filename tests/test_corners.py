"""The survey of slow corners covers the public functions, and its cases compute what the peers do."""

import importlib

import pytest

import singe as sg
from benchmarks.compare import CaseFailed
from benchmarks.corners import all_cases, survey
from benchmarks.corners.kinds import VECTOR, case

PACKAGES = ["nn.functional", "nn.utils", "nn.utils.rnn", "linalg", "fft", "signal", "random", "quantization"]
NAMESPACES = ["singe", *(f"singe.{name}" for name in PACKAGES)]

# These do no work on a tensor's data, or have benchmarks of their own.
IDLE = """broadcast_shapes can_cast finfo iinfo isdtype result_type configure features profile register_backend
    Backend Device DType Tensor compile kernel load save enable_grad no_grad is_grad_enabled set_grad_enabled grad
    value_and_grad backward detach requires_grad_ retain_grad cpu cuda to_device dim numel element_size stride
    is_contiguous is_floating_point Generator get_rng_state set_rng_state initial_seed manual_seed seed LinAlgError
    deform_conv2d is_quantized from_blocks from_parts to_parts set_printoptions"""


def public_callables(namespace):
    names = getattr(namespace, "__all__", None) or dir(namespace)
    return {name for name in names if name[0] != "_" and callable(getattr(namespace, name, None))}


def test_every_public_function_has_a_case():
    public = public_callables(sg.Tensor).union(*(public_callables(importlib.import_module(n)) for n in NAMESPACES))
    public |= {name for name in public_callables(sg.nn.init) if name.endswith("_")}
    assert public - set(IDLE.split()).union(*(each.mentions() for each in all_cases())) == set()


def test_names_are_distinct():
    names = [each.name for each in all_cases()]
    assert sorted(names) == sorted(set(names))


@pytest.mark.filterwarnings("ignore")
def test_small_cases_agree_with_their_peers():
    libs, failures = survey.contenders(), {}
    for each in all_cases():
        try:
            survey.run(each, "small", libs)
        except Exception as error:
            failures[each.name] = error
    assert failures == {}


def test_a_wrong_result_is_caught():
    wrong = case("wrong", lambda xp, x: (x, x + 1), VECTOR, torch=lambda xp, x: (x, x + 2))
    with pytest.raises(CaseFailed, match="singe and torch differ by 1"):
        survey.run(wrong, "small", survey.contenders())
