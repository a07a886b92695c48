"""Codes of a few bits, packed into words with the lowest bits first."""

from ...core.dtypes import SIGNED
from ..types import DTYPES
from . import one, operator, sg

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ...core.dtypes import DType
    from ...core.tensor import Tensor
    from . import Value


def bit_fields(packed: "Tensor", bits: int, dtype: "DType") -> "Value":
    """The codes in each byte along the last axis, for a width that divides 8. A signed dtype extends their signs."""
    raised = packed.unsqueeze(-1) << sg.arange(8 - bits, -1, -bits, dtype=sg.uint8, device=packed.device)
    return (sg.bitcast(raised, dtype) if dtype.kind == SIGNED else raised).flatten(-2) >> (8 - bits)


def _powers(radix: int, count: int, x: "Tensor") -> "Value":
    return sg.asarray([radix**i for i in range(count)], device=x.device)


def _digits(x: "Tensor", radix: int, count: int) -> "Value":
    return (x.long().unsqueeze(-1) // _powers(radix, count, x) % radix).flatten(-2)


def _numbers(digits: "Tensor", radix: int, count: int) -> "Value":
    """The inverse of `_digits`, with zeros for any that are missing at the end."""
    padded = sg.pad(digits.long(), [(0, 0)] * (digits.ndim - 1) + [(0, -digits.shape[-1] % count)])
    return (padded.unflatten(-1, (padded.shape[-1] // count, count)) * _powers(radix, count, digits)).sum(-1)


def _grouping(bits: int, radix: int, size: int) -> "tuple[int, int, int]":
    """The radix, the codes in a group, and the bits that a group takes."""
    radix, size = (2**bits, 1) if 0 < bits <= 8 else (radix, size)
    if not (2 <= radix <= 256 and 0 < size < 64 and radix**size < 2**63):
        raise ValueError(f"cannot pack with bits={bits}, radix={radix} and group_size={size}")
    return radix, size, len(bin(radix**size - 1)) - 2


@operator("Pack")
def pack(
    x: "Tensor", *, axis: int = -1, bits: int = 0, radix: int = 0, group_size: int = 0, output_type: int = 2
) -> "Value":
    (radix, size, width), dtype = _grouping(bits, radix, group_size), DTYPES[output_type]
    stream = _digits(_numbers(sg.moveaxis(x, axis, -1), radix, size), 2, width)
    return sg.moveaxis(_numbers(stream, 2, 8 * dtype.itemsize).astype(dtype), -1, axis)


@operator("Unpack", steered=(1,))
def unpack(x: "Tensor", count: "Any", *, axis: int = -1, bits: int = 0, radix: int = 0, group_size: int = 0) -> "Value":
    radix, size, width = _grouping(bits, radix, group_size)
    stream = _digits(sg.moveaxis(x, axis, -1), 2, 8 * x.dtype.itemsize).narrow(-1, 0, -(-one(count) // size) * width)
    return sg.moveaxis(_digits(_numbers(stream, 2, width), radix, size)[..., : one(count)].astype(sg.uint8), -1, axis)


def _half(blocks: "Tensor", start: int) -> "Value":
    bits = blocks[:, start : start + 2].astype(sg.uint16)
    return sg.bitcast(bits[:, :1] | bits[:, 1:] << 8, sg.float16).float()


def _nibbles(blocks: "Tensor", fifth: bool = False) -> "Value":
    """The low halves of the last 16 bytes and then their high halves, perhaps with a bit from the 4 bytes before."""
    codes = sg.concat([blocks[:, -16:] & 15, blocks[:, -16:] >> 4], 1)
    return (codes | bit_fields(blocks[:, -20:-16], 1, sg.uint8) << 4 if fifth else codes).long()


def _levels(blocks: "Tensor", levels: "list[int]") -> "Value":
    return sg.asarray(levels, device=blocks.device)[_nibbles(blocks)]


_NONLINEAR = [-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113]
_DOUBLED_FLOAT4 = [sign * level for sign in (1, -1) for level in (0, 1, 2, 3, 4, 6, 8, 12)]

# GGUF's formats with 32 elements to a block: the bytes of a block, and its values.
_BLOCKS: "dict[str, Any]" = {
    "gguf:q4_0": (18, lambda x: _half(x, 0) * (_nibbles(x) - 8)),
    "gguf:q4_1": (20, lambda x: _half(x, 0) * _nibbles(x) + _half(x, 2)),
    "gguf:q5_0": (22, lambda x: _half(x, 0) * (_nibbles(x, True) - 16)),
    "gguf:q5_1": (24, lambda x: _half(x, 0) * _nibbles(x, True) + _half(x, 2)),
    "gguf:q8_0": (34, lambda x: _half(x, 0) * sg.bitcast(x[:, 2:], sg.int8)),
    "gguf:q8_1": (36, lambda x: _half(x, 0) * sg.bitcast(x[:, 4:], sg.int8)),
    "gguf:iq4_nl": (18, lambda x: _half(x, 0) * _levels(x, _NONLINEAR)),
    "gguf:mxfp4": (17, lambda x: 2.0 ** (x[:, :1].float() - 128) * _levels(x, _DOUBLED_FLOAT4)),
}


@operator("DequantizePacked", choices={"format": _BLOCKS})
def dequantize_blocks(x: "Tensor", *, format: str, shape: "list[int]", output_dtype: int = 1) -> "Value":
    size, decode = _BLOCKS[format]
    return decode(x.reshape(x.size // size, size)).reshape(shape).astype(DTYPES[output_dtype], copy=False)
