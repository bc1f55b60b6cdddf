"""Formats with a line for each node: an adjacency list, Cytoscape's SIF, and a matrix with named rows and columns."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from embedding_lib.ingest.blocks import Block, RowError, decimal_mark
from embedding_lib.ingest.edge_lists import Part, ingest_pieces
from embedding_lib.ingest.formats.format import Format, Reading, with_suffix
from embedding_lib.ingest.tabular.cells import SPACES, read_lines, split_ragged
from embedding_lib.ingest.tabular.pieces import Piece
from embedding_lib.ingest.tabular.reader import cut
from embedding_lib.ingest.tabular.sample import find_dialect
from embedding_lib.ingest.text_files import open_text
from embedding_lib.messages.errors import InputError
from embedding_lib.settings.sections import InputSettings
from embedding_lib.store.locations import Location
from embedding_lib.store.manifests import Counts
from embedding_lib.store.tables import RAW_NODES, write_parquet

_TEXT_SETTINGS = ("delimiter", "skip", "comments", "quotes", "encoding", "ids", "nodes")


def _whole(source: Location, settings: InputSettings) -> Piece:
    dialect = find_dialect(source, settings)
    skip = settings.skip + bool(settings.header)
    return Piece(source, dialect, None, 0, {}, settings.encoding, skip, checks_comments=settings.comments is None)


def _whole_sif(source: Location, settings: InputSettings) -> Piece:
    """Cytoscape divides by tabs if the file has one, and else by spaces."""
    with open_text(source, settings.encoding) as text:
        delimiter = "\t" if "\t" in read_lines(source.url, text, 1 << 20) else SPACES
    return _whole(source, settings.model_copy(update={"delimiter": settings.delimiter or delimiter}))


def _read_lists(reading: Reading, whole: Callable[[Location, InputSettings], Piece], first: int) -> Counts:
    settings = reading.settings.input
    pieces = [piece for file in reading.files for piece in cut(whole(file.location, settings), file.size)]
    write = partial(_write_lists, first=first)
    return ingest_pieces(reading.backend, pieces, write, Part(reading.folder, 0, settings.ids))


def _write_lists(piece: Piece, part: Part, first: int) -> None:
    """A line's neighbours start at its cell `first`. A node may have none."""
    loners = []

    def blocks() -> Iterator[Block]:
        assert piece.dialect is not None
        for records in piece.records(part.tally):
            rows = split_ragged(records.texts, piece.dialect)
            owning = Block(piece.source.url, {"node": pc.list_element(rows, 0)}, records.lines)
            if first > 1:
                relations = pc.binary_join(pc.list_slice(rows, 1, first), "")
                targets = pc.binary_join(pc.list_slice(rows, first), "")
                if len(short := np.flatnonzero(pc.and_(pc.not_equal(relations, ""), pc.equal(targets, "")))):
                    owning.fail(short[0], "a node and a relation, but no target.")
            nodes = owning.ids("node")
            neighbours = pc.list_slice(rows, first)
            filled = pc.not_equal(neighbours.flatten(), "")
            owners = pc.list_parent_indices(neighbours).filter(filled).to_numpy()
            loners.append(nodes.filter(np.bincount(owners, minlength=len(nodes)) == 0))
            columns = {"source": nodes.take(owners), "target": neighbours.flatten().filter(filled)}
            yield Block(piece.source.url, columns, records.lines[owners])

    part.write_edges(blocks())
    _write_nodes(part, loners)


def _write_nodes(part: Part, columns: list[pa.Array]) -> None:
    untitled = (pa.record_batch([ids, pa.nulls(len(ids), pa.string())], schema=RAW_NODES) for ids in columns)
    write_parquet(part.file("nodes"), RAW_NODES, (part.respelled(batch, ("id",)) for batch in untitled))


def _read_matrix(reading: Reading) -> Counts:
    settings = reading.settings.input
    write = partial(_write_matrix, decimal=settings.decimal)
    pieces = [_whole(reading.only_file(), settings)]
    return ingest_pieces(reading.backend, pieces, write, Part(reading.folder, 0, settings.ids))


def _write_matrix(piece: Piece, part: Part, decimal: str | None) -> None:
    """The first row names the columns, and each later row starts with its own name. 0 or an empty cell is no edge."""
    names: list[pa.Array] = []

    def blocks() -> Iterator[Block]:
        assert piece.dialect is not None
        for records in piece.records(part.tally):
            for line, row in zip(records.lines.tolist(), split_ragged(records.texts, piece.dialect), strict=True):
                if not names:
                    names.append(row.values)
                    continue
                if len(row) - len(names[0]) not in (0, 1):  # the first row may have a corner cell
                    raise RowError(piece.source.url, line, f"{len(row)} cells, but the first row has {len(names[0])}.")
                is_first = len(names) == 1
                names[1:] = [names[0][1 - len(row) :]]
                if is_first and len(names[1].unique()) < len(names[1]):
                    problem = "the first row repeats a value, so it does not name the nodes. Add a row and a column"
                    raise InputError(f"{piece.source}: {problem} of names, or save the matrix as .npz or .mtx.")
                filled = pc.invert(pc.match_substring_regex(row.values[1:], "^(0([.,]0*)?)?$"))
                weights = row.values[1:].filter(filled)
                sources = pa.repeat(row[0], len(weights))
                columns = {"source": sources, "target": names[1].filter(filled), "weight": weights}
                mark = decimal or decimal_mark(weights.to_pylist(), piece.dialect.delimiter)
                yield Block(piece.source.url, columns, np.full(len(weights), line), decimal=mark)

    part.write_edges(blocks())
    _write_nodes(part, names[1:])


ADJACENCY_LIST = Format(
    "adjlist",
    with_suffix("adjlist", "adj"),
    partial(_read_lists, whole=_whole, first=1),
    settings=(*_TEXT_SETTINGS, "header"),
    is_read_by_tasks=lambda _: True,
)
SIF = Format(
    "sif",
    with_suffix("sif"),
    partial(_read_lists, whole=_whole_sif, first=2),
    settings=_TEXT_SETTINGS,
    is_read_by_tasks=lambda _: True,
)
MATRIX = Format(
    "matrix", lambda _: False, _read_matrix, settings=(*_TEXT_SETTINGS, "decimal"), is_read_by_tasks=lambda _: True
)
