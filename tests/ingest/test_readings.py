"""A table with one reading is read. One with several is a stop, whose advice leads to the right graph."""

import zipfile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from embedding_lib.ingest.features import read_features
from embedding_lib.ingest.graph_collections import read_collection
from embedding_lib.ingest.labels import read_labels, read_split
from embedding_lib.messages.errors import InputError, SettingsError
from embedding_lib.settings.schema import Settings
from embedding_lib.settings.sections import FeatureSettings, LabelSettings
from embedding_lib.store.locations import Location
from tests.ingest.advice import of_input, offered
from tests.ingest.raw import ingest

NAMES = [("kim", "lou"), ("lou", "max"), ("kim", "max"), ("max", "noor"), ("noor", "oz"), ("oz", "kim")]
NUMBERS = [("21", "22"), ("22", "23"), ("21", "23"), ("23", "24"), ("24", "25"), ("25", "21")]
WEIGHTS = [7, 2, 9, 4, 3, 8]
IDS = pa.chunked_array([["0", "1", "2", "3"]])


def written(top, row, edges):
    """`row` may use the ends a and b, the weight w, the row's number n and a time t."""
    rows = (
        row.format(a=a, b=b, w=WEIGHTS[n], n=n, t=1_600_000_000 + 97 * WEIGHTS[n]) for n, (a, b) in enumerate(edges)
    )
    return top + "\n".join(rows) + "\n"


def graph(edges, row):
    return sorted((a, b, WEIGHTS[n] if "{w}" in row else None) for n, (a, b) in enumerate(edges))


@pytest.mark.parametrize("edges", [NAMES, NUMBERS], ids=["names", "numbers"])
@pytest.mark.parametrize(
    ("top", "row"),
    [
        ("", "{a},{b}"),
        ("", "{a} {b} {w}"),
        ("", "{a}\x01{b}\x01{w}"),
        (",0,1\n", "{n},{a},{b}"),
        (",0,1,2\n", "{n},{a},{b},{w}"),
        ("Unnamed: 0,src,dst\n", "{n},{a},{b}"),
        ('"","V1","V2"\n', '"{n}","{a}","{b}"'),
        ('"V1" "V2"\n', '"{n}" "{a}" "{b}"'),
        ("from\tto\tweight\n", "{n}\t{a}\t{b}\t{w}"),
        ("_c0,_c1,_c2\n", "{a},{b},{w}"),
        ("compound1,compound2\n", "{a},{b}"),
        ("# Directed graph\n# ToNodeId\tFromNodeId\n", "{b}\t{a}"),
        ("#Gene A\tGene B\tmethod\n", "{a}\t{b}\tassay"),
        (":START_ID(User),weight:double,:END_ID(User),:TYPE\n", "{a},{w},{b},LIKES"),
        ("~id,~from,~to,~label,weight:Double\n", "e{n},{a},{b},likes,{w}"),
        ("protein1 protein2 combined_score\n", "{a} {b} {w}"),
        ("source,from,to,value\n", "census,{a},{b},{w}"),
        ("src,dst,seen\n", "{a},{b},{t}"),
        ("Contacts,2024\n\nsrc,dst\n", "{a},{b}"),
    ],
)
def test_what_common_tools_write_is_read_without_asking(file, top, row, edges):
    assert ingest(file(written(top, row, edges))).edges == graph(edges, row)


@pytest.mark.parametrize(
    "content",
    [
        "alice,bob\nbob,carol\n",
        "0,1\n2,3\n",
        "0 1 5\n1 2 3\n2 3 7\n3 4 1\n",
        "1 0 5\n2 0 3\n3 1 2\n4 1 1\n",
        "0 1 2\n0 2 1\n0 3 2\n0 4 3\n0 5 1\n",
        "1 0 1\n2 0 1\n3 0 2\n4 0 1\n",
        "1 2 3\n1 3 2\n2 3 1\n",
        "p1 w1\np2 w2\np2 w3\np3 w2\n",
        "ann hub 3\nbob hub 5\ncy hub 1\n",
        "ann,bob\nbob,cy\nsource,target\ncy,ann\n",
        "source,from\nfrom,ann\n",
        "New York\tYork\nYork\tSan Luis Obispo\n",
        "1.10,1.1\n007,7\n",
    ],
)
def test_an_ordinary_list_keeps_every_row(file, content):
    assert len(ingest(file(content)).edges) == content.count("\n")


