"""Folding in: a node that training did not reach gets the mean of its placed neighbours, outward in rounds."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np

from embedding_lib.graph.stored import read_ends
from embedding_lib.kernels.compiling import Bools, Floats, Ints
from embedding_lib.messages.errors import SettingsError
from embedding_lib.store.manifests import Stage
from embedding_lib.store.published import FOLDED, TRAINED, UNREACHED, Fitted, Origins, check_finite, count_origins

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_NODES_AT_ONCE = 1 << 16


def mean_of_placed(arcs: "csr_array", blocks: Iterable[tuple[Floats, Bools]]) -> tuple[Floats, Bools]:
    """For each row of `arcs`: the mean vector of its placed neighbours, and whether it has any. Weights do not count.

    `blocks` has every node's vector and whether it is placed, in order, a range of nodes at a time.
    """
    first, totals, counts = 0, None, np.zeros(arcs.shape[0], np.float32)
    for vectors, placed in blocks:
        known = arcs if len(placed) == arcs.shape[1] else arcs[:, first : first + len(placed)]
        known = type(known)((placed[known.indices].astype(np.float32), known.indices, known.indptr), known.shape)
        totals = known @ vectors if totals is None else totals + known @ vectors
        counts += known.sum(axis=1)
        first += len(placed)
    means = np.asarray(totals)
    means /= np.maximum(counts, 1)[:, None]
    return means, counts > 0


def origins_of(trained: Bools, placed: Bools) -> Origins:
    return np.select([trained, placed], [np.int8(TRAINED), np.int8(FOLDED)], np.int8(UNREACHED))


def fitted_nodes(
    graph: Stage, vectors: Floats, trained: Bools, dim: int | None = None, nodes: Ints | None = None
) -> Fitted:
    """Check a model's vectors, and fold in the other nodes, along kept and pruned edges alike.

    Columns past `dim` are padding. `nodes` has the node of each row, if there is not a row for every node.
    """
    check_finite(vectors)
    if not trained.any():
        raise SettingsError("Training saw no pair of nodes. Raise walk.per_node, or set train.subsample=0.")
    nodes = np.arange(len(vectors), dtype=np.int32) if nodes is None else nodes
    is_trained = np.zeros(graph.counts["nodes"], np.bool_)
    is_trained[nodes[trained]] = True
    if is_trained.all():
        return Fitted.of(vectors[:, :dim], origins_of(is_trained, is_trained))
    vectors[~trained] = 0  # starting noise is no result
    return _folded(_arcs_from_untrained(graph, is_trained), vectors, nodes, is_trained, dim)


def _folded(arcs: "csr_array", vectors: Floats, nodes: Ints, trained: Bools, dim: int | None) -> Fitted:
    """Most folded nodes have only trained neighbours. Nothing depends on those, so they are never held all at once."""
    held = np.zeros(len(trained), np.bool_)
    held[nodes] = True
    between_untrained = arcs.indices[~trained[arcs.indices]]
    others = np.unique(between_untrained[~held[between_untrained]])
    if len(others):
        held[others] = True
        nodes = np.concatenate([nodes, others])
        vectors = np.concatenate([vectors, np.zeros((len(others), vectors.shape[1]), np.float32)])
    row_of = np.zeros(len(trained), np.int32)
    row_of[nodes] = np.arange(len(nodes))
    arcs = type(arcs)((arcs.data, row_of[arcs.indices], arcs.indptr), (len(trained), len(nodes)))
    placed_rows = _place_in_rounds(arcs[nodes], vectors, trained[nodes])
    placed = np.diff(arcs.indptr) > 0
    placed[nodes] = placed_rows
    origins = origins_of(trained, placed)

    def rows(first: int, end: int) -> tuple[Floats, Origins]:
        some, _ = mean_of_placed(arcs[first:end], [(vectors, placed_rows)])
        own = np.flatnonzero(held[first:end])
        some[own] = vectors[row_of[first + own]]
        return some[:, :dim], origins[first:end]

    return Fitted(rows, count_origins(origins))


def _place_in_rounds(arcs: "csr_array", vectors: Floats, trained: Bools) -> Bools:
    """In place. A round reads only the rounds before it, so order does not matter. Returns which rows have a vector."""
    placed, waiting = trained.copy(), np.flatnonzero(np.diff(arcs.indptr))
    while len(waiting):
        reached = []
        for first in range(0, len(waiting), _NODES_AT_ONCE):
            rows = waiting[first : first + _NODES_AT_ONCE]
            vectors[rows], found = mean_of_placed(arcs[rows], [(vectors, placed)])
            reached.append(rows[found])
        frontier = np.concatenate(reached)
        placed[frontier] = True
        beyond = arcs[frontier].indices
        waiting = np.unique(beyond[~placed[beyond]])
    return placed


def _arcs_from_untrained(graph: Stage, trained: Bools) -> "csr_array":
    from scipy.sparse import csr_array

    sources, targets = [], []
    for src, dst in read_ends(graph, ("edges", "dropped")):
        for one, other in ((src, dst), (dst, src)):
            wanted = ~trained[one]
            sources.append(one[wanted])
            targets.append(other[wanted])
    ends = np.concatenate(sources), np.concatenate(targets)
    return csr_array((np.ones(len(ends[0]), np.bool_), ends), (len(trained), len(trained)))
