"""Tables with enough rows for their values to show what each column is."""

import random

import pyarrow as pa
import pytest

from embedding_lib.ingest.labels import read_labels
from embedding_lib.messages.errors import InputError
from embedding_lib.settings.sections import LabelSettings
from tests.ingest.advice import of_input, offered
from tests.ingest.raw import ingest

RANDOM = random.Random(4)
PAIRS = RANDOM.sample([(a, b) for a in range(100) for b in range(a)], 400)
WEIGHTED = [(a, b, RANDOM.randint(1, 9)) for a, b in PAIRS]
NAMES = [f"{first}{last}" for first in ("Al", "Bo", "Cy", "Di", "Ed") for last in "abcdefghijklmnopqrst"]
IDS = pa.chunked_array([[str(node) for node in range(100)]])


def lines(rows, delimiter=" "):
    return "".join(delimiter.join(map(str, row)) + "\n" for row in rows)


def graph(rows):
    return sorted((str(a), str(b), weight[0] if weight else None) for a, b, *weight in rows)


def advice(path, cause, **settings):
    with pytest.raises(InputError, match=cause) as stop:
        ingest(path, **settings)
    return offered(str(stop.value))


@pytest.mark.parametrize(
    "lead",
    [
        lambda n: f"{n % 12 + 1}/{n % 28 + 1}/2020",
        lambda n: f"10:{n // 60:02}:{n % 60:02}",
        lambda n: f"e{n}",
        lambda _: "e",
        lambda n: n * 37 % 400,
        lambda n: n / 4 + 0.5,
    ],
    ids=["date", "clock", "edge id", "tag", "shuffled index", "seconds"],
)
def test_a_column_before_the_ends_does_not_become_the_source(file, lead):
    path = file(lines((lead(n), a, b) for n, (a, b) in enumerate(PAIRS)))
    assert ingest(path, **of_input(advice(path, "not like nodes")[0])).edges == graph(PAIRS)


@pytest.mark.parametrize("names", [range(100), NAMES], ids=["numbers", "names"])
def test_a_leading_count_is_offered_as_the_weight(file, names):
    edges = [(names[a], names[b], weight) for a, b, weight in WEIGHTED]
    path = file(lines((f"{weight:7}", a, b) for a, b, weight in edges))
    assert ingest(path, **of_input(advice(path, "counts")[1])).edges == graph(edges)


@pytest.mark.parametrize(
    ("content", "cause", "edges"),
    [
        ("100 400\n" + lines(both := PAIRS + [pair[::-1] for pair in PAIRS]), "and 400 edges", both),
        (lines((a, b, n * 3.5) for n, (a, b) in enumerate(PAIRS)), "times", PAIRS),
        (lines(enumerate(NAMES)) + "#\n" + lines(PAIRS), "TGF", PAIRS),
        (lines((n, f"Dr {name}") for n, name in enumerate(NAMES)) + "#\n" + lines(PAIRS), "TGF", PAIRS),
        ("c made today\np edge 100 400\n" + lines(("e", a, b) for a, b in PAIRS), "longer than the rows", PAIRS),
    ],
    ids=["counts above both ways", "rising fractions", "TGF", "TGF with spaces", "DIMACS"],
)
def test_the_first_advice_leaves_out_what_is_not_an_edge(file, content, cause, edges):
    path = file(content)
    assert ingest(path, **of_input(advice(path, cause)[0])).edges == graph(edges)


@pytest.mark.parametrize(
    ("content", "cause", "settings"),
    [
        ("(1, 2)\n(2, 3)\n", "in brackets", {}),
        ('{"source": 1, "target": 2}\n{"source": 2, "target": 3}\n', "JSON", {}),
        ('{"source": 1, "target": 2}\n{"source": 2, "target": 3}\n', "JSON", {"quotes": False}),
        (" src | dst\n-----+-----\n" + lines(PAIRS, " | ") + "(400 rows)\n", "not a row", {}),
        ("0,1,1,0\n1,0,0,1\n1,0,0,1\n0,1,1,0\n", "does not name the nodes", {"format": "matrix"}),
    ],
    ids=["tuples", "JSON Lines", "JSON Lines without quotes", "psql", "matrix without names"],
)
def test_a_file_that_no_setting_reads_is_told_the_cause_and_no_setting(file, content, cause, settings):
    assert advice(file(content), cause, **settings) == []


