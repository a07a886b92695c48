"""What the standard's node tests leave out: old opsets, rare attributes, and ONNX Runtime's own operators."""

import numpy as np
import pytest
from onnx import TensorProto, helper
from onnx.reference import ReferenceEvaluator

import singe as sg
from singe.onnx.operators import packing

from .onnx_models import agree, graph, loaded, model, node, one_node, same
from .oracles import normal

IMAGE, CUBE, MATRIX, WORDS = normal(2, 4, 7, 6), normal(2, 3, 4), normal(3, 4), normal(2, 5, 16)


def f32(*values):
    return np.array(values, "float32")


def i32(*values):
    return np.array(values, "int32")


def codes(*shape, dtype="uint8", low=0, high=256):
    return np.random.default_rng(shape).integers(low, high, shape).astype(dtype)


def case(kind, opset, *arrays, **attrs):
    return pytest.param(kind, opset, arrays, attrs, id=f"{kind}-{opset}")


def recurrent(kind, gates, *more, ways=1, **attrs):
    weights = [normal(ways, gates * 3, 4) / 2, normal(ways, gates * 3, 3) / 2, normal(ways, gates * 6)]
    direction = "bidirectional" if ways == 2 else "reverse"
    arrays = [normal(5, 2, 4), *weights, i32(3, 5), normal(ways, 2, 3), *more]
    return case(kind, 7, *arrays, hidden_size=3, direction=direction, outputs="y h c" if more else "y h", **attrs)


STATISTICS = [normal(4, seed=i) ** 2 + 0.1 for i in range(4)]
REGIONS = f32([0.5, 1, 4, 5.5], [-3, -2, 9, 9], [2, 2, 2.2, 2.1])

