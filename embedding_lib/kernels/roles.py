"""Weisfeiler-Lehman labels: two nodes share one when their neighbourhoods unfold into the same tree."""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from embedding_lib.kernels.compiling import kernel
from embedding_lib.kernels.csr import Csr
from embedding_lib.kernels.draws import draw

Labels = NDArray[np.uint64]


def subtree_labels(graph: Csr, first: Labels, rounds: int) -> Labels:
    """Row r has each node's label after r rounds. They are hashes, so they do not depend on how nodes are numbered."""
    labels = np.empty((rounds + 1, len(first)), np.uint64)
    labels[0] = first
    for before, after in pairwise(labels):
        _refine(graph, before, after)
    return labels


@kernel
def _refine(graph: Csr, before: Labels, after: Labels) -> None:
    for node in range(len(before)):
        multiset = np.uint64(0)
        for neighbour in graph.targets[graph.offsets[node] : graph.offsets[node + 1]]:
            multiset += draw(0, before[neighbour])
        after[node] = draw(draw(1, before[node]), multiset)
