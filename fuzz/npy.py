"""`load` of .npy files, against NumPy."""

import io
import struct

import numpy as np

from . import files

ADDRESS_SPACE = files.ADDRESS_SPACE


def encoded(values, version=None):
    return files.written(lambda file: np.lib.format.write_array(file, values, version))


def seeds():
    for number, values in enumerate(files.ARRAYS):
        yield encoded(values, (number % 3 + 1, 0))
        yield encoded(values.T.astype(values.dtype.newbyteorder(">")))
    yield encoded(files.ARRAYS[0]).replace(b"(2, 3), }  ", b"(2L, 3L), }")


def mutate(data, chance, scramble):
    length = struct.Struct("<H" if data[6:7] == b"\1" else "<I")
    start = 8 + length.size
    if len(data) < start:
        return scramble(data)
    end = start + length.unpack_from(data, 8)[0]
    header, body = files.mutate_text(data[start:end].rstrip(), chance, scramble) + b"\n", data[end:]
    if chance.random() < 0.3:
        body = (body * 4 + bytes(8))[: chance.choice([0, 1, 2, 4, 8, len(body) // 2, len(body) * 2, len(body) * 4])]
    return data[:8] + length.pack(len(header)) + header + body


def check(data):
    ours, fault = files.outcome(data)
    if not data.startswith(b"\x93NUMPY"):
        return
    file = io.BytesIO(data)
    theirs = files.opinion(lambda: np.load(file))
    if theirs is not None and fault is None:
        files.assert_same(ours, theirs)
    elif theirs is not None and not file.read(1):
        # NumPy evaluates any Python literal, and knows more dtypes.
        assert any(words in fault for words in ("parsed", "dtype", "nested", "the shape of")), fault
