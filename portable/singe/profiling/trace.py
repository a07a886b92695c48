"""A profile in Chrome's trace event format."""

import json

from ..core.host import process_id
from ..formats.replacing import write_file

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .records import Record


def save(records: "list[Record]", path: "Any") -> None:
    origin = min([record.start for record in records], default=0)
    threads: "dict[int, int]" = {}  # a thread's own number may have more digits than JavaScript keeps

    def write(file: "Any") -> None:
        file.write(b'{"traceEvents": [')
        for place, record in enumerate(records):
            event = {"name": record.op, "cat": record.backend, "ph": "X", "args": record.as_dict(), "pid": process_id()}
            event["tid"] = threads.setdefault(record.thread, len(threads) + 1)
            event["ts"], event["dur"] = (record.start - origin) * 1e6, record.seconds * 1e6
            file.write(((",\n" if place else "\n") + json.dumps(event)).encode())
        file.write(b"\n]}\n")

    write_file(path, write)
