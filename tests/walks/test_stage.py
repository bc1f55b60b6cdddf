from itertools import pairwise

import networkx as nx
import numpy as np

import embedding_lib as walkvec
from embedding_lib.walks import shards
from tests.support import command, named_edges, rows, write_edges


def test_numbers_and_walks_are_the_same_at_any_parallelism_and_row_order(spark, tmp_path, monkeypatch):
    monkeypatch.setattr(shards, "_FEWEST_TOKENS", 5000)
    edges = list(nx.gnm_random_graph(300, 900, seed=3).edges)
    settings = {"walk": {"per_node": 10, "length": 8, "p": 0.5, "q": 2}}
    first = walkvec.run(write_edges(tmp_path / "1.tsv", edges), tmp_path / "1", settings, spark=spark, until="walk")

    other = spark.newSession()
    other.conf.set("spark.sql.shuffle.partitions", "7")
    other.conf.set("spark.sql.adaptive.enabled", "false")
    monkeypatch.setattr("embedding_lib.backends.spark.frames._TASKS_PER_CORE", 0)
    second = walkvec.run(
        write_edges(tmp_path / "2.tsv", edges[::-1]), tmp_path / "2", settings, spark=other, until="walk"
    )

    nodes = rows(first["graph"].location / "nodes")
    assert [node["node"] for node in nodes] == list(range(len(nodes)))
    assert nodes == rows(second["graph"].location / "nodes")
    assert first["walk"].counts["shards"] == 5
    assert rows(first["walk"].location) == rows(second["walk"].location)
    assert first["walk"].location.names() == ["_manifest.json", *(f"part-0000{n}.parquet" for n in range(5))]


def test_stored_walks_follow_weights_and_direction(spark, tmp_path):
    source = write_edges(tmp_path / "e.tsv", [("a", "b", 3), ("a", "c", 1), ("a", "d", 0), ("b", "a", 1)])
    settings = {"graph.directed": True, "walk.per_node": 4000, "walk.length": 3}
    stages = walkvec.run(source, tmp_path / "out", settings, spark=spark, until="walk")
    ids = [node["id"] for node in rows(stages["graph"].location / "nodes")]
    steps = [(ids[a], ids[b]) for row in rows(stages["walk"].location) for a, b in pairwise(row["walk"])]
    assert set(steps) == named_edges(stages["graph"]).keys()
    assert abs(np.mean([target == "b" for node, target in steps if node == "a"]) - 0.75) < 0.02


def test_a_few_walks_are_made_without_starting_spark(spark, tmp_path):
    source = write_edges(tmp_path / "e.tsv", nx.karate_club_graph().edges)
    walks = walkvec.run(source, tmp_path / "out", spark=spark, until="walk")["walk"].location
    expected = rows(walks)
    walks.remove()
    assert command("walk", tmp_path / "out", JAVA_HOME=str(tmp_path)).returncode == 0
    assert rows(walks) == expected
