"""Folding in: a node that training did not reach gets the mean of its placed neighbours, outward in rounds."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from embedding_lib.graph.stored import read_ends
from embedding_lib.kernels.compiling import Bools, Floats, Ints
from embedding_lib.messages.errors import SettingsError
from embedding_lib.store.manifests import Stage
from embedding_lib.store.published import FOLDED, TRAINED, UNREACHED, Fitted, Origins, check_finite

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_NODES_AT_ONCE = 1 << 16


def mean_of_placed(arcs: "csr_array", blocks: Iterable[tuple[Floats, Bools]]) -> tuple[Floats, Bools]:
    """For each row of `arcs`: the mean vector of its placed neighbours, and whether it has any. Weights do not count.

    `blocks` has every node's vector and whether it is placed, in order, a range of nodes at a time.
    """
    first, totals, counts = 0, np.float32(0), np.zeros(arcs.shape[0], np.float32)
    for vectors, placed in blocks:
        known = arcs if len(placed) == arcs.shape[1] else arcs[:, first : first + len(placed)]
        known = type(known)((placed[known.indices].astype(np.float32), known.indices, known.indptr), known.shape)
        totals += known @ vectors
        counts += known.sum(axis=1)
        first += len(placed)
    return np.asarray(totals / np.maximum(counts, 1)[:, None]), counts > 0


def origins_of(trained: Bools, placed: Bools) -> Origins:
    return np.select([trained, placed], [np.int8(TRAINED), np.int8(FOLDED)], np.int8(UNREACHED))


def fold_in(graph: Stage, vectors: Floats, trained: Bools) -> Origins:
    """In place, along kept and pruned edges. A round reads only the rounds before it, so order does not matter."""
    if trained.all():
        return origins_of(trained, trained)
    vectors[~trained] = 0  # starting noise is no result
    arcs, placed = _arcs_from_untrained(graph, trained), trained.copy()
    waiting = np.flatnonzero(np.diff(arcs.indptr))
    while len(waiting):
        reached = []
        for first in range(0, len(waiting), _NODES_AT_ONCE):
            nodes = waiting[first : first + _NODES_AT_ONCE]
            vectors[nodes], found = mean_of_placed(arcs[nodes], [(vectors, placed)])
            reached.append(nodes[found])
        frontier = np.concatenate(reached)
        placed[frontier] = True
        beyond = arcs[frontier].indices
        waiting = np.unique(beyond[~placed[beyond]])
    return origins_of(trained, placed)


def fitted_nodes(
    graph: Stage, vectors: Floats, trained: Bools, dim: int | None = None, nodes: Ints | None = None
) -> Fitted:
    """Check a model's vectors, and fold in the other nodes.

    Columns past `dim` are padding. `nodes` has the node of each row, if there is not a row for every node.
    """
    check_finite(vectors)
    if not trained.any():
        raise SettingsError("Training saw no pair of nodes. Raise walk.per_node, or set train.subsample=0.")
    if nodes is not None:
        vectors, trained = _for_every_node(vectors, nodes, graph), _for_every_node(trained, nodes, graph)
    origins = fold_in(graph, vectors, trained)
    return Fitted.of(vectors[:, :dim], origins)


def _for_every_node(rows: NDArray[Any], nodes: Ints, graph: Stage) -> NDArray[Any]:
    spread = np.zeros((graph.counts["nodes"], *rows.shape[1:]), rows.dtype)
    spread[nodes] = rows
    return spread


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
