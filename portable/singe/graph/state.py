"""The Python state that a function can reach: its closure, its globals, and whatever those hold.

A capture takes all of it for granted, so it is valid only while every slot keeps its value. The walk follows the
names that the code mentions, and stays out of other people's libraries.
"""

import sys

from ..core.compat import ROOT
from ..core.tensor import Tensor
from .arguments import WRAPPED
from .holders import (
    Attributes,
    ClassNamespace,
    ContextValue,
    Defaults,
    Globals,
    Holder,
    Hooks,
    Items,
    Members,
    ModuleState,
    Namespace,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable
    from typing import Any

_FUNCTION, _MODULE, _CODE = type(lambda: 0), type(sys), type((lambda: 0).__code__)
_SLOT = type(vars(Tensor)["storage"])
_LEAVES = {type(None), bool, int, float, complex, str, bytes, range, _CODE}
_STANDARD_LIBRARY = getattr(sys.modules.get("os"), "__file__", "\0").rpartition("os.py")[0] or "\0"
_MOST_ARRAY_BYTES = 1 << 20  # to compare on each call

_IMPLIED_NAMES = ("forward", "step", "get_lr", "backward") + WRAPPED  # libraries look for these
_NAMES_FOR_ALL = {"getattr", "attrgetter", "vars", "__dict__", "asdict", "astuple"}  # these can reach any attribute
_CONSTRUCTORS = ("__new__", "__init__", "__post_init__")
_IDLE_METHODS = _CONSTRUCTORS + ("__repr__", "__str__", "__eq__", "__getstate__", "__setstate__", "__annotate_func__")
_BOOKKEEPING = ("_member_roles", "_member_names", "_transient", "_forward_hooks")  # of an `nn.Module`


def _package(value: "Any") -> str:
    return str(getattr(value, "__name__" if type(value) is _MODULE else "__module__", "")) + "."


def _is_singes(value: "Any", *packages: str) -> bool:
    return _package(value).startswith(tuple([f"{ROOT}.{package}" for package in packages or ("",)]))


def _is_installed(package: str) -> bool:
    module = sys.modules.get(package[:-1])
    if module is None or package == "__main__.":
        return False
    path = getattr(module, "__file__", None)
    return path is None or "-packages" in path or path.startswith(_STANDARD_LIBRARY)


def _names_in(code: "Any") -> "set[str]":
    names = set(code.co_names)
    for each in code.co_consts:
        if type(each) is _CODE:
            names |= _names_in(each)
    return names


class Names(set):  # type: ignore[type-arg]
    """The names that some code mentions. Its methods choose, among an owner's attributes, those that it may use."""

    def among(self, keys: "Iterable[str]") -> "list[str]":
        return [key for key in keys if key in self] if self.isdisjoint(_NAMES_FOR_ALL) else list(keys)

    def of_class(self, kind: type) -> "list[str]":
        """Operators, `len`, `with` and the like call their methods without naming them."""
        members = vars(kind)
        special = [name for name in members if name.startswith("__") and type(members[name]) is _FUNCTION]
        plain = self.among([name for name in members if not name.startswith("__")])
        return plain + [name for name in special if name in self or name not in _IDLE_METHODS]

    def of_module(self, space: "dict[str, Any]") -> "list[str]":
        """Following every function and class of a module would lead through the whole program."""
        return [
            name
            for name in self.among(space)
            if name in self or not (name.startswith("__") or callable(space[name]) or type(space[name]) is _MODULE)
        ]


class Snapshot:
    """What the `roots` reach. `names` is filled in with those that their code mentions; passing it again saves time."""

    def __init__(self, roots: "list[Any]", names: Names) -> None:
        self.names = names
        self._own_packages = {_package(roots[0]).split(".")[0]}
        names.update(_IMPLIED_NAMES)
        known = -1
        while known < len(names) + len(self._own_packages):  # a name met late may lead on from an earlier object
            known = len(names) + len(self._own_packages)
            self._walk(roots)

    def _walk(self, roots: "list[Any]") -> None:
        self.seen: "dict[int, Any]" = {}
        self.holders: "list[Holder]" = []
        self.gradients: "list[Holder]" = []
        self.tensors: "list[tuple[Tensor, Any, Any, int]]" = []  # each with its storage, layout and offset
        self.arrays: "list[tuple[Any, Callable[[], Any], Any]]" = []  # each with a way to read it, and what that gave
        self.large_arrays: "list[Any]" = []  # which can change, and are too large to compare
        self.unimported: "set[str]" = set()  # the modules that the code may import when it runs
        self.has_iterator = False
        self._classes: "dict[type, bool]" = {}  # whether each is built on an optimizer, a scheduler or the like
        self._globals: "dict[int, tuple[Any, Names]]" = {}
        self._pending = list(roots)
        while self._pending:
            value = self._pending.pop()
            if type(value) not in _LEAVES and id(value) not in self.seen:
                self.seen[id(value)] = value
                self._visit(value)
        self.holders += [Globals(space, names.intersection) for space, names in self._globals.values()]

    def _hold(self, holder: Holder) -> None:
        if holder.before or holder.is_sized:
            self.holders.append(holder)
            self._pending += holder.before.values()

    def _is_foreign(self, value: "Any") -> bool:
        package = _package(value)
        return _is_singes(value) or (_is_installed(package) and package.split(".")[0] not in self._own_packages)

    def _visit(self, value: "Any") -> None:
        kind = type(value)
        if isinstance(value, Tensor):
            self.tensors.append((value, value.storage, value.layout, value.offset))
            if value.layout.mode or hasattr(value, "context"):
                self.gradients.append(Attributes(value, ["grad"], is_ours=True))
        elif kind is _FUNCTION:
            self._visit_function(value)
        elif kind is _MODULE:
            if not self._is_foreign(value):
                self._hold(Namespace(vars(value), self.names.of_module))
        elif isinstance(value, type):  # it is named, so it may be called
            self._visit_class(value)
            own = [vars(base) for base in value.__mro__ if not self._is_foreign(base)]
            self._pending += [members.get(name) for members in own for name in _CONSTRUCTORS]
        else:
            self._visit_items(value, kind)
            if kind not in (tuple, list, dict, set, frozenset):
                self._visit_object(value, kind)

    def _visit_items(self, value: "Any", kind: type) -> None:
        if isinstance(value, (tuple, frozenset, set, dict)):
            self._pending += value
        if isinstance(value, dict):
            self._hold(Holder(value))
        elif isinstance(value, list) or kind.__name__ == "deque":
            self._hold(Items(value))
        elif isinstance(value, set):
            self._hold(Members(value))
        elif any(base.__name__ in ("ndarray", "array", "bytearray") for base in kind.__mro__):
            if (value.nbytes if hasattr(value, "nbytes") else len(value)) <= _MOST_ARRAY_BYTES:
                read = value.copy if kind is bytearray else value.tobytes
                self.arrays.append((value, read, read()))
            elif not hasattr(value, "flags") or value.flags.writeable:
                self.large_arrays.append(value)
        elif kind.__name__ == "ContextVar":
            self._hold(ContextValue(value))
        elif hasattr(kind, "__next__") and self._is_foreign(kind) and not hasattr(kind, "write"):
            self.has_iterator = True

    def _visit_function(self, function: "Any") -> None:
        cells = [Attributes(cell, ["cell_contents"]) for cell in function.__closure__ or ()]
        if self._is_foreign(function) or _is_singes(sys.modules.get(function.__globals__.get("__name__"))):
            self._pending += [cell.before["cell_contents"] for cell in cells]  # it may be a decorator's wrapper
            return
        for cell in cells:
            if self.seen.setdefault(id(cell.owner), cell) is cell:
                self._hold(cell)
        # A notebook's autoreload replaces the code of a function.
        parts = [name for name in ("__code__", "__defaults__", "__kwdefaults__") if getattr(function, name)]
        self._pending += [getattr(function, name) for name in parts]
        lasting = [name for name in parts if getattr(function, name) is getattr(function, name)]  # PyPy copies some
        self._hold(Attributes(function, lasting))
        if lasting != parts:
            self._hold(Defaults(function))
        if vars(function):
            self._hold(Namespace(vars(function), self.names.among))
        self._visit_globals(function.__globals__, _names_in(function.__code__))

    def _visit_globals(self, space: "dict[str, Any]", names: "set[str]") -> None:
        self.names |= names
        if "globals" in names:
            names = {name for name in space if not name.startswith("_")} | names
        self._globals.setdefault(id(space), (space, Names()))[1].update(names)
        self._pending += [space[name] for name in names if name in space]
        package = space.get("__package__")
        imports = names | {f"{package}.{name}".rstrip(".") for name in names if package}
        self._pending += map(sys.modules.get, imports)
        self.unimported.update([name for name in imports if name not in sys.modules])

    def _visit_class(self, kind: type) -> bool:
        if kind not in self._classes:
            inherited = [self._visit_class(base) for base in kind.__bases__]
            self._classes[kind] = any(inherited) or _is_singes(kind, "nn.", "optim.")
            if not self._is_foreign(kind):
                self._hold(ClassNamespace(kind, self.names.of_class))
        return self._classes[kind]

    def _visit_object(self, value: "Any", kind: type) -> None:
        is_ours = self._visit_class(kind)
        for name in () if is_ours else WRAPPED:  # a method, a property, a partial, a compiled function
            inner = getattr(value, name, None) if name in vars(kind) else None
            self._pending += inner.values() if type(inner) is dict else [inner]
        if not is_ours and _is_singes(kind):
            return
        attributes = getattr(value, "__dict__", None)
        if type(attributes) is dict:
            self._visit_attributes(value, attributes, is_ours)
        if not self._is_foreign(kind):
            slots = [name for base in kind.__mro__ for name, member in vars(base).items() if type(member) is _SLOT]
            self._hold(Attributes(value, self.names.among(slots)))

    def _visit_attributes(self, value: "Any", attributes: "dict[str, Any]", is_ours: bool) -> None:
        if "_member_roles" in attributes:
            self._own_packages.add(_package(type(value)).split(".")[0])
            self.seen.update({id(attributes[name]): attributes[name] for name in _BOOKKEEPING})
            self._hold(ModuleState(attributes))
            self._hold(Hooks(attributes["_forward_hooks"]))
        elif is_ours:
            self._hold_ours(attributes)
        elif any(base.__name__ == "_local" for base in type(value).__mro__):  # each thread has a dict of its own
            self._hold(Attributes(value, self.names.among(attributes)))
        elif any(base.__module__ == "collections" for base in type(value).__mro__):  # such as a UserDict's `data`
            self._hold(Namespace(attributes, list))
        else:
            self._hold(Namespace(attributes, self.names.among))

    def _hold_ours(self, value: "Any") -> None:
        self.seen[id(value)] = value
        if isinstance(value, (dict, list)):
            self.holders.append((Holder if isinstance(value, dict) else Items)(value, is_ours=True))
        for each in value.values() if isinstance(value, dict) else value:
            if type(each) in (dict, list, tuple) and id(each) not in self.seen:
                self._hold_ours(each)
            else:
                self._pending.append(each)
