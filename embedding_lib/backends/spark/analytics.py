"""PageRank, components, cores and communities, by GraphFrames. Each function gives a row for each node in an edge."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from pyspark.sql import DataFrame, SparkSession, Window
from pyspark.sql import functions as F

from embedding_lib.backends.spark.connectors import hadoop_url
from embedding_lib.graph.edges import both_ways, degrees, high_end, low_end
from embedding_lib.store.locations import Location

_PAGERANK_TOLERANCE = 1e-5  # GraphFrames' ranks average 1, so this is relative to a typical node's
_COMMUNITY_ROUNDS = 10


@contextmanager
def checkpoints(spark: SparkSession, folder: Location) -> Iterator[None]:
    """Checkpoint under `folder`. Afterwards it is gone, and a borrowed session has its own folder back."""
    context: Any = spark.sparkContext
    jvm_context = context._jsc.sc()
    earlier, cached = jvm_context.checkpointDir(), set(context._jsc.getPersistentRDDs())
    context.setCheckpointDir(hadoop_url(spark, folder))
    try:
        yield
    finally:
        getattr(jvm_context, "checkpointDir_$eq")(earlier)
        for number, rdd in context._jsc.getPersistentRDDs().items():
            if number not in cached:  # GraphFrames leaves its results cached
                rdd.unpersist(False)
        folder.remove()


def _graph(edges: DataFrame, nodes: DataFrame | None = None) -> Any:
    from graphframes import GraphFrame

    vertices = (degrees(edges) if nodes is None else nodes).select(F.col("node").cast("long").alias("id"))
    return GraphFrame(vertices, edges.select(F.col("src").cast("long"), F.col("dst").cast("long")))


def _simple(edges: DataFrame) -> DataFrame:
    return edges.select(low_end().alias("src"), high_end().alias("dst")).distinct()


def _by_node(result: DataFrame, column: str, name: str) -> DataFrame:
    return result.select(F.col("id").cast("int").alias("node"), F.col(column).alias(name))


def _named_by_lowest_member(groups: DataFrame, name: str) -> DataFrame:
    return groups.select("node", F.min("node").over(Window.partitionBy(name)).alias(name))


def pagerank(edges: DataFrame, nodes: DataFrame, *, directed: bool) -> DataFrame:
    """(node, pagerank) for all of `nodes`: unweighted, damping 0.85, adding up to 1."""
    graph = _graph(edges if directed else both_ways(edges), nodes)
    ranks = _by_node(graph.pageRank(resetProbability=0.15, tol=_PAGERANK_TOLERANCE).vertices, "pagerank", "rank")
    total = ranks.agg(F.sum("rank")).collect()[0][0]
    return ranks.select("node", (F.col("rank") / total).alias("pagerank"))


def components(edges: DataFrame) -> DataFrame:
    """(node, component), ignoring direction."""
    return _named_by_lowest_member(_by_node(_graph(edges).connectedComponents(), "component", "component"), "component")


def cores(edges: DataFrame) -> DataFrame:
    """(node, core): the largest k whose k-core holds the node, ignoring direction."""
    return _by_node(_graph(_simple(edges)).k_core(), "kcore", "core")


def communities(edges: DataFrame) -> DataFrame:
    """(node, community) by label propagation, ignoring direction."""
    labels = _graph(both_ways(_simple(edges))).labelPropagation(maxIter=_COMMUNITY_ROUNDS)
    return _named_by_lowest_member(_by_node(labels, "label", "community"), "community")
