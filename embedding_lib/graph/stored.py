"""The graph stage's tables as arrays."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from embedding_lib.store.locations import Location
from embedding_lib.store.manifests import Stage
from embedding_lib.store.tables import EDGES, count_rows, parquet_files, read_batches, read_folder

if TYPE_CHECKING:
    from scipy.sparse import csr_array

    from embedding_lib.kernels.csr import Csr

Bools = NDArray[np.bool_]
Ints = NDArray[np.int32]
Doubles = NDArray[np.float64]

_IDS = pa.schema([("id", pa.string())])
_BATCH_ROWS = 1 << 17


def read_ids(graph: Stage) -> pa.ChunkedArray:
    return read_folder(graph.location / "nodes", _IDS)["id"]


def node_keys(graph: Stage, nodes: range) -> NDArray[np.int64]:
    """A hash of each of these nodes' ids."""
    from embedding_lib.kernels.hashing import hash_ids

    keys, first = [np.empty(0, np.int64)], 0
    for file in parquet_files(graph.location / "nodes"):
        end = first + count_rows(file)
        if first < nodes.stop and end > nodes.start:
            hashes = np.concatenate([hash_ids(batch["id"]) for batch in read_batches([file], _BATCH_ROWS, ["id"])])
            keys.append(hashes[max(0, nodes.start - first) : nodes.stop - first])
        first = end
    return np.concatenate(keys)


def load_balances(graph: Stage) -> NDArray[np.float32]:
    """For each node, (edges in - edges out) / all of its edges, before pruning."""
    leaving, arriving = np.zeros((2, graph.counts["nodes"]), np.int64)
    for src, dst in read_ends(graph, ("edges", "dropped")):
        np.add.at(leaving, src, 1)
        np.add.at(arriving, dst, 1)
    return np.asarray((arriving - leaving) / np.maximum(arriving + leaving, 1), np.float32)


def read_ends(graph: Stage, tables: tuple[str, ...] = ("edges",)) -> Iterator[tuple[Ints, Ints]]:
    """The sources and targets of these tables' edges, a batch at a time."""
    for table in tables:
        for batch in read_batches(parquet_files(graph.location / table), _BATCH_ROWS, ["src", "dst"]):
            yield batch["src"].to_numpy(), batch["dst"].to_numpy()


def count_degrees(graph: Stage, tables: tuple[str, ...] = ("edges",)) -> NDArray[np.int64]:
    """The edges of these tables that each node is either end of."""
    degrees = np.zeros(graph.counts["nodes"], np.int64)
    for src, dst in read_ends(graph, tables):
        np.add.at(degrees, src, 1)
        np.add.at(degrees, dst, 1)
    return degrees


def edge_batches(file: Location, without: Bools | None = None) -> Iterator[tuple[Ints, Ints, Doubles]]:
    """Sources, targets and weights, but for the edges that touch a node of `without`."""
    for batch in read_batches([file], _BATCH_ROWS, EDGES.names):
        src, dst, weights = (batch[name].to_numpy() for name in EDGES.names)
        if without is None:
            yield src, dst, weights
        elif (kept := np.flatnonzero(~(without[src] | without[dst]))).size:
            yield src[kept], dst[kept], weights[kept]


def load_edges(
    graph: Stage, tables: tuple[str, ...] = ("edges",), without: Bools | None = None
) -> tuple[Ints, Ints, Doubles]:
    files = [file for table in tables for file in parquet_files(graph.location / table)]
    most, end = sum(map(count_rows, files)), 0
    src, dst, weights = np.empty(most, np.int32), np.empty(most, np.int32), np.empty(most)
    for file in files:
        for batch in edge_batches(file, without):
            some = slice(end, end + len(batch[0]))
            src[some], dst[some], weights[some] = batch
            end = some.stop
    return src[:end], dst[:end], weights[:end]


def load_csr(
    graph: Stage, *, directed: bool, tables: tuple[str, ...] = ("edges",), without: Bools | None = None
) -> "Csr":
    from embedding_lib.kernels.csr import build_csr  # a search needs degrees, and starts sooner without Numba

    src, dst, weights = load_edges(graph, tables, without)
    if weights.min() == weights.max():  # then a step needs no search
        del weights
        return build_csr(graph.counts["nodes"], src, dst, directed=directed)
    return build_csr(graph.counts["nodes"], src, dst, weights, directed=directed)


def load_strengths(graph: Stage) -> tuple[Doubles, Doubles]:
    """Each node's total weight as a source and as a target, with the heaviest edge counting 1."""
    src, dst, weights = load_edges(graph)
    leaving, arriving = (np.bincount(ends, _relative(weights), graph.counts["nodes"]) for ends in (src, dst))
    return leaving.astype(np.float64), arriving.astype(np.float64)


def load_adjacency(graph: Stage, tables: tuple[str, ...] = ("edges",)) -> "csr_array":
    """Symmetric, with the heaviest edge counting 1."""
    from scipy.sparse import csr_array

    src, dst, weights = load_edges(graph, tables)
    listed = csr_array((_relative(weights), (src, dst)), (graph.counts["nodes"],) * 2)
    return listed + listed.T


def _relative(weights: Doubles) -> Doubles:
    return np.asarray(np.maximum(weights / weights.max(), 1e-30))
