"""Nested lists, tuples and dicts, as the arguments and results of functions."""

from ..core.tensor import Tensor

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any


def map_leaves(function: "Callable[[Any], Any]", tree: "Any") -> "Any":
    """The same nesting, with `function` applied to everything that is not a list, a tuple or a dict."""
    if isinstance(tree, dict):
        mapped = tree.copy()  # keeps the kind of dict, whatever its constructor takes
        for key in tree:
            mapped[key] = map_leaves(function, tree[key])
        return mapped
    if isinstance(tree, (list, tuple)):
        items = [map_leaves(function, item) for item in tree]
        is_named = isinstance(tree, tuple) and hasattr(tree, "_asdict")
        return type(tree)(*items) if is_named else type(tree)(items)
    return function(tree)


def tensors_in(tree: "Any") -> "list[Tensor]":
    leaves: "list[Any]" = []
    map_leaves(leaves.append, tree)
    return [leaf for leaf in leaves if isinstance(leaf, Tensor)]
