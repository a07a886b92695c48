"""Protocol Buffers' wire format, and the fields of ONNX's messages that running a model needs.

A message decodes to a dict. Bytes and repeated numbers are not read: they decode to *spans*, the places where they
start and end. So the time to decode a file does not depend on the size of its weights. Numbers that come in several
pieces are gathered in a bytearray instead, as they would be packed.
"""

import struct

from ..formats.decoding import Malformed

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

    Message = dict[str, Any]
    Schema = dict[int, tuple[str, Any, str]]  # by a field's key: its name, its type and its mark

MAX_DEPTH = 100  # of messages within messages, as in protobuf itself. A subgraph takes three levels.
MAX_ENTRIES = 500_000  # of one list of messages or of names

_VARINT, _FIXED64, _SIZED, _GROUP, _GROUP_END, _FIXED32 = range(6)
_WIDTHS = {_FIXED32: 4, _FIXED64: 8}
_NUMBERS = {"int": _VARINT, "float": _FIXED32, "double": _FIXED64}

# Each word is number:name:type, with a * if the field repeats, or a ! if it replaces the others of its message.
_FIELDS = {
    "model": "2:producer:text 7:graph:graph 8:opsets:opset* 14:metadata:entry* 25:functions:function*",
    "opset": "1:domain:text 2:version:int",
    "entry": "1:key:text 2:value:text",
    "function": """1:name:text 4:inputs:text* 5:outputs:text* 7:nodes:node* 9:opsets:opset* 10:domain:text
        11:defaults:attribute* 13:overload:text""",
    "graph": "1:nodes:node* 5:initializers:tensor* 11:inputs:value* 12:outputs:value* 15:sparse:sparse*",
    "node": """1:inputs:text* 2:outputs:text* 3:name:text 4:operator:text 5:attributes:attribute* 7:domain:text
        8:overload:text""",
    "attribute": """1:name:text 2:float:float 3:int:int 4:string:bytes 5:tensor:tensor 6:graph:graph 7:floats:float*
        8:ints:int* 9:strings:bytes* 20:type:int 21:reference:text 22:sparse:sparse""",
    "tensor": """1:shape:int* 2:type:int 4:float32:float* 5:int32:int* 7:int64:int* 8:name:text 9:raw:bytes
        10:float64:double* 11:uint64:int* 13:external:entry* 14:location:int""",
    "sparse": "1:values:tensor 2:indices:tensor 3:shape:int*",
    "value": "1:name:text 2:type:type",
    "type": """1:tensor:array! 4:seq:container! 5:map:bytes! 7:opaque:bytes! 8:sparse_tensor:bytes!
        9:optional:container!""",
    "container": "1:type:type",
    "array": "1:type:int 2:shape:shape",
    "shape": "1:axes:axis*",
    "axis": "1:size:int! 2:name:text!",
}


def _schemas() -> "dict[str, Schema]":
    """A key holds the wire type too, since a field that has another one counts as unknown."""
    schemas: "dict[str, Schema]" = {name: {} for name in _FIELDS}
    for message, words in _FIELDS.items():
        for word in words.split():
            number, name, kind = word.rstrip("*!").split(":")
            mark, wire = word[len(word.rstrip("*!")) :], _NUMBERS.get(kind, _SIZED)
            packs = mark == "*" and wire != _SIZED
            for each in (wire, _SIZED) if packs else (wire,):
                schemas[message][int(number) << 3 | each] = (name, wire if packs else schemas.get(kind, kind), mark)
    return schemas


def decode_model(data: "Any") -> "Message":
    try:
        return _decode(data, 0, len(data), _schemas()["model"], {}, 0)
    except IndexError:
        fault = "truncated: it ends in the middle of a field"
    except UnicodeError:  # MicroPython has no error handlers
        fault = "a name is not UTF-8"
    raise Malformed(fault)


