"""Skip-gram for virtual nodes alone, against real nodes that do not move."""

from typing import Any

import numpy as np

from embedding_lib.kernels.compiling import Floats, Ints, inlined, kernel
from embedding_lib.kernels.draws import Bits
from embedding_lib.kernels.lanes import Row, Width, lane_sum, load, store
from embedding_lib.kernels.skipgram import draw_noise
from embedding_lib.kernels.walks import Walks


@kernel
def train_virtual(
    walks: Walks,
    real: Floats,
    virtual: Floats,
    width: Width,
    cutoffs: Floats,
    aliases: Ints,
    state: Bits,
    noise: Ints,
    rate: float,
) -> None:
    """Each walk starts at a virtual node, which is numbered after the real ones. The rest of it is that node's window.

    A context counts as often as word2vec's shrinking window would hold it. It has one noise row: more would ask for
    mostly negative products, which published vectors do not have with each other.
    """
    draw_noise(cutoffs, aliases, state, noise, len(walks.nodes))
    for walk in range(len(walks.offsets) - 1):
        first, end = walks.offsets[walk], walks.offsets[walk + 1]
        centre = load(virtual, walks.nodes[first] - len(real), width)
        for at in range(first + 1, end):
            step = rate * (end - at) / (end - first - 1)
            context, other = load(real, walks.nodes[at], width), load(real, noise[at], width)
            centre = centre + step * (1 - _chance(centre, context)) * context - step * _chance(centre, other) * other
        store(virtual, walks.nodes[first] - len(real), centre)


@inlined
def _chance(centre: Row, row: Row) -> Any:
    return 1 / (1 + np.exp(-lane_sum(centre * row)))
