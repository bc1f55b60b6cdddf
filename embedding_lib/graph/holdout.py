"""Setting edges aside, before pruning, to measure link prediction on."""

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from embedding_lib.graph.edges import high_end, low_end
from embedding_lib.settings.sections import Holdout


def mark_held_out(arcs: DataFrame, holdout: Holdout) -> DataFrame:
    """Adds `held`: true for about `share` of the node pairs, less those that one of their ends cannot spare.

    Each pair draws a lot, which both of its directions share, so that one cannot give the other away. A node never
    gives up the pair with its highest lot, and so it keeps an edge.
    """
    lot = F.pmod(F.xxhash64(low_end(), high_end(), F.lit(holdout.seed).cast("long")), F.lit(2**53)) / 2**53
    drawn = arcs.withColumn("lot", lot)
    ends = drawn.select(F.explode(F.array("src", "dst")).alias("node"), "lot")
    highest = ends.groupBy("node").agg(F.max("lot").alias("highest")).where(F.col("highest") < holdout.share)
    for end in ("src", "dst"):
        its_highest = highest.select(F.col("node").alias(end), F.col("highest").alias(f"{end}_highest"))
        drawn = drawn.join(its_highest, on=end, how="left")
    held = F.col("lot") < F.least(F.lit(holdout.share), "src_highest", "dst_highest")
    return drawn.select("src", "dst", "weight", "kept", held.alias("held"))
