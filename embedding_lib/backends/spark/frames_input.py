"""Spark's half of reading an INPUT that is a DataFrame, a GraphFrame or a table of the catalog."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from embedding_lib.backends.protocol import Backend
from embedding_lib.backends.spark.backend import SparkBackend
from embedding_lib.backends.spark.frames import write_frame
from embedding_lib.messages.errors import InputError
from embedding_lib.store.locations import Location


@dataclass(frozen=True)
class InputFrame:
    """The little that ingest asks of a DataFrame."""

    _frame: DataFrame

    @property
    def columns(self) -> list[str]:
        return self._frame.columns

    def select(self, positions: dict[str, int]) -> "InputFrame":
        """The columns at these positions, under new names."""
        numbered = self._frame.toDF(*(f"c{at}" for at in range(len(self.columns))))  # names may hold dots or backticks
        return InputFrame(numbered.select(*(F.col(f"c{at}").alias(name) for name, at in positions.items())))

    def digest(self) -> list[str]:
        """The same for the same rows, in any order and any partitioning."""
        row = F.xxhash64(F.to_json(F.struct(*self.columns))).cast("decimal(38,0)")
        totals = self._frame.agg(F.count("*"), F.sum(row)).collect()[0]
        return [self._frame.schema.simpleString(), *map(str, totals)]

    def write(self, folder: Location) -> int:
        return write_frame(self._frame, folder)


class InputFrames(NamedTuple):
    name: str  # for messages
    edges: InputFrame
    vertices: InputFrame | None = None


def find_frames(given: Any, backend: Backend) -> InputFrames:
    assert isinstance(backend, SparkBackend)
    spark = backend.spark
    if isinstance(given, str):
        table = given.removeprefix("table:")
        try:
            return InputFrames(given, InputFrame(spark.table(table)))
        except AnalysisException:
            raise InputError(f'Spark\'s catalog has no table "{table}".') from None
    if isinstance(given, DataFrame):
        return InputFrames("The DataFrame", InputFrame(given))
    if isinstance(getattr(given, "vertices", None), DataFrame):
        return InputFrames("The GraphFrame", InputFrame(given.edges), InputFrame(given.vertices))
    raise InputError(f"A {type(given).__name__} cannot be INPUT. Give a DataFrame of edges, or a GraphFrame.")
