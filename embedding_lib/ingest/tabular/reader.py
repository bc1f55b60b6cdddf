"""Reading a table, whole on the driver or in pieces on the executors."""

import re
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import fsspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from embedding_lib.ingest.tabular.blocks import Block
from embedding_lib.ingest.tabular.columns import Column, find_columns, is_known_name, plain_name
from embedding_lib.ingest.tabular.layout import Layout, sniff_layout
from embedding_lib.ingest.tabular.records import SPACES, Rows, check_comments, open_text, read_rows, undamaged
from embedding_lib.messages.errors import InputError
from embedding_lib.messages.progress import log
from embedding_lib.settings.sections import TableSettings
from embedding_lib.store.locations import File, Location
from embedding_lib.store.tables import open_parquet

PIECE_BYTES = 16 << 20

_PARQUET_BATCH = 1 << 18
_NOT_DATA = re.compile(r"(^|/)([._][^/]*(/|$)|(readme|licen[sc]e|changelog|thumbs)(\.\w+)?$)|\.md$", re.IGNORECASE)
_DELIMITER_NAMES = {"\t": "tabs", ",": "commas", ";": "semicolons", SPACES: "spaces"}


@dataclass(frozen=True)
class Piece:
    """Part of a file: a span of bytes of a text file, or of row groups of a Parquet file. None is all of it."""

    source: Location
    layout: Layout | None  # None for Parquet
    names: dict[str, str]  # each role's column, as a person would name it
    shape: tuple[str, ...]  # files of one table agree on this
    span: tuple[int, int] | None = None

    def blocks(self) -> Iterator[Block]:
        return _text_blocks(self, self.layout) if self.layout else _parquet_blocks(self)


def data_files(files: list[File]) -> list[File]:
    """A folder's files without markers, checksums and notes. A file named on its own is always data."""
    if any("_delta_log/" in file.name or file.name.startswith(".hoodie/") for file in files):
        raise InputError("A Delta or Hudi folder also holds deleted rows. Give it as table:NAME, from Spark's catalog.")
    return files if len(files) == 1 else [file for file in files if not _NOT_DATA.search(file.name)]


def plan_pieces(files: list[File], columns: Sequence[Column], settings: TableSettings) -> list[Piece]:
    """Look at each file, check that together they are one table, and cut large ones up."""
    for key in {key for file in files for key in re.findall(r"([^/=]+)=[^/]*/", file.name)}:
        if is_known_name(key, columns):
            raise InputError(
                f'The input is partitioned by "{key}", which its files lack. Give it as a table or a DataFrame.'
            )
    with ThreadPoolExecutor(8) as pool:
        wholes = list(pool.map(lambda file: _whole(file.location, columns, settings), files))
    tables = [(file, whole) for file, whole in zip(files, wholes, strict=True) if whole]
    if not tables:
        return []
    first = tables[0][1]
    for _, other in tables:
        if "" in (*first.shape, *other.shape):  # a part without a header must have its columns in the same places
            agree = bool(first.layout and other.layout and first.layout.positions == other.layout.positions)
        else:
            agree = (other.shape, other.names.keys()) == (first.shape, first.names.keys())
        if not agree:
            raise InputError(f"{first.source} and {other.source} have different columns. Name the files of one table.")
    log.info("%s: %s", first.source.name, _describe(first))
    return [replace(whole, span=span) for file, whole in tables for span in _spans(file, whole)]


def read_blocks(source: Location, columns: Sequence[Column], settings: TableSettings) -> Iterator[Block]:
    """One file, from start to end."""
    if whole := _whole(source, columns, settings):
        yield from whole.blocks()


def read_table(
    url: str, columns: Sequence[Column], settings: TableSettings, prefix: str, files: list[File] | None = None
) -> Iterator[Block]:
    """A file, folder or glob that has rows, read in this process. Its settings' names start with `prefix`.

    `files` are its files, if they have been listed already.
    """
    try:
        yield from _read_table(url, data_files(Location.at(url).files() if files is None else files), columns, settings)
    except InputError as error:
        raise InputError(
            re.sub(rf"input\.(?=({'|'.join(TableSettings.model_fields)})\b)", prefix, str(error))
        ) from None


def _read_table(url: str, files: list[File], columns: Sequence[Column], settings: TableSettings) -> Iterator[Block]:
    if not files:
        raise InputError(f"{url} does not exist, or holds no files.")
    rows = 0
    for whole in {piece.source: replace(piece, span=None) for piece in plan_pieces(files, columns, settings)}.values():
        for block in whole.blocks():
            rows += len(block)
            yield block
    if not rows:
        raise InputError(f"{url} holds no rows.")


def byte_spans(file: File, encoding: str) -> list[tuple[int, int] | None]:
    if file.size <= PIECE_BYTES or fsspec.utils.infer_compression(file.location.name) or encoding != "utf-8-sig":
        return [None]
    return [(start, start + PIECE_BYTES) for start in range(0, file.size, PIECE_BYTES)]


