"""singe's public interface, as it is when it runs. The type stubs and the reference are both written from this."""

import ast
import inspect
from importlib import import_module
from inspect import Parameter, Signature

from singe.core import lazy, tensor
from singe.nn.wrapper import Wrapper

from .boards import PORTABLE, methods_bound_by

_ALIASES = {"axis": "dim", "keepdims": "keepdim", "shift": "shifts", "correction": "ddof"}


def tree_of(module):
    return ast.parse(inspect.getsource(module))


def lazy_packages():
    """The packages that have an `exports` table."""
    for path in sorted(PORTABLE.glob("singe/**/__init__.py")):
        if "= exports(" in path.read_text():
            yield import_module(".".join(path.parent.relative_to(PORTABLE).parts))


def origins(package):
    """For each name in a package's table, its module and its name there, which is "." for the module itself."""
    (call,) = (node for node in ast.walk(tree_of(package)) if getattr(getattr(node, "func", 0), "id", 0) == "exports")
    found = {}
    for path, words in ast.literal_eval(call.args[1]).items():
        for word in words.split():
            name, _, source = word.partition("=")
            found[path.split(".")[-1] if name == "." else name] = f"singe.{path}", source or name
    return found


def tensor_body():
    return next(node.body for node in tree_of(tensor).body if getattr(node, "name", "") == "Tensor")


def tensor_methods(statement):
    """The functions that a statement in Tensor's body installs on first use, by their names as methods."""
    owners = [(name, getattr(tensor, module, None), function) for name, module, function in methods_bound_by(statement)]
    return {name: lazy._function(owner, source) for name, owner, source in owners if isinstance(owner, lazy.Methods)}


def members(cls):
    """The public methods and properties that a class defines itself."""
    found = dict(vars(cls))
    if cls is tensor.Tensor:
        for statement in tensor_body():
            found |= tensor_methods(statement)
    found = {name: getattr(member, "__func__", member) for name, member in found.items() if name[0] != "_"}
    return {name: member for name, member in found.items() if inspect.isfunction(member) or type(member) is property}


def is_wrapper(value):
    return inspect.isclass(value) and issubclass(value, Wrapper) and value.__init__ is Wrapper.__init__


def signature(value):
    """Of a function, or of a class's `__init__`."""
    if not is_wrapper(value):
        return inspect.signature(value.__init__ if inspect.isclass(value) else value)
    kind = Parameter.POSITIONAL_OR_KEYWORD
    return Signature(
        Parameter(name, kind, default=default[0] if default else Parameter.empty, annotation="Any")
        for name, *default in value.settings
    )


def keyword_aliases(function):
    """PyTorch's or NumPy's other name for each parameter of a function that accepts one."""
    if not hasattr(function, "__wrapped__"):
        return {}
    aliases = _ALIASES | ({"axis": "dims"} if function.__name__.startswith(("flip", "roll")) else {})
    aliases |= {"axes": "dim"} if "fft" in function.__name__ else {}
    parameters = signature(function).parameters
    return {ours: theirs for ours, theirs in aliases.items() if ours in parameters and theirs not in parameters}


def default_text(value):
    """A default as it would be written in a call, or "..." if it has no short spelling."""
    text = f'"{value}"' if isinstance(value, str) else repr(value)
    try:
        ast.literal_eval(text)
    except (SyntaxError, ValueError):
        return "..."
    return text


class Verbatim(str):
    """Text that `Signature` prints without quotes."""

    __repr__ = str.__str__
