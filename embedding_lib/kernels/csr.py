"""A graph as compressed sparse rows."""

from typing import Any, NamedTuple

import numpy as np

from embedding_lib.kernels.compiling import Doubles, Ints, Longs, inlined, kernel


class Csr(NamedTuple):
    """Node v's neighbours are targets[offsets[v]:offsets[v + 1]], in ascending order.

    `cumulative` runs beside `targets` with each node's running share of its total weight, ending at 1.
    It is empty for an unweighted graph. A part of a graph has the rows of the nodes from `first` on.
    """

    offsets: Longs
    targets: Ints
    cumulative: Doubles
    first: int = 0


def build_csr(nodes: int, src: Ints, dst: Ints, weights: Doubles | None = None, *, directed: bool) -> Csr:
    """Index the edges, in time linear in their number. An undirected edge is given once, and walked both ways."""
    if not directed:
        src, dst = np.concatenate([src, dst]), np.concatenate([dst, src])
        weights = None if weights is None else np.concatenate([weights, weights])
    return index_arcs((nodes, nodes), src, dst, weights)


def index_arcs(shape: tuple[int, int], rows: Ints, dst: Ints, weights: Doubles | None) -> Csr:
    from scipy.sparse import coo_array  # most tasks only read a CSR, and start sooner without SciPy

    matrix = coo_array((np.ones(len(rows), np.bool_) if weights is None else weights, (rows, dst)), shape).tocsr()
    offsets, cumulative = matrix.indptr.astype(np.int64), np.empty(0)
    if weights is not None:
        cumulative = matrix.data.astype(np.float64, copy=False)
        _accumulate(offsets, cumulative)
    return Csr(offsets, matrix.indices.astype(np.int32, copy=False), cumulative)


@kernel
def _accumulate(offsets: Longs, weights: Doubles) -> None:
    for node in range(len(offsets) - 1):
        largest = total = 0.0
        for edge in range(offsets[node], offsets[node + 1]):
            largest = max(largest, weights[edge])
        for edge in range(offsets[node], offsets[node + 1]):
            total += weights[edge] / largest  # scaled, so that the sum cannot overflow
            weights[edge] = total
        for edge in range(offsets[node], offsets[node + 1]):
            weights[edge] /= total


@inlined
def first_above(values: Any, first: Any, end: Any, limit: Any) -> Any:
    """The first position in the ascending values[first:end] that holds more than `limit`, or else the last."""
    size = end - first
    while size > 1:
        half = size >> 1
        first += half * (values[np.uint64(first + half - 1)] <= limit)  # no branch to mispredict
        size -= half
    return first


@inlined
def find_edge(graph: Csr, first: Any, end: Any, target: Any) -> Any:
    """The position of `target` in the non-empty graph.targets[first:end], or -1."""
    edge = first_above(graph.targets, first, end, target - 1)
    return edge if graph.targets[np.uint64(edge)] == target else -1


@inlined
def span(graph: Csr, first: Any, end: Any, edge: Any) -> tuple[Any, Any]:
    """Where `edge` starts, and how wide it is, when the edges from `first` to `end` share [0, 1) by weight."""
    if len(graph.cumulative) == 0:
        share = 1.0 / (end - first)
        return (edge - first) * share, share
    start = graph.cumulative[edge - 1] if edge > first else 0.0
    return start, graph.cumulative[edge] - start


@inlined
def edge_at(graph: Csr, first: Any, end: Any, point: Any) -> Any:
    """The edge whose `span` holds `point`."""
    if len(graph.cumulative) == 0:
        return min(first + np.int64(point * (end - first)), end - 1)
    return first_above(graph.cumulative, first, end, point)
