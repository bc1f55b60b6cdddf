"""Skip-gram and CBOW in the driver, with the native engine and with gensim's."""

from collections import Counter

import networkx as nx
import pytest
from scipy.stats import spearmanr
from sklearn.cluster import KMeans
from sklearn.preprocessing import normalize

from embedding_lib.messages.errors import DamagedStageError, DivergedError
from embedding_lib.models.skipgram import gensim_engine
from embedding_lib.store.manifests import write_manifest
from embedding_lib.walks.corpus import Corpus
from tests.support import COMMUNITIES, rows, run_on, same_community_share, vectors_of

PLAIN = {"warm_start": 0, "smoothing": 0}


def trained(folder, graph, **train):
    run_on(graph.edges, folder, {"train": {"dim": 16, "threads": 1, **train}})
    return vectors_of(folder / "out")


@pytest.mark.parametrize(
    "train",
    [
        {},
        {"threads": 3},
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


@pytest.mark.parametrize("threads", [1, 3])
def test_the_kernel_alone_finds_planted_communities(tmp_path, threads):
    idle = trained(tmp_path, COMMUNITIES, threads=threads, learning_rate=1e-12, **PLAIN)
    assert same_community_share(idle) < 0.3
    assert same_community_share(trained(tmp_path, COMMUNITIES, threads=threads, **PLAIN)) > 0.95


def test_the_native_engine_ranks_pairs_as_gensim_does(tmp_path):
    graph = nx.connected_watts_strogatz_graph(200, 6, 0.05, seed=1)
    ours = normalize(trained(tmp_path, graph, engine="native", epochs=5, **PLAIN))
    gensim = normalize(trained(tmp_path, graph, engine="gensim", epochs=5))
    assert spearmanr((ours @ ours.T).ravel(), (gensim @ gensim.T).ravel()).statistic > 0.7


@pytest.mark.parametrize("objective", ["negative-sampling", "hierarchical-softmax"])
def test_gensim_knows_each_nodes_own_count_when_some_are_in_no_walk(tmp_path, monkeypatch, objective):
    models, new = [], gensim_engine.new_word2vec
    monkeypatch.setattr(
        gensim_engine, "new_word2vec", lambda *args, **more: models.append(new(*args, **more)) or models[0]
    )
    changes = {"train": {"engine": "gensim", "objective": objective, "dim": 4}}
    loops = [(node, node) for node in range(10)]
    stages = run_on([(0, 9), (2, 9), (7, 9), (2, 7), (0, 2), *loops], tmp_path, changes)
    table = rows(tmp_path / "out/embeddings.parquet")
    assert sorted(row["id"] for row in table if row["origin"] == "trained") == list("0279")
    visits = Counter(node for row in rows(stages["walk"].location) for node in row["walk"])
    assert {~word: models[0].wv.get_vecattr(word, "count") for word in models[0].wv.index_to_key} == visits


def test_the_karate_club_splits_into_its_factions(tmp_path):
    club = nx.karate_club_graph()
    sides = KMeans(2, n_init=10, random_state=0).fit_predict(normalize(trained(tmp_path, club, dim=128)))
    agree = sum((club.nodes[node]["club"] == "Officer") == side for node, side in enumerate(sides))
    assert max(agree, 34 - agree) >= 32


@pytest.mark.parametrize("engine", ["native", "gensim"])
def test_one_thread_repeats_bit_for_bit(tmp_path, engine):
    first, second = (trained(tmp_path / name, COMMUNITIES, engine=engine) for name in "ab")
    assert first.tobytes() == second.tobytes()


def test_vectors_that_are_not_finite_fail_the_run(tmp_path):
    with pytest.raises(DivergedError, match=r"train\.learning_rate"):
        trained(tmp_path, COMMUNITIES, learning_rate=1e30)


@pytest.mark.parametrize("engine", ["native", "gensim"])
def test_a_shard_that_is_damaged_after_it_was_checked_is_named(tmp_path, engine):
    walks = run_on(COMMUNITIES.edges, tmp_path, until="walk")["walk"]
    shard = walks.location / "part-00000.parquet"
    content = shard.read_bytes()
    shard.write_bytes(content[:30_000] + b"\x7f" * 64 + content[30_064:])
    write_manifest(walks.location, walks)
    with pytest.raises(DamagedStageError, match="00000"):
        trained(tmp_path, COMMUNITIES, engine=engine)


@pytest.mark.parametrize("damaged", [False, True], ids=["sound", "damaged"])
@pytest.mark.parametrize("engine", ["native", "gensim"])
def test_training_resumed_from_a_checkpoint_equals_an_unbroken_run(tmp_path, monkeypatch, engine, damaged):
    train = {"engine": engine, "dim": 10, "epochs": 4, "checkpoint_seconds": 0}
    unbroken, read, passes = trained(tmp_path / "unbroken", COMMUNITIES, **train), Corpus.read, []

    def read_or_stop(corpus, number):
        passes.append(number)
        if number == 2 and passes.count(2) == 1:
            raise ZeroDivisionError
        return read(corpus, number)

    monkeypatch.setattr(Corpus, "read", read_or_stop)
    with pytest.raises(ZeroDivisionError):
        trained(tmp_path, COMMUNITIES, **train)
    if damaged:
        (model,) = tmp_path.glob("out/stages/train-*/model.npz")
        content = model.read_bytes()
        model.write_bytes(content[:5000] + bytes(64) + content[5064:])
    assert trained(tmp_path, COMMUNITIES, **train).tobytes() == unbroken.tobytes()
    assert passes.count(1) == (2 if damaged else 1)
