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
from embedding_lib.runtime.settings import TrainSettings

LENGTH = 2  # of a finished vector: what linear models with default regularisation did best on

_START_LENGTH = 1.5
_NODES_PER_COLUMN = 8  # whitening more columns than this allows would make the rows orthogonal, and erase the graph
_ROUNDS_BETWEEN_WHITENINGS = 2
_SAMPLE_ROWS_PER_COLUMN = 200
_BLOCK_ROWS = 1 << 13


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
        dim, columns = settings.dim, min(settings.dim, max(2, len(self._linked) // _NODES_PER_COLUMN))

        def add_noise(matrix: Floats, columns: slice) -> None:
            def fill(first: int, end: int) -> None:
                block = matrix[first:end, columns]
                block += (np.random.default_rng([seed, first]).random(block.shape, np.float32) - 0.5) * (2 / dim)

            self._by_block(fill)

        if not settings.warm_start:
            add_noise(inputs, slice(dim))
            return
        source, target = inputs, outputs
        add_noise(source, slice(columns))
        for remaining in reversed(range(settings.warm_start)):
            self._average(source, target, own=0)
            source, target = target, source
            if remaining % _ROUNDS_BETWEEN_WHITENINGS == 0:
                self._whiten(source[:, :columns])
        source *= _START_LENGTH
        target[:] = source
        add_noise(inputs, slice(columns, dim))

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
        """Centre and decorrelate the columns, so that rows have a mean square length of 1."""
        columns = matrix.shape[1]
        step = max(1, len(self._linked) // min(_SAMPLE_ROWS_PER_COLUMN * columns, (1 << 24) // columns))
        sample = matrix[self._linked[::step]].astype(np.float64)  # node numbers are in random order
        mean = sample.mean(axis=0)
        sample -= mean
        variances, axes = np.linalg.eigh(sample.T @ sample / len(sample))
        scales = (columns * np.maximum(variances, 1e-9)) ** -0.5
        transform, centre = (axes * scales).astype(np.float32), mean.astype(np.float32)

        def apply(first: int, end: int) -> None:
            matrix[first:end] = (matrix[first:end] - centre) @ transform

        self._by_block(apply)
