"""Dense node numbers that follow from the ids alone: the rank of (hash bucket, id)."""

from itertools import accumulate

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

_BUCKETS = 4096  # the most tasks that can share the work; part of the stored format


def distinct_nodes(edges: DataFrame, listed: DataFrame) -> DataFrame:
    """(bucket, id, title) for every id that is listed or is the end of an edge, in partitions by range of bucket."""
    ends = edges.select(F.explode(F.array("src", "dst")).alias("id"), F.lit(None).cast("string").alias("title"))
    mentions = ends.unionByName(listed).withColumn("bucket", F.pmod(F.xxhash64("id"), F.lit(_BUCKETS)).cast("int"))
    return mentions.repartitionByRange("bucket").groupBy("bucket", "id").agg(F.min("title").alias("title"))


def bucket_starts(nodes: DataFrame) -> list[int]:
    """The first number in each bucket, and last the number of nodes."""
    sizes = {row[0]: row[1] for row in nodes.groupBy("bucket").count().collect()}
    return list(accumulate((sizes.get(bucket, 0) for bucket in range(_BUCKETS)), initial=0))


def number_nodes(nodes: DataFrame, starts: list[int]) -> DataFrame:
    """The rows come out in node order, within partitions and across them."""
    start = F.from_json(F.lit(str(starts)), "array<int>")[F.col("bucket")]  # one literal, not thousands of JVM calls
    rank = F.row_number().over(Window.partitionBy("bucket").orderBy("id"))
    return nodes.select((start + rank - 1).alias("node"), "id", "title")


def number_edges(edges: DataFrame, nodes: DataFrame) -> DataFrame:
    for end in ("src", "dst"):
        numbers = nodes.select(F.col("id").alias(end), F.col("node").alias(f"{end}_node"))
        edges = edges.join(numbers.hint("shuffle_hash"), on=end, how="inner").drop(end)
    return edges.select(F.col("src_node").alias("src"), F.col("dst_node").alias("dst"), "weight")
