"""Skip-gram on lock-free threads, which run its kernel over the shards."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from embedding_lib.kernels.alias import alias_table
from embedding_lib.kernels.compiling import Bools, Doubles, Floats, Ints, Longs
from embedding_lib.kernels.draws import state_of
from embedding_lib.kernels.lanes import new_matrix, width_of
from embedding_lib.kernels.skipgram import NOISE_POWER, Vocabulary, fill_batch, new_batch, train_batch
from embedding_lib.kernels.walks import Walks
from embedding_lib.messages.progress import progress
from embedding_lib.models.checkpoints import Checkpoint, State
from embedding_lib.models.loss import LossCurve, empty_curve
from embedding_lib.models.schedule import Schedule
from embedding_lib.models.skipgram.defaults import first_rate
from embedding_lib.settings.schema import Settings
from embedding_lib.settings.sections import TrainSettings
from embedding_lib.walks.corpus import Corpus, cut

_BATCH_TOKENS = 1 << 14  # small enough for a batch's buffers to stay in the cache
_LONGEST_WALK = 10_000
_FEWEST_RATE_STEPS = 100


@dataclass(frozen=True)
class Weights:
    """The model, with a row for each of `nodes`. Its matrices are padded with zero columns."""

    nodes: Ints
    dim: int
    inputs: Floats
    outputs: Floats
    paired: Bools  # whether a node has been in a training pair
    warm_rounds: Longs  # this and the next two are what the warm start found, each as an array of one
    peak_mrr: Doubles
    homophily: Doubles

    @classmethod
    def zeros(cls, nodes: Ints, dim: int) -> "Weights":
        inputs, outputs = new_matrix(len(nodes), dim), new_matrix(len(nodes), dim)
        paired = np.zeros(len(nodes), np.bool_)
        return cls(nodes, dim, inputs, outputs, paired, np.zeros(1, np.int64), np.zeros(1), np.ones(1))

    @property
    def state(self) -> State:
        """What model.npz keeps."""
        matrices = {"inputs": self.inputs[:, : self.dim], "outputs": self.outputs[:, : self.dim]}
        others = ("nodes", "paired", "warm_rounds", "peak_mrr", "homophily")
        return matrices | {name: getattr(self, name) for name in others}


def descend(
    corpus: Corpus, weights: Weights, chosen: Settings, checkpoint: Checkpoint, begin: Callable[[], None]
) -> None:
    """Train the weights, from the checkpoint or else from where `begin` puts them."""
    settings, inputs, outputs = chosen.train, weights.inputs, weights.outputs
    visits, curve = corpus.count_visits()[weights.nodes], empty_curve()
    total = int(visits.sum()) * settings.passes
    with progress("training", total) as report:
        schedule = Schedule(total, report)
        state: State = {**weights.state, "visits": visits, "loss": curve, **schedule.state}
        if not checkpoint.restore(state):
            begin()
        vocabulary = build_vocabulary(visits, weights.paired, settings)
        rate = first_rate(
            int(np.count_nonzero(visits)),
            int(visits.sum()),
            chosen,
            float(weights.peak_mrr[0]),
            float(weights.homophily[0]),
        )
        loss = LossCurve(corpus, settings, visits)

        def train(stream: Iterator[tuple[int, Walks]]) -> None:
            batch = new_batch(_BATCH_TOKENS + _LONGEST_WALK, settings.chosen_window)
            for number, walks in stream:
                for first, part in cut(walks, min(_BATCH_TOKENS, total // _FEWEST_RATE_STEPS + 1)):
                    loss.record(curve, schedule.share_done, inputs, outputs)
                    kept = fill_batch(
                        part, vocabulary, settings.chosen_window, state_of(chosen.seed, number, first), batch
                    )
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
