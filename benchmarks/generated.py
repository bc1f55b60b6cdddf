"""Generated graphs and corpora, each written once under build/bench."""

import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

import embedding_lib as walkvec
from benchmarks.folders import WORK
from embedding_lib.ingest.sample import reference_lists

_GROUP, _LARGE_GROUP = 100, 5000
_SHARES = (0.5, 0.3, 0.2)  # of the edges that end in a node's group, in its large group, and anywhere
_BATCH_NODES = 250_000


def write_tsv(tables: pa.Table | Iterable[pa.Table], path: Path) -> None:
    """With no header and no quotes. The file appears once it is whole."""
    options = pyarrow.csv.WriteOptions(include_header=False, delimiter="\t", quoting_style="none")
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_suffix(".draft")
    with draft.open("wb") as stream:
        for table in [tables] if isinstance(tables, pa.Table) else tables:
            pyarrow.csv.write_csv(table, stream, options)
    draft.replace(path)


def citation_edges(papers: int) -> Path:
    """The graph of `walkvec sample`. About four fifths of its nodes are leaves."""
    path = WORK / "graphs" / f"generated-{papers}.tsv"
    if not path.exists():
        lists = [np.array(works, np.int32) for works in reference_lists(papers)]
        sources = np.repeat(np.arange(papers), [len(works) for works in lists])
        write_tsv(pa.table({"src": sources, "dst": np.concatenate(lists)}), path)
    return path


def nested_edges(nodes: int, per_node: int = 12) -> Path:
    """Groups of 100 inside groups of 5,000, with no leaves. Each node draws `per_node` edges, and a few repeat."""
    path = WORK / "graphs" / f"nested-{nodes}-{per_node}.tsv"
    if not path.exists():
        write_tsv(_nested_batches(nodes, per_node), path)
    return path


def _nested_batches(nodes: int, per_node: int) -> Iterator[pa.Table]:
    random = np.random.default_rng(0)
    names = random.permutation(nodes)  # so that a node's id says nothing of its group
    for first in range(0, nodes, _BATCH_NODES):
        src = np.repeat(np.arange(first, min(first + _BATCH_NODES, nodes)), per_node)
        group_size = random.choice([_GROUP, _LARGE_GROUP, nodes], len(src), p=_SHARES)
        group_start = src - src % group_size
        others = np.minimum(group_size, nodes - group_start) - 1
        dst = group_start + random.integers(others)
        dst += dst >= src
        yield pa.table({"src": names[src], "dst": names[dst]})


def generated_corpus(papers: int, *, full_size: bool) -> Path:
    folder = WORK / "corpora" / f"{papers}{'-full-size' if full_size else ''}"
    if not (folder / "metadata.csv").exists():
        shutil.rmtree(folder, ignore_errors=True)
        walkvec.write_sample(folder, papers, full_size=full_size)
    return folder
