"""The warm start, smoothing and folding in, a block at a time. Each gives what the native engine's would."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from embedding_lib.backends.rounds import Rounds
from embedding_lib.graph.parts import GraphParts
from embedding_lib.kernels.compiling import Bools, Floats
from embedding_lib.kernels.lanes import new_matrix
from embedding_lib.models.skipgram.averaging import (
    LENGTH,
    START_LENGTH,
    add_noise,
    sample_step,
    to_unit_length,
    warm_columns,
    whitening,
    whitening_rounds,
)
from embedding_lib.models.skipgram.blocks.matrices import Blocks, sum_neighbours
from embedding_lib.settings.schema import Settings

_ROWS_AT_ONCE = 1 << 13


@dataclass(frozen=True)
class Averaging:
    """Each task reads the blocks of `source`, and writes its own block of `target`."""

    graph: GraphParts
    settings: Settings

    @property
    def columns(self) -> int:
        return warm_columns(sum(self.graph.linked), self.settings.train)

    def noise(self, block: int, target: Blocks) -> None:
        vectors = new_matrix(self.graph.ranges.rows(block), self.settings.train.dim)
        self._add_noise(vectors[:, : self.columns], block)
        target.save("vectors", block, vectors)

    def average(self, block: int, source: Blocks, target: Blocks, whiten: bool) -> None:
        """Whitening is linear, so the last round's is applied to the neighbours' mean, in no round of its own."""
        vectors = self._mean_of_neighbours(block, source)
        if whiten:
            self._whiten(vectors, source)
        target.save("vectors", block, to_unit_length(vectors))
        linked = np.flatnonzero(np.diff(self.graph.load(block).offsets))
        target.save("sample", block, vectors[linked[:: sample_step(sum(self.graph.linked), self.columns)]])

    def begin(self, block: int, source: Blocks, target: Blocks) -> None:
        vectors = source.copy("vectors", block)
        if self.columns:
            self._whiten(vectors, source)
            vectors *= START_LENGTH
        target.save("outputs", block, vectors)
        self._add_noise(vectors[:, self.columns : self.settings.train.dim], block)
        target.save("inputs", block, vectors)

    def combine(self, block: int, source: Blocks, target: Blocks, visits: Blocks) -> None:
        vectors = source.copy("inputs", block)
        vectors += source.load("outputs", block)
        vectors[visits.load("visits", block) == 0] = 0
        target.save("vectors", block, vectors)

    def smooth(self, block: int, source: Blocks, target: Blocks) -> None:
        vectors = self._mean_of_neighbours(block, source)
        vectors += source.load("vectors", block)
        target.save("vectors", block, to_unit_length(vectors))

    def finish(self, block: int, source: Blocks, target: Blocks, visits: Blocks) -> bool:
        """Returns whether the vectors are finite."""
        vectors, trained = source.copy("vectors", block), visits.load("visits", block) > 0
        vectors *= LENGTH if self.settings.train.smoothing else 0.5
        vectors[~trained] = 0
        target.save("vectors", block, vectors)
        target.save("placed", block, trained)
        return bool(np.isfinite([vectors.min(initial=0), vectors.max(initial=0)]).all())

    def fold(self, block: int, source: Blocks, target: Blocks) -> int:
        """Place the nodes that have a placed neighbour. Returns how many nodes are placed in all."""

        def read(other: int) -> tuple[Floats, Bools]:
            return source.load("vectors", other), source.load("placed", other)

        vectors, shares = sum_neighbours(self.graph.load(block), self.graph.ranges.count, self.settings.train.dim, read)
        vectors /= np.maximum(shares, 1e-30)[:, None]
        before, placed = read(block)
        np.copyto(vectors, before, where=placed[:, None])
        target.save("vectors", block, vectors)
        target.save("placed", block, placed := placed | (shares > 0))
        return int(placed.sum())

    def _mean_of_neighbours(self, block: int, source: Blocks) -> Floats:
        part, count, dim = self.graph.load(block), self.graph.ranges.count, self.settings.train.dim
        return sum_neighbours(part, count, dim, lambda other: (source.load("vectors", other), None))[0]

    def _add_noise(self, rows: Floats, block: int) -> None:
        for first in range(0, len(rows), _ROWS_AT_ONCE):
            some, node = rows[first : first + _ROWS_AT_ONCE], self.graph.ranges.first(block) + first
            add_noise(some, self.settings.train.dim, self.settings.seed, node)

    def _whiten(self, vectors: Floats, source: Blocks) -> None:
        sample = [source.load("sample", block)[:, : self.columns] for block in range(self.graph.ranges.count)]
        with threadpool_limits(1):  # the sums' order must not depend on the executor's cores
            centre, transform = whitening(np.concatenate(sample))
            for first in range(0, len(vectors), _ROWS_AT_ONCE):
                some = vectors[first : first + _ROWS_AT_ONCE, : self.columns]
                some[:] = (some - centre) @ transform


class Chain:
    """Rounds with a task for each block, each of which needs only the round before it."""

    def __init__(self, rounds: Rounds, blocks: int) -> None:
        self.rounds, self._blocks = rounds, range(blocks)
        self._last = ""

    @property
    def last(self) -> Blocks:
        return Blocks(self.rounds.folder / self._last)

    def then(self, name: str, task: Callable[..., Any], **more: Any) -> list[Any]:
        given = more | {"target": Blocks(self.rounds.folder / name)} | ({"source": self.last} if self._last else {})
        results = self.rounds.run(name, partial(task, **given), self._blocks)
        if self._last:
            self.rounds.forget(self._last)
        self._last = name
        return results


def warm_start(chain: Chain, averaging: Averaging) -> None:
    chain.then("noise", averaging.noise)
    for number, whiten in enumerate([False, *whitening_rounds(averaging.settings.train)][:-1]):
        chain.then(f"warm-{number}", averaging.average, whiten=whiten)
    chain.then("begin", averaging.begin)
