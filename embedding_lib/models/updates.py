"""Carrying an earlier run's model over to a changed graph."""

import zipfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from embedding_lib.graph.stored import load_csr, load_edges
from embedding_lib.kernels.compiling import Bools, Floats, Ints
from embedding_lib.kernels.csr import Csr, edge_signatures
from embedding_lib.kernels.neighbours import fold_in
from embedding_lib.messages.errors import DamagedStageError, SettingsError
from embedding_lib.models.checkpoints import State, read_rows
from embedding_lib.pipeline.previous import Previous
from embedding_lib.store.manifests import Counts, Stage
from embedding_lib.store.published import read_vectors
from embedding_lib.store.tables import read_folder

_IDS = pa.schema([("id", pa.string())])


@dataclass(frozen=True)
class Update:
    previous: Previous
    renumbered: Ints  # for each earlier node: its number now, or -1
    changed: Bools  # for each node now: whether it is new, or the edges that leave it differ
    undirected: Csr

    @property
    def counts(self) -> Counts:
        kept = int(np.count_nonzero(self.renumbered >= 0))
        new = len(self.changed) - kept
        changed = int(self.changed.sum()) - new
        return {"new_nodes": new, "changed_nodes": changed, "removed_nodes": len(self.renumbered) - kept}

    def start(self, state: State, matrices: list[Floats], seed: int) -> None:
        """Fill a zero state from the earlier one. `matrices` are its two, with their padding."""
        try:
            with ThreadPoolExecutor(2) as pool:
                list(pool.map(lambda name: self._carry(name, state[name]), ("inputs", "outputs", "visits", "paired")))
                state["paired"] &= np.diff(self.undirected.offsets) > 0
                placed, _ = pool.map(lambda rows: fold_in(self.undirected, rows, state["paired"]), matrices)
        except zipfile.BadZipFile:
            model = self.previous.run.model
            raise DamagedStageError(f"{model} is damaged. Train afresh, with train.previous=none.") from None
        apart, dim = np.flatnonzero(~placed), state["inputs"].shape[1]  # no path leads to an earlier node
        state["inputs"][apart] = (np.random.default_rng(seed).random((len(apart), dim), np.float32) - 0.5) * (2 / dim)

    def drift(self, vectors: Floats) -> dict[str, float]:
        """Cosines between unchanged nodes' published vectors and their new ones, over the first row group that has any.

        Node numbers are in random order, so that is a fair sample.
        """
        for rows, old in read_vectors(self.previous.run.embeddings):
            now = self.renumbered[rows]
            same = (now >= 0) & ~self.changed[now] & old.any(axis=1)
            if same.any():
                old, new = old[same], vectors[now[same]]
                lengths = np.linalg.norm(old, axis=1) * np.linalg.norm(new, axis=1)
                median, low = np.percentile(np.einsum("ij,ij->i", old, new) / np.maximum(lengths, 1e-30), [50, 1])
                return {"median_cosine": round(float(median), 5), "first_percentile_cosine": round(float(low), 5)}
        return {}

    def _carry(self, name: str, array: NDArray[Any]) -> None:
        for rows, block in read_rows(self.previous.run.model, name):
            now = self.renumbered[rows]
            kept = slice(None) if now.min() >= 0 else now >= 0
            array[now[kept]] = block[kept]


def compare(previous: Previous, graph: Stage, *, directed: bool) -> Update:
    """Match nodes by id, and find those whose edges are not what they were."""
    nodes = graph.counts["nodes"]
    with ThreadPoolExecutor(1) as pool:
        matching = pool.submit(_renumber, previous.graph, graph)
        now = edge_signatures(nodes, *load_edges(graph), np.arange(nodes, dtype=np.int32), directed=directed)
        undirected, earlier_edges = load_csr(graph, directed=False), load_edges(previous.graph)
        renumbered = matching.result()
    before = edge_signatures(len(renumbered), *earlier_edges, renumbered, directed=previous.run.settings.graph.directed)
    kept, changed = renumbered >= 0, np.ones(nodes, np.bool_)
    if not kept.any():
        raise SettingsError("No id of this graph is in the run that train.previous names. Train afresh.")
    changed[renumbered[kept]] = before[kept] != now[renumbered[kept]]
    return Update(previous, renumbered, changed, undirected)


def _renumber(before: Stage, now: Stage) -> Ints:
    old, new = (read_folder(graph.location / "nodes", _IDS)["id"] for graph in (before, now))
    return np.asarray(pc.index_in(old, new).fill_null(-1).to_numpy())
