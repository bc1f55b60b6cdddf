"""FastRP: a random projection, averaged over neighbours several times, with equal weight on a range of the rounds."""

from collections.abc import Callable

from fastrp import FastRP

from benchmarks.contenders.adjacency import read_adjacency
from benchmarks.contenders.protocol import Job, Result, serve


def prepare(job: Job) -> Callable[[], Result]:
    ids, adjacency = read_adjacency(job)
    first, last = job.options["rounds"]
    weights = [float(turn >= first) for turn in range(1, last + 1)]
    model = FastRP(job.settings["train.dim"], weights, seed=0, undirected=False)  # the matrix is symmetric already
    return lambda: (ids, [model.fit_transform(adjacency)])


serve(prepare)
