"""The tensor as a Python object: its methods, text, errors, public names, and other libraries' use of it."""

import re

import pytest
import torch

import singe as sg

from .oracles import array, check, normal, tensor

pytestmark = pytest.mark.usefixtures("backend")

# The same source runs on a singe tensor and on a PyTorch one. `i` holds indices.
HABITS = """
x.view(2, -1).t(); x.permute(1, 0).contiguous().view_as(x); x[0].expand_as(x); x.unflatten(1, (2, -1)).movedim(0, 2)
x.repeat(2, 1, 2); x.repeat_interleave(2, dim=1); x.repeat_interleave(i, dim=0); x.roll(1, 1); x.diagonal(1)
x.tril(-1); x.triu(diagonal=1); x.sum(dim=1, keepdim=True); x.amax(dim=(0, 1)); x.logsumexp(1); x.norm(dim=1)
x.cumsum(dim=0); x.cummax(dim=1).values; x.topk(2, dim=0).values; x.kthvalue(2).values; x[0, :3].median()
x.var(-1, unbiased=False, keepdim=True); x.std(0, True); (x * 0).std(dim=1, correction=1); x.to(i, non_blocking=True)
x.quantile(0.3, dim=1); x.add(x[0], alpha=2); x.sub(1, alpha=3); x.mm(x.T); x[0].dot(x[1]); x.lerp(x * x, 0.7)
x.clamp_min(0); x.clamp_max(0); x.where(x > 0, x * x); x.type_as(i); x.int(); x.gt(0); x.new_zeros(2, 1)
x.new_ones((2,)); x.new_full((2,), 3); x.new_tensor([1, 2]); x.index_select(1, i); x.masked_select(x > 0)
x.index_add(0, i, x * x); x.scatter(0, i[:, None], x[:, :1] * 2); x.scatter_reduce(0, i[:, None], x[:, :1] * 2, "amax")
x.scatter_reduce(1, i[None], x[:1, :3] * 2, "mean", include_self=False); x.masked_scatter(x > 0, x * x); x.nan_to_num()
x.add_(x[0].clone(), alpha=2); x.sub_(1); x.mul_(3); x.div_(4); x.pow_(2); x.clamp_(-0.5, 0.5); x.clamp_(min=0)
x.masked_fill_(x > 0, 2); x.addcmul_(x + 1, x + 2, value=3); x.addcdiv_(x + 1, x + 9, value=3); x.lerp_(x * 2, 0.3)
x.abs_(); x.neg_(); x.exp_(); x.relu_(); x.sigmoid_(); x.tanh_(); (x * x).sqrt_(); (x * x).log_(); x.floor_()
x.ceil_(); x.round_(); x.tril_(); x.triu_(1); x[0].fill_(2) + x; x.index_fill_(1, i, 2); x.index_add_(0, i, x * 2)
x.scatter_(0, i[:, None], x[:, :1] * 2); x.scatter_add_(0, i[:, None], x[:, :1] * 2); x.masked_scatter_(x > 0, x * 2)
"""


@pytest.mark.parametrize("source", re.split("; |\n", HABITS.strip()))
def test_methods_and_their_gradients_match_pytorch(source):
    t, index = torch.tensor(normal(3, 4, dtype="float64"), requires_grad=True), torch.tensor([2, 0, 1])
    leaf = tensor(t).requires_grad_()
    theirs, ours = {"x": t.clone(), "i": index}, {"x": leaf.clone(), "i": tensor(index)}
    actual, wanted = eval(source, ours), eval(source, theirs)
    check(actual, wanted, atol=1e-15)
    check(ours["x"], theirs["x"], atol=1e-15)
    check(eval(source, {"x": tensor(t, "flipped"), "i": tensor(index)}), wanted, atol=1e-15)
    if wanted.requires_grad:
        weights = normal(*wanted.shape, dtype="float64", seed=1)
        (wanted * torch.tensor(weights)).sum().backward()
        (actual * tensor(weights)).sum().backward()
        check(leaf.grad, t.grad, atol=1e-14)


