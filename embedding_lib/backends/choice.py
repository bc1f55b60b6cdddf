"""Which backend runs a command. Choosing imports neither pyspark nor DuckDB."""

import sys
from typing import TYPE_CHECKING

from embedding_lib.backends.embedded.backend import EmbeddedBackend
from embedding_lib.backends.protocol import Backend
from embedding_lib.backends.spark.submission import is_submitted, is_yarn_driver
from embedding_lib.messages.errors import SettingsError
from embedding_lib.settings.schema import Settings
from embedding_lib.settings.sections import SparkSettings
from embedding_lib.store.locations import Location

if TYPE_CHECKING:
    from pyspark.sql import SparkSession


def open_backend(
    settings: Settings,
    output: Location,
    *,
    spark: "SparkSession | None" = None,
    source: object = None,
    analytics: bool = False,
) -> Backend:
    """The backend that `settings.backend` names or implies, to use in a `with` block. Nothing starts yet.

    `spark` is the caller's session and `source` is INPUT. With `analytics`, a JVM that we start gets GraphFrames.
    """
    if choose_backend(settings, spark=spark, source=source) == "embedded":
        return EmbeddedBackend()
    from embedding_lib.backends.spark.backend import SparkBackend

    return SparkBackend(settings.spark, output, spark, analytics=analytics)


def choose_backend(settings: Settings, *, spark: "SparkSession | None" = None, source: object = None) -> str:
    """Either "embedded" or "spark"."""
    if settings.backend == "embedded":
        _check_embedded(source)
    if settings.backend != "auto":
        return settings.backend
    has_spark = spark is not None or is_submitted() or _is_session_running()
    reads_spark = is_spark_input(source) or (source is not None and settings.input.format == "table")
    asks_for_spark = settings.spark != SparkSettings() or settings.train.engine == "spark" or reads_spark
    return "spark" if has_spark or asks_for_spark else "embedded"


def is_spark_input(source: object) -> bool:
    """Whether it is a Spark DataFrame, a GraphFrame, or "table:NAME"."""
    if isinstance(source, str):
        return source.startswith("table:")
    packages = {kind.__module__.partition(".")[0] for kind in type(source).__mro__}
    return not packages.isdisjoint({"pyspark", "graphframes"})


def _is_session_running() -> bool:
    context = getattr(sys.modules.get("pyspark"), "SparkContext", None)
    return context is not None and context._active_spark_context is not None


def _check_embedded(source: object) -> None:
    if is_spark_input(source):
        raise SettingsError(
            "backend=embedded cannot read a Spark DataFrame, a GraphFrame or a catalog table. "
            "Leave backend at auto, or write the edges to Parquet first."
        )
    if is_yarn_driver():
        raise SettingsError(
            "backend=embedded cannot run in YARN's cluster mode, which fails an application that does not start Spark. "
            "Leave backend at auto, or use --deploy-mode client."
        )