STANDARD = [
    *[case(kind, opset, CUBE) for kind in ("Softmax", "LogSoftmax", "Hardmax") for opset in (7, 11, 13)],
    *[case(f"Reduce{kind}", 11, CUBE**2, axes=[-1, 0], keepdims=0) for kind in ("Sum", "L2", "LogSum", "Max", "Prod")],
    case("ReduceMean", 11, codes(3, 4, dtype="int32", low=-9, high=9), axes=[1]),
    case("Clip", 7, CUBE, min=-0.5),
    case("Clip", 11, CUBE, None, np.float32(0.5)),
    case("Pad", 7, CUBE, pads=[0, 1, -1, 1, 0, 2], value=1.5),
    case("Pad", 7, CUBE, pads=[0, 1, 2, 0, 2, 1], mode="reflect"),
    case("Slice", 9, CUBE, starts=[1, -3], ends=[2**63 - 1, -1], axes=[0, 2]),
    case("Slice", 10, CUBE, [-1, 9], [-(2**63), 0], [1, 2], [-1, -2]),
    case("Split", 7, CUBE, split=[1, 3], axis=2, outputs="a b"),
    case("Split", 11, CUBE, axis=-1, outputs="a b"),
    case("Squeeze", 11, normal(1, 3, 1), axes=[-1]),
    case("Unsqueeze", 11, CUBE, axes=[-1, 1]),
    case("TopK", 9, CUBE, k=2, axis=1, outputs="values indices"),
    case("Dropout", 7, CUBE, ratio=0.3),
    case("Gemm", 7, MATRIX, normal(3, 5), normal(4, 1), transA=1, alpha=0.5, beta=2.0),
    case("Scatter", 9, MATRIX, [[-1, 0]], f32([1, 2])),
    case("Div", 13, i32(7, -7, 7, -7), i32(2, 2, -2, -2)),
    case("Pow", 13, i32(1, 4, 9), np.float32(0.5)),
    case("PRelu", 7, IMAGE, normal(4, 1, 1)),
    case("BatchNormalization", 7, IMAGE, *STATISTICS),
    case("BatchNormalization", 7, CUBE, *[normal(3, 4, seed=i) ** 2 for i in range(4)], spatial=0),
    case("GroupNormalization", 21, IMAGE, *STATISTICS[:2], num_groups=2),
    case("SimplifiedLayerNormalization", 17, CUBE, normal(4)),
    case("Upsample", 7, IMAGE, scales=[1.0, 1.0, 2.0, 1.5]),
    case("Upsample", 9, IMAGE, f32(1, 1, 2, 3), mode="linear"),
    case("Resize", 10, IMAGE, f32(1, 1, 0.6, 1.7)),
    case("Resize", 10, IMAGE, f32(1, 1, 0.6, 2), mode="linear"),
    case("Resize", 11, IMAGE, f32(), f32(1, 1, 2, 2), coordinate_transformation_mode="tf_half_pixel_for_nn"),
    case("Resize", 13, normal(1, 1, 10, 10), None, f32(1, 1, 0.7, 0.9), mode="linear"),
    *[
        case("Resize", 13, IMAGE, None, None, [2, 4, 11, 4], mode=mode, coordinate_transformation_mode=source)
        for mode in ("nearest", "linear", "cubic")
        for source in ("half_pixel", "align_corners", "asymmetric", "pytorch_half_pixel")
    ],
    case("Resize", 13, IMAGE, None, f32(1, 1, 0.6, 1.3), mode="linear", coordinate_transformation_mode="align_corners"),
    case("Conv", 7, IMAGE, normal(6, 2, 3, 2), normal(6), group=2, pads=[0, 1, 2, 0], dilations=[2, 1], strides=[1, 2]),
    case("Conv", 11, IMAGE, normal(3, 4, 2, 4), auto_pad="SAME_LOWER", strides=[2, 3]),
    case("ConvTranspose", 11, IMAGE, normal(4, 3, 3, 3), normal(6), group=2, strides=[2, 3], pads=[1, 0, 2, 1]),
    case("ConvTranspose", 11, IMAGE, normal(4, 3, 3, 3), strides=[2, 2], pads=[1] * 4, output_padding=[1, 1]),
    case("ConvTranspose", 11, IMAGE, normal(4, 3, 3, 3), strides=[2, 2], auto_pad="SAME_UPPER"),
    case("ConvInteger", 10, codes(1, 40, 4, 4), codes(2, 40, 3, 3), np.uint8(3), np.uint8(1), pads=[1] * 4),
    case("MaxPool", 10, IMAGE, kernel_shape=[3, 2], strides=[2, 2], pads=[1, 0, 0, 1], ceil_mode=1, outputs="y i"),
    case("MaxPool", 8, IMAGE, kernel_shape=[2, 2], storage_order=1, outputs="y i"),
    case("AveragePool", 7, IMAGE, kernel_shape=[3, 2], pads=[2, 0, 1, 1], count_include_pad=1),
    case("AveragePool", 19, IMAGE, kernel_shape=[2, 2], strides=[3, 2], dilations=[2, 2], ceil_mode=1),
    case(
        "AveragePool",
        19,
        IMAGE,
        kernel_shape=[2, 2],
        strides=[3, 2],
        dilations=[2, 2],
        ceil_mode=1,
        count_include_pad=1,
    ),
    case("RoiAlign", 10, IMAGE, REGIONS, [0, 1, 1], output_height=2, output_width=3),
    case("MaxRoiPool", 7, IMAGE, np.insert(REGIONS, 0, 1, 1), pooled_shape=[2, 3]),
    case("Hardmax", 7, normal(2, 3, 0)),
    case("DepthToSpace", 13, normal(0, 8, 2, 3), blocksize=2),
    case("NonZero", 9, CUBE > 0),
    case("OneHot", 11, [-4, -1, 0, 3], 3, f32(2, 5), axis=0),
    recurrent("RNN", 1, activations=["LeakyRelu"], activation_alpha=[0.3]),
    recurrent("GRU", 3, ways=2),
    recurrent("GRU", 3, linear_before_reset=1, clip=0.8),
    recurrent("LSTM", 4, normal(2, 2, 3), normal(2, 9), ways=2),
    recurrent("LSTM", 4, normal(1, 2, 3), input_forget=1, clip=0.8),
]

NORM, QKV = [normal(16), normal(16, seed=1)], [normal(16, 48) / 4, normal(48)]
KEYS, PAST, ANGLES = normal(2, 5, 8), normal(2, 2, 3, 4), [np.cos(normal(9, 2)), np.sin(normal(9, 2))]
RAW_MASK = i32([1, 1, 1, 0, 0], [1, 1, 1, 1, 1])


def grouped(length, past, last, *more, **attrs):
    inputs = [each[:, :length] for each in (WORDS, KEYS, KEYS[::-1])]
    cache = [PAST[:, :, :past], -PAST[:, :, :past]]
    arrays = [*inputs, *cache, i32(*last), np.int32(length + past), *more]
    return case("ms.GroupQueryAttention", 21, *arrays, num_heads=4, kv_num_heads=2, fed=7, outputs="y k v", **attrs)


def in_blocks(bits, *more):
    weight = [codes(6, 3, 2 * bits), normal(18) / 50]
    return case("ms.MatMulNBits", 21, normal(2, 3, 40), *weight, *more, K=40, N=6, bits=bits, block_size=16)


