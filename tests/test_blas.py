"""The `blas` feature, with Debian's OpenBLAS and Netlib builds."""

import shutil
import sys
from ctypes.util import find_library

import numpy as np
import pytest

import singe as sg
from singe.nn import functional as F
from singe.testing import check_backend, samples

from .conftest import configured, missing
from .processes import bare_python, run, succeed

REPORT = "import singe as sg; print(sg.features().blas, (sg.ones(2, 3) @ sg.ones(3, 2)).sum().item())"

# Stands in for a library, to show which products reach it.
SPY = """
void cblas_sgemm(int order, int ta, int tb, int m, int n, int k, float alpha, const float *a, int lda,
                 const float *b, int ldb, float beta, float *c, int ldc) {
    for (int i = 0; i < m * n; i++) c[i] = -m;
}
void cblas_dgemm(void) {}
"""


@pytest.fixture(autouse=True)
def plugin():
    with configured(native=True, blas=False):
        yield


@pytest.fixture(params=["openblas", "netlib", "openblas64"])
def library(request):
    try:
        restorer = sg.configure(blas=request.param)
    except RuntimeError as error:
        missing(str(error))
    with restorer:
        yield request.param


@pytest.fixture(scope="module")
def spy(tmp_path_factory):
    folder = tmp_path_factory.mktemp("blas")
    (folder / "spy.c").write_text(SPY)
    succeed(shutil.which("cc") or missing("no cc"), "-shared", "-fPIC", "spy.c", "-o", "Spy.so", cwd=folder)
    return folder / "Spy.so"


def test_features_name_the_library(library):
    assert sg.features().blas == library and "blas" not in sg.features().why
    with sg.configure(blas=False) as features:
        assert (features.blas, features.why["blas"]) == (None, "turned off")


def test_true_picks_a_library():
    find_library("openblas") or missing("OpenBLAS is not installed")
    with sg.configure(blas=True) as features:
        assert features.blas == ("accelerate" if sys.platform == "darwin" else "openblas")


def test_conformance(library):
    dtypes = [sg.float16, sg.float32, sg.float64, sg.complex64, sg.int32]
    chosen = samples(dtypes=dtypes, per_case=12, large=False)
    check_backend("cpu", [sample for sample in chosen if sample.case.name.startswith(("matmul", "linear"))])


VIEWS = {
    "dense": lambda x: x,
    "transposed": lambda x: x.mT,
    "padded": lambda x: x[..., 1:, 1:],
    "one row": lambda x: x[..., :1, :],
    "one column": lambda x: x[..., :1],
    "every other": lambda x: x[..., ::2, ::2],
    "reversed": lambda x: x[::-1, ..., ::-1, :],
    "repeated rows": lambda x: x.__array_namespace__().broadcast_to(x[..., :1, :], x.shape),
    "one matrix": lambda x: x[0, 0],
    "one for each batch": lambda x: x[:, :1],
}


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_every_pair_of_layouts(library, dtype):
    whole = np.random.default_rng(0).integers(-9, 9, (2, 2, 3, 7, 7)).astype(dtype)
    for left in VIEWS.values():
        for right in VIEWS.values():
            depth = min(left(whole[0]).shape[-1], right(whole[1]).shape[-2])

            def product(x, left=left, right=right, depth=depth):
                return left(x[0])[..., :depth] @ right(x[1])[..., :depth, :]

            np.testing.assert_array_equal(product(sg.asarray(whole)).numpy(), product(whole), strict=True)


@pytest.mark.parametrize("shape", [(5,), (1, 5), (4, 5), (2, 3, 5), (0, 5)])
def test_linear_adds_its_bias(library, shape):
    x, weight, bias = (np.random.default_rng(1).integers(-9, 9, size).astype("f4") for size in (shape, (3, 5), 6))
    result = F.linear(sg.asarray(x), sg.asarray(weight), sg.asarray(bias)[::2])
    np.testing.assert_array_equal(result.numpy(), x @ weight.T + bias[::2], strict=True)


def test_a_stride_beyond_32_bits(library, tmp_path):
    sparse_file = np.memmap(tmp_path / "rows", "f4", "w+", shape=2**31 + 3)
    rows = np.lib.stride_tricks.as_strided(sparse_file, (2, 3), (4 * 2**31, 4))
    rows[:] = [[1, 2, 3], [4, 5, 6]]
    assert (sg.from_dlpack(rows) @ sg.ones(3, 2)).tolist() == [[6, 6], [15, 15]]


def test_which_products_reach_the_library(spy):
    a, b = sg.ones(2, 4, 6), sg.ones(6, 6)
    with sg.configure(blas=spy) as features:
        assert features.blas == str(spy)
        assert (a @ b)[0, 0, 0].item() == F.linear(a, b, b[0])[0, 0, 0].item() == -8  # one call for the batch
        assert (a.mT @ a)[1, 0, 0].item() == -6
        assert (a[..., ::2] @ b[::2])[0, 0, 0].item() == 3
        assert (a.astype(sg.int32) @ b.astype(sg.int32))[0, 0, 0].item() == 6
    assert (a @ b)[0, 0, 0].item() == 6


def test_the_variable_keeps_the_case_of_a_path(spy):
    assert run(sys.executable, "-c", REPORT, SINGE_BLAS=str(spy)).stdout == f"{spy} -8.0\n"
    assert run(sys.executable, "-c", REPORT, SINGE_BLAS="OFF").stdout == "None 12.0\n"


@pytest.mark.parametrize(("name", "cause"), [("no-such-blas", "no-such-blas"), ("m", "cblas_sgemm")])
def test_an_unavailable_library_is_an_error_and_changes_nothing(name, cause):
    with pytest.raises(RuntimeError, match=f"cannot use blas='{name}': .*{cause}"):
        sg.configure(blas=name)
    assert sg.features().blas is None


@pytest.mark.parametrize("value", [1, "", b"openblas"])
def test_a_bad_value_is_named(value):
    with pytest.raises(ValueError, match="configure: blas must be"):
        sg.configure(blas=value)


def test_it_needs_the_plugin():
    assert "needs the native plugin" in bare_python(REPORT, SINGE_BLAS="openblas").stderr
