"""Files past each limit of docs/files.md, which no fuzzer would grow: tests refuse them, and benchmarks time that."""

import pickle
import struct
import zipfile
import zlib

from .files import zipped

CAP_BYTES = 512 << 20


def safetensors(header):
    return struct.pack("<Q", len(header)) + header


def filled(unit, nbytes=99_000_000):
    return safetensors(b'{"w":[' + unit * (nbytes // len(unit)) + b"]}")


def npy(shape):
    header = f"{{'descr': '|u1', 'fortran_order': False, 'shape': {shape}}}\n".encode()
    return b"\x93NUMPY\1\0" + struct.pack("<H", len(header)) + header


def checkpoint(opcodes, method=zipfile.ZIP_STORED):
    return zipped({"archive/data.pkl": b"\x80\4" + opcodes + b"."}, method)


def archive(data, size, repeats=1):
    """One deflated member that claims `size` bytes, listed any number of times."""
    fields = struct.pack("<HHHIIIIHH", 20, 0, zipfile.ZIP_DEFLATED, 0, 1, len(data), size, 5, 0)
    member, entry = b"PK\3\4" + fields + b"a.npy" + data, b"PK\1\2\x14\0" + fields + bytes(14) + b"a.npy"
    return member + entry * repeats + b"PK\5\6" + struct.pack("<4xHHIIH", 1, 1, len(entry) * repeats, len(member), 0)


def deflated_zeros(megabytes):
    """A flush makes each block stand alone, so one can be repeated."""
    deflate = zlib.compressobj(wbits=-15)
    head, zeros = (
        deflate.compress(part) + deflate.flush(zlib.Z_FULL_FLUSH) for part in (npy((megabytes << 20,)), bytes(1 << 20))
    )
    return archive(head + zeros * megabytes + deflate.flush(), len(npy((megabytes << 20,))) + (megabytes << 20))


def colliding_keys(count):
    return b"".join(b"\x8a\x0c" + (index * (2**61 - 1)).to_bytes(12, "little") + b"N" for index in range(count))


def long_text(length):
    return pickle.BINUNICODE + struct.pack("<I", length) + b"k" * length


# By name: what makes the file, and words from its refusal.
FILES = {
    "safetensors header": (lambda: struct.pack("<Q", 2**31) + b"{}", "the limit is 100000000"),
    "safetensors lists": (lambda: filled(b"[],"), "commas and brackets"),
    "safetensors strings": (lambda: filled(b'"a",'), "commas and brackets"),
    "safetensors nesting": (lambda: filled(b"[", 1_000_000), "nested more than 16"),
    "safetensors tensors": (lambda: filled(b"{},", 400_000), "more than 100000 tensors"),
    "safetensors rank": (
        lambda: safetensors(b'{"w":{"dtype":"U8","shape":[1' + b",1" * 1_900_000 + b"]}}"),
        "the limit is 64",
    ),
    "safetensors size": (
        lambda: safetensors(b'{"w":{"dtype":"U8","shape":[%d],"data_offsets":[0,%d]}}' % (2**40, 2**40)),
        "truncated",
    ),
    "npy header": (lambda: b"\x93NUMPY\2\0" + struct.pack("<I", 2**31), "the limit is 10000"),
    "npy rank": (lambda: npy((1,) * 65), "the limit is 64"),
    "npy size": (lambda: npy((2**40,)), "truncated"),
    "zip directory": (lambda: archive(b"", 0, 700_000), "the limit is 32000000"),
    "zip members": (lambda: archive(b"", 0, 600_000), "more than 100016 members"),
    "zip false size": (lambda: archive(b"\3\0", 2**31), "more than its 2 can hold"),
    "zip expansion": (lambda: deflated_zeros(1000), "expands to"),
    "pickle size": (lambda: checkpoint(b"N" * 33_000_000), "the limit is 32000000"),
    "pickle expansion": (lambda: checkpoint(b"N" * 5_000_000, zipfile.ZIP_DEFLATED), "claims 5000003 bytes"),
    "pickle objects": (lambda: checkpoint(pickle.EMPTY_SET * 30_000_000), "more than 1000000 containers"),
    "pickle marks": (lambda: checkpoint(pickle.MARK * 30_000_000), "nested more than 100"),
    "pickle nesting": (lambda: checkpoint(b")" + pickle.TUPLE1 * 500_000), "nested more than 100"),
    "pickle memo": (lambda: checkpoint(b"N" + pickle.MEMOIZE * 30_000_000), "more than 1000000 entries"),
    "pickle memo index": (lambda: checkpoint(b"Nr\xff\xff\xff\x7f"), "memo skips"),
    "pickle doubling": (lambda: checkpoint(b")" + b"q\0h\0\x86" * 90), "repeat more than 1000000 items"),
    "pickle collisions": (lambda: checkpoint(b"}(" + colliding_keys(100_000) + b"u"), "the same hash"),
    "pickle long keys": (
        lambda: checkpoint(b"}(" + long_text(5_000_000) + b"N" + long_text(5_000_000) + b"q\0Nu" + b"h\0Ns" * 100_000),
        "expands to more items",
    ),
    "pickle bytearray": (
        lambda: checkpoint(b"cbuiltins\nbytearray\nJ\xff\xff\xff\x7f\x85R"),
        "a container from one int",
    ),
}
