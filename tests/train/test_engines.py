"""Training on real shards, without Spark."""

import networkx as nx
import numpy as np
import pytest
from scipy.stats import spearmanr
from sklearn.cluster import KMeans
from sklearn.preprocessing import normalize

from embedding_lib.messages.errors import DamagedStageError, DivergedError
from embedding_lib.models.skipgram import gensim_engine
from embedding_lib.models.skipgram.training import fit
from embedding_lib.walks.corpus import Corpus
from tests.support import stored_walks

COMMUNITIES = nx.planted_partition_graph(6, 40, 0.25, 0.01, seed=1)


def trained(tmp_path, graph, **train):
    graph_stage, walks, settings = stored_walks(tmp_path, graph.edges, {"train": {"dim": 16, "threads": 1, **train}})
    return fit(graph_stage, walks, settings)[0][:, : settings.train.dim]


def same_community_share(vectors):
    cosines = normalize(vectors) @ normalize(vectors).T
    nearest = np.argsort(-cosines, axis=1)[:, 1:6]
    return np.mean(nearest // 40 == np.arange(len(vectors))[:, None] // 40)


@pytest.mark.parametrize(
    "train",
    [
        {},
        {"threads": 3},
        {"warm_start": 0, "smoothing": 0},
        {"learning_rate": 1e-9, "smoothing": 0, "dim": 6},
        {"dim": 50, "subsample": 1e-3},
        {"engine": "gensim"},
        {"objective": "hierarchical-softmax"},
        {"model": "cbow", "epochs": 10},
        {"model": "cbow", "objective": "hierarchical-softmax", "epochs": 3},
    ],
    ids=str,
)
def test_every_engine_finds_planted_communities(tmp_path, train):
    assert same_community_share(trained(tmp_path, COMMUNITIES, **train)) > 0.95


def test_the_native_engine_ranks_pairs_as_gensim_does(tmp_path):
    graph = nx.connected_watts_strogatz_graph(200, 6, 0.05, seed=1)
    plain = {"epochs": 5, "warm_start": 0, "smoothing": 0}
    ours, gensim = (normalize(trained(tmp_path, graph, engine=engine, **plain)) for engine in ("native", "gensim"))
    assert spearmanr((ours @ ours.T).ravel(), (gensim @ gensim.T).ravel()).statistic > 0.7


@pytest.mark.parametrize("objective", ["negative-sampling", "hierarchical-softmax"])
def test_gensim_knows_each_nodes_own_count_when_some_are_in_no_walk(tmp_path, monkeypatch, objective):
    models, new = [], gensim_engine.new_word2vec
    monkeypatch.setattr(
        gensim_engine, "new_word2vec", lambda *args, **more: models.append(new(*args, **more)) or models[0]
    )
    changes = {"train": {"engine": "gensim", "objective": objective, "dim": 4}}
    stages = stored_walks(tmp_path, [(0, 9), (2, 9), (7, 9), (2, 7)], changes)
    assert np.flatnonzero(fit(*stages)[1]).tolist() == [0, 2, 7, 9]
    visits = Corpus(stages[1].location, 10, 1).count_visits()
    assert [models[0].wv.get_vecattr(row, "count") for row in range(4)] == sorted(visits)[:5:-1]


def test_the_karate_club_splits_into_its_factions(tmp_path):
    club = nx.karate_club_graph()
    sides = KMeans(2, n_init=10, random_state=0).fit_predict(normalize(trained(tmp_path, club, dim=128)))
    agree = sum((club.nodes[node]["club"] == "Officer") == side for node, side in enumerate(sides))
    assert max(agree, 34 - agree) >= 32


@pytest.mark.parametrize("engine", ["native", "gensim"])
def test_one_thread_repeats_bit_for_bit(tmp_path, engine):
    assert (
        trained(tmp_path, COMMUNITIES, engine=engine).tobytes()
        == trained(tmp_path, COMMUNITIES, engine=engine).tobytes()
    )


def test_vectors_that_are_not_finite_fail_the_run(tmp_path):
    with pytest.raises(DivergedError, match=r"train\.learning_rate"):
        trained(tmp_path, COMMUNITIES, learning_rate=1e30)


@pytest.mark.parametrize("engine", ["native", "gensim"])
def test_a_damaged_shard_is_named(tmp_path, engine):
    graph, walks, settings = stored_walks(tmp_path, COMMUNITIES.edges, {"train.engine": engine})
    shard = walks.location / "part-00000.parquet"
    content = shard.read_bytes()
    shard.write_bytes(content[:30_000] + b"\x7f" * 64 + content[30_064:])
    with pytest.raises(DamagedStageError, match="00000"):
        fit(graph, walks, settings)


@pytest.mark.parametrize("engine", ["native", "gensim"])
def test_training_resumed_from_a_checkpoint_equals_an_unbroken_run(tmp_path, monkeypatch, engine):
    train = {"engine": engine, "dim": 10, "threads": 1, "epochs": 4, "checkpoint_seconds": 0}
    graph, walks, settings = stored_walks(tmp_path, COMMUNITIES.edges, {"train": train})
    unbroken, model, read, passes = fit(graph, walks, settings)[0], graph.location / "model.npz", Corpus.read, []

    def read_or_stop(corpus, number):
        passes.append(number)
        if number == 2 and passes.count(2) == 1:
            raise MemoryError
        return read(corpus, number)

    monkeypatch.setattr(Corpus, "read", read_or_stop)
    with pytest.raises(MemoryError):
        fit(graph, walks, settings, model)
    assert fit(graph, walks, settings, model)[0].tobytes() == unbroken.tobytes()
    assert passes.count(1) == 1

    content = model.read_bytes()
    model.write_bytes(content[:5000] + bytes(64) + content[5064:])
    assert fit(graph, walks, settings, model)[0].tobytes() == unbroken.tobytes()
