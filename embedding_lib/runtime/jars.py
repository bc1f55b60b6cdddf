"""Finding the GraphFrames JAR that fits this Spark."""

import os
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING

from embedding_lib.runtime.errors import SetupError
from embedding_lib.runtime.settings import SparkSettings

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

_NEWEST_SPARK = (4, 1)  # that GraphFrames is built for
_CLASSES = ("org.graphframes.GraphFramePythonAPI", "org.apache.spark.graphframes.graphx.Graph")


def _spark_home() -> Path:
    from pyspark.find_spark_home import _find_spark_home

    return Path(_find_spark_home())


def is_configured(*words: str) -> bool:
    """Whether the user's own Spark configuration mentions any of these words. What we pass would override it."""
    defaults = Path(os.environ.get("SPARK_CONF_DIR") or _spark_home() / "conf", "spark-defaults.conf")
    lines = defaults.read_text().splitlines() if defaults.exists() else []
    given = [os.environ.get("PYSPARK_SUBMIT_ARGS", ""), *(line for line in lines if not line.startswith("#"))]
    return any(word in text for word in words for text in given)


def graphframes_package() -> str:
    """Maven coordinates for this Spark, its Scala and the installed graphframes-py."""
    from pyspark import __version__

    major, minor = (int(part) for part in __version__.split(".")[:2])
    if (major, minor) > _NEWEST_SPARK:
        raise SetupError(
            f"This needs GraphFrames, which supports Spark {_NEWEST_SPARK[0]}.{_NEWEST_SPARK[1]}, not {__version__}. "
            "Use an older Spark, or name a JAR built for this one in spark.graphframes_jar."
        )
    scala = "2.12" if major == 3 and not any(_spark_home().glob("jars/scala-library-2.13*")) else "2.13"
    return f"io.graphframes:graphframes-spark{major}_{scala}:{metadata.version('graphframes-py')}"


def graphframes_advice() -> str:
    return (
        f"Pass `--packages {graphframes_package()}` to spark-submit or to your session, "
        "or name the graphframes and graphframes-graphx JARs in spark.graphframes_jar."
    )


def graphframes_conf(settings: SparkSettings) -> dict[str, str]:
    """What a JVM that we start needs in order to have GraphFrames."""
    if settings.graphframes_jar:
        for jar in settings.graphframes_jar.split(","):
            if "://" not in jar and not Path(jar).is_file():
                raise SetupError(f"spark.graphframes_jar names {jar}, which does not exist.")
        return {"spark.jars": settings.graphframes_jar}
    if is_configured("graphframes") or any(_spark_home().glob("jars/*graphframes*")):
        return {}
    return {"spark.jars.packages": graphframes_package()}


def require_graphframes(spark: "SparkSession") -> None:
    from py4j.protocol import Py4JJavaError

    assert spark._jvm is not None
    loader = spark._jvm.Thread.currentThread().getContextClassLoader()
    try:
        for name in _CLASSES:
            loader.loadClass(name)
    except Py4JJavaError:
        raise SetupError(f"GraphFrames is not on Spark's classpath. {graphframes_advice()}") from None
