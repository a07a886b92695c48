"""Moving values between singe and its oracles, and Hypothesis strategies for tensors of every layout."""

import numpy as np
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

import singe as sg

FLOATS = ["float32", "float64"]
INTEGERS = ["int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"]
COMPLEXES = ["complex64", "complex128"]
DTYPES = ["bool", *INTEGERS, "float16", *FLOATS, *COMPLEXES]  # all that NumPy has too
LAYOUTS = ["dense", "transposed", "flipped", "strided", "offset"]

_TOLERANCES = {"float16": 2e-3, "float32": 2e-6, "complex64": 2e-6, "float64": 1e-13, "complex128": 1e-13}


def tensor(array, layout="dense"):
    """A singe tensor with the values of a NumPy array or a PyTorch tensor, in the named layout."""
    array = np.asarray(array.detach() if hasattr(array, "detach") else array)
    dtype = getattr(sg, array.dtype.name)
    x = sg.asarray(array.ravel().tolist(), dtype=dtype).reshape(array.shape)
    if layout == "dense":
        return x
    if layout == "transposed":
        room = sg.zeros(array.shape[::-1], dtype=dtype).permute(tuple(reversed(range(array.ndim))))
    elif layout == "flipped":
        room = sg.flip(sg.zeros(array.shape, dtype=dtype))
    elif layout == "strided":
        room = sg.zeros((*array.shape, 3), dtype=dtype)[..., 1]
    else:
        room = sg.zeros(array.size + 3, dtype=dtype)[3:].reshape(array.shape)
    return room.copy_(x)


def array(x):
    """A NumPy copy of a singe tensor. bfloat16 comes as float32."""
    return np.array(x.tolist(), dtype="float32" if x.dtype is sg.bfloat16 else x.dtype.name).reshape(x.shape)


def check(actual, expected, *, rtol=None, atol=0.0, dtype=None):
    """Same shape, dtype (unless another is named) and values. Floats may differ by a few roundings."""
    expected = np.asarray(expected.detach() if hasattr(expected, "detach") else expected)
    assert actual.shape == expected.shape
    assert actual.dtype.name == (dtype or expected.dtype.name)
    if actual.dtype.name in _TOLERANCES or actual.dtype is sg.bfloat16:
        rtol = _TOLERANCES.get(actual.dtype.name, 1.6e-2) if rtol is None else rtol
        np.testing.assert_allclose(array(actual), expected, rtol=rtol, atol=atol)
    else:
        np.testing.assert_array_equal(array(actual), expected)


def normal(*shape, dtype="float32", seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape).astype(dtype)


def shapes(min_dims=0, max_dims=4, min_side=0, max_side=5):
    return hnp.array_shapes(min_dims=min_dims, max_dims=max_dims, min_side=min_side, max_side=max_side)


@st.composite
def pairs(draw, dtype=DTYPES, shape=None, elements=None):
    """The same values as a singe tensor in any layout, broadcast ones too, and as a NumPy array."""
    dtype = dtype if isinstance(dtype, str) else draw(st.sampled_from(dtype))
    shape = shape if isinstance(shape, tuple) else draw(shapes() if shape is None else shape)
    layout = draw(st.sampled_from([*LAYOUTS, "broadcast"]))
    stored = tuple(draw(st.sampled_from([1, n])) for n in shape) if layout == "broadcast" else shape
    values = draw(hnp.arrays(dtype, stored, elements=elements))
    if layout == "broadcast":
        return sg.broadcast_to(tensor(values), shape), np.broadcast_to(values, shape).copy()
    return tensor(values, layout), values
