import os
import shutil
import signal
import tarfile
from contextlib import nullcontext
from importlib.util import find_spec
from pathlib import Path
from unittest.mock import patch

import pytest
from hypothesis import HealthCheck, settings

from embedding_lib.backends import choice
from embedding_lib.backends.spark.session import Cluster
from embedding_lib.messages.errors import SetupError
from embedding_lib.settings.sections import SparkSettings

os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell starts background jobs with Ctrl-C ignored
settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=60, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

SHARED = Path(__file__).parents[2] / "shared" / "data"


def unavailable(reason):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def pytest_itemcollected(item):
    """Marks follow from fixtures, so that `-m spark`, `-m neural` and `-m real` select the tests that need those."""
    case = getattr(item, "callspec", None)
    is_spark_case = case is not None and "spark" in (case.id, case.params.get("backend"))
    if "java" in item.fixturenames or is_spark_case:
        item.add_marker("spark")
    if "neural" in item.fixturenames:
        item.add_marker("neural")
    if "shared" in item.fixturenames:
        item.add_marker("real")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_setup():
    with session_hidden():
        return (yield)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    with nullcontext() if "spark" in item.fixturenames else session_hidden():
        return (yield)


def session_hidden():
    """`backend=auto` picks Spark while a session runs. Only the body of a test that asks for `spark` may see ours."""
    return patch.object(choice, "_is_session_running", return_value=False)


@pytest.fixture(params=["embedded", "spark"])
def backend(request):
    """Keyword arguments for a command, which make it run on each backend in turn."""
    return {"spark": request.getfixturevalue("spark")} if request.param == "spark" else {}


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
    home = os.environ.get("JAVA_HOME")
    if not shutil.which("java", path=home and Path(home, "bin")):
        unavailable("Spark needs Java, and there is none")


@pytest.fixture(scope="session")
def spark_and_jar(java):
    """One session for all tests, with GraphFrames if its JAR can be had."""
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
