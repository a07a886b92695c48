"""What a planner knows of its device, and how it turns a kernel into a function that queues it."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from singe.kernel.launches import Operand

from ..launches import Launcher
from .by_value import Size, passing
from .indices import Complaints

if TYPE_CHECKING:
    from singe import kernel as k
    from singe.core.dispatch import Kernel

    from ..runtime import Launch, Runtime


class Target:
    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime
        self.machine = runtime.machine
        self.threads = runtime.limits.threads  # how many it takes to occupy the device
        self.launcher = Launcher(runtime)
        self.complaints = Complaints(runtime)

    def choose(self, key: str, candidates: Any, rounds: bool = False) -> Any:
        """One of several ways to plan a call. The first is the default, and a tuner may pick another."""
        return candidates[0]

    def launch(self, kernel: k.Kernel, *arguments: Any, **keywords: Any) -> Launch:
        """Layouts stand for tensors. The result takes those tensors in the same order, but with the outputs last.

        Only their storages and offsets count, so a layout may be any view that starts at the tensor's first element.
        """
        launch, given = (
            kernel.plan(self.machine, *arguments, **keywords),
            kernel.signature.bind_partial(*arguments, **keywords),
        )
        sizes = [(launch.values[name], value) for name, value in given.arguments.items() if type(value) is Size]
        return self.launcher.prepare(passing(launch, {x.number: int(size) for x, size in sizes if type(x) is Operand}))


def only(launch: Launch, kernel: Kernel | None = None) -> Kernel:
    """A kernel that, after its first run, is only that launch on the call's inputs and outputs."""
    run: Any = kernel or (lambda inputs, outputs: launch(inputs + outputs))
    run.launch = launch
    return run  # type: ignore[no-any-return]
