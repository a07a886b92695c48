"""Cases for linear algebra, Fourier transforms, random numbers, optimizer steps and quantized weights."""

from ..core.dtypes import COMPLEX, INEXACT
from .case import EXACT, Case, sg, with_seed

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

linalg = sg.linalg

_LENGTHS = (1, 2, 3, 8, 12, 17, 64, 67)


def _regular(x: "Any") -> "Any":
    """A matrix that is far from singular, with eigenvalues and singular values that lie well apart."""
    rows, columns = x.shape[-2:]
    steps = sg.arange(2, columns + 2, dtype=sg.int8, device=x.device)
    return x + sg.eye(rows, columns, dtype=x.dtype, device=x.device) * steps


def _hermitian(x: "Any") -> "Any":
    return _regular(x + sg.conj(x.mT))


def _squares(n: int) -> "list[Any]":
    return [(2, n, n)]


def _tall(n: int) -> "list[Any]":
    return [(2, n + 1, n)]


def _system(n: int) -> "list[Any]":
    return [(2, n, n), (n, 2)]


def _matrices(name: str, function: "Callable[..., Any]", inputs: "Any" = _squares, **options: "Any") -> Case:
    def widened(*xs: "Any") -> "Any":
        return function(*[x.float() if x.dtype.itemsize == 2 else x for x in xs])

    return Case(name, widened, inputs, kinds=INEXACT, domain=(-0.1, 0.1), sizes=(1, 2, 3, 4), **options)


def _up_to_phase(factors: "Any") -> "list[Any]":
    """Eigenvectors and singular vectors are unique only up to a sign or a phase."""
    return [sg.abs(factor) for factor in factors]


def _eig(x: "Any") -> "Any":
    return sg.sort(linalg.eig(_regular(x))[0].real), sg.sort(linalg.eigvals(_regular(x)).real)


def _random(name: str, draw: "Callable[[Any], Any]", **options: "Any") -> Case:
    return Case(name, with_seed(draw), lambda n: [(3, n)], edges=("empty",), order=0, **options)


def _by_length(x: "Any") -> "Any":
    makers = sg.signal.hann_window, sg.signal.kaiser_window, sg.fft.fftfreq
    return tuple([make(x.size, dtype=x.dtype, device=x.device) for make in makers])


def _optimizer(name: str, **settings: "Any") -> Case:
    def two_steps(start: "Any", gradient: "Any") -> "Any":
        weight = start.clone().requires_grad_()
        optimizer = getattr(sg.optim, name)([weight], lr=0.1, **settings)
        for scale in (1, 2):
            weight.grad = gradient * scale
            optimizer.step()
        return weight

    title = " ".join([name] + sorted(settings))
    return Case(title, two_steps, lambda n: [(3, n)] * 2, domain=(0.1, 2.0), order=0, large=0 if settings else 40_001)


def _clipped(start: "Any", gradient: "Any") -> "Any":
    weight = start.clone().requires_grad_()
    weight.grad = gradient.clone()
    sg.nn.utils.clip_grad_value_([weight], 3.0)
    return sg.nn.utils.clip_grad_norm_([weight], 2.0), weight.grad


def _quantized(name: str, **settings: "Any") -> Case:
    def round_trip(weight: "Any", x: "Any") -> "Any":
        packed = sg.quantize(weight, **settings)
        return sg.dequantize(packed), x @ packed.T, packed[1:].T + 1

    return Case(name, round_trip, lambda n: [(n, 8), (3, 8)], domain=(-1.0, 1.0), sizes=_LENGTHS, order=0)


def _in_integers(x: "Any", weight: "Any") -> "Any":
    codes, scale, zero_point = sg.quantization.dynamic_quantize(weight)
    steps = sg.quantization.quantize_linear(x, scale, dtype=sg.int8)
    sums = sg.quantization.integer_matmul(steps, codes, None, zero_point)
    return sums, sg.quantization.dynamic_matmul(x, codes, scale, zero_point)