FUSED = [
    case("ms.Gelu", 21, CUBE),
    case("ms.QuickGelu", 21, CUBE),
    case("ms.BiasGelu", 21, CUBE, normal(4)),
    case("ms.FastGelu", 21, CUBE, normal(4)),
    case("ms.FusedConv", 21, IMAGE, normal(4, 4, 1, 1), normal(4), -IMAGE, activation="Relu"),
    case("ms.FusedConv", 21, IMAGE, normal(2, 4, 3, 3), activation="Clip", activation_params=[0.0, 2.0]),
    case("ms.FusedGemm", 21, MATRIX, normal(5, 4), normal(5), transB=1, activation="LeakyRelu", activation_alpha=0.2),
    case("ms.FusedMatMul", 21, CUBE, CUBE, transB=1, alpha=0.5),
    case("ms.FusedMatMul", 21, CUBE, normal(3, 2, 5), transA=1, transBatchA=1),
    case("ms.SkipLayerNormalization", 21, WORDS, WORDS[::-1], *NORM, normal(16), outputs="y _ _ sum"),
    case("ms.SkipSimplifiedLayerNormalization", 21, WORDS, WORDS[:1], *NORM, outputs="y _ _ sum", epsilon=0.1),
    case(
        "ms.EmbedLayerNormalization",
        21,
        RAW_MASK * 3,
        RAW_MASK,
        normal(4, 16),
        normal(7, 16),
        normal(2, 16),
        *NORM,
        RAW_MASK,
        outputs="y lengths sum",
    ),
    *[case("ms.Attention", 21, WORDS, *QKV, mask, num_heads=4) for mask in (RAW_MASK, i32(3, 5), i32(4, 5, 1, 2))],
    case("ms.Attention", 21, WORDS, *QKV, num_heads=2, qkv_hidden_sizes=[12, 12, 24], scale=0.3),
    case("ms.Attention", 21, WORDS, *QKV, None, normal(2, 2, 4, 3, 4), num_heads=4, unidirectional=1, outputs="y kv"),
    case("ms.MultiHeadAttention", 21, WORDS, -WORDS, KEYS, normal(40), RAW_MASK, normal(1, 2, 5, 5), num_heads=2),
    case("ms.MultiHeadAttention", 21, KEYS, PAST, -PAST, num_heads=2),
    case("ms.MultiHeadAttention", 21, KEYS, KEYS, -KEYS, *[None] * 3, PAST, PAST, num_heads=2, outputs="y k v"),
    case("ms.MultiHeadAttention", 21, KEYS, KEYS, -KEYS, num_heads=2, unidirectional=1),
    case("ms.RotaryEmbedding", 21, WORDS, [3], *ANGLES),
    case("ms.RotaryEmbedding", 21, PAST, [[0, 2, 4], [1, 1, 8]], *ANGLES, interleaved=1),
    in_blocks(4),
    in_blocks(4, codes(12), None, normal(6)),
    in_blocks(4, normal(18) + 8),
    in_blocks(8, codes(18)),
    case("ms.GatherBlockQuantized", 21, codes(5, 24), [[4, -1], [0, 2]], normal(5, 3), block_size=16, fed=0),
    case("ms.GatherBlockQuantized", 21, codes(5, 24), [1, 7], normal(5, 3), codes(5, 2), block_size=16, fed=0),
    case("ms.DynamicQuantizeMatMul", 21, WORDS, codes(16, 6), normal(6) / 99, codes(6), normal(6)),
    case("ms.MatMulIntegerToFloat", 21, codes(3, 8), codes(8, 6), f32(0.01), normal(6) / 9, codes(1), codes(6)),
]

SCALE, ZERO = np.float32(0.03), np.uint8(120)
CODED, CODING = [codes(2, 3, 4, 4), SCALE, ZERO], [np.float32(0.05), np.uint8(99)]
FILTERS = [codes(5, 3, 2, 2, dtype="int8", low=-60, high=60), normal(5) ** 2 / 999, np.zeros(5, "int8")]

REQUANTIZING = [
    *[case(f"ms.QLinear{kind}", 21, *CODED, codes(4, 4), SCALE, ZERO, *CODING) for kind in ("Add", "Mul")],
    *[case(f"ms.QLinear{kind}", 21, *CODED, *CODING) for kind in ("Sigmoid", "LeakyRelu", "GlobalAveragePool")],
    case("ms.QLinearAveragePool", 21, *CODED, *CODING, kernel_shape=[2, 2], channels_last=1),
    case("ms.QLinearSoftmax", 21, *CODED, np.float32(1 / 256), np.uint8(0), axis=1, opset_=13),
    case("ms.QLinearConcat", 21, *CODING, *CODED, CODED[0], *CODING, axis=1),
    case("ms.QLinearWhere", 21, codes(4) > 99, *CODED, CODED[0], *CODING, *CODING),
    case("ms.QGemm", 21, codes(3, 8), SCALE, ZERO, codes(2, 8), SCALE / 9, ZERO, i32(900, -70), *CODING, transB=1),
    case("QLinearConv", 10, *CODED, *FILTERS, *CODING, codes(5, dtype="int32") * 9, pads=[1, 0, 0, 1]),
]


