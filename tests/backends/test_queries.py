import os
import signal
import subprocess
import sys
import tempfile
import time

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xxhash
from hypothesis import given
from hypothesis import strategies as st

from embedding_lib.backends.embedded.backend import EmbeddedBackend
from embedding_lib.backends.embedded.numbering import xxhash64
from embedding_lib.backends.machine import Resources
from embedding_lib.messages.errors import DamagedStageError, LimitError
from embedding_lib.store.locations import Location
from embedding_lib.store.tables import NODES, parquet_files, read_folder, write_parquet
from tests.backends.engines import backend_named, embedded, on_both
from tests.support import ROOT

NUMBERS = pa.schema([("n", pa.int64())])
ENDLESS_QUERY = """
import sys
import pyarrow as pa
from embedding_lib.backends.choice import open_backend
from embedding_lib.settings.schema import Settings
from embedding_lib.store.locations import Location

folder = Location.at(sys.argv[2])
try:
    with open_backend(Settings(backend=sys.argv[1]), folder) as backend, backend.queries(folder / "scratch") as queries:
        numbers = queries.from_arrow(pa.table({"n": range(100_000)}))
        text = "SELECT max((a.n * b.n + c.n) % 1001) AS n FROM {t} AS a CROSS JOIN {t} AS b CROSS JOIN {t} AS c"
        endless = queries.sql(text, t=numbers)
        print("started", flush=True)
        queries.write(endless, folder / "table")
except KeyboardInterrupt:
    print("interrupted")
"""


def sparks_hash(text):
    return int.from_bytes(xxhash.xxh64_digest(text.encode(), seed=42), "big", signed=True)


@given(st.lists(st.text(max_size=140), min_size=2))
def test_the_hash_is_xxh64(texts):
    sliced = pa.chunked_array([pa.array(texts)[1:]])
    assert xxhash64(sliced).to_pylist() == [sparks_hash(text) for text in texts[1:]]


@on_both
def test_nodes_are_numbered_and_stored_by_their_hash(name, request, tmp_path, monkeypatch):
    monkeypatch.setattr("embedding_lib.backends.embedded.queries._ROW_GROUP", 2048)
    monkeypatch.setattr("embedding_lib.backends.embedded.queries._FILE_ROWS", 2048)
    ids = [f"{number}{'é' * (number % 50)}" for number in range(5000)]
    folder = Location.at(tmp_path)
    with backend_named(name, request).queries(folder / "scratch") as queries:
        assert queries.write_numbered(queries.from_arrow(pa.table({"id": ids + ids})), folder / "nodes") == 5000
    files = parquet_files(folder / "nodes")
    assert len(files) > 1
    assert pq.read_schema(files[0].path).types == NODES.types
    expected = {"node": list(range(5000)), "id": sorted(ids, key=sparks_hash), "title": [None] * 5000}
    assert read_folder(folder / "nodes", NODES).to_pydict() == expected


@on_both
def test_more_nodes_than_can_be_numbered_are_refused(name, request, tmp_path, monkeypatch):
    monkeypatch.setattr("embedding_lib.backends.numbering.MOST_NODES", 2)
    folder = Location.at(tmp_path)
    with backend_named(name, request).queries(folder) as queries, pytest.raises(LimitError, match="3 nodes; the limit"):
        queries.write_numbered(queries.from_arrow(pa.table({"id": list("abc")})), folder / "nodes")


@on_both
def test_paths_are_taken_literally_and_types_and_order_are_the_same(name, request, tmp_path):
    folder = Location.at(tmp_path / "it's [a]*{b,c}?" / "n=7")
    write_parquet(folder / "in" / "0.parquet", NUMBERS, [pa.table({"n": [2, None, 1, 2]})])
    write_parquet(Location.at(tmp_path / "it's a{b,c}x/n=7/in/0.parquet"), NUMBERS, [pa.table({"n": [9]})])
    text = "SELECT n, sum(n) AS total, count(*) AS size, '{{}}' AS braces FROM {numbers} GROUP BY n ORDER BY n"
    with backend_named(name, request).queries(folder / "scratch") as queries:
        numbers = queries.read(folder / "in", NUMBERS)
        assert queries.write(queries.sql(text, numbers=numbers), folder / "out") == 3
        assert queries.write(queries.sql("SELECT n FROM {t} WHERE n > 5", t=numbers), folder / "empty") == 0
        assert queries.collect(queries.read(folder / "empty", NUMBERS)) == []
    written = pa.concat_tables(pq.ParquetFile(file.path).read() for file in parquet_files(folder / "out"))
    assert written.schema.types == [pa.int64(), pa.int64(), pa.int64(), pa.string()]
    assert written.to_pydict() == {"n": [None, 1, 2], "total": [None, 1, 4], "size": [1, 1, 2], "braces": ["{}"] * 3}
    assert len(parquet_files(folder / "empty")) == 1


def test_an_object_store_is_read_and_written(tmp_path):
    folder = Location.at(f"memory://{tmp_path.name}")
    with embedded().queries(folder / "scratch") as queries:
        queries.write(queries.from_arrow(pa.table({"n": [1, 2]})), folder / "in")
        queries.write(
            queries.sql("SELECT sum(n) AS n FROM {t}", t=queries.read(folder / "in", NUMBERS)), folder / "out"
        )
    assert read_folder(folder / "out", NUMBERS).to_pydict() == {"n": [3]}
    folder.remove()


def test_a_table_larger_than_memory_spills_to_a_folder_that_is_removed(tmp_path, monkeypatch):
    spill = tmp_path / "temporary"
    spill.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(spill))
    text = "SELECT a.n * 2500 + b.n AS n, repeat('x', 50) || (a.n * b.n) AS padding FROM {t} AS a CROSS JOIN {t} AS b"
    with EmbeddedBackend(Resources(1, 1 << 30)).queries(Location.at(tmp_path)) as queries:
        large = queries.cache(queries.sql(text, t=queries.from_arrow(pa.table({"n": np.arange(2500)}))))
        assert any(file.is_file() for file in spill.rglob("*"))
        assert queries.collect(queries.sql("SELECT count(*), max(n) FROM {t}", t=large)) == [(2500**2, 2500**2 - 1)]
    assert not list(spill.iterdir())


def test_a_query_that_cannot_spill_is_refused_in_one_message(tmp_path):
    backend = EmbeddedBackend(Resources(1, 1 << 30))
    with backend.queries(Location.at(tmp_path)) as queries, pytest.raises(LimitError, match="backend=spark"):
        queries.write(queries.sql("SELECT list(range) AS n FROM range(100000000)"), Location.at(tmp_path))


def test_a_truncated_file_is_reported_as_damage(tmp_path):
    folder = Location.at(tmp_path)
    write_parquet(folder / "0.parquet", NUMBERS, [pa.table({"n": range(100)})])
    os.truncate(tmp_path / "0.parquet", 200)
    with embedded().queries(folder) as queries, pytest.raises(DamagedStageError, match=r"0\.parquet"):
        queries.collect(queries.read(folder, NUMBERS))


@on_both
def test_ctrl_c_ends_a_query_without_a_traceback(name, request, tmp_path):
    if name == "spark":
        request.getfixturevalue("java")
    arguments = [sys.executable, "-c", ENDLESS_QUERY, name, tmp_path]
    process = subprocess.Popen(arguments, cwd=ROOT, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    try:
        assert process.stdout.readline() == "started\n"
        time.sleep(2 if name == "spark" else 0.3)  # to be well inside the query
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=120) == ("interrupted\n", "")
    finally:
        process.kill()
    assert not (Location.at(tmp_path) / "scratch").files()
