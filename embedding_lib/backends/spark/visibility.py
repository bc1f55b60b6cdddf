"""Checking, before any work, that Spark and its executors reach the same files as the driver."""

import socket
from functools import partial

from pyspark.sql import SparkSession

from embedding_lib.backends.spark.connectors import hadoop_sees
from embedding_lib.backends.spark.frames import run_tasks
from embedding_lib.messages.errors import SetupError
from embedding_lib.messages.failures import storage_access
from embedding_lib.store.locations import Location


def check_visible(spark: SparkSession, marker: Location, inputs: list[Location], *, executors: bool) -> None:
    """`marker` is a file that the driver has just written in OUTPUT."""
    if not marker.is_local and not hadoop_sees(spark, marker):
        raise SetupError(
            f"Spark's connector and fsspec see different stores at {marker.parent}. Give both the same endpoint."
        )
    if executors:
        tasks = range(2 * spark.sparkContext.defaultParallelism)
        run_tasks(spark, "checking the executors", partial(_look, marker=marker, inputs=inputs), tasks)


def _look(_: int, marker: Location, inputs: list[Location]) -> None:
    executor = f"An executor on {socket.gethostname()}"
    for file, shown in [(marker, marker.parent), *zip(inputs, inputs, strict=True)]:
        with storage_access(f"reach {shown} from an executor"):
            if not file.exists():
                raise SetupError(
                    f"{executor} cannot see {shown}. Use an object store, or a path that all of them mount."
                )
    with storage_access(f"write to {marker.parent} from an executor"):
        draft = marker.draft()
        draft.write_bytes(b"")
        draft.remove()
