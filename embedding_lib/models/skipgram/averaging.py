"""Neighbour averaging before and after skip-gram: a start that already has the graph's shape, and a smooth finish.

Each step gives one block of a new matrix from the last matrix. A `Matrix` runs the steps: on threads for the native
engine, and on the executors for the Spark engine.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from embedding_lib.kernels.compiling import Floats
from embedding_lib.kernels.csr import Csr
from embedding_lib.kernels.lanes import width_of
from embedding_lib.kernels.neighbours import add_neighbours, add_noise
from embedding_lib.models.updates import Earlier
from embedding_lib.models.vectors import LENGTH, to_unit_length
from embedding_lib.settings.sections import TrainSettings

START_LENGTH = 1.5

_NODES_PER_COLUMN = 8  # whitening more columns than this allows would make the rows orthogonal, and erase the graph
_ROUNDS_BETWEEN_WHITENINGS = 2
_SAMPLE_ROWS_PER_COLUMN = 200
_ROWS_AT_ONCE = 1 << 13


class Block(NamedTuple):
    """A range of nodes in the last matrix."""

    nodes: range
    graph: Csr  # with a row for each of them, and perhaps for others
    rows: Callable[[], Floats]
    every_block: Callable[[], Iterable[Floats]]  # the whole matrix, in order


Step = Callable[[Block, Floats], None]  # fills the block's rows of the new matrix, which start as zeros


class Matrix(Protocol):
    """A vector for each node."""

    @property
    def linked(self) -> int:
        """How many nodes have an edge."""

    def update(self, name: str, step: Step) -> None:
        """Replace the matrix by what `step` gives for each block."""

    def summarise(self, name: str, summary: Callable[[Floats], list[Floats]], every: int) -> list[Floats]:
        """Call `summary` on the rows of one in `every` nodes that have an edge."""


@dataclass(frozen=True)
class Noise:
    """Where training starts. A node's noise follows from the seed and its id, so it is the same in another graph."""

    keys: Callable[[range], NDArray[np.uint64]]  # a hash of each node's id
    seed: int
    earlier: Earlier | None = None
    pull: float = 0  # the weight of the earlier vectors

    def add(self, nodes: range, rows: Floats, columns: range, amplitude: float) -> None:
        if columns:
            add_noise(self.keys(nodes), self.seed, rows, columns.start, columns.stop, amplitude)


def noise_name(settings: TrainSettings, seed: int) -> Any:
    """Two runs with the same name end near each other. Without a warm start, the walks decide where a run ends."""
    return ["by id", seed] if settings.warm_start else None


def warm_start(matrix: Matrix, noise: Noise, settings: TrainSettings) -> int:
    """Subspace iteration: averaging draws neighbours together, and whitening keeps columns apart.

    Returns the number of columns that it has filled.
    """
    if settings.warm_start:
        columns = min(settings.dim, max(2, matrix.linked // _NODES_PER_COLUMN))
    else:
        columns = settings.dim if noise.pull else 0
    axes = noise.earlier.main_axes(columns) if noise.earlier and noise.pull else None
    matrix.update("noise", partial(_start, noise=noise, columns=columns, axes=axes))
    sample_rows = min(_SAMPLE_ROWS_PER_COLUMN * columns, (1 << 24) // max(1, columns))
    whitening: list[Floats] = []
    for number, remaining in enumerate(reversed(range(settings.warm_start))):
        matrix.update(f"warm-{number}", partial(_average, whitening=whitening))
        whitening = []
        if remaining % _ROUNDS_BETWEEN_WHITENINGS == 0:
            summary = partial(_whitening, columns=columns)
            whitening = matrix.summarise(f"whitening-{number}", summary, max(1, matrix.linked // sample_rows))
    matrix.update("warm", partial(_scale, length=START_LENGTH, whitening=whitening))
    return columns


def add_cold_noise(noise: Noise, nodes: range, inputs: Floats, columns: range) -> None:
    """The columns that a warm start has not filled begin as word2vec's do: small noise for inputs, and zero outputs."""
    noise.add(nodes, inputs, columns, 1 / columns.stop)


def smooth(matrix: Matrix, rounds: int) -> None:
    """From input plus output vectors to finished ones. A round mixes each half and half with its neighbours' mean."""
    for number in range(1, rounds + 1):
        matrix.update(f"smooth-{number}", partial(_mix, length=LENGTH if number == rounds else 1))
    if not rounds:
        matrix.update("mean", partial(_scale, length=0.5, whitening=[]))


def _start(block: Block, rows: Floats, noise: Noise, columns: int, axes: Floats | None) -> None:
    noise.add(block.nodes, rows, range(columns), (3 / max(1, columns)) ** 0.5)  # for a mean square length of 1
    if noise.earlier and axes is not None:
        noise.earlier.add_to(rows[:, :columns], block.nodes.start, axes, noise.pull)


def _average(block: Block, rows: Floats, whitening: list[Floats]) -> None:
    """Whitening is linear, so the last round's is applied to the neighbours' mean, in no round of its own."""
    _add_neighbours(block, rows)
    _whiten(rows, whitening)
    to_unit_length(rows)


def _mix(block: Block, rows: Floats, length: float) -> None:
    rows[:] = block.rows()
    _add_neighbours(block, rows)
    to_unit_length(rows)
    rows *= length


def _scale(block: Block, rows: Floats, length: float, whitening: list[Floats]) -> None:
    rows[:] = block.rows()
    _whiten(rows, whitening)
    rows *= length


def _add_neighbours(block: Block, rows: Floats) -> None:
    graph, first = block.graph, 0
    row = block.nodes.start - graph.first
    cursors = graph.offsets[row : row + len(rows)].copy()
    for source in block.every_block() if len(graph.targets) else ():
        add_neighbours(graph, row, cursors, source, first, rows, width_of(rows))
        first += len(source)


def _whitening(rows: Floats, columns: int) -> list[Floats]:
    """(rows - centre) @ transform has centred, uncorrelated columns, and rows with a mean square length of 1."""
    sample = rows[:, :columns].astype(np.float64)
    centre = sample.mean(axis=0)
    sample -= centre
    variances, axes = np.linalg.eigh(sample.T @ sample / len(sample))
    scales = (columns * np.maximum(variances, 1e-9)) ** -0.5
    return [centre.astype(np.float32), (axes * scales).astype(np.float32)]


def _whiten(rows: Floats, whitening: list[Floats]) -> None:
    if not whitening:
        return
    centre, transform = whitening
    for first in range(0, len(rows), _ROWS_AT_ONCE):
        some = rows[first : first + _ROWS_AT_ONCE, : len(centre)]
        some[:] = (some - centre) @ transform
