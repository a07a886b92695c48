"""A compiled function: finding the capture that serves a call, or making one."""

import sys

from ..autograd.switch import paused
from ..core.compat import optional, thread_id
from ..core.host import new_lock
from ..core.interception import current
from ..core.storage import interceptors
from ..core.tensor import Tensor
from ..nn.module import Module
from .arguments import Arguments, is_array, is_container, members, rebuilt
from .capture import captured
from .history import History
from .replay import Replay

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from .compiling import Options
    from .ir import Graph
    from .replay import Executable, Rerun

    Found = tuple[Replay, Executable, Arguments, list[Any]]

_MOST_SIGNATURES = 256
_MOST_VARIANTS = 8  # of one signature. After that many more captures than hits, it runs eagerly for a while.
_MOST_NEW_OBJECTS = 16  # After that many in a row, an argument is captured only when it comes again.

# These return their module. `compile(model).eval()` must not lose the compiling.
_FLUENT = ("train", "eval", "requires_grad_", "apply", "to", "cpu", "cuda", "half", "bfloat16", "float", "double")
_BoundMethod: "Any" = type(History().note)
_Function = type(captured)


class _Variants:
    """The captures for one description of the arguments, the last one made first."""

    def __init__(self, objects: "list[Any]") -> None:
        self.objects = objects  # the description has their ids
        self.replays: "list[Replay]" = []
        self.misses = 0  # captures that have not been paid back by as many hits
        self.eager_calls = 0

    def count_hits(self) -> None:
        self.misses = max(0, self.misses - sum([replay.take_hits() for replay in self.replays]))


