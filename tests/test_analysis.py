from collections import defaultdict

import networkx as nx
import pytest
import scipy.io

import embedding_lib as walkvec
from tests.support import rows, write_edges


def analysed(spark, source, output, **graph):
    walkvec.run(source, output, {"graph": graph}, spark=spark, until="graph")
    return {row["id"]: row for row in rows(walkvec.analyze(output, spark=spark).location)}


def groups(table, column):
    members = defaultdict(set)
    for node, row in table.items():
        members[row[column]].add(node)
    return set(map(frozenset, members.values()))


def column(table, name):
    return {node: row[name] for node, row in table.items()}


def test_measures_agree_with_networkx_on_a_real_graph(spark, graphframes, shared, tmp_path):
    source = shared / "formats/netscience.mtx"
    graph = nx.relabel_nodes(nx.from_scipy_sparse_array(scipy.io.mmread(source)), lambda node: str(node + 1))
    table = analysed(spark, source, tmp_path)
    assert column(table, "degree") == dict(graph.degree)
    assert groups(table, "component") == set(map(frozenset, nx.connected_components(graph)))
    assert column(table, "core") == nx.core_number(graph)
    assert column(table, "pagerank") == pytest.approx(
        nx.pagerank(graph, weight=None, tol=1e-12, max_iter=500), rel=2e-3
    )
    assert nx.community.modularity(graph, groups(table, "community"), weight=None) > 0.8
    assert not list(tmp_path.rglob("*checkpoints*"))
    assert spark.sparkContext.getCheckpointDir() is None
    assert walkvec.analyze(tmp_path, spark=spark).reused


def test_a_directed_graph_has_directed_pagerank_and_undirected_cores(spark, graphframes, tmp_path):
    graph = nx.DiGraph(["ab", "ba", "ac", "bc", "cd", "ed"])
    table = analysed(spark, write_edges(tmp_path / "e.tsv", graph.edges), tmp_path / "out", directed=True)
    assert column(table, "pagerank") == pytest.approx(nx.pagerank(graph, tol=1e-12), rel=1e-3)
    assert column(table, "core") == nx.core_number(graph.to_undirected())
