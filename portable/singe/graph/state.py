"""The Python state that a function can reach: its closure, its globals, and whatever those hold.

A capture takes all of it for granted, so it is valid only while every slot keeps its value. The walk follows the
names that the code mentions, and stays out of other people's libraries.
"""

import sys

from ..core.compat import ROOT
from ..core.storage import changes
from ..core.tensor import Tensor
from .arguments import PLAIN

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any

ABSENT: "Any" = object()

_FUNCTION, _MODULE = type(lambda: 0), type(sys)
_LEAVES = PLAIN + (int, float, complex)
_EVERY_NAME = frozenset(("getattr", "vars", "__dict__"))
# What libraries call or read on the user's objects.
_IMPLIED_NAMES = """forward step get_lr backward __call__ __getitem__ __getattr__ __iter__ __enter__ __exit__
    __wrapped__ __self__ __func__ fget func args keywords"""
_BOOKKEEPING = ("_member_roles", "_member_names", "_transient")  # of a module, and implied by its attributes


class Holder:
    """Something with slots, and what was in them.

    `keys` are the slots that matter, or None for all. Changes to a `quiet` holder are counted in `changes`.
    """

    def __init__(self, owner: "Any", keys: "list[Any] | None", quiet: bool = False, is_ours: bool = False) -> None:
        self.owner, self.keys, self.quiet, self.is_ours = owner, keys, quiet, is_ours
        self.before = self.contents()

    def all_keys(self) -> "Iterable[Any]":
        return list(self.owner)

    def get(self, key: "Any") -> "Any":
        return dict.get(self.owner, key, ABSENT)

    def put(self, key: "Any", value: "Any") -> None:
        if value is ABSENT:
            self.owner.pop(key, None)
        else:
            self.owner[key] = value
        changes[0] += self.quiet

    def contents(self) -> "dict[Any, Any]":
        return {key: self.get(key) for key in (self.all_keys() if self.keys is None else self.keys)}

    def differences(self) -> "list[tuple[Any, Any]]":
        """The slots that have changed, with their new values, in an order in which they can be put."""
        now = self.contents()
        gone = [(key, ABSENT) for key in reversed(self.before) if key not in now]
        return gone + [(key, value) for key, value in now.items() if self.before.get(key, ABSENT) is not value]

    def restore(self) -> None:
        earlier, self.before = self.before, self.contents()
        for key in [key for key in reversed(self.before) if key not in earlier]:
            self.put(key, ABSENT)
        for key, value in earlier.items():
            if self.before.get(key, ABSENT) is not value:
                self.put(key, value)
        self.before = earlier


class Items(Holder):
    def all_keys(self) -> "Iterable[Any]":
        return range(len(self.owner))

    def get(self, key: int) -> "Any":
        return self.owner[key] if key < len(self.owner) else ABSENT

    def put(self, key: int, value: "Any") -> None:
        if value is ABSENT:
            del self.owner[key]
        elif key < len(self.owner):
            self.owner[key] = value
        else:
            self.owner.append(value)


class Members(Holder):
    def get(self, key: "Any") -> "Any":
        return key in self.owner or ABSENT

    def put(self, key: "Any", value: "Any") -> None:
        (self.owner.discard if value is ABSENT else self.owner.add)(key)


class Attributes(Holder):
    def get(self, key: str) -> "Any":
        try:
            return vars(self.owner)[key] if isinstance(self.owner, type) else getattr(self.owner, key)
        except (AttributeError, KeyError, ValueError):  # the last is an empty cell's
            return ABSENT

    def put(self, key: str, value: "Any") -> None:
        if value is ABSENT:
            delattr(self.owner, key)
        else:
            setattr(self.owner, key, value)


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


_STANDARD_LIBRARY = getattr(sys.modules.get("os"), "__file__", "\0").rpartition("os.py")[0] or "\0"


def _names_in(code: "Any") -> "set[str]":
    names = set(code.co_names)
    for each in code.co_consts:
        if type(each) is type(code):
            names |= _names_in(each)
    return names