class Compiled:
    """What `compile` returns. Attributes that it lacks are those of the function or module."""

    __slots__ = (
        "__weakref__",
        "__wrapped__",
        "_history",
        "_lock",
        "_new_objects",
        "_options",
        "_shortcuts",
        "_variants",
        "_warned",
        "captures",
    )

    def __init__(self, function: "Callable[..., Any]", options: "Options") -> None:
        self.__wrapped__ = function
        self.captures = 0  # how many have been made
        self._options = options
        self._history = History()
        self._lock = new_lock()
        self._new_objects = 0  # calls in a row that had one
        self._warned: "set[str]" = set()
        self._variants: "dict[Any, _Variants]" = {}
        self._shortcuts: "tuple[dict[Any, Any], dict[Any, Any]]" = {}, {}  # with gradients, and without

    def __call__(self, *args: "Any", **kwargs: "Any") -> "Any":
        if not kwargs and not interceptors:
            try:
                key = args[0].layout if len(args) == 1 else tuple([x.layout for x in args])
                shortcut = self._shortcuts[thread_id() in paused][key]
            except (AttributeError, KeyError, TypeError):
                pass
            else:
                result = shortcut(args)
                if result is not None:
                    return result
        return self._call(args, kwargs)

    def graph(self, *args: "Any", **kwargs: "Any") -> "Graph":
        """The optimized graph that would serve this call."""
        found = self._find(args, kwargs)
        if found is None:
            raise RuntimeError("graph: this call runs eagerly")
        return found[1].program.graph

    def _call(self, args: "tuple[Any, ...]", kwargs: "dict[str, Any]") -> "Any":
        outer = current()
        found = self._find(args, kwargs) if outer is None or outer.has_values else None
        if found is None or found[0].is_tangled(found[2].tensors):
            return self.__wrapped__(*args, **kwargs)
        replay, executable, arguments, values = found
        function, options = self.__wrapped__, self._options  # a shortcut that held `self` would make a cycle
        if len(args) == len(arguments.tensors) and not kwargs and all(type(x) is Tensor for x in args):
            shortcuts = self._shortcuts[thread_id() in paused]
            shortcut = replay.shortcut(executable, lambda tensors: _rerun(function, options, tensors, {}))
            if shortcut:
                _make_room(shortcuts, _MOST_SIGNATURES)
                shortcuts[args[0].layout if len(args) == 1 else tuple([x.layout for x in args])] = shortcut
        return replay.run(executable, arguments, values, lambda: _rerun(function, options, args, kwargs))

    def _find(self, args: "Any", kwargs: "dict[str, Any]") -> "Found | None":
        """None if the call is to run eagerly."""
        signature, given = _described(self._options, args, kwargs)
        variants = self._variants.get(signature)
        for replay in variants.replays if variants else ():
            matched = replay.match(given)
            executable = replay.ready(matched[0]) if matched and not replay.is_eager else None
            if matched and (executable or replay.is_eager):
                replay.other_calls += replay.is_eager
                if self._new_objects:
                    self._new_objects = 0
                return (replay, executable) + matched if executable else None
        with self._lock:
            is_passing = self._is_passing(given.objects)
            if signature not in self._variants:
                _make_room(self._variants, _MOST_SIGNATURES)
                self._variants[signature] = _Variants(given.objects)
            return None if is_passing else self._make(self._variants[signature], (args, kwargs), given)

    def _is_passing(self, objects: "list[Any]") -> bool:
        """Whether one of them is met for the first time, and is likely never to come again."""
        met = {id(each) for variants in (self._variants.values() if objects else ()) for each in variants.objects}
        self._new_objects = 0 if met.issuperset(map(id, objects)) else self._new_objects + 1
        if self._new_objects == _MOST_SIGNATURES:
            self._warn("it is given a new object on every call. Pass tensors in a tuple, a dict or a frozen dataclass")
        return self._new_objects > _MOST_NEW_OBJECTS

    def _make(self, variants: _Variants, call: "Any", given: Arguments) -> "Found | None":
        variants.count_hits()
        if sum([replay.drop_outdated() for each in self._variants.values() for replay in each.replays]):
            self._shortcuts = {}, {}
        for replay in variants.replays:
            matched = replay.match(given)
            executable = matched and not replay.is_eager and (replay.ready(matched[0]) or replay.prepare(matched[0]))
            if matched and executable:
                return (replay, executable) + matched
        if variants.eager_calls:
            variants.eager_calls -= 1
            return None
        self._drop_stale(variants)
        replay = Replay(captured(self.__wrapped__, call, given, self._options.dynamic, self._history), self._options)
        self.captures += 1
        variants.replays = [replay] + variants.replays[: _MOST_VARIANTS - 1]
        variants.misses += 1
        if variants.misses >= _MOST_VARIANTS:
            variants.eager_calls = variants.misses**2
            self._warn("some Python value that it uses is different on every call")
        refusal = replay.capture.refusal
        if refusal:
            if not refusal.is_routine:
                self._warn(str(refusal))
            return None
        arguments = given.copy()
        replay.capture.describe(arguments)
        values, executable = replay.capture.recorder.algebra.values[:], replay.prepare(arguments)
        return (replay, executable, arguments, values) if executable else None

    def _drop_stale(self, missed: _Variants) -> None:
        """Captures hold on to old weights, so those that can never serve again are let go."""
        stale = [replay for replay in missed.replays if not replay.capture.guards.hold()]
        if stale and not self._history.learn(stale[0].capture.guards):
            self._shortcuts = {}, {}
            for variants in self._variants.values():
                variants.replays = [replay for replay in variants.replays if replay.capture.guards.hold()]

    def _warn(self, reason: str) -> None:
        if reason not in self._warned:
            self._warned.add(reason)
            name = getattr(self.__wrapped__, "__name__", type(self.__wrapped__).__name__)
            optional("warnings", "warn", lambda *_: None)(f"compile: {name} runs eagerly: {reason}", RuntimeWarning, 6)

    # Passing for the function or module

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """So that a compiled module can be the child of another."""
        return Module if isinstance(self.__wrapped__, Module) else Compiled

    def __getattr__(self, name: str) -> "Any":
        if name == "__deepcopy__":  # the copy would not be compiled
            raise AttributeError(name)
        found = getattr(self.__wrapped__, name)
        if name not in _FLUENT or not isinstance(self, Module):
            return found

        def method(*args: "Any", **kwargs: "Any") -> "Compiled":
            found(*args, **kwargs)
            return self

        return method

    def __setattr__(self, name: str, value: "Any") -> None:
        if name in Compiled.__slots__:
            object.__setattr__(self, name, value)
        else:
            setattr(self.__wrapped__, name, value)

    def __get__(self, instance: "Any", owner: "Any" = None) -> "Any":
        return self if instance is None else _BoundMethod(self, instance)

    def __reduce__(self) -> "tuple[Any, ...]":
        """Captures are left out, since they suit only this machine."""
        function = self.__wrapped__
        if type(function) is _Function and _named(function.__module__, function.__qualname__) is self:
            function.__qualname__ += ".__wrapped__"  # pickle goes by the name, which the decorator gave to `self`
        return Compiled, (function, self._options)

    def __repr__(self) -> str:
        return f"compile({self.__wrapped__!r})"


def _named(module: str, path: str) -> "Any":
    found: "Any" = sys.modules.get(module)
    for name in path.split("."):
        found = getattr(found, name, None)
    return found


def _described(options: "Options", args: "Any", kwargs: "dict[str, Any]") -> "tuple[Any, Arguments]":
    arguments = Arguments(options.dynamic)
    return (arguments.take(args), arguments.take(kwargs) if kwargs else None, thread_id() in paused), arguments


def _rerun(function: "Callable[..., Any]", options: "Options", args: "Any", kwargs: "dict[str, Any]") -> "Rerun":
    args, kwargs = _as_it_is(args), kwargs and _as_it_is(kwargs)
    return lambda: (function(*args, **kwargs), _described(options, args, kwargs)[1])


def _make_room(table: "dict[Any, Any]", most: int) -> None:
    for key in list(table)[: max(0, len(table) + 1 - most)]:
        table.pop(key, None)


def _as_it_is(value: "Any") -> "Any":
    """A copy of whatever could change without a trace: containers, and memory that outsiders share."""
    if isinstance(value, Tensor):
        return value.clone() if value.storage.shared else value
    if is_container(value):
        return rebuilt(value, [_as_it_is(each) for each in members(value)])
    return value.copy() if is_array(value) else value
