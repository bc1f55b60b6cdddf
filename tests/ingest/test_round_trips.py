"""A random graph, written by a common tool with random options, is read back exactly or is a stop with a way out."""

import csv
import random

import networkx as nx
import pytest

from embedding_lib.messages.errors import InputError
from tests.ingest.advice import of_input, offered
from tests.ingest.raw import ingest

WORDS = ["source", "from", "target", "to", "weight", "id", "parent", "child", "NA", "ann", "bob", "cy", "dee", "é"]
POOLS = [WORDS, [*WORDS, *map(str, range(7, 20))], [str(n) for n in range(2, 40)], [f"n{n}" for n in range(40)]]
HEADERS = [("source", "target"), ("from", "to"), ("src", "dst"), ("pupil", "tutor"), ("drug1", "drug2")]


def random_rows(rng):
    pool = rng.choice(POOLS)
    size = rng.randint(4, len(pool))
    ids = rng.sample(pool, size)
    pairs = list(nx.gnm_random_graph(size, rng.randint(3, 2 * size), rng.randrange(10**9), directed=True).edges)
    if rng.random() < 0.5:
        rng.shuffle(pairs)
    weigh = rng.choice([lambda: (), lambda: (rng.randint(1, 9),), lambda: (rng.randint(1, 99) / 8,)])
    return [(ids[a], ids[b], *weigh()) for a, b in pairs]


def random_header(rng, rows):
    return [*rng.choice(HEADERS), rng.choice(["weight", "value", "calls"])][: len(rows[0])]


def write_with_csv(rng, rows, path):
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(
            file, delimiter=rng.choice(",;\t |"), quoting=rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
        )
        writer.writerows([random_header(rng, rows)] * rng.randint(0, 1) + rows)


def write_with_pandas(rng, rows, path):
    pandas = pytest.importorskip("pandas")
    frame = pandas.DataFrame(rows, columns=rng.choice([None, random_header(rng, rows)]))
    options = {"index": rng.random() < 0.5, "header": rng.random() < 0.7, "quoting": rng.choice([0, 1, 2])}
    frame.to_csv(path, sep=rng.choice(",;\t"), **options)


def write_with_networkx(rng, rows, path):
    graph = nx.DiGraph((a, b, {"weight": weight[0]} if weight else {}) for a, b, *weight in rows)
    data = rng.choice([True, ["weight"] if len(rows[0]) == 3 else False])
    nx.write_edgelist(graph, path, delimiter=rng.choice(" ,\t"), data=data)


def is_read_at_once(path, rows):
    """It fails unless the rows come back, at once or under one of the readings that a stop offers."""

    def read(**settings):
        return [(a, b, 1 if weight is None else weight) for a, b, weight in ingest(path, **settings).edges]

    right = sorted((*row, 1)[:3] for row in rows)
    try:
        edges = read()
    except InputError as stop:
        assert right in (read(**of_input(changes)) for changes in offered(str(stop))), stop
        return False
    assert edges == right
    return True


@pytest.mark.parametrize("write", [write_with_csv, write_with_pandas, write_with_networkx])
def test_a_random_graph_is_read_back_or_stopped(tmp_path, write):
    at_once = 0
    for seed in range(150):
        rng = random.Random(seed)
        rows = random_rows(rng)
        write(rng, rows, tmp_path / f"{seed}.txt")
        at_once += is_read_at_once(tmp_path / f"{seed}.txt", rows)
    assert at_once > 75


def test_a_random_graph_that_spark_wrote_is_read_back_or_stopped(spark, tmp_path):
    for seed in range(6):
        rng = random.Random(seed)
        rows = random_rows(rng)
        header = rng.choice([random_header(rng, rows), ["_c0", "_c1", "_c2"][: len(rows[0])]])
        options = {"header": seed % 2 == 0, "sep": rng.choice(",\t\x01"), "compression": rng.choice(["none", "gzip"])}
        spark.createDataFrame(rows, header).write.csv(str(tmp_path / str(seed)), **options)
        is_read_at_once(tmp_path / str(seed), rows)