@pytest.mark.parametrize("mode", ["constant", "reflect", "replicate", "circular"])
def test_padding_has_a_gradient(mode):
    t, weights = torch.tensor(normal(1, 3, 4), requires_grad=True), normal(1, 5, 7)
    x = tensor(t).requires_grad_()
    (torch.nn.functional.pad(t, (1, 2, 2, 0), mode) * torch.tensor(weights)).sum().backward()
    (sg.pad(x, ((0, 0), (2, 0), (1, 2)), mode) * tensor(weights)).sum().backward()
    check(x.grad, t.grad, atol=1e-6)


def test_filling_at_random():
    sg.manual_seed(0)
    even, bell = array(sg.zeros(2000).uniform_(2, 4)), array(sg.zeros(2000).normal_(5, 2))
    assert 2 <= even.min() < 2.1 and 3.9 < even.max() < 4
    assert (bell.mean(), bell.std()) == pytest.approx((5, 2), abs=0.2)


def test_python_protocols():
    x = sg.arange(6).reshape(2, 3)
    assert (len(x), [row.tolist() for row in x], 4 in x, 9 in x) == (2, [[0, 1, 2], [3, 4, 5]], True, False)
    assert (int(x[1, 1]), float(x[1, 1]), complex(x[1, 1]), bool(x[0, 0]), "abc"[x[0, 2]]) == (4, 4, 4, False, "c")
    assert (x.T.stride(), x.element_size(), x.nbytes, x.is_floating_point()) == ((1, 3), 8, 48, False)
    assert f"{sg.asarray(2 / 3):.2f}" == "0.67"
    assert (x == None) is False  # noqa: E711


@pytest.mark.parametrize(
    ("make", "text"),
    [
        (lambda: sg.asarray(True), "tensor(True)"),
        (lambda: sg.asarray([[1, -20], [3, 4]]), "tensor([[  1, -20],\n        [  3,   4]])"),
        (lambda: sg.asarray([1, float("nan")], dtype=sg.float16), "tensor([ 1., nan], dtype=float16)"),
        (lambda: sg.asarray([0.5, 1e-9]), "tensor([5.0000e-01, 1.0000e-09])"),
        (lambda: sg.asarray([0.5 - 1j]), "tensor([0.5000-1.0000j])"),
        (lambda: sg.zeros(2, 0), "tensor([], shape=(2, 0), dtype=float32)"),
        (lambda: sg.ones(1).requires_grad_(), "tensor([1.], requires_grad=True)"),
        (lambda: sg.ones(1).expand(10**12), "tensor([1., 1., 1., ..., 1., 1., 1.], shape=(1000000000000,))"),
        (lambda: sg.topk(sg.arange(3), 1), "Found(values=tensor([2]), indices=tensor([2]))"),
    ],
)
def test_repr(make, text):
    assert repr(make()) == text


