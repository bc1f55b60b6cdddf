"""Edge lists, adjacency lists and node files to raw nodes and edges, read in parallel."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import SparkSession

from embedding_lib.ingest.tabular.blocks import Block
from embedding_lib.ingest.tabular.columns import ID_NAMES, Column
from embedding_lib.ingest.tabular.layout import Layout, sniff_dialect
from embedding_lib.ingest.tabular.reader import Piece, byte_spans, plan_pieces, read_table
from embedding_lib.ingest.tabular.records import open_text, read_rows
from embedding_lib.runtime.errors import InputError
from embedding_lib.runtime.frames import run_tasks
from embedding_lib.runtime.manifests import Counts
from embedding_lib.runtime.settings import InputSettings, TextSettings
from embedding_lib.runtime.storage import File, Location
from embedding_lib.runtime.tables import RAW_EDGES, RAW_NODES, write_parquet

TITLE_NAMES = ("title", "name", "label", "description")

_SOURCE_NAMES = ("src", "source", "from", "citing", "origin", "sender", "head", "start", "node1", "nodea", "id1", "u")
_TARGET_NAMES = (
    *("dst", "target", "to", "cited", "destination", "dest", "tgt", "receiver", "recipient", "tail", "end"),
    *("node2", "nodeb", "id2", "v"),
)
_WEIGHT_NAMES = ("weight", "weights", "edgeweight", "wt", "w")


class _Written(NamedTuple):
    edges: int
    comment_marks: set[str]  # that started a skipped line
    id_marks: set[str]  # that started an id


def edge_columns(settings: InputSettings) -> tuple[Column, ...]:
    if settings.cost is None:
        last = Column("weight", _WEIGHT_NAMES, False, "input.weight", settings.weight)
    else:
        last = Column("cost", (), True, "input.cost", settings.cost)
    source = Column("source", _SOURCE_NAMES, True, "input.source", settings.source)
    return source, Column("target", _TARGET_NAMES, True, "input.target", settings.target), last


def node_columns(settings: InputSettings) -> tuple[Column, ...]:
    return (
        Column("id", (*ID_NAMES, "name"), True, "input.node_id", settings.node_id),
        Column("title", TITLE_NAMES, False, "input.node_title", settings.node_title),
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
        layout = Layout(dialect, settings.encoding, None, skip, 0, {}, None, marks_assumed=settings.comments is None)
        pieces += [Piece(file.location, layout, {}, (), span) for span in byte_spans(file, settings.encoding)]
    return pieces


def ingest_pieces(spark: SparkSession, pieces: list[Piece], folder: Location, *, adjacency: bool = False) -> Counts:
    write = partial(_write_adjacency if adjacency else _write_edges, folder=folder)
    try:
        written = _write_all(spark, write, pieces)
    except InputError:
        # A piece of text knows neither its first line's number nor whether it starts inside a quoted cell.
        if not any(piece.layout and piece.span for piece in pieces):
            raise
        for table in ("edges", "nodes"):
            (folder / table).remove()
        written = _write_all(spark, write, list({piece.source: replace(piece, span=None) for piece in pieces}.values()))
    skipped = set().union(*(part.comment_marks for part in written))
    if doubtful := sorted(skipped & set().union(*(part.id_marks for part in written))):
        raise InputError(
            f'{pieces[0].source}: some ids start with "{doubtful[0]}", and so do lines that look like comments. '
            f'Set input.comments="" to read those lines as data, or input.comments="{doubtful[0]}" to skip them.'
        )
    return {"edges": sum(part.edges for part in written)}


def ingest_nodes(url: str, settings: InputSettings, folder: Location) -> int:
    """A node file has a layout of its own, so of the edge file's settings only the encoding and comments apply."""
    text = TextSettings(encoding=settings.encoding, comments=settings.comments)
    blocks = read_table(url, node_columns(settings), text)
    batches = (pa.record_batch([block.ids("id"), block.optional("title")], schema=RAW_NODES) for block in blocks)
    return write_parquet(folder / "nodes" / "listed.parquet", RAW_NODES, batches)


def _write_all(
    spark: SparkSession, write: Callable[[tuple[int, Piece]], _Written], pieces: list[Piece]
) -> list[_Written]:
    return run_tasks(spark, "reading edges", write, list(enumerate(pieces)))


def _write_blocks(blocks: Iterator[Block], target: Location) -> _Written:
    comment_marks: set[str] = set()
    id_marks: set[str] = set()

    def batches() -> Iterator[pa.RecordBatch]:
        for block in blocks:
            batch = edge_batch(block)
            comment_marks.update(block.comment_marks)
            id_marks.update(mark for mark in "#%" if pc.any(pc.starts_with(batch["dst"], mark)).as_py())
            yield batch

    return _Written(write_parquet(target, RAW_EDGES, batches(), write_statistics=False), comment_marks, id_marks)


def _write_edges(work: tuple[int, Piece], folder: Location) -> _Written:
    number, piece = work
    return _write_blocks(piece.blocks(), folder / "edges" / f"part-{number:05}.parquet")


def _write_adjacency(work: tuple[int, Piece], folder: Location) -> _Written:
    """Each line is a node, then its neighbours. A node may have none."""
    number, piece = work
    layout, loners = piece.layout, []
    assert layout is not None

    def blocks() -> Iterator[Block]:
        with open_text(piece.source, layout.encoding, piece.span) as text:
            skip = 0 if piece.span and piece.span[0] else layout.skip
            for rows in read_rows(piece.source.url, text, layout.dialect, skip):
                nodes = Block(piece.source.url, {"node": pc.list_element(rows.cells, 0)}, rows.lines).ids("node")
                neighbours = pc.list_slice(rows.cells, 1)
                filled = pc.not_equal(neighbours.flatten(), "")
                owners = pc.list_parent_indices(neighbours).filter(filled).to_numpy()
                loners.append(nodes.filter(np.bincount(owners, minlength=len(nodes)) == 0))
                columns = {"source": nodes.take(owners), "target": neighbours.flatten().filter(filled)}
                marks = rows.comment_marks if layout.marks_assumed else frozenset()
                yield Block(piece.source.url, columns, rows.lines[owners], comment_marks=marks)

    written = _write_blocks(blocks(), folder / "edges" / f"part-{number:05}.parquet")
    untitled = (pa.record_batch([ids, pa.nulls(len(ids), pa.string())], schema=RAW_NODES) for ids in loners)
    write_parquet(folder / "nodes" / f"part-{number:05}.parquet", RAW_NODES, untitled)
    return written
