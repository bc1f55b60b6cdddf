"""Input from a web server."""

import gzip
import hashlib
import io
import json
import socket
import tarfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from embedding_lib.backends.embedded.backend import EmbeddedBackend
from embedding_lib.ingest.sources import open_source
from embedding_lib.ingest.tabular import reader
from embedding_lib.messages.errors import AccessError, InputError, StorageError
from embedding_lib.settings.schema import Settings
from embedding_lib.store import retries
from embedding_lib.store.locations import Location
from tests.ingest.raw import ingest

pytest.importorskip("aiohttp", reason="needs the extra `http`")

CSV = b"src,dst\na,b\nb,c\n"
EDGES = [("a", "b", None), ("b", "c", None)]
SERVERS = ["length ranges etag", "length ranges", "length weak-etag", "etag", "length no-head", "compresses", ""]


class Handler(BaseHTTPRequestHandler):
    """Serves `server.files` with `server.features`. A download first suffers each of `server.faults` in turn."""

    def do_HEAD(self):
        if "no-head" in self.server.features:
            return self.send_error(405)
        return self.answer()

    def do_GET(self):
        self.server.downloads += 1
        fault = self.server.faults.pop(0) if self.server.faults else None
        if isinstance(fault, int):
            return self.send_error(fault)
        content = self.answer()
        return self.wfile.write(content[:-4] if fault == "cut" else content)

    def answer(self):
        features, content = self.server.features, self.server.files.get(self.path[1:], 404)
        if isinstance(content, int):
            self.send_error(content)
            return b""
        headers = {"Last-Modified": "Mon, 02 Mar 2020 00:00:00 GMT"}
        if "etag" in features:
            headers["ETag"] = f'"{hashlib.sha256(content).hexdigest()}"'
        if "weak-etag" in features:
            headers["ETag"] = 'W/"1"'
        if "compresses" in features:
            headers["Content-Encoding"] = "gzip"
            content = content if self.path.endswith(".gz") else gzip.compress(content)
        if "length" in features:
            headers["Content-Length"] = len(content)
        if "ranges" in features:
            headers["Accept-Ranges"] = "bytes"
        self.send_response(200)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        return content

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(retries, "FIRST_WAIT_SECONDS", 0)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.features, server.files, server.faults, server.downloads = ["length", "etag"], {"e.csv": CSV}, [], 0
        server.url = f"http://127.0.0.1:{server.server_port}"
        Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def opened(url, output):
    return open_source(url, Settings(), EmbeddedBackend(), Location.at(output))


def parquet_bytes():
    stream = io.BytesIO()
    pq.write_table(pa.table({"src": ["a", "b"], "dst": ["b", "c"]}), stream, row_group_size=1)
    return stream.getvalue()


def release_bytes():
    stream = io.BytesIO()
    parse = json.dumps({"paper_id": "p", "bib_entries": {"B0": {"title": "Bats of the valley"}}}).encode()
    with tarfile.open(fileobj=stream, mode="w:gz") as archive:
        member = tarfile.TarInfo("release/p.json")
        member.size = len(parse)
        archive.addfile(member, io.BytesIO(parse))
    return stream.getvalue()


@pytest.mark.parametrize("features", SERVERS)
def test_each_kind_of_file_is_read_from_each_kind_of_server(server, monkeypatch, features):
    monkeypatch.setattr(reader, "PIECE_BYTES", 10)
    server.features = features.split()
    server.files |= {"e.csv.gz": gzip.compress(CSV), "e.parquet": parquet_bytes(), "cord.tar.gz": release_bytes()}
    server.files["n.csv"] = b"id,title\na,First\n"
    for name in ("e.csv", "e.csv.gz", "e.parquet"):
        assert ingest(f"{server.url}/{name}").edges == EDGES
    assert ingest(f"{server.url}/e.csv", nodes=f"{server.url}/n.csv").titles == {"a": "First"}
    assert set(ingest(f"{server.url}/cord.tar.gz").titles.values()) == {None, "Bats of the valley"}


@pytest.mark.parametrize("features", SERVERS)
def test_a_change_that_keeps_the_size_and_the_date_is_seen(server, tmp_path, features):
    server.features, url = features.split(), f"{server.url}/e.csv"
    before = opened(url, tmp_path).fingerprint
    assert ingest(url).edges == EDGES
    assert opened(url, tmp_path).fingerprint == before
    server.files["e.csv"] = CSV.replace(b"b,c", b"b,d")
    assert opened(url, tmp_path).fingerprint != before
    assert ingest(url).edges[1] == ("b", "d", None)


def test_an_etag_saves_the_download_and_a_change_after_it_stops_the_run(server, tmp_path):
    source = opened(f"{server.url}/e.csv", tmp_path)
    assert server.downloads == 0
    server.files["e.csv"] = CSV + b"c,d\n"
    with pytest.raises(InputError, match="changed while it was read"):
        source.ingest(Location.at(tmp_path))


def test_a_busy_server_and_a_cut_download_are_tried_again(server):
    server.faults = [503, "cut", 500]
    assert ingest(f"{server.url}/e.csv").edges == EDGES
    assert server.faults == []


@pytest.mark.parametrize(
    ("content", "error", "message"),
    [
        (404, InputError, "does not exist"),
        (403, AccessError, "answered 403"),
        (500, StorageError, "answered 500"),
        (b"\n<!DOCTYPE html>\n<a href=e.csv>e.csv</a>\n", InputError, "is a web page"),
        (b"src,dst\na,b\nc,\n", InputError, "line 3: the target is empty"),
    ],
)
def test_a_failure_is_one_line_that_names_the_url(server, content, error, message):
    server.files["e.csv"] = content
    with pytest.raises(error, match=f"{server.url}/e.csv.*{message}") as caught:
        ingest(f"{server.url}/e.csv")
    assert "\n" not in str(caught.value)


def test_a_refused_connection_is_not_taken_for_a_missing_file(server):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(StorageError, match=r"^Cannot read http://\S+/e.csv: the connection was refused\.$"):
            ingest(f"http://127.0.0.1:{deaf.getsockname()[1]}/e.csv")


def test_sparks_workers_read_the_file_as_it_is_now(server, spark):
    assert ingest(f"{server.url}/e.csv", spark).edges == EDGES
    server.files["e.csv"] = b"src,dst\nx,y\n"
    assert ingest(f"{server.url}/e.csv", spark).edges == [("x", "y", None)]
