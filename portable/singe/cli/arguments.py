"""The command's grammar and its help."""

from __future__ import annotations

import argparse
import enum
import math
import re
from collections.abc import Sequence
from typing import NoReturn

from .. import __version__
from .output import printable


class Exit(enum.IntEnum):
    DONE = 0
    FAILED = 1
    USAGE = 2
    UNSUPPORTED = 3
    INTERRUPTED = 130
    CLOSED_PIPE = 141
    TERMINATED = 143


_EPILOG = """\
`singe COMMAND --help` lists a command's options.

exit codes:
  0    done
  1    a file or an input is missing, damaged or wrong, or the work failed
  2    the command line is wrong
  3    the model has operators that singe does not support
  130  interrupted by Ctrl-C (143 by SIGTERM)
  141  the reader of the output has gone"""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(Exit.USAGE, f"{self.format_usage()}{self.prog}: {printable(message)}\n")


def _count(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"expected a positive integer, not {text!r}")
    return int(text)


def _seconds(text: str) -> float:
    try:
        if 0 < float(text) < math.inf:
            return float(text)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"expected a positive number of seconds, not {text!r}")


def _named_size(text: str) -> tuple[str, int]:
    name, _, size = text.rpartition("=")
    if not name or not size.isdecimal():
        raise argparse.ArgumentTypeError(f"expected a name and a size, such as batch=8, not {text!r}")
    return name, int(size)


def _named_shape(text: str) -> tuple[str, tuple[int, ...]]:
    name, _, shape = text.rpartition("=")
    if not name or not re.fullmatch(r"(\d+([x,]\d+)*)?", shape):
        raise argparse.ArgumentTypeError(f"expected a name and a shape, such as image=1x3x224x224, not {text!r}")
    return name, tuple(map(int, re.findall(r"\d+", shape)))


def _add_general(parser: argparse.ArgumentParser, default: object) -> None:
    parser.add_argument("--json", action="store_true", default=default, help="print the result as one JSON object")
    parser.add_argument("--debug", action="store_true", default=default, help="show an error's traceback")


def _add_model(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="an ONNX file")
    parser.add_argument(
        "inputs",
        nargs="*",
        default=[],
        metavar="[NAME=]INPUT",
        help="a .npz or safetensors file of inputs by name, or a .npy file. A .npy file with no NAME is the input "
        "that it is named after, or else the model's next",
    )
    parser.add_argument("--threads", type=_count, metavar="N", help="use N threads (default: one for each core)")
    parser.add_argument("--portable", action="store_true", help="compute in pure Python, without the plugin")


def _add_force(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-f", "--force", action="store_true", help="replace an existing file, unless it is an input")


def _parser() -> argparse.ArgumentParser:
    layout = argparse.RawDescriptionHelpFormatter
    description = "Inspect, run and time ONNX models, and convert and quantize weights."
    parser = _Parser(prog="singe", description=description, epilog=_EPILOG, formatter_class=layout)
    parser.add_argument("--version", action="version", version=f"singe {__version__}")
    _add_general(parser, False)
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", title="commands", required=True)

    def command(name: str, module: str, summary: str, *examples: str) -> argparse.ArgumentParser:
        epilog = "examples:" + "".join(f"\n  singe {name} {example}" for example in examples) if examples else None
        sentence = summary[0].upper() + summary[1:] + "."
        added = commands.add_parser(name, help=summary, description=sentence, epilog=epilog, formatter_class=layout)
        added.set_defaults(module=module)
        _add_general(added, argparse.SUPPRESS)
        return added

    info = command("info", "describing", "show the features in use, and why any is off")
    info.add_argument("--gpus", action="store_true", help="also try to open each kind of GPU, which starts its driver")

    inspect = command(
        "inspect",
        "describing",
        "list a file's tensors, and a model's inputs, outputs and unsupported operators",
        "model.onnx",
        "model.safetensors --json",
    )
    inspect.add_argument("file", metavar="FILE", help="an ONNX, safetensors, .npy, .npz or PyTorch file")

    run = command(
        "run", "running", "run a model once", "model.onnx image.npy", "model.onnx ids=a.npy mask=b.npy -o outputs.npz"
    )
    _add_model(run)
    run.add_argument("-o", "--output", metavar="FILE", help="save the outputs as .safetensors, .npz, or one as .npy")
    run.add_argument("--only", action="append", metavar="NAME", help="give only this output; may be repeated")
    _add_force(run)

    bench = command(
        "bench",
        "running",
        "time a model, making up any inputs that are not given",
        "model.onnx --dim batch=8 --dim sequence=128",
        "model.onnx inputs.npz --threads 1 --profile",
    )
    _add_model(bench)
    for flag, kind, form, meaning in (
        ("--dim", _named_size, "NAME=SIZE", "the size of a dynamic axis (default: 1)"),
        ("--shape", _named_shape, "INPUT=AxBxC", "the whole shape of an input"),
    ):
        bench.add_argument(
            flag, type=kind, action="append", default=[], metavar=form, help=meaning + "; may be repeated"
        )
    length = bench.add_mutually_exclusive_group()
    length.add_argument("--seconds", type=_seconds, default=2.0, metavar="S", help="time it for this long (default: 2)")
    length.add_argument("--runs", type=_count, metavar="N", help="time exactly N runs")
    bench.add_argument("--profile", action="store_true", help="also time each op of one more run")
    bench.add_argument("--trace", metavar="FILE", help="save those times as a Chrome trace")
    _add_force(bench)

    convert = command(
        "convert",
        "converting",
        "write weights in another format, dtype or number of bits",
        "pytorch_model.bin model.safetensors",
        "model.safetensors small.safetensors --quantize 8 --keep 'lm_head.*'",
    )
    convert.add_argument("source", metavar="SOURCE", help="a safetensors, .npy, .npz, PyTorch or ONNX file")
    convert.add_argument("output", metavar="OUTPUT", help="a path that ends in .safetensors, .npz or .npy")
    floats = ["float16", "bfloat16", "float32", "float64"]
    convert.add_argument("--dtype", choices=floats, help="cast the floats to this, expanding any that are quantized")
    convert.add_argument(
        "-q", "--quantize", type=int, choices=[8, 4], help="store weight matrices and filters in this many bits"
    )
    convert.add_argument(
        "--keep",
        action="append",
        default=[],
        metavar="PATTERN",
        help="leave matching tensors as they are; may be repeated",
    )
    convert.add_argument("--key", help="take only this entry of a nested checkpoint, such as state_dict")
    _add_force(convert)
    return parser


def parse(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = _parser()
    options, rest = parser.parse_known_args(argv)
    # argparse takes a list of positional arguments only in one piece, and here options may come between them.
    if rest and ("inputs" not in options or any(word.startswith("-") for word in rest)):
        parser.error("unrecognized arguments: " + " ".join(rest))
    if rest:
        options.inputs = options.inputs + rest
    return options
