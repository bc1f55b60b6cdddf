"""From the sum of the input and output vectors to finished ones."""

from collections.abc import Callable
from functools import partial

import numpy as np

from embedding_lib.kernels.compiling import Floats
from embedding_lib.models.skipgram.blockwise import Block, Matrix
from embedding_lib.models.skipgram.defaults import neighbour_weight
from embedding_lib.models.vectors import LENGTH, to_unit_length
from embedding_lib.settings.schema import Settings

Balances = Callable[[range], Floats]  # for each node, from -1 if all of its edges leave it to 1 if all arrive

_USUAL_ROUNDS = 2
_EXTRA_LENGTH = 0.5  # unsmoothed vectors spread over more directions, so each column is smaller
_DIRECTION_SHARE = 0.4  # of a vector's length, at a source or a sink


def smooth(matrix: Matrix, settings: Settings, homophily: float) -> None:
    """A round mixes each vector with its neighbours' mean."""
    rounds = _USUAL_ROUNDS if settings.train.smoothing is None else settings.train.smoothing
    weight = neighbour_weight(settings, homophily)
    length = LENGTH * (1 + _EXTRA_LENGTH * (1 - homophily))
    for number in range(1, rounds + 1):
        matrix.update(f"smooth-{number}", partial(_mix, weight=weight, length=length if number == rounds else 1))
    if not rounds:
        matrix.update("mean", _halve)


def shows_direction(settings: Settings) -> bool:
    """Averaging ignores direction, and outweighs what skip-gram learns of it. So one column is given over to it."""
    return settings.graph.directed and (settings.train.warm_start != 0 or settings.train.smoothing != 0)


def add_direction(matrix: Matrix, balances: Balances, dim: int) -> None:
    """The last column becomes the node's balance of edges in and out. Vectors keep their lengths."""
    matrix.update("direction", partial(_with_direction, balances=balances, dim=dim))


def _mix(block: Block, rows: Floats, weight: float, length: float) -> None:
    if weight:
        block.add_neighbours(rows)
        rows *= weight
    rows += block.rows()
    to_unit_length(rows)
    rows *= length


def _halve(block: Block, rows: Floats) -> None:
    np.multiply(block.rows(), 0.5, out=rows)


def _with_direction(block: Block, rows: Floats, balances: Balances, dim: int) -> None:
    rows[:] = block.rows()
    lengths, direction = np.linalg.norm(rows, axis=1), _DIRECTION_SHARE * balances(block.nodes)
    rows[:, dim - 1] = 0
    to_unit_length(rows)
    rows *= (lengths * np.sqrt(1 - direction**2))[:, None]
    rows[:, dim - 1] = lengths * direction
