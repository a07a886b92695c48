"""The base of the modules that only remember the arguments of a function in `nn.functional`."""

from ..core.compat import load
from .module import Module

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from . import functional

    Settings = list[tuple[Any, ...]]
    F = functional
else:
    F = load("nn.functional")  # its functions load when first called, so a model pays only for its own layers


class Wrapper(Module):
    """Calls the function named `function` on its inputs, and passes its settings by keyword.

    `settings` is the constructor's signature: `(name, default)` pairs, or `(name,)` for a required argument.
    Each becomes an attribute, which may be changed later.
    """

    function: str
    settings: "Settings" = []

    def __init__(self, *args: "Any", **kwargs: "Any") -> None:
        super().__init__()
        owner, names = type(self).__name__, [setting[0] for setting in self.settings]
        if len(args) > len(names):
            raise TypeError(f"{owner}: takes the {len(names)} arguments {names}, but {len(args)} were given")
        for name in kwargs:
            if name not in names[len(args) :]:
                raise TypeError(f"{owner}: argument {name!r} is " + ("given twice" if name in names else "unknown"))
        kwargs.update(zip(names, args))
        for setting in self.settings:
            name = setting[0]
            if name not in kwargs and len(setting) == 1:
                raise TypeError(f"{owner}: argument {name!r} is required")
            self._keep(name, kwargs.get(name, setting[-1]))
        self._keywords = names
        self._shown = " ".join(names)

    def _keep(self, name: str, value: "Any") -> None:
        setattr(self, name, value)

    def forward(self, *inputs: "Any", **keywords: "Any") -> "Any":
        for name in self._keywords:
            keywords[name] = getattr(self, name)
        return getattr(F, self.function)(*inputs, **keywords)
