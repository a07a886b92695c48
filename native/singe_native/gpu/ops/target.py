"""What a planner knows of its device, and how it turns a kernel into a function that queues it."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ..launches import Launcher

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

    def launch(self, kernel: k.Kernel, *arguments: Any, **keywords: Any) -> Launch:
        """Layouts stand for tensors. The result takes those tensors in the same order, but with the outputs last.

        Only their storages and offsets count, so a layout may be any view that starts at the tensor's first element.
        """
        return self.launcher.prepare(kernel.plan(self.machine, *arguments, **keywords))


def only(launch: Launch, kernel: Kernel | None = None) -> Kernel:
    """A kernel that, after its first run, is only that launch on the call's inputs and outputs."""
    run: Any = kernel or (lambda inputs, outputs: launch(inputs + outputs))
    run.launch = launch
    return run  # type: ignore[no-any-return]
