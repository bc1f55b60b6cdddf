"""Each kind of INPUT, through Spark."""

import networkx as nx
import numpy as np
import pytest
import scipy.io

import embedding_lib as walkvec
from embedding_lib.ingest.tabular import reader
from embedding_lib.messages.errors import InputError, LimitError
from tests.support import named_edges, rows


@pytest.fixture
def ingest(spark, tmp_path):
    def raw_tables(source, **settings):
        stage = walkvec.run(source, tmp_path / "out", {"input": settings}, spark=spark, until="ingest")["ingest"]
        nodes = rows(stage.location / "nodes") if (stage.location / "nodes").exists() else []
        return sorted(tuple(row.values()) for row in rows(stage.location / "edges")), {
            n["id"]: n["title"] for n in nodes
        }

    return raw_tables


@pytest.mark.parametrize(
    ("name", "nodes", "edges"),
    [
        ("karate.adjlist", 34, 78),
        ("karate.mtx", 34, 78),
        ("karate.edg", 34, 77),
        ("netscience.mtx", 1589, 2742),
        ("p2p-Gnutella08.edgelist", 6301, 20777),
        ("cora.cites", 2708, 5278),
        ("blogcatalog.mat", 10312, 333983),
        ("mutag_1.graphml", 23, 27),
    ],
)
def test_published_files_give_their_known_counts(spark, shared, tmp_path, name, nodes, edges):
    counts = walkvec.run(shared / "formats" / name, tmp_path, spark=spark, until="graph")["graph"].counts
    assert (counts["nodes"], counts["edges"]) == (nodes, edges)


def test_an_adjacency_list_keeps_a_node_without_neighbours(ingest, tmp_path):
    (tmp_path / "g.adjlist").write_text("# by hand\na b c\nd\n")
    assert ingest(tmp_path / "g.adjlist") == ([("a", "b", None), ("a", "c", None)], {"d": None})


def test_matrices_keep_their_own_numbering_and_weights(ingest, tmp_path):
    matrix = np.array([[0, 2.5, 0], [0, 0, 0], [0, 0, 0]])
    scipy.io.mmwrite(tmp_path / "g.mtx", scipy.sparse.coo_array(matrix))
    scipy.io.savemat(tmp_path / "g.mat", {"A": matrix, "group": np.ones((3, 2))})
    assert ingest(tmp_path / "g.mtx") == ([("1", "2", 2.5)], dict.fromkeys("123"))
    assert ingest(tmp_path / "g.mat") == ([("0", "1", 2.5)], dict.fromkeys("012"))


def test_graphml_brings_titles_and_weights(ingest, tmp_path):
    graph = nx.DiGraph([("a", "b", {"weight": 3.0, "km": 4})])
    graph.add_node("c", name="Alone")
    nx.write_graphml(graph, tmp_path / "g.graphml")
    assert ingest(tmp_path / "g.graphml") == ([("a", "b", 3.0)], {"a": None, "b": None, "c": "Alone"})
    assert ingest(tmp_path / "g.graphml", cost="km")[0] == [("a", "b", 0.25)]


def test_a_node_file_brings_titles_and_lone_nodes(ingest, tmp_path):
    (tmp_path / "e.txt").write_text("a b\n")
    (tmp_path / "n.csv").write_text('Title;year;ID\n"One;\ntwo";1999;a\n;2000;z\n')
    assert ingest(tmp_path, nodes=str(tmp_path / "n.csv")) == ([("a", "b", None)], {"a": "One;\ntwo", "z": None})


def test_a_large_file_is_read_in_pieces_and_errors_still_name_the_line(ingest, tmp_path, monkeypatch):
    monkeypatch.setattr(reader, "PIECE_BYTES", 64)
    lines = ["src,dst", *(f"n{n},n{n + 1}" for n in range(40))]
    (tmp_path / "e.csv").write_text("\n".join(lines))
    assert len(ingest(tmp_path / "e.csv")[0]) == 40
    assert len(list(tmp_path.glob("out/stages/*/edges/*.parquet"))) == 5
    long_id = "x,y\n" * 50 + "z"
    (tmp_path / "e.csv").write_text("\n".join([*lines, f'"{long_id}",n0']))
    assert ingest(tmp_path / "e.csv")[0][40:] == [(long_id, "n0", None)]
    (tmp_path / "e.csv").write_text("\n".join([*lines, "n0,"]))
    with pytest.raises(InputError, match="line 42"):
        ingest(tmp_path / "e.csv")


def test_hashtags_are_not_silently_taken_for_comments(ingest, tmp_path):
    (tmp_path / "e.csv").write_text("src,dst\nme,#a\n#a,#b\n")
    with pytest.raises(InputError, match=r"input\.comments"):
        ingest(tmp_path / "e.csv")
    assert len(ingest(tmp_path / "e.csv", comments="")[0]) == 2


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("e.csv", "", "no edges"),
        ("e.csv", "src,dst\n", "no edges"),
        ("e.csv", None, "does not exist"),
        ("e.parquet", "a,b\n", "not Parquet"),
        ("e.mat", "a,b\n", "not a MATLAB file"),
        ("e.graphml", "<graphml", "not valid GraphML"),
        ("e.mtx", "%%MatrixMarket matrix coordinate real general\n2 2 2\n1 2 1\n", "Matrix Market"),
        ("e.mtx", "%%MatrixMarket matrix coordinate real general\n2 3 1\n1 2 1\n", "square"),
        ("e.mtx", "%%MatrixMarket matrix coordinate real general\n2 2 1\n1 2 -1\n", "entry 1.*negative"),
        ("e.mtx", "%%MatrixMarket matrix coordinate real general\n3000000000 3000000000 1\n1 2 1\n", "the limit"),
    ],
)
def test_unusable_input_is_one_line_and_nothing_is_written(ingest, tmp_path, name, content, message):
    if content is not None:
        (tmp_path / name).write_text(content)
    with pytest.raises((InputError, LimitError), match=message) as error:
        ingest(tmp_path / name)
    assert "\n" not in str(error.value)
    assert not (tmp_path / "out").exists()


def test_a_dataframe_counts_by_content_and_its_session_lives_on(spark, tmp_path):
    def graph(frame):
        return walkvec.run(frame, tmp_path, until="graph")["graph"]

    edges = spark.createDataFrame([(1, 2, 0.5), (2, 3, 2.0)], "`from` long, `to` long, weight double")
    assert named_edges(graph(edges)) == {("1", "2"): 0.5, ("2", "3"): 2.0}
    assert graph(edges.repartition(3)).reused
    assert not graph(edges.replace(0.5, 0.6)).reused
    with pytest.raises(InputError, match='The DataFrame: weight "-1" is negative'):
        graph(edges.selectExpr("`from`", "`to`", "-1 as weight"))


def test_a_catalog_table(ingest, spark):
    spark.sql("create or replace temporary view links as select 'a' as src, 'b' as dst")
    assert ingest("table:links")[0] == [("a", "b", None)]
    with pytest.raises(InputError, match='no table "other"'):
        ingest("table:other")


def test_a_graphframe_brings_its_vertices(ingest, spark, graphframes):
    from graphframes import GraphFrame

    vertices = spark.createDataFrame([("a", "First"), ("b", None), ("c", "Alone")], "id string, name string")
    graph = GraphFrame(vertices, spark.createDataFrame([("a", "b", "likes")], "src string, dst string, kind string"))
    assert ingest(graph) == ([("a", "b", None)], {"a": "First", "b": None, "c": "Alone"})
