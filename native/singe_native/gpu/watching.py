"""Launches that a thread's interceptor gets to see: a tape notes them, and a profile times them."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial, wraps
from typing import TYPE_CHECKING, Any

from singe.core.compat import load
from singe.core.interception import current
from singe.core.storage import interceptors

if TYPE_CHECKING:
    from singe.core.tensor import Tensor

    from .runtime import Launch, Runtime


def watchable(runtime: Runtime, launch: Any) -> Launch:
    """`launch` takes tensors, and perhaps numbers."""

    @wraps(launch)
    def run(tensors: Sequence[Tensor], *numbers: Any) -> None:
        watcher: Any = current() if interceptors else None
        if watcher is None:
            launch(tensors, *numbers)
        elif not watcher.has_values:
            watcher.note(lambda placed: launch(placed, *numbers), tuple(tensors), ())
        elif (times := load("profiling.recording").device_times()) is not None and runtime.recorded is None:
            times.append(runtime.seconds(partial(launch, tensors, *numbers)))
        else:
            launch(tensors, *numbers)

    return run