@pytest.mark.parametrize(
    ("top", "row", "edges", "cause"),
    [
        ("pupil,tutor\n", "{a},{b}", NAMES, "header or data"),
        ("0,1\n", "{a},{b}", NUMBERS, "header or data"),
        ("5 6\n", "{a} {b}", NUMBERS, "count of its nodes"),
        ("6\n", "{a} {b} {w}", NUMBERS, "a title or a count"),
        ("person,friend\n", "{a},{b}", NAMES, "header or data"),
        ("gene1,gene2\n", "{a},{b}", [(f"gene{a}", f"gene{b}") for a, b in NUMBERS], "header or data"),
        ("My graph\n", "{a}\t{b}", NAMES, "a title or a count"),
        ("from,to\n", "r{t},{a},{b}", NAMES, "one cell short"),
        ("", "{a} pp {b}", NUMBERS, "relation"),
        ("", "{a} 0 {b}", NUMBERS, "relation"),
        ("", "{a}\tmet\t{b}", NAMES, "relation"),
        ("", "{a},{b},met", NAMES, "not a weight"),
        ("", "{n},{a},{b}", NUMBERS, "row numbers"),
        ("", "{n},{a},{b}", NAMES, "row numbers"),
        ("", "{t} {a} {b}", NUMBERS, "times"),
        ("", "{a} {b} {t}", NUMBERS, "times"),
        ("", "{a} {b} {n}", NAMES, "row numbers"),
        ("src,dst,from,to\n", "{a},{b},May,June", NAMES, "more than one pair"),
    ],
)
def test_the_first_reading_that_a_stop_offers_gives_the_graph(file, top, row, edges, cause):
    path = file(written(top, row, edges))
    with pytest.raises(InputError, match=cause) as stop:
        ingest(path)
    assert ingest(path, **of_input(offered(str(stop.value))[0])).edges == graph(edges, row)


@pytest.mark.parametrize(
    ("top", "row", "cause"),
    [
        ("src,dst,calls\n", "{a},{b},{w}", '"calls" is unused'),
        ("", "{a} {b} {w} {t}", "which column is the source"),
        ("who,how,whom\n", "{a},met,{b}", "header or data"),
    ],
)
def test_one_of_the_readings_that_a_stop_offers_gives_the_graph(file, top, row, cause):
    path = file(written(top, row, NAMES))
    with pytest.raises(InputError, match=cause) as stop:
        ingest(path)
    assert graph(NAMES, row) in [ingest(path, **of_input(changes)).edges for changes in offered(str(stop.value))]


def test_a_stop_shows_the_first_rows_under_each_reading(file):
    with pytest.raises(InputError) as stop:
        ingest(file("pupil,tutor\nkim,lou\nlou,max\n"))
    assert str(stop.value).split("\n\n")[1:] == [
        "With --set input.header=true\n    source  target\n    kim     lou\n    lou     max",
        "With --set input.header=false\n    source  target\n    pupil   tutor\n    kim     lou\n    lou     max",
    ]


def test_a_row_like_a_header_never_drops_the_rows_above_it(file):
    path = file("cat,dog\nfish,bird\nsource,target\nred,blue\n")
    with pytest.raises(InputError, match="line 3") as stop:
        ingest(path)
    assert [len(ingest(path, **of_input(changes)).edges) for changes in offered(str(stop.value))] == [4, 1, 3]


def test_evidence_comes_from_beyond_the_first_rows(file):
    chain = "".join(f"{10**6 + n} {10**6 + n + 1}\n" for n in range(5000))
    assert len(ingest(file(f"pupil tutor\nkim lou\n{chain}kim tutor\n")).edges) == 5003
    with pytest.raises(InputError, match="count of its nodes and 5,000 edges"):
        ingest(file(f"5001 5000\n{chain}"))
    with pytest.raises(InputError, match=r'"1000000" and "1e\+06"'):
        ingest(file(f"{chain}1e+06 5\n"))


def test_a_number_in_two_spellings_is_one_node_or_two_as_the_setting_says(file):
    path = file("src,dst\n7,12.0\n12,007\n")
    with pytest.raises(InputError, match="two spellings") as stop:
        ingest(path)
    assert [ingest(path, **of_input(changes)).edges for changes in offered(str(stop.value))] == [
        [("12", "007", None), ("7", "12", None)],
        [("12", "007", None), ("7", "12.0", None)],
    ]


