"""The table reader. A backend's tasks run exactly these functions."""

import csv
import gzip
import io
from itertools import pairwise

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from embedding_lib.ingest.edge_columns import edge_spec
from embedding_lib.ingest.edge_lists import edge_batch
from embedding_lib.ingest.tabular import cells, reader
from embedding_lib.messages.errors import InputError
from embedding_lib.settings.sections import InputSettings
from embedding_lib.store.locations import Location
from tests.ingest.raw import ingest

CLEAN = [("a", "b", None), ("b", "c", None), ("c", "d", None)]
WEIGHTED = [("a", "b", 1.5), ("b", "c", 1000.0), ("c", "d", 2.0)]


def read_path(path, **settings):
    layouts = reader.find_layouts(reader.data_files(Location.at(path).files()), edge_spec(InputSettings(**settings)))
    pieces = [piece for each in layouts for piece in reader.cut(each.whole, each.whole.source.files()[0].size)]
    return [
        tuple(row.values()) for piece in pieces for block in piece.blocks() for row in edge_batch(block).to_pylist()
    ]


@pytest.fixture
def read(tmp_path):
    def read_content(content, name="edges.csv", **settings):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_path(tmp_path / name, **settings)

    return read_content


@pytest.mark.parametrize(
    "content",
    [
        "a,b\nb,c\nc,d\n",
        "a;b\nb;c\nc;d",
        "a\tb\nb\tc\nc\td\n",
        "a|b\nb|c\nc|d\n",
        "  a   b\nb \t c\nc d  \n",
        "a\tb\nb c\nc\td\n",
        "a, b\nb , c\n c,d\n",
        "\ufeffsrc,dst\r\na,b\r\nb,c\r\nc,d\r\n",
        "src,dst\ra,b\rb,c\rc,d\r",
        "\n\na,b\n\n  \nb,c\n,\nc,d\n\n",
        "# it's \"a, graph\n% more\na,b\n#a,d\nb,c\n  # indented\nc,d\n",
        "My graph\n\nSource,Target\na,b\nb,c\nc,d\n",
        "Links, as exported;;\n;;\nFROM;TO;\na;b;\nb;c;\nc;d;\n",
        "sep=;\nsrc;dst\na;b\nb;c\nc;d\n",
        '"src","dst"\n"a","b"\nb, "c"\n"c",d\n',
        '"a" "b"\n"b"  c\nc\t"d"\n',
        "note,Target ID,year,source_id\nx,b,1,a\n,c,2,b\nz,d,,c\n",
        "src,dst,tags\na,b,x; y\nb,c,x; y\nc,d,y; z\n",
        ",src,dst\n0,a,b\n1,b,c\n2,c,d\n",
        "node_1,node_2\na,b\nb,c\nc,d\n",
        "src,dst\na,b\n\ufeffsrc,dst\nb,c\nc,d\n",
    ],
)
def test_a_file_as_people_save_it_gives_the_clean_graph(read, content):
    assert read(content) == CLEAN


@pytest.mark.parametrize(
    "content",
    [
        "a b 1.5\nb c 1e3\nc d 2\n",
        "a;b;1,5\nb;c;1e3\nc;d;2\n",
        "a;b;1,5\nb;c;1.000\nc;d;2\n",
        'src,dst,weight\na,b,1.5\nb,c,"1,000"\nc,d,+2.\n',
        'src,dst,weight\na,b,"1,5"\nb,c,"1.000,00"\nc,d,2\n',
        "WEIGHT\tdst\tsrc\n1.5\tb\ta\n1 000\tc\tb\n2\td\tc\n",
        "a b {'weight': 1.5}\nb c {'colour': 'red', 'weight': 1000}\nc d {'weight': 2}\n",
    ],
)
def test_weights_as_people_write_them(read, content):
    assert read(content) == WEIGHTED


