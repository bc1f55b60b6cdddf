"""walkvec's walk and train stages on threads, without Spark: shards are written to Parquet and read back."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

from benchmarks.contenders.protocol import Job, Result, serve
from embedding_lib.graph.stored import load_csr
from embedding_lib.models.node_models import fit_model
from embedding_lib.models.skipgram.training import fit
from embedding_lib.settings.schema import Settings
from embedding_lib.store.locations import Location
from embedding_lib.store.manifests import Stage
from embedding_lib.store.tables import EDGES, write_parquet
from embedding_lib.walks.shards import name_shards, start_nodes, walk_rule, write_in_threads


def store_graph(columns: list[Any], nodes: int, folder: Location) -> Stage:
    table = pa.table([*columns, np.ones(len(columns[0]))][:3], EDGES.names).cast(EDGES)
    write_parquet(folder / "edges" / "part.parquet", EDGES, [table])
    return Stage("graph", "", folder, {"nodes": nodes, "edges": len(table)}, 0, reused=False)


def store_walks(graph: Stage, settings: Settings, threads: int) -> Stage:
    csr, folder = load_csr(graph, directed=settings.graph.directed), graph.location / "walks"
    starts, rule = start_nodes(csr), walk_rule(settings)
    folder.remove()
    write_in_threads(csr, starts, rule, name_shards(folder, len(starts) * settings.walk.per_node, rule.length), threads)
    return Stage("walk", "", folder, {}, 0, reused=False)


def prepare(job: Job) -> Callable[[], Result]:
    settings, scratch = Settings().changed(job.settings | {"train.threads": job.threads}), Location.at(job.scratch)

    def embed(graph: Stage) -> Result:
        if not settings.train.walks:
            return range(job.nodes), [fit_model({"graph": graph}, settings, graph.location / "model.npz")[0]]
        walks = store_walks(graph, settings, job.threads)
        return range(job.nodes), [fit(graph, walks, settings, graph.location / "model.npz")[0]]

    embed(store_graph([[0, 1], [1, 2]], 3, scratch / "warm-up"))  # load or compile the kernels
    names = pyarrow.csv.ReadOptions(autogenerate_column_names=True)
    table = pyarrow.csv.read_csv(job.edges, names, pyarrow.csv.ParseOptions(delimiter="\t"))
    graph = store_graph(table.columns, job.nodes, scratch / "graph")
    return lambda: embed(graph)


if __name__ == "__main__":
    serve(prepare)
