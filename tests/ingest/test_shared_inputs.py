"""Files in the shapes of public bug reports. ../shared/inputs/expected.tsv gives the right graph of each."""

import re

import pyarrow as pa
import pytest

from embedding_lib.ingest.labels import read_labels
from embedding_lib.messages.errors import InputError
from embedding_lib.settings.files import read_changes
from embedding_lib.settings.sections import LabelSettings
from tests.conftest import SHARED
from tests.ingest.advice import of_input, offered
from tests.ingest.raw import ingest

INPUTS = SHARED.parent / "inputs"
LISTING = INPUTS / "expected.tsv"
ROWS = [line.split("\t") for line in LISTING.read_text().splitlines()[1:]] if LISTING.exists() else []
GRAPHS = [row for row in ROWS if " -- " in row[2] and "u1 -- m1" not in row[2] and row[0] != "gds_export"]
KARATE = pa.chunked_array([[str(node) for node in range(34)]])


@pytest.fixture
def inputs(shared):
    return INPUTS


def undirected(edges):
    return {(frozenset((source, target)), float(weight or 1)) for source, target, weight in edges}


@pytest.mark.parametrize(("name", "given", "expected"), GRAPHS, ids=[row[0] for row in GRAPHS])
def test_a_file_gives_its_graph_or_the_advice_that_leads_to_it(name, given, expected):
    listed = expected.partition(": ")[2].partition(" | ")[0].split("; ")
    right = undirected(re.fullmatch(r"(.+) -- (.+?)(?: \(([\d.]+)\))?", edge).groups() for edge in listed)
    settings = of_input(read_changes(None, given.split()))
    if settings.get("weight") == "none":
        right = {(ends, 1.0) for ends, _ in right}
    try:
        graphs = [ingest(INPUTS / name, **settings)]
    except InputError as stop:
        graphs = [ingest(INPUTS / name, **settings | of_input(changes)) for changes in offered(str(stop))]
    assert right in [undirected(graph.edges) for graph in graphs]


def test_an_export_of_several_tables_is_a_stop_and_a_glob_reads_its_edges(inputs):
    with pytest.raises(InputError, match=r"more than one table.*glob"):
        ingest(inputs / "gds_export")
    assert [edge[:2] for edge in ingest(inputs / "gds_export" / "relationships*").edges] == [
        *(("11", "12"), ("11", "13"), ("12", "13"), ("13", "14"), ("14", "15"))
    ]


@pytest.mark.parametrize("name", ["out.konect_bip", "movielens_ratings.dat"])
def test_formats_with_two_kinds_of_node_are_not_merged(inputs, name):
    with pytest.raises(InputError, match="both columns share ids"):
        ingest(inputs / name)


@pytest.mark.parametrize(
    ("name", "nodes"),
    [
        ("labels_pandas_default_columns.csv", 34),
        ("labels_r_NA.csv", 25),
        ("labels_float_ids.csv", 34),
        ("labels_savetxt.txt", 34),
        ("labels_pandas_series.csv", 34),
    ],
)
def test_labels_reach_their_nodes(inputs, name, nodes):
    labels = read_labels(str(inputs / name), LabelSettings(), KARATE)
    assert (labels.matrix.shape, labels.matrix.sum(), labels.unknown_nodes) == ((nodes, 2), nodes, 0)


@pytest.mark.parametrize(
    ("name", "message"),
    [("labels_ogb.csv", "one column, and needs node and label"), ("labels_multi.txt", "one row for each label")],
)
def test_labels_in_another_shape_are_told_which_is_needed(inputs, name, message):
    with pytest.raises(InputError, match=message):
        read_labels(str(inputs / name), LabelSettings(), KARATE)


def test_titles_reach_nodes_whose_ids_are_spelled_as_floats(inputs):
    nodes = str(inputs / "nodes_float_ids.csv")
    with pytest.raises(InputError, match="two spellings") as stop:
        ingest(inputs / "karate.csv", nodes=nodes)
    titles = ingest(inputs / "karate.csv", nodes=nodes, **of_input(offered(str(stop.value))[0])).titles
    assert titles == {str(node): f"Member {node}" for node in range(34)}
