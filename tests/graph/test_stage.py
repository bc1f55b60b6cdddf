import networkx as nx
import pytest

import embedding_lib as walkvec
from embedding_lib.messages.errors import InputError
from tests.support import named_edges, rows, write_edges


@pytest.fixture
def build(spark, tmp_path):
    def graph_of(edges, **settings):
        source = tmp_path / "edges.tsv"
        if edges:
            write_edges(source, edges)
        return walkvec.run(source, tmp_path / "out", {"graph": settings}, spark=spark, until="graph")["graph"]

    return graph_of


def pairs(graph, table="edges"):
    return {frozenset(edge) for edge in named_edges(graph, table)}


def test_repeats_and_both_directions_are_one_edge_and_every_node_stays(build):
    graph = build([("a", "b"), ("a", "b"), ("b", "a"), ("c", "b"), ("z", "z")])
    assert pairs(graph) == {frozenset("ab"), frozenset("bc")}
    assert list(named_edges(graph).values()) == [1, 1]
    assert ("c", "b") in named_edges(graph)
    assert sorted(node["id"] for node in rows(graph.location / "nodes")) == ["a", "b", "c", "z"]
    assert graph.counts["self_loops"] == 1


def test_weights_add_within_a_direction_and_the_larger_direction_counts(build):
    edges = [("a", "b", 1), ("a", "b", 2), ("b", "a", 2.5), ("b", "c", 4), ("c", "b", 4), ("c", "d", 0)]
    undirected = build(edges)
    assert {"".join(sorted(edge)): weight for edge, weight in named_edges(undirected).items()} == {"ab": 3, "bc": 4}
    assert (undirected.counts["nodes"], undirected.counts["zero_weights"]) == (4, 1)
    assert named_edges(build(None, directed=True)) == {("a", "b"): 3, ("b", "a"): 2.5, ("b", "c"): 4, ("c", "b"): 4}


def test_a_graph_with_nothing_to_walk_is_refused(build):
    with pytest.raises(InputError, match="self-loop or weighs 0"):
        build([("a", "a", 1), ("a", "b", 0)])


@pytest.mark.parametrize("directed", [False, True])
def test_pruning_keeps_each_sources_best_connected_targets(build, directed):
    listed = nx.gnm_random_graph(40, 260, seed=2, directed=True)
    graph = build(listed.edges, max_references=3, directed=directed)
    number = {int(node["id"]): node["node"] for node in rows(graph.location / "nodes")}
    degree = (listed if directed else listed.to_undirected()).degree
    best = [(a, b) for a in listed for b in sorted(listed[a], key=lambda b: (-degree[b], number[b]))[:3]]
    shape = tuple if directed else frozenset
    kept, everything = ({shape(map(str, edge)) for edge in edges} for edges in (best, listed.edges))
    assert set(map(shape, named_edges(graph))) == kept
    assert set(map(shape, named_edges(graph, "dropped"))) == everything - kept
    assert graph.counts["edges"] + graph.counts["dropped"] == len(everything)


def test_pruning_can_rank_by_pagerank(build, graphframes):
    # "top" has one citer besides "paper", but an important one; "busy" has three that nobody cites.
    edges = [("paper", "top"), ("paper", "busy"), ("hub", "top")]
    edges += [(f"fan{n}", "hub") for n in range(8)] + [(f"minor{n}", "busy") for n in range(3)]
    assert named_edges(build(edges, max_references=1, directed=True), "dropped").keys() == {("paper", "top")}
    by_rank = build(None, max_references=1, directed=True, rank_by="pagerank")
    assert named_edges(by_rank, "dropped").keys() == {("paper", "busy")}


def test_pruning_can_keep_a_core_and_large_components(build, graphframes):
    whole = nx.disjoint_union(nx.karate_club_graph(), nx.complete_graph(5))
    graph = build(whole.edges, min_core=3, min_component=6)
    assert pairs(graph) == {frozenset(map(str, edge)) for edge in nx.k_core(nx.karate_club_graph(), 3).edges}
    assert graph.counts["nodes"] == 39
    assert [name for name in graph.location.names() if name[0] != "_"] == ["dropped", "edges", "nodes"]
    assert not (graph.location / "_scratch").exists()


def test_more_nodes_than_can_be_numbered_are_refused(spark, tmp_path, monkeypatch):
    monkeypatch.setattr("embedding_lib.graph.stage.MOST_NODES", 2)
    with pytest.raises(walkvec.UserError, match="3 nodes; the limit is 2"):
        walkvec.run(write_edges(tmp_path / "e.tsv", [(1, 2), (2, 3)]), tmp_path / "out", spark=spark)
