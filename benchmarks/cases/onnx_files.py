"""Models that come as ONNX files, through `sg.onnx.load` and ONNX Runtime."""

import os
import subprocess
import sys
import time
from functools import partial

import numpy as np

from .. import exports, measures, models
from .kinds import Measured, Timed

RUNTIME = ("onnxruntime",)
# 300 sentences, half of them under 20 tokens.
STREAM = np.random.default_rng(0).lognormal(3, 0.6, 300).clip(4, 128).astype(int).tolist()


def exported(lib, name, exporter):
    feeds = exports.NETWORKS[name].feeds()
    return exports.full_size_file(name, exporter), list(map(lib.tensor, feeds.values()))


def minilm(lib, file):
    return models.minilm_file(file), models.minilm_inputs(lib, 1, 128)


def run_client(lib, lengths):
    command = [sys.executable, "-m", "benchmarks.onnx_client", lib.name, models.minilm_file(), *map(str, lengths)]
    threads = dict.fromkeys(("OMP_NUM_THREADS", "SINGE_THREADS"), str(lib.threads or measures.cores()))
    start = time.monotonic()
    printed = subprocess.check_output(command, cwd=models.ROOT, env=os.environ | threads)
    loaded, end, peak, *answer = map(float, printed.split())
    return {"from start": end - start, "once loaded": end - loaded, "peak": peak, "answer": np.array(answer)}


def in_new_process(name, lengths, figure, unit):
    def reading(key):
        return lambda lib: run_client(lib, lengths)[key]

    return Measured(name, reading(figure), RUNTIME, unit, answer=reading("answer"))


EXPORTED = [
    Timed(f"onnx {name}, {exporter}", partial(exported, name=name, exporter=exporter), RUNTIME)
    for name in exports.NETWORKS
    for exporter in exports.EXPORTERS
]

FAMILIES = {
    "onnx": [
        Timed("onnx minilm", partial(minilm, file="model"), RUNTIME),
        # Rounding activations to 8 bits magnifies any difference: ONNX Runtime's own optimizations move this by 12%.
        Timed("onnx minilm, quantized", partial(minilm, file="model_quantized"), RUNTIME, tolerance=0.2),
        *EXPORTED,
    ],
    "onnx-start": [
        in_new_process("onnx stream of sentences", STREAM, "once loaded", "seconds"),
        in_new_process("onnx first answer", [16], "from start", "seconds"),
        in_new_process("onnx first answer, peak memory", [16], "peak", "bytes"),
    ],
}
