"""Reading ONNX files, good and bad, and the interfaces that run them."""

import os
import random

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import TensorProto, helper, numpy_helper

import singe as sg
from tools import onnx_coverage

from .onnx_models import agree, graph, loaded, model, node, one_node, port, runtime, same
from .oracles import DTYPES, check, normal
from .processes import bare_python
from .test_onnx_graphs import function

X, W, B = normal(2, 8), normal(8, 5), normal(5, 5)
LFS = b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n"


def dense():
    nodes = [node("MatMul", "x w", "t"), node("MatMul", "t b")]
    return model(graph(nodes, [port("x", X, ["batch", 8])], [port("y", X, [None, 5])], w=W, b=B), producer_name="me")


def holding(tensor):
    proto = model(graph([node("Identity", "w")]))
    proto.graph.initializer.append(tensor)
    return proto


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("raw", [False, True])
def test_every_dtype_is_read_from_bytes_and_from_numbers(dtype, raw):
    values = (np.arange(-40, 40).reshape(4, 20) * 3).astype(dtype)
    code = helper.np_dtype_to_tensor_dtype(values.dtype)
    check(loaded(holding(helper.make_tensor("w", code, values.shape, values, raw)))(), values, rtol=0)


@pytest.mark.parametrize("places", [[1, 5], [[0, 1], [1, 2]]])
def test_sparse_tensors(places):
    parts = numpy_helper.from_array(np.float32([3, 4]), "w"), numpy_helper.from_array(np.array(places))
    proto = model(
        graph([node("Constant", "", "c", sparse_value=helper.make_sparse_tensor(*parts, [2, 3])), node("Add", "c w")])
    )
    proto.graph.sparse_initializer.append(helper.make_sparse_tensor(*parts, [2, 3]))
    assert loaded(proto)().tolist() == [[0, 6, 0], [0, 0, 8]]
    proto.graph.sparse_initializer[0].dims[:] = [2**20, 2**20]
    with pytest.raises(ValueError, match="sparse tensor 'w' would take 4398046511104 bytes"):
        loaded(proto)


def test_loading_and_running_imports_no_other_package(tmp_path):
    onnx.save(dense(), tmp_path / "net.onnx")
    script = f"import singe as sg, sys; y = sg.onnx.load({str(tmp_path / 'net.onnx')!r})([[0] * 8])\n"
    done = bare_python(script + "print(y.tolist(), {'onnx', 'numpy', 'google', 'json'} & set(sys.modules))")
    assert done.stdout == f"{[[0.0] * 5]} set()\n", done.stderr


def external(folder, location="weights.bin", **entries):
    """A model whose second weight comes first in its external file, and neither of which has a length."""
    proto = dense()
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "weights.bin").write_bytes(b"\0" + B.tobytes() + W.tobytes())
    for tensor, offset in zip(proto.graph.initializer, (1 + B.nbytes, 1), strict=True):
        tensor.ClearField("raw_data")
        tensor.data_location = TensorProto.EXTERNAL
        for key, value in {"location": location, "offset": offset, **entries}.items():
            tensor.external_data.add(key=key, value=str(value))
    (folder / "net.onnx").write_bytes(proto.SerializeToString())
    return folder / "net.onnx"


def test_external_data_with_offsets_out_of_order_and_no_length(backend, tmp_path, monkeypatch):
    path = external(tmp_path)
    monkeypatch.chdir(tmp_path)
    for source in (path, "net.onnx"):
        net = sg.onnx.load(source)
        check(net(X), X @ W @ B, rtol=1e-5, atol=1e-5)
        assert net.external_files == [str(tmp_path / "weights.bin")]


def test_the_links_of_a_hugging_face_cache_are_followed(tmp_path):
    external(tmp_path / "blobs", "model.onnx_data")
    (snapshot := tmp_path / "snapshots" / "main" / "onnx").mkdir(parents=True)
    (snapshot / "model.onnx").symlink_to("../../../blobs/net.onnx")
    (snapshot / "model.onnx_data").symlink_to("../../../blobs/weights.bin")
    check(sg.onnx.load(snapshot / "model.onnx").initializers["w"], W)


