"""Spark at the edge of a stage: stored tables as DataFrames, and Python tasks on the executors."""

import gc
import sys
import tempfile
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from threading import Event, Thread
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyspark import SparkFiles
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.pandas.types import from_arrow_schema
from pyspark.sql.types import StructType

from embedding_lib.backends.spark.connectors import hadoop_url
from embedding_lib.backends.spark.interrupts import interruptible
from embedding_lib.messages.errors import WalkvecError
from embedding_lib.messages.progress import progress
from embedding_lib.store.locations import Location
from embedding_lib.store.tables import count_rows, parquet_files, write_parquet

Work = TypeVar("Work")
Result = TypeVar("Result")

_TASKS_PER_CORE = 4
_FILE_ROWS = 1 << 22


def read_frame(spark: SparkSession, folder: Location, schema: pa.Schema) -> DataFrame:
    return _read(spark, folder, from_arrow_schema(schema))


def _read(spark: SparkSession, folder: Location, schema: StructType) -> DataFrame:
    literal = spark.read.option("__globPaths__", "false")  # or brackets and braces in OUTPUT would be a pattern
    return literal.schema(schema).parquet(hadoop_url(spark, folder))


def table_frame(spark: SparkSession, table: pa.Table, scratch: Location) -> DataFrame:
    """An Arrow table as a DataFrame, by way of a file: Spark 3.5 would take it only as Python rows or pandas."""
    write_parquet(scratch / "table.parquet", table.schema, [table])
    return read_frame(spark, scratch, table.schema)


def write_frame(frame: DataFrame, folder: Location) -> int:
    """Returns the number of rows written."""
    with progress(f"writing {folder.name}"):
        _write(frame, folder)
    return sum(map(count_rows, parquet_files(folder)))


def stored_frame(frame: DataFrame, folder: Location) -> DataFrame:
    """The same rows, computed now and read from `folder` from then on."""
    _write(frame, folder)
    return _read(frame.sparkSession, folder, frame.schema)


def _write(frame: DataFrame, folder: Location) -> None:
    writer = frame.write.option("parquet.enable.dictionary", "false")
    with interruptible(frame.sparkSession):
        writer.option("maxRecordsPerFile", _FILE_ROWS).parquet(hadoop_url(frame.sparkSession, folder))


def run_tasks(
    spark: SparkSession, activity: str, function: Callable[[Work], Result], work: Sequence[Work]
) -> list[Result]:
    """Call `function` on each piece of work, across the executors. Results must be small.

    Tasks write their own files, which is several times faster than passing rows through the JVM. Our own errors come
    back as values, so that Spark neither retries them nor buries them in a Java trace.
    """

    def attempt(piece: Work) -> Result | WalkvecError:
        try:
            return function(piece)
        except WalkvecError as error:
            return error
        finally:
            _hasten_next_task()

    context = spark.sparkContext
    tasks = max(1, min(len(work), _TASKS_PER_CORE * context.defaultParallelism))
    done, tracker = Event(), context.statusTracker()

    def watch(report: Callable[[int], None]) -> None:
        while not done.wait(0.5):
            stages = map(tracker.getStageInfo, tracker.getActiveStageIds())
            report(sum(stage.numCompletedTasks for stage in stages if stage and stage.numTasks == tasks))

    with progress(activity, tasks) as report, interruptible(spark):
        watcher = Thread(target=watch, args=(report,), daemon=True)
        watcher.start()
        try:
            results = context.parallelize(work, tasks).map(attempt).collect()
        finally:
            done.set()
            watcher.join()
    for result in results:
        if isinstance(result, WalkvecError):
            raise result
    return results  # type: ignore[return-value]


def _hasten_next_task() -> None:
    """Between two tasks a Python worker does two chores, which take longer than many of our tasks do."""
    sys.path_importer_cache.clear()  # it refreshes each finder in here, and most reread a large zip file to do so
    _freeze_imports(len(sys.modules))


@cache
def _freeze_imports(modules: int) -> None:
    """It also collects garbage, which need not look at the libraries' objects every time."""
    gc.collect()
    gc.freeze()


@contextmanager
def shipped(spark: SparkSession, arrays: list[Any]) -> Iterator[list[str]]:
    """Send arrays to every executor as .npy files, which its workers map and so share."""
    context = spark.sparkContext
    # Spark cannot forget a file: it fetches each one again for every executor that joins the session later.
    # So they go in Spark's own temporary folder, which lasts as long as the session, and are emptied after use.
    folder = Path(tempfile.mkdtemp(dir=context._temp_dir))
    paths = [folder / f"walkvec-{uuid.uuid4().hex}.npy" for _ in arrays]
    try:
        for path in paths:
            np.save(path, arrays.pop(0))
            context.addFile(str(path))
        yield [path.name for path in paths]
    finally:
        for path in paths:
            for copy in (path, Path(SparkFiles.get(path.name))):
                _replace_with_empty(copy)


def _replace_with_empty(file: Path) -> None:
    """By a rename: a worker that has the file mapped would be killed by SIGBUS if it were truncated."""
    empty = file.with_suffix(".empty")
    empty.touch()
    empty.replace(file)


def received(names: list[str]) -> list[NDArray[Any]]:
    """On an executor: the arrays that were `shipped`."""
    return [np.asarray(np.load(SparkFiles.get(name), mmap_mode="r")) for name in names]
