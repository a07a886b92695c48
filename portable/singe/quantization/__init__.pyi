# Written by `python -m tools.stubs`. Do not edit.
from .affine import dequantize_linear as dequantize_linear
from .affine import dynamic_matmul as dynamic_matmul
from .affine import dynamic_quantize as dynamic_quantize
from .affine import quantize_linear as quantize_linear
from .conversion import dequantize as dequantize
from .conversion import quantize as quantize
from .integers import integer_matmul as integer_matmul
from .matrices import from_blocks as from_blocks
from .packed import is_quantized as is_quantized
from .parts import from_parts as from_parts
from .splitting import to_parts as to_parts