@pytest.mark.parametrize("location", ["../other/weights.bin", "{other}/weights.bin", "link", "folder/weights.bin"])
def test_external_data_outside_the_folder_is_refused(tmp_path, location):
    other = external(tmp_path / "other").parent
    path = external(tmp_path / "model", location.format(other=other))
    (path.parent / "link").symlink_to(other / "weights.bin")
    (path.parent / "folder").symlink_to(other)
    with pytest.raises(ValueError, match="is outside the model's folder"):
        sg.onnx.load(path)


def test_faults_in_external_data_are_named(tmp_path):
    for entries, message in [
        ({"offset": 200}, "'weights.bin' is truncated: tensor 'w' ends at byte 360 of 261"),
        ({"offset": -1}, "offset and length of tensor 'w' are not numbers"),
        ({"length": 7}, "tensor 'w' has 7 bytes of external data, but its shape needs 160"),
    ]:
        with pytest.raises(ValueError, match=message):
            sg.onnx.load(external(tmp_path, **entries))
    os.mkfifo(tmp_path / "pipe")
    for location in ("absent", "pipe"):
        with pytest.raises(FileNotFoundError, match=f"external data '{location}' is not a file"):
            sg.onnx.load(external(tmp_path, location))
    path = external(tmp_path)
    with pytest.raises(ValueError, match="from a path"):
        sg.onnx.load(path.read_bytes())
    (tmp_path / "weights.bin").write_bytes(LFS)
    with pytest.raises(ValueError, match=r"external data 'weights\.bin' is a Git LFS pointer"):
        sg.onnx.load(path)


@pytest.mark.parametrize(
    ("data", "message"),
    [(b"", "it is empty"), (LFS, "Git LFS pointer"), (b"<!DOCTYPE html>", "not an ONNX"), (bytes(99), "not an ONNX")],
)
def test_files_that_are_not_models_are_named_as_such(tmp_path, data, message):
    (tmp_path / "bad.onnx").write_bytes(data)
    with pytest.raises(ValueError, match=f"bad.onnx: .*{message}"):
        sg.onnx.load(tmp_path / "bad.onnx")


def test_a_file_that_is_cut_anywhere_is_called_truncated():
    proto = dense()
    del proto.opset_import[1:]
    proto.producer_version = "2.13"  # a field that is skipped
    data = proto.SerializeToString()
    for size in range(1, len(data)):
        with pytest.raises(ValueError, match="truncated"):
            sg.onnx.load(data[:size])


def test_damaged_files_give_errors_of_the_usual_kinds():
    from .test_onnx_graphs import convnet

    data, chance, refused = convnet().SerializeToString(), random.Random(0), 0
    for _ in range(600):
        damaged = bytearray(data)
        damaged[chance.randrange(len(data))] = chance.randrange(256)
        try:
            sg.onnx.load(damaged)
        except (ValueError, NotImplementedError):
            refused += 1
    assert refused > 100


def nested(depth):
    inner = graph([node("Neg", "x")])
    for _ in range(depth):
        inner = graph([node("If", "x", then_branch=inner, else_branch=graph([node("Abs", "x")]))])
    inner.input.append(port("x", X))
    return inner


def doubling(count):
    calls = [[node(f"own.F{i + 1}", "x", "t"), node(f"own.F{i + 1}", "t")] for i in range(count)]
    functions = [function(f"F{i}", nodes) for i, nodes in enumerate([*calls, [node("Neg", "x")]])]
    return model(graph([node("own.F0", "x")], {"x": X}), functions=functions)


