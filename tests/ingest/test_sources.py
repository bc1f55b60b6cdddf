"""Each kind of INPUT."""

import subprocess
import sys
from pathlib import Path

import networkx as nx
import numpy as np
import pytest
import scipy.io

import embedding_lib as walkvec
from embedding_lib.cli.printing import show_plan
from embedding_lib.ingest import sources
from embedding_lib.ingest.formats.format import Format, with_suffix
from embedding_lib.ingest.tabular import reader
from embedding_lib.ingest.tabular.pieces import Piece
from embedding_lib.ingest.whole_files import from_matrix, write_graph
from embedding_lib.messages.errors import InputError, LimitError, SettingsError
from tests.ingest.raw import ingest

EMBEDDED = {"backend": "embedded"}


def edges_and_titles(given, spark=None, **settings):
    raw = ingest(given, spark, **settings)
    return raw.edges, raw.titles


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
def test_published_files_give_their_known_counts(shared, tmp_path, name, nodes, edges):
    counts = walkvec.run(shared / "formats" / name, tmp_path, EMBEDDED, until="graph")["graph"].counts
    assert (counts["nodes"], counts["edges"]) == (nodes, edges)


def test_an_adjacency_list_keeps_a_node_without_neighbours(tmp_path):
    (tmp_path / "g.adjlist").write_text("# by hand\na b c\nd\n")
    assert edges_and_titles(tmp_path / "g.adjlist") == ([("a", "b", None), ("a", "c", None)], {"d": None})


def test_matrices_keep_their_own_numbering_and_weights(tmp_path):
    matrix = np.array([[0, 2.5, 0], [0, 0, 0], [0, 0, 0]])
    scipy.io.mmwrite(tmp_path / "g.mtx", scipy.sparse.coo_array(matrix))
    scipy.io.savemat(tmp_path / "g.mat", {"A": matrix, "group": np.ones((3, 2))})
    assert edges_and_titles(tmp_path / "g.mtx") == ([("1", "2", 2.5)], dict.fromkeys("123"))
    assert edges_and_titles(tmp_path / "g.mat") == ([("0", "1", 2.5)], dict.fromkeys("012"))


def test_graphml_brings_titles_and_weights(tmp_path):
    graph = nx.DiGraph([("a", "b", {"weight": 3.0, "km": 4})])
    graph.add_node("c", name="Alone")
    nx.write_graphml(graph, tmp_path / "g.graphml")
    assert edges_and_titles(tmp_path / "g.graphml") == ([("a", "b", 3.0)], {"a": None, "b": None, "c": "Alone"})
    assert ingest(tmp_path / "g.graphml", cost="km").edges == [("a", "b", 0.25)]


@pytest.mark.parametrize(("name", "write"), [("g.gml", nx.write_gml), ("g.gexf", nx.write_gexf)])
def test_gml_and_gexf_bring_weights_and_lone_nodes(tmp_path, name, write):
    graph = nx.DiGraph([("a", "b", {"weight": 3.0})])
    graph.add_node("c")
    write(graph, tmp_path / name)
    raw = ingest(tmp_path / name)
    assert (raw.edges, list(raw.titles)) == ([("a", "b", 3.0)], ["a", "b", "c"])


def test_pajek_nodes_are_numbers_and_may_share_a_label(tmp_path):
    (tmp_path / "g.net").write_text('*Vertices 4\n1 "Lee, A"\n2 "Lee, A"\n*Arcs\n1 2 5\n*Edges\n2 3 2\n')
    assert edges_and_titles(tmp_path / "g.net") == (
        [("1", "2", 5.0), ("2", "3", 2.0), ("3", "2", 2.0)],
        {"1": "Lee, A", "2": "Lee, A", "3": None, "4": None},
    )
    (tmp_path / "g.net").write_text("1 2\n")
    assert ingest(tmp_path / "g.net").edges == [("1", "2", None)]


def test_sif_has_several_targets_on_a_line_and_lone_nodes(tmp_path):
    (tmp_path / "g.sif").write_text("a pp b c\nd\n")
    assert edges_and_titles(tmp_path / "g.sif") == ([("a", "b", None), ("a", "c", None)], {"d": None})
    (tmp_path / "g.sif").write_text("a 1\tpp\tb 2\nc\nd\n")
    assert edges_and_titles(tmp_path / "g.sif") == ([("a 1", "b 2", None)], {"c": None, "d": None})


def test_a_sparse_matrix_of_scipy(tmp_path):
    scipy.sparse.save_npz(tmp_path / "g.npz", scipy.sparse.csr_array([[0, 2.5], [0, 0]]))
    assert ingest(tmp_path / "g.npz").edges == [("0", "1", 2.5)]