def built(kind, opset, arrays, attrs):
    attrs = dict(attrs)
    own = attrs.pop("opset_", None)  # QLinearSoftmax has an attribute of that name
    proto, feeds = one_node(kind, opset, *arrays, **attrs)
    proto.graph.node[0].attribute.extend([helper.make_attribute("opset", own)] if own else [])
    return proto, feeds


@pytest.mark.parametrize(("kind", "opset", "arrays", "attrs"), STANDARD + FUSED)
def test_operators_agree_with_onnx_runtime(backend, kind, opset, arrays, attrs):
    agree(*built(kind, opset, arrays, attrs))


@pytest.mark.parametrize(("kind", "opset", "arrays", "attrs"), REQUANTIZING)
def test_requantized_codes_are_within_one_step_of_onnx_runtimes(backend, kind, opset, arrays, attrs):
    agree(*built(kind, opset, arrays, attrs), atol=1, rtol=0)


def widened(array):
    """ONNX Runtime wants heads of at least 8 features here, and of 16 to turn them."""
    return np.tile(array, 4) * np.linspace(0.5, 1, array.shape[-1] * 4, dtype="float32")


@pytest.mark.parametrize(
    ("kind", "opset", "arrays", "attrs"),
    [
        grouped(5, 0, [4, 4]),
        grouped(1, 3, [3, 3], *ANGLES, do_rotary=1),
        grouped(5, 0, [4, 4], *ANGLES, do_rotary=1, rotary_interleaved=1, local_window_size=2, softcap=2.0),
        grouped(1, 3, [3, 3], *[None] * 3, normal(2, 1, 1, 4), np.float32([1, 2, 0, -1])),
        grouped(1, 3, [3, 3], smooth_softmax=1),
    ],
)
def test_group_query_attention(backend, kind, opset, arrays, attrs):
    wide = [widened(x) if i in (0, 1, 2, 3, 4, 7, 8) and x is not None else x for i, x in enumerate(arrays)]
    agree(*built(kind, opset, wide, attrs))


def test_group_query_attention_puts_each_samples_key_after_its_own_past(backend):
    _, _, arrays, attrs = grouped(1, 3, [1, 3]).values
    proto, feeds = built("ms.GroupQueryAttention", 21, [widened(x) for x in arrays[:5]] + list(arrays[5:]), attrs)
    del proto.graph.output[1:]  # what lies past a sample's end is unspecified
    agree(proto, feeds)


def test_quantized_attention(backend):
    weight = [codes(16, 48), normal(48), SCALE, SCALE / 9]
    agree(*one_node("ms.QAttention", 21, codes(2, 5, 16), *weight, RAW_MASK, ZERO, ZERO, num_heads=4), atol=1e-4)


def test_quantized_lstm(backend):
    """ONNX Runtime also rounds the activations to bytes."""
    weights, tables = [codes(2, 4, 12), codes(2, 3, 12)], [f32(0.004, 0.003), np.uint8([120, 130])] * 2
    attrs = {"hidden_size": 3, "direction": "bidirectional", "outputs": "y h c"}
    agree(
        *one_node("ms.DynamicQuantizeLSTM", 21, CUBE, *weights, normal(2, 24), *[None] * 4, *tables, **attrs), atol=0.01
    )


@pytest.mark.parametrize(("code", "axis"), [(TensorProto.INT4, 1), (TensorProto.UINT4, 0)])
def test_gathering_blocks_of_four_bits(backend, code, axis):
    scales, feeds = normal(*[(2, 32), (32, 2)][axis]), {"x": np.array([[31, 2, -3]])}
    lookup = node("ms.GatherBlockQuantized", "w x scales", quantize_axis=axis, block_size=16)
    proto = model(graph([lookup], feeds, scales=scales))
    proto.graph.initializer.append(helper.make_tensor("w", code, [32, 32], codes(1024, high=8).tolist()))
    agree(proto, feeds)


