"""Rewrite the type stubs: `python -m tools.stubs`.

Type checkers and editors cannot follow an `exports` table, nor see a function that another function made. So each
lazy package gets an `__init__.pyi`, and the tensor a `tensor.pyi`. Nothing reads them at run time.
"""

import ast
import builtins
import inspect
import re
import subprocess
import sys
from importlib.util import resolve_name
from inspect import Parameter
from pathlib import Path
from textwrap import indent

from singe.core import tensor

from . import api

_HEADER = "# Written by `python -m tools.stubs`. Do not edit.\n"

# The one function whose result's type depends on how many arguments it gets.
_WHERE = """@overload
def where(condition: Tensor, /) -> tuple[Tensor, ...]: ...
@overload
def where(condition: Tensor, x1: Operand, x2: Operand, /) -> Tensor: ..."""


class Stub:
    """The text of one module's stub, and the imports that its annotations need."""

    def __init__(self, module, shadows):
        self.module, self.shadows = module, shadows
        self.imports, self.lines = {"Any": "typing", "overload": "typing"}, []

    def relative(self, path):
        """Imports stay relative, since a host may copy the package under another name."""
        here, there = self.module.__package__.split("."), path.split(".")
        shared = next((at for at, pair in enumerate(zip(here, there, strict=False)) if len(set(pair)) > 1), None)
        shared = min(len(here), len(there)) if shared is None else shared
        return "." * (len(here) - shared + 1) + ".".join(there[shared:]) if shared else path

    def annotation(self, annotation, home):
        """An annotation of the module `home`, spelled so that it means the same here."""
        text = annotation if isinstance(annotation, str) else inspect.formatannotation(annotation)
        tree = ast.parse(re.sub(r"\b(singe|typing|collections)\.([a-z_]+\.)*", "", text), mode="eval")
        for node in ast.walk(tree):
            if isinstance(node, ast.Name) and not hasattr(builtins, node.id):
                self.imports.setdefault(node.id, _module_that_defines(node.id, home))
            elif isinstance(node, ast.Name) and node.id in self.shadows:
                node.id = f"builtins.{node.id}"
        return api.Verbatim(ast.unparse(tree))

    def function(self, name, value, method=False):
        home = sys.modules[getattr(inspect.unwrap(value), "__globals__", {"__name__": __name__})["__name__"]]
        signature, aliases = api.signature(value), api.keyword_aliases(value)
        parameters = list(signature.parameters.values())
        if method and parameters[0].kind is not Parameter.VAR_POSITIONAL:
            del parameters[0]
        for each in list(parameters):
            if each.name in aliases:
                parameters.append(each.replace(name=aliases[each.name], kind=Parameter.KEYWORD_ONLY, default=...))
        spelled, optional = [Parameter("self", Parameter.POSITIONAL_ONLY)] if method else [], False
        for each in sorted(parameters, key=lambda each: each.kind):
            optional |= each.name in aliases  # since its alias may be given instead
            if each.default is not each.empty or (optional and each.kind is each.POSITIONAL_OR_KEYWORD):
                each = each.replace(default=api.Verbatim(api.default_text(each.default)))
            spelled.append(each.replace(annotation=self.annotation(each.annotation, home)))
        if method and not any(each.kind is each.POSITIONAL_ONLY for each in parameters):
            spelled[0] = spelled[0].replace(kind=Parameter.POSITIONAL_OR_KEYWORD)
        result = self.annotation(signature.return_annotation, home)
        body = _docstring(value) if name[0] != "_" else "..."
        return f"def {name}{inspect.Signature(spelled, return_annotation=result)}:\n{indent(body, '    ')}"

    def wrapper(self, name, layer):
        """A layer whose constructor is described by a table."""
        self.imports["Wrapper"] = "singe.nn.wrapper"
        parameters = api.signature(layer).parameters.values()
        defaults = ["" if each.default is each.empty else f" = {api.default_text(each.default)}" for each in parameters]
        attributes = [f"{each.name}: Any" for each in parameters]
        constructor = f"def __init__(self, {', '.join(map(str.__add__, attributes, defaults))}) -> None: ..."
        return f"class {name}(Wrapper):\n" + indent("\n".join([_docstring(layer), *attributes, constructor]), "    ")

    def text(self, defined):
        needed = {name: path for name, path in self.imports.items() if name not in defined}
        imports = [f"from {self.relative(path)} import {name}" for name, path in needed.items()]
        return _HEADER + "\n".join(["import builtins", *imports, *self.lines]) + "\n"


