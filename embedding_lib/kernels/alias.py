"""Walker's alias table, for drawing from a fixed distribution in constant time."""

import numpy as np

from embedding_lib.kernels.compiling import Doubles, Floats, Ints, Longs, kernel


def alias_table(weights: Doubles) -> tuple[Floats, Ints]:
    """(cutoffs, aliases): pick a slot uniformly; keep it with chance cutoffs[slot], else take aliases[slot]."""
    heights = weights * (len(weights) / weights.sum())
    aliases = np.full(len(weights), weights.argmax(), np.int32)
    _level(heights, aliases, np.flatnonzero(heights < 1), np.flatnonzero(heights >= 1))
    return heights.astype(np.float32), aliases


@kernel
def _level(heights: Doubles, aliases: Ints, short: Longs, tall: Longs) -> None:
    """Top up each short slot from a tall one. A donor that falls short is topped up by the next donor."""
    donor = 0
    for slot in short:
        while donor < len(tall):
            aliases[slot] = tall[donor]
            heights[tall[donor]] -= 1 - heights[slot]
            if heights[tall[donor]] >= 1:
                break
            slot = tall[donor]
            donor += 1
