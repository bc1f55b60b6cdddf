"""The native engine: lock-free threads that run the skip-gram kernel over the shards."""

import mmap
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import pairwise
from threading import Lock

import numpy as np

from embedding_lib.kernels.alias import alias_table
from embedding_lib.kernels.compiling import Bools, Floats, Longs
from embedding_lib.kernels.csr import Csr
from embedding_lib.kernels.lanes import padded, width_of
from embedding_lib.kernels.skipgram import Vocabulary, fill_batch, new_batch, train_batch
from embedding_lib.kernels.walks import Walks
from embedding_lib.runtime.progress import progress
from embedding_lib.runtime.settings import WORD2VEC_RATE, TrainSettings
from embedding_lib.train.averaging import Averager
from embedding_lib.train.corpus import Corpus

_BATCH_TOKENS = 1 << 14  # small enough for a batch's buffers to stay in the cache
_FEWEST_RATE_STEPS = 100
_LAST_RATE = 0.004  # as a share of the first, as in word2vec
_NOISE_POWER = 0.75


def train_native(corpus: Corpus, graph: Csr, settings: TrainSettings, seed: int, threads: int) -> tuple[Floats, Bools]:
    """The vectors, padded with zero columns, and which nodes were in a training pair. `graph` is undirected."""
    visits = corpus.count_visits(threads)
    vocabulary = build_vocabulary(visits, settings)
    inputs, outputs = _matrix(corpus.nodes, settings.dim), _matrix(corpus.nodes, settings.dim)
    with Averager(graph, threads) as averager:
        with progress("starting"):
            averager.start(inputs, outputs, settings, seed)
        _descend(
            corpus,
            vocabulary,
            (inputs, outputs),
            settings,
            first_rate(visits, settings),
            int(visits.sum()),
            seed,
            threads,
        )
        inputs += outputs
        inputs[~vocabulary.paired] = 0
        return averager.finish(inputs, outputs, settings.smoothing), vocabulary.paired


def first_rate(visits: Longs, settings: TrainSettings) -> float:
    """After a warm start, the best rate falls as each node sees more pairs, and rises with the nodes to a dimension.

    The constants are fitted over several graphs; docs/training.md says how.
    """
    if settings.learning_rate or not settings.warm_start:
        return settings.learning_rate or WORD2VEC_RATE
    nodes = np.count_nonzero(visits)
    pairs_per_node = visits.sum() * settings.epochs * (settings.window + 1) / nodes
    crowding = max(nodes / settings.dim, 50) / 2000
    return float(np.clip(WORD2VEC_RATE * (1000 / pairs_per_node) ** 0.5 * crowding**0.25, 0.002, 0.05))


def _descend(
    corpus: Corpus,
    vocabulary: Vocabulary,
    matrices: tuple[Floats, Floats],
    settings: TrainSettings,
    rate: float,
    tokens: int,
    seed: int,
    threads: int,
) -> None:
    (inputs, outputs), total = matrices, tokens * settings.epochs
    with progress("training", total) as report:
        schedule = _Schedule(rate, total, report)

        def consume(stream: Iterator[tuple[int, Walks]]) -> None:
            batch = new_batch(_BATCH_TOKENS + 10_000, settings.window)
            for number, walks in stream:
                for first, part in _cut(walks, min(_BATCH_TOKENS, total // _FEWEST_RATE_STEPS + 1)):
                    state = np.uint64(hash((seed, number, first)) % 2**64)
                    kept = fill_batch(part, vocabulary, settings.window, state, batch)
                    rate = schedule.advance(int(part.offsets[-1] - part.offsets[0]))
                    train_batch(batch, kept, inputs, outputs, width_of(inputs), rate, settings.negatives)

        corpus.share(threads, settings.epochs, consume)


def build_vocabulary(visits: Longs, settings: TrainSettings) -> Vocabulary:
    keep = np.empty(0, np.float32)
    if settings.subsample:  # word2vec's formula
        ratio = settings.subsample * visits.sum() / np.maximum(visits, 1)
        keep = np.minimum(np.sqrt(ratio) + ratio, 1).astype(np.float32)
    return Vocabulary(keep, *alias_table(np.power(visits, _NOISE_POWER)), np.zeros(len(visits), np.bool_))


class _Schedule:
    """A learning rate that falls in a straight line with the work that all threads have done."""

    def __init__(self, first_rate: float, total: int, report: Callable[[int], None]) -> None:
        self._first_rate, self._total, self._report = first_rate, total, report
        self._done = 0
        self._lock = Lock()

    def advance(self, tokens: int) -> float:
        with self._lock:
            self._done += tokens
            self._report(self._done)
            return self._first_rate * max(_LAST_RATE, 1 - (self._done - tokens / 2) / self._total)


def _cut(walks: Walks, tokens: int) -> Iterator[tuple[int, Walks]]:
    """Runs of whole walks, each of at most `tokens` nodes and one more walk."""
    marks = np.arange(0, walks.offsets[-1], tokens, dtype=np.int32)
    cuts = np.unique([*np.searchsorted(walks.offsets, marks), len(walks.offsets) - 1]).tolist()
    for first, end in pairwise(cuts):
        yield first, Walks(walks.nodes, walks.offsets[first : end + 1])


def _matrix(rows: int, dim: int) -> Floats:
    """Zeros, with each row on whole cache lines, in huge pages: rows are read at random, so the TLB is a bottleneck."""
    memory = mmap.mmap(-1, rows * padded(dim) * 4, flags=mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS)
    with suppress(AttributeError, OSError):  # only Linux has them, and not every kernel
        memory.madvise(mmap.MADV_HUGEPAGE)
    return np.frombuffer(memory, np.float32).reshape(rows, padded(dim))
