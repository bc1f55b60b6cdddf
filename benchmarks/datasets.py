"""The graphs that benchmarks run on, prepared once under build/bench in a form that every contender can read."""

import shutil
import tarfile
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv
from numpy.typing import NDArray

import embedding_lib as walkvec
from embedding_lib.backends.spark.session import Cluster
from embedding_lib.ingest.labels import NodeLabels, read_labels
from embedding_lib.ingest.sample import reference_lists
from embedding_lib.pipeline.job import Job
from embedding_lib.pipeline.link_run import held_out_edges
from embedding_lib.settings.schema import Settings
from embedding_lib.settings.sections import Holdout, LabelSettings
from embedding_lib.store.tables import EDGES, NODES, read_folder
from embedding_lib.store.workspace import Workspace

ROOT = Path(__file__).parents[1]
WORK = ROOT / "build" / "bench"
SHARED = ROOT.parent / "shared" / "data"

TEST, DEVELOPMENT = Holdout(0.1, 0), Holdout(0.1, 1)


@dataclass(frozen=True)
class Dataset:
    """`name` is a folder of shared/data/graphs, "citations" for the real corpus, or "generated-PAPERS"."""

    name: str
    holdout: Holdout | None = None

    @property
    def folder(self) -> Path:
        return WORK / "graphs" / f"{self.name}-{'whole' if self.holdout is None else f'holdout{self.holdout.seed}'}"

    @property
    def edges(self) -> Path:
        """Tab-separated node numbers, and a weight if they differ. Held-out edges are not in it."""
        self.prepare()
        return self.folder / "edges.tsv"

    @cached_property
    def arrays(self) -> dict[str, NDArray[Any]]:
        self.prepare()
        return dict(np.load(self.folder / "arrays.npz"))

    @property
    def nodes(self) -> int:
        return int(self.arrays["nodes"])

    @property
    def weighted(self) -> bool:
        return bool(np.ptp(self.arrays["weight"]))

    @property
    def labels(self) -> NodeLabels:
        return NodeLabels(self.arrays["labelled"], self.arrays["labels"], 0)

    def prepare(self, spark: Any = None) -> None:
        if (self.folder / "arrays.npz").exists():
            return
        settings = Settings()
        with Cluster(settings.spark, spark) as cluster:
            walkvec.run(self._source(), self.folder / "run", settings, spark=cluster.spark, until="ingest")
            workspace = Workspace(self.folder / "run")
            ingest = workspace.current("ingest")
            with workspace.writing(settings):
                graph = Job(workspace, cluster, settings, ingest.fingerprint, self.holdout).graph(ingest)
        edges = read_folder(graph.location / "edges", EDGES)
        arrays: dict[str, Any] = {name: edges[name].to_numpy() for name in EDGES.names} | {
            "nodes": graph.counts["nodes"]
        }
        if self.holdout:
            arrays["held_out"] = held_out_edges(graph)
        if (file := SHARED / "graphs" / self.name / "labels.tsv.gz").exists():
            labels = read_labels(str(file), LabelSettings(), read_folder(graph.location / "nodes", NODES)["id"])
            arrays |= {"labelled": labels.rows, "labels": labels.matrix}
        write_tsv(edges if np.ptp(arrays["weight"]) else edges.drop_columns("weight"), self.folder / "edges.tsv")
        np.savez(self.folder / "arrays.npz", **arrays)
        shutil.rmtree(self.folder / "run")

    def _source(self) -> Path:
        if self.name.startswith("generated-"):
            return generated_edges(int(self.name.removeprefix("generated-")))
        return real_corpus() if self.name == "citations" else SHARED / "graphs" / self.name / "edges.tsv.gz"


def write_tsv(table: pa.Table, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    pyarrow.csv.write_csv(table, path, pyarrow.csv.WriteOptions(include_header=False, delimiter="\t"))


def generated_edges(papers: int) -> Path:
    path = WORK / "graphs" / f"generated-{papers}.tsv"
    if not path.exists():
        lists = [np.array(works, np.int32) for works in reference_lists(papers)]
        sources = np.repeat(np.arange(papers), [len(works) for works in lists])
        write_tsv(pa.table({"src": sources, "dst": np.concatenate(lists)}), path)
    return path


def generated_corpus(papers: int, *, full_size: bool) -> Path:
    folder = WORK / "corpora" / f"{papers}{'-full-size' if full_size else ''}"
    if not (folder / "metadata.csv").exists():
        shutil.rmtree(folder, ignore_errors=True)
        walkvec.write_sample(folder, papers, full_size=full_size)
    return folder


def real_corpus() -> Path:
    folder = WORK / "corpora" / "cord19-2020-03-13"
    if not folder.exists():
        with tarfile.open(SHARED / f"{folder.name}.tar.xz") as archive:
            archive.extractall(folder.parent, filter="data")
    return folder
