"""Rewrite docs/reference.md from the docstrings: `python -m tools.reference`."""

import inspect
import re
from importlib import import_module

import singe

from . import api
from .boards import ROOT

PAGE = ROOT / "docs" / "reference.md"

_PACKAGES = """linalg fft signal random autograd nn nn.functional nn.init nn.utils nn.utils.rnn optim
    optim.lr_scheduler quantization formats onnx graph profiling tuning testing"""
SECTIONS = ["singe", "singe.Tensor", *(f"singe.{name}" for name in _PACKAGES.split())]

_INTRODUCTION = """# API reference

<!-- Written by `python -m tools.reference`. Do not edit. -->

Every public name, with its signature and its docstring. An editor also shows the types. A parameter shown as
`axis/dim` goes by either name. The [kernel language](kernels.md#the-language) has a page of its own.
"""


def public_names(module):
    own = [name for name, value in vars(module).items() if getattr(value, "__module__", "") == module.__name__]
    return [name for name in getattr(module, "__all__", own) if name[0] != "_"]


def entries(section):
    """Each public name of a section with its value. A class is followed by the methods that it does not inherit."""
    if section == "singe.Tensor":
        yield from sorted(api.members(singe.Tensor).items(), key=_alphabetical)
        return
    module = import_module(section)
    for name, value in sorted(((name, getattr(module, name)) for name in public_names(module)), key=_alphabetical):
        if not inspect.ismodule(value):
            yield name, value
        if inspect.isclass(value) and name != "Tensor":
            for method, member in api.members(value).items():
                if not any(hasattr(base, method) for base in value.__bases__):
                    yield f"{name}.{method}", member


def _alphabetical(entry):
    return entry[0].lower()


def is_constant(value):
    return not (callable(value) or isinstance(value, property))


def description(value):
    """Its own docstring, on one line. A class does not get that of its base."""
    return " ".join((value.__doc__ or "").split())


def _arguments(value, method):
    if isinstance(value, property) or (inspect.isclass(value) and not inspect.isfunction(value.__init__)):
        return ""
    signature, aliases = api.signature(value), api.keyword_aliases(value)
    parameters = [each.replace(annotation=each.empty) for each in signature.parameters.values()]
    if parameters and parameters[0].kind is not parameters[0].VAR_POSITIONAL:
        parameters = parameters[method or parameters[0].name in ("self", "cls") :]
    for position, each in enumerate(parameters):
        if each.default is not each.empty:
            parameters[position] = each.replace(default=api.Verbatim(api.default_text(each.default)))
    text = str(inspect.Signature(parameters))
    for ours, theirs in aliases.items():
        text = re.sub(rf"\b{ours}\b", f"{ours}/{theirs}", text, count=1)
    return text


def _is_at_the_top(name, value):
    owner, _, method = name.partition(".")
    found = getattr(singe, owner, None)
    if method:
        return inspect.isclass(found) and api.members(found).get(method) is value
    return found is value or (inspect.isfunction(value) and inspect.unwrap(found) is inspect.unwrap(value))


def _section(section):
    """Names that differ in nothing else, as `conv1d` and `conv2d` do, share a row."""
    rows, constants, repeats = {}, [], []
    for name, value in entries(section):
        if is_constant(value):
            constants.append(f"`{name}`")
        elif section != "singe" and _is_at_the_top(name, value):
            repeats += [f"`{name}`"] * ("." not in name)
        else:
            arguments = _arguments(value, method=section == "singe.Tensor")
            rows.setdefault((arguments, description(value)), []).append(name)
    lists = {"Constants": constants, "As under [singe](#singe)": repeats}
    lines = [f"## {section}\n", *(f"{title}: {', '.join(names)}.\n" for title, names in lists.items() if names)]
    for (arguments, text), names in rows.items():
        lines.append(f"- {', '.join(f'**`{name}`**' for name in names)}{arguments and f' `{arguments}`'}: {text}")
    return "\n".join(lines) + "\n"


def page():
    contents = " · ".join(f"[{section}](#{section.replace('.', '').lower()})" for section in SECTIONS)
    return "\n".join([_INTRODUCTION, contents + "\n", *map(_section, SECTIONS)])


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
