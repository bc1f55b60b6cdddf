"""Updates beside training afresh: the time of one, and the quality after many."""

import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

import embedding_lib as walkvec
from benchmarks.contest import whole_job
from benchmarks.datasets import Dataset, Vectors
from benchmarks.folders import WORK
from benchmarks.generated import write_tsv
from benchmarks.peers import Table
from benchmarks.recipes import CLASSIC, Size
from embedding_lib.backends.machine import gigabytes
from embedding_lib.results.link_scores import RIVALS, rank_links

Rows = NDArray[np.int64]  # positions among a dataset's edges

_NIGHTS, _ADDED, _REMOVED = 30, 0.03, 0.005
_MOST_TESTED = 50_000


def update(size: Size) -> Table:
    """The whole of `walkvec run` after 1% more papers, with and without train.previous, each in a new process."""
    yield "graph", "run", "seconds", "peak memory", "MRR", "MRR of new papers' links", "median cosine"
    for dataset in size.datasets(size.citations, f"generated-{size.papers}"):
        src, held_out = dataset.arrays["src"], dataset.arrays["held_out"]
        papers = np.unique(src)
        new = np.random.default_rng(0).choice(papers, len(papers) // 100, replace=False)
        links = held_out, held_out[np.isin(held_out[:, 0], new)]
        with tempfile.TemporaryDirectory(dir=WORK) as scratch:
            earlier = _write_edges(dataset, np.flatnonzero(~np.isin(src, new)), Path(scratch, "earlier.tsv"))
            whole_job(earlier, nightly := f"{scratch}/nightly", CLASSIC)
            before = dataset.published(nightly)
            runs = ("afresh", f"{scratch}/afresh", None), ("update", nightly, nightly)
            for name, output, previous in runs:
                usage = whole_job(dataset.edges, output, CLASSIC | {"train.previous": previous})
                vectors = dataset.published(output)
                scores = [f"{rank_links(vectors, edges, seed=0)['mrr']:.3f} on {len(edges):,}" for edges in links]
                cosine = f"{_median_cosine(before, vectors):.3f}"
                yield dataset.title, name, f"{usage.seconds:.1f}", gigabytes(usage.peak), *scores, cosine


def nights(size: Size) -> Table:
    """30 updates that each add 3% of the edges and remove 0.5%, beside a fresh run on the last graph."""
    cosines = "median cosine to the night before", "the lowest of any night", "to the first night"
    yield "graph", "run", "seconds, in a warm process", "filtered MRR", "against afresh", *cosines
    for dataset in size.datasets(size.citations, *size.real[-1:]):
        with tempfile.TemporaryDirectory(dir=WORK) as scratch:
            edges, nightly, steps = Path(scratch, "edges.tsv"), f"{scratch}/nightly", []
            graphs = _nightly_edges(len(dataset.arrays["src"]))
            first = updated = _timed_run(dataset, _write_edges(dataset, next(graphs), edges), nightly, None)[0]
            for rows in graphs:
                yesterday = updated
                updated, seconds = _timed_run(dataset, _write_edges(dataset, rows, edges), nightly, nightly)
                steps.append(_median_cosine(yesterday, updated))
            fresh, fresh_seconds = _timed_run(dataset, edges, f"{scratch}/afresh", None)
        present = np.union1d(dataset.arrays["src"][rows], dataset.arrays["dst"][rows])
        fresh_mrr = _filtered_mrr(fresh, dataset, present)
        runs = ("afresh", fresh, fresh_seconds, ""), (f"night {_NIGHTS}", updated, seconds, f"{min(steps):.3f}")
        for name, vectors, taken, lowest in runs:
            mrr = _filtered_mrr(vectors, dataset, present)
            to_yesterday, to_first = (f"{_median_cosine(earlier, vectors):.3f}" for earlier in (yesterday, first))
            quality = f"{mrr:.3f}", f"{mrr / fresh_mrr - 1:+.1%}"
            yield dataset.title, name, f"{taken:.1f}", *quality, to_yesterday, lowest, to_first


def _nightly_edges(total: int) -> Iterator[Rows]:
    """The first graph, and then each night's. Edges arrive in a random order, and the last night uses them up."""
    random = np.random.default_rng(0)
    arrivals, growth = random.permutation(total), 1 + _ADDED - _REMOVED
    arrived = int(total / (1 + _ADDED * sum(growth**night for night in range(_NIGHTS))))
    rows = arrivals[:arrived]
    yield rows
    for _ in range(_NIGHTS):
        added = arrivals[arrived : arrived + round(_ADDED * len(rows))]
        kept = random.permutation(rows)[round(_REMOVED * len(rows)) :]
        rows = np.concatenate([kept, added])
        arrived += len(added)
        yield rows


def _write_edges(dataset: Dataset, rows: Rows, path: Path) -> Path:
    columns = {end: dataset.ids.take(dataset.arrays[end][rows]) for end in ("src", "dst")}
    if dataset.weighted:
        columns["weight"] = dataset.arrays["weight"][rows]
    write_tsv(pa.table(columns), path)
    return path


def _timed_run(dataset: Dataset, edges: Path, output: str, previous: str | None) -> tuple[Vectors, float]:
    began = time.perf_counter()
    walkvec.run(edges, output, CLASSIC | {"train.previous": previous})
    seconds = time.perf_counter() - began
    return dataset.published(output), seconds


def _unit(vectors: Vectors) -> Vectors:
    return np.asarray(vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-30))


def _median_cosine(earlier: Vectors, later: Vectors) -> float:
    """Over the nodes that have a vector in both."""
    in_both = earlier.any(axis=1) & later.any(axis=1)
    return float(np.median(np.einsum("ij,ij->i", _unit(earlier[in_both]), _unit(later[in_both]))))


def _filtered_mrr(vectors: Vectors, dataset: Dataset, present: Rows) -> float:
    """As `rank_links`, on held-out edges between `present` nodes. A known neighbour of the source is no rival."""
    random, held_out = np.random.default_rng(0), dataset.arrays["held_out"].astype(np.int64)
    known = np.vstack([held_out, np.column_stack([dataset.arrays["src"], dataset.arrays["dst"]])])
    known_keys = np.sort(np.concatenate([known[:, 0] << 32 | known[:, 1], known[:, 1] << 32 | known[:, 0]]))
    held_out = held_out[np.isin(held_out, present).all(axis=1)]
    held_out = held_out[np.lexsort(held_out.T)]
    sources, targets = random.permutation(held_out)[:_MOST_TESTED].T
    unit = _unit(vectors)
    anchors = unit[sources]
    true_scores = np.einsum("ij,ij->i", anchors, unit[targets])
    beaten_by = np.zeros(len(sources))
    for _ in range(RIVALS):
        rivals = random.choice(held_out[:, 1], len(sources))
        keys = sources << 32 | rivals
        is_known = known_keys[np.searchsorted(known_keys, keys) % len(known_keys)] == keys
        beats = (np.sign(np.einsum("ij,ij->i", anchors, unit[rivals]) - true_scores) + 1) / 2
        beaten_by += np.where(is_known | (rivals == sources), 0, beats)
    return float(np.mean(1 / (1 + beaten_by)))
