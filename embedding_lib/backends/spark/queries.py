"""Queries on Spark SQL. A `Table` is a DataFrame."""

import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import count
from typing import Any, cast

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession

from embedding_lib.backends.protocol import Analytics, Queries, Table
from embedding_lib.backends.spark.frames import read_frame, stored_frame, table_frame, write_frame
from embedding_lib.backends.spark.interrupts import interruptible
from embedding_lib.backends.spark.jars import require_graphframes
from embedding_lib.backends.spark.numbering import write_numbered
from embedding_lib.store.locations import Location


@contextmanager
def open_queries(spark: SparkSession, scratch: Location) -> Iterator[Queries]:
    """Afterwards the session and `scratch` hold nothing of these queries."""
    folder = scratch / f"queries-{uuid.uuid4().hex}"
    with ExitStack() as cleanup:
        cleanup.callback(folder.remove)
        with interruptible(spark):
            yield SparkQueries(spark, folder, cleanup)


class SparkQueries:
    def __init__(self, spark: SparkSession, folder: Location, cleanup: ExitStack) -> None:
        self._spark = spark
        self._folders = (folder / f"table-{number}" for number in count())
        self._cleanup = cleanup
        self._analytics: Analytics | None = None

    def read(self, folder: Location, schema: pa.Schema) -> Table:
        return Table(read_frame(self._spark, folder, schema))

    def from_arrow(self, table: pa.Table) -> Table:
        return Table(table_frame(self._spark, table, next(self._folders)))

    def sql(self, text: str, **tables: Table) -> Table:
        if not tables:
            return Table(self._spark.sql(text.format()))  # Spark undoes doubled braces only when it is given tables
        return Table(self._spark.sql(text, **cast(dict[str, Any], tables)))

    def cache(self, table: Table) -> Table:
        """In files, because `spark.sql` unpersists the frames that it is given. They outlive an executor, too."""
        return Table(stored_frame(cast(DataFrame, table), next(self._folders)))

    def collect(self, table: Table) -> list[tuple[Any, ...]]:
        return [tuple(row) for row in cast(DataFrame, table).collect()]

    def write(self, table: Table, folder: Location) -> int:
        return write_frame(cast(DataFrame, table), folder)

    def write_numbered(self, mentions: Table, folder: Location) -> int:
        return write_numbered(cast(DataFrame, mentions), folder)

    def analytics(self) -> Analytics:
        from embedding_lib.backends.spark.analytics import open_analytics

        if self._analytics is None:
            require_graphframes(self._spark)
            self._analytics = self._cleanup.enter_context(open_analytics(self._spark, next(self._folders)))
        return self._analytics
