"""Zip archives: NumPy's .npz, and the container of PyTorch's checkpoints. Needs `zipfile`."""

import zipfile
import zlib
from collections.abc import Callable
from typing import Any, TypeVar

from ..core.compat import load
from ..core.tensor import Tensor
from . import npy
from .decoding import Malformed, Reader, brief

Result = TypeVar("Result")

# The most that each method can expand its input by.
_EXPANSIONS = {zipfile.ZIP_STORED: 1, zipfile.ZIP_DEFLATED: 1032}
_ENCRYPTED = 1
# All the ways in which `zipfile` reports damage.
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, UnicodeDecodeError)


class Archive:
    """The members of a zip file, whose sizes have been checked against the bytes that hold them."""

    def __init__(self, reader: Reader) -> None:
        self.zip = zipfile.ZipFile(reader.file)
        self.members: dict[str, zipfile.ZipInfo] = {}
        for info in self.zip.infolist():
            what = f"member {brief(info.filename)}"
            if info.filename in self.members:
                raise Malformed(f"{what} appears twice")
            if info.compress_type not in _EXPANSIONS or info.flag_bits & _ENCRYPTED:
                raise Malformed(f"{what} is encrypted, or compressed other than by deflate")
            if not 0 <= info.header_offset < reader.size:
                raise Malformed(f"{what} lies outside the file")
            if info.file_size > info.compress_size * _EXPANSIONS[info.compress_type]:
                raise Malformed(f"{what} claims {info.file_size} bytes, more than its {info.compress_size} can hold")
            reader.claim(info.compress_size, what)  # so members cannot multiply the file by sharing its bytes
            if not info.CRC:  # PyTorch can be told to compute none, and `zipfile` checks only one that is there
                del info.CRC
            self.members[info.filename] = info

    def read(self, name: str, read: Callable[[Reader], Result]) -> Result:
        if name not in self.members:
            raise Malformed(f"member {brief(name)} is missing")
        with self.zip.open(self.members[name]) as file:
            try:
                return read(Reader(file, self.members[name].file_size))
            except Malformed as error:
                raise Malformed(f"member {brief(name)}: {error}") from None


def read(reader: Reader) -> Any:
    try:
        archive = Archive(reader)
        for name in archive.members:
            folder, _, rest = name.partition("/")
            if rest == "data.pkl":
                return load("formats.pytorch").read(archive, folder)
        return {name.removesuffix(".npy"): archive.read(name, npy.read) for name in archive.members}
    except _DAMAGE as error:
        raise Malformed(f"the zip archive is truncated or damaged: {error}") from None


def npz_writer(tensors: list[tuple[str, Tensor]]) -> Callable[[Any], None]:
    members = [(zipfile.ZipInfo(name + ".npy"), npy.writer(x, repr(name))) for name, x in tensors]
    for (name, _), (info, _) in zip(tensors, members):
        if info.filename != name + ".npy":
            raise ValueError(f"save: {name!r} cannot be the name of a member of a zip archive")

    def write(file: Any) -> None:
        with zipfile.ZipFile(file, "w") as archive:
            for info, write_member in members:
                with archive.open(info, "w", force_zip64=True) as member:
                    write_member(member)

    return write
