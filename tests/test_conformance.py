"""The conformance suite: that it covers the op table, catches faults, and passes on every backend there is."""

import importlib
import pickle
import pkgutil
import subprocess
import sys

import numpy as np
import pytest

import singe as sg
from singe.core.backend import DEVICES
from singe.testing import Sample, check_backend, check_gradients, op_table, planned_calls, samples
from singe.testing.sampling import cases, ops_of
from tests.conftest import configured
from tests.toy_backend import Toy

FAMILIES = ["elementwise", "array", "network", "numeric", "fused"]

# Ops that finite differences of a real function cannot reach.
NOT_DIFFERENTIABLE = {
    *("argmax", "argmin", "searchsorted", "true_positions"),  # integer results
    *("eig", "eigvals", "schur", "fft", "fftn", "rfft", "irfft"),  # complex inputs or results
    *("philox", "box_muller", "scale_to_range", "join_words", "random_order"),  # integer inputs
    *("window", "frequencies", "progression", "normal_quantile"),  # made from Python numbers
    *("quantize", "dequantize", "bit_field"),  # integer codes
    *("calibrate", "encode", "decode", "quantize_linear", "integer_matmul", "quantized_linear"),
    *("sgd_step", "adam_step", "adagrad_step", "rmsprop_step"),  # never recorded
    *("clip_in_place", "scale_in_place", "running_moments"),
    *("fused", "finished"),  # made by compile, after differentiation
    *("plane_product", "scaled_or_zero"),  # only ever inside plane_fft and channel_dropout, which have their own rules
    "scale_gradient",  # whose purpose is a gradient that is not the derivative
}


def of_family(family, **options):
    members = importlib.import_module(f"singe.testing.{family}_cases").CASES
    return [sample for sample in samples(**options) if sample.case in members]


def library_ops():
    """The table, less the ops that other tests define."""
    return {name: op for name, op in op_table().items() if op.infer.__module__.startswith("singe.")}


@pytest.fixture
def register():
    known = list(DEVICES)
    yield lambda backend: sg.register_backend("toy", backend)
    DEVICES[:] = known


def plugin_settings():
    """Every instruction set that this machine has, on one thread and on several."""
    with configured(native=True):
        import singe_native

        return [
            {"native": True, "simd": simd, "threads": n} for simd in singe_native.instruction_sets() for n in (1, 3)
        ]


def test_the_table_is_whole():
    source = "from singe.testing import op_table; print(*op_table())"  # in a process that has loaded nothing else
    loaded = subprocess.check_output([sys.executable, "-c", source], text=True).split()
    for module in pkgutil.walk_packages(sg.__path__, "singe."):
        importlib.import_module(module.name)
    assert set(library_ops()) == set(loaded)


def test_every_op_has_samples(register):
    sampled = set().union(*map(ops_of, cases()))
    transfer, device = samples("to_device")[0], register(Toy())  # which plans nothing until there are two devices
    sampled |= {op.name for op, _, _ in planned_calls(transfer.function, [transfer.inputs()[0].to_device(device)])}
    assert set(library_ops()) - sampled == set()


def test_samples_of_one_op():
    chosen = samples("conv_backward_weight", dtypes=[sg.float64], per_case=2, large=False)
    assert {sample.case.name for sample in chosen} >= {"conv1d", "conv2d", "conv3d"}
    sample = samples("cumulative_max", per_case=1)[0]
    calls = planned_calls(sample.function, sample.inputs())
    assert ("cumulative_max", (2, 3, sample.n), (1,)) in [
        (op.name, xs[0].shape, attrs) for op, xs, attrs in calls if xs
    ]
    with pytest.raises(ValueError, match="no op named 'absent'"):
        samples("absent")


def test_samples_are_seeded_and_varied():
    first, again, other = (samples(per_case=1, seed=seed) for seed in (0, 0, 1))
    assert len({case.name for case in cases()}) == len(cases())
    assert list(map(repr, first)) == list(map(repr, again))
    assert [(s.dtype, s.variant, s.n) for s in first] != [(s.dtype, s.variant, s.n) for s in other]
    sg.testing.assert_close(first[0].inputs(), again[0].inputs(), rtol=0, atol=0, equal_nan=True)
    adds = [sample for sample in samples() if sample.case.name == "add"]
    assert {sample.n for sample in adds} >= set(range(68))
    assert len({(sample.dtype, sample.variant) for sample in adds}) > 13 * 10


