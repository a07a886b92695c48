"""Runs a kernel's own Python function once for each thread, so that `print` and `pdb` work in it.

The threads of a block take turns, each running as far as its next barrier or subgroup operation.
"""

from __future__ import annotations

import ast
import copy
import inspect
import sys
import threading
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import reduce
from math import prod
from types import MethodType
from typing import TYPE_CHECKING, Any, NamedTuple

from ..core.dtypes import DType, widened
from ..core.elements import Elements, elements, locate
from .arrays import Array, Element, unravel
from .definition import launch_for
from .language import Range, adapted, is_plain
from .launches import Launch, Machine, arguments_of, operands_in
from .sources import definition_of, names_of
from .values import Context, Number, evaluate, real_beside

if TYPE_CHECKING:
    from ..core.dispatch import Call, Kernel, Tensors

MACHINE = Machine("interpreter", subgroup_size=4, block=8, max_shared_bytes=1 << 20)

_CALLED, _COUNTED = "__kernel_called__", "__kernel_counted__"
_COMBINERS = {"subgroup_sum": "add", "subgroup_max": "maximum", "subgroup_min": "minimum"}


class _Memory(NamedTuple):
    space: str
    cells: Elements
    start: int = 0


class _Hooks(ast.NodeTransformer):
    """Has built-ins and helpers, and the counters of loops, mean what they mean in compiled code."""

    def _through(self, hook: str, node: ast.expr) -> ast.expr:
        return ast.copy_location(ast.Call(ast.copy_location(ast.Name(hook, ast.Load()), node), [node], []), node)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        node.func = self._through(_CALLED, node.func)
        return node

    def visit_For(self, node: ast.For) -> ast.AST:
        self.generic_visit(node)
        node.iter = self._through(_COUNTED, node.iter)
        return node


def _counted(items: Any) -> Any:
    if not isinstance(items, (range, Range)):
        return items
    bounds = Range.typed(items)
    if isinstance(items.step, Number) and bounds.step.held <= 0:
        raise ValueError("a run-time step of a range must be positive")
    return (Number(count, bounds.start.dtype) for count in bounds)


class _Functions:
    """Copies of functions that have the hooks, and the same files and lines."""

    def __init__(self) -> None:
        self.copies: dict[Any, Any] = {}

    def called(self, function: Any) -> Any:
        function = adapted(function)
        if is_plain(function) or _CALLED in function.__globals__ or function.__name__ == "set_trace":
            return function
        if inspect.ismethod(function):
            return MethodType(self.called(function.__func__), function.__self__)
        if function not in self.copies:
            self.copies[function] = self._hooked(function)
        return self.copies[function]

    def _hooked(self, function: Any) -> Any:
        node = _Hooks().visit(copy.deepcopy(definition_of(function)))
        spec = node.args
        spec.defaults, spec.kw_defaults, node.decorator_list, node.returns = [], [None] * len(spec.kwonlyargs), [], None
        for argument in [each for each in ast.walk(spec) if isinstance(each, ast.arg)]:
            argument.annotation = None
        statement = ast.copy_location(ast.Expr(node), node) if isinstance(node, ast.Lambda) else node
        module = compile(ast.Module([statement], []), function.__code__.co_filename, "exec")
        code = next(each for each in module.co_consts if inspect.iscode(each))
        names = {**names_of(function), _CALLED: self.called, _COUNTED: _counted}
        hooked = type(function)(code, names, function.__name__, function.__defaults__)
        hooked.__kwdefaults__ = function.__kwdefaults__
        return hooked


class _Abandoned(BaseException):
    """Ends the other threads of a block in which one has failed."""


class _Block:
    def __init__(self, number: int) -> None:
        self.number = number
        self.shared: dict[Any, _Memory] = {}
        self.meetings: dict[range, dict[int, Any]] = {}
        self.turn_over = threading.Semaphore(0)
        self.failure: BaseException | None = None

    def take_turns(self, threads: list[_Thread], run: Callable[[_Thread], None]) -> None:
        def live(thread: _Thread) -> None:
            try:
                thread.wait_for_turn()
                run(thread)
            except BaseException as error:
                self.failure = self.failure or error
            thread.done = True
            self.turn_over.release()

        for thread in threads:
            threading.Thread(target=live, args=(thread,), daemon=True).start()
        try:
            while threads:
                for thread in threads:
                    thread.turn.release()
                    self.turn_over.acquire()
                threads = [thread for thread in threads if not thread.done]
        except BaseException as error:  # such as an interrupt
            self.failure = error
            for thread in threads:
                thread.turn.release()
        if self.failure:
            raise self.failure


