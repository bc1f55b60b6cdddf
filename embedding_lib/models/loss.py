"""The training loss, followed on a fixed sample of pairs, because adding it up in the kernel would slow training."""

import numpy as np

from embedding_lib.kernels.compiling import Doubles, Floats, Longs
from embedding_lib.kernels.skipgram import NOISE_POWER
from embedding_lib.settings.sections import TrainSettings
from embedding_lib.walks.corpus import Corpus

POINTS = 21
PAIRS = 1000

_NOISE_ROWS = 2  # for each pair, weighted to stand for train.negatives


class LossCurve:
    """Point i is the mean loss of a pair once i / (POINTS - 1) of the work is done, or NaN if it was not measured.

    `rows` maps a node to its row of the matrices, where that is not its number.
    """

    def __init__(self, corpus: Corpus, settings: TrainSettings, visits: Longs, rows: Longs | None = None) -> None:
        random, self._negatives = np.random.default_rng(0), settings.negatives
        self._sample = np.empty((0, 2 + _NOISE_ROWS), np.int64)
        if walks := next(corpus.read(len(corpus.shards) // 2), None):
            centres = random.integers(walks.offsets[-1], size=PAIRS)
            contexts = centres + random.integers(1, random.integers(1, settings.chosen_window + 1, PAIRS) + 1)
            inside = contexts < walks.offsets[np.searchsorted(walks.offsets, centres, side="right")]
            pairs = np.column_stack([walks.nodes[centres[inside]], walks.nodes[contexts[inside]]])
            sample = with_noise(pairs, np.power(visits, NOISE_POWER), random)
            self._sample = sample if rows is None else rows[sample]

    def record(self, curve: Floats, share: float, inputs: Floats, outputs: Floats) -> None:
        """Measure the last point that `share` has reached, unless that is done."""
        if np.isnan(curve[point := int(share * (POINTS - 1))]) and len(self._sample):
            curve[point] = mean_loss(self._sample, inputs, outputs, self._negatives)


def with_noise(pairs: Longs, weights: Doubles, random: np.random.Generator) -> Longs:
    """Rows of (centre, context, noise...)."""
    return np.column_stack([pairs, random.choice(len(weights), (len(pairs), _NOISE_ROWS), p=weights / weights.sum())])


def mean_loss(sample: Longs, inputs: Floats, outputs: Floats, negatives: float) -> float:
    with np.errstate(all="ignore"):  # training that diverges is reported when it ends
        scores = np.einsum("pd,pcd->pc", inputs[sample[:, 0]], outputs[sample[:, 1:]])
        losses = np.logaddexp(0, -scores[:, 0]) + negatives * np.logaddexp(0, scores[:, 1:]).mean(axis=1)
        return float(np.nan_to_num(losses.mean()))


def empty_curve() -> Floats:
    return np.full(POINTS, np.nan, np.float32)
