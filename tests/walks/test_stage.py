from itertools import pairwise

import networkx as nx
import numpy as np
import pytest

import embedding_lib as walkvec
from embedding_lib.messages.errors import LimitError
from embedding_lib.walks import shards
from tests.support import named_edges, rows, run_on, write_edges


def test_numbers_and_walks_are_the_same_at_any_parallelism_and_row_order(spark, tmp_path, monkeypatch):
    monkeypatch.setattr(shards, "_FEWEST_TOKENS", 5000)
    edges = list(nx.gnm_random_graph(300, 900, seed=3).edges)
    settings = {"walk": {"per_node": 10, "length": 8, "p": 0.5, "q": 2}}
    first = run_on(edges, tmp_path / "1", settings | {"backend": "embedded"}, until="walk")

    other = spark.newSession()
    other.conf.set("spark.sql.shuffle.partitions", "7")
    other.conf.set("spark.sql.adaptive.enabled", "false")
    monkeypatch.setattr("embedding_lib.backends.spark.frames._TASKS_PER_CORE", 0)
    second = run_on(edges[::-1], tmp_path / "2", settings, spark=other, until="walk")

    nodes = rows(first["graph"].location / "nodes")
    assert [node["node"] for node in nodes] == list(range(len(nodes)))
    assert nodes == rows(second["graph"].location / "nodes")
    assert first["walk"].counts["shards"] == 5
    assert rows(first["walk"].location) == rows(second["walk"].location)
    assert first["walk"].location.names() == ["_manifest.json", *(f"part-0000{n}.parquet" for n in range(5))]


def test_stored_walks_follow_weights_and_direction(tmp_path):
    source = write_edges(tmp_path / "e.tsv", [("a", "b", 3), ("a", "c", 1), ("a", "d", 0), ("b", "a", 1)])
    settings = {"graph.directed": True, "walk.per_node": 4000, "walk.length": 3}
    stages = walkvec.run(source, tmp_path / "out", settings, until="walk")
    ids = [node["id"] for node in rows(stages["graph"].location / "nodes")]
    steps = [(ids[a], ids[b]) for row in rows(stages["walk"].location) for a, b in pairwise(row["walk"])]
    assert set(steps) == named_edges(stages["graph"]).keys()
    assert abs(np.mean([target == "b" for node, target in steps if node == "a"]) - 0.75) < 0.02


@pytest.mark.parametrize("strategy", ["broadcast", "sharded"])
def test_terabytes_of_walks_are_refused_before_any_is_taken(tmp_path, strategy):
    settings = {"walk": {"per_node": 100_000, "length": 10_000, "strategy": strategy}}
    with pytest.raises(LimitError, match=r"walks would take 2,235\.2 GB.*walk\.per_node"):  # 600 * 10**9 * 4 bytes
        run_on(nx.cycle_graph(600).edges, tmp_path, settings)
    assert not list(tmp_path.glob("out/stages/walk-*/*.parquet"))


def test_walks_that_the_disk_cannot_hold_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("embedding_lib.walks.limits.free_bytes", lambda _: 1 << 20)
    with pytest.raises(LimitError, match="walks would take 10 MB, and the disk has 1 MB free"):
        run_on(nx.cycle_graph(600).edges, tmp_path, {"walk.per_node": 100})
    assert run_on(nx.cycle_graph(600).edges, tmp_path, until="walk")["walk"].counts["tokens"] == 600 * 10 * 40
