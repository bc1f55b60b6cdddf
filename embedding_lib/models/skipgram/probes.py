"""Probes: a few edges that the warm start does not see, and that tell it when to stop."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from embedding_lib.kernels.compiling import Floats, Longs
from embedding_lib.kernels.csr import Csr
from embedding_lib.models.vectors import to_unit_length

_FEWEST, _MOST = 300, 2000
_EDGES_PER_PROBE = 30
_CANDIDATES = 4 * _MOST
_LEAST_DEGREE = 3  # at both ends, so that each can spare the edge
_RIVALS = 100

# Chance is an MRR of 0.052. It takes many probes on a dense graph to be sure that the score is hardly better.
_NO_HOMOPHILY, _FULL_HOMOPHILY = 0.09, 0.11
_SURE_PROBES, _SURE_DEGREE, _SURE_COLUMNS = 1000, 20, 16
# Only smoothing brings the two sides of a bipartite graph into one space. Such a graph has no triangles.
_TRIANGLE_TRIALS, _SURE_TRIANGLE_SHARE = 100, 0.2


class Probes(NamedTuple):
    sources: Longs  # ascending, and all in the graph's first part
    targets: Longs
    is_sure: bool  # whether a low score would show that neighbours are not alike


def choose_probes(parts: Iterable[Csr], linked: int, columns: int) -> Probes | None:
    """The middle edge of each of the first nodes. Node numbers are in random order, and keep it as a graph grows."""
    first, arcs = next(iter(parts)), 0
    sources = np.flatnonzero(np.diff(first.offsets) >= _LEAST_DEGREE)[:_CANDIDATES]
    middles = (first.offsets[sources] + first.offsets[sources + 1]) // 2
    targets = first.targets[middles].astype(np.int64)
    degrees = np.zeros(len(targets), np.int64)
    for part in parts:
        arcs += len(part.targets)
        inside = (targets >= part.first) & (targets < part.first + len(part.offsets) - 1)
        rows = targets[inside] - part.first
        degrees[inside] = part.offsets[rows + 1] - part.offsets[rows]
    _, target_of, uses = np.unique(targets, return_inverse=True, return_counts=True)
    usable = np.flatnonzero(degrees >= uses[target_of] + _LEAST_DEGREE - 1)
    usable = usable[: min(_MOST, arcs // 2 // _EDGES_PER_PROBE)]
    if len(usable) < _FEWEST:
        return None
    is_sure = len(usable) >= _SURE_PROBES and arcs >= _SURE_DEGREE * linked and columns >= _SURE_COLUMNS
    sources, targets = sources[usable], targets[usable]
    return Probes(sources, targets, is_sure and _triangle_share(parts, sources, targets) >= _SURE_TRIANGLE_SHARE)


def _triangle_share(parts: Iterable[Csr], sources: Longs, targets: Longs) -> float:
    """Of the first probes, the share whose ends have a neighbour in common."""
    first, closed = next(iter(parts)), 0
    for part in parts:
        for source, target in zip(sources[:_TRIANGLE_TRIALS], targets[:_TRIANGLE_TRIALS] - part.first, strict=True):
            if 0 <= target < len(part.offsets) - 1:
                own = first.targets[first.offsets[source] : first.offsets[source + 1]]
                closed += bool(np.isin(own, part.targets[part.offsets[target] : part.offsets[target + 1]]).any())
    return closed / _TRIANGLE_TRIALS


def without_probes(part: Csr, probes: Probes) -> Csr:
    rows = np.concatenate([probes.sources, probes.targets]) - part.first
    others = np.concatenate([probes.targets, probes.sources])
    inside = (rows >= 0) & (rows < len(part.offsets) - 1)
    found = [
        part.offsets[row] + part.targets[part.offsets[row] : part.offsets[row + 1]].searchsorted(other)
        for row, other in zip(rows[inside].tolist(), others[inside].astype(np.int32), strict=True)
    ]
    edges, where = np.unique(np.array(found, np.int64), return_index=True)
    rows = rows[inside][where]
    offsets = part.offsets.copy()
    offsets[1:] -= np.bincount(rows, minlength=len(offsets) - 1).cumsum()
    cumulative = np.delete(part.cumulative, edges) if len(part.cumulative) else part.cumulative
    for row in np.unique(rows).tolist() if len(cumulative) else ():
        start, stop = part.offsets[row : row + 2]
        lost = edges[edges.searchsorted(start) : edges.searchsorted(stop)] - start
        running = np.delete(np.diff(part.cumulative[start:stop], prepend=0), lost).cumsum()
        cumulative[offsets[row] : offsets[row + 1]] = running / max(running[-1], 1e-300)
    return Csr(offsets, np.delete(part.targets, edges), cumulative, part.first)


def score_probes(probes: Probes, around_sources: Floats, targets: Floats) -> tuple[float, float]:
    """The MRR of each probe's target among the others, and the homophily that this shows.

    A target scores its cosine to the mean of the source's neighbours, which also works in a bipartite graph.
    Homophily is 1 where linked nodes are alike, as in most graphs, and 0 where a link says nothing of that.
    """
    cosines = to_unit_length(around_sources) @ to_unit_length(targets).T
    beaten_by = (cosines > cosines.diagonal()[:, None]).mean(axis=1) * _RIVALS
    mrr = float(np.mean(1 / (1 + beaten_by)))
    if not probes.is_sure:
        return mrr, 1
    return mrr, min(max((mrr - _NO_HOMOPHILY) / (_FULL_HOMOPHILY - _NO_HOMOPHILY), 0), 1)
