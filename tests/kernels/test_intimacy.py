import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from embedding_lib.kernels.intimacy import ABSENT, find_contexts
from embedding_lib.kernels.roles import subtree_labels
from tests.support import csr


def contexts_and_intimacy(graph, size, tolerance):
    adjacency = nx.to_numpy_array(graph, range(len(graph)))
    strengths = adjacency.sum(axis=1)
    scale = np.maximum(strengths, 1e-30) ** -0.5
    dense = 0.15 * np.linalg.inv(np.eye(len(graph)) - 0.85 * scale[:, None] * adjacency * scale)
    np.fill_diagonal(dense, 0)
    rows = csr(list(graph.edges(data="weight", default=1)), nodes=len(graph))
    return find_contexts(rows, strengths, range(len(graph)), size, tolerance), dense


@given(seed=st.integers(0, 1000), nodes=st.integers(3, 40), size=st.integers(1, 12), weighted=st.booleans())
def test_a_context_is_the_top_of_a_row_of_the_dense_inverse(seed, nodes, size, weighted):
    graph, random = nx.gnm_random_graph(nodes, nodes, seed), np.random.default_rng(seed)
    nx.set_edge_attributes(graph, {edge: random.uniform(0.2, 5) if weighted else 1 for edge in graph.edges}, "weight")
    contexts, dense = contexts_and_intimacy(graph, size, 1e-9)
    for centre, (members, intimacy, hops) in enumerate(zip(*contexts, strict=True)):
        found, distances = members != ABSENT, nx.single_source_shortest_path_length(graph, centre)
        assert found.sum() == min(size, len(distances) - 1)
        assert intimacy[found] == pytest.approx(dense[centre, members[found]], abs=1e-5)
        assert intimacy[found] == pytest.approx(np.sort(dense[centre])[::-1][: found.sum()], abs=1e-5)
        assert hops[found].tolist() == [distances[member] for member in members[found]]


def test_at_the_default_tolerance_contexts_hold_nearly_all_the_intimacy_that_they_could():
    graph = nx.powerlaw_cluster_graph(600, 2, 0.3, seed=1)
    contexts, dense = contexts_and_intimacy(graph, 7, 1e-2 / 7)
    assert np.take_along_axis(dense, contexts.nodes, axis=1).sum() > 0.98 * np.sort(dense)[:, -7:].sum()
    distances = nx.floyd_warshall_numpy(graph, range(600))
    assert (np.take_along_axis(distances, contexts.nodes, axis=1) == contexts.hops).all()


@given(seed=st.integers(0, 1000), nodes=st.integers(3, 30))
def test_subtree_labels_group_nodes_as_networkx_does_however_they_are_numbered(seed, nodes):
    graph, order = nx.gnm_random_graph(nodes, nodes + 2, seed), np.random.default_rng(seed).permutation(nodes)
    nx.set_node_attributes(graph, {node: node % 2 for node in graph}, "kind")
    kinds = np.arange(nodes, dtype=np.uint64) % 2
    ours = subtree_labels(csr(list(graph.edges), nodes=nodes), kinds, 2)
    theirs = nx.weisfeiler_lehman_subgraph_hashes(graph, node_attr="kind", iterations=2)
    for rounds in (1, 2):
        pairs = {(ours[rounds, node], theirs[node][rounds - 1]) for node in graph}
        assert len(pairs) == len(set(ours[rounds])) == len({hashes[rounds - 1] for hashes in theirs.values()})
    renumbered = csr([(order[a], order[b]) for a, b in graph.edges], nodes=nodes)
    assert (subtree_labels(renumbered, kinds[np.argsort(order)], 2)[:, order] == ours).all()
