"""The native engine's `Matrix`: two arrays in memory, which take turns."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

from threadpoolctl import threadpool_limits

from embedding_lib.kernels.compiling import Floats
from embedding_lib.kernels.csr import Csr
from embedding_lib.models.skipgram.blockwise import Block, Step, Summary
from embedding_lib.models.skipgram.probes import Probes, without_probes

_BLOCK_FLOATS = 1 << 17  # a block stays in the cache between the parts of a step


class MemoryMatrix(ExitStack):
    """Works on blocks of rows in threads. The blocks are fixed, so the result does not depend on the threads."""

    def __init__(self, graph: Csr, vectors: Floats, spare: Floats, threads: int) -> None:
        super().__init__()
        self.vectors, self.spare = vectors, spare
        self.parts = [graph]
        self._visible = graph
        self._pool = self.enter_context(ThreadPoolExecutor(threads))
        self.enter_context(threadpool_limits(1))

    def hide(self, probes: Probes | None) -> None:
        self._visible = self.parts[0] if probes is None else without_probes(self.parts[0], probes)

    def update(self, name: str, step: Step) -> None:
        size = _BLOCK_FLOATS // self.vectors.shape[1]

        def fill(first: int) -> None:
            rows = self.spare[first : first + size]
            rows[:] = 0
            step(self._block(range(first, first + len(rows))), rows)

        list(self._pool.map(fill, range(0, len(self.vectors), size)))
        self.vectors, self.spare = self.spare, self.vectors

    def summarise(self, name: str, summary: Summary) -> list[Floats]:
        return summary(self._block(range(len(self.vectors))))

    def _block(self, nodes: range) -> Block:
        return Block(nodes, self._visible, lambda: self.vectors[nodes.start : nodes.stop], lambda: [self.vectors])
