"""Passes over a graph's adjacency that combine neighbours' vectors."""

import numpy as np

from embedding_lib.kernels.compiling import Bools, Floats, Ints, Longs, kernel
from embedding_lib.kernels.csr import Csr, span
from embedding_lib.kernels.lanes import Width, lane_sum, load, prefetch_row, store, zeros

_WAITING, _QUEUED, _PLACED = 0, 1, 2
_AHEAD = 16  # edges between prefetching a neighbour's row and adding it


@kernel
def average_neighbours(
    graph: Csr, source: Floats, target: Floats, width: Width, own: float, first: int, end: int
) -> None:
    """For nodes first to end: target[v] = unit(own * source[v] + the weighted mean of source over v's neighbours)."""
    last_edge = len(graph.targets) - 1
    for node in range(first, end):
        start, stop, total = graph.offsets[node], graph.offsets[node + 1], zeros(width)
        for edge in range(start, stop):
            prefetch_row(source, graph.targets[np.uint64(min(edge + _AHEAD, last_edge))], width)
            total = total + span(graph, start, stop, edge)[1] * load(source, graph.targets[np.uint64(edge)], width)
        total = total + own * load(source, node, width)
        store(target, node, total * (1 / np.sqrt(max(lane_sum(total * total), np.float32(1e-30)))))


@kernel
def add_neighbours(
    part: Csr, cursors: Longs, source: Floats, first: int, known: Bools, totals: Floats, shares: Floats, width: Width
) -> None:
    """For each node of `part`, add up its neighbours among the rows of `source`, which are the nodes from `first` on.

    totals[v] gains share * source[x] and shares[v] gains share, for each edge v -> x with known[x]. Sources must come
    in ascending order: cursors[v] is v's first edge that none of them has covered yet.
    """
    end = first + len(source)
    for node in range(len(cursors)):
        ahead = part.targets[np.uint64(min(cursors[min(node + _AHEAD, len(cursors) - 1)], len(part.targets) - 1))]
        prefetch_row(source, min(ahead, end) - first, width)
        start, stop, edge = part.offsets[node], part.offsets[node + 1], cursors[node]
        while edge < stop and part.targets[np.uint64(edge)] < end:
            row = part.targets[np.uint64(edge)] - first
            share = span(part, start, stop, edge)[1] * known[np.uint64(row)]
            store(totals, node, load(totals, node, width) + share * load(source, row, width))
            shares[node] += share
            edge += 1
        cursors[node] = edge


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
