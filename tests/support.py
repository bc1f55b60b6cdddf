"""Small builders and readers that several test files use."""

import json
import os
import subprocess
import sys
from itertools import pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from embedding_lib.kernels.csr import build_csr
from embedding_lib.kernels.walks import WalkRule
from embedding_lib.runtime.manifests import Stage
from embedding_lib.runtime.settings import Settings
from embedding_lib.runtime.storage import Location
from embedding_lib.runtime.tables import EDGES, write_parquet
from embedding_lib.walks.shards import write_shard

ROOT = Path(__file__).parents[1]
QUICK = {"walk.per_node": 10, "walk.length": 10, "train.dim": 8, "train.threads": 1}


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


def stored_walks(folder, edges, changes):
    """The graph and walk stages of an undirected graph on nodes 0 to n - 1, made without Spark."""
    settings, root, graph = Settings().changed(changes), Location.at(folder), csr(list(edges))
    nodes = len(graph.offsets) - 1
    table = pa.table([*zip(*edges, strict=True), np.ones(len(edges))], schema=EDGES)
    write_parquet(root / "graph/edges/part.parquet", EDGES, [table])
    rule = WalkRule(settings.walk.length, 1.0, 1.0, 0)
    numbers = range(nodes * settings.walk.per_node)
    write_shard(graph, np.arange(nodes, dtype=np.int32), rule, numbers, root / "walk/part-00000.parquet")
    counts = {"nodes": nodes, "edges": len(edges)}
    return *(Stage(name, "", root / name, counts, 0, False) for name in ("graph", "walk")), settings
