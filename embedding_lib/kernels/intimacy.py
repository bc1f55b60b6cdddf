"""Each node's most intimate nodes, by local push.

Intimacy is S = a (I - (1 - a) A')^-1, with A' = D^-1/2 A D^-1/2. Row v of it is v's personalised PageRank times
sqrt(D[v] / D). Pushing finds that PageRank to within `tolerance` times each node's degree, and visits at most
1 / (a * tolerance) edges besides v's own, however large the graph is.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from embedding_lib.kernels.compiling import Doubles, Floats, Ints, inlined, kernel
from embedding_lib.kernels.csr import Csr, span

RESTART = 0.15
ABSENT = -1

_CELL = np.dtype([("residual", "f4"), ("settled", "f4"), ("hops", "i2"), ("queued", "i2"), ("degree", "i4")])


class Contexts(NamedTuple):
    """A row for each node, the most intimate first. A short row is filled with ABSENT, and zeros."""

    nodes: Ints
    intimacy: Floats
    hops: NDArray[np.int8]


def find_contexts(graph: Csr, strengths: Doubles, centres: range, size: int, tolerance: float) -> Contexts:
    """`graph` is undirected, and `strengths` are the sums of its nodes' weights."""
    shape, nodes = (len(centres), size), len(strengths)
    contexts = Contexts(np.full(shape, ABSENT, np.int32), np.zeros(shape, np.float32), np.zeros(shape, np.int8))
    touched, queue = np.empty((2, nodes + 1), np.int32)
    _find(graph, strengths, centres.start, tolerance, np.zeros(nodes, _CELL), touched, queue, contexts)
    return contexts


@kernel
def _find(
    graph: Csr,
    strengths: Doubles,
    first: int,
    tolerance: float,
    cells: Any,
    touched: Ints,
    queue: Ints,
    contexts: Contexts,
) -> None:
    nodes, intimacy, last = contexts.nodes, contexts.intimacy, contexts.nodes.shape[1] - 1
    for row in range(len(nodes)):
        centre = first + row
        count = _push(graph, centre, tolerance, cells, touched, queue)
        for node in touched[1:count]:
            score = (cells[node]["settled"] + RESTART * cells[node]["residual"]) * np.sqrt(
                strengths[centre] / strengths[node]
            )
            if score > intimacy[row, last]:
                rank = last
                while rank > 0 and score > intimacy[row, rank - 1]:
                    nodes[row, rank], intimacy[row, rank] = nodes[row, rank - 1], intimacy[row, rank - 1]
                    rank -= 1
                nodes[row, rank], intimacy[row, rank] = node, score
        for rank in range(last + 1):
            if nodes[row, rank] != ABSENT:
                contexts.hops[row, rank] = min(_distance(graph, nodes[row, rank], cells), 127)
        for node in touched[:count]:
            cell = cells[node]
            cell["residual"], cell["settled"], cell["hops"] = 0, 0, 0


@inlined
def _push(graph: Csr, centre: Any, tolerance: float, cells: Any, touched: Ints, queue: Ints) -> Any:
    """Returns how many nodes are in `touched`. A cell's `hops` is one more than the shortest path seen, or 0."""
    touched[0] = queue[0] = centre
    cell = cells[centre]
    cell["residual"], cell["hops"], cell["queued"] = 1, 1, 1
    cell["degree"] = graph.offsets[centre + 1] - graph.offsets[centre]
    count, head, tail = 1, 0, 1
    while head != tail:
        node, head = queue[head], (head + 1) * (head + 1 < len(queue))
        cell = cells[node]
        mass, hops = (1 - RESTART) * cell["residual"], cell["hops"] + 1
        cell["settled"] += RESTART * cell["residual"]
        cell["residual"], cell["queued"] = 0, 0
        start, stop = graph.offsets[node], graph.offsets[node + 1]
        for edge in range(start, stop):
            neighbour = np.uint32(graph.targets[np.uint64(edge)])
            other = cells[neighbour]
            if other["hops"] == 0:
                touched[count], other["hops"] = neighbour, hops
                other["degree"] = graph.offsets[neighbour + 1] - graph.offsets[neighbour]
                count += 1
            other["hops"] = min(other["hops"], hops)
            other["residual"] += mass * span(graph, start, stop, edge)[1]
            if other["residual"] >= tolerance * other["degree"] and not other["queued"]:
                queue[tail], other["queued"] = neighbour, 1
                tail = (tail + 1) * (tail + 1 < len(queue))
    return count


@inlined
def _distance(graph: Csr, node: Any, cells: Any) -> Any:
    """Pushing may have passed over a shorter path. Looking at the node's neighbours makes this exact up to 3 hops."""
    hops = cells[node]["hops"] - 1
    if hops > 2:
        for neighbour in graph.targets[graph.offsets[node] : graph.offsets[node + 1]]:
            if cells[neighbour]["hops"]:
                hops = min(hops, cells[neighbour]["hops"])
    return hops
