"""The memory and cores that this process may use: the machine's, or fewer under a container's cgroups."""

import math
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path, PurePosixPath

_ROOT = Path("/")


def memory_bytes(root: Path = _ROOT) -> int:
    """`root` holds the folders proc and sys."""
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    for folder in _cgroups("memory", root):
        limits += _numbers(folder / "memory.max")
        # Version 1. This figure includes the limits of ancestors that a container cannot see.
        limits += _numbers(folder / "memory.stat", "hierarchical_memory_limit ")
        limits += _numbers(folder / "memory.limit_in_bytes")
    return min(limits)


@cache
def training_budget(memory_mb: float | None) -> int:
    """The bytes that trainings share. By default half of the memory, which leaves the rest for serving."""
    return math.ceil(memory_mb * 2**20) if memory_mb else memory_bytes() // 2


def cores(root: Path = _ROOT) -> int:
    """A CPU quota counts as that many cores, rounded up. More threads would only be throttled."""
    limits = [len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1]
    for folder in _cgroups("cpu", root):
        version_1 = _numbers(folder / "cpu.cfs_quota_us") + _numbers(folder / "cpu.cfs_period_us")
        match _numbers(folder / "cpu.max") or version_1:
            case [quota, period]:
                limits.append(math.ceil(quota / period))
    return min(limits)


def _cgroups(controller: str, root: Path) -> Iterator[Path]:
    """The folders of this process's cgroup and of its ancestors, whose limits all apply. See cgroups(7)."""
    memberships = [line.split(":", 2) for line in _text(root / "proc/self/cgroup").splitlines()]
    paths = {name: PurePosixPath(path) for _, names, path in memberships for name in names.split(",")}
    mountinfo = _text(root / "proc/self/mountinfo")
    mounts = re.findall(r"(?m)^\S+ \S+ \S+ (\S+) (\S+) .* - (cgroup2?) \S+ (\S+)$", mountinfo)
    for mounted, mount_point, kind, options in mounts:
        if kind == "cgroup2" or controller in options.split(","):
            top = root / mount_point.lstrip("/")
            yield top
            # A container often has only its own part of the hierarchy mounted.
            path = paths.get("" if kind == "cgroup2" else controller)
            if path and path.is_relative_to(mounted):
                for name in path.relative_to(mounted).parts:
                    yield (top := top / name)


def _numbers(file: Path, label: str = "") -> list[int]:
    """Those that start a line, after `label`. There are none where "max" or -1 stands for no limit."""
    match = re.search(rf"(?m)^{label}(\d[\d ]*)$", _text(file))
    return [int(number) for number in match[1].split()] if match else []


def _text(file: Path) -> str:
    with suppress(OSError):  # each version of cgroups has files of its own, and only Linux has any
        return os.fsdecode(file.read_bytes())
    return ""
