"""A model's inputs: read from files, or made up."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from typing import Any

from ..core.compat import load
from ..core.tensor import Tensor
from ..ops.creation import ones
from .files import listed, read_weights
from .output import shape_text


def name_and_path(word: str) -> tuple[str | None, str]:
    """Splits NAME=PATH. Either side may have an `=` of its own, so the file that exists decides."""
    splits = [(None, word), *[(word[: sign.start()], word[sign.end() :]) for sign in re.finditer("=", word)]]
    return next((split for split in splits if os.path.exists(split[1])), splits[-1])


def read_feeds(model: Any, words: Sequence[str]) -> dict[str, Tensor]:
    """Tensors by input name. Those with no name of their own fill the remaining inputs in order."""
    names = [value.name for value in model.inputs]
    feeds: dict[str, Tensor] = {}
    unnamed = []
    for given, path in map(name_and_path, words):
        weights = read_weights(path)
        tensors = weights.tensors
        if given is not None:
            if given not in tensors and len(tensors) != 1:
                raise ValueError(f"{path} has no tensor {given!r}; its tensors are {listed(tensors)}")
            tensors = {given: tensors[given] if given in tensors else next(iter(tensors.values()))}
        for name, x in tensors.items():
            if name in feeds:
                raise ValueError(f"the input {name!r} is given twice")
            # NumPy calls the arrays that were saved without names arr_0, arr_1 and so on.
            if given is None and name not in names and (weights.format == "npy" or re.fullmatch(r"arr_\d+", name)):
                unnamed.append(x)
            else:
                feeds[name] = x
    vacant = [name for name in names if name not in feeds]
    if len(unnamed) > len(vacant):
        raise ValueError(f"{len(feeds) + len(unnamed)} inputs are given, but the model takes {listed(names)}")
    return feeds | dict(zip(vacant, unnamed))


def made_up(model: Any, feeds: dict[str, Tensor], dims: dict[str, int], shapes: dict[str, Any]) -> dict[str, Tensor]:
    """The inputs that `feeds` lacks: normal floats, and otherwise ones, which are valid as tokens and as masks."""
    lacking = {value.name: value for value in model.inputs if value.name not in feeds}
    axes = dict.fromkeys(axis for value in model.inputs for axis in value.shape or () if isinstance(axis, str))
    for flag, given, known, kind in (
        ("--dim", dims, axes, "dynamic axes"),
        ("--shape", shapes, lacking, "inputs to make up"),
    ):
        for name in given:
            if name not in known:
                raise ValueError(f"{flag}: {name!r} is not among the {kind}, which are {listed(known)}")
    shapes, sizes = shapes | {name: x.shape for name, x in feeds.items()}, dict(dims)
    for value in model.inputs:
        for axis, size in zip(value.shape or (), shapes.get(value.name, ())):
            if isinstance(axis, str) and sizes.setdefault(axis, size) != size and axis in dims:
                raise ValueError(f"--dim: {axis!r} cannot be {dims[axis]}, since it is {size} in {value.name!r}")
    generator = load("random").Generator().manual_seed(0)
    made = {}
    for name, value in lacking.items():
        if value.dtype is None:
            raise ValueError(f"cannot make up the input {name!r}, a {value.type}")
        if name not in shapes and value.shape is None:
            raise ValueError(f"the input {name!r} may have {shape_text(None)}; choose one with --shape")
        declared = [size if isinstance(size, int) else sizes.get(size, 1) for size in value.shape or ()]
        shape = shapes.get(name, tuple(declared))
        if value.dtype.is_floating_point:
            made[name] = load("random").randn(shape, dtype=value.dtype, generator=generator)
        else:
            made[name] = ones(shape, dtype=value.dtype)
    return made
