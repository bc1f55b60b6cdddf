"""The stored graph, cut by ranges of source nodes into CSRs. Node numbers are in random order, so parts are even."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from embedding_lib.backends.rounds import Rounds
from embedding_lib.graph.leaves import load_leaves
from embedding_lib.graph.stored import edge_batches
from embedding_lib.kernels.csr import Csr, index_arcs
from embedding_lib.kernels.routing import route
from embedding_lib.store.exchange import Outbox, inbox, load_array, save_array
from embedding_lib.store.locations import Location
from embedding_lib.store.manifests import Stage
from embedding_lib.store.tables import parquet_files

_ARC = np.dtype([("src", "i4"), ("dst", "i4"), ("weight", "f8")])
_ARRAYS = Csr._fields[:3]


@dataclass(frozen=True)
class Ranges:
    """Nodes cut into `count` ranges of `size`. The last ones may be short, or empty."""

    nodes: int
    count: int

    @property
    def size(self) -> int:
        return -(-self.nodes // self.count)

    def first(self, number: int) -> int:
        return min(number * self.size, self.nodes)

    def rows(self, number: int) -> int:
        return len(self.nodes_of(number))

    def nodes_of(self, number: int) -> range:
        return range(self.first(number), self.first(number + 1))


@dataclass(frozen=True)
class GraphParts:
    ranges: Ranges
    folder: Location
    linked: tuple[int, ...]  # how many nodes of each part have a way out

    def __len__(self) -> int:
        return self.ranges.count

    def __iter__(self) -> Iterator[Csr]:
        return map(self.load, range(len(self)))

    def load(self, number: int) -> Csr:
        offsets, targets, cumulative = (load_array(self.folder / f"{name}-{number}.npy") for name in _ARRAYS)
        return Csr(offsets, targets, cumulative, self.ranges.first(number))


def split_graph(
    rounds: Rounds, graph: Stage, count: int, *, directed: bool, unpruned: bool = False, walks: Location | None = None
) -> GraphParts:
    """The `unpruned` graph also has the dropped edges, and no weights. The graph of `walks` lacks their leaves."""
    name, ranges = "unpruned" if unpruned else "graph", Ranges(graph.counts["nodes"], count)
    files = [file for table in ("edges", "dropped")[: 1 + unpruned] for file in parquet_files(graph.location / table)]
    boxes = [rounds.folder / f"{name}-arcs" / f"{number}.arrow" for number in range(len(files))]
    sending = partial(_send_arcs, ranges=ranges, directed=directed, walks=walks)
    sent = rounds.run(f"{name}-arcs", sending, list(zip(files, boxes, strict=True)))
    weighted = not unpruned and len({weight for task in sent for weight in task["extremes"]}) > 1
    arcs = np.sum([task["counts"] for task in sent], axis=0).tolist()
    indexing = partial(_index_part, boxes=boxes, ranges=ranges, weighted=weighted, folder=rounds.folder / name)
    linked = rounds.run(name, indexing, list(enumerate(arcs)))
    rounds.forget(f"{name}-arcs")
    return GraphParts(ranges, rounds.folder / name, tuple(linked))


def _send_arcs(
    work: tuple[Location, Location], ranges: Ranges, directed: bool, walks: Location | None
) -> dict[str, Any]:
    extremes: list[float] = []
    with Outbox(work[1], _ARC, ranges.count) as outbox:
        for src, dst, weights in edge_batches(work[0], load_leaves(walks) if walks else None):
            extremes = [min([*extremes, weights.min()]), max([*extremes, weights.max()])]
            for ends in [(src, dst)] if directed else [(src, dst), (dst, src)]:
                arcs = np.empty(len(src), _ARC)
                arcs["src"], arcs["dst"], arcs["weight"] = *ends, weights
                outbox.add(route(arcs, ends[0] // np.int32(ranges.size), ranges.count))
    return {"counts": outbox.counts, "extremes": extremes}


def _index_part(work: tuple[int, int], boxes: list[Location], ranges: Ranges, weighted: bool, folder: Location) -> int:
    (number, count), first = work, 0
    rows, targets, weights = np.empty(count, np.int32), np.empty(count, np.int32), np.empty(count * weighted)
    for arcs in inbox(boxes, _ARC, number, ranges.count):
        some = slice(first, first := first + len(arcs))
        rows[some], targets[some] = arcs["src"] - ranges.first(number), arcs["dst"]
        if weighted:
            weights[some] = arcs["weight"]
    part = index_arcs((ranges.rows(number), ranges.nodes), rows, targets, weights if weighted else None)
    for name in _ARRAYS:
        save_array(folder / f"{name}-{number}.npy", getattr(part, name))
    return int(np.count_nonzero(np.diff(part.offsets)))
