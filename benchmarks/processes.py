"""Running a contender in a process of its own, with a time cap, and watching its memory."""

import math
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from threading import Thread

import psutil

from benchmarks.folders import ROOT, WORK
from embedding_lib.backends.machine import gigabytes

THREADS = 2
WALKVEC = (sys.executable, "-m", "embedding_lib")

_KERNELS = WORK / "kernels"  # Numba's cache, for every contender
_THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "RAYON_NUM_THREADS", "NUMBA_NUM_THREADS")


@dataclass
class Usage:
    seconds: float = 0
    capped: bool = False
    peaks: dict[str, int] = field(default_factory=dict)  # bytes, by the walkvec stage that was running, else under ""

    @property
    def peak(self) -> int:
        return max(self.peaks.values())

    def peak_in(self, stage: str) -> str:
        """Empty for a stage that ended between two samples."""
        return gigabytes(self.peaks[stage]) if stage in self.peaks else ""


def compiled_kernels() -> dict[Path, int]:
    """This changes whenever a watched process compiles a kernel."""
    return {file: file.stat().st_mtime_ns for file in _KERNELS.rglob("*.nbc")}


def watch(command: Sequence[object], cap: float = 3600, environment: Mapping[str, str] | None = None) -> Usage:
    """Memory is the summed resident size of the process and its children, sampled five times a second.
    A peak of the process itself between two samples is taken from the kernel's record.

    The cap counts from the last line that says that something has started, so loading is not held against a peer.
    """
    usage, stage, stage_began, lines = Usage(), [""], [math.inf], []
    env = os.environ | dict.fromkeys(_THREAD_LIMITS, str(THREADS))
    env |= {"SPARK_LOCAL_IP": "127.0.0.1", "NUMBA_CACHE_DIR": str(_KERNELS)}
    for pinned in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):  # let BLAS choose its best kernels, for everyone
        env.pop(pinned, None)
    with tempfile.TemporaryDirectory() as scratch:  # a capped Spark cannot tidy up after itself
        began = time.perf_counter()
        process = subprocess.Popen(
            [str(word) for word in command],
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            cwd=ROOT,
            env=env | {"SPARK_LOCAL_DIRS": scratch, **(environment or {})},
            start_new_session=True,
        )

        def follow() -> None:
            for line in process.stdout or ():
                lines.append(line)
                if started := re.search(r"(\w+): started$", line):
                    stage[0], stage_began[0] = started[1], time.perf_counter()
            usage.seconds = time.perf_counter() - began

        reader = Thread(target=follow)
        reader.start()
        record = 0
        try:
            while reader.is_alive() and not usage.capped:
                earlier_record, record = record, max(record, high_water_mark(process.pid))
                between = record if record > earlier_record else 0
                usage.peaks[stage[0]] = max(usage.peaks.get(stage[0], 0), _resident(process.pid), between)
                reader.join(0.2)
                usage.capped = reader.is_alive() and time.perf_counter() - stage_began[0] > cap
        finally:
            if reader.is_alive():
                os.killpg(process.pid, signal.SIGKILL)
            reader.join()
    if process.wait() and not usage.capped:
        raise RuntimeError(f"{command} failed:\n{''.join(lines[-30:])}")
    return usage


def high_water_mark(pid: int) -> int:
    """The most resident memory that a process has had. 0 once it has ended."""
    with suppress(OSError):
        if found := re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text()):
            return int(found[1]) << 10
    return 0


def _resident(pid: int) -> int:
    total = 0
    with suppress(psutil.Error):
        for process in (psutil.Process(pid), *psutil.Process(pid).children(recursive=True)):
            with suppress(psutil.Error):
                total += process.memory_info().rss
    return total