def _spans(file: File, whole: Piece) -> Sequence[tuple[int, int] | None]:
    if whole.layout:
        return byte_spans(file, whole.layout.encoding)
    with open_parquet(file.location) as parquet:
        groups = parquet.num_row_groups
    step = max(1, groups * PIECE_BYTES // file.size)
    return [(start, min(groups, start + step)) for start in range(0, groups, step)]


def _whole(source: Location, columns: Sequence[Column], settings: TableSettings) -> Piece | None:
    if source.name.lower().endswith((".xlsx", ".xls", ".ods")):
        raise InputError(f"{source} is a spreadsheet. Save it as CSV.")
    if source.name.lower().endswith((".parquet", ".parq", ".pq")):
        try:
            with open_parquet(source) as parquet:
                header = [name for name in parquet.schema_arrow.names if not name.startswith("__index_level_")]
        except pa.ArrowInvalid:
            raise InputError(f"{source} is truncated or is not Parquet.") from None
        names = {role: header[at] for role, at in find_columns(source.url, columns, header, len(header)).items()}
        return Piece(source, None, names, tuple(map(plain_name, names.values())))
    if not (layout := sniff_layout(source, columns, settings)):
        return None
    names = {role: layout.header[at] if layout.header else f"column {at + 1}" for role, at in layout.positions.items()}
    return Piece(source, layout, names, tuple(map(plain_name, names.values())) if layout.header else ("",))


def _describe(piece: Piece) -> str:
    taken = ", ".join(f"{role} = {name}" for role, name in piece.names.items())
    if not (layout := piece.layout):
        return taken
    unused = [name for at, name in enumerate(layout.header or ()) if at not in layout.positions.values()]
    delimiter = _DELIMITER_NAMES.get(layout.dialect.delimiter, repr(layout.dialect.delimiter))
    header = f"header on line {layout.skip}" if layout.header else "no header"
    return f"{delimiter}, {header}; {taken}" + (f"; not used: {', '.join(unused)}" if unused else "")


def _parquet_blocks(piece: Piece) -> Iterator[Block]:
    with undamaged(piece.source), open_parquet(piece.source) as parquet:
        groups = range(*(piece.span or (0, parquet.num_row_groups)))
        row = 1 + sum(parquet.metadata.row_group(group).num_rows for group in range(groups.start))
        for batch in parquet.iter_batches(_PARQUET_BATCH, list(groups), list(piece.names.values())):
            columns = {role: batch[name] for role, name in piece.names.items()}
            yield Block(piece.source.url, columns, np.arange(row, row + len(batch)), unit="row")
            row += len(batch)


def text_rows(piece: Piece, layout: Layout) -> Iterator[Rows]:
    at_start = not (piece.span and piece.span[0])
    with open_text(piece.source, layout.encoding, piece.span) as text:
        for rows in read_rows(piece.source.url, text, layout.dialect, layout.skip * at_start):
            if layout.first_line is not None:
                check_comments(piece.source.url, rows, layout.dialect, layout.width, layout.first_line * at_start)
            yield rows


def _text_blocks(piece: Piece, layout: Layout) -> Iterator[Block]:
    for rows in text_rows(piece, layout):
        yield _block(piece.source.url, _with_plain_weights(rows) if layout.attributes else rows, layout)


def _block(where: str, rows: Rows, layout: Layout) -> Block:
    offsets, cells = rows.cells.offsets.to_numpy(), rows.cells.values
    starts, widths = offsets[:-1], np.diff(offsets)
    columns = {role: cells.take(pa.array(starts + at, mask=widths <= at)) for role, at in layout.positions.items()}
    block = Block(where, columns, rows.lines, "line", layout.decimal)
    if layout.width > 1 and len(short := np.flatnonzero(widths == 1)) and "target" in columns:
        block.fail(short[0], f'"{cells[starts[short[0]]].as_py()[:80]}" is one cell, but rows have {layout.width}.')
    if len(long := np.flatnonzero(widths > layout.width)):
        extra = pc.list_slice(rows.cells.take(long), layout.width)
        filled = pc.list_parent_indices(extra).filter(pc.not_equal(extra.flatten(), ""))
        if len(filled):
            row = long[filled[0].as_py()]
            block.fail(
                row, f"{widths[row]} cells, but rows have {layout.width}. Quote a cell that holds the delimiter."
            )
    if not layout.header:
        return block
    # Files joined end to end repeat their header.
    same = [pc.equal(columns[role], layout.header[at]).fill_null(False) for role, at in layout.positions.items()]
    keep = ~np.logical_and.reduce([flags.to_numpy(zero_copy_only=False) for flags in same])
    if keep.all():
        return block
    return replace(
        block, columns={role: cells.filter(keep) for role, cells in columns.items()}, places=rows.lines[keep]
    )


def _with_plain_weights(rows: Rows) -> Rows:
    """NetworkX's `a b {'weight': 2}` as `a b 2`. An edge without that key weighs 1, as it does in NetworkX."""

    def plain(cells: list[str]) -> list[str]:
        weight = re.search(r"'weight': (?:np\.\w+\()?([^,})]+)", " ".join(cells[2:]))
        return [*cells[:2], weight[1] if weight else "1"] if cells[2:] and cells[2].startswith("{") else cells

    return rows._replace(cells=pa.array(map(plain, rows.cells.to_pylist()), rows.cells.type))