def test_softmax_spans_the_trailing_axes_before_opset_13(backend):
    for opset, share in ((11, 0.25), (13, 0.5)):
        proto, feeds = one_node("Softmax", opset, np.zeros((1, 2, 2), "float32"))
        assert loaded(proto).run(feeds)["y"].tolist() == [[[share] * 2] * 2]


def test_group_normalization_scales_whole_groups_in_opset_18(backend):
    proto, feeds = one_node("GroupNormalization", 18, IMAGE, f32(2, 3), f32(1, -1), num_groups=2)
    groups = IMAGE.reshape(2, 2, -1)
    unit = (groups - groups.mean(2, keepdims=True)) / np.sqrt(groups.var(2, keepdims=True) + 1e-5)
    same(loaded(proto).run(feeds)["y"].numpy(), (unit * f32([2], [3]) + f32([1], [-1])).reshape(IMAGE.shape))


@pytest.mark.parametrize("code", [TensorProto.INT4, TensorProto.UINT4, TensorProto.INT2, TensorProto.UINT2])
def test_weights_of_a_few_bits(backend, code):
    low = -2 if code in (TensorProto.INT4, TensorProto.INT2) else 0
    nodes = [
        node("DequantizeLinear", "w scales", "y", axis=1, block_size=2),
        node("QuantizeLinear", "x step zero", "q"),
        node("DequantizeLinear", "q step zero", "z"),
    ]
    proto = model(graph(nodes, {"x": MATRIX}, "y z", scales=normal(3, 2), step=np.float32(0.1)), 25)
    weights = codes(9, dtype="int8", low=low, high=low + 4).tolist()
    proto.graph.initializer.extend(
        [helper.make_tensor("w", code, [3, 3], weights), helper.make_tensor("zero", code, [], [1])]
    )
    ours = sg.onnx.backend.run_model(proto, [MATRIX])
    same(list(ours), ReferenceEvaluator(proto).run(None, {"x": MATRIX}))


@pytest.mark.parametrize("name", sorted(packing._BLOCKS))
def test_gguf_blocks(backend, name):
    blocks = codes(4, packing._BLOCKS[name][0])
    blocks[:, :4] &= 0xB7  # which keeps the scales finite
    proto, feeds = one_node("DequantizePacked", 29, blocks.ravel(), format=name, shape=[2, 64])
    same(list(sg.onnx.backend.run_model(proto, feeds)), ReferenceEvaluator(proto).run(None, feeds), atol=0)


def test_random_operators_draw_from_their_distributions(backend):
    shape = np.zeros((40, 50), "float32")

    def drawn(kind, *arrays, **attrs):
        proto, feeds = one_node(kind, 21, *arrays, **attrs)
        return [sg.onnx.backend.run_model(proto, feeds)[0] for _ in range(2)]

    sg.manual_seed(0)
    first, second = drawn("RandomUniform", shape=[2000], low=2.0, high=4.0)
    assert 2 <= first.min() < 2.1 < 3.9 < first.max() < 4
    assert not np.array_equal(first, second)
    first, second = drawn("RandomNormalLike", shape, mean=3.0, scale=2.0, seed=1.0)
    assert (first.mean(), first.std()) == pytest.approx((3, 2), abs=0.15)
    assert np.array_equal(first, second)
    assert drawn("Bernoulli", shape + 0.2)[0].mean() == pytest.approx(0.2, abs=0.03)
    picks = drawn("Multinomial", np.log(f32([1, 1e-30, 3])), sample_size=2000)[0]
    assert np.bincount(picks[0]) / 2000 == pytest.approx([0.25, 0, 0.75], abs=0.03)
    dropped = drawn("Dropout", shape + 1, np.float32(0.75), True)[0]
    assert set(dropped.ravel()) == {0, 4}
    assert dropped.mean() == pytest.approx(1, abs=0.12)


@pytest.mark.parametrize("zero", [np.int8(0), np.int8(127), np.uint8(255)])
def test_a_mask_survives_an_infinite_scale(backend, zero):
    feeds = {"x": np.float32([0, -np.inf, 1, np.nan])}
    nodes = [node("QuantizeLinear", "x s z", "q"), node("DequantizeLinear", "q s z")]
    agree(model(graph(nodes, feeds, "q y", s=np.float32(np.inf), z=zero)), feeds)


@pytest.mark.parametrize("batch_dims", [-2, 2])
def test_gather_nd_refuses_batch_axes_that_are_not_there(batch_dims):
    proto, feeds = one_node("GatherND", 13, MATRIX, np.zeros((3, 1), "int64"), batch_dims=batch_dims)
    with pytest.raises(ValueError, match=f"batch_dims is {batch_dims}"):
        loaded(proto).run(feeds)
