"""The walk shards as a stream. Nothing here holds more than a row group for each thread."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from copy import copy
from itertools import pairwise
from threading import Event, Lock
from typing import TypeVar

import numpy as np
import pyarrow as pa

from embedding_lib.backends.machine import available_cores
from embedding_lib.kernels.compiling import Ints, Longs, kernel
from embedding_lib.kernels.walks import Walks
from embedding_lib.store.locations import Location
from embedding_lib.store.retries import call_retried
from embedding_lib.store.tables import count_values, open_parquet, parquet_files, reporting_damage

Result = TypeVar("Result")

_REMAKE = "Delete it and rerun."
_COUNTERS_BYTES = 1 << 28  # for all threads together


class Corpus:
    """Pass number n reads shard n modulo their number."""

    def __init__(self, folder: Location, nodes: int, threads: int | None, rows: Ints | None = None) -> None:
        """With `rows`, walks are read as the rows of their nodes. Visits are still counted by node."""
        self._rows = rows
        self.shards = parquet_files(folder)
        self.nodes, self.threads = nodes, threads or available_cores()

    def tokens_in(self, number: int) -> int:
        shard = self.shards[number % len(self.shards)]
        with reporting_damage(shard, _REMAKE):
            return count_values(shard)

    def read(self, number: int) -> Iterator[Walks]:
        for walks in self._read_nodes(number):
            yield walks if self._rows is None else Walks(self._rows.take(walks.nodes, mode="clip"), walks.offsets)

    def _read_nodes(self, number: int) -> Iterator[Walks]:
        shard = self.shards[number % len(self.shards)]
        with reporting_damage(shard, _REMAKE), ExitStack() as opened:
            file = call_retried(lambda: opened.enter_context(open_parquet(shard)))
            for group in range(file.num_row_groups):
                for column in call_retried(file.read_row_group, group, use_threads=False)["walk"].chunks:
                    walks = Walks(column.values.to_numpy(), column.offsets.to_numpy())
                    if walks.nodes.view(np.uint32).max() >= self.nodes:  # kernels do not check their indices
                        raise pa.ArrowInvalid("it names a node that does not exist")
                    yield walks

    def share(
        self, threads: int, passes: Iterator[int], consume: Callable[[Iterator[tuple[int, Walks]]], Result]
    ) -> list[Result]:
        """Call `consume` in each thread. Between them they get every row group of these passes, each with a number."""
        lock, stop = Lock(), Event()

        def stream() -> Iterator[tuple[int, Walks]]:
            while True:
                with lock:
                    number = next(passes, None)
                if number is None:
                    return
                for group, walks in enumerate(self.read(number)):
                    if stop.is_set():
                        return
                    yield number << 16 | group, walks

        with ThreadPoolExecutor(threads) as pool:
            running = [pool.submit(consume, stream()) for _ in range(threads)]
            for task in running:
                task.add_done_callback(lambda done: stop.set() if done.exception() else None)
            try:
                return [task.result() for task in running]
            finally:
                stop.set()

    def count_visits(self) -> Longs:
        def count(stream: Iterator[tuple[int, Walks]]) -> Longs:
            visits = np.zeros(self.nodes, np.int64)
            for _, walks in stream:
                _tally(walks.nodes, visits)
            return visits

        threads = max(1, min(self.threads, _COUNTERS_BYTES // (8 * self.nodes)))
        by_node = copy(self)
        by_node._rows = None
        return np.asarray(sum(by_node.share(threads, iter(range(len(self.shards))), count)))


def cut(walks: Walks, tokens: int) -> Iterator[tuple[int, Walks]]:
    """Runs of whole walks, each of at most `tokens` nodes and one more walk."""
    marks = np.arange(walks.offsets[0], walks.offsets[-1], tokens, dtype=np.int32)
    cuts = np.unique([*np.searchsorted(walks.offsets, marks), len(walks.offsets) - 1]).tolist()
    for first, end in pairwise(cuts):
        yield first, Walks(walks.nodes, walks.offsets[first : end + 1])


@kernel
def _tally(nodes: Ints, visits: Longs) -> None:
    for node in nodes:
        visits[np.uint32(node)] += 1