def _docstring(value):
    return (
        '"""' + inspect.getdoc(value).replace("\\", "\\\\").replace('"""', "'''") + ' """' if value.__doc__ else "..."
    )


def _module_that_defines(name, module):
    for node in ast.walk(api.tree_of(module)):
        if isinstance(node, ast.ImportFrom) and any(alias.name == name for alias in node.names):
            return resolve_name("." * node.level + (node.module or ""), module.__package__)
    return module.__name__


def package_stub(package):
    origins = api.origins(package)
    stub, definitions = Stub(package, shadows=origins), []
    for name, (path, source) in origins.items():
        value = getattr(package, name)
        if source == ".":
            stub.lines.append(f"from {stub.relative(path.rpartition('.')[0])} import {name} as {name}")
        elif name == "where":
            definitions.append(_WHERE)
        elif api.is_wrapper(value):
            definitions.append(stub.wrapper(name, value))
        elif inspect.isfunction(value) and (source != name or not _is_plain(value)):
            definitions.append(stub.function(name, value))
        elif source == name:
            stub.lines.append(f"from {stub.relative(path)} import {name} as {name}")
        else:
            stub.lines.append(f"from {stub.relative(path)} import {source} as _{source}")
            definitions.append(f"{name} = _{source}")
    constants = [name for name in ("__version__", "__array_api_version__") if name in vars(package)]
    stub.lines += [*definitions, *(f"{name}: str" for name in constants)]
    return stub.text(defined=origins)


def _is_plain(function):
    """Whether its own source says all about it: no other function made it, or gave it more keywords."""
    code = inspect.unwrap(function).__code__
    return not code.co_flags & inspect.CO_NESTED and not api.keyword_aliases(function)


def tensor_stub():
    tree = api.tree_of(tensor)
    stub = Stub(tensor, shadows=vars(tensor.Tensor))

    def declared(statements, in_class):
        for node in statements:
            if isinstance(node, ast.If) and in_class:
                yield from declared(node.body, in_class)
            elif isinstance(node, ast.ClassDef):
                body = "\n".join([_docstring(tensor.Tensor), *declared(node.body, in_class=True)])
                yield f"class {node.name}:\n{indent(body, '    ')}"
            elif isinstance(node, ast.FunctionDef):
                node.body = node.body[:1] if ast.get_docstring(node) else [ast.Expr(ast.Constant(...))]
                yield ast.unparse(annotated(node))
            elif isinstance(node, ast.AnnAssign):
                node.value = None
                yield ast.unparse(annotated(node))
            elif methods := api.tensor_methods(node):
                for name, function in methods.items():
                    yield stub.function(name, function, method=True).replace(":\n", _excuse(name), 1)

    def annotated(node):
        for each in list(ast.walk(node)):
            for field in ("annotation", "returns"):
                if found := getattr(each, field, None):
                    text = found.value if isinstance(getattr(found, "value", 0), str) else ast.unparse(found)
                    setattr(each, field, ast.Name(stub.annotation(text.replace("builtins.", ""), tensor)))
        return node

    stub.lines += declared(tree.body, in_class=False)
    return stub.text(defined={"Tensor"})


def _excuse(name):
    return ":  # type: ignore[override]\n" if name in ("__eq__", "__ne__") else ":\n"


def _tidied(text, path):
    for command in (["check", "--select", "I,F401", "--fix-only"], ["format"]):
        ruff = [sys.executable, "-m", "ruff", *command, "--quiet", "--stdin-filename", path]
        text = subprocess.run(ruff, input=text, stdout=subprocess.PIPE, encoding="utf-8", check=True).stdout
    return text


def stubs():
    """The text of each stub, by its path."""
    texts = {package: package_stub(package) for package in api.lazy_packages()} | {tensor: tensor_stub()}
    paths = {Path(module.__file__).with_suffix(".pyi"): text for module, text in texts.items()}
    return {path: _tidied(text, path) for path, text in paths.items()}


if __name__ == "__main__":
    for path, text in stubs().items():
        path.write_text(text, encoding="utf-8")
