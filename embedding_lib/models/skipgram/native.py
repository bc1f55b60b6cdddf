"""The native engine: lock-free threads that run the skip-gram kernel over the shards."""

from collections.abc import Iterator

import numpy as np

from embedding_lib.kernels.alias import alias_table
from embedding_lib.kernels.compiling import Bools, Floats, Longs
from embedding_lib.kernels.csr import Csr
from embedding_lib.kernels.draws import state_of
from embedding_lib.kernels.lanes import new_matrix, width_of
from embedding_lib.kernels.skipgram import NOISE_POWER, Vocabulary, fill_batch, new_batch, train_batch
from embedding_lib.kernels.walks import Walks
from embedding_lib.messages.progress import progress
from embedding_lib.models.checkpoints import Checkpoint, State
from embedding_lib.models.loss import LossCurve, empty_curve
from embedding_lib.models.schedule import Schedule, first_rate
from embedding_lib.models.skipgram.averaging import Averager
from embedding_lib.models.updates import Update
from embedding_lib.settings.schema import Settings
from embedding_lib.settings.sections import TrainSettings
from embedding_lib.walks.corpus import Corpus, cut

_BATCH_TOKENS = 1 << 14  # small enough for a batch's buffers to stay in the cache
_FEWEST_RATE_STEPS = 100


def train_native(
    corpus: Corpus, graph: Csr, chosen: Settings, checkpoint: Checkpoint, update: Update | None
) -> tuple[Floats, Bools]:
    """The vectors, padded with zero columns, and which nodes were in a training pair. `graph` is undirected."""
    settings, walked = chosen.train, corpus.count_visits()
    inputs, outputs = new_matrix(corpus.nodes, settings.dim), new_matrix(corpus.nodes, settings.dim)
    visits, paired, total = np.zeros_like(walked), np.zeros(corpus.nodes, np.bool_), int(walked.sum()) * settings.passes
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
        vocabulary = build_vocabulary(visits, paired, settings)
        rate = first_rate(int(np.count_nonzero(visits)), int(visits.sum()), settings)
        loss = LossCurve(corpus, settings, visits)

        def descend(stream: Iterator[tuple[int, Walks]]) -> None:
            batch = new_batch(_BATCH_TOKENS + 10_000, settings.window)
            for number, walks in stream:
                for first, part in cut(walks, min(_BATCH_TOKENS, total // _FEWEST_RATE_STEPS + 1)):
                    loss.record(curve, schedule.share_done, inputs, outputs)
                    draws = state_of(chosen.seed, number, first)
                    kept = fill_batch(part, vocabulary, settings.window, draws, batch)
                    share = sum(schedule.advance(int(part.offsets[-1] - part.offsets[0]))) / 2
                    train_batch(batch, kept, inputs, outputs, width_of(inputs), rate * share, settings.negatives)

        for passes in checkpoint.stretches(state, len(corpus.shards) * settings.passes):
            corpus.share(corpus.threads, passes, descend)
            loss.record(curve, schedule.share_done, inputs, outputs)
        inputs += outputs
        inputs[~paired] = 0
        return averager.finish(inputs, outputs, settings.smoothing), paired


def build_vocabulary(visits: Longs, paired: Bools, settings: TrainSettings) -> Vocabulary:
    keep = np.empty(0, np.float32)
    if settings.subsample:  # word2vec's formula
        ratio = settings.subsample * visits.sum() / np.maximum(visits, 1)
        keep = np.minimum(np.sqrt(ratio) + ratio, 1).astype(np.float32)
    return Vocabulary(keep, *alias_table(np.power(visits, NOISE_POWER)), paired)
