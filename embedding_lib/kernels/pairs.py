"""Skip-gram over a list of (centre, context) pairs, for when the walks' nodes are not all at hand."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from embedding_lib.kernels.compiling import Floats, Ints, kernel
from embedding_lib.kernels.draws import Bits, below, draw, state_of
from embedding_lib.kernels.lanes import Width, prefetch_row, width_of
from embedding_lib.kernels.skipgram import AHEAD, GROUP, Batch, draw_noise, new_batch, update
from embedding_lib.kernels.walks import Walks

PAIR = np.dtype([("centre", "i4"), ("context", "i4")])

Pairs = NDArray[Any]

_BATCH_PAIRS = 1 << 14


def pairs_of(walks: Walks, window: int, state: Bits, block_size: int, blocks: int) -> tuple[Pairs, Ints]:
    """Each node with those in its shrunken window, by their rows in their blocks, and each pair's bucket.

    The bucket is the centre's block times `blocks`, plus the context's block.
    """
    nodes = walks.nodes[walks.offsets[0] : walks.offsets[-1]]
    most = len(nodes) * min(2 * window, int(np.diff(walks.offsets).max()) - 1)
    pairs, buckets = np.empty(most, PAIR), np.empty(most, np.int32)
    block_of = nodes // np.int32(block_size)
    rows, offsets = nodes - block_of * np.int32(block_size), walks.offsets - walks.offsets[0]
    count = _pair_up(Walks(rows, offsets), block_of, blocks, window, state, pairs, buckets)
    return pairs[:count], buckets[:count]


@kernel
def _pair_up(walks: Walks, block_of: Ints, blocks: int, window: int, state: Bits, pairs: Pairs, buckets: Ints) -> int:
    count = 0
    for walk in range(len(walks.offsets) - 1):
        first, end = walks.offsets[walk], walks.offsets[walk + 1]
        for at in range(first, end):
            reach = 1 + below(draw(state, at), window)
            centre, row = walks.nodes[np.uint64(at)], block_of[np.uint64(at)] * blocks
            for before in range(max(first, at - reach), min(end, at + reach + 1) - 1):
                other, pair = np.uint64(before + (before >= at)), pairs[np.uint64(count)]
                pair["centre"], pair["context"] = centre, walks.nodes[other]
                buckets[np.uint64(count)] = row + block_of[other]
                count += 1
    return count


class PairTrainer:
    """One thread's buffers. `noise` is an alias table over the rows of `outputs`, which may be `inputs` itself."""

    def __init__(self, inputs: Floats, outputs: Floats, noise: tuple[Floats, Ints], negatives: float) -> None:
        self._inputs, self._outputs, self._noise, self._negatives = inputs, outputs, noise, float(negatives)
        self._batch = new_batch(_BATCH_PAIRS, GROUP)

    def train(self, pairs: Pairs, rate: float, *keys: int) -> None:
        """`keys` fix the noise."""
        width = width_of(self._inputs)
        for first in range(0, len(pairs), _BATCH_PAIRS):
            state, some = state_of(*keys, first), pairs[first : first + _BATCH_PAIRS]
            _train_pairs(
                some, *self._noise, state, self._batch, self._inputs, self._outputs, width, rate, self._negatives
            )


@kernel
def _train_pairs(
    pairs: Pairs,
    cutoffs: Floats,
    aliases: Ints,
    state: Bits,
    batch: Batch,
    inputs: Floats,
    outputs: Floats,
    width: Width,
    rate: float,
    negatives: float,
) -> None:
    """Up to GROUP pairs in a row that have one centre make one update, and share its noise."""
    centres, runs, previous, size = batch.reaches, 0, -1, 0
    for at in range(len(pairs)):
        batch.tokens[at] = pairs[at]["context"]
        opens = (pairs[at]["centre"] != previous) | (size == GROUP)
        previous, size = pairs[at]["centre"], size * (not opens) + 1
        runs += opens
        centres[np.uint64(runs - 1)], batch.ends[np.uint64(runs)] = previous, at + 1
    draw_noise(cutoffs, aliases, state, batch.noise, runs)
    for run in range(runs):
        left, right = batch.ends[run], batch.ends[run + 1]
        prefetch_row(inputs, centres[run + AHEAD], width)
        for at in range(left, right):
            prefetch_row(outputs, batch.tokens[np.uint64(at + 2 * AHEAD)], width)
        update(batch, centres[run], left, right - left, run, inputs, outputs, width, rate, negatives)
