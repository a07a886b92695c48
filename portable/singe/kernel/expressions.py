"""Translating expressions. Python evaluates whatever is known at compile time, and the rest leaves instructions."""

from __future__ import annotations

import ast
import builtins
import operator
from collections.abc import Callable, Iterator
from typing import Any, NoReturn

from ..core.dtypes import bool_
from . import ir
from .arrays import Array
from .builder import Builder
from .language import is_run_time
from .merging import UNSET, UNSETTLED, Group, Scalar, decided, escaping, joined, kind_of, members, same
from .values import Number, Undecided, cast, compute

_WORTH_A_BRANCH = 8  # instructions; fewer are run on both paths

OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
    ast.MatMult: operator.matmul,
    ast.LShift: operator.lshift,
    ast.RShift: operator.rshift,
    ast.BitAnd: operator.and_,
    ast.BitOr: operator.or_,
    ast.BitXor: operator.xor,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
    ast.Invert: operator.invert,
    ast.Not: lambda value: negation(value),
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Is: operator.is_,
    ast.IsNot: operator.is_not,
    ast.In: lambda item, items: _among(item, items),
    ast.NotIn: lambda item, items: negation(_among(item, items)),
}


def truth(value: Any) -> Any:
    """A Python bool if it is known, and otherwise a run-time one."""
    if isinstance(value, Array):
        raise TypeError(f"the array {value.name} is neither true nor false")
    if not isinstance(value, Number):
        return bool(value)
    value = cast(value, bool_)
    return value.held.value if isinstance(value.held, ir.Const) else value


def negation(value: Any) -> Any:
    value = truth(value)
    return ~value if isinstance(value, Number) else not value


def _among(item: Any, items: Any) -> Any:
    return sum([item == each for each in items], False) if is_run_time((item, items)) else item in items


