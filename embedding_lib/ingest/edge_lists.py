"""Edge lists and node files to raw nodes and edges, read in parallel."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa

from embedding_lib.backends.protocol import Backend
from embedding_lib.ingest.tabular.blocks import Block
from embedding_lib.ingest.tabular.columns import ID_NAMES, Column, edge_columns
from embedding_lib.ingest.tabular.reader import Piece, plan_pieces, read_table
from embedding_lib.messages.errors import InputError
from embedding_lib.settings.sections import InputSettings, NodeSettings
from embedding_lib.store.locations import File, Location
from embedding_lib.store.manifests import Counts
from embedding_lib.store.tables import RAW_EDGES, RAW_NODES, write_parquet

TITLE_NAMES = ("title", "name", "label", "description")


def node_columns(settings: NodeSettings) -> tuple[Column, ...]:
    return (
        Column("id", (*ID_NAMES, "name"), True, "nodes.id", settings.id),
        Column("title", TITLE_NAMES, False, "nodes.title", settings.title),
    )


def edge_batch(block: Block) -> pa.RecordBatch:
    """Checked edges. A cost c becomes the weight 1/c, so that walks prefer cheap edges."""
    weights = block.weights("weight") if "weight" in block.columns else None
    if "cost" in block.columns:
        with np.errstate(divide="ignore", over="ignore"):
            weights = 1 / block.weights("cost")
        if len(free := np.flatnonzero(np.isinf(weights))):
            block.fail(free[0], "the cost is 0. A weight is 1/cost, so costs must be above 0.")
    weight = pa.nulls(len(block), pa.float64()) if weights is None else weights
    return pa.record_batch([block.ids("source"), block.ids("target"), weight], schema=RAW_EDGES)


def plan_edge_list(files: list[File], settings: InputSettings) -> list[Piece]:
    return plan_pieces(files, edge_columns(settings), settings)


def ingest_edge_list(backend: Backend, files: list[File], settings: InputSettings, folder: Location) -> Counts:
    return ingest_pieces(backend, plan_edge_list(files, settings), _write_piece, folder)


def ingest_pieces(backend: Backend, pieces: list[Piece], write_piece: Callable[..., int], folder: Location) -> Counts:
    """A task for each piece calls `write_piece((number, piece), folder)`, which returns its number of edges."""
    if not pieces:
        return {"edges": 0}
    write = partial(write_piece, folder=folder)
    try:
        written = backend.run_tasks("reading edges", write, list(enumerate(pieces)))
    except InputError:
        # A piece of text knows neither its first line's number nor whether it starts inside a quoted cell.
        if not any(piece.layout and piece.span for piece in pieces):
            raise
        for table in ("edges", "nodes"):
            (folder / table).remove()
        wholes = {piece.source: replace(piece, span=None) for piece in pieces}
        written = backend.run_tasks("reading edges", write, list(enumerate(wholes.values())))
    return {"edges": sum(written)}


def ingest_nodes(url: str, settings: NodeSettings, folder: Location) -> int:
    blocks = read_table(url, node_columns(settings), settings, "nodes.")
    batches = (pa.record_batch([block.ids("id"), block.optional("title")], schema=RAW_NODES) for block in blocks)
    return write_parquet(folder / "nodes" / "listed.parquet", RAW_NODES, batches)


def write_edges(blocks: Iterator[Block], number: int, folder: Location) -> int:
    target = folder / "edges" / f"part-{number:05}.parquet"
    return write_parquet(target, RAW_EDGES, map(edge_batch, blocks), write_statistics=False)


def _write_piece(work: tuple[int, Piece], folder: Location) -> int:
    number, piece = work
    return write_edges(piece.blocks(), number, folder)
