"""The Spark engine. Most tests run its tasks in this process."""

from collections import Counter

import networkx as nx
import numpy as np
import pyarrow as pa
import pytest
from sklearn.preprocessing import normalize

import embedding_lib as walkvec
from embedding_lib.backends.machine import Resources
from embedding_lib.backends.sizing import count_parts
from embedding_lib.kernels.pairs import pairs_of
from embedding_lib.kernels.walks import Walks
from embedding_lib.messages.errors import DivergedError, LimitError, SettingsError
from embedding_lib.models.skipgram.blocks.engine import fit_blocks
from embedding_lib.models.skipgram.training import fit, place_the_rest
from embedding_lib.settings.schema import Settings
from embedding_lib.store.tables import EDGES, write_parquet
from tests.support import Tasks, stored_walks, write_edges
from tests.train.test_engines import COMMUNITIES, same_community_share


def in_blocks(stages, blocks, name="model", tasks=None):
    graph, walks, settings = stages
    counts, rows = fit_blocks(tasks or Tasks(), graph, walks, settings, blocks, graph.location / name / "model.npz")
    return *rows(0, graph.counts["nodes"]), counts


def test_pairs_are_word2vecs_and_go_to_the_bucket_of_their_blocks():
    walks = Walks(np.tile(np.int32([0, 11, 22, 33, 7]), 4000), np.arange(0, 20_001, 5, dtype=np.int32))
    pairs, buckets = pairs_of(walks, 3, np.uint64(1), 10, 4)
    seen = Counter(zip(buckets // 4 * 10 + pairs["centre"], buckets % 4 * 10 + pairs["context"], strict=True))
    places = list(enumerate(walks.nodes[:5]))
    expected = {(a, b): (4 - abs(i - j)) / 3 for i, a in places for j, b in places if 0 < abs(i - j) <= 3}
    assert {pair: count / 4000 for pair, count in seen.items()} == pytest.approx(expected, abs=0.03)


@pytest.mark.parametrize(("blocks", "train"), [(1, {}), (4, {"dim": 50}), (3, {"warm_start": 0, "smoothing": 0})])
def test_it_finds_planted_communities(tmp_path, blocks, train):
    stages = stored_walks(tmp_path, COMMUNITIES.edges, {"train": {"dim": 16, **train}})
    assert same_community_share(in_blocks(stages, blocks)[0]) > 0.95
    loss = np.load(tmp_path / "model/model.npz")["loss"]
    assert loss[np.isfinite(loss)][-1] < loss[0]


def test_the_warm_start_and_smoothing_are_the_native_engines(tmp_path):
    edges = [(a, b, 1 + (a + b) % 5) for a, b in COMMUNITIES.edges]
    stages = stored_walks(tmp_path, edges, {"train": {"dim": 8, "learning_rate": 1e-12, "warm_start": 5}})
    native, ours = normalize(fit(*stages)[0]), normalize(in_blocks(stages, 1)[0])
    assert np.abs(native @ native.T - ours @ ours.T).max() < 1e-3


@pytest.mark.parametrize("blocks", [3, 14])
def test_nodes_are_folded_in_as_the_native_engine_folds_them(tmp_path, blocks):
    graph, walks, settings = stored_walks(tmp_path, [(0, 1), (1, 2), (2, 3), (3, 0), (0, 2)], {"train.dim": 4})
    dropped = [(4, 0), (4, 3), (5, 4), (5, 6), (6, 1), (7, 5), (8, 9)]
    table = pa.table([*zip(*dropped, strict=True), range(1, 8)], schema=EDGES)
    write_parquet(graph.location / "dropped/part.parquet", EDGES, [table])
    graph.counts["nodes"] = 11
    vectors, origins, counts = in_blocks((graph, walks, settings.changed({"train.warm_start": 2})), blocks)
    expected = vectors.copy()
    assert (
        place_the_rest(graph, expected, np.arange(11) < 4).tolist() == origins.tolist() == [0] * 4 + [1] * 4 + [2] * 3
    )
    assert np.abs(vectors - expected).max() < 1e-6
    assert counts == {"trained": 4, "folded": 4, "unreached": 3, "blocks": blocks}


@pytest.mark.parametrize("rounds", [3, 6, 11, 23])
def test_retries_and_a_lost_driver_change_no_bit(tmp_path, rounds):
    stages = stored_walks(tmp_path, COMMUNITIES.edges, {"train": {"dim": 8, "warm_start": 2}})
    expected = in_blocks(stages, 3, "unbroken", unbroken := Tasks())[0]
    with pytest.raises(KeyboardInterrupt):
        in_blocks(stages, 3, tasks=Tasks(stop_in=rounds))
    assert in_blocks(stages, 3, tasks=(resumed := Tasks(retries=True)))[0].tobytes() == expected.tobytes()
    assert list(resumed.rounds) == list(unbroken.rounds)[rounds:]


def test_vectors_that_are_not_finite_fail_the_run(tmp_path):
    with pytest.raises(DivergedError):
        in_blocks(stored_walks(tmp_path, COMMUNITIES.edges, {"train": {"dim": 8, "learning_rate": 1e30}}), 2)


def test_on_spark_it_publishes_what_its_tasks_give_here(spark, tmp_path):
    source = write_edges(tmp_path / "e.tsv", nx.karate_club_graph().edges)
    changes = {"graph.max_references": 2, "train": {"engine": "spark", "dim": 8, "blocks": 2, "warm_start": 2}}
    stages = walkvec.run(source, tmp_path / "out", changes, spark=spark)
    vectors, origins, _ = in_blocks((stages["graph"], stages["walk"], Settings().changed(changes)), 2, "_here")
    published = walkvec.open_embeddings(tmp_path / "out")
    assert published.vectors.tobytes() == vectors.tobytes()
    assert published.origins.tolist() == origins.tolist() and origins.any()
    assert published.run.model.parent.names() == ["model.npz"]
    with pytest.raises(SettingsError, match="native engine"):
        walkvec.run(source, tmp_path / "next", {"train.previous": tmp_path / "out", "train.dim": 8}, spark=spark)


def test_the_number_of_parts_follows_from_an_executors_memory():
    assert [count_parts(size << 30, Resources(4, 8 << 30), "model") for size in (0, 6, 7, 100)] == [4, 4, 8, 64]
    with pytest.raises(LimitError, match="more memory"):
        count_parts(1 << 40, Resources(4, 8 << 30), "model")