@pytest.mark.parametrize(
    ("source", "kind", "message"),
    [
        ("x @ x", ValueError, "matmul: cannot multiply (2, 3) by (2, 3): inner sizes 3 and 2 differ"),
        ("x + x.T", ValueError, "add: cannot broadcast (2, 3) and (3, 2): sizes 2 and 3 differ"),
        ("x & x", TypeError, "bitwise_and: float32 tensors are not supported"),
        ("sg.exp([1.0])", TypeError, "exp: expected a tensor, not list"),
        ("x.sum(2)", IndexError, "sum: axis 2 is out of range for 2 dimensions"),
        ("x.sum((0, -2))", ValueError, "sum: axes (0, -2) name the same axis twice"),
        ("x.reshape(4, -1)", ValueError, "reshape: cannot arrange the 6 elements of shape (2, 3) as (4, -1)"),
        ("sg.reshape(x.T, 6, copy=False)", ValueError, "cannot become (6,) without a copy"),
        ("x[2]", IndexError, "index 2 is out of range for axis 0 of size 2"),
        ("x[:, i - 9]", IndexError, "index -9 is out of range for axis 1 of size 3"),
        ("x[0, 0, 0]", IndexError, "too many indices (3) for shape (2, 3)"),
        ("x[0.5]", IndexError, "cannot index with 0.5"),
        ("x[::0]", ValueError, "step cannot be zero"),
        ("x[x[0] > 0]", IndexError, "a mask of shape (3,) does not match sizes (2,)"),
        ("x[x.T[:0] > 0]", IndexError, "a mask of shape (0, 2) does not match sizes (2, 3)"),
        ("sg.linspace(0, 300, 3, dtype=sg.uint8)", OverflowError, "linspace: 300.0 is out of range for uint8"),
        ("x.unfold(1, 2, 0)", ValueError, "unfold: cannot take windows of size 2 and step 0"),
        ("bool(x)", ValueError, "bool: expected one element, but the shape is (2, 3)"),
        ("i.div_(2)", TypeError, "divide: a float32 result cannot be written to a tensor of int64"),
        ("i.clamp_(0.5)", TypeError, "clamp_: float32 values cannot be written to a tensor of int64"),
        ("x[0].add_(x)", ValueError, "add: a result of shape (2, 3) cannot be written to shape (3,)"),
        ("i.to(sg.int8) + 200", OverflowError, "add: 200 is out of range for int8"),
        ("sg.asarray([[1], [2, 3]])", ValueError, "asarray: the sequences are ragged"),
        ("sg.zeros(2**40, 2**40)", MemoryError, "larger than any address space"),
        ("sg.concat([x, x.T])", ValueError, "concat: shapes (2, 3) and (3, 2) differ outside axis 0"),
        ("sg.pad(x, -1)", ValueError, "pad: sizes cannot be negative"),
        ("sg.pad(x, (1, 2, 3))", ValueError, "pad: widths (1, 2, 3) are not one (before, after) pair"),
        ("sg.pad(x[:0], 1, 'wrap')", ValueError, "pad: mode 'wrap' cannot extend axis 0"),
        ("sg.repeat(i, i - 1)", ValueError, "repeat: counts cannot be negative"),
        ("sg.one_hot(i, 2)", IndexError, "one_hot: index 2 is out of range"),
        ("sg.scatter(i, 0, i, x[0])", TypeError, "scatter: float32 values cannot be written to a tensor of int64"),
        ("sg.scatter(x, 0, i[None], 1)", IndexError, "scatter: index 2 is out of range for axis 0 of size 2"),
        ("sg.scatter_reduce(i, 0, i, i, 'most')", ValueError, "scatter_reduce: reduce must be one of"),
        ("sg.index_add(x, 0, i, x)", ValueError, "index_add: values of shape (2, 3) are not 3 slices"),
        ("sg.gather_nd(x, i)", ValueError, "gather_nd: indices of shape (3,) do not end in coordinates"),
        ("sg.masked_scatter(x, x > 0, x[0])", ValueError, "the mask has 6 places, but there are only 3 values"),
        ("sg.topk(x, 4)", ValueError, "topk: cannot take 4 of the 3 elements along axis 1"),
        ("sg.quantile(x, 1.5)", ValueError, "quantile: q must be between 0 and 1, not 1.5"),
        ("sg.finfo(i)", TypeError, "finfo: int64 is not a floating-point dtype"),
    ],
)
def test_errors_name_the_op_and_the_values(source, kind, message):
    with pytest.raises(kind, match=re.escape(message)):
        eval(source, {"sg": sg, "x": sg.ones(2, 3), "i": sg.arange(3)})


def test_every_public_name_resolves():
    assert len(set(sg.__all__)) == len(sg.__all__)
    assert [name for name in sg.__all__ if not hasattr(sg, name)] == []


def test_einops():
    from einops import array_api as einops

    a = normal(2, 4, 6)
    for call in (
        lambda x: einops.rearrange(x, "b h (w c) -> c (b w) h", c=3),
        lambda x: einops.rearrange([x, x], "n b h w -> b (n h) w"),
        lambda x: einops.reduce(x, "b (h 2) w -> w h", "max"),
        lambda x: einops.repeat(x, "b h w -> b (h 2) w 3"),
        lambda x: einops.pack([x, x[..., 0]], "b h *")[0],
    ):
        check(call(tensor(a)), call(a))


def test_scikit_learn(monkeypatch):
    import sklearn
    from sklearn.decomposition import PCA
    from sklearn.preprocessing import MinMaxScaler

    monkeypatch.setenv("SCIPY_ARRAY_API", "1")
    a = normal(20, 4, dtype="float64")
    for estimator in (MinMaxScaler(), PCA(2, svd_solver="full")):
        wanted = sklearn.clone(estimator).fit(a).transform(a)
        with sklearn.config_context(array_api_dispatch=True):
            check(estimator.fit(tensor(a)).transform(tensor(a)), wanted, atol=1e-12)
