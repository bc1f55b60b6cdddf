"""The default vectors follow the graph and the walks' settings."""

import networkx as nx
import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.preprocessing import normalize

import embedding_lib as walkvec
from embedding_lib.kernels.csr import build_csr
from embedding_lib.models.skipgram.probes import choose_probes, without_probes
from tests.support import rows, write_edges

CLASSIC = {"walk.per_node": 20, "walk.length": 10, "train.dim": 32, "train.window": 4}
GROUPS = nx.planted_partition_graph(20, 150, 0.05, 0.0007, seed=1)
ENGINES = [{}, {"train.engine": "spark", "train.blocks": 2, "backend": "embedded"}]


def embed(folder, edges, changes):
    """The vectors of the nodes 0 to n - 1, and the train stage's counts."""
    source = folder / "edges.tsv"
    if not source.exists():
        write_edges(source, edges)
    counts = walkvec.run(source, folder / "out", changes)["train"].counts
    embeddings = walkvec.open_embeddings(folder / "out")
    return embeddings[sorted(embeddings.ids.to_pylist(), key=int)], counts


def share_of_true_neighbours(vectors):
    cosines = normalize(vectors) @ normalize(vectors).T
    np.fill_diagonal(cosines, -1)
    nearest = np.argpartition(-cosines, 8)[:, :8]
    return np.mean([GROUPS.has_edge(node, other) for node, others in enumerate(nearest.tolist()) for other in others])


def test_p_and_q_change_who_is_nearest_about_as_much_as_they_do_for_gensim(tmp_path):
    def contrast(engine):
        local, outward = (
            share_of_true_neighbours(embed(tmp_path, GROUPS.edges, CLASSIC | engine | {"walk.p": p, "walk.q": q})[0])
            for p, q in ((0.1, 10), (10, 0.1))
        )
        return local - outward

    gensims = contrast({"train.engine": "gensim"})
    assert gensims > 0.2
    for engine in ENGINES:
        assert contrast(engine) > 2 / 3 * gensims


@pytest.mark.parametrize("engine", ENGINES, ids=["native", "spark"])
def test_ranks_that_show_only_in_the_edges_direction_can_be_read(tmp_path, engine):
    ranks = np.arange(2000) % 4
    pairs = np.random.default_rng(0).integers(2000, size=(12_000, 2))
    upward = [(a, b) if ranks[a] <= ranks[b] else (b, a) for a, b in pairs.tolist()]

    def accuracy(directed):
        vectors, _ = embed(tmp_path, upward, CLASSIC | engine | {"graph.directed": directed})
        return cross_val_score(LogisticRegression(), vectors, ranks, cv=3).mean()

    assert accuracy(directed=True) > 0.7 and accuracy(directed=False) < 0.35


@pytest.mark.parametrize("engine", ENGINES, ids=["native", "spark"])
def test_the_warm_start_is_longer_where_the_graph_has_longer_distances(tmp_path_factory, engine):
    changes = {"walk.per_node": 1, "walk.length": 4, "train.dim": 16} | engine
    dense = nx.planted_partition_graph(200, 20, 0.4, 0, seed=1)  # small groups, which long averaging would blur
    dense.add_edges_from(nx.planted_partition_graph(20, 200, 0.02, 0.0001, seed=2).edges)  # into these larger ones
    sparse = nx.planted_partition_graph(30, 300, 0.012, 0.00003, seed=1)
    short, long = (embed(tmp_path_factory.mktemp("g"), g.edges, changes)[1]["warm_rounds"] for g in (dense, sparse))
    assert short <= 10 and long >= 14


def test_a_given_length_of_warm_start_is_kept(tmp_path):
    assert embed(tmp_path, GROUPS.edges, {"walk.per_node": 1, "train.warm_start": 3})[1]["warm_rounds"] == 3


def test_hiding_the_probes_gives_the_graph_without_those_edges():
    src, dst = np.array(GROUPS.edges, np.int32).T
    weights = np.random.default_rng(0).random(len(src)) + 0.1
    graph = build_csr(3000, src, dst, weights.copy(), directed=False)
    probes = choose_probes([graph], 3000, 32)
    hidden = {frozenset(edge) for edge in zip(probes.sources.tolist(), probes.targets.tolist(), strict=True)}
    kept = np.array([frozenset(edge) not in hidden for edge in GROUPS.edges])
    expected, found = (
        build_csr(3000, src[kept], dst[kept], weights[kept], directed=False),
        without_probes(graph, probes),
    )
    assert np.count_nonzero(~kept) == len(hidden) > 300
    assert np.array_equal(found.offsets, expected.offsets) and np.array_equal(found.targets, expected.targets)
    assert found.cumulative == pytest.approx(expected.cumulative)


@pytest.mark.parametrize(("changes", "length"), [({}, 40), ({"walk.per_node": 15_000}, 20), ({"walk.length": 7}, 7)])
def test_walks_are_as_long_as_the_graph_can_afford(tmp_path, changes, length):
    source = write_edges(tmp_path / "e.tsv", nx.karate_club_graph().edges)
    counts = walkvec.run(source, tmp_path / "out", changes, until="walk")["walk"].counts
    assert counts["tokens"] == length * counts["walks"]


def test_the_preset_deepwalk_publishes_skipgrams_input_vectors_for_every_node(tmp_path):
    source = write_edges(tmp_path / "e.tsv", nx.lollipop_graph(5, 3).edges)
    walkvec.run(source, tmp_path / "out", walkvec.read_changes("deepwalk") | {"graph.directed": True})
    model = np.load(next(tmp_path.glob("out/stages/train-*/model.npz")))
    assert np.array_equal(walkvec.open_embeddings(tmp_path / "out").vectors, model["inputs"])
    assert model["warm_rounds"][0] == 0
    assert {row["origin"] for row in rows(tmp_path / "out/embeddings.parquet")} == {"trained"}


def test_the_preset_fast_finds_planted_groups(tmp_path):
    vectors = normalize(embed(tmp_path, GROUPS.edges, walkvec.read_changes("fast"))[0])
    nearest = np.argsort(-(vectors @ vectors.T), axis=1)[:, 1:6]
    assert np.mean(nearest // 150 == np.arange(len(vectors))[:, None] // 150) > 0.85


def test_roles_survive_in_a_dense_graph_whose_neighbours_are_not_alike(tmp_path):
    roles, pairs = np.arange(1500) % 3, np.random.default_rng(0).integers(1500, size=(60_000, 2))
    vectors, counts = embed(tmp_path, pairs[roles[pairs[:, 0]] != roles[pairs[:, 1]]].tolist(), CLASSIC)
    assert counts["warm_rounds"] == 16
    assert cross_val_score(LogisticRegression(), vectors, roles, cv=3).mean() > 0.9


def test_the_sides_of_a_dense_bipartite_graph_share_a_space(tmp_path):
    pairs = np.random.default_rng(0).integers(750, size=(40_000, 2)) + np.array([0, 750])
    vectors, _ = embed(tmp_path, pairs.tolist(), CLASSIC)
    assert np.linalg.norm(vectors, axis=1) == pytest.approx(2, abs=1e-4)
    units = normalize(vectors)
    assert (units[pairs[:, 0]] * units[pairs[:, 1]]).sum(axis=1).mean() > 0.15


def test_a_tiny_directed_graph_in_two_dimensions_can_be_searched(tmp_path):
    embed(tmp_path, [(0, 1), (1, 2)], {"graph.directed": True, "train.dim": 2, "walk.leaves": "fold"})
    assert walkvec.similar(tmp_path / "out", "1")
