"""Feed-forward layers and losses against PyTorch's."""

import inspect
import pickle

import numpy as np
import pytest
import torch

import singe as sg
from singe import nn
from singe.nn import functional as F
from singe.nn.wrapper import Wrapper
from tests.oracles import array, check, tensor
from tests.twins import agree, compare, doubles, ported

pytestmark = [pytest.mark.usefixtures("backend"), pytest.mark.filterwarnings("ignore::UserWarning")]


def case(name, inputs, *args, **kwargs):
    """A layer, its inputs (a shape, or a list of tensors) and its constructor's arguments."""
    return pytest.param(name, inputs if isinstance(inputs, list) else [doubles(*inputs)], args, kwargs, id=name)


ROWS, LINES, IMAGES, VOLUMES = (3, 4), (2, 4, 5), (2, 4, 4, 3), (2, 2, 3, 3, 3)
RANKS = {"1d": LINES, "2d": IMAGES, "3d": VOLUMES}
A, B, C = (doubles(*ROWS, seed=seed) for seed in range(3))
LABELS, SIGNS, WEIGHTS = torch.tensor([2, 0, 3]), torch.tensor([1.0, -1.0, 1.0]).double(), doubles(4).exp()
PLAIN = """CELU ELU GELU GLU Hardshrink Hardsigmoid Hardswish Hardtanh Identity LeakyReLU LogSigmoid Mish PReLU ReLU
    ReLU6 SELU SiLU Sigmoid Softplus Softshrink Softsign Tanh Tanhshrink Softmax LogSoftmax Softmin"""
REGRESSIONS = "L1Loss MSELoss HuberLoss SmoothL1Loss CosineSimilarity PairwiseDistance"

CASES = [
    *[case(name, ROWS) for name in PLAIN.split()],
    *[case(name, LINES, 2) for name in ("Softmax", "LogSoftmax", "Softmin")],
    *[case(name, ROWS, 0.3) for name in ("CELU", "ELU", "Hardshrink", "LeakyReLU", "Softshrink")],
    case("Softmax", LINES),
    case("GELU", ROWS, "tanh"),
    case("Hardtanh", ROWS, -0.2, max_val=0.4),
    case("PReLU", LINES, 4, 0.1),
    case("RReLU", ROWS, 0.2, 0.2),
    case("Softplus", ROWS, 2.0, 1.0),
    case("Threshold", ROWS, 0.1, 7.0),
    case("Linear", LINES, 5, 3),
    case("Linear", (4,), 4, 2, bias=False),
    case("Bilinear", [A, B[:, :2]], 4, 2, 3),
    case("Embedding", [torch.tensor([[4, 0], [1, 1]])], 5, 3, padding_idx=-1),
    case("Embedding", [torch.tensor([2, 0, 2])], 3, 4, None, 1.0, 1.0, True),
    case("Conv1d", LINES, 4, 2, 3, 2, 1, groups=2),
    case("Conv1d", (4, 5), 4, 2, 2, padding="same", dilation=3),
    case("Conv2d", IMAGES, 4, 2, (3, 2), (2, 1), (1, 0), bias=False),
    case("Conv3d", VOLUMES, 2, 2, 2, padding="valid", padding_mode="reflect"),
    *[
        case("Conv2d", (1, 2, 3, 4), 2, 1, (2, 3), padding=padding, padding_mode=mode)
        for mode, padding in (("reflect", "same"), ("replicate", (2, 1)), ("circular", (0, 1)))
    ],
    case("ConvTranspose1d", LINES, 4, 2, 3, 2, 1, 1, 2, dilation=2),
    case("ConvTranspose2d", [doubles(1, 2, 2, 3), [6, 5]], 2, 3, 2, (3, 1), dilation=(1, 2)),
    case("ConvTranspose3d", (1, 2, 2, 2, 2), 2, 1, 2),
    *[case("BatchNorm" + rank, shape, shape[1]) for rank, shape in RANKS.items()],
    case("BatchNorm1d", ROWS, 4, momentum=None, bias=False),
    case("BatchNorm1d", ROWS, 4, 0.1, affine=False, track_running_stats=False),
    *[case("InstanceNorm" + rank, shape, shape[1]) for rank, shape in RANKS.items()],
    case("InstanceNorm1d", (4, 5), 4, affine=True, track_running_stats=True),
    case("GroupNorm", IMAGES, 2, 4),
    case("LayerNorm", LINES, (4, 5), 0.1),
    case("LayerNorm", ROWS, 4, bias=False),
    case("LayerNorm", ROWS, 4, elementwise_affine=False),
    case("RMSNorm", LINES, 5),
    case("LocalResponseNorm", IMAGES, 3, 0.5),
    *[case(kind + rank, shape, 2) for rank, shape in RANKS.items() for kind in ("MaxPool", "AvgPool")],
    *[case(f"Adaptive{kind}Pool{rank}", shape, 2) for rank, shape in RANKS.items() for kind in ("Max", "Avg")],
    case("MaxPool2d", IMAGES, 2, 1, 1, 2, True, True),
    case("AvgPool2d", IMAGES, 3, 2, 1, True, False, 5),
    case("AdaptiveMaxPool1d", LINES, 3, True),
    *[
        case(f"{kind}Pad{rank}", shape, *args)
        for rank, shape in RANKS.items()
        for kind, *args in (("Zero", 1), ("Constant", 1, 7.0), ("Reflection", 2), ("Replication", 1), ("Circular", 1))
    ],
    case("ZeroPad2d", IMAGES, (1, -1, 0, 2)),
    case("Flatten", IMAGES),
    case("Unflatten", IMAGES, -2, (2, -1)),
    case("Unfold", IMAGES, 2, 1, 1, 2),
    case("Fold", (2, 4, 6), (3, 4), 2),
    case("PixelShuffle", IMAGES, 2),
    case("PixelUnshuffle", (1, 2, 4, 2), 2),
    case("Upsample", LINES, 7, mode="linear", align_corners=True),
    case("UpsamplingNearest2d", IMAGES, scale_factor=2),
    case("UpsamplingBilinear2d", IMAGES, (5, 5)),
    *[case(name, [A, B]) for name in REGRESSIONS.split()],
    case("HuberLoss", [A, B], "sum", 0.5),
    case("BCELoss", [A.sigmoid(), B.sigmoid()], WEIGHTS),
    case("BCEWithLogitsLoss", [A, B.sigmoid()], pos_weight=WEIGHTS, reduction="none"),
    case("CrossEntropyLoss", [A, LABELS], WEIGHTS, ignore_index=0, label_smoothing=0.1),
    case("NLLLoss", [A, LABELS], WEIGHTS),
    case("KLDivLoss", [A.log_softmax(1), B.softmax(1)], reduction="batchmean"),
    case("PoissonNLLLoss", [A, B.exp()], full=True),
    case("SoftMarginLoss", [A, B.sign()]),
    case("HingeEmbeddingLoss", [A, B.sign()], 0.5),
    case("MarginRankingLoss", [A[:, 0], B[:, 0], SIGNS], 0.5),
    case("CosineEmbeddingLoss", [A, B, SIGNS], -0.5),
    case("TripletMarginLoss", [A, B, C], swap=True),
    case("CTCLoss", [doubles(5, 2, 3).log_softmax(2), torch.tensor([[1, 2], [2, 2]]), (5, 4), (2, 2)]),
]


