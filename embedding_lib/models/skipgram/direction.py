"""Direction as a column of its own. Averaging ignores direction, and outweighs what skip-gram learns of it."""

from dataclasses import replace

import numpy as np

from embedding_lib.graph.stored import load_balances
from embedding_lib.models.vectors import to_unit_length
from embedding_lib.settings.schema import Settings
from embedding_lib.store.manifests import Stage
from embedding_lib.store.published import Fitted, Origins, Vectors

_SHARE = 0.4  # of a vector's length, at a source or a sink
_FEWEST_DIMENSIONS = 4


def shows_direction(settings: Settings) -> bool:
    train = settings.train
    averages = train.warm_start != 0 or train.smoothing != 0
    return settings.graph.directed and averages and train.dim >= _FEWEST_DIMENSIONS


def with_direction(fitted: Fitted, graph: Stage) -> Fitted:
    """The last column becomes each node's own balance of edges in and out, if it is folded too. Lengths are kept."""
    balances = load_balances(graph)

    def rows(first: int, end: int) -> tuple[Vectors, Origins]:
        vectors, origins = fitted.rows(first, end)
        lengths, direction = np.linalg.norm(vectors, axis=1), _SHARE * balances[first:end]
        rest = to_unit_length(vectors[:, :-1].copy()) * np.sqrt(1 - direction**2)[:, None]
        return np.column_stack([rest, direction]) * lengths[:, None], origins

    return replace(fitted, rows=rows)
