"""The values of the settings that are left to follow from the graph. docs/training.md gives the reasons."""

import math
from typing import TYPE_CHECKING

from embedding_lib.settings.sections import WORD2VEC_RATE, WalkSettings

if TYPE_CHECKING:
    from embedding_lib.settings.schema import Settings

USUAL_ROUNDS = 16  # of the warm start: the most, and the number where a graph has too few edges to choose by

_GOOD_MRR, _VERY_GOOD_MRR = 0.65, 0.70
_LOCAL_RATE = 0.05
_LEAST_NEIGHBOUR_WEIGHT = _LEAST_RATE_SHARE = 0.05
_LOWEST_RATE, _HIGHEST_RATE = 0.002, 0.06


def locality(walk: WalkSettings) -> float:
    """From -1, for walks that head outward (q = p / 100), to 1, for walks that stay near their start (q = 100 p)."""
    return min(max(math.log10(walk.q / walk.p) / 2, -1), 1)


def most_rounds(walk: WalkSettings) -> int:
    """Each round of the warm start reaches a step further, which local walks would not."""
    return _even(USUAL_ROUNDS * 8 ** -max(locality(walk), 0))


def outward_rounds(chosen: int, walk: WalkSettings) -> int:
    """Walks that head outward reach further than the rounds that were `chosen` for plain ones."""
    return _even(chosen * 4 ** -min(locality(walk), 0))


def neighbour_weight(settings: "Settings", homophily: float) -> float:
    """Of the neighbours' mean in smoothing, where a node's own vector weighs 1."""
    if settings.train.smoothing is not None:
        return 1
    bias = locality(settings.walk)
    return max(homophily, bias, _LEAST_NEIGHBOUR_WEIGHT) * (1 + min(bias, 0)) ** 2


def first_rate(nodes: int, visits: int, settings: "Settings", peak_mrr: float, homophily: float) -> float:
    """After a warm start, the best rate falls as each node sees more pairs, and rises with the nodes to a dimension.

    `nodes` are those that walks visit. Skip-gram would spoil the warm start where neighbours are not alike, and
    where the warm start has soon come to predict the probes well.
    """
    train = settings.train
    if train.learning_rate or train.warm_start == 0:
        return train.learning_rate or WORD2VEC_RATE
    pairs_per_node = visits * train.passes * (train.chosen_window + 1) / nodes
    crowding = max(nodes / train.dim, 50) / 2000
    rate = 0.045 * (1000 / pairs_per_node) ** 0.5 * crowding**0.3
    is_good = min(max((peak_mrr - _GOOD_MRR) / (_VERY_GOOD_MRR - _GOOD_MRR), 0), 1)
    rate = min(max(rate, _LOWEST_RATE), _HIGHEST_RATE) * _LEAST_RATE_SHARE ** max(1 - homophily, is_good)
    return float(rate * max(_LOCAL_RATE / rate, 1) ** max(locality(settings.walk), 0))


def _even(rounds: float) -> int:
    return 2 * max(1, round(rounds / 2))
