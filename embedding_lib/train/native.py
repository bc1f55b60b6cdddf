"""The native engine: lock-free threads that run the skip-gram kernel over the shards."""

import mmap
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise

import numpy as np

from embedding_lib.kernels.alias import alias_table
from embedding_lib.kernels.compiling import Bools, Floats, Longs
from embedding_lib.kernels.csr import Csr
from embedding_lib.kernels.lanes import padded, width_of
from embedding_lib.kernels.skipgram import NOISE_POWER, Vocabulary, fill_batch, new_batch, train_batch
from embedding_lib.kernels.walks import Walks
from embedding_lib.runtime.progress import progress
from embedding_lib.runtime.settings import WORD2VEC_RATE, Settings, TrainSettings
from embedding_lib.train.averaging import Averager
from embedding_lib.train.corpus import Corpus
from embedding_lib.train.loss import LossCurve, empty_curve
from embedding_lib.train.model_file import Checkpoint, State
from embedding_lib.train.schedule import Schedule
from embedding_lib.train.updates import Update

_BATCH_TOKENS = 1 << 14  # small enough for a batch's buffers to stay in the cache
_FEWEST_RATE_STEPS = 100


def train_native(
    corpus: Corpus, graph: Csr, chosen: Settings, checkpoint: Checkpoint, update: Update | None
) -> tuple[Floats, Bools]:
    """The vectors, padded with zero columns, and which nodes were in a training pair. `graph` is undirected."""
    settings, walked = chosen.train, corpus.count_visits()
    inputs, outputs = _matrix(corpus.nodes, settings.dim), _matrix(corpus.nodes, settings.dim)
    visits, paired, total = np.zeros_like(walked), np.zeros(corpus.nodes, np.bool_), int(walked.sum()) * settings.epochs
    state: State = {"inputs": inputs[:, : settings.dim], "outputs": outputs[:, : settings.dim]}
    with Averager(graph, corpus.threads) as averager, progress("training", total) as report:
        schedule = Schedule(total, report)
        state |= {"visits": visits, "paired": paired, "loss": (curve := empty_curve())} | schedule.state
        if not checkpoint.restore(state):
            if update:
                update.start(state, [inputs, outputs], chosen.seed)
            else:
                averager.start(inputs, outputs, settings, chosen.seed)
            # An update keeps the whole graph's noise distribution: that of its own walks would move the optimum.
            np.maximum(visits, walked, out=visits)
        del walked
        vocabulary, rate = build_vocabulary(visits, paired, settings), first_rate(visits, settings)
        loss = LossCurve(corpus, settings, visits)

        def descend(stream: Iterator[tuple[int, Walks]]) -> None:
            batch = new_batch(_BATCH_TOKENS + 10_000, settings.window)
            for number, walks in stream:
                for first, part in _cut(walks, min(_BATCH_TOKENS, total // _FEWEST_RATE_STEPS + 1)):
                    loss.record(curve, schedule.share_done, inputs, outputs)
                    draws = np.uint64(hash((chosen.seed, number, first)) % 2**64)
                    kept = fill_batch(part, vocabulary, settings.window, draws, batch)
                    share = sum(schedule.advance(int(part.offsets[-1] - part.offsets[0]))) / 2
                    train_batch(batch, kept, inputs, outputs, width_of(inputs), rate * share, settings.negatives)

        for passes in checkpoint.stretches(state, len(corpus.shards) * settings.epochs):
            corpus.share(corpus.threads, passes, descend)
            loss.record(curve, schedule.share_done, inputs, outputs)
        inputs += outputs
        inputs[~paired] = 0
        return averager.finish(inputs, outputs, settings.smoothing), paired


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


def build_vocabulary(visits: Longs, paired: Bools, settings: TrainSettings) -> Vocabulary:
    keep = np.empty(0, np.float32)
    if settings.subsample:  # word2vec's formula
        ratio = settings.subsample * visits.sum() / np.maximum(visits, 1)
        keep = np.minimum(np.sqrt(ratio) + ratio, 1).astype(np.float32)
    return Vocabulary(keep, *alias_table(np.power(visits, NOISE_POWER)), paired)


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
