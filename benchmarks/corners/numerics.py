"""Linear algebra, Fourier transforms and signals."""

import numpy as np

from ..cases.kinds import Input, derived
from .kinds import CUBE, MATRIX, ROWS, TALL, VECTOR, Extent, Made, N, case
from .layer_kinds import against_torch, differentiable, double

_SIDE = Extent(7, 203)
_STACKS = {"": (_SIDE, _SIDE), " of 3x3s": (Extent(5, 5003), 3, 3), " of 11x11s": (Extent(2, 401), 11, 11)}
_LOOSE = 5e-3
_SOUND = (3, Extent(1501, 100_003))


def _regular(shape):
    return derived(shape, lambda x: x + 3 * np.sqrt(x.shape[-1]) * np.eye(x.shape[-1], dtype=x.dtype))


def _definite(shape):
    return derived(shape, lambda x: x @ x.mT / x.shape[-1] + np.eye(x.shape[-1], dtype=x.dtype))


def _complex(shape):
    return Input(shape, "complex64", lambda *shape, seed: Input(shape).values(*shape, 2, seed=seed).view("c8")[..., 0])


def _call(package, name, **keywords):
    return lambda xp, *given: getattr(getattr(xp, package), name)(*given, **keywords)


def _linalg(label, *arguments, tolerance=_LOOSE, answer=lambda result: result, numpy=True, **keywords):
    function = _call("linalg", label.split()[0], **keywords)
    return case(f"linalg.{label}", function, *arguments, tolerance=tolerance, answer=answer, numpy=numpy and function)


def _factorizations(kind, shape):
    regular, definite, sides = _regular(shape), _definite(shape), (*shape[:-1], 2)
    factored = Made(lambda xp, a: xp.linalg.lu_factor(a), regular)
    return [
        *(_linalg(name + kind, definite) for name in ("cholesky", "eigvalsh", "slogdet")),
        *(_linalg(name + kind, regular) for name in ("inv", "pinv", "svdvals", "matrix_rank")),
        *(_linalg(name + kind, regular, tolerance=None) for name in ("qr", "svd", "eig", "eigvals")),
        *(_linalg(name + kind, regular, numpy=None) for name in ("lu", "lu_factor")),
        _linalg("eigh" + kind, definite, answer=lambda result: result[0]),
        _linalg("det" + kind, Made(lambda xp, a: a / 1.7, definite)),
        _linalg("solve" + kind, regular, sides),
        _linalg("lstsq" + kind, regular, sides, answer=lambda result: result[0], numpy=len(shape) == 2 or None),
        _linalg("solve_triangular" + kind, regular, sides, upper=True, numpy=None),
        _linalg("matrix_power" + kind, definite, 5),
        against_torch("linalg.lu_solve" + kind, lambda xp, lu, b: xp.linalg.lu_solve(*lu, b), factored, sides),
        *(
            differentiable(f"linalg.{name}{kind}", _call("linalg", name), regular, *more, tolerance=_LOOSE)[1]
            for name, *more in (("inv",), ("solve", sides), ("svdvals",))
        ),
    ]


def _fft(label, argument, **axes):
    name = label.split()[0]
    lazy = _call("fft", name, **({"dim": axes["axis"]} if axes else {}))
    return case(f"fft.{label}", _call("fft", name, **axes), argument, torch=lambda xp, x: lazy(xp, x).resolve_conj())


def _stft(xp, x, window):
    return xp.stft(x, 400, 160, window=window, return_complex=True)


def _window(name):
    return against_torch(name, lambda xp, n: getattr(xp.signal, name)(n), N, torch=lambda xp, n: getattr(xp, name)(n))


_HANN = derived((400,), lambda x: np.hanning(400))
_LINES = {
    "of a prime length": (Extent(101, 100_003),),
    "of an odd length": (Extent(135, 3**7 * 5**3),),
    "of prime rows": (Extent(3, 211), Extent(17, 1103)),
    "of even rows": (Extent(3, 503), Extent(20, 1000)),
    "of short rows": (Extent(11, 30_011), 12),
}
_PLANES = (3, Extent(6, 300), Extent(10, 350))

CASES = [
    *(each for kind, shape in _STACKS.items() for each in _factorizations(kind, shape)),
    *(_linalg(f"vector_norm of order {order}", VECTOR, ord=order) for order in (0, 1, 2, 3, np.inf)),
    *(_linalg(f"matrix_norm of order {order}", MATRIX, ord=order) for order in ("fro", 1, np.inf)),
    _linalg("vector_norm of rows", MATRIX, axis=1),
    _linalg("vector_norm of columns", MATRIX, axis=0),
    _linalg("vector_norm of triples", TALL, axis=1),
    _linalg("norm", MATRIX),
    _linalg("norm float64", double(MATRIX)),
    differentiable("linalg.norm", _call("linalg", "norm"), MATRIX, tolerance=0.1)[1],
    _linalg("cross", TALL, TALL),
    case("linalg.outer", _call("linalg", "outer"), (ROWS,), MATRIX[1:], torch=lambda xp, a, b: xp.outer(a, b)),
    case("linalg.trace", _call("linalg", "trace"), CUBE, torch=lambda xp, x: x.diagonal(0, -2, -1).sum(-1)),
    *(_fft(f"fft {label}", _complex(shape)) for label, shape in _LINES.items()),
    *(_fft(f"rfft {label}", shape) for label, shape in _LINES.items()),
    *(_fft(name, _complex(_PLANES)) for name in ("ifft", "irfft", "hfft", "fftn", "ifftn", "irfftn")),
    *(_fft(name, _PLANES) for name in ("ihfft", "rfftn", "fftshift", "ifftshift")),
    _fft("fft of columns", _complex(_PLANES), axis=1),
    _fft("rfft of columns", _PLANES, axis=1),
    _fft("fft of real rows", _PLANES),
    _fft("rfft float64", double(_PLANES)),
    _fft("rfftn of prime extents", CUBE),
    *(_fft(name, N) for name in ("fftfreq", "rfftfreq")),
    against_torch("stft", _stft, _SOUND, _HANN),
    against_torch(
        "istft",
        lambda xp, x, w: xp.istft(x, 400, 160, window=w),
        Made(_stft, _SOUND, _HANN),
        Made(lambda xp, w: w, _HANN),
    ),
    *(_window(f"{name}_window") for name in ("bartlett", "blackman", "hamming", "hann", "kaiser")),
]
