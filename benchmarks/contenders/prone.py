"""ProNE, from nodevectors: a sparse factorisation, and then a spectral filter."""

from collections.abc import Callable

from nodevectors import ProNE

from benchmarks.contenders.adjacency import read_adjacency
from benchmarks.contenders.protocol import Job, Result, serve


def prepare(job: Job) -> Callable[[], Result]:
    ids, adjacency = read_adjacency(job)
    model = ProNE(job.settings["train.dim"], verbose=False, **job.options)
    return lambda: (ids, [model.fit_transform(adjacency)])


serve(prepare)
