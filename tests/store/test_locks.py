import errno
import subprocess
import sys
from pathlib import Path

import pytest

from embedding_lib.messages.errors import OutputError
from embedding_lib.store import locks
from embedding_lib.store.locations import Location
from embedding_lib.store.locks import Lock, seems_locked

HOLD = """
import sys
from embedding_lib.store.locations import Location
from embedding_lib.store.locks import Lock
lock = Lock(Location.at(sys.argv[1]))
lock.acquire()
print("held", flush=True)
sys.stdin.read()
"""


def assert_keeps_others_out(folder):
    assert seems_locked(folder)
    with pytest.raises(OutputError, match="Another walkvec"), Lock(folder) as second:
        second.acquire()


def test_a_killed_runs_lock_ends_with_it(tmp_path, monkeypatch):
    monkeypatch.delattr(locks, "_beats")  # nobody may wait for a lease
    folder = Location.at(tmp_path)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", HOLD, tmp_path], cwd=Path(__file__).parents[2], **pipes) as holder:
        assert holder.stdout.readline().strip() == b"held"
        assert_keeps_others_out(folder)
        holder.kill()
    assert len(folder.names()) == 1
    assert not seems_locked(folder)
    with Lock(folder) as lock:
        lock.acquire()
        assert folder.names() == [lock.file.name]
    assert folder.names() == []


@pytest.mark.parametrize("store", ["remote", "a disk without locks"])
def test_without_system_locks_a_live_writer_keeps_others_out_and_a_dead_one_does_not(tmp_path, monkeypatch, store):
    def unsupported(*_, **__):
        raise OSError(errno.ENOSYS, "Function not implemented")

    monkeypatch.setattr(locks, "lock_descriptor", unsupported)
    monkeypatch.setattr(locks, "BEAT_SECONDS", 0.02)
    monkeypatch.setattr(locks, "LEASE_SECONDS", 0.1)
    folder = Location.at(f"memory://{tmp_path.name}" if store == "remote" else tmp_path)
    (folder / f".lock-{'0' * 32}").write_bytes(b"1")
    with Lock(folder) as lock:
        lock.acquire()
        monkeypatch.setattr(locks, "LEASE_SECONDS", 60)
        assert_keeps_others_out(folder)
    assert folder.names() == []


def test_a_writer_whose_lock_was_taken_stops(tmp_path):
    with Lock(Location.at(tmp_path)) as lock:
        lock.acquire()
        lock.check()
        lock.file.remove()
        with pytest.raises(OutputError, match="taken over"):
            lock.check()
