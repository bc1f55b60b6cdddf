"""One writer to an OUTPUT at a time, on any store, without a killed run blocking the next.

Each writer keeps a file of its own in the folder, and may write while that is the only one. Others tell that it is
alive by the operating system's lock on the file or, where there is none, by seeing its content change.
"""

import os
import re
import time
import uuid
from contextlib import ExitStack, suppress
from pathlib import Path
from threading import Event, Thread

from filelock import lock_descriptor

from embedding_lib.messages.errors import OutputError
from embedding_lib.messages.progress import log
from embedding_lib.store.locations import Location

BEAT_SECONDS = 2.0
LEASE_SECONDS = 20.0


def is_lock(name: str) -> bool:
    return re.fullmatch(r"\.lock-[0-9a-f]{32}", name) is not None


class Lock(ExitStack):
    def __init__(self, folder: Location) -> None:
        super().__init__()
        self._folder = folder
        self.file = folder / f".lock-{uuid.uuid4().hex}"

    def acquire(self) -> None:
        busy = OutputError(f"Another walkvec command is writing to {self._folder}. Wait for it to end.")
        for other in _locks(self._folder):
            held = _is_held(other)
            if held or (held is None and _beats(other)):
                raise busy
            other.remove()
        self.callback(self._release)
        if not (self.file.is_local and self._hold()):
            self._keep_beating()
        if _locks(self._folder) != [self.file]:
            raise busy

    def check(self) -> None:
        """Call before each step that others could see: a writer that stalled past its lease has been replaced."""
        if _locks(self._folder) != [self.file]:
            raise OutputError(f"Another walkvec command has taken over {self._folder}, so this one has stopped.")

    def _hold(self) -> bool:
        stream = self.enter_context(self.file.create())
        try:
            lock_descriptor(stream.fileno())
        except OSError:
            stream.close()
            return False
        return True

    def _keep_beating(self) -> None:
        done = Event()

        def beat() -> None:
            while not done.wait(BEAT_SECONDS):
                with suppress(Exception):  # the job itself reports a store that stays down
                    if self.file.exists():
                        self.file.write_bytes(str(time.time()).encode())

        self.file.write_bytes(str(time.time()).encode())
        heart = Thread(target=beat, daemon=True)
        heart.start()
        self.callback(heart.join)
        self.callback(done.set)

    def _release(self) -> None:
        with suppress(Exception):  # one that is left behind expires
            self.file.fs.rm_file(self.file.path)


def seems_locked(folder: Location) -> bool:
    """Without waiting, and so by the clock where there is no lock to test."""
    for file in _locks(folder):
        with suppress(FileNotFoundError):
            held = _is_held(file)
            if held or (held is None and time.time() - float(file.read_bytes() or 0) < LEASE_SECONDS):
                return True
    return False


def _locks(folder: Location) -> list[Location]:
    return [folder / name for name in folder.names() if is_lock(name)]


def _is_held(file: Location) -> bool | None:
    """None if the store has no locks."""
    if not file.is_local:
        return None
    mode = "r+b" if os.access(file.path, os.W_OK) else "rb"  # NFS locks only a file that is open for writing
    try:
        with Path(file.path).open(mode) as stream:
            return not lock_descriptor(stream.fileno(), blocking=False)
    except FileNotFoundError:
        return False
    except OSError:
        return None


def _beats(file: Location) -> bool:
    log.info("%s has a lock; waiting up to %d s to see whether its run is alive", file.parent, LEASE_SECONDS)
    with suppress(FileNotFoundError):
        first, deadline = file.read_bytes(), time.monotonic() + LEASE_SECONDS
        while time.monotonic() < deadline:
            time.sleep(BEAT_SECONDS / 4)
            if file.read_bytes() != first:
                return True
    return False
