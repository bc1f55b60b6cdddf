"""Delimited text to cells, a few megabytes at a time. Arrow's CSV reader splits them."""

import csv
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import IO, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pyarrow.csv import ConvertOptions, ParseOptions, ReadOptions, read_csv

from embedding_lib.ingest.blocks import SPREADSHEET_ERROR, RowError
from embedding_lib.messages.errors import InputError

LONGEST_LINE = 1 << 26  # characters; an adjacency list with a million neighbours on a line needs a tenth of it
SPACES = " "  # as a delimiter: any run of spaces and tabs


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    comments: str
    quotes: bool
    attributes: bool = False  # each row ends with a Python dict, as NetworkX writes it


class Records(NamedTuple):
    """The text of each row that is neither blank nor a comment, and the line that it starts on."""

    texts: pa.StringArray
    lines: NDArray[np.int64]
    comments: list[tuple[int, str]]
    last_line: int


class OpenQuoteError(RowError):
    """The text ends inside a quoted cell. A piece of a file may have been cut there."""


def read_records(where: str, text: IO[str], dialect: Dialect, skip: int = 0, size: int = 1 << 22) -> Iterator[Records]:
    """The rows after the first `skip` lines, about `size` characters at a time."""
    line = sum(bool(text.readline()) for _ in range(skip))
    while block := read_lines(where, text, size, line):
        while True:
            try:
                records = _records(where, block.encode(), dialect, line)
                break
            except OpenQuoteError as error:
                if len(block) > LONGEST_LINE:
                    raise RowError(*error.args) from None
                if not (more := read_lines(where, text, len(block), line + block.count("\n"))):
                    raise
                block += more
        line = records.last_line
        yield records


def read_lines(where: str, text: IO[str], size: int, lines_before: int = 0) -> str:
    """About `size` characters, up to the end of a line."""
    block = text.read(size)
    if block and not block.endswith("\n"):
        if len(rest := text.readline(LONGEST_LINE)) == LONGEST_LINE:
            line = lines_before + block.count("\n") + 1
            raise RowError(where, line, f"longer than the limit of {LONGEST_LINE:,} characters.")
        block += rest.removesuffix("\n") + "\n"
    if "\0" in block:
        raise InputError(f"{where} is not UTF-8 text: it holds NUL bytes. Save it as UTF-8, or set input.encoding.")
    return block.removeprefix("\ufeff").replace("\n\ufeff", "\n")  # left where files were joined end to end


def _records(where: str, block: bytes, dialect: Dialect, lines_before: int) -> Records:
    characters = np.frombuffer(block, np.uint8)
    bounds = np.append(0, np.flatnonzero(characters == ord("\n")) + 1)
    lines = np.arange(len(bounds)) + lines_before + 1
    delimiter = "".join(f"\\x{ord(mark):02x}" if mark.isascii() else mark for mark in dialect.delimiter)
    comment = f" *[{re.escape(dialect.comments)}]" if dialect.comments else r"\b\B"
    if dialect.quotes and b'"' in block:
        starts_row = _row_starts(where, block, bounds, lines, r" \t" if delimiter == r"\x20" else delimiter, comment)
        bounds, lines = bounds[starts_row], lines[starts_row]
    records = Records(_slices(block, bounds), lines[:-1], [], int(lines[-1]) - 1)
    if np.isin(characters[bounds[:-1]], list(f' \t\n"{dialect.delimiter}{dialect.comments}'.encode())).any():
        texts = records.texts
        is_comment = _match(texts, comment)
        is_comment[is_comment] = ~_match(texts.filter(is_comment), SPREADSHEET_ERROR)
        is_row = ~is_comment & ~_match(texts, rf'(\s*("")?\s*{delimiter})*\s*("")?\s*$')
        comments = list(zip(records.lines[is_comment].tolist(), texts.filter(is_comment).to_pylist(), strict=True))
        records = Records(texts.filter(is_row), records.lines[is_row], comments, records.last_line)
    if dialect.attributes:  # an edge without a weight weighs 1, as it does in NetworkX
        texts = pc.replace_substring_regex(records.texts, r"\{.*'weight': (?:np\.\w+\()?([^,})]+).*\} *\n", "\\1\n")
        records = records._replace(texts=pc.replace_substring_regex(texts, r"\{('.*)?\} *\n", "1\n"))
    return records


def _row_starts(
    where: str, block: bytes, bounds: NDArray[np.int64], lines: NDArray[np.int64], marks: str, comment: str
) -> NDArray[np.bool_]:
    """False for each line that goes on with a quoted cell. Arrow alone would accept a quote that is never closed."""
    opened = r'"[^"]*(?:""[^"]*)*'
    pad = "" if marks.startswith(" ") else " *"
    cell = rf'{pad}(?:{opened}"{pad}|[^" {marks}\n][^{marks}\n]*)?'
    earlier_cells = rf"(?:{cell}[{marks}])*"
    row = rf"{earlier_cells}{cell}\n"
    starts_row = np.ones(len(bounds), np.bool_)
    for at in np.flatnonzero(~_match(_slices(block, bounds), rf"(?:{comment}|{row}$)")):
        if not starts_row[at]:
            continue
        if not (found := re.compile(row.encode()).match(block, bounds[at])):
            is_open = re.compile(rf"{earlier_cells}{pad}{opened}\Z".encode()).match(block, bounds[at])
            problem = "a quoted cell does not end with a quote. If quotes are part of the text, set input.quotes=false."
            raise (OpenQuoteError if is_open else RowError)(where, int(lines[at]), problem)
        starts_row[at + 1 : np.searchsorted(bounds, found.end())] = False
    return starts_row


