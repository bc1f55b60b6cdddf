"""What walkvec reads from, and leaves alone in, the machine and the Spark that it runs on."""

import sys

import pytest

from embedding_lib.backends import machine
from embedding_lib.backends.spark import connectors, jars
from embedding_lib.messages.errors import InputError, SetupError
from embedding_lib.settings.schema import Settings
from embedding_lib.settings.sections import SparkSettings
from embedding_lib.store.locations import Location
from tests.support import command


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        ("0::/", {"memory.max": "1048576", "cpu.max": "50000 100000"}),
        ("0::/yarn/c1", {"yarn/memory.max": "1048576", "yarn/c1/memory.max": "max", "yarn/c1/cpu.max": "1 2"}),
        (
            "4:memory:/c1\n2:cpu,cpuacct:/c1",
            {
                "memory/c1/memory.limit_in_bytes": "1048576",
                "cpu,cpuacct/c1/cpu.cfs_quota_us": "100",
                "cpu,cpuacct/c1/cpu.cfs_period_us": "100",
                "cpu,cpuacct/cpu.cfs_quota_us": "-1",
                "cpu,cpuacct/cpu.cfs_period_us": "100",
            },
        ),
    ],
)
def test_a_containers_limits_are_respected(tmp_path, monkeypatch, membership, files):
    for name, content in {"membership": membership, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content)
    monkeypatch.setattr(machine, "_CGROUPS", tmp_path)
    monkeypatch.setattr(machine, "_MEMBERSHIP", tmp_path / "membership")
    assert machine.machine_resources() == (1, 1 << 20)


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


@pytest.mark.parametrize(("url", "driver", "extra"), [("gs://b/o", "gcsfs", "gcs"), ("abfs://b/o", "adlfs", "azure")])
def test_a_missing_driver_names_its_extra(monkeypatch, url, driver, extra):
    monkeypatch.setitem(sys.modules, driver, None)
    with pytest.raises(SetupError, match=f"extra `{extra}`"):
        _ = Location.at(url).fs


@pytest.mark.parametrize(
    "url", ["s3://key:hu/sh@b/o", "https://h/e.csv?X-Amz-Signature=hush", "abfs://c/o?sv=1&sig=hush"]
)
def test_a_url_with_a_secret_is_refused_without_being_shown(url):
    for use in (Location.at, lambda url: Settings().changed({"spark.graphframes_jar": url})):
        with pytest.raises(InputError) as caught:
            use(url)
        assert "hu" not in str(caught.value)


@pytest.mark.parametrize("url", ["abfss://files@account.example/out", "hdfs://name:8020/user/a@b/out"])
def test_an_at_sign_alone_is_no_secret(url):
    assert Location.at(url).url == url
