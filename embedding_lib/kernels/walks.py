"""Random walks over a CSR: DeepWalk's first-order steps and node2vec's second-order ones."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from embedding_lib.kernels.compiling import Ints, Longs, inlined, kernel
from embedding_lib.kernels.csr import Csr, edge_at, find_edge, span
from embedding_lib.kernels.draws import Bits, draw, shuffled, square_side, unit
from embedding_lib.kernels.lanes import prefetch

LOCKSTEP = 256  # walkers that advance together, so that their cache misses overlap
ENDED = -1
_SPARE_TRIALS = 4


class Walks(NamedTuple):
    """Walk i is nodes[offsets[i]:offsets[i + 1]]."""

    nodes: Ints
    offsets: Ints


class WalkRule(NamedTuple):
    length: int
    p: float
    q: float
    seed: int


def make_walks(graph: Csr, starts: Ints, first: int, count: int, rule: WalkRule) -> Walks:
    """Walks `first` to `first + count` of an endless sequence: round after round over `starts`, each one shuffled.

    A walk depends only on the seed, its start node and its round. It ends early at a node with no way out.
    """
    walks = Walks(np.empty(count * rule.length, np.int32), np.zeros(count + 1, np.int32))
    paths = np.empty((rule.length, LOCKSTEP), np.int32)
    side = square_side(len(starts))
    _walk(graph, starts, side, first, rule, paths, np.empty(LOCKSTEP, np.uint64), np.empty(LOCKSTEP, int), walks)
    return Walks(walks.nodes[: walks.offsets[-1]], walks.offsets)


@kernel
def _walk(
    graph: Csr,
    starts: Ints,
    side: int,
    first: int,
    rule: WalkRule,
    paths: Ints,
    states: NDArray[np.uint64],
    edges: Longs,
    walks: Walks,
) -> None:
    count, written = len(walks.offsets) - 1, 0
    turn, position = divmod(first, len(starts))
    for block in range(0, count, LOCKSTEP):
        walkers = min(LOCKSTEP, count - block)
        for walker in range(walkers):
            states[walker], edges[walker] = launch(rule, turn, position, len(starts), side)
            prefetch(starts, edges[walker])
            position += 1
            if position == len(starts):
                turn, position = turn + 1, 0
        for walker in range(walkers):
            paths[0, walker] = starts[edges[walker]]
            states[walker] = draw(states[walker], paths[0, walker])
            prefetch(graph.offsets, paths[0, walker])
        for step in range(1, rule.length):
            _advance(graph, rule, paths, states, edges, walkers, step)
        for walker in range(walkers):
            for step in range(rule.length):
                if paths[step, walker] == ENDED:
                    break
                walks.nodes[np.uint64(written)] = paths[step, walker]
                written += 1
            walks.offsets[block + walker + 1] = written


@inlined
def launch(rule: WalkRule, turn: Any, position: Any, starts: Any, side: Any) -> tuple[Bits, Any]:
    """A round's random state, and the rank among the start nodes of the one at this position in the round."""
    state = draw(draw(rule.seed, 0), turn)
    return state, shuffled(~state, position, starts, side)


@inlined
def _advance(
    graph: Csr, rule: WalkRule, paths: Ints, states: NDArray[np.uint64], edges: Longs, walkers: int, step: int
) -> None:
    """Fill paths[step]. Each pass prefetches what the next one reads."""
    if step == 1 or (rule.p == 1 and rule.q == 1):
        for walker in range(walkers):
            edges[walker] = plain_edge(graph, paths[step - 1, walker], draw(states[walker], step))
            prefetch(graph.targets, edges[walker])
    else:
        for walker in range(walkers):
            first, end = _edge_range(graph, paths[step - 1, walker])
            prefetch(graph.targets, (first + end) >> 1)
        for walker in range(walkers):
            previous, node = paths[step - 2, walker], paths[step - 1, walker]
            edges[walker] = biased_edge(graph, graph, rule, previous, node, draw(states[walker], step))
    for walker in range(walkers):
        paths[step, walker] = ENDED if edges[walker] == ENDED else graph.targets[np.uint64(edges[walker])]
        prefetch(graph.offsets, paths[step, walker])


@inlined
def _edge_range(graph: Csr, node: Any) -> tuple[Any, Any]:
    if node == ENDED:
        return 0, 0
    return graph.offsets[np.uint64(node - graph.first)], graph.offsets[np.uint64(node - graph.first + 1)]


