"""Reading a file that belongs to someone else."""

import io
from typing import Any


class Borrowed:
    """An open file that is neither closed nor mapped by its reader."""

    def __init__(self, file: Any) -> None:
        self.file = file
        self.readinto, self.seek, self.tell, self.seekable = file.readinto, file.seek, file.tell, file.seekable

    def read(self, count: int = -1) -> bytes:
        data: bytes = self.file.read(count)
        return data

    def fileno(self) -> int:
        raise io.UnsupportedOperation("fileno")

    def close(self) -> None:
        self.seek(0, io.SEEK_END)
