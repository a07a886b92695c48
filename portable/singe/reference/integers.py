"""The scalar ops that only integers and bools have, as entries for `scalars`."""

from ..core.compat import operator

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def _same(x: int) -> int:
    return x


def _integer_pow(a: int, b: int) -> int:
    if not b:  # some MicroPythons answer 0 for pow(0, 0, modulus)
        return 1
    return pow(a, b, 1 << 64) if b > 0 else a ** (b % 2) if a in (1, -1) else 0


OPS: "dict[str, Any]" = {
    "floor_divide": (operator("floordiv"), lambda a, b: 0),
    "remainder": (operator("mod"), lambda a, b: 0),
    "fmod": (lambda a, b: a % abs(b) if a >= 0 else -(-a % abs(b)), lambda a, b: 0),
    "pow": _integer_pow,
    "bitwise_and": operator("and_"),
    "bitwise_or": operator("or_"),
    "bitwise_xor": operator("xor"),
    "bitwise_invert": lambda x: ~x,
    "bitwise_left_shift": lambda a, b: a << b if 0 <= b < 64 else 0,
    "bitwise_right_shift": lambda a, b: a >> (b if 0 <= b < 64 else 64),
    "ceil": _same,
    "floor": _same,
    "trunc": _same,
    "round": _same,
}
