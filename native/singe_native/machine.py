"""The share of the machine that this process may use."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator

from ._kernels import lib


def usable_cores(process: str = "/proc/self") -> int:
    """The cores in the affinity mask, which a cpuset bounds, or fewer if a control group's quota allows fewer."""
    affinity: int = lib.sg_affinity()
    quotas = _limits(process, "cpu", ["cpu.cfs_quota_us", "cpu.cfs_period_us"], ["cpu.max"])
    return min([affinity, *[-(-int(words[0]) // int(words[1])) for words in quotas if words[1:]]])


def usable_bytes(process: str = "/proc/self") -> int:
    """The memory beyond which a control group would throttle or kill the process."""
    limits = _limits(process, "memory", ["memory.limit_in_bytes"], ["memory.high", "memory.max"])
    return min([sys.maxsize, *[int(word) for words in limits for word in words]])


def _limits(process: str, controller: str, old_files: list[str], new_files: list[str]) -> Iterator[list[str]]:
    """The numbers in each group's files, in both versions of the interface. "max" and -1 mean no limit."""
    for hierarchy, names in (controller, old_files), ("", new_files):
        for folder in _groups(process, hierarchy):
            yield [word for name in names for word in _read(folder, name).split() if word.isdigit()]


def _groups(process: str, controller: str) -> Iterator[str]:
    """The folders of this process's group and of its ancestors, as far as they can be seen.

    In version 2 the controller is "", since one hierarchy has them all.
    """
    for line in _read(process, "cgroup").split("\n"):
        controllers, _, group = line.partition(":")[2].partition(":")
        for point, root in _mounts(process, controller) if group and controller in controllers.split(",") else ():
            # A container may see only part of the hierarchy. Paths outside its namespace begin with "/..".
            above, parts = root.rstrip("/").split("/"), group.rstrip("/").split("/")
            below = parts[len(above) :]
            if parts[: len(above)] == above and ".." not in below:
                yield from (os.path.join(point, *below[:depth]) for depth in range(len(below) + 1))


def _mounts(process: str, controller: str) -> Iterator[tuple[str, str]]:
    """Where a controller's hierarchy is mounted, each time with the group that is found there."""
    for mount, _, system in (line.partition(" - ") for line in _read(process, "mountinfo").split("\n")):
        kind, options = system.split(" ")[0], system.split(" ")[-1].split(",")
        if (kind == "cgroup" and controller in options) if controller else kind == "cgroup2":
            root, point = mount.split(" ")[3:5]
            yield _unescaped(point), _unescaped(root)


def _unescaped(path: str) -> str:
    first, *others = path.split("\\")
    return first + "".join(chr(int(part[:3], 8)) + part[3:] for part in others)


def _read(folder: str, name: str) -> str:
    try:
        with open(os.path.join(folder, name), "rb") as file:
            return os.fsdecode(file.read())
    except OSError:  # there is no such limit, or this is not Linux
        return ""
