"""Passes over a graph's adjacency that combine neighbours' vectors."""

import numpy as np

from embedding_lib.kernels.compiling import Bools, Floats, Ints, kernel
from embedding_lib.kernels.csr import Csr

_WAITING, _QUEUED, _PLACED = 0, 1, 2


def fold_in(graph: Csr, vectors: Floats, trained: Bools) -> Bools:
    """Give each other node the mean of its placed neighbours' vectors, outward in rounds. Returns who has a vector.

    `graph` is undirected. A round reads only the rounds before it, so the order of the nodes does not matter.
    """
    states = np.where(trained, np.int32(_PLACED), np.int32(_WAITING))
    queue = np.empty(len(trained), np.int32)
    queue[: trained.sum()] = np.flatnonzero(trained)
    _spread(graph, vectors, states, queue, int(trained.sum()))
    return np.asarray(states == _PLACED)


@kernel
def _spread(graph: Csr, vectors: Floats, states: Ints, queue: Ints, end: int) -> None:
    first = 0
    while first < end:
        last = end
        for node in queue[first:last]:
            for neighbour in graph.targets[graph.offsets[node] : graph.offsets[node + 1]]:
                if states[neighbour] == _WAITING:
                    states[neighbour], queue[end] = _QUEUED, neighbour
                    end += 1
        for node in queue[last:end]:
            placed = 0
            for neighbour in graph.targets[graph.offsets[node] : graph.offsets[node + 1]]:
                if states[neighbour] == _PLACED:
                    placed += 1
                    for column in range(vectors.shape[1]):
                        vectors[node, column] += (vectors[neighbour, column] - vectors[node, column]) / placed
        for node in queue[last:end]:
            states[node] = _PLACED
        first = last
