from collections import defaultdict

import networkx as nx
import pytest
import scipy.io

import embedding_lib as walkvec
from embedding_lib.graph.analysis import analyze_graph
from embedding_lib.store.tables import ANALYSIS, read_folder
from tests.backends.engines import embedded, on_spark
from tests.graph.stages import built
from tests.support import rows


def analysed(backend, graph, *, directed):
    folder = graph.location / backend.name
    counts = analyze_graph(backend, graph, folder, directed=directed)
    table = read_folder(folder / "nodes", ANALYSIS).to_pylist()
    assert [row["node"] for row in table] == list(range(counts["nodes"]))
    return counts, {row["id"]: row for row in table}


def groups(table, name):
    members = defaultdict(set)
    for node, row in table.items():
        members[row[name]].add(node)
    assert all(label == min(table[node]["node"] for node in nodes) for label, nodes in members.items())
    return set(map(frozenset, members.values()))


def column(table, name):
    return {node: row[name] for node, row in table.items()}


def test_measures_agree_with_networkx_on_a_real_graph(shared, tmp_path):
    source = shared / "formats/netscience.mtx"
    graph = nx.relabel_nodes(nx.from_scipy_sparse_array(scipy.io.mmread(source)), lambda node: str(node + 1))
    settings = {"backend": "embedded"}
    walkvec.run(source, tmp_path, settings, until="graph")
    table = {row["id"]: row for row in rows(walkvec.analyze(tmp_path, settings).location)}
    assert column(table, "degree") == dict(graph.degree)
    assert groups(table, "component") == set(map(frozenset, nx.connected_components(graph)))
    assert column(table, "core") == nx.core_number(graph)
    ranks = nx.pagerank(graph, weight=None, tol=1e-12, max_iter=500)
    assert column(table, "pagerank") == pytest.approx(ranks, rel=1e-4)
    assert nx.community.modularity(graph, groups(table, "community"), weight=None) > 0.8
    assert walkvec.analyze(tmp_path, settings).reused


@pytest.fixture
def cliques_and_tail():
    graph = nx.DiGraph(["ab", "ba", "ac", "bc", "cd", "ed"])
    graph.add_edges_from(nx.complete_graph("pqrst").edges)
    graph.add_edges_from([*nx.complete_graph("vwxyz").edges, "tv"])
    graph.add_node("alone")
    return graph


def stored(graph, tmp_path):
    return built(embedded(), tmp_path, [*graph.edges, ("alone", "alone")], directed=True)


def test_a_directed_graph_has_directed_pagerank_and_undirected_groups(cliques_and_tail, tmp_path):
    counts, table = analysed(embedded(), stored(cliques_and_tail, tmp_path), directed=True)
    assert column(table, "pagerank") == pytest.approx(nx.pagerank(cliques_and_tail, tol=1e-12), rel=1e-4)
    assert column(table, "core") == nx.core_number(cliques_and_tail.to_undirected())
    assert groups(table, "component") == set(map(frozenset, nx.weakly_connected_components(cliques_and_tail)))
    assert groups(table, "community") > {frozenset("pqrst"), frozenset("vwxyz"), frozenset(["alone"])}
    assert counts == {"nodes": 16, "components": 3, "deepest_core": 4, "communities": len(groups(table, "community"))}


def test_graphframes_agrees_and_leaves_the_session_as_it_was(spark, graphframes, cliques_and_tail, tmp_path):
    graph = stored(cliques_and_tail, tmp_path)
    cached = set(spark.sparkContext._jsc.getPersistentRDDs())
    _, expected = analysed(embedded(), graph, directed=True)
    _, table = analysed(on_spark(spark), graph, directed=True)
    for name in ("node", "degree", "component", "core"):
        assert column(table, name) == column(expected, name)
    assert column(table, "pagerank") == pytest.approx(column(expected, "pagerank"), rel=1e-12)
    assert frozenset(["alone"]) in groups(table, "community")
    assert table["p"]["community"] == table["q"]["community"] != table["a"]["community"]
    assert not (graph.location / "spark" / "_scratch").files()
    assert spark.sparkContext.getCheckpointDir() is None
    assert set(spark.sparkContext._jsc.getPersistentRDDs()) == cached
