import tracemalloc
from collections import Counter, defaultdict
from itertools import pairwise

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chi2

from embedding_lib.kernels.csr import build_csr
from embedding_lib.kernels.walks import WalkRule, make_walks
from tests.support import as_lists, csr


def walks_over(graph, per_node, length, p=1.0, q=1.0, seed=0):
    starts = np.flatnonzero(np.diff(graph.offsets)).astype(np.int32)
    return make_walks(graph, starts, 0, per_node * len(starts), WalkRule(length, p, q, seed))


def small_graph(directed, weighted):
    """Dense and sparse parts, a hub, a leaf and triangles, so that every branch of a step is taken."""
    graph = nx.gnp_random_graph(9, 0.45, seed=4, directed=directed)
    graph.add_edges_from([(0, node) for node in range(1, 11)] + [(9, 0), (10, 0), (10, 3)])
    random = np.random.default_rng(1)
    nx.set_edge_attributes(graph, {edge: random.uniform(0.2, 5) if weighted else 1 for edge in graph.edges}, "weight")
    return graph


def exact_chances(graph, previous, node, p, q):
    def bias(target):
        if previous is None:
            return 1
        return 1 / p if target == previous else 1 if graph.has_edge(previous, target) else 1 / q

    masses = {target: about["weight"] * bias(target) for target, about in graph[node].items()}
    return {target: mass / sum(masses.values()) for target, mass in masses.items()}


def fit_to(graph, walks, p, q):
    """The chi-square p-value of all steps, given the two nodes before each."""
    seen = defaultdict(Counter)
    for walk in walks:
        for previous, node, target in zip([None, *walk], walk, walk[1:], strict=False):
            seen[previous, node][target] += 1
    statistic = freedom = 0
    for (previous, node), counts in seen.items():
        expected = {to: chance * counts.total() for to, chance in exact_chances(graph, previous, node, p, q).items()}
        assert counts.keys() <= expected.keys()
        rare = [to for to in expected if expected[to] < 5]
        cells = [(counts[to], expected[to]) for to in expected if to not in rare]
        rare_seen, rare_expected = sum(counts[to] for to in rare), sum(expected[to] for to in rare)
        assert rare_seen <= rare_expected + 5 * rare_expected**0.5 + 3
        statistic += sum((count - mean) ** 2 / mean for count, mean in cells)
        freedom += max(0, len(cells) - 1) + (rare_expected / counts.total() if cells else 0)
    return chi2.sf(statistic, freedom)


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    ("p", "q"), [(1, 1), (0.25, 4), (4, 0.25), (2, 1), (1000, 1000), (0.001, 0.001), (1000, 0.001)]
)
def test_steps_have_the_exact_distribution(directed, weighted, p, q):
    graph = small_graph(directed, weighted)
    walks = walks_over(csr(list(graph.edges(data="weight") if weighted else graph.edges), directed), 2000, 10, p, q)
    assert fit_to(graph, as_lists(walks), p, q) > 1e-4


def test_that_check_notices_a_slightly_wrong_bias():
    graph = small_graph(directed=False, weighted=False)
    assert fit_to(graph, as_lists(walks_over(csr(list(graph.edges)), 2000, 10, 1.0, 1.15)), 1, 1) < 1e-9


@given(
    st.dictionaries(st.tuples(st.integers(0, 11), st.integers(0, 11)), st.floats(1e-300, 1e300), min_size=1),
    st.booleans(),
    st.sampled_from([1e-6, 0.5, 1.0, 1e6]),
    st.sampled_from([1e-6, 1.0, 3.0, 1e6]),
)
def test_every_step_is_an_edge_and_only_a_sink_ends_a_walk(weights, directed, p, q):
    graph = nx.DiGraph() if directed else nx.Graph()
    graph.add_weighted_edges_from((a, b + (a == b), weight) for (a, b), weight in weights.items())
    for walk in as_lists(walks_over(csr(list(graph.edges(data="weight")), directed), 5, 8, p, q)):
        assert all(graph.has_edge(*step) for step in pairwise(walk))
        assert len(walk) == 8 or not graph[walk[-1]]


def test_a_walk_stops_at_a_sink():
    assert sorted(as_lists(walks_over(csr([(0, 1), (1, 2)], directed=True), 1, 5))) == [[0, 1, 2], [1, 2]]


@given(st.integers(2, 700))
def test_each_round_starts_once_at_every_node(size):
    starts = [walk[0] for walk in as_lists(walks_over(csr([(n, n + 1) for n in range(size - 1)]), 2, 2))]
    assert sorted(starts[:size]) == sorted(starts[size:]) == list(range(size))


def test_rounds_are_shuffled_and_differ():
    first, second = walks_over(csr([(n, n + 1) for n in range(4999)]), 2, 2).nodes[::2].reshape(2, -1)
    assert abs(np.corrcoef([first, second, np.arange(5000)])[np.triu_indices(3, 1)]).max() < 0.06


@given(st.integers(1, 999))
def test_walks_do_not_depend_on_how_they_are_cut_up(cut):
    graph, rule = csr(list(nx.karate_club_graph().edges)), WalkRule(6, 0.5, 2.0, 7)
    starts = np.arange(34, dtype=np.int32)
    parts = as_lists(make_walks(graph, starts, 0, cut, rule)) + as_lists(
        make_walks(graph, starts, cut, 1000 - cut, rule)
    )
    assert parts == as_lists(make_walks(graph, starts, 0, 1000, rule))


def test_another_seed_gives_other_walks():
    graph = csr(list(nx.karate_club_graph().edges))
    assert sorted(as_lists(walks_over(graph, 2, 8, seed=1))) != sorted(as_lists(walks_over(graph, 2, 8, seed=2)))


@pytest.mark.parametrize(("p", "q"), [(0.001, 1000.0), (1000.0, 1000.0), (1000.0, 0.001)])
def test_node2vec_crosses_a_star_of_a_million_leaves_with_no_table(p, q):
    leaves = 1_000_000
    walks_over(csr([(0, 1)]), 1, 4, p, q)  # compile first
    tracemalloc.start()
    star = build_csr(leaves + 1, np.zeros(leaves, np.int32), np.arange(1, leaves + 1, dtype=np.int32), directed=False)
    walks = walks_over(star, 1, 3, p, q).nodes.reshape(-1, 3)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    returned = np.mean(walks[:, 0] == walks[:, 2])
    assert returned == pytest.approx((1 / p) / (1 / p + (leaves - 1) / q), abs=0.002)
    assert peak < 100 * leaves