@pytest.mark.parametrize("native", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_every_gradient_against_finite_differences(native, register, monkeypatch):
    """An op with a rule counts once the rule has been used, and any other composite once it has been planned."""
    reached, failures = set(), []

    def watch(op, attribute):
        original = getattr(op, attribute)
        monkeypatch.setattr(op, attribute, lambda *arguments: reached.add(op.name) or original(*arguments))

    differentiable = [op for op in library_ops().values() if op.gradient or op.decompose]
    for op in differentiable:
        watch(op, "gradient" if op.gradient else "infer")
    with configured(native=native):  # which forgets the plans made so far
        device = register(Toy())
        check_gradients(lambda x: x.to_device(device) ** 2, sg.ones(2, dtype=sg.float64))
        for case in cases():
            if case.order:
                sample = Sample(case, sg.float64, "transposed", case.sizes[:3][-1], 0)
                try:
                    check_gradients(sample.function, sample.inputs(), case.order)
                except AssertionError as error:
                    failures.append(f"{sample}: {error}")
    assert failures == []
    assert {op.name for op in differentiable} - reached - NOT_DIFFERENTIABLE == set()


@pytest.mark.parametrize("family", FAMILIES)
def test_the_plugin(family):
    check_backend("cpu", of_family(family, per_case=4, large=False), plugin_settings())


def test_the_plugin_on_large_inputs():
    names = ("add", "exp", "sum", "softmax", "take rows", "matmul of squares", "layer_norm by rows")
    check_backend("cpu", [sample for sample in samples(per_case=0) if sample.case.name in names], plugin_settings())


@pytest.mark.slow
@pytest.mark.parametrize("family", FAMILIES)
def test_the_plugin_on_every_sample(family):
    check_backend("cpu", of_family(family), plugin_settings())


@pytest.mark.parametrize("family", FAMILIES)
def test_a_third_party_backend(register, family):
    check_backend(register(Toy()), of_family(family, per_case=3, large=False))


def test_tensors_leave_another_device_by_copy(register, tmp_path):
    device = register(Toy())
    x = sg.from_dlpack(np.arange(6.0), device=device).reshape(2, 3).T
    sg.save({"x": x}, tmp_path / "x")
    twin = pickle.loads(pickle.dumps(x))
    assert twin.device is device
    for values in (twin, x.numpy(), np.from_dlpack(x, device="cpu"), sg.load(tmp_path / "x")["x"]):
        assert values.tolist() == [[0, 3], [1, 4], [2, 5]]
    with pytest.raises(ValueError, match="it is on toy"):
        np.asarray(x, copy=False)


class DropsATail(Toy):
    def add(self, a, b, out):
        super().add(a, b, out)
        if out.size == 49:
            out.flat[-1] = 0


class IgnoresStrides(Toy):
    def add(self, a, b, out):
        super().add(a.ravel("K").reshape(a.shape), b, out)


class Overruns(Toy):
    def add(self, a, b, out):
        super().add(a, b, out)
        out.base[-1] ^= len(out.base) > out.nbytes


class LosesTheSignOfZero(Toy):
    def add(self, a, b, out):
        super().add(a + np.float32(0), b, out)


class SkipsNaN(Toy):
    def max(self, x, out, axes, keepdims):
        out[...] = np.fmax.reduce(x, axes, keepdims=keepdims)


class Approximates(Toy):
    def softmax(self, x, out, axis):
        super().softmax(x.astype(np.float16), out, axis)


class HasNoKernels(Toy):
    def kernel(self, call):
        return None


@pytest.mark.parametrize(
    ("faulty", "case", "report"),
    [
        (DropsATail, "add", r"add\(float32, dense, n=49, seed=0\): result 0: 1 of 49 elements differ"),
        (IgnoresStrides, "add", "float32, transposed"),
        (Overruns, "add_", "the storage of input 0"),
        (LosesTheSignOfZero, "add", "special.* is 0.0, not -0.0"),
        (SkipsNaN, "max", "special.*not nan"),
        (Approximates, "softmax", "elements differ"),
        (HasNoKernels, "exp", "raised NotImplementedError.*device toy has no kernel"),
    ],
)
def test_faults_are_caught(register, faulty, case, report):
    chosen = [sample for sample in samples(dtypes=[sg.float32], large=False) if sample.case.name == case]
    check_backend(register(Toy()), chosen)
    DEVICES.pop()
    with pytest.raises(AssertionError, match=report):
        check_backend(register(faulty()), chosen)


def test_the_suite_runs_on_micropython(micropython):
    source = """
import singe as sg
from singe.reference import Reference
from singe.testing import check_backend, check_gradients, samples

chosen = samples(per_case=1, large=False)
check_backend(sg.register_backend("twin", Reference()), chosen)
check_gradients(sg.tanh, sg.asarray([0.5, 1], dtype=sg.float64))
print(chosen)
"""
    assert micropython(source).strip() == str(samples(per_case=1, large=False))
