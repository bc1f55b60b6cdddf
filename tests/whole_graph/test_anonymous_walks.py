import tempfile
from collections import Counter
from itertools import product
from unittest.mock import patch

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import embedding_lib as walkvec
from embedding_lib.backends.embedded.backend import EmbeddedBackend
from embedding_lib.kernels.anonymous import patterns_of
from embedding_lib.messages.errors import LimitError
from embedding_lib.models.whole_graph import anonymous_walks
from embedding_lib.models.whole_graph.anonymous_walks import distributions, sample_size
from embedding_lib.settings.schema import Settings
from embedding_lib.store.locations import Location
from tests.support import Tasks, collection_of, record, rows, write_edges


def shares(graphs, **changes):
    settings = Settings().changed({"graphs": changes})
    with tempfile.TemporaryDirectory() as scratch:
        return distributions(collection_of(graphs), settings, EmbeddedBackend(), Location.at(scratch))[0]


def anonymous(walk):
    return tuple(list(dict.fromkeys(walk)).index(node) for node in walk)


def by_enumeration(graph, steps):
    starts, found = [node for node in graph if graph[node]], Counter()
    walks = [((node,), 1 / len(starts)) for node in starts]
    for _ in range(steps):
        walks = [((*walk, node), chance / len(graph[walk[-1]])) for walk, chance in walks for node in graph[walk[-1]]]
    for walk, chance in walks:
        found[anonymous(walk)] += chance
    every = {anonymous(walk) for walk in product(range(steps + 1), repeat=steps + 1) if all(np.diff(walk))}
    return [found[pattern] for pattern in sorted(every)]


def test_patterns_are_counted_by_the_bell_numbers():
    assert [patterns_of(steps).total for steps in range(2, 9)] == [2, 5, 15, 52, 203, 877, 4140]


def test_the_sample_size_is_the_papers():
    assert sample_size(877, 0.1, 0.01) == 122_500


@given(seed=st.integers(0, 1000), nodes=st.integers(1, 8), edges=st.integers(0, 14), steps=st.integers(2, 4))
def test_the_exact_distribution_is_that_of_every_walk_however_nodes_are_numbered(seed, nodes, edges, steps):
    graph = nx.gnm_random_graph(nodes, edges, seed)
    renumbered = nx.relabel_nodes(graph, dict(enumerate(np.random.default_rng(seed).permutation(nodes))))
    for row in shares([graph, renumbered], steps=steps, exact=True):
        assert row == pytest.approx(by_enumeration(graph, steps), abs=1e-6)


@pytest.mark.parametrize(("steps", "error"), [(3, 0.02), (7, 0.1)])
def test_sampled_distributions_are_within_the_promised_error(steps, error):
    graphs = [nx.gnm_random_graph(12, 8 + seed, seed) for seed in range(20)] + [nx.empty_graph(3)]
    errors = abs(shares(graphs, steps=steps, exact=False, error=error) - shares(graphs, steps=steps, exact=True)).sum(
        axis=1
    )
    assert errors[:-1].min() > 0 and errors.max() < error


@pytest.fixture
def embed(tmp_path, monkeypatch):
    """Complete graphs, in several tasks."""
    monkeypatch.setattr(anonymous_walks, "_TASK_WALKS", 3000)
    edges = [(size, *edge) for size in range(2, 14) for edge in nx.complete_graph(size).edges]
    table = write_edges(tmp_path / "g.tsv", [("graph", "src", "dst"), *edges])

    def embed(name, backend="embedded"):
        settings = {"backend": backend, "graphs": {"method": "anonymous-walks", "steps": 4}}
        walkvec.embed_graphs(table, tmp_path / name, settings)
        return rows(tmp_path / name / "embeddings.parquet")

    return embed


def test_executors_give_what_threads_give(spark, embed, tmp_path):
    assert embed("executors", "spark") == embed("threads")
    assert record(tmp_path / "executors")["backend"] == "spark"


def test_a_run_that_was_cut_off_keeps_its_finished_tasks(embed):
    with patch.object(anonymous_walks, "_rows", wraps=anonymous_walks._rows) as computed:
        expected = embed("unbroken")
        tasks = computed.call_count
        with Tasks(stop_in=0), pytest.raises(KeyboardInterrupt):
            embed("resumed")
        computed.reset_mock()
        assert embed("resumed") == expected
    assert computed.call_count == tasks - 1 > 1


def test_an_exact_distribution_that_would_never_finish_is_refused():
    with pytest.raises(LimitError, match=r"graphs\.exact"):
        shares([nx.complete_graph(60)], exact=True)
