"""Numbers that may differ from call to call: dynamic sizes, scalar arguments, counters.

A `Symbolic` passes for an int or a float, and notes the arithmetic that is done with it. Whenever Python needs a
definite answer, as in `if n > 1` or `range(n)`, it gets that of the call being captured, and the answer becomes a
*guard*: the capture serves only those later calls that would have got the same one.
"""

import math
import sys

from ..core.compat import operator
from ..core.interception import current
from ..core.tensor import Tensor
from ..ops.maps import constant

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Sequence
    from typing import Any

    Step = tuple[int, Callable[[Any, Any], Any], int, int]  # where its result goes, and where its operands are


class Algebra:
    """Straight-line code over a list of values, which holds those of the captured call."""

    def __init__(self) -> None:
        self.values: "list[Any]" = []
        self.sources: "list[int]" = []  # for each value, the symbols that it depends on, one bit each
        self.symbols: "list[int]" = []
        self.steps: "list[Step]" = []
        self.guards: "set[int]" = set()  # the values that must stay as they are
        self.is_open = True
        self._known: "dict[Any, Any]" = {}

    def _place(self, value: "Any", sources: int) -> int:
        self.values.append(value)
        self.sources.append(sources)
        return len(self.values) - 1

    def symbol(self, value: float) -> "Any":
        self.symbols.append(self._place(value, 1 << len(self.symbols)))
        return Symbolic(self, self.symbols[-1])

    def _index(self, value: "Any") -> int:
        if type(value) is Symbolic:
            return value.index
        key = repr(value)
        if key not in self._known:
            self._known[key] = self._place(value, 0)
        return self._known[key]  # type: ignore[no-any-return]

    def compute(self, function: "Callable[[Any, Any], Any]", a: "Any", b: "Any") -> "Any":
        """Numbers stay symbolic. Any other result, such as a comparison's, is guarded."""
        a, b = settled(a), settled(b)
        if type(a) is not Symbolic and type(b) is not Symbolic:
            return function(a, b)
        _, first, second = key = function, self._index(a), self._index(b)
        if key not in self._known:
            value = function(self.values[first], self.values[second])
            index = self._place(value, self.sources[first] | self.sources[second])
            self.steps.append((index, function, first, second))
            self._known[key] = Symbolic(self, index) if type(value) in (int, float) else value
            if type(value) not in (int, float):
                self.guards.add(index)
        return self._known[key]

    def solver(self, wanted: "Iterable[int]", guards: "Iterable[int]") -> "Callable[[Sequence[Any]], list[Any] | None]":
        """A function from the symbols to a list in which the `wanted` values are right, or None if a guard fails."""
        checked = set(guards)
        needed, steps = checked.union(wanted), []
        for step in reversed(self.steps):
            if step[0] in needed:
                needed.update(step[2:])
                steps.append(step + (step[0] in checked,))
        steps.reverse()

        def solve(numbers: "Sequence[Any]") -> "list[Any] | None":
            values = self.values[:]
            for index, number in zip(self.symbols, numbers):
                values[index] = number
            try:
                for index, function, first, second, is_guard in steps:
                    value = function(values[first], values[second])
                    if is_guard and value != values[index]:
                        return None  # at once, since the steps behind it may take for ever with these numbers
                    values[index] = value
            except (ArithmeticError, TypeError, ValueError):  # a new capture will meet it in the user's own code
                return None
            return values

        return solve


def _spelling(value: float, _: object) -> str:
    """Unlike equality, this tells the two zeros apart and matches a NaN."""
    return repr(value)


class Symbolic:
    __slots__ = ("algebra", "index", "is_fixed")

    def __init__(self, algebra: Algebra, index: int) -> None:
        self.algebra = algebra
        self.index = index
        self.is_fixed = False

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """Makes `isinstance(n, int)` true. Subclassing int instead would let built-ins read the value unguarded."""
        return type(self.algebra.values[self.index])

    def fixed(self) -> "Any":
        """The value, which from now on the capture depends on."""
        self.algebra.compute(_spelling, self, 0)
        self.is_fixed = True
        return self.algebra.values[self.index]

    def as_tensor(self, name: str, dtype: "Any", device: "Any") -> Tensor:
        if settled(self) is not self:
            return constant(name, settled(self), dtype, device)
        recorder: "Any" = current()
        return recorder.number(name, self, dtype, device)  # type: ignore[no-any-return]

    def __bool__(self: "Any") -> bool:
        return bool(self != 0)

    def __pos__(self) -> "Symbolic":
        return self

    def __divmod__(self: "Any", other: "Any") -> "Any":
        return self // other, self % other

    def __rdivmod__(self: "Any", other: "Any") -> "Any":
        return other // self, other % self

    def __getattr__(self, name: str) -> "Any":
        getattr(self.__class__, name)
        return getattr(self.fixed(), name)

    def __array__(self, dtype: "Any" = None, copy: "Any" = None) -> "Any":
        return sys.modules["numpy"].array(self.fixed(), dtype)


