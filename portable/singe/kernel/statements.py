"""Translating statements, and calls of helpers, which are written out in place.

`break`, `continue` and `return` become flags among the local variables, and what follows them a branch on those.
So targets see only whole branches and loops.
"""

from __future__ import annotations

import ast
import inspect
from collections.abc import Callable
from typing import Any, NamedTuple

from . import ir
from .builder import Builder
from .expressions import OPERATORS, Expressions, negation, truth
from .language import Range, adapted, fail, is_plain
from .merging import UNSET, UNSETTLED, Group, Scalar, decided, joined, kind_of, members, paired
from .sources import Definition, definition_of, line_of, names_of
from .values import Number, cast, compute

MAX_CALL_DEPTH = 24

# Whether the thread has left this round of the loop, the loop, and the function.
_SKIPPING, _LEFT, _RETURNED, _RESULT = "<skipping>", "<left>", "<returned>", "<result>"
_GOING_ON = dict.fromkeys((_SKIPPING, _LEFT, _RETURNED), False)


class Helper(NamedTuple):
    node: Definition
    signature: inspect.Signature
    outer: Callable[[str], Any]
    filename: str


def helper_of(function: Any) -> Helper:
    names = names_of(function)
    signature = inspect.signature(function, follow_wrapped=False)
    return Helper(
        definition_of(function), signature, lambda name: names.get(name, UNSET), function.__code__.co_filename
    )


class Closure:
    """A function that is defined inside a kernel."""

    def __init__(self, helper: Helper) -> None:
        self.helper = helper


def translate(builder: Builder, helper: Helper, arguments: dict[str, Any], depth: int = 0) -> Any:
    """Add the instructions of one call to the builder, and return its result."""
    if depth > MAX_CALL_DEPTH:
        raise RecursionError("helpers are written out in place, so their recursion must end at compile time")
    frame, node, line = Statements(builder, helper, {**arguments, **_GOING_ON}, depth), helper.node, builder.line
    frame.block([ast.copy_location(ast.Return(node.body), node)] if isinstance(node, ast.Lambda) else node.body)
    builder.line = line
    result = frame.names.get(_RESULT, UNSET)
    if result is UNSETTLED:
        raise TypeError("a helper must return one kind of value on all of its run-time paths")
    return None if result is UNSET else result


def _contains(nodes: list[ast.stmt], *kinds: type) -> bool:
    return any(isinstance(inner, kinds) for node in nodes for inner in ast.walk(node))


