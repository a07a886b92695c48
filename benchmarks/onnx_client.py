"""A program that answers sentences with MiniLM's ONNX file. It imports only what a user's program would.

Arguments: the library, the file, and each sentence's length. OMP_NUM_THREADS and SINGE_THREADS give the threads.
"""

import os
import sys
import time


def with_singe(path):
    import singe

    return singe.onnx.load(path)


def with_onnxruntime(path):
    import numpy
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = int(os.environ["OMP_NUM_THREADS"])
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    return lambda **feeds: session.run(None, {name: numpy.array(rows) for name, rows in feeds.items()})[0]


def peak_bytes():
    # Linux only. `getrusage` will not do: a child starts with its parent's peak.
    with open("/proc/self/status") as status:
        return next(int(line.split()[1]) * 1024 for line in status if line.startswith("VmHWM"))


def main(library, path, *lengths):
    """Prints when the model was loaded, when the last answer came, the peak memory, and that answer's last vector."""
    model = {"singe": with_singe, "onnxruntime": with_onnxruntime}[library](path)
    loaded = time.monotonic()
    for length in map(int, lengths):
        tokens = list(range(2000, 2000 + length))
        answer = model(input_ids=[tokens], attention_mask=[[1] * length], token_type_ids=[[0] * length])
    print(loaded, time.monotonic(), peak_bytes(), *answer[0, -1].tolist())


if __name__ == "__main__":
    main(*sys.argv[1:])
