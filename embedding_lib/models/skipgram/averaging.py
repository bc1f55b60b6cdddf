"""Neighbour averaging before and after skip-gram: a start that already has the graph's shape, and a smooth finish."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import pairwise

import numpy as np
from threadpoolctl import threadpool_limits

from embedding_lib.kernels.compiling import Floats
from embedding_lib.kernels.csr import Csr
from embedding_lib.kernels.lanes import width_of
from embedding_lib.kernels.neighbours import average_neighbours
from embedding_lib.settings.sections import TrainSettings

LENGTH = 2  # of a finished vector: what linear models with default regularisation did best on
START_LENGTH = 1.5

_NODES_PER_COLUMN = 8  # whitening more columns than this allows would make the rows orthogonal, and erase the graph
_ROUNDS_BETWEEN_WHITENINGS = 2
_SAMPLE_ROWS_PER_COLUMN = 200
_BLOCK_ROWS = 1 << 13


def warm_columns(linked: int, settings: TrainSettings) -> int:
    """How many columns a warm start fills, on a graph where `linked` nodes have an edge."""
    return min(settings.dim, max(2, linked // _NODES_PER_COLUMN)) if settings.warm_start else 0


def whitening_rounds(settings: TrainSettings) -> list[bool]:
    """Whether each round ends by whitening. The last one does."""
    return [remaining % _ROUNDS_BETWEEN_WHITENINGS == 0 for remaining in reversed(range(settings.warm_start))]


def add_noise(rows: Floats, dim: int, seed: int, first: int) -> None:
    rows += (np.random.default_rng([seed, first]).random(rows.shape, np.float32) - 0.5) * (2 / dim)


def sample_step(linked: int, columns: int) -> int:
    """Whitening looks at one in this many linked nodes, which is fair because node numbers are in random order."""
    return max(1, linked // min(_SAMPLE_ROWS_PER_COLUMN * columns, (1 << 24) // columns))


def whitening(rows: Floats) -> tuple[Floats, Floats]:
    """(rows - centre) @ transform has centred, uncorrelated columns, and rows with a mean square length of 1."""
    sample = rows.astype(np.float64)
    mean = sample.mean(axis=0)
    sample -= mean
    variances, axes = np.linalg.eigh(sample.T @ sample / len(sample))
    scales = (len(mean) * np.maximum(variances, 1e-9)) ** -0.5
    return mean.astype(np.float32), (axes * scales).astype(np.float32)


def to_unit_length(vectors: Floats) -> Floats:
    """In place."""
    with np.errstate(all="ignore"):  # training that diverges is reported when it ends
        vectors /= np.sqrt(np.maximum(np.einsum("ij,ij->i", vectors, vectors), 1e-30))[:, None]
    return vectors


class Averager(ExitStack):
    """Works on blocks of rows in threads. The blocks are fixed, so the result does not depend on the threads."""

    def __init__(self, graph: Csr, threads: int) -> None:
        super().__init__()
        self._graph = graph
        self._linked = np.flatnonzero(np.diff(graph.offsets))
        self._pool = self.enter_context(ThreadPoolExecutor(threads))
        self.enter_context(threadpool_limits(1))

    def start(self, inputs: Floats, outputs: Floats, settings: TrainSettings, seed: int) -> None:
        """Fill both matrices, which must be zero. Without a warm start this is word2vec's: small noise, and zeros.

        A warm start is subspace iteration: averaging draws neighbours together, and whitening keeps columns apart.
        """
        dim, columns = settings.dim, warm_columns(len(self._linked), settings)
        if settings.warm_start:
            source, target = inputs, outputs
            self._by_block(lambda first, end: add_noise(inputs[first:end, :columns], dim, seed, first))
            for whitens in whitening_rounds(settings):
                self._average(source, target, own=0)
                source, target = target, source
                if whitens:
                    self._whiten(source[:, :columns])
            source *= START_LENGTH
            target[:] = source
        self._by_block(lambda first, end: add_noise(inputs[first:end, columns:dim], dim, seed, first))

    def finish(self, vectors: Floats, spare: Floats, rounds: int) -> Floats:
        """Mix each vector half and half with its neighbours' mean, `rounds` times. Returns one of the two matrices."""
        for _ in range(rounds):
            self._average(vectors, spare, own=1)
            vectors, spare = spare, vectors
        vectors *= LENGTH if rounds else 0.5
        return vectors

    def _by_block(self, work: Callable[[int, int], None]) -> None:
        nodes = len(self._graph.offsets) - 1
        list(self._pool.map(lambda rows: work(*rows), pairwise([*range(0, nodes, _BLOCK_ROWS), nodes])))

    def _average(self, source: Floats, target: Floats, own: float) -> None:
        width = width_of(source)
        self._by_block(
            lambda first, end: average_neighbours(self._graph, source, target, width, float(own), first, end)
        )

    def _whiten(self, matrix: Floats) -> None:
        centre, transform = whitening(matrix[self._linked[:: sample_step(len(self._linked), matrix.shape[1])]])

        def apply(first: int, end: int) -> None:
            matrix[first:end] = (matrix[first:end] - centre) @ transform

        self._by_block(apply)
