"""The Spark session: borrowed from the caller, handed over by spark-submit, or started here."""

import os
import shutil
import sys
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Any

from embedding_lib.runtime import jars
from embedding_lib.runtime.errors import SetupError
from embedding_lib.runtime.machine import available_cores, total_memory
from embedding_lib.runtime.settings import SparkSettings

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

# Defaults for one machine. Anything that the user has configured wins.
_LOCAL_DEFAULTS = {
    "spark.ui.enabled": "false",
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
}


class Cluster:
    """Starts Spark when it is first needed, so that a run which reuses its stages never does."""

    def __init__(self, settings: SparkSettings, session: "SparkSession | None" = None, *, graphframes: bool = False):
        self._settings = settings
        self._graphframes = graphframes
        self._session = session
        self._checked = self._owns_session = False
        self._gateway: Any = None

    def __enter__(self) -> "Cluster":
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    @property
    def spark(self) -> "SparkSession":
        if self._session is None:
            self._session = self._start()
        if not self._checked:
            if ".connect." in type(self._session).__module__:
                raise SetupError("walkvec needs a SparkContext, and Spark Connect has none. Use spark-submit.")
            if self._graphframes:
                jars.require_graphframes(self._session)
            self._checked = True
        return self._session

    def check(self) -> None:
        """Start now, so that a missing Java or JAR is found before any work."""
        _ = self.spark

    def stop(self) -> None:
        """Give back the executors and the JVM's memory. A borrowed session keeps running."""
        from_here, self._owns_session = self._owns_session, False
        if from_here and self._session is not None:
            self._session.stop()
            self._session = None
        if self._gateway is not None:
            from pyspark import SparkContext

            self._gateway.shutdown()
            self._gateway.proc.stdin.close()  # the JVM exits when its input ends
            self._gateway.proc.wait()
            self._gateway = SparkContext._gateway = SparkContext._jvm = None

    def _start(self) -> "SparkSession":
        from pyspark import SparkConf, SparkContext
        from pyspark.sql import SparkSession

        if "SPARK_REMOTE" in os.environ or SparkContext._active_spark_context is not None:
            return SparkSession.builder.getOrCreate()
        if "PYSPARK_GATEWAY_PORT" not in os.environ and SparkContext._gateway is None:
            self._gateway = self._launch_jvm()
        SparkContext._ensure_initialized(gateway=self._gateway)
        conf = SparkConf()
        if self._settings.master and self._gateway is not None:
            conf.setMaster(self._settings.master)
        defaults = {"spark.master": "local[*]", "spark.ui.showConsoleProgress": "false", "spark.log.level": "ERROR"}
        local = is_local_master(conf.get("spark.master") or "local")
        for key, value in (defaults | (_LOCAL_DEFAULTS if local else {})).items():
            conf.setIfMissing(key, value)
        if self._gateway is not None:
            conf.setAppName("walkvec")
        if local:
            conf.setIfMissing("spark.sql.shuffle.partitions", str(2 * available_cores()))
            os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
        self._owns_session = True
        return SparkSession.builder.config(conf=conf).getOrCreate()

    def _launch_jvm(self) -> Any:
        """Start the JVM with a heap that fits the machine, and its chatter kept off the terminal."""
        from pyspark import SparkConf
        from pyspark.java_gateway import launch_gateway

        home = os.environ.get("JAVA_HOME")
        if not shutil.which(str(Path(home, "bin", "java")) if home else "java"):
            where = f"JAVA_HOME ({home}) holds no Java" if home else "Java was not found"
            raise SetupError(f"{where}. Spark needs Java 17: install it, or point JAVA_HOME at it.")
        conf = SparkConf(loadDefaults=False)
        if self._settings.memory or not jars.is_configured("spark.driver.memory", "--driver-memory"):
            conf.set("spark.driver.memory", self._settings.memory or f"{max(1024, total_memory() // 3 >> 20)}m")
        if not jars.is_configured("spark.driver.defaultJavaOptions"):
            conf.set("spark.driver.defaultJavaOptions", "-XX:+UseParallelGC")
        conf.set("spark.ui.showConsoleProgress", "false")
        wanted = jars.graphframes_conf(self._settings) if self._graphframes else {}
        conf.setAll(list(wanted.items()))
        with tempfile.TemporaryFile("w+", errors="replace") as chatter:
            try:
                return launch_gateway(conf, {"stdout": chatter, "stderr": chatter})
            except RuntimeError:
                chatter.seek(0)
                raise SetupError(_why_no_jvm(chatter.read(), wanted)) from None


def is_local_master(master: str) -> bool:
    return master == "local" or master.startswith("local[")


def _why_no_jvm(chatter: str, graphframes_conf: dict[str, str]) -> str:
    if "unresolved dependency" in chatter and graphframes_conf:
        return f"Could not download the GraphFrames JAR. {jars.graphframes_advice()}"
    lines = [line.strip() for line in chatter.splitlines() if line.strip() and not line.startswith("\t")]
    return f"Spark did not start (it needs Java 17 or 21): {' '.join(lines[-2:])}"
