import ntpath
import sys
from types import SimpleNamespace

import pyarrow as pa
import pytest

from embedding_lib.messages.errors import InputError, OutputError, SetupError
from embedding_lib.settings.schema import Settings
from embedding_lib.store import urls
from embedding_lib.store.locations import Location
from embedding_lib.store.tables import count_rows, write_parquet


@pytest.fixture(params=["local", "memory"])
def folder(request, tmp_path):
    return Location.at(tmp_path / "a [1]" if request.param == "local" else f"memory://{tmp_path.name}")


def test_a_failed_write_leaves_the_old_file_and_nothing_else(folder):
    table = pa.table({"n": [1, 2, 3]})
    write_parquet(folder / "t.parquet", table.schema, [table])

    def failing():
        yield table.slice(0, 1)
        raise RuntimeError("half way")

    with pytest.raises(RuntimeError):
        write_parquet(folder / "t.parquet", table.schema, failing())
    assert folder.names() == ["t.parquet"]
    assert count_rows(folder / "t.parquet") == 3


def test_files_are_listed_by_folder_or_name(folder):
    for name in ("x/1.csv", "x/2.txt", "y.csv"):
        (folder / name).write_bytes(name.encode())
    assert [(file.name, file.size) for file in folder.files()] == [("x/1.csv", 7), ("x/2.txt", 7), ("y.csv", 5)]
    assert [file.location.read_bytes() for file in (folder / "y.csv").files()] == [b"y.csv"]
    assert (folder / "missing").files() == []


def test_a_glob_and_a_linked_folder_are_followed(tmp_path):
    (tmp_path / "real").mkdir()
    (tmp_path / "real/1.csv").write_text("a")
    (tmp_path / "real/2.txt").write_text("a")
    (tmp_path / "in").mkdir()
    (tmp_path / "in/link").symlink_to(tmp_path / "real")
    assert [file.name for file in Location.at(tmp_path / "real/*.csv").files()] == ["1.csv"]
    assert [file.name for file in Location.at(tmp_path / "in").files()] == ["link/1.csv", "link/2.txt"]


def test_removing_takes_a_name_literally(tmp_path):
    for name in ("out[1]", "out1"):
        (tmp_path / name).mkdir()
    Location.at(tmp_path / "out[1]").remove()
    assert [path.name for path in tmp_path.iterdir()] == ["out1"]


def test_a_file_that_cannot_be_looked_at_is_not_taken_for_a_missing_one(tmp_path):
    (tmp_path / "loop").symlink_to("loop")
    with pytest.raises(OSError, match="symbolic links"):
        Location.at(tmp_path / "loop").exists()


@pytest.mark.parametrize(
    ("written", "url"),
    [
        ("file:/data/x", "/data/x"),
        ("file:///data/x/", "/data/x"),
        ("file://localhost/data/x", "/data/x"),
        ("dbfs:/data/x", "dbfs:///data/x"),
        ("hdfs:/data/x", "hdfs:///data/x"),
        ("hdfs:///data/x", "hdfs:///data/x"),
        ("S3A://bucket/X/", "s3://bucket/X"),
        ("/data/a://b", "/data/a:/b"),
    ],
)
def test_a_url_that_leaves_no_doubt_is_read(written, url):
    assert Location.at(written).url == url


@pytest.mark.parametrize(
    ("written", "advice"),
    [
        ("s3:/bucket/x", "Write s3://bucket/x,"),
        ("s3:bucket/x", "Write s3://bucket/x,"),
        ("s3:///bucket/x", "Write s3://bucket/x,"),
        (r"gs:\bucket\x", "Write gs://bucket/x,"),
        ("https:/host.example/e.csv", "Write https://host.example/e.csv,"),
        ("oss:/bucket/x", "Write oss://bucket/x,"),
        ("file://data/x", "write file:///data/x "),
        ("s3://", "names no file"),
    ],
)
def test_a_misspelt_url_is_refused_with_the_right_spelling(written, advice):
    with pytest.raises(InputError, match=advice):
        Location.at(written)


@pytest.mark.parametrize("name", ["run:1/out", "12:30.csv", "notes:/x", "data:2024", "C:/x", "./s3:/x", "me@home?a=1"])
def test_an_ordinary_name_with_a_colon_is_local(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    assert Location.at(name).url == str(tmp_path / name)


@pytest.mark.parametrize("written", [r"C:\data\e.csv", "C:/data/e.csv", "file:///C:/data/e.csv"])
def test_a_windows_path_keeps_its_drive_and_gets_forward_slashes(monkeypatch, written):
    monkeypatch.setattr(urls, "os", SimpleNamespace(path=ntpath, sep="\\"))
    file = Location.at(written)
    assert (file.url, file.name, file.parent.url, file.is_local) == ("C:/data/e.csv", "e.csv", "C:/data", True)


@pytest.mark.parametrize(
    ("url", "driver", "extra"),
    [("gs://b/o", "gcsfs", "gcs"), ("abfs://b/o", "adlfs", "azure"), ("http://127.0.0.1/e.csv", "aiohttp", "http")],
)
def test_a_missing_driver_names_its_extra(monkeypatch, url, driver, extra):
    monkeypatch.setitem(sys.modules, driver, None)
    monkeypatch.delitem(sys.modules, "embedding_lib.store.web", raising=False)
    with pytest.raises(SetupError, match=f"extra `{extra}`"):
        _ = Location.at(url).fs


@pytest.mark.parametrize(
    "url",
    [
        "s3://key:hu/sh@b/o",
        "s3://key:12/hush@b/o",
        "s3:/key:hush@b/o",
        "https://hush@h.example/e.csv",
        "https:/hush@h.example/e.csv",
        "https://h.example/e.csv?api_key=hush",
        "https://h.example/e.csv?hush",
        "https://h.example/e.csv#hush",
        "simplecache::https://hush@h.example/e.csv",
        "abfs://c/o?sv=1&sig=hush",
        "abfss://files:hush@account.example/out",
        "hdfs://hush@name:8020/out",
    ],
)
def test_a_url_with_a_user_or_a_query_is_refused_without_being_shown(url):
    for use in (Location.at, lambda url: Settings().changed({"input.nodes": url})):
        with pytest.raises(InputError, match="credentials in the environment") as caught:
            use(url)
        assert "hu" not in str(caught.value)


@pytest.mark.parametrize(
    "url",
    [
        "abfss://files@account.example/out",
        "hdfs://name:8020/user/a@b/out",
        "http://[::1]/a@b.csv",
        "s3://bucket/part-?.csv",
        "s3://bucket/year=202?/month=1/a@b",
    ],
)
def test_a_container_a_path_and_a_glob_are_no_secrets(url):
    assert Location.at(url).url == url


def test_a_question_mark_is_a_glob_on_a_store(tmp_path):
    store = Location.at(f"memory://{tmp_path.name}")
    for name in ("part-1.csv", "part-22.csv"):
        (store / name).write_bytes(b"a")
    assert [file.name for file in Location.at(f"{store}/part-?.csv").files()] == ["part-1.csv"]


def test_nothing_is_written_to_a_web_server():
    place = Location.at("http://127.0.0.1/out")
    for write in (place.create, place.remove, place.names, lambda: place.write_bytes(b"")):
        with pytest.raises(OutputError, match="read-only"):
            write()
