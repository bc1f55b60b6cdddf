"""On the embedded backend no command imports pyspark or starts Java, and none needs a module that Windows lacks."""

import json
import shlex
import sys

import networkx as nx
import pytest

from tests.support import command, write_edges

WATCHED = """
import json, os, sys
folder, missing, *commands = map(json.loads, sys.argv[1:])
os.chdir(folder)
import psutil  # which has a module for each system
sys.modules.update(dict.fromkeys(missing))
started = []
sys.addaudithook(lambda event, given: event in ("subprocess.Popen", "os.posix_spawn") and started.append(str(given[1])))
from embedding_lib.cli.app import main
for words in commands:
    sys.argv[1:] = words
    try:
        main()
    except SystemExit as ended:
        assert not ended.code, words
imported = [name for name in ("pyspark", "py4j", "graphframes", "torch") if name in sys.modules]
print(json.dumps(imported + [line for line in started if "java" in line or "spark" in line]))
"""

COMMANDS = [
    "sample corpus --papers 20",
    "run corpus papers --config cord19 --set graph.rank_by=pagerank --set graph.min_core=1",
    "ingest edges.tsv out --set train.dim=8",
    "graph out",
    "walk out --set walk.strategy=sharded",
    "train out",
    "status out",
    "analyze out",
    "evaluate out --labels labels.tsv --links --holdout 0.3 --train-share 0.5 --repeats 1",
    "similar out 1",
    "neighbors out",
    "export out vectors.kv",
    "report out",
    "pool out --groups labels.tsv --method virtual",
    "text corpus words --set train.dim=8",
    "graphs graphs.tsv graphs --method anonymous-walks --set graphs.steps=3",
]
NEURAL_COMMANDS = [
    "run edges.tsv bert --config graph-bert --set train.epochs=1",
    "finetune bert --clusters 2 --set train.epochs=1",
]


@pytest.fixture
def heavy_things(tmp_path):
    """What a new process imports or starts of Spark and PyTorch, in running these commands."""
    club = nx.karate_club_graph()
    write_edges(tmp_path / "edges.tsv", club.edges)
    write_edges(tmp_path / "labels.tsv", [("node", "label"), *club.nodes("club")])
    write_edges(tmp_path / "graphs.tsv", [("graph", "src", "dst"), *((a % 3, a, b) for a, b in club.edges)])

    def run(*lines, missing=()):
        arguments = map(json.dumps, [str(tmp_path), missing, *map(shlex.split, lines)])
        result = command("-c", WATCHED, *arguments, program=[sys.executable])
        assert result.returncode == 0, result.stderr
        return json.loads(result.stdout.splitlines()[-1])

    return run


def test_these_are_all_the_commands():
    listed = command("--help").stdout.partition("Commands:\n")[2].splitlines()
    assert {line.split()[0] for line in listed} == {line.split()[0] for line in COMMANDS + NEURAL_COMMANDS}


def test_no_command_needs_spark_or_pytorch(heavy_things):
    assert heavy_things(*COMMANDS) == []


def test_each_command_runs_in_a_process_without_fcntl_and_pwd(heavy_things):
    for line in COMMANDS:
        assert heavy_things(line, missing=["fcntl", "pwd"]) == [], line


def test_the_neural_commands_need_only_pytorch(neural, heavy_things):
    assert heavy_things(*NEURAL_COMMANDS) == ["torch"]


def test_spark_master_starts_spark(java, heavy_things, tmp_path):
    found = heavy_things("ingest edges.tsv out --set spark.master=local[1]")
    assert "pyspark" in found and any("spark-submit" in thing for thing in found)
    assert json.loads((tmp_path / "out/run.json").read_text())["backend"] == "spark"
