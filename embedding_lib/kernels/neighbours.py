"""Passes over a matrix with a row for each node."""

import numpy as np

from embedding_lib.kernels.compiling import Floats, Longs, kernel
from embedding_lib.kernels.csr import Csr, span
from embedding_lib.kernels.draws import draw, unit
from embedding_lib.kernels.lanes import Width, lane_sum, load, prefetch_row, store

_AHEAD = 16  # edges between prefetching a neighbour's row and adding it


@kernel
def add_neighbours(
    graph: Csr, row: int, cursors: Longs, source: Floats, first: int, totals: Floats, width: Width
) -> None:
    """totals[i] += share * source[x - first], for each edge from row `row + i` of the graph to a node x in `source`.

    An edge's share is its part of its node's weight. `source` has the rows of the nodes from `first` on. Sources must
    come in ascending order: cursors[i] is the first edge that none of them has covered yet.
    """
    end, last_edge = first + len(source), len(graph.targets) - 1
    for at in range(len(cursors)):
        later = cursors[min(at + _AHEAD, len(cursors) - 1)]
        prefetch_row(source, graph.targets[np.uint64(min(later, last_edge))] - first, width)
        start, stop, edge = graph.offsets[row + at], graph.offsets[row + at + 1], cursors[at]
        total = load(totals, at, width)
        while edge < stop and graph.targets[np.uint64(edge)] < end:
            prefetch_row(source, graph.targets[np.uint64(min(edge + _AHEAD, last_edge))] - first, width)
            neighbour = load(source, graph.targets[np.uint64(edge)] - first, width)
            total = total + span(graph, start, stop, edge)[1] * neighbour
            edge += 1
        store(totals, at, total)
        cursors[at] = edge


@kernel
def normalise(rows: Floats, width: Width) -> None:
    """Scale each row to length 1. A row of zeros stays as it is."""
    for at in range(len(rows)):
        row = load(rows, at, width)
        store(rows, at, row * (1 / np.sqrt(max(lane_sum(row * row), np.float32(1e-30)))))


@kernel
def add_noise(keys: Longs, seed: int, rows: Floats, first: int, end: int, amplitude: float) -> None:
    """rows[i, c] += a number within +-amplitude that follows from (seed, keys[i], c), for c from first to end."""
    for at in range(len(keys)):
        state = draw(keys[at], seed)
        for column in range(first, end):
            rows[at, column] += (2 * unit(draw(state, column)) - 1) * amplitude
