"""Whole runs on the embedded backend and on Spark give the same tables and the same walks."""

import random

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import embedding_lib as walkvec
from tests.support import QUICK, named_edges, record, rows, run_on, shard_bytes, write_edges

BACKENDS = ("embedded", "spark")


def contents(stages):
    graph = stages["graph"]
    tables = {name: named_edges(graph, name) for name in ("edges", "dropped")}
    return tables | {
        "counts": graph.counts,
        "nodes": rows(graph.location / "nodes"),
        "walks": shard_bytes(stages["walk"]),
    }


def run_on_both(source, folder, changes):
    """What both backends gave, once it is known to be the same."""
    found = []
    for name in BACKENDS:
        found.append(contents(walkvec.run(source, folder / name, changes | {"backend": name}, until="walk")))
        assert record(folder / name)["backend"] == name
    assert found[0] == found[1]
    return found[0]


def random_edges(seed, nodes):
    """With repeats, both directions, self-loops and weights of 0."""
    chance = random.Random(seed)
    names = [f"{chance.choice(['', '0', 'é', '박'])}{node}" for node in range(nodes)]
    edges = [(*chance.choices(names, k=2), chance.choice([0, 0.1, 0.7, 3])) for _ in range(4 * nodes)]
    return [("src", "dst", "weight"), (*names[:2], 1), *edges]


def test_a_pruned_corpus_is_the_same(spark, tmp_path):
    walkvec.write_sample(tmp_path / "corpus", 20)
    found = run_on_both(tmp_path / "corpus", tmp_path, walkvec.read_changes("cord19"))
    assert found["counts"]["papers"] == 20 and found["edges"] and found["dropped"] and found["walks"]


@settings(max_examples=4, phases=[Phase.generate])  # shrinking on Spark would take hours
@given(
    seed=st.integers(0, 1000),
    nodes=st.integers(2, 40),
    directed=st.booleans(),
    limit=st.none() | st.integers(1, 3),
    q=st.sampled_from([1, 0.25, 4]),
)
def test_random_graphs_are_the_same(spark, tmp_path_factory, seed, nodes, directed, limit, q):
    folder = tmp_path_factory.mktemp("random")
    changes = {"seed": seed, "graph.directed": directed, "graph.max_references": limit, "walk.q": q}
    assert run_on_both(write_edges(folder / "e.tsv", random_edges(seed, nodes)), folder, changes)["walks"]


@pytest.mark.parametrize(("first", "second"), [BACKENDS, BACKENDS[::-1]])
def test_a_weighted_directed_run_begun_on_one_backend_is_finished_on_the_other(spark, tmp_path, first, second):
    edges, changes = random_edges(1, 30), QUICK | {"graph.directed": True, "walk.p": 2}
    unbroken = run_on(edges, tmp_path / "unbroken", changes | {"backend": "embedded"})
    run_on(edges, tmp_path, changes | {"backend": first}, until="graph")
    assert record(tmp_path / "out")["backend"] == first

    stages = run_on(edges, tmp_path, changes | {"backend": second})
    assert [name for name, stage in stages.items() if stage.reused] == ["ingest", "graph"]
    assert record(tmp_path / "out")["backend"] == walkvec.status(tmp_path / "out")["backend"] == second
    assert contents(stages) == contents(unbroken)
    assert len(set(contents(stages)["edges"].values())) > 3
    assert rows(tmp_path / "out/embeddings.parquet") == rows(tmp_path / "unbroken/out/embeddings.parquet")
