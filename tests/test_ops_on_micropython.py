"""MicroPython's `math`, `struct` and built-ins differ from CPython's, but the ops' results must not."""

import json
import runpy

import numpy as np

import singe as sg

PROGRAM = """
import singe as sg

v = sg.asarray([-0.0, 1e-9, 0.5, -0.5, 1, -1, 2.5, -3, 800, -800, 1e200, sg.inf, -sg.inf, sg.nan], dtype=sg.float64)
z = sg.complex(v[:, None], v)
x, i = sg.asarray([[3, 1, 2, 1], [0, 5, sg.nan, 4]]), sg.asarray([1, 0, 1])
unary = "sqrt exp expm1 log log1p log2 sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh abs sign round"
binary = "divide floor_divide remainder fmod pow atan2 hypot logaddexp nextafter maximum isclose"
tensors = [getattr(sg, name)(values) for name in unary.split() for values in (v, z)]
tensors += [getattr(sg, name)(v[:, None], v) for name in binary.split()]
tensors += list(sg.unique_all(x)) + list(sg.cummax(x, 1)) + [sg.topk(x, 2).indices, sg.median(x, 1), sg.isin(x, i)]
tensors += [sg.searchsorted(sg.sort(x[0]), x), sg.scatter_reduce(x, 0, i[None], x, "mean"), x[::-1, i], sg.repeat(i, i)]
tensors += [sg.pad(x, 3, "reflect"), x.clone().clamp_(1, 2), x.half() / 3, (i + 2) ** 70, i.to(sg.uint64) > i - 1]
parts = [sg.concat([each.real, each.imag], None) for each in tensors]
report = str([[str(float(value)) for value in part.tolist()] for part in parts]).replace("'", '"')
"""


def test_both_runtimes_agree(micropython, tmp_path):
    (tmp_path / "program.py").write_text(PROGRAM)
    with sg.configure(native=False):  # the standard leaves some signs open, and the C library may choose otherwise
        here = json.loads(runpy.run_path(str(tmp_path / "program.py"))["report"])
    there = json.loads(micropython(PROGRAM + "print(report)"))
    for ours, theirs in zip(here, there, strict=True):
        np.testing.assert_allclose(np.array(theirs, float), np.array(ours, float), rtol=1e-6, atol=1e-300)
