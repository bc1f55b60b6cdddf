"""Skip-gram with negative sampling.

For a centre with input row u, and rows v of the output matrix labelled 1 (its contexts) or 0 (noise):

    step = rate * weight * (label - sigmoid(u . v));   v += step * u;   u += sum(step * v)

A context has weight 1. word2vec draws `negatives` noise rows for each context; here a centre takes GROUP of them
in all, weighted to stand for that many. Each noise row serves GROUP centres, SPACING positions apart, so a position
costs one cache miss for noise instead of twenty, and the expected gradient is the same.
"""

from typing import Any, NamedTuple

import numpy as np

from embedding_lib.kernels.compiling import Bools, Floats, Ints, inlined, kernel
from embedding_lib.kernels.draws import Bits, below, draw, unit
from embedding_lib.kernels.lanes import Row, Width, clip, dots, load, prefetch_row, store, zeros
from embedding_lib.kernels.walks import Walks

NOISE_POWER = 0.75  # noise is drawn by visits to this power, as in word2vec
GROUP = 8
SPACING = 11
AHEAD = 12  # positions between prefetching a row and using it
MARGIN = GROUP * SPACING + AHEAD  # how far past the last position the kernel looks


class Vocabulary(NamedTuple):
    """What training needs to know about each node. `keep` is empty when nothing is subsampled."""

    keep: Floats  # the chance that a visit survives subsampling
    noise_cutoffs: Floats  # Walker's alias table of the noise distribution
    noise_aliases: Ints
    paired: Bools  # set once a node has been in a training pair


class Batch(NamedTuple):
    """One thread's buffers. Walk i is tokens[ends[i]:ends[i + 1]]."""

    tokens: Ints
    noise: Ints
    reaches: Ints
    ends: Ints
    steps: Floats


def new_batch(tokens: int, window: int) -> Batch:
    """Buffers for walks of up to `tokens` nodes in all."""
    walked, noise, reaches, ends = np.zeros((4, tokens + MARGIN + 1), np.int32)
    return Batch(walked, noise, reaches, ends, np.zeros(2 * window + 2 * GROUP, np.float32))


@kernel
def fill_batch(walks: Walks, vocabulary: Vocabulary, window: int, state: Bits, batch: Batch) -> int:
    """Make every random choice for these walks: subsampling, window sizes and noise. Returns the walks kept."""
    tokens, keep = batch.tokens, vocabulary.keep
    keeping, reaching = draw(state, 0), draw(state, 1)
    kept = size = 0
    for walk in range(len(walks.offsets) - 1):
        for at in range(walks.offsets[walk], walks.offsets[walk + 1]):
            node = walks.nodes[np.uint64(at)]
            tokens[np.uint64(size)] = node
            size += len(keep) == 0 or unit(draw(keeping, at)) < keep[np.uint64(node)]
        if size - batch.ends[kept] < 2:
            size = batch.ends[kept]
        else:
            kept += 1
            batch.ends[kept] = size
    for at in range(size):
        batch.reaches[at] = 1 + below(draw(reaching, at), window)
    for at in range(size):
        if not vocabulary.paired[np.uint32(tokens[at])]:  # writing every time would bounce the line between threads
            vocabulary.paired[np.uint32(tokens[at])] = True
    draw_noise(vocabulary.noise_cutoffs, vocabulary.noise_aliases, state, batch.noise, size)
    return kept


@inlined
def draw_noise(cutoffs: Floats, aliases: Ints, state: Bits, noise: Ints, size: Any) -> None:
    """Noise rows for `size` positions, from an alias table."""
    sampling, aliasing = draw(state, 2), draw(state, 3)
    for at in range(size + MARGIN):  # a loop of its own, so that it is vectorised and the next one's misses overlap
        noise[at] = below(draw(sampling, at), len(cutoffs))
    for at in range(size + MARGIN):
        slot = np.uint32(noise[at])
        aliased = unit(draw(aliasing, at)) >= cutoffs[slot]
        noise[at] += aliased * (aliases[slot] - noise[at])


@kernel
def train_batch(
    batch: Batch, walks: int, inputs: Floats, outputs: Floats, width: Width, rate: float, negatives: int
) -> None:
    """Apply the module's update at each position of a filled batch, which it uses up. Matrices are (nodes, width)."""
    tokens = batch.tokens
    for walk in range(walks):
        first, end = batch.ends[walk], batch.ends[walk + 1]
        # The centre is swapped into the walk's first slot, which leaves its contexts side by side behind it.
        for at in range(first, end):
            node = tokens[np.uint64(at)]
            tokens[np.uint64(at)], tokens[np.uint64(first)] = tokens[np.uint64(first)], node
            prefetch_row(inputs, tokens[np.uint64(at + AHEAD)], width)
            prefetch_row(outputs, tokens[np.uint64(at + AHEAD)], width)
            reach = batch.reaches[np.uint64(at)]
            left = max(first, at - reach) + 1
            contexts = min(end, at + reach + 1) - left
            update(batch, node, left, contexts, at, inputs, outputs, width, rate, negatives)


@inlined
def update(
    batch: Batch,
    node: Any,
    left: Any,
    contexts: Any,
    at: Any,
    inputs: Floats,
    outputs: Floats,
    width: Width,
    rate: float,
    negatives: float,
) -> None:
    """The update for one centre, whose contexts are batch.tokens from `left` and whose noise is from `at`."""
    tokens, noise, steps = batch.tokens, batch.noise, batch.steps
    prefetch_row(outputs, noise[np.uint64(at + MARGIN - SPACING)], width)
    centre = load(inputs, node, width)
    noise_rate = np.float32(rate * negatives / GROUP) * np.float32(contexts)
    store(steps, 0, (0 - noise_rate) * sigmoid(_scores(centre, outputs, noise, at, SPACING, width)))
    for group in range((contexts + GROUP - 1) // GROUP):
        scores = _scores(centre, outputs, tokens, left + group * GROUP, 1, width)
        store(steps, group + 1, rate * sigmoid(0 - scores))

    gradient = zeros(width)
    for rank in range(GROUP):
        gradient = gradient + _move(centre, outputs, noise, at + rank * SPACING, steps[rank], width)
    for rank in range(contexts):
        gradient = gradient + _move(centre, outputs, tokens, left + rank, steps[GROUP + rank], width)
    store(inputs, node, centre + gradient)


@inlined
def sigmoid(scores: Row) -> Row:
    """Within 2e-4, from e^x ~ (P(x) / P(-x))^4 with P(x) = 1 + x/8 + x^2/192: no table and no branch."""
    x = clip(scores, 12)
    even, odd = 1 + x * x * (1 / 192), x * (1 / 8)
    rising, falling = (even + odd) * (even + odd), (even - odd) * (even - odd)
    return rising * rising / (rising * rising + falling * falling)


@inlined
def _scores(centre: Row, outputs: Floats, nodes: Ints, first: Any, stride: int, width: Width) -> Row:
    """The centre's dot products with GROUP output rows. Those past a window's end are computed and never used."""

    def row(rank: int) -> Row:
        return load(outputs, nodes[np.uint64(first + rank * stride)], width)

    return dots(centre, (row(0), row(1), row(2), row(3), row(4), row(5), row(6), row(7)))


@inlined
def _move(centre: Row, outputs: Floats, nodes: Ints, at: Any, step: Any, width: Width) -> Row:
    """Move one output row along the centre, and return its part of the centre's gradient."""
    node = nodes[np.uint64(at)]
    row = load(outputs, node, width)
    store(outputs, node, row + step * centre)
    return step * row
