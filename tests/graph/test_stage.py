import sys
from itertools import permutations

import networkx as nx
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from embedding_lib.messages.errors import InputError
from tests.backends.engines import backend_named, embedded, on_both
from tests.graph.reference import expected_edges, number_ids
from tests.graph.stages import built
from tests.support import named_edges, rows

ENDS = st.integers(0, 11)
EDGE_LISTS = st.lists(st.tuples(ENDS, ENDS), min_size=8, max_size=60) | st.lists(
    st.tuples(ENDS, ENDS, st.sampled_from([0, 0.5, 1, 3])), min_size=8, max_size=60
)
LIMITS = st.none() | st.integers(1, 3)


@pytest.fixture
def build(tmp_path):
    return lambda edges, **settings: built(embedded(), tmp_path, edges, **settings)


def pairs(graph):
    return {frozenset(edge) for edge in named_edges(graph)}


def test_repeats_and_both_directions_are_one_edge_and_every_node_stays(build):
    graph = build(["ab", "ab", "ba", "cb", "zz"])
    assert pairs(graph) == {frozenset("ab"), frozenset("bc")}
    assert list(named_edges(graph).values()) == [1, 1]
    assert ("c", "b") in named_edges(graph)
    assert sorted(node["id"] for node in rows(graph.location / "nodes")) == ["a", "b", "c", "z"]
    assert graph.counts == {"nodes": 4, "edges": 2, "dropped": 0, "self_loops": 1, "zero_weights": 0, "repeats": 2}


def test_weights_add_within_a_direction_and_the_larger_direction_counts(build):
    edges = [("a", "b", 1), ("a", "b", 2), ("b", "a", 2.5), ("b", "c", 4), ("c", "b", 4), ("c", "d", 0)]
    undirected = build(edges)
    assert {"".join(sorted(edge)): weight for edge, weight in named_edges(undirected).items()} == {"ab": 3, "bc": 4}
    assert (undirected.counts["nodes"], undirected.counts["zero_weights"]) == (4, 1)
    assert named_edges(build(edges, directed=True)) == {("a", "b"): 3, ("b", "a"): 2.5, ("b", "c"): 4, ("c", "b"): 4}


@on_both
def test_a_sum_of_weights_does_not_depend_on_their_order(name, request, tmp_path):
    scales = [1, 2.0**-700, 2.0**700]
    orders = list(permutations([0.1, 0.2, 0.3]))
    edges = [(scale, order, weight * scale) for scale in scales for order in orders for weight in order]
    edges += [("huge", "x", 1e308)] * 3 + [("tiny", "x", 5e-324)] * 3 + [("two", "x", 0.1), ("two", "x", 0.2)]
    weights = named_edges(built(backend_named(name, request), tmp_path, edges, directed=True))
    for scale in scales:
        (total,) = {weights[str(scale), str(order)] for order in orders}
        assert total / scale == pytest.approx(0.6, rel=1e-7)
    assert weights["huge", "x"] == sys.float_info.max
    assert weights["tiny", "x"] == 3 * 5e-324
    assert weights["two", "x"] == 0.1 + 0.2


@on_both
def test_listed_nodes_keep_their_columns_and_may_be_rewritten_first(name, request, tmp_path):
    columns = {"id": list("aazq"), "title": [None, "A", "Z", "Q"], "shelf": [3, 3, None, 1], "new": [True] * 4}
    query = "SELECT * FROM {nodes} WHERE id <> 'q'"
    graph = built(backend_named(name, request), tmp_path, ["ab"], nodes=pa.table(columns), nodes_query=query)
    number = number_ids(["ab", "zz"])
    assert sorted(rows(graph.location / "nodes"), key=lambda node: node["id"]) == [
        {"node": number["a"], "id": "a", "title": "A", "shelf": 3, "new": True},
        {"node": number["b"], "id": "b", "title": None, "shelf": None, "new": None},
        {"node": number["z"], "id": "z", "title": "Z", "shelf": None, "new": True},
    ]


def test_a_graph_with_nothing_to_walk_is_refused(build):
    with pytest.raises(InputError, match="self-loop or weighs 0"):
        build([("a", "a", 1), ("a", "b", 0)], min_core=1, min_component=2, max_references=1, rank_by="pagerank")
    with pytest.raises(InputError, match="pruning removed them all"):
        build(["ab"], min_core=2, min_component=2)


def test_pruning_can_rank_by_pagerank(build):
    # "top" has one citer besides "paper", but an important one; "busy" has three that nobody cites.
    edges = [("paper", "top"), ("paper", "busy"), ("hub", "top")]
    edges += [(f"fan{n}", "hub") for n in range(8)] + [(f"minor{n}", "busy") for n in range(3)]
    assert named_edges(build(edges, max_references=1, directed=True), "dropped").keys() == {("paper", "top")}
    by_rank = build(edges, max_references=1, directed=True, rank_by="pagerank")
    assert named_edges(by_rank, "dropped").keys() == {("paper", "busy")}


def test_pruning_can_keep_a_core_and_large_components(build):
    whole = nx.disjoint_union(nx.karate_club_graph(), nx.complete_graph(5))
    graph = build(whole.edges, min_core=3, min_component=6)
    assert pairs(graph) == {frozenset(map(str, edge)) for edge in nx.k_core(nx.karate_club_graph(), 3).edges}
    assert graph.counts["nodes"] == 39
    assert graph.location.names() == ["dropped", "edges", "nodes"]


@given(
    edges=EDGE_LISTS, directed=st.booleans(), references=LIMITS, core=LIMITS, component=st.none() | st.integers(2, 6)
)
def test_any_small_graph_matches_the_reference(tmp_path, edges, directed, references, core, component):
    settings = {"directed": directed, "max_references": references, "min_core": core, "min_component": component}
    kept, dropped = expected_edges(edges, **settings)
    if not kept:
        with pytest.raises(InputError, match="No edge is left"):
            built(embedded(), tmp_path, edges, **settings)
        return
    graph = built(embedded(), tmp_path, edges, **settings)
    assert {node["id"]: node["node"] for node in rows(graph.location / "nodes")} == number_ids(edges)
    assert named_edges(graph) == kept
    assert named_edges(graph, "dropped") == dropped
    assert (graph.counts["edges"], graph.counts["dropped"]) == (len(kept), len(dropped))