def test_a_bad_row_is_located_from_its_own_piece(tmp_path, monkeypatch):
    monkeypatch.setattr(reader, "PIECE_BYTES", 64)
    spans, blocks = [], Piece.blocks
    monkeypatch.setattr(Piece, "blocks", lambda piece, *rest: spans.append(piece.span) or blocks(piece, *rest))
    lines = [
        "Links",
        "",
        "src,dst",
        *(f'"n\n{n % 2}",m{n}' if n == 2 else f"n{n},m{n}" for n in range(40)),
        "# x",
        "n0,",
    ]
    (tmp_path / "e.csv").write_text("\n".join(lines))
    with pytest.raises(InputError, match="line 46: the target is empty"):
        ingest(tmp_path / "e.csv")
    assert sorted(spans) == [(start, start + 64) for start in range(0, (tmp_path / "e.csv").stat().st_size, 64)]


def test_every_line_is_an_edge_or_is_counted(tmp_path):
    lines = [
        "Links",
        "src,dst,weight",
        "a,b,1",
        "b,a,2",
        "# note",
        "src,dst,weight",
        "b,b,1",
        "b,c,0",
        "c,d,1",
        "c,d,1",
    ]
    (tmp_path / "e.csv").write_text("\n".join(lines))
    stages = walkvec.run(tmp_path / "e.csv", tmp_path / "out", EMBEDDED, until="graph")
    assert stages["ingest"].counts == {"edges": 6, "heading_lines": 2, "comment_lines": 1, "repeated_headers": 1}
    graph = stages["graph"].counts
    assert [graph[name] for name in ("edges", "self_loops", "zero_weights", "repeats")] == [2, 1, 1, 2]


def test_a_dry_run_shows_the_first_edges(tmp_path, capsys):
    (tmp_path / "e.csv").write_text("to;from;weight\nbob;ann;1,5\n")
    show_plan(walkvec.plan(tmp_path / "e.csv", tmp_path / "out", EMBEDDED))
    assert "source  target  weight\nann     bob     1.5\n" in capsys.readouterr().out


def test_a_node_file_brings_titles_and_lone_nodes(tmp_path):
    (tmp_path / "e.txt").write_text("a b\n")
    (tmp_path / "n.csv").write_text('Title;year;ID\n"One;\ntwo";1999;a\n;2000;z\n')
    assert edges_and_titles(tmp_path, nodes=str(tmp_path / "n.csv")) == (
        [("a", "b", None)],
        {"a": "One;\ntwo", "z": None},
    )


def test_a_large_file_is_read_in_pieces_and_errors_still_name_the_line(tmp_path, monkeypatch):
    monkeypatch.setattr(reader, "PIECE_BYTES", 64)
    lines = ["src,dst", *(f"n{n},n{n + 1}" for n in range(40))]
    (tmp_path / "e.csv").write_text("\n".join(lines))
    assert walkvec.run(tmp_path / "e.csv", tmp_path / "out", EMBEDDED, until="ingest")["ingest"].counts["edges"] == 40
    assert len(list(tmp_path.glob("out/stages/*/edges/*.parquet"))) == 5
    long_id = "x,y\n" * 50 + "z"
    (tmp_path / "e.csv").write_text("\n".join([*lines, f'"{long_id}",n0']))
    assert ingest(tmp_path / "e.csv").edges[40:] == [(long_id, "n0", None)]
    (tmp_path / "e.csv").write_text("\n".join([*lines, "n0,"]))
    with pytest.raises(InputError, match="line 42"):
        ingest(tmp_path / "e.csv")


def test_hashtags_are_not_silently_taken_for_comments(tmp_path):
    (tmp_path / "e.csv").write_text("src,dst\nme,#a\n#a,#b\n")
    with pytest.raises(InputError, match=r"input\.comments"):
        ingest(tmp_path / "e.csv")
    assert len(ingest(tmp_path / "e.csv", comments="").edges) == 2


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("e.csv", "", "no edges"),
        ("e.csv", "src,dst\n", "no edges"),
        ("e.csv", None, "does not exist"),
        ("e.parquet", "a,b\n", "not Parquet"),
        ("e.mat", "a,b\n", "not a MATLAB file"),
        ("e.graphml", "<graphml", "not valid GraphML"),
        ("e.gexf", "<gexf", "not valid GEXF"),
        ("e.gml", "graph [ node", "not valid GML"),
        ("e.net", "*Vertices 2\n*Edges\n1 3\n", "not valid Pajek"),
        ("e.npz", "a,b\n", "not a sparse matrix"),
        ("e.sif", "a pp b\nc pp\n", "line 2: a node and a relation, but no target"),
        ("e.mtx", "%%MatrixMarket matrix coordinate real general\n2 2 2\n1 2 1\n", "Matrix Market"),
        ("e.mtx", "%%MatrixMarket matrix coordinate real general\n2 3 1\n1 2 1\n", "square"),
        ("e.mtx", "%%MatrixMarket matrix coordinate real general\n2 2 1\n1 2 -1\n", "entry 1.*negative"),
        ("e.mtx", "%%MatrixMarket matrix coordinate real general\n3000000000 3000000000 1\n1 2 1\n", "the limit"),
    ],
)
def test_unusable_input_is_one_line_and_nothing_is_written(tmp_path, name, content, message):
    if content is not None:
        (tmp_path / name).write_text(content)
    with pytest.raises((InputError, LimitError), match=message) as error:
        walkvec.run(tmp_path / name, tmp_path / "out", EMBEDDED, until="ingest")
    assert "\n" not in str(error.value)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("name", "setting", "value"),
    [
        ("e.csv", "variable", "A"),
        ("e.csv", "max_skipped", 0.1),
        ("e.mtx", "delimiter", ","),
        ("e.mat", "encoding", "latin-1"),
        ("e.graphml", "source", "from"),
        ("e.adjlist", "weight", 3),
        ("e.json", "header", True),
    ],
)
def test_a_setting_that_the_format_ignores_is_refused(tmp_path, name, setting, value):
    (tmp_path / name).write_text("a,b\n")
    with pytest.raises(SettingsError, match=rf"input\.{setting} does not apply"):
        ingest(tmp_path / name, **{setting: value})