class _Thread(Context):
    def __init__(self, launch: Launch, checked: bool, block: _Block, number: int) -> None:
        self.index, self.subgroup_size, self.checked = launch.program.index, MACHINE.subgroup_size, checked
        self.block_shape, self.grid_shape = launch.block, _typed(launch.grid, self.index)
        self.real = real_beside(launch.program.buffers)
        self.block, self.number = block, number
        self.allocations: dict[Any, int] = {}
        self.done = False
        if launch.program.cooperative:
            self.turn = threading.Semaphore(0)

    def wait_for_turn(self) -> None:
        self.turn.acquire()
        if self.block.failure:
            raise _Abandoned

    def _meet(self, size: int, value: Any) -> list[Any]:
        """The values of all in this thread's group."""
        if not hasattr(self, "turn"):
            raise RuntimeError("compiled kernels leave out print and its arguments; name this value before printing it")
        group = range(self.number // size * size, (self.number // size + 1) * size)
        meeting = self.block.meetings.setdefault(group, {})
        meeting[self.number] = value
        if len(meeting) == size:
            del self.block.meetings[group]
        while True:  # the last to arrive waits too, so that the threads keep their order
            self.block.turn_over.release()
            self.wait_for_turn()
            if len(meeting) == size:
                return [meeting[member] for member in group]

    def constant(self, value: Any, dtype: DType) -> Number:
        return Number(value, dtype)

    def known(self, number: Number) -> Any:
        return number.held

    def compute(self, op: str, operands: Sequence[Number], dtype: DType) -> Number:
        values = [x.held for x in operands]
        if not operands:
            return Number(self.number if op == "thread" else self.block.number, dtype)
        if not op.startswith("subgroup"):
            return Number(evaluate(op, values, operands[-1].dtype, dtype), dtype)
        lanes = self._meet(self.subgroup_size, values[0])
        if op == "subgroup_shuffle":
            return Number(lanes[values[1]], dtype)
        return Number(reduce(lambda *pair: evaluate(_COMBINERS[op], pair, dtype, dtype), lanes), dtype)

    def allocate(self, space: str, dtype: DType, size: int) -> _Memory:
        memory = _Memory(space, elements(bytearray(size * dtype.itemsize), dtype))
        if space == "local":
            return memory
        site, frame = [], sys._getframe()
        while frame.f_back and frame.f_code is not _run_thread.__code__:
            site.append((frame.f_code, frame.f_lasti))
            frame = frame.f_back
        key = (*site, dtype, size)
        self.allocations[key] = self.allocations.get(key, 0) + 1
        return self.block.shared.setdefault((key, self.allocations[key]), memory)

    def _position(self, element: Element) -> int:
        for index, extent in element.bounds:
            if not 0 <= index.held < extent.held:
                raise IndexError(f"an index into {element.array.name} is out of bounds: {index} in an axis of {extent}")
        return int(element.array.memory.start + element.offset.held)

    def load(self, element: Element, width: int) -> list[Number]:
        values = element.array.memory.cells.read(self._position(element), width)
        return [Number(value, widened(element.array.dtype)) for value in values]

    def store(self, element: Element, values: Sequence[Number]) -> None:
        element.array.memory.cells.write(self._position(element), 1, [x.held for x in values])

    def atomic(self, op: str, element: Element, operands: Sequence[Number]) -> Number:
        (old,), new = self.load(element, 1), operands[-1]
        if op == "compare_exchange":
            new = new if old.held == operands[0].held else old
        elif op != "exchange":
            new = self.compute(op, (old, new), old.dtype)
        self.store(element, [new])
        return old

    def barrier(self) -> None:
        self._meet(prod(self.block_shape), None)

    def fail(self, error: Exception) -> None:
        raise error

    def special(self, name: str, arrays: Sequence[Array]) -> Any:
        return nullcontext()


def _typed(sizes: Sequence[int], index: DType) -> tuple[Number, ...]:
    return tuple(Number(size, index) for size in sizes)


def _run_thread(
    thread: _Thread, function: Any, signature: Any, values: dict[str, Any], arrays: dict[int, Array]
) -> None:
    with thread.active():
        bound = inspect.BoundArguments(signature, arguments_of(values, arrays))
        function(*bound.args, **bound.kwargs)


def _is_counted(launch: Launch, block: int, thread: int) -> bool:
    if launch.threads is None or launch.program.cooperative:
        return True
    shape = (*launch.block, 1, 1)[: len(launch.grid)]
    places = zip(unravel(block, launch.grid[::-1]), shape[::-1], unravel(thread, shape[::-1]), launch.threads[::-1])
    return all(outer * size + inner < count for outer, size, inner, count in places)


def plan(call: Call) -> Kernel:
    launch, kernel = launch_for(call, MACHINE), call.attrs[0].kernel
    program, options = launch.program, kernel.options

    def run(inputs: Tensors, outputs: Tensors) -> None:
        for place in launch.cleared:
            outputs[place].zero_()
        tensors, arrays = (inputs + outputs)[launch.skip :], {}
        for name, (number, _) in [pair for item in launch.values.items() for pair in operands_in(*item)]:
            x = tensors[number]
            shape, strides = [
                each if options.static else _typed(each, program.index) for each in (x.shape, x.layout.strides)
            ]
            memory = _Memory("global", *locate(x))
            arrays[number] = Array(name, memory, x.dtype, shape, strides, x.layout.contiguous, writable=True)
        function = _Functions().called(kernel.function)

        def run_thread(thread: _Thread) -> None:
            _run_thread(thread, function, kernel.signature, launch.values, arrays)

        for block in map(_Block, range(launch.blocks)):
            numbers = [number for number in range(program.threads) if _is_counted(launch, block.number, number)]
            threads = [_Thread(launch, options.checked, block, number) for number in numbers]
            if program.cooperative:
                block.take_turns(threads, run_thread)
            else:
                for thread in threads:
                    run_thread(thread)

    return run
