"""The `singe` command, run as a user runs it."""

import contextlib
import json
import os
import select
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
import safetensors.numpy
import torch

import singe as sg
from singe import nn
from singe.quantization import is_quantized

from . import oracles
from .conftest import configured
from .processes import bare_python, run, succeed

COMMAND = (sys.executable, "-m", "singe")
POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 12345\n"
X, SHIFT, WEIGHT = oracles.normal(2, 4), oracles.normal(2, 3), oracles.normal(4, 3)

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs signals and terminals")


@pytest.fixture(autouse=True)
def _in_a_folder_of_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path.parent))
    save_model("model.onnx")
    np.save("a.npy", X)
    np.save("b.npy", SHIFT)
    safetensors.numpy.save_file({"x": X, "shift": SHIFT}, "both.safetensors", {"note": "kept"})


def save_model(path, activations=("Relu", "Neg"), domain=""):
    def value(name, width):
        return onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["batch", width])

    node = onnx.helper.make_node
    nodes = [node("MatMul", ["x", "w"], ["p"]), node("Add", ["p", "shift"], ["s"])]
    nodes += [node(kind, ["s"], [name], domain=domain) for kind, name in zip(activations, "yz", strict=True)]
    ends = [value("x", 4), value("shift", 3)], [value("y", 3), value("z", 3)]
    graph = onnx.helper.make_graph(nodes, "test", *ends, [onnx.numpy_helper.from_array(WEIGHT, "w")])
    opsets = [onnx.helper.make_opsetid(name, 1 if name else 17) for name in {"", domain}]
    onnx.save(onnx.helper.make_model(graph, opset_imports=opsets, ir_version=8), path)


def singe(line, *words, code=0, **variables):
    """What the command printed: its result, or for any other exit code its complaint, which must change no file."""
    before = contents()
    done = run(*COMMAND, *line.split(), *words, cwd=None, **variables)
    assert (done.returncode, "Traceback" in done.stderr) == (code, False), done.stderr
    assert not (done.stdout if code else done.stderr)
    assert not code or contents() == before
    return done.stderr if code else done.stdout


def facts(line, *words, **variables):
    return json.loads(singe(line, *words, "--json", **variables), parse_constant=pytest.fail)


def contents():
    return {entry.name: entry.is_file() and entry.read_bytes() for entry in Path().iterdir()}


def test_info_says_why_a_feature_is_off():
    found = facts("info", SINGE_NATIVE="0")
    assert (found["version"], found["native"], found["why"]["native"]) == (sg.__version__, False, "turned off")
    alone = bare_python(
        "import runpy, sys; sys.argv[1:] = ['info', '--gpus']; runpy.run_module('singe', run_name='__main__')"
    )
    assert "off (singe-native is not installed" in alone.stdout
    assert "off (device 'cuda' needs the native plugin" in alone.stdout
    assert "SINGE_THREADS must be an integer" in singe("info", code=1, SINGE_THREADS="many")


def test_help_names_the_commands_and_the_exit_codes():
    assert all(word in singe("--help") for word in ["convert", "exit codes"])
    assert "singe bench model.onnx --dim" in singe("bench --help")


@pytest.mark.parametrize(
    "line", ["", "fly", "inspect a.npy b.npy", "run model.onnx --fast", "bench model.onnx --dim 3"]
)
def test_a_wrong_command_line_shows_the_usage(line):
    assert singe(line, code=2).startswith("usage: singe")


def test_inspect_lists_tensors_and_shows_control_characters_as_text():
    name = "evil\x1b[2J\n\u202eé"
    sg.save({name: sg.ones((2, 3)), "q": sg.quantize(sg.ones((4, 8)), 4)}, "odd.safetensors", {"by": "\x07"})
    printed = singe("inspect odd.safetensors")
    assert r"evil\x1b[2J\n\u202eé  float32" in printed
    assert printed.replace("\n", "").isprintable()
    assert r"\u202e\xe9" in singe("inspect odd.safetensors", PYTHONIOENCODING="ascii")
    assert facts("inspect odd.safetensors")["tensors"] == [
        {"name": name, "dtype": "float32", "shape": [2, 3], "bits": None, "bytes": 24},
        {"name": "q", "dtype": "float32", "shape": [4, 8], "bits": 4, "bytes": 20},
    ]
    assert singe("inspect", name, code=1) == "singe: evil\\x1b[2J\\n\\u202eé: No such file or directory\n"


def test_inspect_describes_a_model_whatever_its_suffix():
    os.rename("model.onnx", "blob")
    found = facts("inspect blob")
    assert found["inputs"][0] == {"name": "x", "dtype": "float32", "shape": ["batch", 4]}
    assert ([x["name"] for x in found["outputs"] + found["tensors"]], found["unsupported"]) == (["y", "z", "w"], [])


