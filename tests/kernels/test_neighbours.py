import networkx as nx
import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from sklearn.preprocessing import normalize

from embedding_lib.kernels.lanes import width_of
from embedding_lib.kernels.neighbours import add_neighbours
from embedding_lib.models.folding import fitted_nodes
from embedding_lib.store.published import UNREACHED
from tests.support import csr, stored_graph


@given(st.integers(0, 1000), st.sets(st.integers(0, 19), min_size=1, max_size=5))
def test_a_folded_node_is_the_mean_of_its_neighbours_that_are_nearer_to_a_trained_one(tmp_path_factory, seed, trained):
    graph = nx.gnm_random_graph(20, 20, seed=seed)
    mask = np.isin(np.arange(20), list(trained))
    vectors = np.random.default_rng(seed).normal(size=(20, 3)).astype(np.float32) * mask[:, None]
    expected, distance = vectors.copy(), nx.multi_source_dijkstra_path_length(graph, trained)
    for node in sorted(distance.keys() - trained, key=distance.get):
        expected[node] = expected[[other for other in graph[node] if distance[other] < distance[node]]].mean(axis=0)

    stage = stored_graph(tmp_path_factory.mktemp("graph"), graph.edges)
    stage.counts["nodes"] = 20  # the last may have no edge
    vectors, origins = fitted_nodes(stage, vectors, mask).rows(0, len(vectors))
    assert set(np.flatnonzero(origins != UNREACHED)) == distance.keys()
    np.testing.assert_allclose(vectors, expected, atol=1e-6)


@given(st.integers(0, 1000), st.integers(1, 20), st.booleans())
def test_averaging_matches_a_matrix_product_in_blocks_of_any_size(seed, size, weighted):
    random, graph = np.random.default_rng(seed), nx.gnm_random_graph(20, 30, seed=seed)
    edges = [(a, b, random.uniform(0.1, 9)) if weighted else (a, b) for a, b in graph.edges]
    graph.add_weighted_edges_from(edges if weighted else [])
    source, target = random.normal(size=(2, 20, 32)).astype(np.float32)
    expected = target + normalize(nx.to_numpy_array(graph), "l1") @ source
    stored = csr(edges, nodes=20)
    cursors = stored.offsets[:-1].copy()
    for first in range(0, 20, size):
        add_neighbours(stored, 0, cursors, source[first : first + size], first, target, width_of(source))
    np.testing.assert_allclose(target, expected, atol=1e-5)
