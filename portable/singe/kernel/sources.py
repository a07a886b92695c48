"""The syntax tree of a Python function, and the names that it can see."""

from __future__ import annotations

import ast
import linecache
import os
from contextlib import suppress
from functools import lru_cache
from typing import Any, Union

from ..core.cache import remember

Definition = Union[ast.FunctionDef, ast.Lambda]

_texts: dict[str, str] = {}  # by file name


def _read(function: Any) -> str:
    filename = function.__code__.co_filename
    linecache.checkcache(filename)
    return remember(_texts, filename, "".join(linecache.getlines(filename, function.__globals__)))


def keep_source(function: Any) -> None:
    """Read a function's file as it is being run: it may have been edited by the time that the kernel is compiled."""
    if "<locals>" not in function.__qualname__ or function.__code__.co_filename not in _texts:
        _read(function)


@lru_cache(maxsize=32)
def _definitions(source: str) -> list[Definition]:
    return [node for node in ast.walk(ast.parse(source)) if isinstance(node, (ast.FunctionDef, ast.Lambda))]


def definition_of(function: Any) -> Definition:
    code = function.__code__
    found = [
        node
        for node in _definitions(_texts.get(code.co_filename) or _read(function))
        if getattr(node, "name", "<lambda>") == code.co_name
        and min(each.lineno for each in (node, *getattr(node, "decorator_list", ()))) == code.co_firstlineno
    ]
    if found[1:] and hasattr(code, "co_positions"):  # lambdas on one line: the innermost that holds all its code
        spots = [(line, start) for line, _, start, end in code.co_positions() if start or end]
        found = [node for node in found if all(_holds(node.body, spot) for spot in spots)][-1:]
    if len(found) != 1:
        raise OSError(f"cannot find the source of {code.co_name}; define it in a file, on a line of its own")
    return found[0]


def _holds(node: Any, spot: tuple[int, int]) -> bool:
    return bool((node.lineno, node.col_offset) <= spot < (node.end_lineno, node.end_col_offset))


def names_of(function: Any) -> dict[str, Any]:
    """A function's globals and closure, as they are now."""
    names = dict(function.__globals__)
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or ()):
        with suppress(ValueError):  # the cell is still empty
            names[name] = cell.cell_contents
    return names


def line_of(filename: str, number: int) -> str:
    """A line as a traceback shows it. It is empty for the language's own helpers, whose callers are to blame."""
    if os.path.dirname(filename) == os.path.dirname(__file__):
        return ""
    return f'  File "{filename}", line {number}\n    {linecache.getline(filename, number).strip()}'
