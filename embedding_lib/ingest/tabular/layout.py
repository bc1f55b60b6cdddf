"""Working out how one file of a table is laid out."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from embedding_lib.ingest.blocks import decimal_mark
from embedding_lib.ingest.tabular.cells import SPACES, split_ragged
from embedding_lib.ingest.tabular.columns import AmbiguityError, TableSpec, find_columns, named
from embedding_lib.ingest.tabular.header import find_header, is_number, usual_width
from embedding_lib.ingest.tabular.pieces import Piece
from embedding_lib.ingest.tabular.sample import find_dialect, read_sample
from embedding_lib.ingest.text_files import first_bytes, undamaged
from embedding_lib.messages.errors import InputError, SettingsError
from embedding_lib.settings.sections import TableSettings
from embedding_lib.store.locations import Location
from embedding_lib.store.tables import open_parquet


class Layout(NamedTuple):
    """A whole file, with its first rows of data and the comments above them."""

    whole: Piece
    rows: list[list[str]]
    comments: list[str]
    first_line: int = 1  # that is neither blank nor a comment


def find_layout(source: Location, spec: TableSpec, most: int, recurs: Callable[[Sequence[str]], bool]) -> Layout | None:
    """From its first `most` rows. None for a file without a row."""
    if source.name.lower().endswith((".xlsx", ".xls", ".ods")):
        raise InputError(f"{source} is a spreadsheet. Save it as CSV.")
    if is_parquet(source):
        return _parquet_layout(source, spec, most)
    settings = spec.settings
    sample = read_sample(source, settings, most)
    if not (rows := sample.rows):
        return None
    lone_column_is_enough = sum(column.required for column in spec.columns) <= 1
    is_spaced = sample.dialect.delimiter == SPACES and not settings.delimiter and max(map(len, rows)) > 1
    if lone_column_is_enough and is_spaced:
        if not all(any(named(column, [cell]) for column in spec.columns) for cell in rows[0]):
            problem = f"{source}: cannot tell whether its spaces divide columns."
            raise AmbiguityError(problem, {"delimiter": "\t"}, {"delimiter": SPACES})
        if len(rows[0]) == 1:
            return find_layout(source, spec.choosing({"delimiter": "\t", "header": True}), most, recurs)
    header, first = find_header(sample, spec, recurs)
    skip = sample.lines[first - 1] + sample.texts[first - 1].count("\n") - 1 if first else settings.skip
    if header and not first:
        skip = sample.lines[0] - 1
    rows = rows[first:]
    if header and _is_matrix(header, rows) and all(column.choice is None for column in spec.columns):
        problem = "its rows and columns have the same names, as in an adjacency matrix"
        raise InputError(f"{source}: {problem}. Set input.format=matrix, or name the columns to read.")
    width = len(header) if header else usual_width(rows)
    if lone_column_is_enough and not header:
        width = max(width, min(len(spec.columns), 2))
    is_konect = any(comment.split()[:2] in (["%", "sym"], ["%", "asym"], ["%", "bip"]) for comment in sample.comments)
    ends_with_time = width == 4 and not header and (is_konect or sample.dialect.delimiter == "::")
    data = [row for row in rows if row != header]
    is_tagged = bool(header) and _ends_with_tag(data, width)
    positions = find_columns(source.url, spec.columns, header, width - ends_with_time, is_tagged)
    ids = {cell for row in data for at in list(positions.values())[:2] for cell in row[at : at + 1]}
    numbers = [
        row[at]
        for role in ("weight", "cost", "value")
        for row in data
        if (at := positions.get(role, len(row))) < len(row)
    ]
    is_from_r = sample.texts[0].startswith('"') and not any('"NA"' in text for text in sample.texts)
    whole = Piece(
        source,
        sample.dialect,
        tuple(header) if header else None,
        width,
        positions,
        settings.encoding,
        skip,
        decimal=getattr(settings, "decimal", None) or decimal_mark(numbers, sample.dialect.delimiter),
        checks_comments=settings.comments is None,
        drops_header=ids.isdisjoint(header or ()),
        missing="NA" if is_from_r else "",
        wide_rows=spec.wide_rows,
    )
    return Layout(whole, data, sample.comments, sample.lines[0])


def _ends_with_tag(rows: list[list[str]], width: int) -> bool:
    """Whether one word ends every row, after two columns that share many of their ids."""
    if width < 3 or len(rows) < 3 or any(len(row) != width for row in rows):
        return False
    ones, others, tags = ({row[at] for row in rows} for at in (-3, -2, -1))
    return len(tags) == 1 and not is_number(rows[0][-1]) and 2 * len(ones & others) > len(ones | others)


def _is_matrix(header: list[str], rows: list[list[str]]) -> bool:
    has_same_names = len(rows) > 2 and [row[0] for row in rows] == header[1 : len(rows) + 1]
    return has_same_names and all(is_number(cell) for cell in rows[0][1:] if cell)


def is_parquet(source: Location) -> bool:
    """By its name, or by its magic bytes and the binary page header that follows them."""
    return source.name.lower().endswith((".parquet", ".parq", ".pq")) or first_bytes(source, 5) == b"PAR1\x15"


def shares_an_id(source: Location, settings: TableSettings, cells: Sequence[str]) -> bool:
    """Whether a row that does not start with these cells has one of them in its first two columns."""
    dialect = find_dialect(source, settings)
    for records in Piece(source, dialect, None, 0, {}, settings.encoding, settings.skip).records(Counter()):
        starts = pc.list_slice(split_ragged(records.texts, dialect), 0, 2)
        others = starts.filter(pc.not_equal(pc.binary_join(starts, "\0"), "\0".join(cells)))
        if pc.any(pc.is_in(others.flatten(), pa.array(cells))).as_py():
            return True
    return False


def _parquet_layout(source: Location, spec: TableSpec, most: int) -> Layout:
    for name in ("delimiter", "skip", "quotes", "encoding"):
        if getattr(spec.settings, name) != TableSettings.model_fields[name].default:
            raise SettingsError(f"input.{name} does not apply to {source}, which is Parquet. Leave it out.")
    with undamaged(source):
        try:
            with open_parquet(source) as parquet:
                header = [name for name in parquet.schema_arrow.names if not name.startswith("__index_level_")]
                batch = next(parquet.iter_batches(most, range(min(1, parquet.num_row_groups)), header), None)
        except pa.ArrowInvalid:
            raise InputError(f"{source} is truncated or is not Parquet.") from None
    positions = find_columns(source.url, spec.columns, header, len(header))
    rows = [["" if cell is None else str(cell) for cell in row.values()] for row in batch.to_pylist()] if batch else []
    return Layout(Piece(source, None, tuple(header), len(header), positions), rows, [])
