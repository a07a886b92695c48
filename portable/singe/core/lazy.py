"""Names that load their module on first use, so that a program pays only for the op families it calls."""

import sys

from .compat import MICROPYTHON, ROOT, load, named

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from typing import Any


class _Names:
    """A table of exports, read only when it is iterated: as a list it would take much of a small heap."""

    def __init__(self, modules: "dict[str, str]") -> None:
        self.modules = modules

    def __iter__(self) -> "Iterator[str]":
        tables = (_spelled_out(path, words) for path, words in _rows(self.modules))
        return (word.split("=")[0] for words in tables for word in words.split())


def _rows(modules: "dict[str, str] | str") -> "Iterator[Any]":
    """Each module's path and words. `make mpy` writes a table as one text, "path:words;", in a third of the heap."""
    if isinstance(modules, dict):
        yield from modules.items()
        return
    start = 0
    while start < len(modules):
        end = modules.index(";", start)
        yield modules[start:end].split(":")
        start = end + 1


def _spelled_out(path: str, words: str) -> str:
    return words.replace(".", path.split(".")[-1] + "=.") if "." in words else words


def _source_name(words: str, name: str) -> "str | None":
    """The `b` of the word "name=b", or the name itself if it is a word."""
    for word in words.split() if name in words else ():
        if word.split("=")[0] == name:
            return word.split("=")[-1]
    return None


def exports(package: str, modules: "dict[str, str]", with_axes: str = "") -> "tuple[list[str], Callable[[str], Any]]":
    """A package's `__all__` and `__getattr__`, from the space-separated names that each module gives it.

    Modules are named by their path below the top package. The name "." exports the module itself, and
    "a=b" exports the module's `b` as `a`. The functions named in `with_axes` also take PyTorch's keywords,
    and there "a=b" says that the function `a` calls its axis `b`.
    """

    def __getattr__(name: str) -> "Any":
        for path, words in _rows(modules):
            source = _source_name(_spelled_out(path, words), name)
            if source:
                value = load(path) if source == "." else getattr(load(path), source)
                axis = _source_name(with_axes, name)
                if axis:
                    value = with_pytorch_keywords(value, name, _KEYWORDS if axis == name else (("dim", axis),))
                if getattr(value, "__module__", None) == ROOT:
                    value.__module__, value.__qualname__ = package, name  # where pickle looks for a generated function
                setattr(sys.modules[package], name, value)
                return value
        if MICROPYTHON:  # whose `from . import module` asks here first, and gives up at an AttributeError
            try:
                return load(f"{package}.{name}"[len(ROOT) + 1 :])
            except ImportError:
                pass
        hint = "" if MICROPYTHON else load("core.hints").hint(package, name)
        raise AttributeError(f"module {package!r} has no attribute {name!r}{hint}")

    names: "Any" = _Names(modules)
    if not MICROPYTHON:
        names = list(names)
        vars(sys.modules[package])["__dir__"] = names.copy
    return names, __getattr__


class Methods:
    """Stands for a module in a class body. Its functions become methods that install themselves when called."""

    def __init__(self, path: str, adapt: "Callable[[Any], Any]" = lambda function: function) -> None:
        self._path = path
        self._adapt = adapt

    def __getattr__(self, name: str) -> "Any":
        return _Placeholder(self, name) if MICROPYTHON else _stub(self, name)

    def promise(self, words: str) -> None:
        """Note methods to install when they are first missed. `make mpy` lists most of them in calls of this."""
        _awaited[self] = _awaited[self] + " " + words if self in _awaited else words


class _Placeholder:
    """On MicroPython, stubs would fill a fifth of a small heap. So this leaves only a word in `_awaited`."""

    def __init__(self, module: Methods, name: str) -> None:
        self.module = module
        self.name = name

    def __set_name__(self, owner: "Any", attribute: str) -> None:
        self.module.promise(attribute if attribute == self.name else attribute + "=" + self.name)
        if attribute.startswith("__"):  # `__getattr__` is not asked for special methods
            setattr(owner, attribute, _special_method(attribute))
        else:
            setattr(owner, attribute, None)  # a deleted entry would keep its last value alive
            delattr(owner, attribute)
        owner.__getattr__ = _missing_attribute


_awaited: "dict[Methods, str]" = {}


def _installed(attribute: str) -> "Any":
    for module, words in _awaited.items():
        name = _source_name(words, attribute)
        if name:
            function = _function(module, name)
            setattr(load("core.tensor").Tensor, attribute, function)
            return function
    raise AttributeError(f"'Tensor' object has no attribute {attribute!r}")


def _special_method(attribute: str) -> "Callable[..., Any]":
    return lambda *args, **kwargs: _installed(attribute)(*args, **kwargs)


def _missing_attribute(instance: "Any", attribute: str) -> "Any":
    _installed(attribute)
    return getattr(instance, attribute)


def _function(module: Methods, name: str) -> "Any":
    return module._adapt(getattr(load(module._path), name))


def _stub(module: Methods, name: str) -> "Callable[..., Any]":
    function: "Any" = None  # for callers that hold the stub itself, as after `f = x.sum`

    def stub(*args: "Any", **kwargs: "Any") -> "Any":
        nonlocal function
        if function is None:
            function, owner = _function(module, name), load("core.tensor").Tensor
            for attribute in dir(owner):
                if getattr(owner, attribute, None) is stub:
                    setattr(owner, attribute, function)
        return function(*args, **kwargs)

    return named(stub, name, f"See `{name}` in `singe.{module._path}`.")


_KEYWORDS = (("dim", "axis"), ("keepdim", "keepdims"), ("dims", "axis"), ("shifts", "shift"), ("ddof", "correction"))


def with_pytorch_keywords(
    function: "Callable[..., Any]", name: str = "", keywords: "tuple[tuple[str, str], ...]" = _KEYWORDS
) -> "Callable[..., Any]":
    """Lets a function take PyTorch's names for its keywords as well as the standard's."""
    name = name or function.__name__

    def adapted(*args: "Any", **kwargs: "Any") -> "Any":
        if kwargs:
            if "out" in kwargs and kwargs["out"] is None:  # as `numpy.sum(tensor)` and the like call the method
                kwargs = {word: value for word, value in kwargs.items() if value is not None}
            for theirs, ours in keywords:
                if theirs in kwargs:
                    if ours in kwargs:
                        raise TypeError(f"{name}: {theirs} is another name for {ours}, so give only one of them")
                    kwargs[ours] = kwargs.pop(theirs)
        return function(*args, **kwargs)

    if not MICROPYTHON:
        adapted.__wrapped__ = function  # type: ignore[attr-defined]  # where `inspect` looks for the signature
    return named(adapted, name, getattr(function, "__doc__", ""))
