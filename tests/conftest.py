import os
import shutil
import tarfile
from importlib.util import find_spec
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from embedding_lib.backends.spark.session import Cluster
from embedding_lib.settings.sections import SparkSettings

os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=60, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

SHARED = Path(__file__).parents[2] / "shared" / "data"


def unavailable(reason):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        unavailable("needs the real data in ../shared/data")
    return SHARED


@pytest.fixture(scope="session")
def neural():
    if not find_spec("torch") or not find_spec("torch_geometric"):
        unavailable("needs the extra `neural`")


@pytest.fixture(scope="session")
def java():
    if not shutil.which("java") and "JAVA_HOME" not in os.environ:
        unavailable("needs Java")


@pytest.fixture(scope="session")
def spark_and_jar(java):
    """One session for all tests, with GraphFrames if its JAR can be had."""
    from embedding_lib.messages.errors import SetupError

    local = SparkSettings(master="local[2]", memory="3g")
    cluster, problem = Cluster(local, graphframes=True), None
    try:
        cluster.check()
    except SetupError as error:
        cluster.stop()
        cluster, problem = Cluster(local), str(error)
    with cluster:
        cluster.spark.conf.set("spark.sql.shuffle.partitions", "2")
        yield cluster.spark, problem


@pytest.fixture(scope="session")
def spark(spark_and_jar):
    return spark_and_jar[0]


@pytest.fixture(scope="session")
def graphframes(spark_and_jar):
    if spark_and_jar[1]:
        unavailable(f"needs the GraphFrames JAR: {spark_and_jar[1]}")


@pytest.fixture(scope="session")
def unpacked(shared, tmp_path_factory):
    def unpack(name):
        folder = tmp_path_factory.getbasetemp() / "unpacked"
        if not (folder / name).exists():
            with tarfile.open(shared / f"{name}.tar.xz") as archive:
                archive.extractall(folder, filter="data")
        return folder / name

    return unpack
