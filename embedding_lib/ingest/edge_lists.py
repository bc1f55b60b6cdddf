"""Edge lists, adjacency lists and node files to raw nodes and edges, read in parallel."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import SparkSession

from embedding_lib.backends.spark.frames import run_tasks
from embedding_lib.ingest.tabular.blocks import Block
from embedding_lib.ingest.tabular.columns import ID_NAMES, Column, edge_columns
from embedding_lib.ingest.tabular.layout import Layout, sniff_dialect
from embedding_lib.ingest.tabular.reader import Piece, byte_spans, plan_pieces, read_table, text_rows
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


def plan_adjacency_list(files: list[File], settings: InputSettings) -> list[Piece]:
    pieces = []
    for file in files:
        dialect = sniff_dialect(file.location, settings)
        skip = int(bool(settings.header))
        layout = Layout(
            dialect, settings.encoding, None, skip, 0, {}, None, first_line=1 if settings.comments is None else None
        )
        pieces += [Piece(file.location, layout, {}, (), span) for span in byte_spans(file, settings.encoding)]
    return pieces


def ingest_pieces(spark: SparkSession, pieces: list[Piece], folder: Location, *, adjacency: bool = False) -> Counts:
    write = partial(_write_adjacency if adjacency else _write_edges, folder=folder)
    try:
        written = run_tasks(spark, "reading edges", write, list(enumerate(pieces)))
    except InputError:
        # A piece of text knows neither its first line's number nor whether it starts inside a quoted cell.
        if not any(piece.layout and piece.span for piece in pieces):
            raise
        for table in ("edges", "nodes"):
            (folder / table).remove()
        wholes = {piece.source: replace(piece, span=None) for piece in pieces}
        written = run_tasks(spark, "reading edges", write, list(enumerate(wholes.values())))
    return {"edges": sum(written)}


def ingest_nodes(url: str, settings: NodeSettings, folder: Location) -> int:
    blocks = read_table(url, node_columns(settings), settings, "nodes.")
    batches = (pa.record_batch([block.ids("id"), block.optional("title")], schema=RAW_NODES) for block in blocks)
    return write_parquet(folder / "nodes" / "listed.parquet", RAW_NODES, batches)


def _write_blocks(blocks: Iterator[Block], target: Location) -> int:
    return write_parquet(target, RAW_EDGES, map(edge_batch, blocks), write_statistics=False)


def _write_edges(work: tuple[int, Piece], folder: Location) -> int:
    number, piece = work
    return _write_blocks(piece.blocks(), folder / "edges" / f"part-{number:05}.parquet")


def _write_adjacency(work: tuple[int, Piece], folder: Location) -> int:
    """Each line is a node, then its neighbours. A node may have none."""
    number, piece = work
    layout, loners = piece.layout, []
    assert layout is not None

    def blocks() -> Iterator[Block]:
        for rows in text_rows(piece, layout):
            nodes = Block(piece.source.url, {"node": pc.list_element(rows.cells, 0)}, rows.lines).ids("node")
            neighbours = pc.list_slice(rows.cells, 1)
            filled = pc.not_equal(neighbours.flatten(), "")
            owners = pc.list_parent_indices(neighbours).filter(filled).to_numpy()
            loners.append(nodes.filter(np.bincount(owners, minlength=len(nodes)) == 0))
            columns = {"source": nodes.take(owners), "target": neighbours.flatten().filter(filled)}
            yield Block(piece.source.url, columns, rows.lines[owners])

    written = _write_blocks(blocks(), folder / "edges" / f"part-{number:05}.parquet")
    untitled = (pa.record_batch([ids, pa.nulls(len(ids), pa.string())], schema=RAW_NODES) for ids in loners)
    write_parquet(folder / "nodes" / f"part-{number:05}.parquet", RAW_NODES, untitled)
    return written