def test_a_setting_overrides_the_name_and_must_name_a_format(tmp_path):
    (tmp_path / "g.txt").write_text("a b c\n")
    assert ingest(tmp_path / "g.txt", format="adjlist").edges == [("a", "b", None), ("a", "c", None)]
    with pytest.raises(SettingsError, match=r"input\.format.*graphml"):
        ingest(tmp_path / "g.txt", format="dot")


def test_a_new_format_needs_only_to_be_listed(tmp_path, monkeypatch):
    def read(reading):
        graph = from_matrix(reading.only_file(), np.load(reading.only_file().path), first_id=0, weighted=True)
        return write_graph(graph, reading.settings.input, reading.folder)

    monkeypatch.setattr(sources, "FORMATS", (Format("npy", with_suffix("npy"), read, ()), *sources.FORMATS))
    np.save(tmp_path / "g.npy", np.array([[0, 2], [0, 0]]))
    assert ingest(tmp_path / "g.npy").edges == [("0", "1", 2.0)]


def test_an_object_that_is_no_graph_is_refused():
    with pytest.raises(InputError, match="not a list"):
        ingest([("a", "b")])


def test_an_edge_list_imports_no_library_that_it_does_not_need(tmp_path):
    (tmp_path / "e.csv").write_text("a,b\n")
    script = "import sys; from tests.ingest.raw import ingest; ingest(sys.argv[1]); print(*sys.modules)"
    modules = subprocess.check_output(
        [sys.executable, "-c", script, tmp_path], cwd=Path(__file__).parents[2], text=True
    )
    assert {"pyspark", "scipy", "networkx", "numba", "duckdb", "aiohttp"}.isdisjoint(modules.split())


def test_both_backends_give_the_same_tables(spark, tmp_path, monkeypatch):
    monkeypatch.setattr(reader, "PIECE_BYTES", 64)
    (tmp_path / "e.csv").write_text("".join(f"é{n},é{n * n % 30},{n * 7 % 30 / 4}\n" for n in range(30)))
    (tmp_path / "g.adjlist").write_text("".join(f"n{n} {'a b c' * (n % 2)}\n" for n in range(30)))
    for name in ("e.csv", "g.adjlist"):
        assert ingest(tmp_path / name, spark) == ingest(tmp_path / name)


def test_a_dataframe_counts_by_content_and_its_session_lives_on(spark, tmp_path):
    def graph(frame):
        return walkvec.run(frame, tmp_path, until="graph")["graph"]

    edges = spark.createDataFrame([(1, 2, 0.5), (2, 3, 2.0)], "`from` long, `to` long, weight double")
    assert ingest(edges, spark).edges == [("1", "2", 0.5), ("2", "3", 2.0)]
    assert graph(edges).counts["edges"] == 2
    assert graph(edges.repartition(3)).reused
    assert not graph(edges.replace(0.5, 0.6)).reused
    with pytest.raises(InputError, match='The DataFrame: weight "-1" is negative'):
        graph(edges.selectExpr("`from`", "`to`", "-1 as weight"))


def test_a_catalog_table(spark):
    spark.sql("create or replace temporary view links as select 'a' as src, 'b' as dst")
    assert ingest("table:links", spark).edges == [("a", "b", None)]
    with pytest.raises(InputError, match='no table "other"'):
        ingest("table:other", spark)


def test_a_graphframe_brings_its_vertices(spark, graphframes):
    from graphframes import GraphFrame

    vertices = spark.createDataFrame([("a", "First"), ("b", None), ("c", "Alone")], "id string, name string")
    graph = GraphFrame(vertices, spark.createDataFrame([("a", "b", "likes")], "src string, dst string, kind string"))
    assert edges_and_titles(graph, spark) == ([("a", "b", None)], {"a": "First", "b": None, "c": "Alone"})
