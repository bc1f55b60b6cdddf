import sys

import pytest

from embedding_lib.backends.choice import open_backend
from embedding_lib.messages.errors import SettingsError
from embedding_lib.settings.schema import Settings
from embedding_lib.store.locations import Location
from tests.support import command

WITHOUT_SPARK = """
import sys
sys.modules.update(pyspark=None, py4j=None, graphframes=None)
from pathlib import Path
from embedding_lib.backends.choice import open_backend
from embedding_lib.graph.analysis import analyze_graph
from embedding_lib.settings.schema import Settings
from embedding_lib.store.locations import Location
from tests.graph.stages import built

folder = Path(sys.argv[1])
with open_backend(Settings(), Location.at(folder), analytics=True) as backend:
    print("duckdb" in sys.modules, "embedding_lib.backends.spark.jvm" in sys.modules)
    graph = built(backend, folder, ["ab", "bc"], min_core=1)
    print(analyze_graph(backend, graph, Location.at(folder / "analysis"), directed=False)["nodes"])
"""


@pytest.fixture
def chosen(monkeypatch, tmp_path):
    """In a process that has no session."""
    monkeypatch.setitem(sys.modules, "pyspark", None)
    return lambda changes, **given: open_backend(Settings().changed(changes), Location.at(tmp_path), **given).name


@pytest.mark.parametrize(
    ("changes", "given", "name"),
    [
        ({}, {"source": "edges.csv"}, "embedded"),
        ({"walk.strategy": "sharded"}, {}, "embedded"),
        ({"backend": "spark"}, {}, "spark"),
        ({"spark.master": "local[1]"}, {}, "spark"),
        ({"spark.memory": "2g"}, {}, "spark"),
        ({"train.engine": "spark"}, {}, "spark"),
        ({}, {"source": "table:edges"}, "spark"),
        ({}, {"spark": object()}, "spark"),
        ({"backend": "embedded", "train.engine": "spark"}, {"spark": object()}, "embedded"),
    ],
)
def test_the_backend_follows_from_the_settings_and_the_input(chosen, changes, given, name):
    assert chosen(changes, **given) == name


def test_spark_submit_gets_spark_unless_embedded_is_asked_for_and_can_work(chosen, monkeypatch):
    monkeypatch.setenv("PYSPARK_GATEWAY_PORT", "1")
    assert chosen({}) == "spark"
    assert chosen({"backend": "embedded"}) == "embedded"
    monkeypatch.setenv("SPARK_YARN_STAGING_DIR", "staging")
    with pytest.raises(SettingsError, match="deploy-mode client"):
        chosen({"backend": "embedded"})


def test_a_running_session_gets_spark_and_a_dataframe_needs_it(spark, tmp_path):
    assert open_backend(Settings(), Location.at(tmp_path)).name == "spark"
    with pytest.raises(SettingsError, match="cannot read a Spark DataFrame"):
        open_backend(Settings(backend="embedded"), Location.at(tmp_path), source=spark.range(1))


def test_the_embedded_backend_starts_late_and_needs_no_spark(tmp_path):
    result = command("-c", WITHOUT_SPARK, tmp_path, program=[sys.executable])
    assert result.stdout.split() == ["False", "False", "3"], result.stderr


def test_both_backends_import_without_the_modules_that_windows_lacks():
    script = """
import sys
import psutil  # which has a module for each system
sys.modules.update(pwd=None, fcntl=None)
import embedding_lib.backends.choice, embedding_lib.backends.embedded.queries, embedding_lib.backends.spark.backend
"""
    result = command("-c", script, program=[sys.executable])
    assert result.returncode == 0, result.stderr