@pytest.mark.parametrize(("name", "inputs", "args", "kwargs"), CASES)
def test_matches_pytorch(name, inputs, args, kwargs):
    def build(library):
        positional, named = ported((args, kwargs)) if library is nn else (args, kwargs)
        return getattr(library, name)(*positional, **named)

    compare(build, *inputs)
    layer = build(nn)
    assert repr(pickle.loads(pickle.dumps(layer))) == repr(layer)
    assert repr(layer).startswith(name + "(")


def _arguments(function):
    kinds = (inspect.Parameter.POSITIONAL_OR_KEYWORD,)
    listed = [p for p in inspect.signature(function).parameters.values() if p.kind in kinds][1:]
    return [(p.name,) if p.default is p.empty else (p.name, p.default) for p in listed]


def test_signatures_are_pytorchs():
    documented = {"Embedding": 7, "RNN": 0, "LSTM": 0, "GRU": 0, "Module": 0}  # the last four hide theirs in PyTorch
    shared = [name for name in nn.__all__ if name[0].isupper() and name != "Parameter" and hasattr(torch.nn, name)]
    assert len(shared) > 100
    for name in shared:
        ours = getattr(nn, name)
        actual = ours.settings if ours.__init__ is Wrapper.__init__ else _arguments(ours.__init__)
        expected = [
            ("activation", "relu") if argument[0] == "activation" else argument
            for argument in _arguments(getattr(torch.nn, name).__init__)
            if argument[0] not in ("size_average", "reduce", "min_value", "max_value")  # deprecated
        ]
        assert actual[: documented.get(name)] == expected[: documented.get(name)], name


def test_swiglu():
    layer, x = nn.SwiGLU(4, 3, dtype=sg.float64), doubles(2, 4)
    gate, up = (torch.from_numpy(array(weight)) for weight in layer.parameters())
    agree(layer(tensor(x)), torch.nn.functional.silu(x @ gate.T) * (x @ up.T))


