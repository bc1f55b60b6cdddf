"""A start for skip-gram that already has the graph's shape.

It is subspace iteration from noise: averaging draws neighbours together, and whitening keeps the columns apart.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from embedding_lib.kernels.compiling import Floats, Longs
from embedding_lib.kernels.csr import Csr
from embedding_lib.kernels.lanes import new_matrix, width_of
from embedding_lib.kernels.neighbours import add_noise, normalise
from embedding_lib.models.skipgram.blockwise import Block, Matrix
from embedding_lib.models.skipgram.defaults import most_rounds, outward_rounds
from embedding_lib.models.skipgram.probes import Probes, choose_probes, score_probes
from embedding_lib.models.updates import Earlier
from embedding_lib.settings.schema import Settings

_START_LENGTH = 1.5
_NODES_PER_COLUMN = 8  # whitening more columns than this allows would make the rows orthogonal, and erase the graph
_SAMPLE_ROWS_PER_COLUMN, _MOST_SAMPLE_FLOATS = 200, 1 << 24
# Of the probes' score, for two more rounds to be taken. On a small graph they cost nothing and help classification,
# so there it stops only when they do harm.
_LEAST_GAIN, _LEAST_GAIN_IF_SMALL, _SMALL_GRAPH_ARCS = 0.03, -0.005, 1_000_000
_ROWS_AT_ONCE = 1 << 13

Whitening = list[Floats]  # a centre and a transform, or nothing


@dataclass(frozen=True)
class Noise:
    """Where training starts. A node's noise follows from the seed and its id, so it is the same in another graph."""

    keys: Callable[[range], Longs]  # a hash of each node's id
    seed: int
    earlier: Earlier | None = None
    pull: float = 0  # the weight of the earlier vectors

    def add(self, nodes: range, rows: Floats, columns: range, amplitude: float) -> None:
        if columns:
            add_noise(self.keys(nodes), self.seed, rows, columns.start, columns.stop, amplitude)


class WarmStart(NamedTuple):
    columns: int  # that it has filled
    rounds: int
    peak_mrr: float  # the probes', where it stopped because that had stopped rising. Otherwise 0
    homophily: float


def noise_name(settings: Settings, *, folds_leaves: bool) -> Any:
    """Two runs with the same name end near each other. Without a warm start, the walks decide where a run ends."""
    return None if settings.train.warm_start == 0 else ["by id", settings.seed, folds_leaves]


