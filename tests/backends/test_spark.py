"""What walkvec reads from, and leaves alone in, the Spark that it runs on."""

import sys

import numpy as np
import pyarrow as pa
import pytest

from embedding_lib.backends.spark import connectors, jars
from embedding_lib.backends.spark.backend import SparkBackend
from embedding_lib.settings.sections import SparkSettings
from embedding_lib.store.locations import Location
from tests.support import command

START_SPARK = """
import sys
from embedding_lib.backends.spark.backend import SparkBackend
from embedding_lib.messages.errors import SetupError
from embedding_lib.settings.sections import SparkSettings
try:
    SparkBackend(SparkSettings(memory=sys.argv[1])).spark
except SetupError as error:
    print(error)
"""


def why_no_spark(memory, **environment):
    return command("-c", START_SPARK, memory, program=[sys.executable], **environment).stdout


def test_missing_java_points_to_the_embedded_backend(tmp_path):
    message = why_no_spark("1g", JAVA_HOME=str(tmp_path))
    assert "holds no Java" in message and "backend=embedded" in message


def test_a_jvm_that_cannot_get_its_memory_is_not_blamed_on_its_version(java):
    message = why_no_spark("900000g")
    assert "could not get its memory" in message and "spark.memory" in message
    assert "Java 17" not in message


def test_a_jvm_with_a_bad_option_names_it(java):
    message = why_no_spark("1g", PYSPARK_SUBMIT_ARGS="--driver-java-options -javaagent:missing.jar pyspark-shell")
    assert "missing.jar" in message and "Java 17" not in message


def test_a_shared_array_stays_readable_for_a_worker_that_has_it_mapped(spark):
    with SparkBackend(SparkSettings(), session=spark).share([np.arange(100)]) as shared:
        (mapped,) = shared()
    assert mapped.tolist() == list(range(100))
    with pytest.raises(EOFError):  # its space is given back
        shared()


def test_queries_leave_nothing_in_a_borrowed_session(spark, tmp_path):
    folder = Location.at(tmp_path)
    cached = set(spark.sparkContext._jsc.getPersistentRDDs())
    views = spark.sql("SHOW VIEWS").collect()
    with SparkBackend(SparkSettings(), folder, spark) as backend, backend.queries(folder / "scratch") as queries:
        ids = queries.cache(queries.sql("SELECT id FROM {ids}", ids=queries.from_arrow(pa.table({"id": ["a"]}))))
        assert queries.write_numbered(ids, folder / "nodes") == 1
    assert spark.sql("SHOW VIEWS").collect() == views
    assert set(spark.sparkContext._jsc.getPersistentRDDs()) == cached
    assert not (folder / "scratch").files()
    assert spark.range(3).count() == 3


def test_a_driver_in_a_container_trains_within_what_was_asked_for_it(java, tmp_path):
    (tmp_path / "room.py").write_text(
        "from embedding_lib.backends.spark.jvm import driver_resources\nprint(*driver_resources())"
    )
    asked = ["kubernetes.submitInDriver=true", "driver.cores=1", "driver.memory=1g", "driver.memoryOverhead=1024"]
    result = command(*(f"--conf=spark.{conf}" for conf in asked), tmp_path / "room.py", program=["spark-submit"])
    cores, memory = map(int, result.stdout.split()[-2:])
    assert cores == 1 and 1 << 30 < memory < (2 << 30) - (50 << 20)  # less what the JVM holds


@pytest.mark.parametrize(
    ("defaults", "packages"),
    [
        ("", "{}"),
        ("# spark.jars.packages hadoop-aws\nspark.jars.packages  their:own:1", "their:own:1,{}"),
        ("spark.jars.packages=org.apache.hadoop:hadoop-aws:9", None),
        ("spark.hadoop.fs.s3.impl platform.FileSystem", None),
    ],
)
def test_hadoop_aws_is_added_only_where_the_platform_has_no_connector(spark, tmp_path, monkeypatch, defaults, packages):
    (tmp_path / "spark-defaults.conf").write_text(defaults)
    monkeypatch.setenv("SPARK_CONF_DIR", str(tmp_path))
    matching = f"org.apache.hadoop:hadoop-aws:{spark._jvm.org.apache.hadoop.util.VersionInfo.getVersion()}"
    conf = jars.launch_conf(SparkSettings(), graphframes=False, s3=True)
    assert conf.get("spark.jars.packages") == (packages and packages.format(matching))


def test_a_platforms_own_s3_connector_is_used_and_left_alone(spark):
    hadoop, folder = spark._jsc.hadoopConfiguration(), Location.at("s3a://bucket/out")
    assert connectors.hadoop_url(spark, folder) == "s3a://bucket/out"
    hadoop.set("fs.s3.impl", "org.apache.hadoop.fs.LocalFileSystem")
    try:
        size = hadoop.size()
        connectors.connect(spark, folder)
        assert (connectors.hadoop_url(spark, folder), hadoop.size()) == ("s3://bucket/out", size)
    finally:
        hadoop.unset("fs.s3.impl")
