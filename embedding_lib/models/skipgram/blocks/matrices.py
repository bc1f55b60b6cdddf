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
from embedding_lib.models.skipgram.blockwise import Block, Step, Summary
from embedding_lib.models.skipgram.probes import Probes, without_probes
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
        self.parts = graph
        self._dim = dim
        self._hidden: Probes | None = None
        self._last = "nothing"

    @property
    def last(self) -> Blocks:
        return Blocks(self.rounds.folder / self._last)

    def then(self, name: str, task: Callable[..., Any], **more: Any) -> list[Any]:
        """`task` takes a block's number, and the `source` and `target` that it reads and writes."""
        given = partial(task, source=self.last, target=Blocks(self.rounds.folder / name), **more)
        results = self.rounds.run(name, given, range(len(self.parts)))
        self.rounds.forget(self._last)
        self._last = name
        return results

    def hide(self, probes: Probes | None) -> None:
        self._hidden = probes

    def update(self, name: str, step: Step) -> None:
        self.then(name, _update_block, graph=self.parts, hidden=self._hidden, dim=self._dim, step=step)

    def summarise(self, name: str, summary: Summary) -> list[Floats]:
        task = partial(_summarise, source=self.last, graph=self.parts, hidden=self._hidden, summary=summary)
        return [np.array(values, np.float32) for values in self.rounds.run(name, task, [0])[0]]


def _block(number: int, source: Blocks, graph: GraphParts, hidden: Probes | None) -> Block:
    part = graph.load(number) if hidden is None else without_probes(graph.load(number), hidden)
    own, every = partial(source.load, "vectors", number), partial(source.each, "vectors", len(graph))
    return Block(graph.ranges.nodes_of(number), part, own, every)


def _update_block(
    number: int, source: Blocks, target: Blocks, graph: GraphParts, hidden: Probes | None, dim: int, step: Step
) -> None:
    rows = new_matrix(graph.ranges.rows(number), dim)
    with threadpool_limits(1):  # the sums' order must not depend on the executor's cores
        step(_block(number, source, graph, hidden), rows)
    target.save("vectors", number, rows)


def _summarise(number: int, source: Blocks, graph: GraphParts, hidden: Probes | None, summary: Summary) -> list[Any]:
    with threadpool_limits(1):
        return [array.tolist() for array in summary(_block(number, source, graph, hidden))]