def test_unsupported_operators_are_all_listed():
    save_model("odd.onnx", ["Frob", "Twiddle"], "com.example")
    for printed in singe("inspect odd.onnx").split("unsupported", 1)[1], singe("run odd.onnx a.npy b.npy", code=3):
        assert "Frob" in printed and "Twiddle" in printed


@pytest.mark.parametrize("name", ["model.onnx", "both.safetensors", "a.npy", "arrays.npz", "weights.pt"])
def test_truncated_files_and_lfs_pointers_are_named_as_such(name, tmp_path):
    np.savez("arrays.npz", x=X)
    torch.save({"x": torch.ones(3)}, "weights.pt")
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:-30])
    assert "truncated" in singe("inspect", name, code=1)
    (tmp_path / name).write_text(POINTER)
    assert "Git LFS pointer" in singe("convert", name, "out.safetensors", code=1)


@pytest.mark.parametrize(
    "inputs",
    ["a.npy b.npy", "shift=b.npy --portable a.npy", "both.safetensors", "bare.npz", "shift.npy x=both.safetensors"],
)
def test_run_gives_onnx_runtimes_answer_however_the_inputs_come(inputs):
    np.savez("bare.npz", X, SHIFT)
    np.save("shift.npy", SHIFT)
    singe("run model.onnx -o out.npz " + inputs)
    expected = onnxruntime.InferenceSession("model.onnx").run(None, {"x": X, "shift": SHIFT})
    np.testing.assert_allclose([np.load("out.npz")[name] for name in "yz"], expected, atol=1e-6)


def test_run_prints_values_and_strict_json():
    np.save("a.npy", np.zeros((1, 4), "float32"))
    np.save("b.npy", np.array([[np.nan, np.inf, 1.5]], "float32"))
    assert singe("run model.onnx a.npy b.npy").splitlines()[2].split()[-3:] == ["nan", "-inf", "-1.5"]
    (output,) = facts("run model.onnx a.npy b.npy --only z")["outputs"]
    assert output == {"name": "z", "dtype": "float32", "shape": [1, 3], "values": [["NaN", "-Infinity", -1.5]]}


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("run model.onnx a.npy -o out.npz", "shift"),
        ("run model.onnx b.npy b.npy -o out.npz", "4"),
        ("run model.onnx wide.npy b.npy", "float"),
        ("run model.onnx image=a.npy b.npy", "shift"),
        ("run model.onnx a.npy b.npy a.npy", "3 inputs are given, but the model takes 'x', 'shift'"),
        ("run model.onnx x=a.npy both.safetensors", "'x' is given twice"),
        ("run model.onnx a.npy b.npy -o out.npy", "--only with one of 'y', 'z'"),
        ("run model.onnx a.npy shift=b.npy --only y -f -o b.npy", "is an input"),
        ("run both.safetensors", "no model to run"),
        ("bench model.onnx --dim bath=2", "which are 'batch'"),
        ("bench model.onnx a.npy --dim batch=3", "since it is 2 in 'x'"),
        ("bench model.onnx -f --trace model.onnx", "is an input"),
        ("convert a.npy b.npy", "--force"),
        ("convert a.npy link.npy --force", "is an input"),
        ("convert a.npy out.onnx", "must end in"),
        ("convert a.npy nowhere/out.npy", "no such folder"),
        ("convert both.safetensors out.npy", "holds one tensor, not 2"),
        ("convert both.safetensors out.npz -q 8", "only a .safetensors file"),
        ("convert both.safetensors out.npz --dtype bfloat16", "NumPy has no bfloat16"),
        ("convert both.safetensors out.npz --keep w*", "matches none"),
        ("convert wide.npy b.npy -f --dtype float16", "'wide' has values too large for float16"),
        ("convert wide.npy out.safetensors -q 4", "'wide': quantize: infinities and NaN"),
    ],
)
def test_bad_input_is_one_line_and_changes_no_file(line, cause):
    np.save("wide.npy", np.array([[1e9, np.nan, 0, 0]] * 2))
    os.link("a.npy", "link.npy")
    (complaint,) = singe(line, code=1).splitlines()
    assert cause in complaint


@pytest.mark.parametrize("line", ["convert split.onnx data.npz -f", "run split.onnx a.npy b.npy -f -o data.npz"])
def test_a_models_external_data_is_an_input_too(line):
    onnx.save(onnx.load("model.onnx"), "split.onnx", save_as_external_data=True, location="data.npz", size_threshold=0)
    assert "data.npz is an input" in singe(line, code=1)


def test_bench_makes_up_the_inputs_that_it_lacks():
    for words, batch in ("", 1), ("--dim batch=5", 5), ("--shape x=7x4", 7), ("a.npy", 2):
        found = facts("bench model.onnx --runs 3 " + words)
        assert (found["runs"], found["inputs"][1]["shape"], found["inputs"][1]["made_up"]) == (3, [batch, 3], True)
        assert 0 < found["seconds"]["fastest"] <= found["seconds"]["median"] <= found["seconds"]["slowest"]


