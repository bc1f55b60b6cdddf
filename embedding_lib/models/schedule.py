"""The learning rate, which falls in a straight line with the work that all threads have done."""

from collections.abc import Callable
from threading import Lock

import numpy as np

from embedding_lib.settings.sections import TrainSettings

_LAST_RATE = 0.004  # as in word2vec


def choose_epochs(settings: TrainSettings, size: int, total: int, most: int, fewest: int = 1) -> int:
    """By default, as many epochs of this size as make up the total: a large input teaches enough in few."""
    return settings.epochs or min(max(total // size, fewest), most)


class Schedule:
    def __init__(self, total: int, report: Callable[[int], None]) -> None:
        self._total, self._report = total, report
        self._done = np.zeros(1, np.int64)
        self._lock = Lock()
        self.state = {"tokens": self._done}  # for a checkpoint

    @property
    def share_done(self) -> float:
        return int(self._done[0]) / max(self._total, 1)

    def advance(self, tokens: int) -> tuple[float, float]:
        """The rates at the start and at the end of the next `tokens`, as shares of the first rate."""
        with self._lock:
            done = int(self._done[0])
            self._done[0] = done + tokens
            self._report(done)
        return self._rate(done), self._rate(done + tokens)

    def _rate(self, done: int) -> float:
        return max(_LAST_RATE, 1 - done / self._total)
