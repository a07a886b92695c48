"""The share of the machine that this process may use."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from ._kernels import lib


def usable_cores(process: str = "/proc/self") -> int:
    """The cores in the affinity mask, which a cpuset bounds, or fewer if a control group's quota allows fewer."""
    affinity: int = lib.sg_affinity()
    return min([affinity, *_quotas(Path(process))])


def _read(path: Path) -> str:
    try:
        return path.read_bytes().decode(errors="surrogateescape")  # paths are any bytes
    except OSError:  # there is no such limit, or this is not Linux
        return ""


def _unescaped(field: str) -> str:
    return re.sub(r"\\([0-7]{3})", lambda match: chr(int(match[1], 8)), field)


def _mounts(process: Path, controller: str) -> Iterator[tuple[str, str]]:
    """Where a controller's hierarchy is mounted, each time with the group that is found there. Version 2's is ""."""
    for mount, _, system in (line.partition(" - ") for line in _read(process / "mountinfo").split("\n")):
        kind, options = system.split(" ")[0], system.split(" ")[-1].split(",")
        if (kind == "cgroup" and controller in options) if controller else kind == "cgroup2":
            root, point = mount.split(" ")[3:5]
            yield _unescaped(point), _unescaped(root)


def _groups(process: Path, controller: str) -> Iterator[Path]:
    """The folders of this process's group and of its ancestors, as far as they can be seen."""
    for controllers, group in re.findall(r"(?m)^\d+:(.*?):(/.*)$", _read(process / "cgroup")):
        for point, root in _mounts(process, controller) if controller in controllers.split(",") else ():
            # A container may see only part of the hierarchy. Paths outside its namespace begin with "/..".
            above, parts = PurePosixPath(root).parts, PurePosixPath(group).parts
            if parts[: len(above)] == above and ".." not in parts[len(above) :]:
                yield from (Path(point, *parts[len(above) : end]) for end in range(len(above), len(parts) + 1))


def _quotas(process: Path) -> Iterator[int]:
    for controller, names in ("cpu", ["cpu.cfs_quota_us", "cpu.cfs_period_us"]), ("", ["cpu.max"]):
        for folder in _groups(process, controller):
            words = " ".join(_read(folder / name) for name in names).split()
            if len(words) == 2 and words[0].isdigit():  # and not "max" or -1
                yield -(-int(words[0]) // int(words[1]))