def test_bench_calls_the_plugin_without_simd_plain():
    with configured(native=True):
        done = succeed(sys.executable, "-m", "singe", "bench", "model.onnx", "--runs", "1", cwd=".", SINGE_SIMD="off")
    assert "on native plain" in done.stdout


def test_bench_profiles(tmp_path):
    printed = singe("bench model.onnx --seconds 0.01 --portable --profile --trace trace.json")
    assert "on portable, 1 thread" in printed and "GFLOP/s" in printed
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    assert sum(event["args"]["flops"] for event in events) >= 2 * WEIGHT.size


def test_convert_keeps_values_and_metadata_and_says_what_it_cannot():
    assert facts("convert both.safetensors both.npz")["left_out"] == ["metadata note"]
    np.testing.assert_array_equal(np.load("both.npz")["x"], X)
    singe("convert both.safetensors half.safetensors --dtype float16 --keep sh*")
    halves = safetensors.numpy.load_file("half.safetensors")
    assert (halves["x"].tobytes(), halves["shift"].tobytes()) == (X.astype("float16").tobytes(), SHIFT.tobytes())
    assert sg.formats.load_metadata("half.safetensors") == {"note": "kept"}
    singe("convert model.onnx a.npy --force")
    np.testing.assert_array_equal(np.load("a.npy"), WEIGHT)


@pytest.mark.parametrize("bits", [8, 4])
def test_a_quantized_checkpoint_loads_into_a_model_and_runs(bits):
    def network(library):
        return library.Sequential(library.Linear(64, 32), library.LayerNorm(32), library.Linear(32, 4))

    torch.manual_seed(0)
    theirs, x = network(torch.nn), oracles.normal(3, 64)
    torch.save({"epoch": 3, "state_dict": theirs.state_dict()}, "last.pt")
    assert facts("convert last.pt all.npz")["left_out"] == ["epoch"]
    found = facts(f"convert last.pt small.safetensors --key state_dict --quantize {bits}")
    assert found["quantized"] == ["0.weight", "2.weight"]
    for model, assign in (network(nn), True), (nn.quantize(network(nn), bits), False):
        model.load_state_dict(sg.load("small.safetensors"), assign=assign)
        assert is_quantized(model[0].weight)
        oracles.check(model(sg.asarray(x)), theirs(torch.from_numpy(x)), atol=3 / 2**bits)
    singe("convert small.safetensors floats.npz --dtype float32")
    oracles.check(sg.dequantize(model[0].weight), np.load("floats.npz")["0.weight"])


def test_a_models_quantized_weights_load_back_into_it():
    model = onnx.load("model.onnx")
    model.graph.initializer.append(onnx.numpy_helper.from_array(SHIFT, "shift.weight"))
    model.graph.node[1].input[1] = "shift.weight"
    onnx.save(model, "model.onnx")
    assert facts("convert model.onnx small.safetensors -q 8")["quantized"] == ["w", "shift.weight"]
    loaded = sg.onnx.load("model.onnx")
    loaded.load_state_dict(sg.load("small.safetensors"), assign=True)
    assert is_quantized(loaded.initializers["w"])
    oracles.check(loaded(X, SHIFT)[1], -(X @ WEIGHT + SHIFT), atol=0.05)


@posix
def test_a_closed_pipe_ends_it_quietly():
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([*COMMAND, "inspect", "a.npy"], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")


@posix
def test_long_work_shows_progress_on_a_terminal_and_stops_at_ctrl_c():
    screen, terminal = os.openpty()
    command = [*COMMAND, "bench", "model.onnx", "--seconds", "60"]
    hear_ctrl_c = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)  # noqa: E731 (a background job ignores it)
    with subprocess.Popen(command, stderr=terminal, preexec_fn=hear_ctrl_c) as process:
        os.close(terminal)
        shown = b""
        while b"timing run" not in shown and select.select([screen], [], [], 60)[0]:
            shown += os.read(screen, 4096)
        process.send_signal(signal.SIGINT)
        with contextlib.suppress(OSError):  # which is how Linux says that the terminal has closed
            while more := os.read(screen, 4096):
                shown += more
    os.close(screen)
    assert (process.returncode, b"timing run" in shown) == (130, True)
    assert shown.endswith(b" \rsinge: interrupted\r\n")


@posix
@pytest.mark.parametrize(("name", "code"), [("SIGINT", 130), ("SIGTERM", 143)])
def test_a_signal_while_writing_leaves_the_old_file_and_no_other(name, code):
    before = contents()
    script = f"""
import os, signal, sys, singe.cli
signal.signal(signal.SIGINT, signal.default_int_handler)
os.fsync = lambda file: signal.raise_signal(signal.{name})
sys.exit(singe.cli.main(["convert", "a.npy", "b.npy", "--force"]))
"""
    assert (run(sys.executable, "-c", script, cwd=None).returncode, contents()) == (code, before)
