"""From the sum of the input and output vectors to finished ones."""

from functools import partial

import numpy as np

from embedding_lib.kernels.compiling import Floats
from embedding_lib.models.skipgram.blockwise import Block, Matrix
from embedding_lib.models.skipgram.defaults import neighbour_weight
from embedding_lib.models.vectors import LENGTH, to_unit_length
from embedding_lib.settings.schema import Settings

_USUAL_ROUNDS = 2
_EXTRA_LENGTH = 0.5  # unsmoothed vectors spread over more directions, so each column is smaller


def smooth(matrix: Matrix, settings: Settings, homophily: float) -> None:
    """A round mixes each vector with its neighbours' mean."""
    rounds = _USUAL_ROUNDS if settings.train.smoothing is None else settings.train.smoothing
    weight = neighbour_weight(settings, homophily)
    length = LENGTH * (1 + _EXTRA_LENGTH * (1 - homophily))
    for number in range(1, rounds + 1):
        matrix.update(f"smooth-{number}", partial(_mix, weight=weight, length=length if number == rounds else 1))
    if not rounds:
        matrix.update("mean", _halve)


def _mix(block: Block, rows: Floats, weight: float, length: float) -> None:
    if weight:
        block.add_neighbours(rows)
        rows *= weight
    rows += block.rows()
    to_unit_length(rows)
    rows *= length


def _halve(block: Block, rows: Floats) -> None:
    np.multiply(block.rows(), 0.5, out=rows)
