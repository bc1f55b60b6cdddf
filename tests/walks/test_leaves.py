import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.preprocessing import normalize

import embedding_lib as walkvec
from embedding_lib.walks import stage
from tests.support import rows, write_edges

FOLD = {"walk.leaves": "fold", "walk.length": 6, "train.dim": 8, "train.threads": 1}

# Groups with leaves, a star, a path, a tree and a lone edge.
MIXED = nx.disjoint_union_all(
    [nx.planted_partition_graph(3, 20, 0.4, 0.02, seed=1), nx.star_graph(6), nx.path_graph(4), nx.balanced_tree(2, 3)]
)
MIXED.add_edges_from([(200, 201), *((node, 100 + node) for node in range(60))])


def origins(output):
    return {row["id"]: row["origin"] for row in rows(output / "embeddings.parquet")}


def walks_of(stages):
    ids = [node["id"] for node in rows(stages["graph"].location / "nodes")]
    return [[ids[node] for node in row["walk"]] for row in rows(stages["walk"].location)]


@settings(max_examples=25)
@given(
    st.lists(st.tuples(st.integers(0, 14), st.integers(0, 14)).filter(lambda e: e[0] != e[1]), min_size=1, max_size=16),
    st.booleans(),
)
def test_only_leaves_are_left_out_and_every_node_gets_a_vector(tmp_path_factory, edges, directed):
    folder, graph = tmp_path_factory.mktemp("leaves"), nx.Graph([(str(a), str(b)) for a, b in edges])
    changes = FOLD | {"graph.directed": directed, "walk.per_node": 200}
    stages = walkvec.run(write_edges(folder / "e.tsv", edges), folder / "out", changes | {"input.header": False})
    walked, embeddings = {node for walk in walks_of(stages) for node in walk}, walkvec.open_embeddings(folder / "out")
    assert embeddings.vectors.any(axis=1).all()
    for component in nx.connected_components(graph):
        inner = {node for node in component if graph.degree[node] > 1}
        assert inner <= walked and len(walked & component) == max(len(inner), 2)
        for leaf in component - walked:
            own, neighbours = normalize(embeddings[[leaf, *graph[leaf]]][:, :-1])  # the last column may be direction
            assert own == pytest.approx(neighbours, abs=1e-5)


@pytest.mark.parametrize("directed", [False, True])
def test_both_strategies_take_the_same_walks_without_leaves(tmp_path, backend, directed):
    source = write_edges(tmp_path / "e.tsv", [(a, b, 1 + (a + b) % 3) for a, b in MIXED.edges])
    changes = FOLD | {"graph.directed": directed, "walk.q": 2, "walk.length": 3}
    whole = walkvec.run(source, tmp_path / "whole", changes | {"backend": "embedded"}, until="walk")
    sharded = {"walk.strategy": "sharded", "walk.parts": 2}
    parts = walkvec.run(source, tmp_path / "parts", changes | sharded, until="walk", **backend)
    assert walks_of(parts) == walks_of(whole)
    assert parts["walk"].counts["leaves_left_out"] == 60 + 5 + 2 + 8


@pytest.mark.parametrize("engine", [{"train.engine": "spark", "train.blocks": 3}, {"train.engine": "gensim"}], ids=str)
def test_every_engine_folds_the_same_leaves(tmp_path, engine):
    source = write_edges(tmp_path / "e.tsv", MIXED.edges)
    walkvec.run(source, tmp_path / "native", FOLD)
    walkvec.run(source, tmp_path / "other", FOLD | engine | {"backend": "embedded"})
    assert origins(tmp_path / "other") == origins(tmp_path / "native")
    embeddings = walkvec.open_embeddings(tmp_path / "other")
    assert embeddings["107"] == pytest.approx(embeddings["7"]) and embeddings["7"].any()


def test_leaves_stay_trained_and_findable_until_a_graph_is_large(tmp_path, monkeypatch):
    source = write_edges(tmp_path / "e.tsv", MIXED.edges)
    walkvec.run(source, tmp_path / "small")
    assert set(origins(tmp_path / "small").values()) == {"trained"}
    assert "107" in [match["id"] for match in walkvec.similar(tmp_path / "small", "7", top=3)]
    monkeypatch.setattr(stage, "_FEWEST_NODES_TO_FOLD", 100)
    walkvec.run(source, tmp_path / "large")
    assert origins(tmp_path / "large")["107"] == "folded"


def test_an_update_promotes_a_leaf_and_is_written_again_from_its_model(tmp_path):
    out = tmp_path / "out"
    changes = FOLD | {"train.previous": out, "graph.directed": True}
    walkvec.run(write_edges(tmp_path / "e.tsv", MIXED.edges), out, changes)
    stages = walkvec.run(write_edges(tmp_path / "e.tsv", [*MIXED.edges, (107, 8)]), out, changes)
    assert origins(out)["107"] == "trained" and stages["train"].counts["median_cosine"] > 0.9
    before = walkvec.open_embeddings(out).vectors
    (out / "embeddings.parquet").unlink()
    assert walkvec.run(None, out)["train"].reused
    assert np.array_equal(walkvec.open_embeddings(out).vectors, before)


@pytest.mark.parametrize(
    "more", [{}, {"train.engine": "spark", "backend": "embedded"}, {"train.previous": "out"}], ids=str
)
def test_a_folded_leaf_shows_its_own_direction(tmp_path, monkeypatch, more):
    monkeypatch.chdir(tmp_path)
    source = write_edges(tmp_path / "e.tsv", [*MIXED.edges, (0, "sink"), ("spring", 0)])
    walkvec.run(source, "out", FOLD)
    walkvec.run(source, "out", FOLD | {"graph.directed": True} | more)
    sink, spring = normalize(walkvec.open_embeddings("out")[["sink", "spring"]])
    assert origins(tmp_path / "out")["sink"] == "folded"
    assert (sink[-1], spring[-1]) == pytest.approx((0.4, -0.4))


def test_an_update_that_begins_to_fold_stays_in_the_space(tmp_path):
    source = write_edges(tmp_path / "e.tsv", [(f"hub{leaf // 20}", leaf) for leaf in range(4000)])
    walkvec.run(source, tmp_path / "out", {"walk.leaves": "walk", "walk.length": 6, "train.dim": 32})
    changes = FOLD | {"train.dim": 32, "train.previous": tmp_path / "out"}
    assert walkvec.run(source, tmp_path / "out", changes)["train"].counts["median_cosine"] > 0.7