class Snapshot:
    def __init__(self, roots: "list[Any]", names: "set[str]") -> None:
        """`names` is filled in with those that the code mentions. Passing it again saves time."""
        self.names = names
        self._own_packages = {_package(roots[0]).split(".")[0]}
        names.update(_IMPLIED_NAMES.split())
        known = -1
        while known < len(names) + len(self._own_packages):
            known = len(names) + len(self._own_packages)
            self.holders: "list[Holder]" = []
            self.gradients: "list[Holder]" = []
            self.tensors: "list[tuple[Tensor, Any, Any, int]]" = []
            self.seen: "dict[int, Any]" = {}
            self._namespaces: "dict[int, tuple[Any, set[str]]]" = {}
            self._pending = list(roots)
            while self._pending:
                value = self._pending.pop()
                if type(value) not in _LEAVES and id(value) not in self.seen:
                    self.seen[id(value)] = value
                    self._visit(value)
            self.holders += [Holder(space, sorted(keys)) for space, keys in self._namespaces.values()]

    def _hold(self, holder: Holder) -> None:
        if holder.keys != []:
            self.holders.append(holder)
            self._pending += holder.before.values()

    def _is_foreign(self, value: "Any") -> bool:
        package = _package(value)
        return _is_singes(value) or (_is_installed(package) and package.split(".")[0] not in self._own_packages)

    def _named(self, keys: "Iterable[str]") -> "list[str]":
        return [key for key in keys if key in self.names] if self.names.isdisjoint(_EVERY_NAME) else list(keys)

    def _visit(self, value: "Any") -> None:
        kind = type(value)
        if isinstance(value, Tensor):
            self.tensors.append((value, value.storage, value.layout, value.offset))
            if value.layout.mode or hasattr(value, "context"):
                self.gradients.append(Attributes(value, ["grad"], is_ours=True))
        elif isinstance(value, tuple):
            self._pending += value
        elif isinstance(value, dict):
            self._hold(Holder(value, None))
        elif isinstance(value, list) or kind.__name__ == "deque":
            self._hold(Items(value, None))
        elif isinstance(value, set):
            self._hold(Members(value, None))
        elif kind is _FUNCTION:
            self._visit_function(value)
        elif kind is _MODULE or isinstance(value, type):
            if not self._is_foreign(value):
                self._hold(Attributes(value, [name for name in vars(value) if name in self.names]))
                self._pending += getattr(value, "__bases__", ())
        else:
            self._visit_object(value, kind)

    def _visit_function(self, function: "Any") -> None:
        cells = [Attributes(cell, ["cell_contents"]) for cell in function.__closure__ or ()]
        if self._is_foreign(function) or _is_singes(sys.modules.get(function.__globals__.get("__name__"))):
            self._pending += [cell.before["cell_contents"] for cell in cells]  # it may be a decorator's wrapper
            return
        for cell in cells:
            if self.seen.setdefault(id(cell.owner), cell) is cell:
                self._hold(cell)
        names, space = _names_in(function.__code__), function.__globals__
        self.names |= names
        present = [name for name in names if name in space]
        self._namespaces.setdefault(id(space), (space, set()))[1].update(present)
        self._pending += [space[name] for name in present] + [function.__defaults__]
        self._pending += (function.__kwdefaults__ or {}).values()

    def _visit_object(self, value: "Any", kind: type) -> None:
        is_ours = any(_is_singes(base, "nn.", "optim.") for base in kind.__mro__)
        for name in ("__wrapped__", "__self__", "__func__", "fget", "func", "args", "keywords"):
            if name in vars(kind) and not is_ours:  # a method, a property, a partial, a compiled function
                inner = getattr(value, name, None)
                self._pending += inner.values() if type(inner) is dict else [inner]
        if _is_singes(kind) and not is_ours:
            return
        self._pending.append(kind)
        attributes = getattr(value, "__dict__", None)
        if type(attributes) is not dict:
            attributes = {}
        elif "_member_roles" in attributes:
            self._own_packages.add(_package(kind).split(".")[0])
            self.seen.update({id(attributes[name]): attributes[name] for name in _BOOKKEEPING + ("_forward_hooks",)})
            self._hold(Holder(attributes, None, quiet=True))
            self._hold(Items(attributes["_forward_hooks"], None, quiet=True))
        elif is_ours:
            self._hold_ours(attributes)
        else:
            self._hold(_Namespace(attributes, self._named))
        slots = [name for base in kind.__mro__ for name, member in vars(base).items() if type(member) is _SLOT]
        if not self._is_foreign(kind):
            self._hold(Attributes(value, self._named(slots)))

    def _hold_ours(self, value: "Any") -> None:
        """An optimizer's or a scheduler's own bookkeeping, all of which must be kept up."""
        self.seen[id(value)] = value
        if isinstance(value, (dict, list)):
            self.holders.append((Holder if isinstance(value, dict) else Items)(value, None, is_ours=True))
        for each in value.values() if isinstance(value, dict) else value:
            if type(each) in (dict, list, tuple) and id(each) not in self.seen:
                self._hold_ours(each)
            else:
                self._pending.append(each)


_SLOT = type(vars(Tensor)["storage"])


class _Namespace(Holder):
    """An object's attributes: those that the code names, whether or not they are there yet."""

    def __init__(self, owner: "Any", named: "Any") -> None:
        self.named = named
        super().__init__(owner, None)

    def all_keys(self) -> "Iterable[Any]":
        return self.named(self.owner)  # type: ignore[no-any-return]
