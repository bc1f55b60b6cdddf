"""PageRank, components, cores and communities, by GraphFrames."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, cast

from graphframes import GraphFrame
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from embedding_lib.backends.protocol import COMMUNITY_ROUNDS, DAMPING, PAGERANK_ROUNDS, Analytics, Table
from embedding_lib.backends.spark.connectors import hadoop_url
from embedding_lib.store.locations import Location


@contextmanager
def open_analytics(spark: SparkSession, checkpoints: Location) -> Iterator[Analytics]:
    """Afterwards a borrowed session has its own checkpoint folder back, and nothing more cached than it had."""
    context: Any = spark.sparkContext
    jvm_context = context._jsc.sc()
    earlier_folder = jvm_context.checkpointDir()
    earlier_rdds = set(context._jsc.getPersistentRDDs())
    context.setCheckpointDir(hadoop_url(spark, checkpoints))
    try:
        with ExitStack() as cleanup:
            yield SparkAnalytics(cleanup)
    finally:
        getattr(jvm_context, "checkpointDir_$eq")(earlier_folder)
        for number, rdd in context._jsc.getPersistentRDDs().items():
            if number not in earlier_rdds:
                rdd.unpersist(False)


class SparkAnalytics:
    def __init__(self, cleanup: ExitStack) -> None:
        self._cleanup = cleanup

    def pagerank(self, edges: Table, nodes: Table, *, directed: bool) -> Table:
        arcs = _arcs(edges) if directed else _both_ways(_arcs(edges))
        vertices = cast(DataFrame, nodes).select(F.col("node").cast("long").alias("id"))
        result = GraphFrame(vertices, arcs).pageRank(resetProbability=1 - DAMPING, maxIter=PAGERANK_ROUNDS)
        ranks = self._by_node(result.vertices, "pagerank")
        # GraphX scales the ranks to average 1.
        return Table(ranks.select("node", (F.col("value") / vertices.count()).alias("pagerank")))

    def components(self, edges: Table) -> Table:
        result = _graph(_arcs(edges)).connectedComponents()
        return _named_by_lowest_member(self._by_node(result, "component"), "component")

    def cores(self, edges: Table) -> Table:
        result = _graph(_simple(_arcs(edges))).k_core()
        return Table(self._by_node(result, "kcore").select("node", F.col("value").cast("int").alias("core")))

    def communities(self, edges: Table) -> Table:
        result = _graph(_both_ways(_simple(_arcs(edges)))).labelPropagation(maxIter=COMMUNITY_ROUNDS)
        return _named_by_lowest_member(self._by_node(result, "label"), "community")

    def _by_node(self, result: DataFrame, column: str) -> DataFrame:
        """(node, value). GraphFrames leaves each result persisted."""
        self._cleanup.callback(result.unpersist)
        return result.select(F.col("id").cast("int").alias("node"), F.col(column).alias("value"))


def _arcs(edges: Table) -> DataFrame:
    return cast(DataFrame, edges).select(F.col("src").cast("long"), F.col("dst").cast("long"))


def _both_ways(arcs: DataFrame) -> DataFrame:
    return arcs.union(arcs.select("dst", "src"))


def _simple(arcs: DataFrame) -> DataFrame:
    return arcs.select(F.least("src", "dst").alias("src"), F.greatest("src", "dst").alias("dst")).distinct()


def _graph(arcs: DataFrame) -> Any:
    return GraphFrame(arcs.select(F.explode(F.array("src", "dst")).alias("id")).distinct(), arcs)


def _named_by_lowest_member(groups: DataFrame, name: str) -> Table:
    """By a join, which Spark can split. A window would put a giant component in one task."""
    names = groups.groupBy("value").agg(F.min("node").alias(name))
    return Table(groups.join(names, on="value", how="inner").select("node", name))
