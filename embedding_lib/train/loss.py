"""The training loss, followed on a fixed sample of pairs, because adding it up in the kernel would slow training."""

import numpy as np

from embedding_lib.kernels.compiling import Floats, Longs
from embedding_lib.kernels.skipgram import NOISE_POWER
from embedding_lib.runtime.settings import TrainSettings
from embedding_lib.train.corpus import Corpus

POINTS = 21

_PAIRS = 1000
_NOISE_ROWS = 2  # for each pair, weighted to stand for train.negatives


class LossCurve:
    """Point i is the mean loss of a pair once i / (POINTS - 1) of the work is done, or NaN if it was not measured.

    `rows` maps a node to its row of the matrices, where that is not its number.
    """

    def __init__(self, corpus: Corpus, settings: TrainSettings, visits: Longs, rows: Longs | None = None) -> None:
        random, self._weight = np.random.default_rng(0), settings.negatives / _NOISE_ROWS
        self._sample = np.empty((0, 2 + _NOISE_ROWS), np.int64)
        if walks := next(corpus.read(len(corpus.shards) // 2), None):
            centres = random.integers(walks.offsets[-1], size=_PAIRS)
            contexts = centres + random.integers(1, random.integers(1, settings.window + 1, _PAIRS) + 1)
            inside = contexts < walks.offsets[np.searchsorted(walks.offsets, centres, side="right")]
            pairs = [walks.nodes[centres[inside]], walks.nodes[contexts[inside]]]
            weights = np.power(visits, NOISE_POWER)
            noise = random.choice(len(weights), (inside.sum(), _NOISE_ROWS), p=weights / weights.sum())
            sample = np.column_stack([*pairs, noise])
            self._sample = sample if rows is None else rows[sample]

    def record(self, curve: Floats, share: float, inputs: Floats, outputs: Floats) -> None:
        """Measure the last point that `share` has reached, unless that is done."""
        if np.isnan(curve[point := int(share * (POINTS - 1))]) and len(self._sample):
            with np.errstate(all="ignore"):  # training that diverges is reported when it ends
                scores = np.einsum("pd,pcd->pc", inputs[self._sample[:, 0]], outputs[self._sample[:, 1:]])
                losses = np.logaddexp(0, -scores[:, 0]) + self._weight * np.logaddexp(0, scores[:, 1:]).sum(axis=1)
                curve[point] = np.nan_to_num(losses.mean())


def empty_curve() -> Floats:
    return np.full(POINTS, np.nan, np.float32)
