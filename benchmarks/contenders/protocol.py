"""What a contender is given, and what it hands back. It needs only NumPy, as every peer's environment has."""

import json
import sys
import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np


class Job(NamedTuple):
    edges: str  # tab-separated node numbers
    nodes: int
    weighted: bool
    walks: str  # our walks as text, for peers that only train
    scratch: str
    threads: int
    settings: dict[str, Any]  # walkvec's, by dotted name
    options: dict[str, Any]  # the contender's own


Result = tuple[Sequence[Any], list[Any]]  # node numbers, and the matrices with a row for each


def serve(prepare: Callable[[Job], Callable[[], Result]]) -> None:
    """`prepare` loads and warms up, and returns the work to time."""
    job = Job(**json.loads(sys.argv[1]))
    work = prepare(job)
    print("work: started", flush=True)
    began = time.perf_counter()
    nodes, matrices = work()
    seconds = time.perf_counter() - began
    np.savez(f"{job.scratch}/result.npz", *matrices, nodes=np.array(nodes, np.int64), seconds=seconds)
