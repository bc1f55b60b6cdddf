"""`analyze`: each node's degree, PageRank, component, core and community, as OUTPUT/analysis.parquet."""

import os
from dataclasses import replace
from typing import TYPE_CHECKING

import pyarrow as pa

from embedding_lib.backends.spark.session import Cluster
from embedding_lib.commands.run import Changes, reading_settings
from embedding_lib.store.locations import Location
from embedding_lib.store.manifests import Counts, Stage, fingerprint
from embedding_lib.store.published import read_footer, with_footer
from embedding_lib.store.tables import ANALYSIS, parquet_files, read_batches, write_parquet
from embedding_lib.store.workspace import Workspace

if TYPE_CHECKING:
    from pyspark.sql import SparkSession


def analyze(
    output: "str | os.PathLike[str]", settings: Changes = None, *, spark: "SparkSession | None" = None
) -> Stage:
    """Analyse the graph that OUTPUT's last run built, after pruning."""
    workspace = Workspace(output)
    chosen, graph = reading_settings(workspace, settings), workspace.current("graph")
    target, identity = workspace.root / "analysis.parquet", fingerprint("analysis", graph.fingerprint)
    read_footer(target)  # refuse someone else's file before any work

    with Cluster(chosen.spark, spark, graphframes=True, output=workspace.root) as cluster, workspace.writing(chosen):
        cluster.expect(workspace.lock.file)

        def build(folder: Location) -> Counts:
            from embedding_lib.graph.analysis import analyze_graph

            return analyze_graph(cluster.spark, graph, folder, directed=chosen.graph.directed)

        stage = workspace.stage("analysis", identity, build)
        batches = read_batches(parquet_files(stage.location / "nodes"), 1 << 17)
        rows = (pa.record_batch(batch.columns, schema=ANALYSIS) for batch in batches)
        write_parquet(target, with_footer(ANALYSIS, stage), rows)
        workspace.clean(("analysis",), [identity])
    return replace(stage, location=target)
