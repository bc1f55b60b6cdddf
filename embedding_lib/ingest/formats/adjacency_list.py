"""An adjacency list: each line is a node, then its neighbours. A node may have none."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from embedding_lib.ingest.edge_lists import ingest_pieces, write_edges
from embedding_lib.ingest.formats.format import Format, Reading, with_suffix
from embedding_lib.ingest.tabular.blocks import Block
from embedding_lib.ingest.tabular.layout import Layout, sniff_dialect
from embedding_lib.ingest.tabular.reader import Piece, byte_spans, text_rows
from embedding_lib.settings.sections import InputSettings
from embedding_lib.store.locations import File, Location
from embedding_lib.store.manifests import Counts
from embedding_lib.store.tables import RAW_NODES, write_parquet


def _read(reading: Reading) -> Counts:
    pieces = [piece for file in reading.files for piece in _plan(file, reading.settings.input)]
    return ingest_pieces(reading.backend, pieces, _write_piece, reading.folder)


def _plan(file: File, settings: InputSettings) -> list[Piece]:
    layout = Layout(
        sniff_dialect(file.location, settings),
        settings.encoding,
        header=None,
        skip=1 if settings.header else 0,
        width=0,
        positions={},
        decimal=None,
        first_line=1 if settings.comments is None else None,
    )
    return [Piece(file.location, layout, {}, (), span) for span in byte_spans(file, settings.encoding)]


def _write_piece(work: tuple[int, Piece], folder: Location) -> int:
    number, piece = work
    layout = piece.layout
    assert layout is not None
    loners = []

    def blocks() -> Iterator[Block]:
        for rows in text_rows(piece, layout):
            nodes = Block(piece.source.url, {"node": pc.list_element(rows.cells, 0)}, rows.lines).ids("node")
            neighbours = pc.list_slice(rows.cells, 1)
            filled = pc.not_equal(neighbours.flatten(), "")
            owners = pc.list_parent_indices(neighbours).filter(filled).to_numpy()
            loners.append(nodes.filter(np.bincount(owners, minlength=len(nodes)) == 0))
            columns = {"source": nodes.take(owners), "target": neighbours.flatten().filter(filled)}
            yield Block(piece.source.url, columns, rows.lines[owners])

    written = write_edges(blocks(), number, folder)
    untitled = (pa.record_batch([ids, pa.nulls(len(ids), pa.string())], schema=RAW_NODES) for ids in loners)
    write_parquet(folder / "nodes" / f"part-{number:05}.parquet", RAW_NODES, untitled)
    return written


FORMAT = Format(
    "adjlist",
    with_suffix("adjlist", "adj"),
    _read,
    settings=("delimiter", "header", "comments", "quotes", "encoding", "nodes"),
    is_read_by_tasks=lambda _: True,
)
