"""Sharded walks, against the broadcast ones that tests/kernels holds to the exact distribution."""

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import embedding_lib as walkvec
from benchmarks.contenders.ours import store_graph, store_walks
from embedding_lib.backends.machine import Resources
from embedding_lib.messages.errors import DamagedStageError, SettingsError
from embedding_lib.settings.schema import Settings
from embedding_lib.store.locations import Location
from embedding_lib.store.tables import parquet_files
from embedding_lib.walks import sharded, shards
from tests.support import Tasks, write_edges


def contents(folder):
    return {file.name: file.read_bytes() for file in parquet_files(folder)}


def graph_and_walks(folder, edges, changes):
    chosen, columns = Settings().changed(changes), list(zip(*edges, strict=True))
    graph = store_graph(columns, int(np.max(columns[:2])) + 2, Location.at(folder))
    return graph, chosen, contents(store_walks(graph, chosen, 1).location)


@settings(max_examples=25)
@given(
    seed=st.integers(0, 1000),
    nodes=st.integers(2, 60),
    parts=st.integers(1, 7),
    directed=st.booleans(),
    weighted=st.booleans(),
    bias=st.sampled_from([(1, 1), (0.25, 4), (4, 0.25), (0.001, 1000), (1000, 1000)]),
    length=st.integers(2, 9),
)
def test_the_shards_equal_the_broadcast_ones(tmp_path_factory, seed, nodes, parts, directed, weighted, bias, length):
    weights = np.random.default_rng(seed).uniform(0.1, 5, 3 * nodes) if weighted else np.full(3 * nodes, 2.0)
    edges = [
        (*edge, weight)
        for edge, weight in zip(nx.gnm_random_graph(nodes, 3 * nodes, seed, directed).edges, weights, strict=False)
    ]
    changes = {"seed": seed, "graph.directed": directed, "walk": {"p": bias[0], "q": bias[1], "length": length}}
    graph, chosen, expected = graph_and_walks(tmp_path_factory.mktemp("walks"), edges, changes)
    sharded.write_sharded(Tasks(retries=True), graph, chosen, parts, graph.location / "sharded")
    assert contents(graph.location / "sharded") == expected


@pytest.fixture
def waves(monkeypatch, tmp_path):
    monkeypatch.setattr(shards, "_FEWEST_TOKENS", 3000)
    monkeypatch.setattr(sharded, "_WAVE_SHARDS", 3)
    monkeypatch.setattr(sharded, "_WAVE_SHARDS_PER_PART", 0)
    return graph_and_walks(tmp_path, nx.gnm_random_graph(300, 900, 1).edges, {"walk.length": 7, "walk.q": 2})


@pytest.mark.parametrize("rounds", [1, 4, 9, 12])
def test_a_lost_driver_costs_one_round(waves, rounds):
    (graph, chosen, expected), unbroken, resumed = waves, Tasks(), Tasks()
    sharded.write_sharded(unbroken, graph, chosen, 3, graph.location / "unbroken")
    with pytest.raises(KeyboardInterrupt):
        sharded.write_sharded(Tasks(stop_in=rounds), graph, chosen, 3, graph.location / "resumed")
    counts = sharded.write_sharded(resumed, graph, chosen, 3, graph.location / "resumed")
    assert contents(graph.location / "resumed") == expected
    assert counts["shards"] == len(expected) > 6
    assert list(resumed.rounds) == list(unbroken.rounds)[rounds:]


def test_a_damaged_part_is_named_and_then_made_again(waves):
    (graph, chosen, expected), folder = waves, waves[0].location / "sharded"
    with pytest.raises(KeyboardInterrupt):
        sharded.write_sharded(Tasks(stop_in=4), graph, chosen, 3, folder)
    part = folder / "_scratch/3-parts/graph/targets-1.npy"
    part.write_bytes(part.read_bytes()[:-40])
    with pytest.raises(DamagedStageError, match="targets-1"):
        sharded.write_sharded(Tasks(), graph, chosen, 3, folder)
    sharded.write_sharded(Tasks(), graph, chosen, 3, folder)
    assert contents(folder) == expected


def test_the_walkers_at_a_hub_are_shared_among_tasks(tmp_path, monkeypatch):
    monkeypatch.setattr(sharded, "_FEWEST_WALKERS", 10)
    monkeypatch.setattr(shards, "_FEWEST_TOKENS", 3000)
    graph, chosen, expected = graph_and_walks(tmp_path, nx.star_graph(2000).edges, {"walk.length": 5, "walk.p": 2})
    sharded.write_sharded(tasks := Tasks(), graph, chosen, 8, graph.location / "sharded")
    assert contents(graph.location / "sharded") == expected
    moved = [sum(sent) for sent in tasks.rounds["wave-0/2"]]  # every one of these starts the round at the hub
    assert max(moved) < sum(moved) / 6


def test_auto_shards_a_graph_that_an_executor_cannot_hold_and_says_why(spark, tmp_path, monkeypatch, caplog):
    source, changes = write_edges(tmp_path / "e.tsv", nx.karate_club_graph().edges), {"walk.length": 4}
    with caplog.at_level("INFO", "walkvec"):
        whole = walkvec.run(source, tmp_path / "out", changes, spark=spark, until="walk")["walk"]
        expected = contents(whole.location)
        whole.location.remove()
        monkeypatch.setattr("embedding_lib.walks.stage.executor_resources", lambda _: Resources(1, 0))
        monkeypatch.setattr("embedding_lib.backends.sizing._LEAST_TASK_BYTES", 2000)
        parted = walkvec.run(source, tmp_path / "out", changes, spark=spark, until="walk")["walk"]
    assert "walk: broadcast, because" in caplog.text and "walk: sharded, because" in caplog.text
    assert parted.counts == whole.counts | {"parts": 4}
    assert contents(parted.location) == expected
    assert parted.location.names() == ["_manifest.json", "part-00000.parquet"]


def test_an_update_cannot_be_sharded():
    with pytest.raises(SettingsError, match="cannot be sharded"):
        Settings().changed({"walk.strategy": "sharded", "train.previous": "out"})
