"""What to write in place of the names that NumPy's and PyTorch's users expect. Python itself suggests for typos."""

from .compat import ROOT

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# For each package, and for the tensor: space-separated names that it lacks, and what serves instead.
HINTS = {
    "": {
        "array FloatTensor LongTensor": "tensor(data, dtype=...)",
        "as_tensor": "asarray(data)",
        "ndarray is_tensor": "Tensor, as in isinstance(x, Tensor)",
        "float half double int long short": "a dtype that names its width, such as float32 or int64",
        "concatenate hstack vstack": "concat(tensors, axis=...)",
        "transpose permute": "permute_dims(x, axes) or swapaxes(x, a, b)",
        "unsqueeze": "expand_dims(x, axis)",
        "ravel": "flatten(x)",
        "dot mm bmm": "matmul(a, b), or a @ b",
        "norm": "linalg.norm(x)",
        "numel": "x.size",
        "amax amin": "max(x) or min(x)",
        "power": "pow(x, y)",
        "arcsin arccos arctan arctan2": "asin, acos, atan or atan2",
        "mul sub div": "multiply, subtract or divide",
        "eq ne lt le gt ge": "equal, less and their kin, or an operator",
        "percentile": "quantile(x, q), with q from 0 to 1",
        "nansum": "sum(where(isnan(x), 0, x))",
        "repeat_interleave": "repeat(x, repeats, axis=...)",
        "view_as_real": "stack([x.real, x.imag], axis=-1)",
        "view_as_complex": "complex(x[..., 0], x[..., 1])",
        "inference_mode": "no_grad()",
        "device": 'a name, as in x.to("cuda")',
        "cuda": 'x.to("cuda"), which raises RuntimeError if there is no such GPU',
        "set_num_threads": "configure(threads=...)",
        "get_num_threads": "features().threads",
        "jit": "compile(function)",
        "amp autocast": 'compile(model, precision="bf16")',
        "distributions": "the functions of random",
        "utils": "randperm(n).split(batch_size) for batches, or autograd.checkpoint",
    },
    ".autograd": {"Variable": "the tensor itself, with requires_grad_() if it needs gradients"},
    ".fft": {"fft2 ifft2 rfft2 irfft2": "fftn and its kin, with axes=(-2, -1)"},
    ".random": {
        "default_rng RandomState": "Generator().manual_seed(seed)",
        "random": "rand(size)",
        "permutation shuffle": "x[randperm(len(x))]",
        "choice": "multinomial(weights, count) or randint(0, n, size)",
    },
    ".Tensor": {
        "values indices": "argmax, argsort or topk for positions: max, min, sort and median give only the values",
        "grad_fn": "requires_grad and is_leaf",
        "register_hook": "retain_grad() to see a gradient, or an autograd.Function to change it",
        "type byte char short": "to(dtype)",
        "nelement ndimension": "numel() or dim()",
        "new": "new_zeros(shape) or new_empty(shape)",
        "detach_": "x = x.detach()",
        "multinomial": "the function multinomial(x, count)",
        "bernoulli_": "copy_(bernoulli(x, p))",
        "is_cuda": "device",
        "itemsize": "element_size()",
        "strides": "stride(), which counts elements",
        "squeeze_ unsqueeze_ transpose_": "the method without the underscore: a tensor's shape never changes",
    },
}


def hint(owner: str, name: str) -> str:
    """The end of an error's message, or nothing."""
    for names, advice in HINTS.get(owner[len(ROOT) :], {}).items():
        if name in names.split():
            return f"; use {advice}"
    return ""


class _Absent:
    """Stands for one name. A `__getattr__` would serve them all, but would slow every attribute of a tensor."""

    def __init__(self, name: str) -> None:
        self.name = name

    def __get__(self, instance: "Any", owner: "Any" = None) -> "Any":
        raise AttributeError(f"'Tensor' object has no attribute {self.name!r}" + hint(ROOT + ".Tensor", self.name))


def explain_absences(tensor: type) -> None:
    for name in " ".join(HINTS[".Tensor"]).split():
        setattr(tensor, name, _Absent(name))
