"""Protocol Buffers' wire format, and the fields of ONNX's messages that running a model needs.

A message decodes to a dict. Bytes and repeated numbers are not read: they decode to *spans*, the places where they
start and end. So the time to decode a file does not depend on the size of its weights.
"""

import struct

from ..formats.decoding import Malformed

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any

    Message = dict[str, Any]
    Schema = dict[int, tuple[str, Any, bool]]
    Span = tuple[int, int]

MAX_DEPTH = 100  # of messages within messages, as in protobuf itself. A subgraph takes three levels.

_VARINT, _FIXED64, _SIZED, _FIXED32 = 0, 1, 2, 5
_INTEGER, _TEXT, _SPAN = "int", "text", "span"

# Each word is number:name:type, with a * if the field repeats.
_FIELDS = {
    "model": "2:producer:text 7:graph:graph 8:opsets:opset* 14:metadata:entry* 25:functions:function*",
    "opset": "1:domain:text 2:version:int",
    "entry": "1:key:text 2:value:text",
    "function": """1:name:text 4:inputs:text* 5:outputs:text* 7:nodes:node* 9:opsets:opset* 10:domain:text
        11:defaults:attribute* 13:overload:text""",
    "graph": "1:nodes:node* 5:initializers:tensor* 11:inputs:value* 12:outputs:value* 15:sparse:sparse*",
    "node": """1:inputs:text* 2:outputs:text* 3:name:text 4:operator:text 5:attributes:attribute* 7:domain:text
        8:overload:text""",
    "attribute": """1:name:text 2:float:span 3:int:int 4:string:span 5:tensor:tensor 6:graph:graph 7:floats:span*
        8:ints:span* 9:strings:span* 20:type:int 21:reference:text 22:sparse:sparse""",
    "tensor": """1:shape:span* 2:type:int 4:fixed:span* 5:varints:span* 7:varints:span* 8:name:text 9:raw:span
        10:fixed:span* 11:varints:span* 13:external:entry* 14:location:int""",
    "sparse": "1:values:tensor 2:indices:tensor 3:shape:span*",
    "value": "1:name:text 2:type:type",
    "type": "1:tensor:array 4:seq:container 5:map:span 7:opaque:span 8:sparse_tensor:span 9:optional:container",
    "container": "1:type:type",
    "array": "1:type:int 2:shape:shape",
    "shape": "1:axes:axis*",
    "axis": "1:size:int 2:name:text",
}


def _schemas() -> "dict[str, Schema]":
    schemas: "dict[str, Any]" = {name: {} for name in _FIELDS}
    kinds = {_INTEGER: _INTEGER, _TEXT: _TEXT, _SPAN: _SPAN}
    kinds.update(schemas)
    for message, words in _FIELDS.items():
        for word in words.split():
            number, name, kind = word.rstrip("*").split(":")
            schemas[message][int(number)] = (name, kinds[kind], word.endswith("*"))
    return schemas


def decode_model(data: "Any") -> "Message":
    try:
        return _decode(data, 0, len(data), _schemas()["model"], 0)
    except IndexError:
        fault = "truncated: it ends in the middle of a field"
    except UnicodeError:
        fault = "not an ONNX model: a name is not UTF-8"
    raise Malformed(fault)


def _decode(data: "Any", at: int, end: int, schema: "Schema", depth: int) -> "Message":
    if depth > MAX_DEPTH:
        raise Malformed(f"messages are nested more than {MAX_DEPTH} deep")
    message: "Message" = {}
    value: "Any"
    while at < end:
        key, start = data[at], at + 1
        if key > 127:
            key, start = _varint(data, at)
        wire = key & 7
        if wire in (_SIZED, _VARINT) and key > 7:
            value, at = data[start], start + 1
            if value > 127:
                value, at = _varint(data, start)
            if wire == _SIZED:
                start, at = at, at + value
        elif wire in (_FIXED32, _FIXED64) and key > 7:
            at = start + (4 if wire == _FIXED32 else 8)
        else:
            raise Malformed(f"not an ONNX model: byte {at} starts no valid field")
        field = schema.get(key >> 3)
        if not start <= at <= end:
            if field and not depth:
                raise Malformed(f"truncated: its {field[0]} needs {at - start} bytes, but {end - start} are left")
            raise Malformed(f"truncated, or not an ONNX model: the field at byte {start} overruns its message")
        if field is None:
            continue
        name, kind, repeats = field
        if kind is _SPAN:
            value = (start, at)
        elif wire != (_VARINT if kind is _INTEGER else _SIZED):
            raise Malformed(f"not an ONNX model: the field at byte {start} has the wrong type")
        elif kind is _TEXT:
            value = str(data[start:at], "utf-8")
        elif kind is not _INTEGER:
            value = _decode(data, start, at, kind, depth + 1)
        if not repeats:
            message[name] = value
        elif name in message:
            message[name].append(value)
        else:
            message[name] = [value]
    return message


def _varint(data: "Any", at: int) -> "tuple[int, int]":
    """A signed 64-bit number, and where it ends."""
    value = shift = 0
    while shift < 70:
        byte = data[at]
        at += 1
        value |= (byte & 127) << shift
        if byte < 128:
            return value if shift < 63 else (value + 2**63) % 2**64 - 2**63, at
        shift += 7
    raise Malformed(f"not an ONNX model: the number before byte {at} has no end")


def integers(data: "Any", spans: "Sequence[Span]") -> "list[int]":
    values = []
    for at, end in spans:
        if at < end and data[end - 1] > 127:
            raise Malformed(f"the number before byte {end} is cut short")
        while at < end:
            value, at = _varint(data, at)
            values.append(value)
    return values


def joined(data: "Any", spans: "Sequence[Span]") -> bytes:
    return b"".join([bytes(data[start:end]) for start, end in spans])


def floats(data: "Any", spans: "Sequence[Span]") -> "list[float]":
    packed = joined(data, spans)
    if len(packed) % 4:
        raise Malformed(f"the number before byte {spans[-1][1]} is cut short")
    return list(struct.unpack(f"<{len(packed) // 4}f", packed))
