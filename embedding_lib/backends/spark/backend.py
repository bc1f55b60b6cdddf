"""The Spark backend."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

from embedding_lib.backends.machine import Resources
from embedding_lib.backends.protocol import Queries, Result, SharedArrays, Work
from embedding_lib.backends.spark import jars
from embedding_lib.backends.spark.jvm import driver_resources
from embedding_lib.backends.spark.session import Cluster, executor_resources, is_local_master
from embedding_lib.settings.sections import SparkSettings
from embedding_lib.store.locations import Location

if TYPE_CHECKING:
    from pyspark.sql import SparkSession


class SparkBackend:
    """A `Backend` on a borrowed `session`, or else on one that it starts when it is first used."""

    name = "spark"

    def __init__(
        self,
        settings: SparkSettings,
        output: Location | None = None,
        session: "SparkSession | None" = None,
        *,
        analytics: bool = False,
    ) -> None:
        self._cluster = Cluster(settings, session, graphframes=analytics, output=output)

    def __enter__(self) -> "SparkBackend":
        self._cluster.__enter__()
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        self._cluster.__exit__(kind, error, trace)

    @property
    def spark(self) -> "SparkSession":
        """The session, for reading an INPUT that is a DataFrame or a table of the catalog."""
        return self._cluster.spark

    @property
    def is_distributed(self) -> bool:
        return not self._cluster.is_idle and not is_local_master(str(self.spark.sparkContext.master))

    def run_tasks(self, activity: str, function: Callable[[Work], Result], work: Sequence[Work]) -> list[Result]:
        from embedding_lib.backends.spark.frames import run_tasks

        return run_tasks(self.spark, activity, function, work)

    @contextmanager
    def share(self, arrays: list[NDArray[Any]]) -> Iterator[SharedArrays]:
        from embedding_lib.backends.spark.frames import received, shipped

        with shipped(self.spark, arrays) as names:
            yield partial(received, names)

    @contextmanager
    def queries(self, scratch: Location) -> Iterator[Queries]:
        from embedding_lib.backends.spark.queries import open_queries

        with open_queries(self.spark, scratch) as queries:
            yield queries

    def executor_resources(self) -> Resources:
        return executor_resources(self.spark)

    def driver_resources(self) -> Resources:
        return driver_resources()

    def check_analytics(self) -> None:
        jars.require_graphframes(self.spark)

    def expect(self, marker: Location, inputs: Sequence[Location] = ()) -> None:
        self._cluster.expect(marker, inputs)

    def release(self) -> None:
        self._cluster.stop()
