"""`compile` and its options."""

from ..core.arguments import flag, integers, one_of, real_number
from ..core.compat import MICROPYTHON, load

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from ..core.arguments import Ints

_TUNING_SECONDS = 10.0


class Options:
    hurried = False  # asks that the next run not wait for lowering and packing, if it gives the same bits without
    varies = False  # says that the first sizes will not be the only ones

    def __init__(self, dynamic: "Any", precision: "Any", tune: "Any", tune_rounding: bool, check: bool) -> None:
        self.dynamic = dynamic if type(dynamic) is bool else integers("compile", "a dynamic axis", dynamic)
        self.precision = one_of("compile", "precision", precision, (None, "bf16"))
        self.tune_rounding = flag("compile", "tune_rounding", tune_rounding)
        self.check = flag("compile", "check", check)
        self.tuning_seconds: "float | None" = _TUNING_SECONDS if tune or tune_rounding or check else None
        if type(tune) is not bool:
            self.tuning_seconds = real_number("compile", "tune", tune)
            if not self.tuning_seconds >= 0:
                raise ValueError(f"compile: tune must be True, False or a number of seconds, not {tune}")


def compile(
    function: "Callable[..., Any] | None" = None,
    *,
    dynamic: "bool | Ints" = False,
    precision: "str | None" = None,
    tune: "bool | float" = False,
    tune_rounding: bool = False,
    check: bool = False,
) -> "Any":
    """A quicker version of a function or a module, which is captured once and then replayed. Also a decorator.

    `dynamic` names the axes of tensor arguments whose sizes may change without a new capture, or is True for all.
    With `precision="bf16"`, float32 products and convolutions round their factors to bfloat16.
    `tune` times the kernels' variants, for that many seconds at most, and remembers the winners on disk. Only with
    `tune_rounding` do variants that round differently take part, and `check` compares each with the reference.
    """
    options = Options(dynamic, precision, tune, tune_rounding, check)

    def compiled(function: "Callable[..., Any]") -> "Any":
        if not callable(function):
            raise TypeError(f"compile: expected a function or a module, not {type(function).__name__}")
        # MicroPython cannot look into a closure, so it could not tell when a capture had gone stale.
        return function if MICROPYTHON else load("graph.function").Compiled(function, options)

    return compiled if function is None else compiled(function)
