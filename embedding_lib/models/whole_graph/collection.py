"""A collection of graphs, as one graph whose nodes are numbered graph by graph."""

import io
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from embedding_lib.kernels.compiling import Ints, Longs
from embedding_lib.kernels.csr import Csr, build_csr
from embedding_lib.store.locations import Location


@dataclass(frozen=True)
class Collection:
    """Graph g has the nodes from firsts[g] to firsts[g + 1]."""

    graph: Csr
    firsts: Longs
    node_labels: Longs  # counted from 0

    @classmethod
    def of(cls, sizes: Longs, src: Ints, dst: Ints, node_labels: Longs | None = None) -> "Collection":
        """Direction, repeats and self-loops are dropped. Without labels, a node's is its degree."""
        graph = build_csr(int(sizes.sum()), src[src != dst], dst[src != dst], directed=False)
        return cls(
            graph, np.append(0, np.cumsum(sizes)), np.diff(graph.offsets) if node_labels is None else node_labels
        )

    def __len__(self) -> int:
        return len(self.firsts) - 1

    @cached_property
    def adjacency(self) -> csr_array:
        offsets, targets = self.graph[:2]
        return csr_array((np.ones(len(targets), np.float32), targets, offsets), (len(offsets) - 1,) * 2)

    @cached_property
    def owners(self) -> Longs:
        return np.repeat(np.arange(len(self)), np.diff(self.firsts))

    @cached_property
    def starts(self) -> tuple[Ints, Longs]:
        """The nodes that have an edge, and where each graph's are among them."""
        linked = np.flatnonzero(np.diff(self.graph.offsets)).astype(np.int32)
        return linked, np.searchsorted(linked, self.firsts)

    def save(self, file: Location) -> None:
        with file.replacing() as draft, draft.create() as stream:
            np.savez(
                stream,
                offsets=self.graph.offsets,
                targets=self.graph.targets,
                firsts=self.firsts,
                node_labels=self.node_labels,
            )

    @classmethod
    def load(cls, file: Location) -> "Collection":
        arrays = np.load(io.BytesIO(file.read_bytes()))
        return cls(Csr(arrays["offsets"], arrays["targets"], np.empty(0)), arrays["firsts"], arrays["node_labels"])
