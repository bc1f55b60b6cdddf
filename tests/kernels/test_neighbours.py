import networkx as nx
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from embedding_lib.kernels.neighbours import fold_in
from tests.support import csr


@given(st.integers(0, 1000), st.sets(st.integers(0, 19), min_size=1, max_size=5))
def test_a_folded_node_is_the_mean_of_its_neighbours_that_are_nearer_to_a_trained_one(seed, trained):
    graph = nx.gnm_random_graph(20, 20, seed=seed)
    mask = np.isin(np.arange(20), list(trained))
    vectors = np.random.default_rng(seed).normal(size=(20, 3)).astype(np.float32) * mask[:, None]
    expected, distance = vectors.copy(), nx.multi_source_dijkstra_path_length(graph, trained)
    for node in sorted(distance.keys() - trained, key=distance.get):
        expected[node] = expected[[other for other in graph[node] if distance[other] < distance[node]]].mean(axis=0)

    placed = fold_in(csr(list(graph.edges), nodes=20), vectors, mask)
    assert set(np.flatnonzero(placed)) == distance.keys()
    np.testing.assert_allclose(vectors, expected, atol=1e-6)
