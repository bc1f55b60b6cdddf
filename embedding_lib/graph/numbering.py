"""Dense node numbers that follow from the ids alone: a node's rank by (hash of its id, id)."""

from itertools import accumulate

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

_POSITION_BITS = 33  # monotonically_increasing_id is a partition's number, then this many bits of position in it


def ordered_nodes(edges: DataFrame, listed: DataFrame | None) -> DataFrame:
    """(id, title, place) for each id that is listed or is an end of an edge, in order across the partitions.

    A corpus's facts come before `place`. A paper's own year goes before the one that references give it.
    """
    mentions = edges.select(F.explode(F.array("src", "dst")).alias("id"), F.lit(None).cast("string").alias("title"))
    mentions = mentions if listed is None else mentions.unionByName(listed, allowMissingColumns=True)
    nodes = mentions.withColumn("hash", F.xxhash64("id")).repartitionByRange("hash").distinct()
    if listed is not None:
        facts = [
            F.coalesce(F.max("paper"), F.lit(False)).alias("paper"),
            F.coalesce(F.max(F.when(F.col("paper"), F.col("year"))), F.max("year")).alias("year"),
            F.coalesce(F.max("citations"), F.lit(0)).alias("citations"),
        ]
        nodes = nodes.groupBy("hash", "id").agg(F.min("title").alias("title"), *facts * ("paper" in listed.columns))
    return nodes.sortWithinPartitions("hash", "id").drop("hash").withColumn("place", F.monotonically_increasing_id())


def partition_starts(nodes: DataFrame) -> list[int]:
    """The first number in each partition, and last the number of nodes."""
    sizes = {row[0]: row[1] for row in nodes.groupBy(F.shiftright("place", _POSITION_BITS)).count().collect()}
    return list(accumulate((sizes.get(partition, 0) for partition in range(max(sizes) + 1)), initial=0))


def number_nodes(nodes: DataFrame, starts: list[int]) -> DataFrame:
    start = F.lit(starts)[F.shiftright("place", _POSITION_BITS).cast("int")]
    return nodes.select((start + F.col("place") % (1 << _POSITION_BITS)).cast("int").alias("node"), *nodes.columns[:-1])


def number_edges(edges: DataFrame, nodes: DataFrame) -> DataFrame:
    for end in ("src", "dst"):
        numbers = nodes.select(F.col("id").alias(end), F.col("node").alias(f"{end}_node"))
        edges = edges.join(numbers.hint("shuffle_hash"), on=end, how="inner").drop(end)
    return edges.select(F.col("src_node").alias("src"), F.col("dst_node").alias("dst"), "weight")
