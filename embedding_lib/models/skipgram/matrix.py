"""The native engine's `Matrix`: two arrays in memory, which take turns."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import numpy as np
from threadpoolctl import threadpool_limits

from embedding_lib.kernels.compiling import Floats
from embedding_lib.kernels.csr import Csr
from embedding_lib.models.skipgram.averaging import Block, Step

_BLOCK_FLOATS = 1 << 17  # a block stays in the cache between the parts of a step


class MemoryMatrix(ExitStack):
    """Works on blocks of rows in threads. The blocks are fixed, so the result does not depend on the threads."""

    def __init__(self, graph: Csr, vectors: Floats, spare: Floats, threads: int) -> None:
        super().__init__()
        self.vectors, self.spare = vectors, spare
        self._graph = graph
        self._linked_nodes = np.flatnonzero(np.diff(graph.offsets))
        self.linked = len(self._linked_nodes)
        self._pool = self.enter_context(ThreadPoolExecutor(threads))
        self.enter_context(threadpool_limits(1))

    def update(self, name: str, step: Step) -> None:
        source, target = self.vectors, self.spare
        size = _BLOCK_FLOATS // source.shape[1]

        def fill(first: int) -> None:
            rows = target[first : first + size]
            rows[:] = 0
            nodes = range(first, first + len(rows))
            step(Block(nodes, self._graph, lambda: source[first : first + size], lambda: [source]), rows)

        list(self._pool.map(fill, range(0, len(source), size)))
        self.vectors, self.spare = target, source

    def summarise(self, name: str, summary: Callable[[Floats], list[Floats]], every: int) -> list[Floats]:
        return summary(self.vectors[self._linked_nodes[::every]])
