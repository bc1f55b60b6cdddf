"""A DataFrame, a GraphFrame or a table of Spark's catalog as input."""

from collections.abc import Callable, Sequence
from typing import Any

from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from embedding_lib.backends.spark.frames import write_frame
from embedding_lib.backends.spark.session import Cluster
from embedding_lib.ingest.edge_lists import ingest_nodes, ingest_pieces, node_columns, plan_edge_list
from embedding_lib.ingest.tabular.columns import Column, edge_columns, find_columns
from embedding_lib.ingest.tabular.reader import data_files
from embedding_lib.messages.errors import InputError
from embedding_lib.settings.schema import Settings
from embedding_lib.settings.sections import InputSettings, NodeSettings
from embedding_lib.store.locations import Location
from embedding_lib.store.manifests import SCRATCH, Counts


def open_frames(given: Any, settings: Settings, cluster: Cluster) -> tuple[Any, Callable[[Location], Counts]]:
    """What the fingerprint counts, and a function that ingests the frames.

    They are written out and then read like any Parquet input, so that the same checks apply.
    """
    name, edges, vertices = _frames(given, cluster)
    edges = _select(name, edges, edge_columns(settings.input))
    nodes = None if vertices is None or settings.input.nodes else _select(name, vertices, node_columns(settings.nodes))

    def read(folder: Location) -> Counts:
        copy, standard = folder / SCRATCH / "edges", InputSettings(cost=settings.input.cost and "cost")
        write_frame(edges, copy)
        try:
            counts = ingest_pieces(cluster.spark, plan_edge_list(data_files(copy.files()), standard), folder)
        except InputError as error:
            raise InputError(f"{name}: {str(error).removeprefix(copy.url).partition(': ')[2]}") from None
        if nodes is not None and write_frame(nodes, folder / SCRATCH / "nodes"):
            counts["listed_nodes"] = ingest_nodes((folder / SCRATCH / "nodes").url, NodeSettings(), folder)
        return counts

    return [_digest(frame) for frame in (edges, nodes) if frame is not None], read


def _frames(given: Any, cluster: Cluster) -> tuple[str, DataFrame, DataFrame | None]:
    spark = cluster.spark
    if isinstance(given, str):
        try:
            return given, spark.table(given.removeprefix("table:")), None
        except AnalysisException:
            raise InputError(f'Spark\'s catalog has no table "{given.removeprefix("table:")}".') from None
    if isinstance(given, DataFrame):
        return "The DataFrame", given, None
    if isinstance(getattr(given, "vertices", None), DataFrame):
        return "The GraphFrame", given.edges, given.vertices
    raise InputError(f"INPUT must be a path, a Spark DataFrame or a GraphFrame, not a {type(given).__name__}.")


def _select(name: str, frame: DataFrame, columns: Sequence[Column]) -> DataFrame:
    positions = find_columns(name, columns, frame.columns, len(frame.columns))
    numbered = frame.toDF(*(f"c{at}" for at in range(len(frame.columns))))  # names may hold dots or backticks
    return numbered.select(*(F.col(f"c{at}").alias(role) for role, at in positions.items()))


def _digest(frame: DataFrame) -> list[str]:
    """The same for the same rows, in any order and any partitioning."""
    row = F.xxhash64(F.to_json(F.struct(*frame.columns))).cast("decimal(38,0)")
    return [frame.schema.simpleString(), *map(str, frame.agg(F.count("*"), F.sum(row)).collect()[0])]
