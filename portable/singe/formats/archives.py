"""Zip archives: NumPy's .npz, and the container of PyTorch's checkpoints. Needs `zipfile`."""

import struct
import zipfile
import zlib
from collections.abc import Callable
from typing import Any, TypeVar

from ..core.compat import load
from ..core.tensor import Tensor
from . import npy
from .borrowing import Borrowed
from .decoding import MAX_TENSORS, Malformed, Reader, brief

Result = TypeVar("Result")

MAX_MEMBERS = MAX_TENSORS + 16  # a checkpoint has a few that are not storages
MAX_DIRECTORY_BYTES = 32_000_000
# All the members together may take this many times the file's size, and this much more.
MAX_EXPANSION, FREE_BYTES = 100, 256_000_000

# The most that each method can expand its input by.
_EXPANSIONS = {zipfile.ZIP_STORED: 1, zipfile.ZIP_DEFLATED: 1032}
_ENCRYPTED, _UTF8 = 1, 1 << 11
_MAX_NAME_BYTES = 0xFFFF
_LOCAL_HEADER = struct.Struct("<4s2xH18xHH")  # magic number, flags, and the lengths of the name and the extras
# All the ways in which `zipfile` reports damage.
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, UnicodeDecodeError)


class _Rationed(Borrowed):
    """The file as `zipfile` sees it, which reads the whole directory at once and makes an object of each entry."""

    def read(self, count: int = -1) -> bytes:
        if count > MAX_DIRECTORY_BYTES:
            raise Malformed(f"the zip directory claims {count} bytes, and the limit is {MAX_DIRECTORY_BYTES}")
        data = super().read(count)
        if data.startswith(b"PK\1\2") and data.count(b"PK\1\2") > MAX_MEMBERS:
            raise Malformed(f"the zip archive has more than {MAX_MEMBERS} members")
        return data


class _Stored:
    """An uncompressed member, read straight into its destination. `zipfile` would copy it twice on the way."""

    def __init__(self, whole: Reader, info: zipfile.ZipInfo) -> None:
        self.file, self.info, self.crc = whole.file, info, 0
        self.file.seek(info.header_offset)
        rest = Reader(self.file, whole.size - info.header_offset)
        magic, flags, name_bytes, extra_bytes = _LOCAL_HEADER.unpack(rest.read(_LOCAL_HEADER.size, "its header"))
        name = rest.read(name_bytes + extra_bytes, "its header")[:name_bytes]
        if magic != b"PK\3\4" or name.decode("utf-8" if flags & _UTF8 else "cp437") != info.orig_filename:
            raise Malformed("its header disagrees with the directory")
        rest.claim(info.file_size, "its data")

    def read(self, count: int) -> bytes:
        data: bytes = self.file.read(count)
        self.crc = zlib.crc32(data, self.crc)
        return data

    def readinto(self, piece: memoryview) -> int:
        count: int = self.file.readinto(piece)
        self.crc = zlib.crc32(piece[:count], self.crc)
        return count

    def __enter__(self) -> "_Stored":
        return self

    def __exit__(self, failure: Any, *_: Any) -> None:
        if not failure and self.crc != getattr(self.info, "CRC", self.crc):
            raise Malformed("Bad CRC-32")


class Archive:
    """The members of a zip file, whose sizes have been checked against the bytes that hold them."""

    def __init__(self, reader: Reader) -> None:
        self.reader = reader
        try:
            self.zip = zipfile.ZipFile(_Rationed(reader.file))
        except _DAMAGE as error:
            raise Malformed(f"the zip archive is truncated or damaged: {error}") from None
        self.members: dict[str, zipfile.ZipInfo] = {}
        for info in self.zip.infolist():
            self._admit(info)
        total, most = sum(info.file_size for info in self.members.values()), MAX_EXPANSION * reader.size + FREE_BYTES
        if total > most:
            raise Malformed(f"the archive expands to {total} bytes, and the limit is {most}; store it uncompressed")

    def _admit(self, info: zipfile.ZipInfo) -> None:
        what = f"member {brief(info.filename)}"
        if info.filename in self.members:
            raise Malformed(f"{what} appears twice")
        if info.compress_type not in _EXPANSIONS or info.flag_bits & _ENCRYPTED:
            raise Malformed(f"{what} is encrypted, or compressed other than by deflate")
        if not 0 <= info.header_offset < self.reader.size:
            raise Malformed(f"{what} lies outside the file")
        if info.file_size > info.compress_size * _EXPANSIONS[info.compress_type]:
            raise Malformed(f"{what} claims {info.file_size} bytes, more than its {info.compress_size} can hold")
        self.reader.claim(info.compress_size, what)  # so members cannot multiply the file by sharing its bytes
        if not info.CRC:  # PyTorch can be told to compute none, and `zipfile` checks only one that is there
            del info.CRC
        if info.file_size or not info.filename.endswith("/"):  # zip programs list folders too
            self.members[info.filename] = info

    def checkpoint_folder(self) -> "str | None":
        """The folder that holds a PyTorch checkpoint, if this is one."""
        paths = (name.partition("/") for name in self.members)
        return next((folder for folder, _, rest in paths if rest == "data.pkl"), None)

    def read(self, name: str, read: Callable[[Reader], Result]) -> Result:
        """`read` must take all of the member, or its checksum is not checked."""
        if name not in self.members:
            raise Malformed(f"member {brief(name)} is missing")
        info = self.members[name]
        try:
            with self.zip.open(info) if info.compress_type else _Stored(self.reader, info) as file:
                return read(Reader(file, info.file_size))
        except (Malformed, *_DAMAGE) as error:
            raise Malformed(f"member {brief(name)}: {str(error) or 'truncated'}") from None


def read(reader: Reader) -> Any:
    archive = Archive(reader)
    folder = archive.checkpoint_folder()
    if folder is not None:
        return load("formats.pytorch").read(archive, folder)
    tensors = {name.removesuffix(".npy"): archive.read(name, npy.read) for name in archive.members}
    if len(tensors) < len(archive.members):
        raise Malformed("two members have the same name but for '.npy'")
    return tensors


def npz_writer(tensors: list[tuple[str, Tensor]]) -> Callable[[Any], None]:
    members = [(zipfile.ZipInfo(name + ".npy"), npy.writer(x, repr(name))) for name, x in tensors]
    directory_bytes = 0
    for (name, _), (info, _) in zip(tensors, members):
        name_bytes = len(info.filename.encode())
        if info.filename != name + ".npy" or name_bytes > _MAX_NAME_BYTES:
            raise ValueError(f"save: {brief(name)} cannot be the name of a member of a zip archive")
        directory_bytes += 74 + name_bytes  # an entry with all of zip64's extra fields
    if directory_bytes > MAX_DIRECTORY_BYTES:
        raise ValueError(f"save: the names need {directory_bytes} bytes, and the limit is {MAX_DIRECTORY_BYTES}")

    def write(file: Any) -> None:
        with zipfile.ZipFile(file, "w") as archive:
            for info, write_member in members:
                with archive.open(info, "w", force_zip64=True) as member:
                    write_member(member)

    return write