def test_ids_come_back_exactly_as_written(read):
    ids = ["007", "7", "NA", "null", "nan", "1" * 25, "http://x/o#A", "서울", "New  York", "1.0", "a;b", "5'6\""]
    edges = list(pairwise(ids))
    assert read("".join(f"{a},{b}\n" for a, b in edges)) == [(a, b, None) for a, b in edges]


@pytest.mark.parametrize("content", ["NA,null\n007,7\n", "node1,node2\nnode2,node3\n", "user1,user2\nuser3,user4\n"])
def test_a_first_row_of_data_is_not_taken_for_a_header(read, content):
    assert len(read(content)) == 2


def test_gzip_other_encodings_and_a_cost(read):
    assert read(gzip.compress(b"a,b\nb,c\nc,d\n"), "edges.csv.gz") == CLEAN
    assert read("é,b\n".encode("utf-16"), encoding="utf-16") == [("é", "b", None)]
    assert read("from,to,minutes\na,b,4\n", cost="minutes") == [("a", "b", 0.25)]


def test_settings_name_columns(read):
    assert read("x,y,z,n\nb,1.5,a,0\n", source="z", target="X", weight="y", header=True) == WEIGHTED[:1]
    assert read("9 a b 1\n9 b c 1\n9 c d 1\n", source=2, target=3) == CLEAN
    assert read("a b x\nb c y\nc d z\n", weight="none") == CLEAN


def test_the_log_says_what_was_taken(read, caplog):
    caplog.set_level("INFO", "walkvec")
    read("year;To;From\n1;b;a\n")
    assert "semicolons, header on line 1; source = From, target = To; not used: year" in caplog.text


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("src,dst,weight\n\na,b,1\n# x\nb,c,-1\n", r'edges.csv, line 5: weight "-1" is negative'),
        ("a,b,1\nb,c,NaN\n", 'line 2: weight "NaN"'),
        ("a,b,1\nb,c,inf\n", 'line 2: weight "inf"'),
        ("a,b,1\nb,c,1e999\n", 'line 2: weight "1e999"'),
        ("a,b,1\nb,c,heavy\n", 'line 2: weight "heavy"'),
        ("a,b,1\nb,c,2\nc,d\n", "line 3: the weight is empty"),
        ('src,dst\n"a\nb",c\n,d\n', "line 4: the source is empty"),
        ("source,target\n#ai,ann\nann,bob\n", 'line 2: "#ai" may be an id.*input.comments'),
        ("user,item,start,end\nann,x,10,20\n", "input.source"),
        ("a,b\n#N/A,c\n", "line 2: the source is #N/A"),
        (",2\n2,3\n3,4\n", "line 1: the source is empty"),
        ("a,b\nb,c\nc,\n", "line 3: the target is empty"),
        ("a,b\nb,c\nlonely\n", 'line 3: "lonely" is one cell'),
        ("src,dst\na,b\nSmith, J,c\n", "line 3: 3 cells"),
        ('a,b\n"b,c\nc,d\n', "line 2: a quoted cell"),
        ("a;b;1,500\nb;c;2\n", "line 1.*input.decimal"),
        ("a b 1,5\nb c 2,5\n", "input.delimiter"),
        ("foo,bar\n1,2\n2,3\n", "input.header"),
        ("1 2 3 4\n5 6 7 8\n", "input.source=1 --set input.target=2 --set input.weight=3"),
        ("user,item,rating\n1,2,3\n", "user, item, rating.*input.source"),
        ("é,b\n".encode("cp1252"), "not UTF-8.*input.encoding"),
        ("a,b\n".encode("utf-16"), "not UTF-8.*input.encoding"),
    ],
)
def test_bad_or_ambiguous_input_names_its_cause(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_a_zero_cost_a_cut_archive_and_an_endless_line_are_refused(read, monkeypatch):
    with pytest.raises(InputError, match="line 2: the cost is 0"):
        read("src,dst,km\na,b,0\n", cost="km")
    with pytest.raises(InputError, match="truncated"):
        read(gzip.compress(b"a,b\n" * 1000)[:-9], "edges.csv.gz")
    monkeypatch.setattr(cells, "LONGEST_LINE", 1000)
    with pytest.raises(InputError, match="line 2: longer than the limit"):
        read("a,b\n" + "x" * 100_000)


def test_a_folder_is_one_table_without_its_notes_and_markers(tmp_path):
    files = {
        "1.csv": "src,dst\na,b\n",
        "2.csv": "",
        "3.csv": "dst;src\nc;b\nd;c\n",
        "README": "Hi there",
        "_SUCCESS": "",
    }
    for name, content in files.items():
        (tmp_path / name).write_text(content)
    assert read_path(tmp_path) == read_path(tmp_path / "*.csv") == CLEAN
    (tmp_path / "labels.csv").write_text("node,label\na,1\n")
    with pytest.raises(InputError, match="different columns"):
        read_path(tmp_path)


def test_parquet_ids_of_any_type_meet_and_errors_name_the_row(tmp_path):
    pq.write_table(pa.table({"Dst": [2.0, 3.0], "src": [1, 2], "weight": [1, 2]}), tmp_path / "e.parquet")
    assert read_path(tmp_path / "e.parquet") == [("1", "2", 1.0), ("2", "3", 2.0)]
    pq.write_table(pa.table({"a": ["x", "y", None], "b": ["y", "z", "x"]}), tmp_path / "e.parquet", row_group_size=1)
    with pytest.raises(InputError, match="row 3: the source is empty"):
        read_path(tmp_path / "e.parquet")


ids = st.text(st.characters(exclude_categories=["C", "Z"], include_characters=' ,;"\n'), min_size=1).map(str.strip)


@given(st.lists(st.tuples(ids.filter(bool), ids.filter(bool)), min_size=1), st.sampled_from(",;\t"))
def test_whatever_the_csv_module_writes_is_read_back(read, edges, delimiter):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, quoting=csv.QUOTE_ALL).writerows([("src", "dst"), *edges])
    assert read(text.getvalue()) == [(a, b, None) for a, b in edges]


