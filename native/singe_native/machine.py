"""The share of the machine that this process may use."""

from __future__ import annotations

import math
import os
from collections.abc import Iterator

from ._kernels import lib


def usable_cores(memberships: str = "/proc/self/cgroup", mount: str = "/sys/fs/cgroup") -> int:
    """The cores in the affinity mask, or fewer if a control group's quota would throttle that many."""
    affinity: int = lib.sg_affinity()
    return min([affinity, *_quotas(memberships, mount)])


def _read(*parts: str) -> str:
    try:
        with open(os.path.join(*parts)) as file:
            return file.read()
    except OSError:  # there is no such limit, or this is not Linux
        return ""


def _quotas(memberships: str, mount: str) -> Iterator[int]:
    """The CPU limits of this process's control groups and of their ancestors, in both versions of the interface."""
    for line in _read(memberships).splitlines():
        _, controllers, path = line.split(":", 2)
        if controllers and "cpu" not in controllers.split(","):
            continue
        names = ["cpu.cfs_quota_us", "cpu.cfs_period_us"] if controllers else ["cpu.max"]
        groups = path.strip("/").split("/")
        for depth in range(len(groups) + 1):
            words = " ".join(_read(mount, controllers, *groups[:depth], name) for name in names).split()
            if len(words) == 2 and words[0].isdigit():
                yield max(1, math.ceil(int(words[0]) / int(words[1])))