@inlined
def plain_edge(graph: Csr, node: Any, state: Bits) -> Any:
    """Draw an edge from `node` by weight."""
    first, end = _edge_range(graph, node)
    return edge_at(graph, first, end, unit(state)) if first < end else ENDED


@inlined
def biased_edge(graph: Csr, earlier: Csr, rule: WalkRule, previous: Any, node: Any, state: Bits) -> Any:
    """Draw an edge node -> x with chance proportional to its weight times node2vec's bias. `earlier` holds `previous`.

    The bias is 1/p if x is `previous`, 1 if there is an edge previous -> x, and 1/q otherwise. A trial draws an edge
    by weight and a height under the larger of 1 and 1/q, and is accepted if the height is under the edge's bias. What
    the return edge has above that ceiling is drawn apart, so a small p causes no rejection. Trials stop once they have
    cost about as much as an exact draw; a rejection says nothing about the outcome, so the result stays exact.
    """
    first, end = _edge_range(graph, node)
    if end - first <= 1:
        return first if first < end else ENDED
    behind, behind_end = _edge_range(earlier, previous)
    returning, far = 1.0 / rule.p, 1.0 / rule.q
    ceiling, floor = max(1.0, far), min(1.0, far)
    back, excess = -1, 0.0
    if returning > ceiling:
        back = find_edge(graph, first, end, previous)
        excess = (returning - ceiling) / ceiling * span(graph, first, end, back)[1] if back >= 0 else 0.0
    trials = min(end - first, behind_end - behind) + _SPARE_TRIALS
    for trial in range(trials):
        point = unit(draw(state, 2 * trial)) * (1.0 + excess)
        if point >= 1.0:
            return back
        edge = edge_at(graph, first, end, point)
        target, height = graph.targets[np.uint64(edge)], unit(draw(state, 2 * trial + 1)) * ceiling
        if target == previous:
            if height < returning:
                return edge
        elif height < floor or height < (1.0 if find_edge(earlier, behind, behind_end, target) >= 0 else far):
            return edge
    back = find_edge(graph, first, end, previous)
    return _exact_edge(graph, earlier, rule, previous, node, back, unit(draw(state, 2 * trials)))


@inlined
def _shared_edge(graph: Csr, earlier: Csr, previous: Any, node: Any, rank: Any) -> Any:
    """Take neighbour number `rank` of the node with fewer. If both have it: its edge from `node`. Otherwise -1."""
    first, end = _edge_range(graph, node)
    behind, behind_end = _edge_range(earlier, previous)
    if behind_end - behind < end - first:
        return find_edge(graph, first, end, earlier.targets[behind + rank])
    return first + rank if find_edge(earlier, behind, behind_end, graph.targets[first + rank]) >= 0 else -1


@inlined
def _exact_edge(graph: Csr, earlier: Csr, rule: WalkRule, previous: Any, node: Any, back: Any, chance: Any) -> Any:
    """The same draw without rejection, in O(smaller degree * log larger degree), so that a hub is never scanned."""
    first, end = _edge_range(graph, node)
    behind, behind_end = _edge_range(earlier, previous)
    ranks = min(end - first, behind_end - behind)
    back_start, back_share = span(graph, first, end, back) if back >= 0 else (0.0, 0.0)
    near_share = 0.0
    for rank in range(ranks):
        edge = _shared_edge(graph, earlier, previous, node, rank)
        if edge >= 0:
            near_share += span(graph, first, end, edge)[1]
    back_mass = back_share / rule.p
    mass = chance * (back_mass + near_share + max(0.0, 1.0 - back_share - near_share) / rule.q) - back_mass
    if mass < 0:
        return back

    # A far edge is found by its place among the far edges alone, stepping over each other edge that lies before it.
    near, point = mass < near_share, (mass - near_share) * rule.q
    for rank in range(ranks):
        edge = _shared_edge(graph, earlier, previous, node, rank)
        if edge < 0:
            continue
        start, share = span(graph, first, end, edge)
        mass -= share
        if near and mass < 0:
            return edge
        if back < edge and point >= back_start:
            point, back_share = point + back_share, 0.0
        if point >= start:
            point += share
    return edge_at(graph, first, end, max(0.0, point + back_share * (point >= back_start)))
