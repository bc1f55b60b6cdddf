"""The Spark session: borrowed from the caller, handed over by spark-submit, or started here."""

import os
import sys
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from typing import TYPE_CHECKING, Any

from embedding_lib.backends.machine import Resources, available_cores, total_memory
from embedding_lib.backends.spark import connectors, jars
from embedding_lib.backends.spark.interrupts import sigint_restored
from embedding_lib.backends.spark.jvm import container_bytes, launch_jvm, size_setting
from embedding_lib.backends.spark.submission import is_submitted, is_yarn_driver
from embedding_lib.messages.errors import SetupError
from embedding_lib.messages.failures import explain
from embedding_lib.settings.sections import SparkSettings
from embedding_lib.store.locations import Location

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

_PYTHON_MEMORY = "spark.executor.pyspark.memory"
# Defaults for one machine. Anything that the user has configured wins.
_LOCAL_DEFAULTS = {
    "spark.ui.enabled": "false",
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
}


class Cluster:
    """Starts Spark when it is first needed, so that a run which reuses its stages never does.

    `output` is the folder that Spark will read and write.
    """

    def __init__(
        self,
        settings: SparkSettings,
        session: "SparkSession | None" = None,
        *,
        graphframes: bool = False,
        output: Location | None = None,
    ):
        self._settings, self._session, self._graphframes, self._output = settings, session, graphframes, output
        self._checked = False
        self._unseen: list[Location] = []
        self._undo = ExitStack()

    def __enter__(self) -> "Cluster":
        if is_yarn_driver():
            self.check()
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        failure = explain(error)
        self.stop()
        if failure:
            raise failure from error

    @property
    def spark(self) -> "SparkSession":
        if self._session is None:
            self._session = self._start()
        if not self._checked:
            if ".connect." in type(self._session).__module__:
                raise SetupError("walkvec needs a SparkContext, and Spark Connect has none. Use spark-submit.")
            if self._graphframes:
                jars.require_graphframes(self._session)
            if self._output and not self._output.is_local:
                connectors.connect(self._session, self._output)
            self._checked = True
        if self._unseen:
            self._reach(self._session, *self._unseen)
            self._unseen = []
        return self._session

    @property
    def is_idle(self) -> bool:
        """Whether using Spark would mean starting it, on this machine alone."""
        from pyspark import SparkContext

        running = self._session is not None or SparkContext._active_spark_context is not None or is_submitted()
        if running or (self._settings.master is None and jars.is_configured("spark.master", "--master")):
            return False
        return is_local_master(self._settings.master or "local")

    def check(self) -> None:
        """Start now, so that a missing Java or JAR is found before any work."""
        _ = self.spark

    def expect(self, marker: Location, inputs: Sequence[Location] = ()) -> None:
        """Before Spark is next used, check that it sees these inputs, and `marker`: a new file in OUTPUT."""
        self._unseen = [marker, *inputs]

    def stop(self) -> None:
        """Give back the executors and the JVM's memory. A borrowed session keeps running."""
        self._undo.close()

    def _reach(self, spark: "SparkSession", marker: Location, *inputs: Location) -> None:
        from embedding_lib.backends.spark.visibility import check_visible

        context = spark.sparkContext
        executors = not is_local_master(str(context.master))
        if executors and (s3 := [file for file in (marker, *inputs) if file.scheme == "s3"]):
            # This reaches the Python workers with their tasks, and is no part of the session's settings.
            self._undo.callback(setattr, context, "environment", context.environment)
            ours = connectors.S3Settings.of(s3[0]).environment
            if "AWS_ACCESS_KEY_ID" in context.environment:
                ours.pop("AWS_SESSION_TOKEN", None)
            context.environment = ours | context.environment
        check_visible(spark, marker, list(inputs), executors=executors)

    def _start(self) -> "SparkSession":
        from pyspark import SparkConf, SparkContext
        from pyspark.sql import SparkSession

        if "SPARK_REMOTE" in os.environ or SparkContext._active_spark_context is not None:
            return SparkSession.builder.getOrCreate()
        gateway = None
        if not is_submitted() and SparkContext._gateway is None:
            s3 = self._output is not None and self._output.scheme == "s3"
            gateway = launch_jvm(self._settings, jars.launch_conf(self._settings, graphframes=self._graphframes, s3=s3))
            self._undo.callback(_close_gateway, gateway)
        SparkContext._ensure_initialized(gateway=gateway)
        conf = SparkConf()
        if self._settings.master and gateway is not None:
            conf.setMaster(self._settings.master)
        defaults = {"spark.master": "local[*]", "spark.ui.showConsoleProgress": "false", "spark.log.level": "ERROR"}
        local = is_local_master(conf.get("spark.master") or "local")
        for key, value in (defaults | (_LOCAL_DEFAULTS if local else {})).items():
            conf.setIfMissing(key, value)
        if conf.get("spark.app.name") == "pyspark-shell":
            conf.setAppName("walkvec")
        if local:
            conf.setIfMissing("spark.sql.shuffle.partitions", str(2 * available_cores()))
            os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
        with sigint_restored():
            session = SparkSession.builder.config(conf=conf).getOrCreate()
        self._undo.callback(self._stop_session, session)
        return session

    def _stop_session(self, session: "SparkSession") -> None:
        self._session, self._checked = None, False
        with suppress(Exception):  # its JVM may have died, which is the failure to report
            session.stop()


def executor_resources(spark: "SparkSession") -> Resources:
    """The tasks that an executor runs at once, and the memory that its Python workers have between them."""
    context = spark.sparkContext
    conf, master = context._conf, str(context.master)
    if is_local_master(master):
        return Resources(context.defaultParallelism, total_memory() - container_bytes(conf, "driver")[0])
    heap, overhead = container_bytes(conf, "executor")
    if not master.startswith("spark:"):
        return Resources(int(conf.get("spark.executor.cores", "1")), size_setting(conf, _PYTHON_MEMORY, 0) or overhead)
    # A standalone executor has no container, and by default takes all of a machine's cores.
    cores = int(conf.get("spark.executor.cores", "0")) or context.parallelize([0], 1).map(_cores).first()
    return Resources(cores, size_setting(conf, _PYTHON_MEMORY, 0) or max(heap, overhead))


def _cores(_: int) -> int:
    return available_cores()


def is_local_master(master: str) -> bool:
    return master == "local" or master.startswith("local[")


def _close_gateway(gateway: Any) -> None:
    from pyspark import SparkContext

    gateway.shutdown()
    gateway.proc.stdin.close()  # the JVM exits when its input ends
    gateway.proc.wait()
    SparkContext._gateway = SparkContext._jvm = None
