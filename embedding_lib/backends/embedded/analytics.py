"""PageRank, components and communities on SciPy's sparse matrices, and cores by rustworkx."""

from collections.abc import Callable
from typing import cast

import numpy as np
import pyarrow as pa
import rustworkx
from numpy.typing import NDArray
from scipy.sparse import csr_array, triu
from scipy.sparse.csgraph import connected_components

from embedding_lib.backends.protocol import COMMUNITY_ROUNDS, DAMPING, PAGERANK_ROUNDS, Queries, Table

Numbers = NDArray[np.int64]

_BATCH_EDGES = 1 << 18


class EmbeddedAnalytics:
    """It holds the graph in memory. `to_arrow` runs a query."""

    def __init__(self, queries: Queries, to_arrow: Callable[[Table], pa.Table]) -> None:
        self._queries = queries
        self._to_arrow = to_arrow

    def pagerank(self, edges: Table, nodes: Table, *, directed: bool) -> Table:
        """GraphX's own iteration, so that the backends agree to rounding even where it has not converged."""
        numbers = self._to_arrow(self._queries.sql("SELECT node FROM {nodes} ORDER BY node", nodes=nodes))["node"]
        adjacency = self._adjacency(edges, directed=directed, size=numbers[-1].as_py() + 1)
        shares = DAMPING / np.maximum(np.diff(adjacency.indptr), 1)
        incoming = adjacency.T.tocsr().astype(np.float64)
        ranks = np.ones(len(shares))
        for _ in range(PAGERANK_ROUNDS):
            ranks = 1 - DAMPING + incoming @ (ranks * shares)
        ranks = ranks[numbers.to_numpy()]
        return self._queries.from_arrow(pa.table({"node": numbers, "pagerank": ranks / ranks.sum()}))

    def components(self, edges: Table) -> Table:
        adjacency = self._adjacency(edges)
        _, labels = connected_components(adjacency, directed=False)
        return self._by_node(adjacency, "component", _lowest_members(labels))

    def cores(self, edges: Table) -> Table:
        adjacency = self._adjacency(edges)
        cores = cast(dict[int, int], rustworkx.core_number(_as_rustworkx(adjacency)))  # its stub says int
        return self._by_node(adjacency, "core", np.array([cores[node] for node in range(len(cores))]))

    def communities(self, edges: Table) -> Table:
        adjacency = self._adjacency(edges)
        labels = np.arange(adjacency.shape[0])
        for _ in range(COMMUNITY_ROUNDS):
            labels = _commonest_labels(adjacency, labels)
        return self._by_node(adjacency, "community", _lowest_members(labels))

    def _adjacency(self, edges: Table, *, directed: bool = False, size: int | None = None) -> csr_array:
        """Of booleans, so an edge that is listed both ways counts once."""
        ends = self._to_arrow(self._queries.sql("SELECT src, dst FROM {edges}", edges=edges))
        src = ends["src"].to_numpy()
        dst = ends["dst"].to_numpy()
        size = size or int(max(src.max(initial=0), dst.max(initial=0))) + 1
        listed = csr_array((np.ones(len(src), bool), (src, dst)), shape=(size, size))
        return listed if directed else listed + listed.T

    def _by_node(self, adjacency: csr_array, name: str, values: Numbers) -> Table:
        linked = np.flatnonzero(np.diff(adjacency.indptr))
        columns = {"node": linked.astype(np.int32), name: values[linked].astype(np.int32)}
        return self._queries.from_arrow(pa.table(columns))


def _as_rustworkx(adjacency: csr_array) -> "rustworkx.PyGraph[int, None]":
    graph: rustworkx.PyGraph[int, None] = rustworkx.PyGraph()
    graph.add_nodes_from(range(adjacency.shape[0]))
    pairs = triu(adjacency)
    for first in range(0, pairs.nnz, _BATCH_EDGES):
        batch = slice(first, first + _BATCH_EDGES)
        graph.add_edges_from_no_data(list(zip(pairs.row[batch].tolist(), pairs.col[batch].tolist(), strict=True)))
    return graph


def _commonest_labels(adjacency: csr_array, labels: Numbers) -> Numbers:
    """Each node takes the label that most of its neighbours have. Ties go to the lowest label."""
    ballots = (np.ones(adjacency.nnz, np.int64), labels[adjacency.indices], adjacency.indptr.copy())
    votes = csr_array(ballots, shape=adjacency.shape)
    votes.sum_duplicates()
    linked = np.flatnonzero(np.diff(votes.indptr))
    best = np.minimum.reduceat(votes.indices - votes.data * len(labels), votes.indptr[linked])
    chosen = labels.copy()
    chosen[linked] = best % len(labels)
    return chosen


def _lowest_members(labels: Numbers) -> Numbers:
    _, lowest, groups = np.unique(labels, return_index=True, return_inverse=True)
    return lowest[groups]
