"""`load` of safetensors files, plain and quantized, against the reference package; and training checkpoints."""

import struct

import numpy as np
import safetensors.numpy

import singe as sg
from singe.exchange.raw import row_major_bytes
from singe.formats.safetensors import DTYPES

from . import files

ADDRESS_SPACE = files.ADDRESS_SPACE


def seeds():
    yield safetensors.numpy.save({})
    yield safetensors.numpy.save(dict(zip("abcdef", files.ARRAYS)))
    for values in files.ARRAYS:
        yield safetensors.numpy.save({"w": values, "é": np.ones(1, np.uint8)}, {"key": 'a "[value\\'})
    for bits in (4, 8):
        weight = sg.quantize(sg.linspace(-1, 2, 64).reshape(2, 32), bits=bits)
        yield files.written(lambda file: sg.save({"w": weight, "w.b": sg.ones(1)}, file))  # noqa: B023
    yield files.written(lambda file: sg.optim.save_checkpoint(file, extra={1: (0.5, [sg.ones(1), None, "a"])}))


def mutate(data, chance, scramble):
    end = 8 + int.from_bytes(data[:8], "little")
    header = files.mutate_text(data[8:end].rstrip(), chance, scramble)
    return struct.pack("<Q", len(header)) + header + data[end:]


def check(data):
    ours, fault = files.outcome(data)
    theirs = files.opinion(lambda: dict(safetensors.deserialize(data)))
    if theirs is None:
        return
    if fault is not None:
        # The package also takes float8, repeated names, more axes, and a list in the place of an entry.
        excuses = ("dtype", "twice", "the shape of", "nested", "not described by", "quantized tensor")
        assert any(words in fault for words in excuses), fault
        return
    for name, x in ours.items():
        if sg.quantization.is_quantized(x):
            assert x.size == 0 or (x + 0).shape == x.shape
            continue
        entry = theirs[name]
        expected = bytes(map(bool, entry["data"])) if x.dtype is sg.bool else entry["data"]
        assert (x.dtype, list(x.shape), row_major_bytes(x)) == (DTYPES[entry["dtype"]], entry["shape"], expected)
    assert len(ours) == len(theirs) or any(map(sg.quantization.is_quantized, ours.values()))
    if "singe.checkpoint" in sg.formats.load_metadata(data):
        try:
            sg.optim.load_checkpoint(data, random=False)
        except ValueError as error:
            assert str(error).startswith("load_checkpoint: "), error