class Expressions:
    """One call of one function. `names` holds its local variables."""

    call: Callable[[Any, list[Any], dict[str, Any]], Any]

    def __init__(self, builder: Builder, outer: Callable[[str], Any], names: dict[str, Any]) -> None:
        self.builder = builder
        self.outer = outer
        self.names = names

    def unsupported(self, node: ast.AST) -> NoReturn:
        raise SyntaxError(f"kernels do not support this kind of Python ({type(node).__name__})")

    def value(self, node: ast.AST) -> Any:
        return getattr(self, "_" + type(node).__name__, self.unsupported)(node)

    def lookup(self, name: str) -> Any:
        value = self.names.get(name, UNSET)
        if value is UNSETTLED:
            raise TypeError(f"{name} is not one kind of value on all of the run-time paths that lead here")
        value = self.outer(name) if name not in self.names else value
        if value is UNSET and (name in self.names or not hasattr(builtins, name)):
            raise NameError(f"name {name!r} is not defined here")
        return getattr(builtins, name) if value is UNSET else value

    def fork(self, condition: Any, then: Callable[[], Any], otherwise: Callable[[], Any]) -> Any:
        """Translate one path or the other, or both. Returns their result, and leaves `names` as after either."""
        condition = truth(condition)
        if not isinstance(condition, Number):
            return then() if condition else otherwise()
        before, ends, results = self.names, [], []
        branch = ir.If(condition.held, [], [])
        for path, block in zip((then, otherwise), branch.blocks()):
            self.names = dict(before)
            with self.builder.into(block):
                results.append(path())
            ends.append(self.names)
        inside = branch.then + branch.otherwise
        is_cheap = len(inside) < _WORTH_A_BRANCH and all(
            isinstance(each, ir.Compute) and not each.op.startswith("subgroup") for each in inside
        )
        if is_cheap:
            self.builder.block += inside

        def merge(name: str, a: Any, b: Any) -> Any:
            if same(a, b):
                return a
            kind = joined(kind_of(a), kind_of(b))
            if isinstance(kind, Group):
                return kind.of([merge(name, *pair) for pair in zip(members(a, kind), members(b, kind))])
            if not isinstance(kind, Scalar):
                return escaping(kind.value)
            if (a is UNSET or b is UNSET) and (is_cheap or not is_run_time((a, b))):
                return b if a is UNSET else a
            kind = kind if Undecided in (type(a), type(b)) else decided(kind)
            if is_cheap or not is_run_time((a, b)):
                return kind.holding(compute("where", condition, cast(a, kind.dtype), cast(b, kind.dtype)).held)
            variable = self.builder.variable(name, kind.dtype)
            self.builder.block.append(ir.Declare(variable, cast(0, kind.dtype).held))
            for value, block in zip((a, b), branch.blocks()):
                if value is not UNSET:
                    with self.builder.into(block):
                        block.append(ir.Assign(variable, cast(value, kind.dtype).held))
            return kind.holding(variable)

        self.names = {name: merge(name, *[end.get(name, UNSET) for end in ends]) for name in {**ends[0], **ends[1]}}
        result = merge("v", *results)
        if result is UNSETTLED:
            raise TypeError("the two outcomes of a run-time choice must be numbers, or like tuples of numbers")
        if not is_cheap:
            self.builder.block.append(branch)
        return result

    def bind(self, target: ast.AST, value: Any) -> None:
        if isinstance(target, ast.Name):
            if isinstance(value, Array) and value.name.startswith("a "):
                value.name = target.id
            self.names[target.id] = value
        elif isinstance(target, ast.Subscript):
            self.store(self.value(target.value), self.value(target.slice), value)
        elif isinstance(target, (ast.Tuple, ast.List)):
            values = list(value)
            for place, each in enumerate(target.elts):
                if isinstance(each, ast.Starred):
                    rest = slice(place, len(values) - len(target.elts) + place + 1)
                    values[rest] = [values[rest]]
            if len(values) != len(target.elts):
                raise ValueError(f"cannot unpack {len(values)} values into {len(target.elts)} names")
            for each, item in zip(target.elts, values):
                self.bind(each.value if isinstance(each, ast.Starred) else each, item)
        else:
            self.unsupported(target)

    def store(self, array: Any, index: Any, value: Any) -> None:
        if not isinstance(array, Array):
            raise TypeError(f"cannot assign to an item of a {type(array).__name__}; use a local array")
        array[index] = value

    def _items(self, nodes: list[ast.expr]) -> list[Any]:
        return [
            item
            for node in nodes
            for item in (self.value(node.value) if isinstance(node, ast.Starred) else [self.value(node)])
        ]

    def _Constant(self, node: ast.Constant) -> Any:
        return node.value

    def _Name(self, node: ast.Name) -> Any:
        return self.lookup(node.id)

    def _Attribute(self, node: ast.Attribute) -> Any:
        owner = self.value(node.value)
        if isinstance(owner, (list, dict, set)) and not hasattr(tuple, node.attr) and node.attr not in _READERS:
            raise TypeError(f"a kernel cannot change a {type(owner).__name__}; build a new tuple, or use a local array")
        return getattr(owner, node.attr)

    def _Subscript(self, node: ast.Subscript) -> Any:
        owner = self.value(node.value)
        if hasattr(owner, "__dlpack__"):  # its elements could change unseen
            raise TypeError(f"{ast.unparse(node.value)} is not an argument of the kernel; pass it as a tensor")
        return owner[self.value(node.slice)]

    def _Slice(self, node: ast.Slice) -> Any:
        return slice(*[part and self.value(part) for part in (node.lower, node.upper, node.step)])

    def _Tuple(self, node: ast.Tuple) -> Any:
        return tuple(self._items(node.elts))

    def _List(self, node: ast.List) -> Any:
        return self._items(node.elts)

    def _JoinedStr(self, node: ast.JoinedStr) -> Any:
        return "".join(self._items(node.values))

    def _FormattedValue(self, node: ast.FormattedValue) -> Any:
        value = self.value(node.value)
        value = repr(value) if node.conversion == ord("r") else value
        return format(value, self.value(node.format_spec) if node.format_spec else "")

    def _UnaryOp(self, node: ast.UnaryOp) -> Any:
        return OPERATORS[type(node.op)](self.value(node.operand))

    def _BinOp(self, node: ast.BinOp) -> Any:
        return OPERATORS[type(node.op)](self.value(node.left), self.value(node.right))

    def _IfExp(self, node: ast.IfExp) -> Any:
        return self.fork(self.value(node.test), lambda: self.value(node.body), lambda: self.value(node.orelse))

    def _short_circuit(self, first: Any, rest: Callable[[], Any], stops_at: bool) -> Any:
        def stopped() -> Any:
            return stops_at if isinstance(first, Number) and first.dtype is bool_ else first

        return self.fork(first, stopped, rest) if stops_at else self.fork(first, rest, stopped)

    def _BoolOp(self, node: ast.BoolOp, start: int = 0) -> Any:
        first = self.value(node.values[start])
        if start + 1 == len(node.values):
            return first
        return self._short_circuit(first, lambda: self._BoolOp(node, start + 1), isinstance(node.op, ast.Or))

    def _Compare(self, node: ast.Compare) -> Any:
        def onwards(left: Any, place: int) -> Any:
            right = self.value(node.comparators[place])
            holds = OPERATORS[type(node.ops[place])](left, right)
            if place + 1 == len(node.ops):
                return holds
            return self._short_circuit(holds, lambda: onwards(right, place + 1), False)

        return onwards(self.value(node.left), 0)

    def _ListComp(self, node: ast.ListComp | ast.GeneratorExp) -> Any:
        def items(generators: list[ast.comprehension]) -> Iterator[Any]:
            if not generators:
                yield self.value(node.elt)
                return
            for item in self.value(generators[0].iter):
                self.bind(generators[0].target, item)
                if all(self.value(condition) for condition in generators[0].ifs):
                    yield from items(generators[1:])

        outer, self.names = self.names, dict(self.names)
        values = list(items(node.generators))
        self.names = outer
        return values

    _GeneratorExp = _ListComp

    def _Call(self, node: ast.Call) -> Any:
        function, arguments = self.value(node.func), self._items(node.args)
        keywords: dict[str, Any] = {}
        for keyword in node.keywords:
            value = self.value(keyword.value)
            keywords.update({keyword.arg: value} if keyword.arg else value)
        return self.call(function, arguments, keywords)


_READERS = ("get", "items", "keys", "values")