def _slices(block: bytes, bounds: NDArray[np.int64]) -> pa.StringArray:
    return pa.StringArray.from_buffers(len(bounds) - 1, pa.py_buffer(bounds.astype(np.int32)), pa.py_buffer(block))


def _match(texts: pa.StringArray, start: str) -> NDArray[np.bool_]:
    return np.array(pc.match_substring_regex(texts, f"^{start}"))


def split_even(texts: pa.StringArray, dialect: Dialect, width: int) -> list[pa.StringArray] | None:
    """The columns, if this is plain CSV with `width` cells in every row."""
    content = texts.buffers()[2][: np.frombuffer(texts.buffers()[1], np.int32)[len(texts)]].to_pybytes()
    spaced = dialect.delimiter == SPACES
    is_irregular = b"\t" in content if spaced else dialect.quotes and b'"' in content and b' "' in content
    if is_irregular or len(dialect.delimiter.encode()) > 1:
        return None
    names = [str(at) for at in range(width)]
    with suppress(pa.ArrowInvalid):
        table = read_csv(
            pa.BufferReader(content),
            ReadOptions(column_names=names, use_threads=False, block_size=len(content) + 1),
            ParseOptions(delimiter=dialect.delimiter, quote_char=dialect.quotes and '"', newlines_in_values=True),
            ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
        )
        if not (spaced and any(pc.min(pc.binary_length(column)).as_py() == 0 for column in table.columns)):
            return [column.combine_chunks() for column in table.columns]
    return None


def split_ragged(texts: pa.StringArray, dialect: Dialect) -> pa.ListArray:
    """Each row's trimmed cells, however many they are."""
    spaced = dialect.delimiter == SPACES
    texts = pc.ascii_trim_whitespace(texts) if spaced else texts
    if dialect.quotes and pc.any(pc.match_substring(texts, '"')).as_py():
        csv.field_size_limit(LONGEST_LINE)
        lines = (pc.replace_substring(texts, "\t", " ") if spaced else texts).to_pylist()
        rows = pa.array(csv.reader(lines, delimiter=dialect.delimiter, skipinitialspace=True), pa.list_(pa.string()))
    else:
        rows = pc.ascii_split_whitespace(texts) if spaced else pc.split_pattern(texts, dialect.delimiter)
    return pa.ListArray.from_arrays(rows.offsets, pc.utf8_trim_whitespace(rows.values))


def split_line(line: str, dialect: Dialect) -> list[str]:
    return list(split_ragged(pa.array([line]), dialect)[0].as_py())


def check_sections(where: str, records: Records, dialect: Dialect) -> None:
    """Stop at a lone "#" with a row for each node above it, and edges between those nodes below."""
    marks = [line for line, text in records.comments if text.strip() == "#" and (records.lines[:1] < line).any()]
    if len(marks) != 1:
        return
    rows = pc.list_slice(split_ragged(records.texts, dialect), 0, 2).to_pylist()
    at = np.searchsorted(records.lines, marks[0])
    nodes, ends = {row[0] for row in rows[:at]}, {cell for row in rows[at:] for cell in row}
    links = sum(row[-1] != row[0] and row[-1] in nodes for row in rows[:at])
    if ends and ends <= nodes and 2 * links < at == len(nodes):
        advice = f"Use --set input.skip={marks[0]} to read the edges alone."
        advice += ' If every row is an edge, set input.comments to "#".'
        raise RowError(where, marks[0], f'"#" divides a list of nodes from their edges, as in TGF. {advice}')


def check_comments(where: str, records: Records, dialect: Dialect) -> None:
    """Stop at a skipped line that may be a row whose id starts with the mark, as a hashtag does.

    It may be if that id occurs elsewhere. It may also be if it has the rows' shape and lies among them or names one of
    their ids, unless the ids are numbers or the mark has been put before a known id to switch its row off.
    """
    bare = [(line, text) for line, text in records.comments if text.strip()[1:2].strip()]
    if not bare or not len(records.texts):
        return
    rows = split_ragged(records.texts, dialect)
    known = set(rows.values.unique().to_pylist())
    numbered = pc.all(pc.utf8_is_decimal(pc.list_element(rows, 0))).as_py()
    for line, text in bare:
        first, *others = map(str.strip, text.split(None if dialect.delimiter == SPACES else dialect.delimiter))
        is_among_rows = line > records.lines[0] or not known.isdisjoint(others)
        fits = is_among_rows and len(others) + 1 == len(rows[0]) and not numbered and first[1:] not in known
        if first in known or (fits and first[1:2].isalpha()):
            advice = f'Set input.comments="" to read such lines as data, or to "{first[0]}" to skip them.'
            raise RowError(where, line, f'"{first}" may be an id, or the start of a comment. {advice}')
