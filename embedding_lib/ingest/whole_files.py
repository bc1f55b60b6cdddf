"""Storing a graph that a library has read whole, on the driver."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from embedding_lib.ingest.blocks import Block
from embedding_lib.ingest.edge_lists import Part
from embedding_lib.messages.errors import InputError, LimitError
from embedding_lib.settings.sections import InputSettings
from embedding_lib.store.locations import Location
from embedding_lib.store.manifests import Counts
from embedding_lib.store.tables import MOST_NODES, RAW_NODES, write_parquet

_BATCH = 1 << 20


class WholeGraph(NamedTuple):
    file: Location
    nodes: pa.Table  # id and title
    sources: pa.Array
    targets: pa.Array
    values: pa.Array | None  # weights, or costs under input.cost
    unit: str  # what a message calls one of its edges


def write_graph(graph: WholeGraph, settings: InputSettings, folder: Location) -> Counts:
    columns = {"source": graph.sources, "target": graph.targets}
    if graph.values is not None and settings.weight != "none":
        columns["weight" if settings.cost is None else "cost"] = graph.values

    def blocks() -> Iterator[Block]:
        for first in range(0, len(graph.sources), _BATCH):
            end = min(first + _BATCH, len(graph.sources))
            cells = {role: column[first:end] for role, column in columns.items()}
            yield Block(graph.file.url, cells, np.arange(first, end) + 1, graph.unit)

    write_parquet(folder / "nodes" / "part-00000.parquet", RAW_NODES, [graph.nodes])
    part = Part(folder, 0, ids="text")
    part.write_edges(blocks())
    return {"edges": part.tally["edges"]}


def check_shape(file: Location, shape: tuple[int, ...]) -> None:
    if len(shape) != 2 or shape[0] != shape[1]:
        raise InputError(f"{file} holds a {' by '.join(map(str, shape))} matrix. An adjacency matrix is square.")
    if shape[0] > MOST_NODES:
        raise LimitError(f"{file} has {shape[0]:,} nodes; the limit is {MOST_NODES:,}.")


def from_matrix(file: Location, matrix: Any, first_id: int, *, weighted: bool) -> WholeGraph:
    """The graph of an adjacency matrix, dense or sparse. Its ids count from `first_id`."""
    from scipy.sparse import coo_array

    if matrix.dtype.kind not in "biuf":
        raise InputError(f"{file} holds {matrix.dtype} values. Weights must be real numbers.")
    entries = coo_array(matrix)
    ids = pa.array(np.arange(first_id, first_id + entries.shape[0])).cast(pa.string())
    return WholeGraph(
        file,
        nodes=pa.table([ids, pa.nulls(len(ids), pa.string())], schema=RAW_NODES),
        sources=pa.array(entries.row + first_id),
        targets=pa.array(entries.col + first_id),
        values=pa.array(entries.data) if weighted else None,
        unit="entry",
    )