def test_deformable_convolution_with_whole_offsets_is_a_shifted_convolution():
    layer, x = nn.DeformConv2d(4, 2, 2, groups=2, dtype=sg.float64), doubles(1, 4, 4, 3)
    offset = sg.zeros(1, 8, 3, 2, dtype=sg.float64)
    offset[:, ::2] = 1
    weight, bias = (torch.from_numpy(array(x)) for x in layer.parameters())
    expected = torch.conv2d(torch.nn.functional.pad(x, (0, 0, -1, 1)), weight / 2, bias, groups=2)
    agree(layer(tensor(x), offset, sg.full((1, 4, 3, 2), 0.5, dtype=sg.float64)), expected)


@pytest.mark.parametrize("name", [name for name in nn.__all__ if "Dropout" in name])
def test_dropouts_act_only_in_training(name):
    function = {"AlphaDropout": "alpha_dropout", "FeatureAlphaDropout": "feature_alpha_dropout"}.get(name, name.lower())
    layer, x = getattr(nn, name)(0.4), tensor(doubles(*RANKS.get(name[-2:], IMAGES)))
    sg.manual_seed(1)
    expected = getattr(F, function)(x, 0.4, training=True)
    sg.manual_seed(1)
    check(layer(x), array(expected))
    assert (expected != x).any()
    assert layer.eval()(x) is x


def test_gaussian_noise_acts_only_in_training():
    sg.manual_seed(0)
    layer, x = nn.GaussianNoise(3), sg.ones(2000)
    noise = array(layer(x)) - 1
    assert abs(noise.mean()) < 0.3
    assert abs(noise.std() - 3) < 0.2
    assert layer.eval()(x) is x


def test_settings_can_be_changed_later():
    layer = nn.LeakyReLU()
    layer.negative_slope = 0.5
    assert layer(sg.asarray([-2.0])).tolist() == [-1]


def test_embedding_from_a_table_and_with_padding():
    table = sg.asarray([[1.0, 2.0], [3.0, 4.0]])
    layer = nn.Embedding.from_pretrained(table, padding_idx=0)
    assert layer(sg.asarray([1, 0])).tolist() == [[3, 4], [1, 2]]
    assert not layer.weight.requires_grad
    assert np.count_nonzero(array(nn.Embedding(3, 2, 1).weight), 1).tolist() == [2, 0, 2]


def test_a_failed_batch_is_not_counted():
    layer = nn.BatchNorm1d(3)
    with pytest.raises(ValueError, match="batch_norm"):
        layer(sg.ones(2, 4))
    assert layer.num_batches_tracked.item() == 0


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: nn.Linear(-1, 2), ValueError, "Linear: in_features must be at least 0, not -1"),
        (lambda: nn.Linear(2.5, 2), TypeError, "Linear: in_features must be an integer"),
        (lambda: nn.Linear(2, 2, dtype=sg.int32), TypeError, "int32"),
        (lambda: nn.Embedding(3, 2, 3), IndexError, "padding_idx 3 is out of range for 3 rows"),
        (lambda: nn.Dropout(1.5), ValueError, "Dropout: p must be a probability, not 1.5"),
        (lambda: nn.Conv2d(3, 4, 3, groups=2), ValueError, "Conv2d: in_channels 3 is not divisible by groups 2"),
        (lambda: nn.Conv2d(1, 1, (3, 3, 3)), ValueError, "kernel_size must be one integer or 2"),
        (lambda: nn.Conv2d(1, 1, 3, 2, "same"), ValueError, "needs a stride of 1"),
        (lambda: nn.Conv1d(1, 1, 3, padding_mode="edge"), ValueError, "padding_mode must be one of"),
        (lambda: nn.ConvTranspose1d(1, 1, 2, 2)(sg.ones(1, 1, 2), [6]), ValueError, r"from \[4\] to \[5\]"),
        (lambda: nn.GroupNorm(3, 4), ValueError, "num_channels 4 is not divisible by num_groups 3"),
        (lambda: nn.BatchNorm2d(2)(sg.ones(2, 2)), ValueError, r"BatchNorm2d: expected an input of 4 axes"),
        (lambda: nn.MaxPool2d(), TypeError, "'kernel_size' is required"),
        (lambda: nn.MaxPool2d(2, kernel_size=2), TypeError, "given twice"),
        (lambda: nn.ELU(slope=2), TypeError, "'slope' is unknown"),
        (lambda: nn.Tanh(1), TypeError, "but 1 were given"),
    ],
)
def test_bad_input(call, error, message):
    with pytest.raises(error, match=message):
        call()
