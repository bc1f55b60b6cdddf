"""pycleora: whitened neighbour averaging, with no walks and no training."""

from collections.abc import Callable
from pathlib import Path

import pycleora

from benchmarks.contenders.protocol import Job, Result, serve


def prepare(job: Job) -> Callable[[], Result]:
    with Path(job.edges).open() as edges:  # it takes a tab for a column of another kind of entity
        lines = (line.strip().replace("\t", " ") for line in edges)
        graph = pycleora.SparseMatrix.from_iterator(lines, "complex::reflexive::node", num_workers=job.threads)
    dim = job.settings["train.dim"]
    return lambda: (graph.entity_ids, [pycleora.embed(graph, dim, num_workers=job.threads, **job.options)])


serve(prepare)
