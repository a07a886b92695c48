"""Names that load their module on first use, so that a program pays only for the op families it calls."""

import sys

from .compat import load, named

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any


def exports(package: str, modules: "dict[str, str]") -> "tuple[list[str], Callable[[str], Any]]":
    """A package's `__all__` and `__getattr__`, from the space-separated names that each module gives it.

    Modules are named by their path below the top package. The name "." exports the module itself, and
    "a=b" exports the module's `b` as `a`.
    """

    def public(path: str, word: str) -> str:
        return path.split(".")[-1] if word == "." else word.split("=")[0]

    def __getattr__(name: str) -> "Any":
        for path, words in modules.items():
            for word in words.split():
                if public(path, word) == name:
                    value = load(path) if word == "." else getattr(load(path), word.split("=")[-1])
                    setattr(sys.modules[package], name, value)
                    return value
        raise AttributeError(f"module {package!r} has no attribute {name!r}")

    return [public(path, word) for path, words in modules.items() for word in words.split()], __getattr__


class Methods:
    """Stands for a module in a class body. Its functions become methods that install themselves when called."""

    def __init__(self, path: str, adapt: "Callable[[Any], Any]" = lambda function: function) -> None:
        self._path = path
        self._adapt = adapt

    def __getattr__(self, name: str) -> "Any":
        def stub(*args: "Any", **kwargs: "Any") -> "Any":
            function = self._adapt(getattr(load(self._path), name))
            owner = load("core.tensor").Tensor
            for attribute in dir(owner):
                if getattr(owner, attribute, None) is stub:
                    setattr(owner, attribute, function)
            return function(*args, **kwargs)

        return named(stub, name, f"See `{name}` in `singe.{self._path}`.")


def with_pytorch_keywords(function: "Callable[..., Any]") -> "Callable[..., Any]":
    """Lets a method take `dim` and `keepdim` for `axis` and `keepdims`."""

    def method(*args: "Any", **kwargs: "Any") -> "Any":
        if kwargs:
            if "dim" in kwargs:
                kwargs["axis"] = kwargs.pop("dim")
            if "keepdim" in kwargs:
                kwargs["keepdims"] = kwargs.pop("keepdim")
        return function(*args, **kwargs)

    return named(method, function.__name__, getattr(function, "__doc__", ""))
