"""A store that fails now and then loses no work. Only real damage does."""

import errno
import gzip
import io
from collections import Counter

import fsspec
import numpy as np
import pyarrow as pa
import pytest
from fsspec.implementations.memory import MemoryFileSystem

from embedding_lib.backends.rounds import Rounds
from embedding_lib.ingest.text_files import open_text
from embedding_lib.messages.errors import DamagedStageError, StorageError
from embedding_lib.store import retries
from embedding_lib.store.exchange import Outbox, inbox, load_array, save_array
from embedding_lib.store.locations import Location
from embedding_lib.store.retries import retried
from embedding_lib.store.tables import WALKS, write_parquet
from embedding_lib.walks.corpus import Corpus

WALK_GROUPS = [[[0, 1, 2], [2, 1]], [[1, 0]]]
PASSING = [TimeoutError(), ConnectionResetError(errno.ECONNRESET, "reset"), OSError(errno.EBUSY, "Slow down")]


class Faults:
    """Raises `error` at each step whose number `failing` picks, in the operations named."""

    def __init__(self):
        self.error, self.failing, self.operations, self.steps = None, None, (), Counter()

    def start(self, error, failing, *operations):
        self.error, self.failing, self.operations = error, failing, operations

    def step(self, operation):
        self.steps[operation] += 1
        if operation in self.operations and self.failing(self.steps[operation]):
            raise type(self.error)(*self.error.args)


def every_other(step):
    return step % 2


def always(step):
    return True


@pytest.fixture(autouse=True)
def no_waiting(monkeypatch):
    monkeypatch.setattr(retries, "FIRST_WAIT_SECONDS", 0)


@pytest.fixture
def faults():
    return Faults()


@pytest.fixture
def store(faults, tmp_path):
    class FlakyFile(io.BytesIO):
        def read(self, size=-1):
            content = super().read(size)
            faults.step("read")
            return content

    class FlakyStore(MemoryFileSystem):
        protocol, cachable = "flaky", False

        @classmethod
        def _strip_protocol(cls, path):
            return super()._strip_protocol(path.removeprefix("flaky://"))

        def info(self, path, **options):
            faults.step("info")
            return super().info(path, **options)

        def ls(self, path, detail=True, **options):
            faults.step("ls")
            return super().ls(path, detail, **options)

        find = fsspec.AbstractFileSystem.find

        def cat_file(self, path, *span, **options):
            faults.step("read")
            return super().cat_file(path, *span, **options)

        def _open(self, path, mode="rb", **options):
            if mode != "rb":
                return super()._open(path, mode, **options)
            faults.step("open")
            return FlakyFile(super().cat_file(path))

    fsspec.register_implementation("flaky", FlakyStore, clobber=True)
    return Location.at(f"flaky:///{tmp_path.name}")


def stored_corpus(folder):
    groups = [pa.table([walks], schema=WALKS) for walks in WALK_GROUPS]
    write_parquet(folder / "part-00000.parquet", WALKS, groups)
    return Corpus(folder, nodes=3, threads=1)


def rounds_with_one_finished(folder):
    rounds = Rounds(lambda _, function, work: [function(piece) for piece in work], Location.at(folder))
    rounds.run("first", abs, [-1])
    return rounds


@pytest.mark.parametrize("error", PASSING, ids=repr)
def test_walks_are_read_whole_through_passing_errors(store, faults, error):
    corpus = stored_corpus(store)
    faults.start(error, every_other, "open", "read")
    assert [walks.nodes.tolist() for walks in corpus.read(0)] == [[0, 1, 2, 2, 1], [1, 0]]


@pytest.mark.parametrize("operation", ["open", "read"])
@pytest.mark.parametrize("error", [*PASSING, OSError("a driver's own words")], ids=repr)
def test_a_store_that_stays_down_deletes_no_finished_round(store, faults, tmp_path, error, operation):
    corpus, rounds = stored_corpus(store), rounds_with_one_finished(tmp_path)
    faults.start(error, always, operation)
    with pytest.raises(StorageError, match="part-00000"):
        rounds.run("second", lambda number: len(list(corpus.read(number))), [0])
    assert rounds.run("first", pytest.fail, ["the round ran again"]) == [1]


def test_a_local_disk_that_fails_deletes_no_finished_round(tmp_path, monkeypatch):
    def timing_out(path):
        raise OSError(errno.EIO, "Input/output error")

    corpus, rounds = stored_corpus(Location.at(tmp_path / "walks")), rounds_with_one_finished(tmp_path / "rounds")
    monkeypatch.setattr(pa, "OSFile", timing_out)
    with pytest.raises(OSError, match="Input/output"):
        rounds.run("second", lambda number: len(list(corpus.read(number))), [0])
    assert rounds.run("first", pytest.fail, ["the round ran again"]) == [1]


@pytest.mark.parametrize("damage", [lambda whole: whole[:-20], lambda whole: whole[:4] + bytes(30) + whole[34:]])
def test_real_damage_is_named_and_the_rounds_start_again(store, tmp_path, damage):
    corpus, rounds = stored_corpus(store), rounds_with_one_finished(tmp_path)
    corpus.shards[0].write_bytes(damage(corpus.shards[0].read_bytes()))
    with pytest.raises(DamagedStageError, match="part-00000"):
        rounds.run("second", lambda number: len(list(corpus.read(number))), [0])
    assert rounds.run("first", abs, [-2]) == [2]


def test_exchanged_files_and_inputs_are_not_called_damaged_when_the_store_fails(store, faults):
    kind = np.dtype("int32")
    save_array(store / "a.npy", np.arange(3))
    with Outbox(store / "box", kind, 1) as outbox:
        outbox.add([np.arange(3, dtype=kind)])
    (store / "e.csv.gz").write_bytes(gzip.compress(b"a,b\n"))

    def read_text():
        with open_text(store / "e.csv.gz", "utf-8") as text:
            return text.read()

    readers = [lambda: load_array(store / "a.npy").tolist(), lambda: next(inbox([store / "box"], kind, 0, 1)).tolist()]
    faults.start(TimeoutError(), every_other, "read")
    assert [read() for read in (*readers, read_text)] == [[0, 1, 2], [0, 1, 2], "a,b\n"]
    faults.start(OSError("a driver's own words"), always, "read")
    for read in (*readers, read_text):
        with pytest.raises(StorageError, match="own words"):
            read()


def test_a_store_that_does_not_answer_is_not_taken_for_an_empty_one(store, faults):
    (store / "folder/file").write_bytes(b"a")
    for operation, look in (("info", store.exists), ("ls", store.names), ("ls", store.files)):
        faults.start(TimeoutError(), always, operation)
        with pytest.raises(TimeoutError):
            look()
    faults.start(TimeoutError(), every_other, "info")
    assert store.exists()
    assert not (store / "other").exists()


@pytest.mark.parametrize(
    ("error", "calls"),
    [
        (TimeoutError(), retries.ATTEMPTS),
        (FileNotFoundError(), 1),
        (PermissionError(), 1),
        (OSError(errno.ENOSPC, "No space left on device"), 1),
        (ValueError(), 1),
    ],
)
def test_only_a_passing_error_is_retried_and_nested_retries_do_not_multiply(faults, error, calls):
    faults.start(error, always, "call")
    with pytest.raises(type(error)):
        retried(retried(faults.step))("call")
    assert faults.steps["call"] == calls
