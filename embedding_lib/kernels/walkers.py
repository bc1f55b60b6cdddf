"""Walks that are made a step at a time, on parts of the graph. They make the very draws that `make_walks` makes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from embedding_lib.kernels.compiling import Ints, Longs, kernel
from embedding_lib.kernels.csr import Csr
from embedding_lib.kernels.draws import draw, square_side
from embedding_lib.kernels.lanes import prefetch
from embedding_lib.kernels.walks import ENDED, WalkRule, biased_edge, launch, plain_edge

# `place` is where `node` belongs in the walk's shard: the walk's position there times the length, plus the step.
WALKER = np.dtype([("state", "u8"), ("shard", "i4"), ("place", "i4"), ("previous", "i4"), ("node", "i4")])
VISIT = np.dtype([("place", "i4"), ("node", "i4")])

Walkers = NDArray[Any]

_AHEAD = 16


def launch_walkers(first: int, count: int, starts: int, rule: WalkRule) -> Walkers:
    """Walkers with a round's state. Until they are `placed`, `node` is a rank among the graph's `starts`."""
    walkers = np.zeros(count, WALKER)
    _launch(walkers, first, starts, square_side(starts), rule)
    return walkers


@kernel
def _launch(walkers: Walkers, first: int, starts: int, side: int, rule: WalkRule) -> None:
    for at in range(len(walkers)):
        turn, position = divmod(first + at, starts)
        walkers[at]["state"], walkers[at]["node"] = launch(rule, turn, position, starts, side)


@kernel
def place_walkers(walkers: Walkers, starts: Ints, first_rank: int) -> None:
    for walker in walkers:
        walker["node"] = starts[walker["node"] - first_rank]
        walker["state"] = draw(walker["state"], walker["node"])


@kernel
def step_walkers(part: Csr, earlier: Csr, rule: WalkRule, walkers: Walkers, edges: Longs) -> None:
    """Move each walker along one edge of `part`, or to ENDED. `earlier` holds the nodes that they came from."""
    last = len(walkers) - 1
    for at in range(len(walkers)):
        prefetch(part.offsets, walkers[min(at + _AHEAD, last)]["node"] - part.first)
        walker = walkers[at]
        step = np.uint32(walker["place"]) % np.uint32(rule.length) + 1
        state = draw(walker["state"], step)
        if step == 1 or (rule.p == 1 and rule.q == 1):
            edges[at] = plain_edge(part, walker["node"], state)
        else:
            edges[at] = biased_edge(part, earlier, rule, walker["previous"], walker["node"], state)
    for at in range(len(walkers)):
        prefetch(part.targets, edges[min(at + _AHEAD, last)])
        walker = walkers[at]
        walker["place"] += 1
        walker["previous"] = walker["node"]
        walker["node"] = ENDED if edges[at] == ENDED else part.targets[np.uint64(edges[at])]


@kernel
def direct_walkers(
    walkers: Walkers,
    length: int,
    part_size: int,
    parts: int,
    shards: int,
    visits: NDArray[Any],
    to_shard: Ints,
    to_part: Ints,
) -> None:
    """Note each walker's visit and where both go next. A destination of `shards` or `parts` is nowhere."""
    for at in range(len(walkers)):
        walker = walkers[at]
        ended = walker["node"] == ENDED
        finished = ended or np.uint32(walker["place"]) % np.uint32(length) == length - 1
        visits[at]["place"], visits[at]["node"] = walker["place"], walker["node"]
        to_shard[at] = shards if ended else walker["shard"]
        to_part[at] = parts if finished else np.uint32(walker["node"]) // np.uint32(part_size)
