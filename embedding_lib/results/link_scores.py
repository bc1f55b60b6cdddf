"""How well vectors predict edges that training never saw."""

from typing import TypedDict

import numpy as np
from numpy.typing import NDArray

RIVALS = 100

_MOST_EDGES = 50_000  # a sample of this size puts the standard error of each score under 0.003
_BATCH_FLOATS = 1 << 22
_REDRAWS = 20


class LinkPrediction(TypedDict):
    edges: int
    auc: float
    mrr: float
    hits_at_10: float


def rank_links(vectors: NDArray[np.float32], held_out: NDArray[np.int32], seed: int) -> LinkPrediction:
    """Rank each held-out (source, target) by cosine, among RIVALS targets of other held-out edges.

    Rivals are as popular as true targets, so popularity alone scores chance: AUC 0.5 and MRR 0.05. A tie counts half.
    """
    random = np.random.default_rng(seed)
    held_out = held_out[np.lexsort(held_out.T)]  # so that the order they were stored in does not matter
    tested = random.permutation(held_out)[:_MOST_EDGES]
    rivals = random.choice(held_out[:, 1], (len(tested), RIVALS))
    for _ in range(_REDRAWS):
        own_ends = (rivals == tested[:, :1]) | (rivals == tested[:, 1:])
        rivals[own_ends] = random.choice(held_out[:, 1], own_ends.sum())

    lengths = np.maximum(np.sqrt(np.einsum("ij,ij->i", vectors, vectors)), 1e-30)
    beaten_by, size = np.empty(len(tested)), max(1, _BATCH_FLOATS // (RIVALS * vectors.shape[1]))
    for first in range(0, len(tested), size):
        rows = slice(first, first + size)
        candidates = np.column_stack([tested[rows, 1], rivals[rows]])
        scores = np.einsum("ed,ecd->ec", vectors[tested[rows, 0]], vectors[candidates]) / lengths[candidates]
        beaten_by[rows] = ((np.sign(scores[:, 1:] - scores[:, :1]) + 1) / 2).sum(axis=1)
    return LinkPrediction(
        edges=len(tested),
        auc=float(1 - beaten_by.mean() / RIVALS),
        mrr=float(np.mean(1 / (1 + beaten_by))),
        hits_at_10=float(np.mean(1 + beaten_by <= 10)),
    )
