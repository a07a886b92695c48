"""Tensors stored in 8, 4 or 2 bits, which read like the floats that they stand for."""

from ..core.lazy import exports

__all__, __getattr__ = exports(
    __name__,
    {
        "quantization.affine": "dequantize_linear dynamic_matmul dynamic_quantize quantize_linear",
        "quantization.conversion": "dequantize quantize",
        "quantization.integers": "integer_matmul",
        "quantization.matrices": "from_blocks",
        "quantization.packed": "is_quantized",
        "quantization.parts": "from_parts",
        "quantization.splitting": "to_parts",
    },
)
