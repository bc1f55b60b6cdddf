"""The Spark engine's `Matrix`: a file for each block of nodes, and a round of tasks for each step."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from embedding_lib.backends.rounds import Rounds
from embedding_lib.graph.parts import GraphParts
from embedding_lib.kernels.compiling import Floats
from embedding_lib.kernels.lanes import new_matrix
from embedding_lib.models.skipgram.averaging import Block, Step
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

    def each(self, name: str, blocks: int) -> Iterator[NDArray[Any]]:
        return (self.load(name, block) for block in range(blocks))

    def copy(self, name: str, block: int) -> Floats:
        """A matrix to change."""
        stored = self.load(name, block)
        matrix = new_matrix(*stored.shape)
        matrix[:] = stored
        return matrix


class StoredMatrix:
    """Rounds with a task for each block, each of which needs only the round before it."""

    def __init__(self, rounds: Rounds, graph: GraphParts, dim: int) -> None:
        self.rounds = rounds
        self.linked = sum(graph.linked)
        self._graph, self._dim = graph, dim
        self._last = "nothing"

    @property
    def last(self) -> Blocks:
        return Blocks(self.rounds.folder / self._last)

    def then(self, name: str, task: Callable[..., Any], **more: Any) -> list[Any]:
        """`task` takes a block's number, and the `source` and `target` that it reads and writes."""
        given = partial(task, source=self.last, target=Blocks(self.rounds.folder / name), **more)
        results = self.rounds.run(name, given, range(self._graph.ranges.count))
        self.rounds.forget(self._last)
        self._last = name
        return results

    def update(self, name: str, step: Step) -> None:
        self.then(name, _update_block, graph=self._graph, dim=self._dim, step=step)

    def summarise(self, name: str, summary: Callable[[Floats], list[Floats]], every: int) -> list[Floats]:
        task = partial(_summarise, graph=self._graph, source=self.last, summary=summary)
        return [np.array(values, np.float32) for values in self.rounds.run(name, task, [every])[0]]


def _update_block(number: int, source: Blocks, target: Blocks, graph: GraphParts, dim: int, step: Step) -> None:
    ranges = graph.ranges
    own = partial(source.load, "vectors", number)
    block = Block(ranges.nodes_of(number), graph.load(number), own, partial(source.each, "vectors", ranges.count))
    rows = new_matrix(len(block.nodes), dim)
    with threadpool_limits(1):  # the sums' order must not depend on the executor's cores
        step(block, rows)
    target.save("vectors", number, rows)


def _summarise(every: int, graph: GraphParts, source: Blocks, summary: Callable[[Floats], list[Floats]]) -> list[Any]:
    sample = []
    for number, rows in enumerate(source.each("vectors", graph.ranges.count)):
        sample.append(rows[np.flatnonzero(np.diff(graph.load(number).offsets))[::every]])
    with threadpool_limits(1):
        return [array.tolist() for array in summary(np.concatenate(sample))]