@pytest.mark.parametrize(
    "content", ["a\tb1 b2\nc\tb2\n", "a;b1;b2\nc;b2\n", ",a,b1,b2,c\na,0,1,1,0\nb1,0,0,0,0\nb2,0,0,0,0\nc,0,0,1,0\n"]
)
def test_lists_and_matrices_are_told_their_format(file, content):
    path = file(content)
    with pytest.raises(InputError, match=r"input\.format") as stop:
        ingest(path)
    edges = ingest(path, **of_input(offered(str(stop.value))[0])).edges
    assert [edge[:2] for edge in edges] == [("a", "b1"), ("a", "b2"), ("c", "b2")]


def test_movielens_is_read_once_its_two_kinds_differ(file):
    with pytest.raises(InputError, match="both columns share ids"):
        ingest(file("1::1::5::978300760\n1::2::3::978302109\n"))
    assert ingest(file("u1::1::5::978300760\nu1::2::3::978302109\n")).edges == [("u1", "1", 5), ("u1", "2", 3)]


def test_a_table_of_nodes_does_not_become_edges(file, tmp_path):
    file(written("", "{a},{b}", NUMBERS), "links.csv")
    file("21,0\n22,1\n23,0\n24,1\n", "ages.csv")
    with pytest.raises(InputError, match="more than one table"):
        ingest(tmp_path)
    assert ingest(tmp_path / "links*").edges == graph(NUMBERS, "")


def test_parquet_is_known_by_its_content_and_takes_no_setting_for_text(tmp_path):
    pq.write_table(pa.table({"src": ["a"], "dst": ["b"]}), tmp_path / "0001_part")
    assert ingest(tmp_path).edges == [("a", "b", None)]
    with pytest.raises(SettingsError, match=r"input\.delimiter does not apply"):
        ingest(tmp_path, delimiter=";")


@pytest.mark.parametrize(
    "content",
    [
        "0,x\n1,y\n2,x\n",
        "0,1\n0,x\n1,y\n2,x\n",
        "member,team\n0,x\n1,y\n2,x\n",
        ",0\n0,x\n1,y\n2,x\n",
        "0.0 5.0\n1e+00 6.0\n2.0 5\n3.0 nan\n",
        '"node","label"\n0,"x"\n1,"y"\n2,"x"\n3,NA\n',
    ],
)
def test_labels_as_tools_write_them(file, content):
    labels = read_labels(file(content), LabelSettings(), IDS)
    assert (labels.rows.tolist(), labels.matrix.argmax(axis=1).tolist()) == ([0, 1, 2], [0, 1, 0])


def test_a_stop_in_a_label_file_names_its_own_settings(file):
    path = file("0,1\n0,5\n1,6\n2,5\n")
    with pytest.raises(InputError, match=r"--set labels\.header=true"):
        read_labels(path, LabelSettings(), IDS)
    assert read_labels(path, LabelSettings(header=True), IDS).names == ["5", "6"]


def test_splits_and_features_reach_nodes_that_they_spell_as_floats(file):
    split = read_split(file("0.0,train\n1.0,test\n2.0,train\n"), IDS, LabelSettings())
    assert [part.tolist() for part in split] == [[0, 2], [], [1]]
    features = read_features(file("node,feature,value\n1.0,f,2\n1,f,2\n3,g,1\n"), FeatureSettings(), IDS)
    assert features.toarray().tolist() == [[0, 0], [2, 0], [0, 0], [0, 1]]


def collection(path, **settings):
    return read_collection(str(path), Location.at(path).files(), Settings().changed({"input": settings}))


def test_a_tu_collection_is_read_from_its_zip(tmp_path):
    with zipfile.ZipFile(tmp_path / "X.zip", "w") as archive:
        archive.writestr("X/README.txt", "About X")
        archive.writestr("X/X_A.txt", "1, 2\n4, 3\n")
        archive.writestr("X/X_graph_indicator.txt", "1\n1\n2\n2\n2\n")
    graphs = collection(tmp_path / "X.zip")
    assert (graphs.sizes.tolist(), graphs.src.tolist(), graphs.dst.tolist()) == ([2, 3], [0, 3], [1, 2])


def test_a_collection_does_not_split_a_node_between_two_spellings(file):
    path = file("graph,src,dst\ng,1,2.0\ng,2,3.0\n")
    with pytest.raises(InputError, match="two spellings"):
        collection(path)
    assert collection(path, ids="numbers").sizes.tolist() == [3]
