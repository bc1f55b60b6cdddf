"""The cores and memory that this process may use, inside a container too."""

import math
import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import psutil

_CGROUPS, _MEMBERSHIP = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")


class Resources(NamedTuple):
    cores: int
    memory: int  # bytes


def _limits(*names: str) -> Iterator[list[int]]:
    """The numbers in these files, for this process's control groups and each above them. "max" and -1 are left out."""
    for line in _MEMBERSHIP.read_text().splitlines() if _MEMBERSHIP.exists() else []:
        _, controllers, path = line.split(":", 2)
        for group in (Path(path), *Path(path).parents):
            files = [_CGROUPS / controllers / group.relative_to("/") / name for name in names]
            yield [
                int(word) for file in files if file.exists() for word in file.read_text().split() if word.isdecimal()
            ]


def available_cores() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    quotas = _limits("cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us")
    return min([cores, *(math.ceil(quota[0] / quota[1]) for quota in quotas if len(quota) == 2)])


def total_memory() -> int:
    """In bytes. Not the free part, which says little while a Spark that will be stopped is still running."""
    limits = [limit for found in _limits("memory.max", "memory.limit_in_bytes") for limit in found]
    return min([int(psutil.virtual_memory().total), *limits])


def machine_resources() -> Resources:
    return Resources(available_cores(), total_memory())


def gigabytes(size: float) -> str:
    return f"{size / 2**30:,.1f} GB" if size >= 100 << 20 else f"{math.ceil(size / 2**20)} MB"