def _over_axes(x: "Any") -> "Any":
    return sg.fft.fftn(x), sg.fft.ifftn(x, axes=(2, 0), norm="ortho"), sg.fft.irfftn(x, (5, 4), (0, 1))


CASES = [
    _matrices("solve", lambda a, b: linalg.solve(_regular(a), b), _system),
    _matrices("solve_triangular", lambda a, b: linalg.solve_triangular(_regular(a), b, upper=True), _system),
    _matrices("inv", lambda x: linalg.inv(_regular(x))),
    _matrices("lu_factor", lambda x: linalg.lu_factor(_regular(x).flip(-2))),
    _matrices("det", lambda x: (linalg.det(_regular(x)), linalg.slogdet(_regular(x)))),
    _matrices("cholesky", lambda x: linalg.cholesky(_hermitian(x))),
    _matrices("eigh", lambda x: (_up_to_phase(linalg.eigh(_hermitian(x))), linalg.eigvalsh(_hermitian(x)))),
    _matrices("eig", _eig, order=0),
    _matrices("qr", lambda x: linalg.qr(_regular(x)), _tall),
    _matrices("svd", lambda x: _up_to_phase(linalg.svd(_regular(x), full_matrices=False)), _tall),
    _matrices("svdvals and pinv", lambda x: (linalg.svdvals(_regular(x)), linalg.pinv(_regular(x))), _tall),
    _matrices("vector_norm", lambda x: tuple([linalg.vector_norm(x + 1, axis=-1, ord=p) for p in (2, 3)])),
    Case("fft", lambda x: (sg.fft.fft(x), sg.fft.ifft(x, axis=0)), lambda n: [(3, n)], kinds=COMPLEX, sizes=_LENGTHS),
    Case("rfft", lambda x: sg.fft.irfft(sg.fft.rfft(x), n=9), lambda n: [(3, n)], sizes=_LENGTHS, order=0),
    Case("fftn", _over_axes, lambda n: [(2, 3, n)], kinds=COMPLEX, sizes=_LENGTHS),
    Case("rfftn", lambda x: sg.fft.irfftn(sg.fft.rfftn(x), (4, 5)), lambda n: [(2, 3, n)], sizes=_LENGTHS, order=0),
    Case("long fft", sg.fft.fft, lambda n: [(n,)], kinds=COMPLEX, sizes=(256, 257, 360)),
    Case("stft", lambda x: sg.stft(x, 4, 2, return_complex=False), lambda n: [(n + 4,)], sizes=_LENGTHS),
    _random("rand", lambda x: sg.rand_like(x), accuracy=EXACT, large=20_001),
    _random("randn", lambda x: sg.randn_like(x)),
    _random("randint", lambda x: (sg.randint_like(x, -5, 9), sg.randperm(x.size, device=x.device)), accuracy=EXACT),
    _random("trunc_normal_", lambda x: sg.nn.init.trunc_normal_(x.clone())),
    Case("windows and frequencies", _by_length, lambda n: [(n,)], sizes=_LENGTHS, order=0),
    _quantized("8 bits by channel", bits=8, axis=0),
    _quantized("4 bits by block", bits=4, block_size=4, symmetric=False),
    _quantized("2 bits", bits=2),
    Case("integer products", _in_integers, lambda n: [(3, n), (n, 70 - n)], accuracy=EXACT, order=0),
    Case("gradient clipping", _clipped, lambda n: [(3, n)] * 2, order=0),
    _optimizer("SGD"),
    _optimizer("SGD", momentum=0.9, weight_decay=0.1, nesterov=True),
    _optimizer("Adam"),
    _optimizer("Adam", amsgrad=True, maximize=True),
    _optimizer("AdamW", weight_decay=0.1),
    _optimizer("RMSprop", momentum=0.5, centered=True),
    _optimizer("Adagrad", lr_decay=0.1),
]
