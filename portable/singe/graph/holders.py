"""Things with slots, such as dicts, lists and objects, behind one interface for reading, comparing and undoing."""

from ..core.storage import changes

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable
    from typing import Any

    Slot = tuple["Holder", Any]
    Filled = tuple["Holder", Any, Any]  # a slot and a value

ABSENT: "Any" = object()


class Holder:
    """A dict, and what was in it `before`. Subclasses are for other owners."""

    is_sized = True  # whether it matters that a slot is added
    is_quiet = False  # its changes are counted in `changes`, so it need not be polled

    def __init__(self, owner: "Any", is_ours: bool = False) -> None:
        """What `is_ours` is singe's own bookkeeping, such as an optimizer's, all of which must be kept up."""
        self.owner, self.is_ours = owner, is_ours
        self.before = self.contents()

    def table(self) -> "Any":
        """Something that follows the owner, and whose `[key]` and `len` run none of the user's code. Or else None."""
        return self.owner if type(self.owner) in (dict, list) else None

    def order(self) -> "Any":
        """A dict whose keys must keep their order, or None."""
        return self.owner if type(self) is Holder and not self.is_ours else None

    def keys(self) -> "Iterable[Any]":
        return list(self.owner)

    def get(self, key: "Any") -> "Any":
        return dict.get(self.owner, key, ABSENT)

    def put(self, key: "Any", value: "Any") -> None:
        if value is ABSENT:
            self.owner.pop(key, None)
        else:
            self.owner[key] = value

    def contents(self) -> "dict[Any, Any]":
        return {key: self.get(key) for key in self.keys()}

    def differences(self) -> "list[tuple[Any, Any]]":
        """The slots that have changed, with their new values, in an order in which they can be put."""
        return _edits(self.before, self.contents())

    def restore(self) -> None:
        for key, value in _edits(self.contents(), self.before):
            self.put(key, value)


def _edits(old: "dict[Any, Any]", new: "dict[Any, Any]") -> "list[tuple[Any, Any]]":
    gone = [(key, ABSENT) for key in reversed(old) if key not in new]
    return gone + [(key, value) for key, value in new.items() if old.get(key, ABSENT) is not value]


class Namespace(Holder):
    """An object's attributes. Only those that are `chosen` matter, whether or not they are there yet."""

    def __init__(self, owner: "Any", chosen: "Callable[[Any], Iterable[str]]") -> None:
        self.chosen = chosen
        super().__init__(owner)

    def keys(self) -> "Iterable[Any]":
        return self.chosen(self.owner)


class Globals(Namespace):
    is_sized = False  # a notebook adds some with every cell


class ClassNamespace(Namespace):
    def table(self) -> "Any":
        return vars(self.owner)

    def get(self, key: str) -> "Any":
        return vars(self.owner).get(key, ABSENT)

    def put(self, key: str, value: "Any") -> None:
        _assign(self.owner, key, value)


class ModuleState(Holder):
    """The attributes of an `nn.Module`."""

    is_quiet = True

    def order(self) -> "Any":
        return self.owner["_member_roles"]

    def put(self, key: str, value: "Any") -> None:
        super().put(key, value)
        changes[0] += 1

    def restore(self) -> None:
        roles = self.owner["_member_roles"]
        for name in [name for name in roles if name not in self.before]:
            self.owner["_member_names"][roles.pop(name)].remove(name)
        super().restore()

    def is_new_member(self, key: str) -> bool:
        return key in self.owner["_member_roles"] and key not in self.before


class Items(Holder):
    def keys(self) -> "Iterable[Any]":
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


class Hooks(Items):
    is_quiet = True


class Members(Holder):
    def get(self, key: "Any") -> "Any":
        return key in self.owner or ABSENT

    def put(self, key: "Any", value: "Any") -> None:
        (self.owner.discard if value is ABSENT else self.owner.add)(key)


class Attributes(Holder):
    """Some attributes that are in no dict, such as a closure's variable or a tensor's gradient."""

    is_sized = False

    def __init__(self, owner: "Any", names: "list[str]", is_ours: bool = False) -> None:
        self.names = names
        super().__init__(owner, is_ours)

    def table(self) -> None:
        return None

    def keys(self) -> "Iterable[Any]":
        return self.names

    def get(self, key: str) -> "Any":
        try:
            return getattr(self.owner, key)
        except (AttributeError, ValueError):  # the latter is an empty cell's
            return ABSENT

    def put(self, key: str, value: "Any") -> None:
        _assign(self.owner, key, value)


class Defaults(Holder):
    """A function's default values, by position or keyword, where their containers are made anew on each reading."""

    is_sized = False

    def keys(self) -> "Iterable[Any]":
        return list(range(len(self.owner.__defaults__ or ()))) + list(self.owner.__kwdefaults__ or ())

    def get(self, key: "int | str") -> "Any":
        values = self.owner.__kwdefaults__ if isinstance(key, str) else dict(enumerate(self.owner.__defaults__ or ()))
        return (values or {}).get(key, ABSENT)

    def put(self, key: "int | str", value: "Any") -> None:
        function = self.owner
        if isinstance(key, str):
            function.__kwdefaults__ = {**function.__kwdefaults__, key: value}
        else:
            function.__defaults__ = function.__defaults__[:key] + (value,) + function.__defaults__[key + 1 :]


class ContextValue(Holder):
    """What a context variable holds in the caller's context."""

    is_sized = False

    def keys(self) -> "Iterable[Any]":
        return [None]

    def get(self, key: None) -> "Any":
        try:
            return self.owner.get()
        except LookupError:
            return ABSENT

    def put(self, key: None, value: "Any") -> None:
        if value is not ABSENT:
            self.owner.set(value)


def _assign(owner: "Any", name: str, value: "Any") -> None:
    if value is ABSENT:
        delattr(owner, name)
    else:
        setattr(owner, name, value)


class swapped:
    """Gives slots other values for a `with` block, unless that would add or remove one."""

    def __init__(self, slots: "list[Filled]") -> None:
        self.slots = [slot for slot in slots if slot[2] is not ABSENT and slot[0].get(slot[1]) is not ABSENT]

    def __enter__(self) -> None:
        self.present = [(holder, key, holder.get(key)) for holder, key, _ in self.slots]
        fill(self.slots)

    def __exit__(self, *exception: object) -> None:
        fill(self.present)


def fill(slots: "list[Filled]") -> None:
    for holder, key, value in slots:
        holder.put(key, value)
