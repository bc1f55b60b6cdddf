"""The JARs that only some jobs need: GraphFrames and hadoop-aws, each to fit this Spark."""

import os
import re
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING

from embedding_lib.messages.errors import SetupError
from embedding_lib.settings.sections import SparkSettings

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

_NEWEST_SPARK = (4, 1)  # that GraphFrames is built for
_CLASSES = ("org.graphframes.GraphFramePythonAPI", "org.apache.spark.graphframes.graphx.Graph")


def _spark_home() -> Path:
    from pyspark.find_spark_home import _find_spark_home

    return Path(_find_spark_home())


def _spark_defaults() -> dict[str, str]:
    file = Path(os.environ.get("SPARK_CONF_DIR") or _spark_home() / "conf", "spark-defaults.conf")
    return dict(
        re.findall(r"^\s*(spark[^\s=:]+)[ \t=:]+(.*\S)", file.read_text() if file.exists() else "", re.MULTILINE)
    )


def is_configured(*words: str) -> bool:
    """Whether the user's own Spark configuration mentions any of these words. What we pass would override it."""
    given = f"{os.environ.get('PYSPARK_SUBMIT_ARGS', '')} {_spark_defaults()}"
    return any(word in given for word in words)


def _is_provided(name: str) -> bool:
    return is_configured(name) or any(_spark_home().glob(f"jars/*{name}*"))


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


def hadoop_package(module: str) -> str | None:
    """It must be of the very version of Spark's Hadoop. None if this Spark takes Hadoop from the platform."""
    versions = [jar.stem.removeprefix("hadoop-client-api-") for jar in _spark_home().glob("jars/hadoop-client-api-*")]
    return f"org.apache.hadoop:{module}:{versions[0]}" if versions else None


def graphframes_advice() -> str:
    return (
        f"Pass `--packages {graphframes_package()}` to spark-submit or to your session, "
        "or name the graphframes and graphframes-graphx JARs in spark.graphframes_jar."
    )


def connector_advice(scheme: str) -> str:
    module = {"s3a": "hadoop-aws", "abfs": "hadoop-azure", "abfss": "hadoop-azure"}.get(scheme)
    if package := module and hadoop_package(module):
        return f"Pass `--packages {package}` to spark-submit or to your session."
    return "Put the store's Hadoop connector on Spark's classpath."


def launch_conf(settings: SparkSettings, *, graphframes: bool, s3: bool) -> dict[str, str]:
    """The JARs that a JVM which we start lacks, added to those that the user has configured."""
    files, packages = [], []
    if graphframes and settings.graphframes_jar:
        files = settings.graphframes_jar.split(",")
        if missing := [jar for jar in files if "://" not in jar and not Path(jar).is_file()]:
            raise SetupError(f"spark.graphframes_jar names {missing[0]}, which does not exist.")
    elif graphframes and not _is_provided("graphframes"):
        packages.append(graphframes_package())
    if s3 and not _is_provided("hadoop-aws") and not is_configured("fs.s3.impl"):
        packages += filter(None, [hadoop_package("hadoop-aws")])
    wanted = {"spark.jars": files, "spark.jars.packages": packages}
    return {key: ",".join(filter(None, [_spark_defaults().get(key), *ours])) for key, ours in wanted.items() if ours}


def has_classes(spark: "SparkSession", *names: str) -> bool:
    from py4j.protocol import Py4JJavaError

    assert spark._jvm is not None
    loader = spark._jvm.Thread.currentThread().getContextClassLoader()
    try:
        for name in names:
            loader.loadClass(name)
    except Py4JJavaError:
        return False
    return True


def require_graphframes(spark: "SparkSession") -> None:
    if not has_classes(spark, *_CLASSES):
        raise SetupError(f"GraphFrames is not on Spark's classpath. {graphframes_advice()}")
