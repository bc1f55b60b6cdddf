"""Small builders and readers that several test files use."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from unittest.mock import patch

import networkx as nx
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import embedding_lib as walkvec
from embedding_lib.backends.embedded.backend import EmbeddedBackend
from embedding_lib.kernels.csr import build_csr
from embedding_lib.models.whole_graph.collection import Collection
from embedding_lib.pipeline.job import run_recipe
from embedding_lib.pipeline.recipe import Fit, Recipe
from embedding_lib.settings.schema import Settings
from embedding_lib.store.locations import Location
from embedding_lib.store.manifests import Stage
from embedding_lib.store.published import Fitted
from embedding_lib.store.tables import EDGES, NODES, parquet_files, write_parquet
from embedding_lib.store.workspace import Workspace

ROOT = Path(__file__).parents[1]
QUICK = {"walk.per_node": 10, "walk.length": 10, "train.dim": 8, "train.threads": 1}
COMMUNITIES = nx.planted_partition_graph(6, 40, 0.25, 0.01, seed=1)


def csr(edges, directed=False, nodes=None):
    """From (src, dst) or (src, dst, weight) tuples."""
    src, dst, *weights = (np.array(column) for column in zip(*edges, strict=True))
    size = nodes or int(max(src.max(), dst.max())) + 1
    return build_csr(size, src, dst, weights[0].astype(float) if weights else None, directed=directed)


def as_lists(walks):
    return [walks.nodes[first:end].tolist() for first, end in pairwise(walks.offsets)]


def rows(path):
    return pq.read_table(str(path)).to_pylist()


def write_edges(path, edges):
    path.write_text("".join("\t".join(map(str, edge)) + "\n" for edge in edges))
    return path


def named_edges(graph, table="edges"):
    """A graph stage's table as {(source id, target id): weight}."""
    ids = {row["node"]: row["id"] for row in rows(graph.location / "nodes")}
    return {(ids[row["src"]], ids[row["dst"]]): row["weight"] for row in rows(graph.location / table)}


def record(output):
    return json.loads((Path(output) / "run.json").read_text())


def command(*arguments, program=(sys.executable, "-m", "embedding_lib"), **environment):
    """Run as a user would, in a process of its own."""
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    env = {**os.environ, "PATH": path, **environment}
    return subprocess.run([*program, *map(str, arguments)], capture_output=True, text=True, env=env, cwd=ROOT)


@contextmanager
def running(words, log, environment):
    """A process group that takes Ctrl-C even if ours ignores it, and is killed afterwards."""
    with log.open("wb") as output:
        process = subprocess.Popen(
            list(map(str, words)),
            stdout=output,
            stderr=output,
            env=environment,
            cwd=log.parent,
            start_new_session=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
    try:
        yield process
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def wait_for(condition, what, seconds=180):
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"{what} did not happen in {seconds} s")
        time.sleep(0.01)


def published(folder, ids, vectors, origins=None):
    """An OUTPUT that holds only these embeddings."""
    plain = Fitted.of(vectors, np.zeros(len(ids), np.int8) if origins is None else origins)
    fitted = replace(plain, names=pa.table({"id": ids, "title": pa.nulls(len(ids), pa.string())}))
    recipe = Recipe("run", None, Settings(), steps=(), train=Fit(1, None, lambda *_: fitted))
    run_recipe(Workspace(folder / "out"), EmbeddedBackend(), recipe)
    return folder / "out"


def run_on(edges, folder, settings=None, **options):
    """Run on these edges, from folder/edges.tsv into folder/out. Returns the stages."""
    folder.mkdir(parents=True, exist_ok=True)
    if not (folder / "edges.tsv").exists():
        write_edges(folder / "edges.tsv", edges)
    return walkvec.run(folder / "edges.tsv", folder / "out", settings, **options)


def vectors_of(output, ids=None):
    """The published vectors of these ids, or else of the nodes that are named 0 to n - 1."""
    by_id = {row["id"]: row["vector"] for row in rows(Path(output) / "embeddings.parquet")}
    return np.array([by_id[str(id)] for id in (range(len(by_id)) if ids is None else ids)], np.float32)


def same_community_share(vectors):
    """Of each node's five nearest by cosine, for the nodes of COMMUNITIES in order."""
    units = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    nearest = np.argsort(-units @ units.T, axis=1)[:, 1:6]
    return np.mean(nearest // 40 == np.arange(len(vectors))[:, None] // 40)


def shard_bytes(stage):
    return {file.name: file.read_bytes() for file in parquet_files(stage.location)}


def stored_graph(folder, edges, titles=None):
    """A graph stage in which node n has the id n, for tests that call a model directly."""
    location = Location.at(folder)
    src, dst, *weights = zip(*edges, strict=True)
    nodes = range(max(*src, *dst) + 1)
    tables = {
        "nodes": pa.table([nodes, list(map(str, nodes)), titles or [None] * len(nodes)], schema=NODES),
        "edges": pa.table([src, dst, weights[0] if weights else [1.0] * len(src)], schema=EDGES),
    }
    for name, table in tables.items():
        write_parquet(location / name / "0.parquet", table.schema, [table])
    return Stage("graph", "0", location, {"nodes": len(nodes), "edges": len(src), "dropped": 0}, 0, reused=False)


class Tasks:
    """In a `with` block it runs the embedded backend's tasks: perhaps backwards and twice, or stopping in a round."""

    def __init__(self, retries=False, stop_in=None):
        self.retries, self.stop_in, self.rounds = retries, stop_in, {}

    def __enter__(self):
        self._patch = patch.object(EmbeddedBackend, "run_tasks", self)
        return self._patch.start()

    def __exit__(self, *_):
        self._patch.stop()

    def __call__(self, name, function, work):
        if len(self.rounds) == self.stop_in:
            function(work[0])
            raise KeyboardInterrupt
        for piece in reversed(work) if self.retries else ():
            function(piece)
        self.rounds[name] = [function(piece) for piece in work]
        return self.rounds[name]


def collection_of(graphs):
    """From NetworkX graphs on the nodes 0 to n - 1."""
    sizes = np.array([len(graph) for graph in graphs])
    edges = [
        np.add(edge, first)
        for graph, first in zip(graphs, np.cumsum(sizes) - sizes, strict=True)
        for edge in graph.edges
    ]
    return Collection.of(sizes, *np.array(edges, np.int32).reshape(-1, 2).T)