@pytest.mark.parametrize(
    "edges",
    [
        sorted(WEIGHTED, key=lambda edge: edge[2]),
        [(a, b, (n + 1) / 512) for n, (a, b) in enumerate(PAIRS)],
        [(a, b, RANDOM.randint(1, 100)) for a, b in PAIRS],
        [(leaf, 0, RANDOM.randint(1, 100)) for leaf in range(1, 100)],
        [(leaf, RANDOM.randrange(10), RANDOM.randint(1, 500)) for leaf in range(10, 400)],
        [(f"p{paper}", RANDOM.randint(1, 12), RANDOM.randint(1, 9)) for paper in range(300)],
        [(f"({a},0)", f"({b},0)") for a, b in PAIRS],
    ],
    ids=["by weight", "by fraction", "weights like ids", "star", "hubs", "few venues", "ids in brackets"],
)
def test_an_ordinary_list_is_read_without_asking(file, edges):
    assert ingest(file(lines(edges, "\t"))).edges == graph(edges)


def test_a_long_row_below_edges_is_not_a_title(file):
    path = file("700,701\n702,703,5\n" + lines(PAIRS, ","))
    assert not any("input.skip" in changes for changes in advice(path, "line 2: 3 cells"))


def test_a_lone_comment_mark_between_edges_is_skipped(file):
    ring = [(node, (node + 1) % 100) for node in range(100)]
    assert ingest(file(lines(ring) + "#\n0 50\n")).edges == graph([*ring, (0, 50)])


@pytest.mark.parametrize(
    "content",
    [
        ",user,friend\n" + lines(((n % 250, a, b) for n, (a, b) in enumerate(PAIRS)), ","),
        "user,friend,type\n" + lines(((a, b, "knows") for a, b in PAIRS), ","),
    ],
    ids=["index with repeats", "constant tag"],
)
def test_unknown_names_beside_an_index_or_a_tag_are_the_ends(file, content):
    assert ingest(file(content)).edges == graph(PAIRS)


@pytest.mark.parametrize(
    "content",
    ["index,name\n" + lines(enumerate(NAMES), ","), lines(zip(NAMES, range(100), strict=True), "\t")],
    ids=["index and name", "name first"],
)
def test_a_node_file_whose_ids_are_in_no_edge_is_offered_its_other_column(file, content):
    edges, nodes = file(lines(PAIRS)), file(content, "nodes.txt")
    right, as_it_is = (
        {key.removeprefix("nodes."): value for key, value in changes.items()}
        for changes in advice(edges, "is in any edge", nodes=nodes)
    )
    assert ingest(edges, node_settings=right, nodes=nodes).titles == {str(n): name for n, name in enumerate(NAMES)}
    assert set(ingest(edges, node_settings=as_it_is, nodes=nodes).titles) == set(NAMES)


@pytest.mark.parametrize(
    "content",
    [
        "cluster,member\n" + lines(((node % 4, node) for node in range(100)), ","),
        "Id,Label,modularity_class\n" + lines(((node, NAMES[node], node % 4) for node in range(100)), ","),
    ],
    ids=["swapped", "Gephi"],
)
def test_labels_that_differ_on_every_row_are_offered_the_column_that_repeats(file, content):
    path = file(content)
    with pytest.raises(InputError, match="looks like ids or names") as stop:
        read_labels(path, LabelSettings(), IDS)
    changes = {key.removeprefix("labels."): value for key, value in offered(str(stop.value))[0].items()}
    assert read_labels(path, LabelSettings(**changes), IDS).matrix.argmax(axis=1).tolist() == [0, 1, 2, 3] * 25