@pytest.mark.parametrize(
    ("proto", "message"),
    [
        (holding(TensorProto(name="w", data_type=1, dims=[2**40], raw_data=bytes(4))), "tensor 'w' has 4 bytes, but"),
        (holding(TensorProto(name="w", data_type=7, dims=[2**40], int64_data=[1])), "tensor 'w' has 8 bytes, but"),
        (holding(TensorProto(name="w", data_type=1, dims=[2**40] * 2)), "larger than any address space"),
        (holding(TensorProto(name="w", data_type=1, dims=[-1])), "must hold integers from 0"),
        (holding(TensorProto(name="w", data_type=1, dims=[1] * 65, float_data=[1])), "the limit is 64"),
        (model(graph([node("Neg", "absent")])), "'absent' is used, but nothing computes it"),
        (model(graph([node("Neg", "y", "t"), node("Neg", "t")])), "has a cycle"),
        (model(graph([node("Neg", "x"), node("Abs", "x")], {"x": X})), "'y' is defined twice"),
        (doubling(30), "more than 500000 nodes"),
        (model(graph([node("own.F", "x")], {"x": X}), functions=[function("F", [node("own.F", "x")])]), "nested more"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_malformed_models_are_refused(proto, message):
    with pytest.raises(ValueError, match=message):
        loaded(proto)


def test_nesting_is_limited():
    assert loaded(model(nested(25))).operators["If"] == 25
    data = b""
    for tag in [0x32, 0x2A, 0x0A] * 200 + [0x3A]:  # a graph in an attribute of a node of a graph, and so on
        data = bytes([tag, len(data) % 128 + 128, len(data) // 128]) + data
    with pytest.raises(ValueError, match="nested more than 100 deep"):
        sg.onnx.load(data)


def test_all_that_is_unsupported_is_listed_at_once():
    inner = graph([node("own.Hidden", "x")])
    nodes = [
        node("Frobnicate", "x", "a"),
        node("Relu", "a", "b", sharpness=2),
        node("Cast", "b", "c", to=TensorProto.FLOAT8E5M2),
        node("ms.Attention", "c c", "d", num_heads=1, do_rotary=1),
        node("If", "d", then_branch=inner, else_branch=inner),
    ]
    proto = model(graph(nodes, [port("x", X), helper.make_tensor_value_info("text", TensorProto.STRING, [1])]))
    wants = ["Cast to float8e5m2", "Frobnicate", "Relu with attribute sharpness"]
    wants += ["com.microsoft.Attention with do_rotary=1", "own.Hidden", "type tensor(string)"]
    net = loaded(proto, check=False)
    assert net.unsupported == wants
    assert not sg.onnx.backend.is_compatible(proto)
    for attempt in (lambda: loaded(proto), lambda: net.run({"x": X})):
        with pytest.raises(NotImplementedError) as caught:
            attempt()
        assert str(caught.value).endswith(", ".join(wants))
    old = graph([node("Dropout", "x", "t"), node("Add", "t t", broadcast=1)], {"x": X})
    assert loaded(model(old, 6), check=False).unsupported == ["Add with attribute broadcast", "Dropout of opset 6"]
    assert loaded(model(dense().graph, 99), check=False).unsupported == ["opset 99"]


def test_wrong_inputs_say_what_the_model_expects():
    net, expects = loaded(dense()), r"expects input 'x' to be float32 of shape \['batch', 8\], not "
    for feeds, kind, message in [
        ({"z": X}, ValueError, r"no input 'z' and input 'x' is missing; the model expects \['x'\]"),
        ({"x": X.astype("float64")}, TypeError, expects + "float64"),
        ({"x": "words"}, TypeError, expects + "str"),
        ({"x": X[0]}, ValueError, expects + r"shape \[8\]"),
        ({"x": X[:, :7]}, ValueError, expects + r"shape \[2, 7\]"),
        ([X], TypeError, r"a dict with the inputs \['x'\]"),
    ]:
        with pytest.raises(kind, match=message):
            net.run(feeds)
    with pytest.raises(ValueError, match=r"no output 't'; its outputs are \['y'\]"):
        net.run({"x": X}, ["t"])
    with pytest.raises(TypeError, match=r"to be int64 of shape \[1\], not float32"):
        loaded(model(graph([node("Neg", "x")], {"x": [1]})))([1.5])


def test_an_error_while_running_names_its_node():
    net = loaded(model(graph([node("Reshape", "x shape", name="/head/view")], {"x": X}, shape=[3, 5])))
    with pytest.raises(ValueError, match=r"Reshape node '/head/view': .*\(3, 5\)"):
        net(X)


def test_inputs_may_be_tensors_arrays_or_lists(backend):
    net = loaded(dense())
    for x in (X, X.tolist(), sg.asarray(X), np.asfortranarray(X)):
        check(net.run({"x": x})["y"], X @ W @ B, rtol=1e-5, atol=1e-5)
        check(net(x=x), X @ W @ B, rtol=1e-5, atol=1e-5)
    assert (net.producer, net.opsets[""]) == ("me", 21)


def test_the_session_describes_itself_as_onnx_runtimes_does():
    options = sg.onnx.SessionOptions()
    options.intra_op_num_threads = 1
    ours = sg.onnx.InferenceSession(dense().SerializeToString(), options, providers=["CPUExecutionProvider"])
    described = [
        [(each.name, each.type) for each in session.get_inputs() + session.get_outputs()]
        + session.get_inputs()[0].shape
        for session in (ours, runtime(dense()))
    ]
    assert described[0] == described[1]
    same(ours.run(["y", "y"], {"x": X}), [X @ W @ B] * 2)
    agree(dense(), {"x": X}, {"x": X[:0]})


def test_the_backend_runs_models_and_nodes():
    from singe.onnx import backend

    assert backend.supports_device("CPU")
    assert not backend.supports_device("CUDA")
    same(backend.run_model(dense(), X)["y"], X @ W @ B)
    (y,) = backend.run_node(node("Softmax", "x"), [np.zeros((1, 2, 2), "float32")], opset_version=11)
    same(y, np.full((1, 2, 2), 0.25, "float32"))


def test_the_documented_coverage_is_current():
    assert onnx_coverage.PAGE.read_text() == onnx_coverage.page(), "run `python -m tools.onnx_coverage`"


def test_a_declared_size_costs_nothing_to_refuse():
    values, places = numpy_helper.from_array(np.ones(1, "int64"), "s"), numpy_helper.from_array(np.zeros(1, "int64"))
    sparse = model(graph([node("Reshape", "x s")], {"x": np.ones(1)}))
    sparse.graph.sparse_initializer.append(helper.make_sparse_tensor(values, places, [2**27]))
    nodes = [node("Transpose", "e", "s"), node("Reshape", "x s")]
    empty = model(graph(nodes, {"x": np.ones(1)}, e=np.ones((0, 2**27), "int64")))
    for proto in (sparse, empty):
        with pytest.raises(ValueError, match=r"1048576 numbers|2097152 numbers"):
            loaded(proto)


@pytest.mark.parametrize(
    ("kind", "arrays", "attrs", "error"),
    [
        ("ConstantOfShape", [[1]], {"value": "one"}, ValueError),
        ("Resize", [np.ones(2, "float32"), None, np.float32([np.inf])], {}, ValueError),
        ("Split", [np.ones(2)], {"num_outputs": 2**31}, ValueError),
        ("ConstantOfShape", [[2**40, 2**40]], {}, MemoryError),
    ],
)
def test_absurd_attributes_and_sizes_name_their_node(kind, arrays, attrs, error):
    proto, feeds = one_node(kind, 21, *arrays, **attrs)
    with pytest.raises(error, match=f"{kind} node 'y'"):
        loaded(proto).run(feeds)


@pytest.mark.parametrize("value", [np.array(["a"]), [[1.0], []], ["a"]])
def test_what_cannot_be_a_tensor_says_what_the_model_expects(value):
    with pytest.raises((TypeError, ValueError), match=r"expects input 'x0' to be float64 of shape \[1\]"):
        loaded(one_node("Neg", 21, np.ones(1))[0])(value)


def test_a_program_for_onnx_runtime_switches_with_its_import():
    proto, feeds = one_node("Neg", 21, np.ones(2))
    proto.producer_name = "maker"
    helper.set_model_props(proto, {"names": "cat dog"})

    def program(ort):
        options = ort.SessionOptions()
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_ALL
        options.execution_mode, options.intra_op_num_threads = ort.ExecutionMode.ORT_SEQUENTIAL, 1
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        session = ort.InferenceSession(proto.SerializeToString(), options, ort.get_available_providers()[-1:])
        about = session.get_modelmeta()
        return session.run(None, feeds, ort.RunOptions())[0].tolist(), about.producer_name, about.custom_metadata_map

    assert program(sg.onnx) == program(onnxruntime)