def _decode(data: "Any", at: int, end: int, schema: "Schema", message: "Message", depth: int) -> "Message":
    """Merges the fields into `message`. Lists of messages come last, so that one which is too long costs little."""
    if depth > MAX_DEPTH:
        raise Malformed(f"messages are nested more than {MAX_DEPTH} deep")
    listed: "dict[int, list[Any]]" = {}
    value: "Any"
    while at < end:
        key, start, at, value = _field(data, at)
        field = schema.get(key)
        if not start <= at <= end:
            if field and not depth:
                raise Malformed(f"truncated: its {field[0]} needs {at - start} bytes, but {end - start} are left")
            raise Malformed(f"truncated, or not an ONNX model: the field at byte {start} overruns its message")
        if field is None:
            if key & 7 in (_GROUP, _GROUP_END):
                at = _past_group(data, key, at, end)
            continue
        name, kind, mark = field
        if mark == "!" and name not in message:
            message.clear()
        if kind == "text":
            value = str(data[start:at], "utf-8", "backslashreplace")  # proto2 lets any bytes pass for text
        elif type(kind) is int:
            _gather(data, start, at, kind, message, name)
            continue
        elif type(kind) is dict and mark != "*":
            value = _decode(data, start, at, kind, message.get(name, {}), depth + 1)
        elif kind != "int":
            value = (start, at)
        if mark != "*":
            message[name] = value
            continue
        entries = listed.setdefault(key, []) if type(kind) is dict else message.setdefault(name, [])
        entries.append(value)
        if len(entries) > MAX_ENTRIES:
            raise Malformed(f"it has more than {MAX_ENTRIES} {name}")
    for key, spans in listed.items():
        name, kind, _ = schema[key]
        message.setdefault(name, []).extend([_decode(data, start, at, kind, {}, depth + 1) for start, at in spans])
    return message


def _field(data: "Any", at: int) -> "tuple[int, int, int, int]":
    """The key of the field at a place, where its contents start and end, and the number if it is a varint."""
    key, start = data[at], at + 1
    if key > 127:
        key, start = _varint(data, at)
    wire = key & 7
    if wire > _FIXED32 or not 7 < key < 1 << 32:
        raise Malformed(f"not an ONNX model: byte {at} starts no valid field")
    if wire != _SIZED and wire != _VARINT:
        return key, start, start + _WIDTHS.get(wire, 0), 0
    value, at = data[start], start + 1
    if value > 127:
        value, at = _varint(data, start)
    return (key, at, at + value, 0) if wire == _SIZED else (key, start, at, value)


def _past_group(data: "Any", key: int, at: int, end: int) -> int:
    """ONNX has no groups, but an unknown field may be one."""
    keys: "list[int]" = []
    start = at
    while start <= at <= end and len(keys) < MAX_DEPTH:
        if key & 7 == _GROUP:
            keys.append(key)
        elif key & 7 == _GROUP_END and not (keys and keys.pop() == key - 1):
            break
        if not keys:
            return at
        key, start, at, _ = _field(data, at)
    raise Malformed(f"not an ONNX model: a group of fields before byte {start} is not closed, or not opened")


def _gather(data: "Any", start: int, end: int, wire: int, message: "Message", name: str) -> None:
    if (end - start) % _WIDTHS[wire] if wire else start < end and data[end - 1] > 127:
        raise Malformed(f"the number before byte {end} is cut short")
    if name not in message:
        message[name] = (start, end)
        return
    if type(message[name]) is tuple:
        message[name] = bytearray(contents(data, message[name]))
    message[name].extend(data[start:end])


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
    raise Malformed("not an ONNX model: a number has more than ten bytes")


def contents(data: "Any", field: "Any") -> "Any":
    """The bytes of a field of bytes or of repeated numbers, or none if it is None."""
    return data[field[0] : field[1]] if type(field) is tuple else field or b""


def integers(packed: "Any") -> "Iterator[int]":
    at, end = 0, len(packed)
    while at < end:
        value, at = _varint(packed, at)
        yield value


def floats(packed: "Any") -> "list[float]":
    return list(struct.unpack(f"<{len(packed) // 4}f", packed))
