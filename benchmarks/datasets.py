"""The graphs that benchmarks run on, prepared once under build/bench in a form that every contender can read."""

import tarfile
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq
from numpy.typing import NDArray

import embedding_lib as walkvec
from benchmarks.folders import SHARED, WORK
from benchmarks.generated import citation_edges, nested_edges, write_tsv
from embedding_lib.backends.embedded.backend import EmbeddedBackend
from embedding_lib.graph.stage import build_graph
from embedding_lib.ingest.labels import NodeLabels, read_labels
from embedding_lib.settings.sections import GraphSettings, Holdout, LabelSettings
from embedding_lib.store.locations import Location

Vectors = NDArray[np.float32]

TEST, DEVELOPMENT = Holdout(0.1, 0), Holdout(0.1, 1)

_TWO_KINDS = {"genes": "genes/gene_paper.tsv.gz", "gowalla": "gowalla/train.tsv.gz"}
_GENERATORS: dict[str, Callable[[int], Path]] = {"generated": citation_edges, "nested": nested_edges}


@dataclass(frozen=True)
class Dataset:
    """`name` is "generated-PAPERS", "nested-NODES", "citations" for the real corpus, "genes", "gowalla", or a folder
    of the real data's graphs/.
    """

    name: str
    holdout: Holdout | None = None

    @property
    def is_generated(self) -> bool:
        return self.name.partition("-")[0] in _GENERATORS

    @property
    def title(self) -> str:
        kind = self.name.partition("-")[0]
        name = {"generated": "citations", "nested": "nested groups"}.get(kind, self.name)
        return f"{name} ({'generated' if self.is_generated else 'real'}, {self.nodes:,} nodes)"

    @property
    def folder(self) -> Path:
        return WORK / "graphs" / f"{self.name}-{'whole' if self.holdout is None else f'holdout{self.holdout.seed}'}"

    @property
    def edges(self) -> Path:
        """Tab-separated `ids`, and a weight if they differ. Held-out edges are not in it."""
        self.prepare()
        return self.folder / "edges.tsv"

    @cached_property
    def ids(self) -> pa.ChunkedArray:
        """What the edge file calls each node: its number, or "kind:id" in a graph of two kinds."""
        self.prepare()
        return pq.read_table(self.folder / "ids.parquet")["id"]

    @cached_property
    def arrays(self) -> dict[str, NDArray[Any]]:
        """By node number: src, dst and weight, and where they exist held_out, labelled and labels."""
        self.prepare()
        return dict(np.load(self.folder / "arrays.npz"))

    @property
    def nodes(self) -> int:
        return len(self.ids)

    @property
    def weighted(self) -> bool:
        return bool(np.ptp(self.arrays["weight"]))

    @property
    def labels(self) -> NodeLabels:
        return NodeLabels(self.arrays["labelled"], self.arrays["labels"], 0)

    def by_node(self, ids: pa.Array | pa.ChunkedArray, rows: Vectors) -> Vectors:
        """A row for each node number. Nodes that are not among `ids` get zeros."""
        matrix = np.zeros((self.nodes, rows.shape[1]), np.float32)
        matrix[pc.index_in(ids.cast(pa.string()), self.ids).to_numpy()] = rows
        return matrix

    def published(self, output: str | Path) -> Vectors:
        """The vectors of a run on this dataset's edges, by node number."""
        embeddings = walkvec.open_embeddings(output)
        return self.by_node(embeddings.ids, embeddings.vectors)

    def prepare(self) -> None:
        if (self.folder / "arrays.npz").exists():
            return
        self.folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=self.folder) as scratch, EmbeddedBackend() as backend:
            ingest = walkvec.run(self._source(Path(scratch)), f"{scratch}/run", until="ingest")["ingest"]
            graph = Path(scratch, "graph")
            build_graph(backend, ingest, GraphSettings(), self.holdout, Location.at(graph))
            arrays = _edge_arrays(graph)
            given_ids = pq.read_table(graph / "nodes").sort_by("node")["id"]
        if (file := SHARED / "graphs" / self.name / "labels.tsv.gz").exists():
            labels = read_labels(str(file), LabelSettings(), given_ids)
            arrays |= {"labelled": labels.rows, "labels": labels.matrix}
        ids = given_ids if self.name in _TWO_KINDS else pa.array(np.arange(len(given_ids))).cast(pa.string())
        edges = {"src": ids.take(arrays["src"]), "dst": ids.take(arrays["dst"])}
        if np.ptp(arrays["weight"]):
            edges["weight"] = arrays["weight"]
        write_tsv(pa.table(edges), self.folder / "edges.tsv")
        pq.write_table(pa.table({"id": ids}), self.folder / "ids.parquet")
        np.savez(self.folder / "arrays.npz", **arrays)

    def _source(self, scratch: Path) -> Path:
        kind, _, size = self.name.partition("-")
        if self.is_generated:
            return _GENERATORS[kind](int(size))
        if self.name in _TWO_KINDS:
            return _with_kinds(SHARED / "typed" / _TWO_KINDS[self.name], scratch / "edges.parquet")
        return real_corpus() if self.name == "citations" else SHARED / "graphs" / self.name / "edges.tsv.gz"


def real_corpus() -> Path:
    folder = WORK / "corpora" / "cord19-2020-03-13"
    if not folder.exists():
        with tarfile.open(SHARED / f"{folder.name}.tar.xz") as archive:
            archive.extractall(folder.parent, filter="data")
    return folder


def _with_kinds(source: Path, target: Path) -> Path:
    """Each kind counts its own ids, so 7 in the column `gene_id` becomes "gene:7"."""
    table = pyarrow.csv.read_csv(source, parse_options=pyarrow.csv.ParseOptions(delimiter="\t"))
    ends = [
        pc.binary_join_element_wise(name.removesuffix("_id"), table[name].cast(pa.string()), ":")
        for name in table.column_names
    ]
    pq.write_table(pa.table(ends, ["src", "dst"]), target)
    return target


def _edge_arrays(graph: Path) -> dict[str, Any]:
    edges = pq.read_table(graph / "edges").sort_by([("src", "ascending"), ("dst", "ascending")])
    arrays = {name: edges[name].to_numpy() for name in ("src", "dst", "weight")}
    if (graph / "held_out").exists():
        held_out = pq.read_table(graph / "held_out")
        arrays["held_out"] = np.column_stack([held_out["src"].to_numpy(), held_out["dst"].to_numpy()])
    return arrays
