"""From listed edges to a simple graph. Frames have the columns src, dst and weight, and may have `kept`."""

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

_LARGEST_DOUBLE = 1.7976931348623157e308


def low_end() -> Column:
    return F.least("src", "dst")


def high_end() -> Column:
    return F.greatest("src", "dst")


def is_walkable() -> Column:
    return (F.col("src") != F.col("dst")) & ~F.col("weight").eqNullSafe(0.0)


def merge_repeats(edges: DataFrame) -> DataFrame:
    """One edge for each ordered pair. Weights add up; without weights, every edge weighs 1."""
    weight = F.least(F.coalesce(F.sum("weight"), F.lit(1.0)), F.lit(_LARGEST_DOUBLE))
    return edges.groupBy("src", "dst").agg(weight.alias("weight")).withColumn("kept", F.lit(True))


def merge_directions(arcs: DataFrame) -> DataFrame:
    """One edge for each unordered pair, the way round that it was listed.

    It takes the larger of the two directions' weights, so listing an edge both ways does not double it, and it is
    kept if either direction is.
    """
    pairs = arcs.groupBy(low_end().alias("low"), high_end().alias("high"))
    merged = pairs.agg(F.min("src").alias("src"), F.max("weight").alias("weight"), F.max("kept").alias("kept"))
    other_end = F.when(F.col("src") == F.col("low"), F.col("high")).otherwise(F.col("low"))
    return merged.select("src", other_end.alias("dst"), "weight", "kept")


def both_ways(edges: DataFrame) -> DataFrame:
    return edges.select("src", "dst").union(edges.select("dst", "src"))


def degrees(edges: DataFrame) -> DataFrame:
    """(node, degree): the edges that a node is either end of."""
    return (
        edges.select(F.explode(F.array("src", "dst")).alias("node")).groupBy("node").agg(F.count("*").alias("degree"))
    )
