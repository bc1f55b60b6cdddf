"""A matrix with a row for each node, that is worked on a block of rows at a time.

The native engine keeps one in memory and the Spark engine in files. The warm start and smoothing are written for both.
"""

from collections.abc import Callable, Iterable
from typing import NamedTuple, Protocol

import numpy as np

from embedding_lib.kernels.compiling import Floats, Longs
from embedding_lib.kernels.csr import Csr
from embedding_lib.kernels.lanes import width_of
from embedding_lib.kernels.neighbours import add_neighbours
from embedding_lib.models.skipgram.probes import Probes


class Block(NamedTuple):
    """A range of nodes in the last matrix."""

    nodes: range
    graph: Csr  # with a row for each of them, and perhaps for others
    rows: Callable[[], Floats]
    every_block: Callable[[], Iterable[Floats]]  # the whole matrix, in order

    def add_neighbours(self, totals: Floats) -> None:
        """Add the weighted mean of each node's neighbours to its row. `totals` may cover only the first nodes."""
        graph, first = self.graph, 0
        row = self.nodes.start - graph.first
        cursors = graph.offsets[row : row + len(totals)].copy()
        for source in self.every_block() if len(graph.targets) else ():
            add_neighbours(graph, row, cursors, source, first, totals, width_of(totals))
            first += len(source)

    def take(self, nodes: Longs) -> Floats:
        """The rows of any nodes."""
        taken, first = np.empty((len(nodes), self.rows().shape[1]), np.float32), 0
        for source in self.every_block():
            inside = (nodes >= first) & (nodes < first + len(source))
            taken[inside] = source[nodes[inside] - first]
            first += len(source)
        return taken


Step = Callable[[Block, Floats], None]  # fills the block's rows of the new matrix, which start as zeros
Summary = Callable[[Block], list[Floats]]


class Matrix(Protocol):
    @property
    def parts(self) -> Iterable[Csr]:
        """The undirected graph, by ranges of nodes."""

    def hide(self, probes: Probes | None) -> None:
        """From now on, blocks lack these edges and no others."""

    def update(self, name: str, step: Step) -> None:
        """Replace the matrix by what `step` gives for each block."""

    def summarise(self, name: str, summary: Summary) -> list[Floats]:
        """Call `summary` on the block of the graph's first part."""
