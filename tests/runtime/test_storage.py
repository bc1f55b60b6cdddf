import pyarrow as pa
import pytest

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
