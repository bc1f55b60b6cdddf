"""`neighbors`: every node's nearest nodes, as a Parquet table, from a FAISS index tuned to a recall."""

import os
import time
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import faiss
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from embedding_lib.backends.machine import available_cores
from embedding_lib.messages.errors import OutputError, QueryError
from embedding_lib.messages.progress import progress
from embedding_lib.results.embeddings import Among, Embeddings, open_embeddings
from embedding_lib.results.nearest import Floats, inverse_lengths, nearest_rows
from embedding_lib.store.derived import NEIGHBORS_FILE
from embedding_lib.store.footers import new_footer, read_footer, with_footer
from embedding_lib.store.locations import Location
from embedding_lib.store.manifests import Stage
from embedding_lib.store.published import UNREACHED
from embedding_lib.store.tables import NEIGHBORS, write_parquet

MOST_NEIGHBORS = 1000

Rows = NDArray[np.int64]

_SAMPLE = 2000  # nodes to tune on, and as many others to measure on
_FEWEST_INDEXED = 5000
_TRAINING_ROWS_PER_CELL = 40
_BATCH_RESULTS = 1 << 22
_ROW_GROUP = 1 << 19
_TIE = 1e-6


class _Index:
    """An inverted file over the unit vectors that may be listed. With few of them it has one cell, and is exact."""

    def __init__(self, embeddings: Embeddings, among: Among, top: int) -> None:
        self._vectors, self._scales, self._top = embeddings.vectors, embeddings.scales(among), top
        rows, dim = np.flatnonzero(~np.isnan(self._scales)), self._vectors.shape[1]
        if not len(rows):
            raise QueryError("No node passes these filters.")
        cells = int(2 * len(rows) ** 0.5) if len(rows) >= _FEWEST_INDEXED else 1
        self._index: Any = faiss.IndexIVFFlat(faiss.IndexFlatIP(dim), dim, cells, faiss.METRIC_INNER_PRODUCT)
        self._index.cp.min_points_per_centroid = 1  # or it warns
        self._index.train(self._units(np.random.default_rng(0).permutation(rows)[: _TRAINING_ROWS_PER_CELL * cells]))
        for part in np.array_split(rows, 1 + len(rows) * dim // _BATCH_RESULTS):
            self._index.add_with_ids(self._units(part), part)

    def tune(self, sample: Rows, recall: float) -> None:
        """Probe the fewest cells whose recall is three standard errors above the target. A recall of 1 probes all."""
        index, exact = self._index, self.exact_scores(sample)
        index.nprobe = 1 if recall < 1 else index.nlist
        while index.nprobe < index.nlist:
            recalls = _recalls(self.search(sample)[1], exact)
            if recalls.mean() - 3 * recalls.std() * (2 / len(sample)) ** 0.5 >= recall:
                return
            index.nprobe = min(index.nlist, index.nprobe + 1 + index.nprobe // 4)

    def search(self, nodes: Rows) -> tuple[Rows, Floats]:
        """Queries go in the order of their nearest cells, so that a cell is read from memory once, not for each."""
        rows, scores = (
            np.empty((len(nodes), self._top + 1), np.int64),
            np.empty((len(nodes), self._top + 1), np.float32),
        )
        step = max(1, 2 * _BATCH_RESULTS // max(self._index.nprobe, self._vectors.shape[1] // 2))
        for first in range(0, len(nodes), step):
            queries = self._units(nodes[first : first + step])
            likeness, cells = self._index.quantizer.search(queries, self._index.nprobe)
            order = np.argsort(cells[:, 0])
            found = self._index.search_preassigned(queries[order], self._top + 1, cells[order], likeness[order])
            scores[first + order], rows[first + order] = found
        return _without_own(nodes, rows, scores)

    def exact_scores(self, nodes: Rows) -> Floats:
        return _without_own(nodes, *nearest_rows(self._vectors, self._scales, self._vectors[nodes], self._top + 1))[1]

    def _units(self, rows: Rows) -> Floats:
        return np.asarray((chosen := self._vectors[rows]) * inverse_lengths(chosen)[:, None])


def _without_own(nodes: Rows, rows: Rows, scores: Floats) -> tuple[Rows, Floats]:
    """Drop each node from its own list, or else the list's last. An empty place scores minus infinity."""
    dropped = rows == nodes[:, None]
    dropped[:, -1] |= ~dropped.any(axis=1)
    rows, scores = (table[~dropped].reshape(len(nodes), rows.shape[1] - 1) for table in (rows, scores))
    return rows, np.where(rows >= 0, scores, np.float32("-inf"))


def _recalls(found: Floats, exact: Floats) -> NDArray[np.float64]:
    """For each node, the share of its true neighbours that were found. One that ties with the last of them counts."""
    true = np.isfinite(exact)
    hits = (found >= np.where(true, exact, np.inf).min(axis=1, keepdims=True, initial=np.inf) - _TIE).sum(axis=1)
    return np.asarray(np.where(true.any(axis=1), hits / np.maximum(true.sum(axis=1), 1), 1))


def neighbors(
    output: "str | os.PathLike[str]",
    top: int = 10,
    among: Among = Among(),
    *,
    recall: float = 0.95,
    to: "str | os.PathLike[str] | None" = None,
) -> Stage:
    """Write every node's nearest nodes, as rows of (id, rank, neighbor, score).

    Parameters
    ----------
    output : a run's folder.
    top : how many for each node.
    among : which nodes may be listed.
    recall : the share of true neighbours to find. 1 is exact.
    to : the file to write, by default OUTPUT/neighbors.parquet.

    Returns
    -------
    A stage whose `counts` hold the recall, on nodes that tuning did not see.

    >>> neighbors("out", top=5, recall=1).counts["recall"]
    1.0
    """
    if not 1 <= top <= MOST_NEIGHBORS or not 0 < recall <= 1:
        raise QueryError(f"top must be from 1 to {MOST_NEIGHBORS:,}, and recall above 0 and at most 1.")
    began, embeddings = time.perf_counter(), open_embeddings(output)
    assert embeddings.run is not None
    target = Location.at(to) if to else embeddings.run.workspace.root / NEIGHBORS_FILE
    if (footer := read_footer(target)) and "recall" not in footer["counts"]:
        raise OutputError(f"{target} is another of walkvec's results. Choose another name.")

    faiss.omp_set_num_threads(available_cores())
    nodes, top = np.flatnonzero(embeddings.origins != UNREACHED), max(1, min(top, len(embeddings) - 1))
    tuning, measuring = np.array_split(np.random.default_rng(0).permutation(nodes)[: 2 * _SAMPLE], 2)
    with progress("indexing"):
        index = _Index(embeddings, among, top)
        index.tune(tuning, recall)
        measuring = measuring if len(measuring) else tuning
        measured = _recalls(index.search(measuring)[1], index.exact_scores(measuring)).mean()
    counts = {"nodes": len(nodes), "recall": round(float(measured), 4), "nodes_measured": len(measuring)}
    stage = Stage("neighbors", embeddings.run.train.fingerprint, target, counts, 0, reused=False)
    rows = _batches(index, nodes, embeddings.ids.cast(pa.large_string()).combine_chunks(), top)
    options = {"use_dictionary": ["rank"], "write_statistics": False, "write_page_checksum": True}
    written = write_parquet(
        target, with_footer(NEIGHBORS, new_footer(stage, source=embeddings.run.version)), rows, **options
    )
    return replace(stage, counts=counts | {"rows": written}, seconds=round(time.perf_counter() - began, 3))


def _batches(index: _Index, nodes: Rows, ids: pa.Array, top: int) -> Iterator[pa.RecordBatch]:
    with progress("searching", len(nodes)) as report:
        for first in range(0, len(nodes), step := _BATCH_RESULTS // top):
            rows, scores = index.search(nodes[first : first + step])
            queries, ranks = np.nonzero(rows >= 0)
            for start in range(0, len(queries), _ROW_GROUP):
                query, rank = queries[start : start + _ROW_GROUP], ranks[start : start + _ROW_GROUP]
                columns = [ids.take(nodes[first + query]), rank + 1, ids.take(rows[query, rank]), scores[query, rank]]
                yield pa.record_batch(columns, NEIGHBORS.names).cast(NEIGHBORS)
            report(first + len(rows))
