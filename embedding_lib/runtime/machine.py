"""The cores and memory that this process may use, inside a container too."""

import math
import os
from pathlib import Path

import psutil

_CGROUP = Path("/sys/fs/cgroup")


def _numbers(*names: str) -> list[int]:
    """The numbers in whichever of these control group files exist. "max" and -1 mean no limit."""
    texts = [(_CGROUP / name).read_text() for name in names if (_CGROUP / name).exists()]
    return [int(word) for text in texts for word in text.split() if word.isdecimal()]


def available_cores() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    quota = _numbers("cpu.max", "cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us")
    return min(cores, math.ceil(quota[0] / quota[1])) if len(quota) == 2 else cores


def total_memory() -> int:
    """In bytes. Not the free part, which says little while a Spark that will be stopped is still running."""
    return min([int(psutil.virtual_memory().total), *_numbers("memory.max", "memory/memory.limit_in_bytes")])


def gigabytes(size: float) -> str:
    return f"{size / 2**30:,.1f} GB"
