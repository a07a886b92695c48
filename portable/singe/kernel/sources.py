"""The syntax tree of a Python function, and the names that it can see."""

from __future__ import annotations

import ast
import linecache
import os
import sys
from contextlib import suppress
from functools import lru_cache
from types import CodeType
from typing import Any, Union

from ..core.cache import remember

Definition = Union[ast.FunctionDef, ast.Lambda]

_KEPT_VERSIONS = 8

_texts: dict[str, list[str]] = {}  # what each file has been seen to hold, the newest first


def keep_source(function: Any) -> list[str]:
    """Read a function's file as it is being run: it may have been edited by the time that the kernel is compiled."""
    filename = function.__code__.co_filename
    linecache.checkcache(filename)
    text = "".join(linecache.getlines(filename, function.__globals__))
    older = [each for each in _texts.get(filename, ()) if each != text]
    return remember(_texts, filename, [text, *older][:_KEPT_VERSIONS]) if text else older


def _command() -> str:
    """The program of `python -c`, which before 3.13 is kept nowhere else."""
    words = getattr(sys, "orig_argv", ())
    return words[-len(sys.argv)] if len(words) > len(sys.argv) > 0 and sys.argv[0] == "-c" else ""


@lru_cache(maxsize=32)
def _codes(source: str) -> list[CodeType]:
    try:
        codes = [compile(source, "", "exec", dont_inherit=True)]
    except SyntaxError:
        return []
    for code in codes:
        codes += [each for each in code.co_consts if isinstance(each, CodeType)]
    return codes


def _source_of(function: Any) -> str:
    """Of a file that has changed, the version that compiles to this function."""
    code, texts = function.__code__, keep_source(function)
    if len(texts) == 1:
        return texts[0]
    matches = [text for text in texts or [_command()] if code in _codes(text)]
    return (matches or texts or [""])[0]  # an import hook may have rewritten the function


@lru_cache(maxsize=32)
def _definitions(source: str) -> list[Definition]:
    return [node for node in ast.walk(ast.parse(source)) if isinstance(node, (ast.FunctionDef, ast.Lambda))]


def definition_of(function: Any) -> Definition:
    code = function.__code__
    found = [
        node
        for node in _definitions(_source_of(function))
        if getattr(node, "name", "<lambda>") == code.co_name
        and min(each.lineno for each in (node, *getattr(node, "decorator_list", ()))) == code.co_firstlineno
    ]
    if found[1:] and hasattr(code, "co_positions"):  # lambdas on one line: the innermost that holds all its code
        spots = [(line, start) for line, _, start, end in code.co_positions() if start or end]
        found = [node for node in found if all(_holds(node.body, spot) for spot in spots)][-1:]
    if len(found) != 1:
        raise OSError(f"cannot find the source of {code.co_name}; define it in a file or a cell, on its own line")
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
