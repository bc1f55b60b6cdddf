"""Running a contender in a process of its own, with a time cap, and watching its memory."""

import math
import os
import re
import signal
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from threading import Thread

import psutil

from benchmarks.datasets import ROOT

THREADS = 2

_THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "RAYON_NUM_THREADS", "NUMBA_NUM_THREADS")


@dataclass
class Usage:
    seconds: float = 0
    capped: bool = False
    peaks: dict[str, int] = field(default_factory=dict)  # bytes, by the walkvec stage that was running, else under ""

    @property
    def peak(self) -> int:
        return max(self.peaks.values())


def watch(command: Sequence[object], cap: float = 3600, environment: Mapping[str, str] | None = None) -> Usage:
    """Memory is the summed resident size of the process and its children, sampled five times a second.

    The cap counts from the last line that says that something has started, so loading is not held against a peer.
    """
    usage, stage, stage_began, lines = Usage(), [""], [math.inf], []
    env = os.environ | dict.fromkeys(_THREAD_LIMITS, str(THREADS)) | {"SPARK_LOCAL_IP": "127.0.0.1"}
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
        try:
            while reader.is_alive() and not usage.capped:
                usage.peaks[stage[0]] = max(usage.peaks.get(stage[0], 0), _resident(process.pid))
                reader.join(0.2)
                usage.capped = reader.is_alive() and time.perf_counter() - stage_began[0] > cap
        finally:
            if reader.is_alive():
                os.killpg(process.pid, signal.SIGKILL)
            reader.join()
    if process.wait() and not usage.capped:
        raise RuntimeError(f"{command} failed:\n{''.join(lines[-30:])}")
    return usage


def _resident(pid: int) -> int:
    total = 0
    with suppress(psutil.Error):
        for process in (psutil.Process(pid), *psutil.Process(pid).children(recursive=True)):
            with suppress(psutil.Error):
                total += process.memory_info().rss
    return total
