"""A matrix that is stored as a file for each block of nodes, and sums over a block's neighbours in it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from embedding_lib.kernels.compiling import Bools, Floats
from embedding_lib.kernels.csr import Csr
from embedding_lib.kernels.lanes import new_matrix, width_of
from embedding_lib.kernels.neighbours import add_neighbours
from embedding_lib.store.exchange import load_array, save_array
from embedding_lib.store.locations import Location


@dataclass(frozen=True)
class Blocks:
    """The arrays that one round has written, or will write: one of each name for each block."""

    folder: Location

    def save(self, name: str, block: int, array: NDArray[Any]) -> None:
        save_array(self.folder / f"{name}-{block}.npy", array)

    def load(self, name: str, block: int) -> NDArray[Any]:
        return load_array(self.folder / f"{name}-{block}.npy")

    def copy(self, name: str, block: int) -> Floats:
        """A matrix to change."""
        stored = self.load(name, block)
        matrix = new_matrix(*stored.shape)
        matrix[:] = stored
        return matrix


def sum_neighbours(
    part: Csr, blocks: int, dim: int, read: Callable[[int], tuple[Floats, Bools | None]]
) -> tuple[Floats, Floats]:
    """For each node of `part`: its known neighbours' rows times their shares of its weight, and those shares, summed.

    `read` gives one block's rows, and which of them are known unless all are.
    """
    cursors, first = part.offsets[:-1].copy(), 0
    totals, shares = new_matrix(len(cursors), dim), np.zeros(len(cursors), np.float32)
    for block in range(blocks if len(part.targets) else 0):
        source, known = read(block)
        known = np.ones(len(source), np.bool_) if known is None else known
        add_neighbours(part, cursors, source, first, known, totals, shares, width_of(totals))
        first += len(source)
        del source
    return totals, shares
