"""A vector for a set of nodes, as that of a new node which is joined to each of them."""

import numpy as np
from scipy.sparse import csr_array, vstack

from embedding_lib.graph.stored import load_adjacency
from embedding_lib.kernels.alias import alias_table
from embedding_lib.kernels.compiling import Floats
from embedding_lib.kernels.csr import index_arcs
from embedding_lib.kernels.draws import state_of
from embedding_lib.kernels.lanes import new_matrix, width_of
from embedding_lib.kernels.skipgram import MARGIN, NOISE_POWER
from embedding_lib.kernels.virtual import train_virtual
from embedding_lib.kernels.walks import WalkRule, make_walks
from embedding_lib.messages.progress import progress
from embedding_lib.models.vectors import LENGTH, to_unit_length
from embedding_lib.settings.schema import Settings
from embedding_lib.settings.sections import WORD2VEC_RATE
from embedding_lib.store.manifests import Stage

_WALKS, _FEWEST_WALKS, _MOST_WALKS = 2_000_000, 100, 5000  # in all, and from each virtual node
_BATCHES, _BATCH_WALKS = 50, 1 << 16  # at least, and at most


def train_virtual_nodes(graph: Stage, vectors: Floats, members: csr_array, settings: Settings) -> Floats:
    """`members` has a row for each set. A result is as long as its members' vectors are on average."""
    (nodes, dim), lengths, sizes = vectors.shape, np.linalg.norm(vectors, axis=1), members.sum(axis=1)
    adjacency = load_adjacency(graph, ("edges", "dropped"))
    arcs = vstack([adjacency, members], "coo")  # no edge leads back, so a virtual node is no short cut between members
    joined = index_arcs((arcs.shape[0],) * 2, arcs.row, arcs.col, arcs.data)
    real, virtual = new_matrix(nodes, dim), new_matrix(len(sizes), dim)
    real[:, :dim], virtual[:, :dim] = vectors, members @ vectors / np.maximum(sizes, 1)[:, None]
    real *= LENGTH / lengths[lengths > 0].mean()  # so that one rate suits every model's vectors
    virtual *= LENGTH / lengths[lengths > 0].mean()
    noise = alias_table(np.power(adjacency.sum(axis=1), NOISE_POWER))
    starts, rule = (
        (nodes + np.flatnonzero(sizes)).astype(np.int32),
        WalkRule(1 + settings.train.chosen_window, 1.0, 1.0, settings.seed),
    )
    total = len(starts) * min(max(_WALKS // max(1, len(starts)), _FEWEST_WALKS), _MOST_WALKS)
    size = min(total // _BATCHES + 1, _BATCH_WALKS)
    with progress("training", total) as report:
        for first in range(0, total, size):
            walks, state = (
                make_walks(joined, starts, first, min(size, total - first), rule),
                state_of(settings.seed, first),
            )
            buffer, rate = np.empty(len(walks.nodes) + MARGIN, np.int32), WORD2VEC_RATE * (1 - first / total)
            train_virtual(walks, real, virtual, width_of(real), *noise, state, buffer, rate)
            report(first)
    return np.asarray(
        to_unit_length(virtual)[:, :dim] * (members @ lengths / np.maximum(sizes, 1))[:, None], np.float32
    )
