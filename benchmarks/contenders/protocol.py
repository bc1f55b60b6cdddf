"""What a contender is given, and what it hands back. It needs only NumPy, as every peer's environment has."""

import json
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

# What a recipe leaves unsaid. No contender subsamples.
_USUAL = {"walk.p": 1, "walk.q": 1, "train.dim": 128, "train.epochs": 1, "train.negatives": 5, "train.subsample": 0}


class Job(NamedTuple):
    edges: str  # tab-separated ids, and perhaps weights
    nodes: int
    weighted: bool
    walks: str  # our walks as text, for peers that only train
    scratch: str
    threads: int
    recipe: dict[str, Any]  # walkvec's settings, by dotted name
    options: dict[str, Any]  # the contender's own

    @property
    def settings(self) -> dict[str, Any]:
        return _USUAL | self.recipe


Result = tuple[Any, list[Any]]  # ids, and the matrices with a row for each


def serve(prepare: Callable[[Job], Callable[[], Result]]) -> None:
    """`prepare` loads, and returns the work to time. Each argument is a job; those before the last warm up."""
    *warm_ups, job = (Job(**json.loads(argument)) for argument in sys.argv[1:])
    for warm_up in warm_ups:
        prepare(warm_up)()
    work = prepare(job)
    print("work: started", flush=True)
    began = time.perf_counter()
    ids, matrices = work()
    seconds = time.perf_counter() - began
    for number, matrix in enumerate(matrices):
        np.save(f"{job.scratch}/matrix-{number}.npy", np.asarray(matrix, np.float32))
    Path(job.scratch, "result.json").write_text(json.dumps({"seconds": seconds, "ids": ids}))
