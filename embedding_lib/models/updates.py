"""Keeping a run in the space of an earlier one.

An update trains on the whole graph, so it is as good as a fresh run however many came before it. Two things keep it
near the earlier vectors. A node's starting noise follows from its id, so both runs start alike; and the result is
rotated onto the earlier vectors, which changes no cosine. Where the earlier run started otherwise, its vectors are
added to the noise, with a weight that halves every night.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow.compute as pc

from embedding_lib.graph.stored import read_ids
from embedding_lib.kernels.compiling import Bools, Floats, Ints, Longs
from embedding_lib.messages.errors import OutputError, SettingsError
from embedding_lib.models.vectors import to_unit_length
from embedding_lib.store.manifests import Counts, Stage
from embedding_lib.store.published import TRAINED, UNREACHED, Published
from embedding_lib.store.vectors import load_vectors

_SAMPLE_NODES = 1 << 16  # that the rotation is fitted on, and as many others to measure the drift on
_FIRST_PULL, _LEAST_PULL = 1.0, 1 / 64
_ROWS_AT_ONCE = 1 << 14


@dataclass(frozen=True)
class Earlier:
    """The earlier vectors of some of today's nodes."""

    nodes: Longs  # ascending
    vectors: Floats
    was_trained: Bools
    counts: Counts

    def add_to(self, rows: Floats, first: int, axes: Floats, pull: float) -> None:
        """`rows` are those of the nodes from `first` on."""
        some = slice(*np.searchsorted(self.nodes, [first, first + len(rows)]))
        rows[self.nodes[some] - first] += pull * to_unit_length(self.vectors[some] @ axes)

    def main_axes(self, columns: int) -> Floats:
        sample = self.vectors[:_SAMPLE_NODES].astype(np.float64)
        return np.asarray(np.linalg.eigh(sample.T @ sample)[1][:, -columns:], np.float32)

    def sample(self, columns: int | None = None) -> "Earlier":
        """Enough to align with. Node numbers are in random order, so the first nodes are a fair sample."""
        some = np.flatnonzero(self.was_trained)[: 2 * _SAMPLE_NODES]
        some = some if len(some) else np.arange(min(len(self.nodes), 2 * _SAMPLE_NODES))
        return Earlier(self.nodes[some], self.vectors[some, :columns], self.was_trained[some], self.counts)

    def rotation_from(self, vectors: Floats) -> Floats:
        """The orthogonal matrix that brings today's vectors nearest to these: the Procrustes fit."""
        new = to_unit_length(vectors[self.nodes[:_SAMPLE_NODES]]).astype(np.float64)
        old = to_unit_length(self.vectors[:_SAMPLE_NODES].copy())
        left, _, right = np.linalg.svd(new.T @ old)
        return np.asarray(left @ right, np.float32)

    def drift(self, vectors: Floats) -> Counts:
        new = to_unit_length(vectors[self.nodes[-_SAMPLE_NODES:]])
        old = to_unit_length(self.vectors[-_SAMPLE_NODES:].copy())
        median, low = np.percentile(np.einsum("ij,ij->i", old, new), [50, 1])
        return {"median_cosine": round(float(median), 5), "first_percentile_cosine": round(float(low), 5)}


def choose_pull(previous: Published, start: Any) -> float:
    """The weight of the earlier vectors beside the noise. `start` names the noise, if that fixes the result."""
    if start is None or previous.notes.get("start") != start:
        return _FIRST_PULL
    halved = float(previous.notes["pull"]) / 2
    return halved if halved >= _LEAST_PULL else 0.0


def load_earlier(previous: Published, graph: Stage, trained: Ints) -> Earlier:
    """For the nodes that are `trained`, which it numbers by their places there. Nodes are matched by id."""
    stored = load_vectors(previous.workspace)
    if stored.run.version != previous.version:
        raise OutputError(f"{previous.embeddings} was replaced during this run. Run the same command again.")
    rows = pc.index_in(read_ids(graph), stored.ids).fill_null(-1).to_numpy()
    kept = int(np.count_nonzero(rows >= 0))
    counts = {"new_nodes": len(rows) - kept, "removed_nodes": len(stored.ids) - kept}
    rows = rows[trained]
    matched = np.flatnonzero(rows >= 0)
    nodes = matched[stored.origins[rows[matched]] != UNREACHED]
    if not len(nodes):
        raise SettingsError(
            "No id of this graph is in the run that train.previous names. Train afresh, with train.previous=none."
        )
    return Earlier(nodes, stored.vectors[rows[nodes]], stored.origins[rows[nodes]] == TRAINED, counts)


def rotate(vectors: Floats, rotation: Floats) -> None:
    """In place, and only the first columns if the rotation has fewer."""
    for first in range(0, len(vectors), _ROWS_AT_ONCE):
        rows = vectors[first : first + _ROWS_AT_ONCE, : len(rotation)]
        rows[:] = rows @ rotation
