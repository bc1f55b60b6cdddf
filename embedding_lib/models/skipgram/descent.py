"""Skip-gram on lock-free threads, which run its kernel over the shards."""

from collections.abc import Callable, Iterator

import numpy as np

from embedding_lib.kernels.alias import alias_table
from embedding_lib.kernels.compiling import Bools, Floats, Longs
from embedding_lib.kernels.draws import state_of
from embedding_lib.kernels.lanes import width_of
from embedding_lib.kernels.skipgram import NOISE_POWER, Vocabulary, fill_batch, new_batch, train_batch
from embedding_lib.kernels.walks import Walks
from embedding_lib.messages.progress import progress
from embedding_lib.models.checkpoints import Checkpoint, State
from embedding_lib.models.loss import LossCurve, empty_curve
from embedding_lib.models.schedule import Schedule, first_rate
from embedding_lib.settings.schema import Settings
from embedding_lib.settings.sections import TrainSettings
from embedding_lib.walks.corpus import Corpus, cut

_BATCH_TOKENS = 1 << 14  # small enough for a batch's buffers to stay in the cache
_LONGEST_WALK = 10_000
_FEWEST_RATE_STEPS = 100


def descend(
    corpus: Corpus,
    inputs: Floats,
    outputs: Floats,
    state: State,
    chosen: Settings,
    checkpoint: Checkpoint,
    begin: Callable[[], None],
) -> None:
    """Train the matrices, from the checkpoint or else from where `begin` puts them. `state` is what to keep of them."""
    settings, visits, curve = chosen.train, corpus.count_visits(), empty_curve()
    total = int(visits.sum()) * settings.passes
    with progress("training", total) as report:
        schedule = Schedule(total, report)
        state = {**state, "visits": visits, "loss": curve, **schedule.state}
        if not checkpoint.restore(state):
            begin()
        vocabulary = build_vocabulary(visits, state["paired"], settings)
        rate = first_rate(int(np.count_nonzero(visits)), int(visits.sum()), settings)
        loss = LossCurve(corpus, settings, visits)

        def train(stream: Iterator[tuple[int, Walks]]) -> None:
            batch = new_batch(_BATCH_TOKENS + _LONGEST_WALK, settings.window)
            for number, walks in stream:
                for first, part in cut(walks, min(_BATCH_TOKENS, total // _FEWEST_RATE_STEPS + 1)):
                    loss.record(curve, schedule.share_done, inputs, outputs)
                    kept = fill_batch(part, vocabulary, settings.window, state_of(chosen.seed, number, first), batch)
                    share = sum(schedule.advance(int(part.offsets[-1] - part.offsets[0]))) / 2
                    train_batch(batch, kept, inputs, outputs, width_of(inputs), rate * share, settings.negatives)

        for passes in checkpoint.stretches(state, len(corpus.shards) * settings.passes):
            corpus.share(corpus.threads, passes, train)
            loss.record(curve, schedule.share_done, inputs, outputs)


def build_vocabulary(visits: Longs, paired: Bools, settings: TrainSettings) -> Vocabulary:
    keep = np.empty(0, np.float32)
    if settings.subsample:  # word2vec's formula
        ratio = settings.subsample * visits.sum() / np.maximum(visits, 1)
        keep = np.minimum(np.sqrt(ratio) + ratio, 1).astype(np.float32)
    return Vocabulary(keep, *alias_table(np.power(visits, NOISE_POWER)), paired)
