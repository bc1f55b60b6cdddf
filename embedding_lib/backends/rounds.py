"""Rounds of tasks that meet only through files, so Spark keeps no lineage and any loss costs at most one round."""

import json
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from embedding_lib.messages.errors import DamagedStageError
from embedding_lib.messages.progress import log
from embedding_lib.store.locations import Location
from embedding_lib.store.retries import call_retried

Runner = Callable[[str, Callable[[Any], Any], Sequence[Any]], list[Any]]  # a backend's `run_tasks`

_SECONDS_BETWEEN_LINES = 15


class Rounds:
    """A task writes only under its round's name, and writes the same whenever it runs: a retry changes nothing.

    A round's results are stored when it ends. So a driver that starts again replays the finished rounds from those.
    """

    def __init__(self, runner: Runner, folder: Location) -> None:
        self.runner, self.folder = runner, folder
        self._last_line = time.monotonic()

    def run(self, name: str, function: Callable[[Any], Any], work: Sequence[Any]) -> list[Any]:
        """The tasks' results, as they come back from JSON."""
        done = self.folder / "done" / f"{name}.json"
        with suppress(FileNotFoundError, ValueError):
            return list(json.loads(done.read_bytes()))
        if time.monotonic() - self._last_line > _SECONDS_BETWEEN_LINES:
            self._last_line = time.monotonic()
            log.info("round %s", name)
        results = json.dumps(self.unrecorded(name, function, work))
        done.write_bytes(results.encode())
        return list(json.loads(results))

    def unrecorded(self, name: str, function: Callable[[Any], Any], work: Sequence[Any]) -> list[Any]:
        """Only damage deletes the finished rounds. After any other failure, the next run carries on from them."""
        try:
            return self.runner(name, partial(_run_task, function), work)
        except DamagedStageError:
            self.folder.remove()  # or every later run would fail on the same file
            raise

    def forget(self, *names: str) -> None:
        """Delete the files of rounds that no later one reads."""
        for name in names:
            (self.folder / name).remove()


def _run_task(function: Callable[[Any], Any], piece: Any) -> Any:
    return call_retried(function, piece)