def settled(value: "Any") -> "Any":
    """A plain number in place of a symbolic one that can no longer vary."""
    if type(value) is Symbolic and (value.is_fixed or not value.algebra.is_open):
        return value.algebra.values[value.index]
    return value


def is_symbolic(value: "Any") -> bool:
    """Of a number, a tensor's layout and offset, or a tuple of such things."""
    if isinstance(value, Tensor):
        value = value.layout.shape, value.layout.strides, value.offset
    return any(map(is_symbolic, value)) if type(value) is tuple else type(value) is Symbolic


def as_key(value: "Any") -> "Any":
    """A number or a tuple, in a form that can be hashed without fixing anything."""
    if type(value) is tuple:
        return tuple(map(as_key, value))
    return (Symbolic, value.index) if type(value) is Symbolic else value


def indices(term: slice, extent: int) -> "tuple[int, int, int]":
    """`term.indices(extent)`, which would fix whatever is symbolic."""
    bounds = term.start, term.stop
    if not all(each is None or each.__class__ is int for each in bounds):
        return term.indices(extent)
    step = slice(None, None, term.step).indices(0)[2]
    low, high = (0, extent) if step > 0 else (-1, extent - 1)
    start, stop = [
        default if bound is None else max(bound + extent, low) if bound < 0 else min(bound, high)
        for bound, default in zip(bounds, (low, high) if step > 0 else (high, low))
    ]
    return start, stop, step


def _power(base: float, exponent: float) -> "Any":
    return base**exponent


def _kind_of_power(base: float, exponent: float) -> type:
    return type(base**exponent)


def _binary(name: str, function: "Callable[[Any, Any], Any]", reflected: bool) -> "Callable[[Any, Any], Any]":
    neutral = {"add": 0, "sub": None if reflected else 0, "mul": 1, "floordiv": None if reflected else 1}.get(name)
    divides = reflected and name in ("floordiv", "mod")

    def method(self: Symbolic, other: "Any") -> "Any":
        kind, algebra = type(other), self.algebra
        if kind is Symbolic and other.algebra is not algebra:
            other = other.fixed()
        elif kind not in (int, float, bool, Symbolic):
            if isinstance(other, Tensor) or not hasattr(other, "real"):
                return NotImplemented
            self = self.fixed()
        elif kind is int and other == neutral and self.__class__ is int:
            return self
        elif kind is int and not other and self.__class__ is int and (name == "mul" or (divides and self)):
            return 0  # so that the strides and offsets of a constant's views stay plain numbers
        operands = (other, self) if reflected else (self, other)
        if name == "pow":
            algebra.compute(_kind_of_power, *operands)
        result = algebra.compute(function, *operands)
        if name == "eq" and result and kind is int and self.__class__ is int:
            self.is_fixed = True  # which spares the arithmetic on a size that the weights decide anyway
        return result

    return method


def _unary(function: "Callable[[Any], Any]") -> "Callable[[Any], Any]":
    def step(value: float, _: object) -> "Any":
        return function(value)

    return lambda self: self.algebra.compute(step, self, 0)


def _fixing(name: str) -> "Callable[..., Any]":
    return lambda self, *arguments: getattr(self.fixed(), name)(*arguments)


def _install_operators() -> None:
    arithmetic = {
        name.rstrip("_"): operator(name)
        for name in ["add", "sub", "mul", "truediv", "floordiv", "mod", "and_", "or_", "xor"]
    }
    arithmetic.update(pow=_power, lshift=lambda a, b: a << b, rshift=lambda a, b: a >> b)
    methods: "dict[str, Any]" = {name: _binary(name, operator(name), False) for name in ("eq", "ne", "lt", "le")}
    methods.update(gt=_binary("lt", operator("lt"), True), ge=_binary("le", operator("le"), True))
    for name, function in arithmetic.items():
        methods[name], methods["r" + name] = _binary(name, function, False), _binary(name, function, True)
    unary: "dict[str, Any]" = {"neg": operator("neg"), "abs": abs, "floor": math.floor, "ceil": math.ceil}
    methods.update({name: _unary(function) for name, function in unary.items()})
    for name in ["int", "float", "trunc", "round", "invert", "hash", "repr", "str", "format", "reduce_ex"]:
        methods[name] = _fixing(f"__{name}__")
    methods["index"] = lambda self: range(self.fixed()).stop
    for name, method in methods.items():
        setattr(Symbolic, f"__{name}__", method)


_install_operators()