def warm_start(matrix: Matrix, noise: Noise, settings: Settings) -> WarmStart:
    """Unless `train.warm_start` is set, it stops when further rounds no longer predict the probes better."""
    parts, dim, given = matrix.parts, settings.train.dim, settings.train.warm_start
    linked = sum(int(np.count_nonzero(np.diff(part.offsets))) for part in parts)
    columns = min(dim, max(2, linked // _NODES_PER_COLUMN))
    if given == 0:
        columns = dim if noise.pull else 0
    axes = noise.earlier.main_axes(columns) if noise.earlier and noise.pull else None
    matrix.update("noise", partial(_start, noise=noise, columns=columns, axes=axes))

    rounds = _Rounds(matrix, columns, _first_linked(parts, columns))
    probes = choose_probes(parts, linked, columns) if given is None else None
    mrr, homophily = (0.0, 1.0) if probes is None else _take_useful_rounds(rounds, probes, most_rounds(settings.walk))
    if given is None:
        rounds.take_until(outward_rounds(rounds.taken or most_rounds(settings.walk), settings.walk))
    else:
        rounds.take_until(given)
    matrix.update("warm", partial(_finish, whitening=rounds.whitening))
    return WarmStart(columns, rounds.taken, mrr, homophily)


def add_cold_noise(noise: Noise, nodes: range, inputs: Floats, columns: range) -> None:
    """The columns that a warm start has not filled begin as word2vec's do: small noise for inputs, and zero outputs."""
    noise.add(nodes, inputs, columns, 1 / columns.stop)


class _Rounds:
    """Whitening is linear, so each is applied to the neighbours' mean in the next round, in no pass of its own."""

    def __init__(self, matrix: Matrix, columns: int, sample: Longs) -> None:
        self.matrix = matrix
        self.taken = 0
        self.whitening: Whitening = []
        self._whitening_of = partial(_whitening, sample=sample, columns=columns)

    def take_until(self, total: int) -> None:
        """Every second round ends by whitening, and the last one does."""
        while self.taken < total:
            self.matrix.update(f"warm-{self.taken}", partial(_average, whitening=self.whitening))
            self.taken += 1
            self.whitening = []
            if (total - self.taken) % 2 == 0:
                self.whitening = self.matrix.summarise(f"whitening-{self.taken}", self._whitening_of)


def _take_useful_rounds(rounds: _Rounds, probes: Probes, most: int) -> tuple[float, float]:
    """Returns the MRR at its peak, and the homophily. A score near chance cannot choose, so then all are taken."""
    rounds.matrix.hide(probes)
    is_small = sum(len(part.targets) for part in rounds.matrix.parts) < _SMALL_GRAPH_ARCS
    least_gain = _LEAST_GAIN_IF_SMALL if is_small else _LEAST_GAIN
    before, score, homophily = 0.0, 0.0, 1.0
    while rounds.taken < most and (score >= before * (1 + least_gain) or homophily < 1):
        rounds.take_until(rounds.taken + 2)
        scoring = partial(_score, probes=probes, whitening=rounds.whitening)
        before = score
        score, homophily = rounds.matrix.summarise(f"probes-{rounds.taken}", scoring)[0].tolist()
    rounds.matrix.hide(None)
    return score if rounds.taken < most else 0, homophily


def _first_linked(parts: Iterable[Csr], columns: int) -> Longs:
    """The nodes that whitening looks at. Node numbers are in random order, so the first are a fair sample."""
    wanted = min(_SAMPLE_ROWS_PER_COLUMN * columns, _MOST_SAMPLE_FLOATS // max(1, columns))
    nodes = np.empty(0, np.int64)
    for part in parts:
        if len(nodes) >= wanted:
            break
        nodes = np.concatenate([nodes, part.first + np.flatnonzero(np.diff(part.offsets))[: wanted - len(nodes)]])
    return nodes


def _start(block: Block, rows: Floats, noise: Noise, columns: int, axes: Floats | None) -> None:
    noise.add(block.nodes, rows, range(columns), (3 / max(1, columns)) ** 0.5)  # for a mean square length of 1
    if noise.earlier and axes is not None:
        noise.earlier.add_to(rows[:, :columns], block.nodes.start, axes, noise.pull)


def _average(block: Block, rows: Floats, whitening: Whitening) -> None:
    block.add_neighbours(rows)
    _whiten(rows, whitening)
    normalise(rows, width_of(rows))


def _finish(block: Block, rows: Floats, whitening: Whitening) -> None:
    rows[:] = block.rows()
    _whiten(rows, whitening)
    rows *= _START_LENGTH


def _score(block: Block, probes: Probes, whitening: Whitening) -> list[Floats]:
    targets = block.take(probes.targets)
    means = new_matrix(int(probes.sources[-1]) + 1, targets.shape[1])
    block.add_neighbours(means)
    around_sources = means[probes.sources]
    _whiten(around_sources, whitening)
    _whiten(targets, whitening)
    return [np.array(score_probes(probes, around_sources, targets), np.float32)]


def _whitening(block: Block, sample: Longs, columns: int) -> Whitening:
    """(rows - centre) @ transform has centred, uncorrelated columns, and rows with a mean square length of 1."""
    rows = block.take(sample)[:, :columns].astype(np.float64)
    centre = rows.mean(axis=0)
    rows -= centre
    variances, axes = np.linalg.eigh(rows.T @ rows / len(rows))
    scales = (columns * np.maximum(variances, 1e-9)) ** -0.5
    strongest_first = (axes * scales)[:, ::-1]  # so that direction replaces the column that says least
    return [centre.astype(np.float32), np.ascontiguousarray(strongest_first, np.float32)]


def _whiten(rows: Floats, whitening: Whitening) -> None:
    if not whitening:
        return
    centre, transform = whitening
    for first in range(0, len(rows), _ROWS_AT_ONCE):
        some = rows[first : first + _ROWS_AT_ONCE, : len(centre)]
        np.matmul(some - centre, transform, out=some)
