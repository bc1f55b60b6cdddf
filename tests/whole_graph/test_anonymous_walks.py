from collections import Counter
from itertools import product

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from embedding_lib.backends.spark.session import Cluster
from embedding_lib.kernels.anonymous import patterns_of
from embedding_lib.messages.errors import LimitError
from embedding_lib.models.whole_graph import anonymous_walks
from embedding_lib.models.whole_graph.anonymous_walks import distributions, sample_size
from embedding_lib.settings.schema import Settings
from embedding_lib.store.locations import Location
from tests.support import collection_of


def shares(graphs, cluster=None, scratch=None, **changes):
    return distributions(collection_of(graphs), Settings().changed({"graphs": changes}), cluster, scratch)[0]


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


def test_executors_give_what_threads_give(spark, tmp_path, monkeypatch):
    monkeypatch.setattr(anonymous_walks, "_TASK_WALKS", 3000)
    graphs = [nx.complete_graph(size) for size in range(1, 14)]
    expected = shares(graphs, steps=4)
    monkeypatch.setattr(anonymous_walks, "_FEW_WALKS", 0)
    assert np.array_equal(shares(graphs, Cluster(Settings().spark, spark), Location.at(tmp_path), steps=4), expected)
    assert len(list(tmp_path.iterdir())) > 2


def test_an_exact_distribution_that_would_never_finish_is_refused():
    with pytest.raises(LimitError, match=r"graphs\.exact"):
        shares([nx.complete_graph(60)], exact=True)