class Statements(Expressions):
    def __init__(self, builder: Builder, helper: Helper, names: dict[str, Any], depth: int) -> None:
        super().__init__(builder, helper.outer, names)
        self.filename = helper.filename
        self.depth = depth

    def call(self, function: Any, arguments: list[Any], keywords: dict[str, Any]) -> Any:
        function = adapted(function)
        if isinstance(function, Closure):
            helper = function.helper
        elif is_plain(function):
            return function(*arguments, **keywords)
        elif inspect.ismethod(function):
            helper, arguments = helper_of(function.__func__), [function.__self__, *arguments]
        else:
            helper = helper_of(function)
        bound = helper.signature.bind(*arguments, **keywords)
        bound.apply_defaults()
        return translate(self.builder, helper, bound.arguments, self.depth + 1)

    def block(self, nodes: list[ast.stmt]) -> None:
        for place, node in enumerate(nodes):
            self._statement(node)
            if self.names[_SKIPPING] is not False:
                if nodes[place + 1 :]:
                    self._unless(_SKIPPING, lambda rest=nodes[place + 1 :]: self.block(rest))
                return

    def _unless(self, flag: str, rest: Callable[..., None]) -> None:
        def go_on() -> None:
            self.names.update(_GOING_ON)
            rest()

        self.fork(self.names[flag], lambda: self.names.update({flag: True}), go_on)

    def _statement(self, node: ast.stmt) -> None:
        line = line_of(self.filename, node.lineno)
        self.builder.line = line or self.builder.line
        try:
            self.value(node)
        except Exception as error:
            if not line or hasattr(error, "kernel_line"):
                raise
            raise located(error, line) from None

    def _Pass(self, node: ast.Pass) -> None:
        pass

    def _Expr(self, node: ast.Expr) -> None:
        called = ast.unparse(node.value.func) if isinstance(node.value, ast.Call) else ""
        if called not in ("print", "breakpoint") and not called.endswith("set_trace"):  # these are the interpreter's
            self.value(node.value)

    def _Assign(self, node: ast.Assign) -> None:
        value = self.value(node.value)
        for target in node.targets:
            self.bind(target, value)

    def _AnnAssign(self, node: ast.AnnAssign) -> None:
        if node.value:
            self.bind(node.target, self.value(node.value))

    def _AugAssign(self, node: ast.AugAssign) -> None:
        combine, target = OPERATORS[type(node.op)], node.target
        if isinstance(target, ast.Subscript):
            array, index = self.value(target.value), self.value(target.slice)
            self.store(array, index, combine(array[index], self.value(node.value)))
        else:
            self.bind(target, combine(self.value(target), self.value(node.value)))

    def _Lambda(self, node: Definition) -> Closure:
        spec, kind = node.args, inspect.Parameter
        if spec.kwonlyargs or spec.kwarg or (isinstance(node, ast.FunctionDef) and node.decorator_list):
            self.unsupported(node)
        names = [each.arg for each in spec.posonlyargs + spec.args]
        defaults = [kind.empty] * (len(names) - len(spec.defaults)) + [self.value(each) for each in spec.defaults]
        parameters = [kind(name, kind.POSITIONAL_OR_KEYWORD, default=value) for name, value in zip(names, defaults)]
        parameters += [kind(spec.vararg.arg, kind.VAR_POSITIONAL)] if spec.vararg else []
        return Closure(Helper(node, inspect.Signature(parameters), self.lookup, self.filename))

    def _FunctionDef(self, node: ast.FunctionDef) -> None:
        self.names[node.name] = self._Lambda(node)

    def _With(self, node: ast.With) -> None:
        if line_of(self.filename, node.lineno):  # only the language's own helpers mark special code in this way
            self.unsupported(node)
        with self.value(node.items[0].context_expr):
            self.block(node.body)

    def _If(self, node: ast.If) -> None:
        self.fork(self.value(node.test), lambda: self.block(node.body), lambda: self.block(node.orelse))

    def _Continue(self, node: ast.stmt) -> None:
        self.names[_SKIPPING] = True

    def _Break(self, node: ast.stmt) -> None:
        self.names[_SKIPPING] = self.names[_LEFT] = True

    def _Return(self, node: ast.Return) -> None:
        result = self.value(node.value) if node.value else None
        if result is not None and not self.depth:
            raise TypeError("a kernel returns nothing; write to a parameter that is annotated as an Output")
        self.names.update(dict.fromkeys(_GOING_ON, True), **{_RESULT: result})

    def _throw(self, error: Any) -> None:
        error = error() if isinstance(error, type) else error
        if not self.builder.depth:
            raise error
        fail(error)
        self.names.update(dict.fromkeys(_GOING_ON, True))

    def _Raise(self, node: ast.Raise) -> None:
        self._throw(self.value(node.exc) if node.exc else self.unsupported(node))

    def _Assert(self, node: ast.Assert) -> None:
        def throw() -> None:
            self._throw(AssertionError(self.value(node.msg) if node.msg else ast.unparse(node.test)))

        self.fork(self.value(node.test), lambda: None, throw)

    def _While(self, node: ast.While) -> None:
        self._while(node, lambda: self.value(node.test), lambda: self.block(node.body))

    def _For(self, node: ast.For) -> None:
        items = self.value(node.iter)
        if node.orelse:
            raise SyntaxError("kernels do not support else after a loop")
        if not isinstance(items, (range, Range)):
            self._unrolled(node, list(items))
            self._after_loop()
            return
        bounds = Range.typed(items)
        start, stop, step = bounds.start, bounds.stop, bounds.step
        if isinstance(items.step, Number):
            self.fork(step <= 0, lambda: fail(ValueError("a run-time step of a range must be positive")), lambda: None)
            stop = compute("where", step > 0, stop, start)
        loop = ir.For(
            self.builder.variable(ast.unparse(node.target), start.dtype), start.held, stop.held, step.held, []
        )

        def round_at(counter: Number) -> None:
            self.bind(node.target, counter)
            self.block(node.body)

        if not _contains(node.body, ast.Break, ast.Return, ast.Raise, ast.Assert):
            loop.body = self._carrying(node, lambda: round_at(Number(loop.counter, start.dtype)))
            self.builder.block.append(loop)
            return
        name = f"<counter {id(node)}>"

        def advance() -> None:
            counter, self.names[name] = self.names[name], self.names[name] + step
            round_at(counter)

        self.names[name] = start
        self._while(node, lambda: compute(loop.comparison, self.names[name], stop), advance, name)

    def _unrolled(self, node: ast.For, items: list[Any]) -> None:
        for place, item in enumerate(items):
            self.names[_SKIPPING] = False
            self.bind(node.target, item)
            self.block(node.body)
            if self.names[_LEFT] is not False:
                self._unless(_LEFT, lambda rest=items[place + 1 :]: self._unrolled(node, rest))
                return

    def _after_loop(self) -> None:
        self.names[_SKIPPING] = self.names[_LEFT] = self.names[_RETURNED]

    def _while(self, node: ast.For | ast.While, test: Callable[[], Any], body: Callable[[], None], *own: str) -> None:
        if node.orelse:
            raise SyntaxError("kernels do not support else after a loop")
        going = f"<going {id(node)}>"

        def one_round() -> None:
            body()
            self.names[going] = self.fork(negation(self.names[_LEFT]), lambda: truth(test()), lambda: False)

        self.names[going] = truth(test())
        block = self._carrying(node, one_round, going, *own)
        self.builder.block.append(ir.While(self.names.pop(going).held, block))

    def _carrying(self, node: ast.For | ast.While, one_round: Callable[[], None], *own: str) -> ir.Block:
        """The body of a loop. What it assigns to gets variables, whose kinds widen until they hold every round."""
        builder, before = self.builder, self.names
        stored = [x.id for x in ast.walk(node) if isinstance(x, ast.Name) and isinstance(x.ctx, ast.Store)]
        carried = [name for name in (*stored, *own) if before.get(name, UNSET) is not UNSET]
        carried += [_RETURNED, _RESULT] if _contains(node.body, ast.Return, ast.Raise, ast.Assert) else []
        kinds = {name: kind_of(before.get(name, UNSET)) for name in carried}
        while True:
            declarations: ir.Block = []
            body: ir.Block = []
            with builder.into(declarations):
                homes = {name: self._declared(name, kind, before.get(name, UNSET)) for name, kind in kinds.items()}
            self.names = {**before, **homes, _RETURNED: False}
            with builder.into(body):
                one_round()
            wider = {name: joined(kind, kind_of(self.names.get(name, UNSET))) for name, kind in kinds.items()}
            if wider == kinds:
                wider = {name: decided(kind) for name, kind in kinds.items()}
            if wider == kinds:
                break
            kinds = wider

        pairs = [
            pair for name, kind in kinds.items() for pair in paired(kind, homes[name], self.names.get(name, UNSET))
        ]
        with builder.into(body):
            # Through copies, since one variable's new value may be another's old one.
            copies = [self._declared("next", kind_of(home), value) for home, value in pairs]
        body += [ir.Assign(home.held, copy.held) for (home, _), copy in zip(pairs, copies)]
        builder.block += declarations
        self.names = {**dict.fromkeys(stored, UNSET), **before, **homes}
        self._after_loop()
        return body

    def _declared(self, name: str, kind: Any, value: Any) -> Any:
        if isinstance(kind, Group):
            return kind.of([self._declared(name, *pair) for pair in zip(kind.members, members(value, kind))])
        if not isinstance(kind, Scalar):
            return kind.value
        variable = self.builder.variable(name.split()[0], kind.dtype)
        # Until its dtype is decided, the first value need not fit.
        first = 0 if value is UNSET or not kind.typed else value
        self.builder.block.append(ir.Declare(variable, cast(first, kind.dtype).held))
        return kind.holding(variable)


def located(error: Exception, line: str) -> Exception:
    """The same complaint, with the author's line."""
    kind = next(each for each in type(error).__mro__ if each.__module__ == "builtins")
    result: Exception = kind(f"{error}\n{line}")
    result.kernel_line = line  # type: ignore[attr-defined]
    return result
