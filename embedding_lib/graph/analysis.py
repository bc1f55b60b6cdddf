"""`walkvec analyze`: a table of each node's place in the graph."""

from collections.abc import Callable

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from embedding_lib.backends.spark import analytics
from embedding_lib.backends.spark.frames import read_frame, write_frame
from embedding_lib.graph.edges import degrees
from embedding_lib.messages.progress import log, progress
from embedding_lib.store.locations import Location
from embedding_lib.store.manifests import SCRATCH, Counts, Stage
from embedding_lib.store.tables import EDGES, NODES


def analyze_graph(spark: SparkSession, graph: Stage, folder: Location, *, directed: bool) -> Counts:
    nodes, edges = (
        read_frame(spark, graph.location / "nodes", NODES),
        read_frame(spark, graph.location / "edges", EDGES),
    )
    measures: dict[str, Callable[[], DataFrame]] = {
        "PageRank": lambda: analytics.pagerank(edges, nodes, directed=directed),
        "components": lambda: analytics.components(edges),
        "cores": lambda: analytics.cores(edges),
        "communities": lambda: analytics.communities(edges),
    }
    with analytics.checkpoints(spark, folder / SCRATCH / "checkpoints"):
        table = nodes.join(degrees(edges), on="node", how="left")
        for name, measure in measures.items():
            log.info("analysis: %s", name)
            with progress(name):
                table = table.join(measure(), on="node", how="left")
        table = table.select(
            "node",
            "id",
            "title",
            F.coalesce("degree", F.lit(0)).cast("long").alias("degree"),
            "pagerank",
            F.coalesce("component", "node").alias("component"),
            F.coalesce("core", F.lit(0)).cast("int").alias("core"),
            F.coalesce("community", "node").alias("community"),
        )
        rows = write_frame(table.orderBy("node"), folder / "nodes")
        totals = table.agg(F.countDistinct("component"), F.max("core"), F.countDistinct("community")).collect()[0]
    return {"nodes": rows, "components": totals[0], "deepest_core": totals[1], "communities": totals[2]}
