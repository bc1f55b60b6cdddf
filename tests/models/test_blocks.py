"""The Spark engine. Most tests run its tasks on the embedded backend."""

from collections import Counter

import networkx as nx
import numpy as np
import pytest
from sklearn.preprocessing import normalize

import embedding_lib as walkvec
from embedding_lib.backends.machine import Resources
from embedding_lib.backends.sizing import count_parts
from embedding_lib.kernels.pairs import pairs_of
from embedding_lib.kernels.walks import Walks
from embedding_lib.messages.errors import DivergedError, LimitError, SettingsError
from tests.support import COMMUNITIES, Tasks, record, rows, run_on, same_community_share, vectors_of


def in_blocks(folder, edges, blocks, graph=None, **train):
    settings = {"backend": "embedded", "graph": graph or {}, "train": {"engine": "spark", "blocks": blocks, **train}}
    return run_on(edges, folder, settings)


def test_pairs_are_word2vecs_and_go_to_the_bucket_of_their_blocks():
    walks = Walks(np.tile(np.int32([0, 11, 22, 33, 7]), 4000), np.arange(0, 20_001, 5, dtype=np.int32))
    pairs, buckets = pairs_of(walks, 3, np.uint64(1), 10, 4)
    seen = Counter(zip(buckets // 4 * 10 + pairs["centre"], buckets % 4 * 10 + pairs["context"], strict=True))
    places = list(enumerate(walks.nodes[:5]))
    expected = {(a, b): (4 - abs(i - j)) / 3 for i, a in places for j, b in places if 0 < abs(i - j) <= 3}
    assert {pair: count / 4000 for pair, count in seen.items()} == pytest.approx(expected, abs=0.03)


@pytest.mark.parametrize(("blocks", "train"), [(1, {}), (4, {"dim": 50}), (3, {"warm_start": 0, "smoothing": 0})])
def test_it_finds_planted_communities(tmp_path, blocks, train):
    in_blocks(tmp_path, COMMUNITIES.edges, blocks, **{"dim": 16} | train)
    assert same_community_share(vectors_of(tmp_path / "out")) > 0.95
    loss = np.load(next(tmp_path.glob("out/stages/train-*/model.npz")))["loss"]
    assert loss[np.isfinite(loss)][-1] < loss[0]


def test_the_warm_start_and_smoothing_are_the_native_engines(tmp_path):
    edges = [(a, b, 1 + (a + b) % 5) for a, b in COMMUNITIES.edges]
    train = {"dim": 8, "learning_rate": 1e-12, "warm_start": 5}
    run_on(edges, tmp_path / "native", {"train": train})
    in_blocks(tmp_path, edges, 1, **train)
    native, ours = (normalize(vectors_of(folder / "out")) for folder in (tmp_path / "native", tmp_path))
    assert np.abs(native @ native.T - ours @ ours.T).max() < 1e-3


@pytest.mark.parametrize(("engine", "blocks"), [("native", None), ("spark", 3), ("spark", 14)])
def test_pruned_nodes_get_the_mean_of_their_placed_neighbours_outward_in_rounds(tmp_path, engine, blocks):
    core = list(nx.complete_graph(4).edges)
    outside = [(4, 0), (4, 3), (5, 4), (5, 6), (6, 1), (7, 5), (8, 9), (10, 10)]
    graph = {"min_core": 3}
    stages = in_blocks(tmp_path, core + outside, blocks, graph, engine=engine, dim=4, warm_start=2)
    origins = {int(row["id"]): row["origin"] for row in rows(tmp_path / "out/embeddings.parquet")}
    assert [origins[node] for node in range(11)] == ["trained"] * 4 + ["folded"] * 4 + ["unreached"] * 3
    assert stages["train"].counts.items() >= {"trained": 4, "folded": 4, "unreached": 3}.items()
    assert stages["train"].counts.get("blocks") == blocks
    vectors = vectors_of(tmp_path / "out")
    for node, placed in ((4, [0, 3]), (6, [1]), (5, [4, 6]), (7, [5])):
        assert np.abs(vectors[node] - vectors[placed].mean(axis=0)).max() < 1e-6
    assert vectors[:8].any(axis=1).all() and not vectors[8:].any()


@pytest.mark.parametrize("rounds", [3, 6, 11, 23])
def test_retries_and_a_lost_driver_change_no_bit(tmp_path, rounds):
    def train(name):
        in_blocks(tmp_path / name, COMMUNITIES.edges, 3, dim=8, warm_start=2)
        return vectors_of(tmp_path / name / "out").tobytes()

    for name in ("unbroken", "resumed"):
        run_on(COMMUNITIES.edges, tmp_path / name, until="walk")
    with Tasks() as unbroken:
        expected = train("unbroken")
    with Tasks(stop_in=rounds), pytest.raises(KeyboardInterrupt):
        train("resumed")
    with Tasks(retries=True) as resumed:
        assert train("resumed") == expected
    assert list(resumed.rounds) == list(unbroken.rounds)[rounds:]


def test_vectors_that_are_not_finite_fail_the_run(tmp_path):
    with pytest.raises(DivergedError):
        in_blocks(tmp_path, COMMUNITIES.edges, 2, dim=8, learning_rate=1e30)


def test_executors_publish_the_bits_that_threads_do(spark, tmp_path):
    edges = nx.karate_club_graph().edges
    changes = {"graph.max_references": 2, "train": {"engine": "spark", "dim": 8, "blocks": 2, "warm_start": 2}}
    run_on(edges, tmp_path / "threads", changes | {"backend": "embedded"})
    run_on(edges, tmp_path, changes | {"backend": "embedded"}, until="walk")
    run_on(edges, tmp_path, changes, spark=spark)
    assert record(tmp_path / "out")["backend"] == "spark"
    assert rows(tmp_path / "out/embeddings.parquet") == rows(tmp_path / "threads/out/embeddings.parquet")
    published = walkvec.open_embeddings(tmp_path / "out")
    assert published.origins.any()
    assert published.run.model.parent.names() == ["_manifest.json", "model.npz"]


def test_it_cannot_continue_an_earlier_run(tmp_path):
    with pytest.raises(SettingsError, match="native engine"):
        in_blocks(tmp_path, [(0, 1)], 2, previous=tmp_path / "earlier")


def test_the_number_of_parts_follows_from_an_executors_memory():
    assert [count_parts(size << 30, Resources(4, 8 << 30), "model") for size in (0, 6, 7, 100)] == [4, 4, 8, 64]
    with pytest.raises(LimitError, match="more memory"):
        count_parts(1 << 40, Resources(4, 8 << 30), "model")
