"""Sharded walks, against the broadcast ones that tests/kernels holds to the exact distribution."""

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from embedding_lib.backends.embedded.backend import EmbeddedBackend
from embedding_lib.backends.machine import Resources
from embedding_lib.messages.errors import DamagedStageError
from embedding_lib.walks import sharded, shards
from tests.support import Tasks, run_on, shard_bytes


def broadcast_and_sharded(folder, edges, changes, parts):
    """The broadcast shards, and a function that walks the same graph in parts."""
    whole = run_on(edges, folder, changes | {"backend": "embedded", "walk.strategy": "broadcast"}, until="walk")["walk"]
    expected = shard_bytes(whole)
    whole.location.remove()
    in_parts = changes | {"walk.strategy": "sharded", "walk.parts": parts}
    return expected, lambda **options: run_on(edges, folder, in_parts, until="walk", **options)["walk"]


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
    expected, walk = broadcast_and_sharded(
        tmp_path_factory.mktemp("walks"), [*edges, (nodes, nodes, 1)], changes, parts
    )
    with Tasks(retries=True):
        assert shard_bytes(walk()) == expected


def test_executors_walk_in_parts_as_threads_walk_the_whole(spark, tmp_path):
    expected, walk = broadcast_and_sharded(tmp_path, nx.karate_club_graph().edges, {"walk": {"length": 4, "q": 2}}, 2)
    stage = walk(spark=spark)
    assert stage.counts["parts"] == 2 and shard_bytes(stage) == expected


@pytest.fixture
def waves(monkeypatch, tmp_path):
    monkeypatch.setattr(shards, "_FEWEST_TOKENS", 3000)
    monkeypatch.setattr(sharded, "_WAVE_SHARDS", 3)
    monkeypatch.setattr(sharded, "_WAVE_SHARDS_PER_PART", 0)
    return broadcast_and_sharded(tmp_path, nx.gnm_random_graph(300, 900, 1).edges, {"walk.length": 7, "walk.q": 2}, 3)


@pytest.mark.parametrize("rounds", [1, 4, 9, 12])
def test_a_lost_driver_costs_one_round(waves, rounds):
    expected, walk = waves
    with Tasks() as unbroken:
        walk().location.remove()
    with Tasks(stop_in=rounds), pytest.raises(KeyboardInterrupt):
        walk()
    with Tasks() as resumed:
        stage = walk()
    assert shard_bytes(stage) == expected
    assert stage.counts["shards"] == len(expected) > 6
    assert list(resumed.rounds) == list(unbroken.rounds)[rounds:]


def test_a_damaged_part_is_named_and_then_made_again(waves, tmp_path):
    expected, walk = waves
    with Tasks(stop_in=4), pytest.raises(KeyboardInterrupt):
        walk()
    (part,) = tmp_path.glob("out/stages/walk-*/_scratch/3-parts/graph/targets-1.npy")
    part.write_bytes(part.read_bytes()[:-40])
    with pytest.raises(DamagedStageError, match="targets-1"):
        walk()
    assert shard_bytes(walk()) == expected


def test_the_walkers_at_a_hub_are_shared_among_tasks(tmp_path, monkeypatch):
    monkeypatch.setattr(sharded, "_FEWEST_WALKERS", 10)
    monkeypatch.setattr(shards, "_FEWEST_TOKENS", 3000)
    expected, walk = broadcast_and_sharded(tmp_path, nx.star_graph(2000).edges, {"walk.length": 5, "walk.p": 2}, 8)
    with Tasks() as tasks:
        assert shard_bytes(walk()) == expected
    moved = [sum(sent) for sent in tasks.rounds["wave-0/2"]]  # every one of these starts the round at the hub
    assert max(moved) < sum(moved) / 6


def test_auto_shards_a_graph_that_an_executor_cannot_hold_and_says_why(tmp_path, monkeypatch, caplog):
    edges, changes = nx.karate_club_graph().edges, {"walk.length": 4}
    whole = run_on(edges, tmp_path, changes, until="walk")["walk"]
    expected = shard_bytes(whole)
    whole.location.remove()
    monkeypatch.setattr(EmbeddedBackend, "executor_resources", lambda _: Resources(1, 0))
    monkeypatch.setattr("embedding_lib.backends.sizing._LEAST_TASK_BYTES", 2000)
    with caplog.at_level("INFO", "walkvec"):
        parted = run_on(edges, tmp_path, changes, until="walk")["walk"]
    assert "walk: sharded, because" in caplog.text
    assert parted.counts == whole.counts | {"parts": 4}
    assert shard_bytes(parted) == expected
    assert parted.location.names() == ["_manifest.json", "part-00000.parquet"]


def test_an_update_may_be_sharded(tmp_path):
    edges, changes = nx.karate_club_graph().edges, {"train.dim": 8, "train.previous": tmp_path / "out"}
    run_on(edges, tmp_path, changes)
    stages = run_on(edges, tmp_path, changes | {"walk.strategy": "sharded", "walk.length": 10})
    assert stages["walk"].counts["parts"] == 4 and stages["train"].counts["median_cosine"] > 0.9