@given(st.integers(12, 200), st.sampled_from(["\n", "\r\n"]))
def test_pieces_hold_every_line_once_wherever_they_are_cut(read, monkeypatch, size, newline):
    monkeypatch.setattr(reader, "PIECE_BYTES", size)
    edges = [(f"é{n}", str(n * n), None) for n in range(60)]
    assert read(newline.join(["src,dst", *(f"{a},{b}" for a, b, _ in edges)])) == edges


def test_a_file_that_only_starts_like_a_note_is_data(tmp_path):
    (tmp_path / "licensees.csv").write_text("a,b\n")
    (tmp_path / "other.csv").write_text("b,c\nc,d\n")
    assert read_path(tmp_path) == CLEAN


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"xaa": "target,source\nb,a\n", "xab": "d,c\n"}, "different columns"),
        ({"src=a/p.csv": "dst,year\nb,1\n"}, 'partitioned by "src"'),
        ({"e.csv.bz2": "BZh9 not really"}, r"e\.csv\.bz2 is truncated or damaged"),
    ],
)
def test_a_folder_that_would_be_misread_is_refused(tmp_path, files, message):
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(content)
    with pytest.raises(InputError, match=message):
        read_path(tmp_path)


def test_a_node_file_has_its_own_settings_and_one_column_may_hold_spaces(tmp_path):
    def nodes(content, **settings):
        (tmp_path / "n.csv").write_text(content)
        (tmp_path / "e.csv").write_text("1,2\n1,Los Angeles\n")
        return ingest(tmp_path / "e.csv", nodes=str(tmp_path / "n.csv"), node_settings=settings).nodes

    assert nodes("id\nNew York\nLos Angeles\n") == [("Los Angeles", None), ("New York", None)]
    with pytest.raises(InputError, match=r"nodes\.delimiter"):
        nodes("New York\nLos Angeles\n")
    with pytest.raises(InputError, match=r"nodes\.header"):
        nodes("pmid,headline\n1,A\n")
    assert nodes("pmid,headline\n1,A\n", id="pmid", title="headline") == [("1", "A")]
