"""Dense node numbers on Spark, where a window over all the rows would run in one task."""

from itertools import accumulate

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from embedding_lib.backends.numbering import check_node_count, merging_query
from embedding_lib.backends.spark.frames import write_frame
from embedding_lib.messages.progress import progress
from embedding_lib.store.locations import Location

_POSITION_BITS = 33  # monotonically_increasing_id is a partition's number, then this many bits of position in it


def write_numbered(mentions: DataFrame, folder: Location) -> int:
    """One shuffle, by ranges of the hash, serves both to merge the mentions and to order the nodes."""
    ranges = mentions.withColumn("_hash", F.xxhash64("id")).repartitionByRange("_hash")
    nodes = mentions.sparkSession.sql(merging_query(mentions.columns, ["_hash", "id"]), mentions=ranges)
    ordered = nodes.sortWithinPartitions("_hash", "id").drop("_hash")
    placed = ordered.withColumn("_place", F.monotonically_increasing_id()).persist()
    try:
        with progress("numbering nodes"):
            starts = _partition_starts(placed)
        check_node_count(starts[-1])
        start = F.lit(starts)[F.shiftright("_place", _POSITION_BITS).cast("int")]
        number = start + F.col("_place") % (1 << _POSITION_BITS)
        return write_frame(placed.select(number.cast("int").alias("node"), *ordered.columns), folder)
    finally:
        placed.unpersist()


def _partition_starts(placed: DataFrame) -> list[int]:
    """The first number in each partition, and last the number of nodes."""
    sizes = {row[0]: row[1] for row in placed.groupBy(F.shiftright("_place", _POSITION_BITS)).count().collect()}
    return list(accumulate((sizes.get(partition, 0) for partition in range(max(sizes, default=0) + 1)), initial=0))
