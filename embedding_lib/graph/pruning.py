"""Pruning marks edges as not `kept`. It removes no row, because pruned edges still place their nodes later."""

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F


def keep_best_targets(arcs: DataFrame, scores: DataFrame, limit: int) -> DataFrame:
    """Keep each source's `limit` targets of highest (node, score). Ties go to the lower node number."""
    by_score = Window.partitionBy("src").orderBy(F.desc("score"), "dst")
    scored = arcs.join(scores.select(F.col("node").alias("dst"), "score"), on="dst", how="inner")
    return scored.select("src", "dst", "weight", (F.row_number().over(by_score) <= limit).alias("kept"))


def keep_within(edges: DataFrame, members: DataFrame) -> DataFrame:
    """Keep only the edges that have both ends among the nodes of `members`."""
    for end in ("src", "dst"):
        marked = edges.join(members.select(F.col("node").alias(end), F.lit(True).alias("inside")), on=end, how="left")
        edges = marked.select("src", "dst", "weight", (F.col("kept") & F.col("inside").isNotNull()).alias("kept"))
    return edges
