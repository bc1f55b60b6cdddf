"""Delimited text to rows of cells, a few megabytes at a time."""

import csv
import gzip
import io
import lzma
import re
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from typing import IO, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from embedding_lib.messages.errors import InputError
from embedding_lib.store.locations import Location

LONGEST_LINE = 1 << 26  # characters; an adjacency list with a million neighbours on a line needs a tenth of it
SPACES = " "  # as a delimiter: any run of spaces and tabs
SPREADSHEET_ERROR = r"^#(N/A\b|NAME\?|(DIV/0|REF|VALUE|NUM|NULL)!)"  # a failed formula, neither a comment nor an id

_BLOCK_CHARACTERS = 1 << 22
_BYTE_ORDER_MARK = "\ufeff"


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    comments: str
    quotes: bool


class Rows(NamedTuple):
    """Rows that are neither blank nor comments, as lists of trimmed cells, and the line that each starts on."""

    cells: pa.ListArray
    lines: NDArray[np.int64]
    comments: list[tuple[int, str]]  # the skipped comment lines, by number


@contextmanager
def undamaged(source: Location) -> Iterator[None]:
    """Name the file when unpacking or decoding it fails. Those OSErrors, unlike the system's, have no number."""
    try:
        yield
    except (
        OSError,
        EOFError,
        zlib.error,
        lzma.LZMAError,
        tarfile.TarError,
        zipfile.BadZipFile,
        pa.ArrowInvalid,
    ) as error:
        if isinstance(error, OSError) and (error.errno or type(error) not in (OSError, gzip.BadGzipFile)):
            raise
        raise InputError(f"{source} is truncated or damaged ({' '.join(str(error).split())}).") from None


@contextmanager
def open_text(source: Location, encoding: str, span: tuple[int, int] | None = None) -> Iterator[IO[str]]:
    """The file's text or, for a span of bytes, the lines that start inside it."""
    try:
        with undamaged(source), source.open(decompress=True) as stream:
            yield io.TextIOWrapper(_lines_in(stream, *span) if span else stream, encoding)
    except UnicodeError:
        name = encoding.removesuffix("-sig").upper()
        raise InputError(f"{source} is not {name} text. Save it as UTF-8, or set input.encoding.") from None


def _lines_in(stream: IO[bytes], start: int, end: int) -> IO[bytes]:
    if start:
        stream.seek(start - 1)
        stream.readline()
    content = stream.read(max(0, end - stream.tell()))
    return io.BytesIO(content + stream.readline() if content and not content.endswith(b"\n") else content)


def read_lines(where: str, text: IO[str], size: int, first_line: int = 1) -> str:
    """About `size` characters, up to the end of a line."""
    block = text.read(size)
    rest = text.readline(LONGEST_LINE) if block and not block.endswith("\n") else ""
    if len(rest) == LONGEST_LINE:
        line = first_line + block.count("\n")
        raise InputError(f"{where}, line {line}: longer than the limit of {LONGEST_LINE:,} characters.")
    if "\0" in block:
        raise InputError(f"{where} is not UTF-8 text: it holds NUL bytes. Save it as UTF-8, or set input.encoding.")
    return (block + rest).replace(f"\n{_BYTE_ORDER_MARK}", "\n")  # left where files were joined end to end


def read_rows(
    where: str, text: IO[str], dialect: Dialect, skip: int = 0, size: int = _BLOCK_CHARACTERS
) -> Iterator[Rows]:
    """The rows after the first `skip` lines."""
    for _ in range(skip):
        text.readline()
    line = skip + 1
    while block := read_lines(where, text, size, line):
        if dialect.quotes and '"' in block:
            rows, line = _split_quoted(where, block, text, dialect, line)
        else:
            rows, line = _split_plain(block, dialect, line), line + block.count("\n")
        yield _without_blanks(rows)


def _split_plain(block: str, dialect: Dialect, first_line: int) -> Rows:
    lines = pc.split_pattern(pa.array([block.removesuffix("\n")]), "\n").flatten()
    numbers, comments = np.arange(first_line, first_line + len(lines)), []
    if marks := [mark for mark in dialect.comments if mark in block]:
        starts = pc.utf8_slice_codeunits(pc.utf8_ltrim(lines, " "), 0, 1)
        is_comment = pc.and_not(pc.is_in(starts, pa.array(marks)), pc.match_substring_regex(lines, SPREADSHEET_ERROR))
        comments = list(
            zip(numbers[np.asarray(is_comment)].tolist(), lines.filter(is_comment).to_pylist(), strict=True)
        )
        lines, numbers = lines.filter(pc.invert(is_comment)), numbers[~is_comment.to_numpy(zero_copy_only=False)]
    if dialect.delimiter == SPACES:
        return Rows(pc.ascii_split_whitespace(pc.ascii_trim_whitespace(lines)), numbers, comments)
    return Rows(pc.split_pattern(lines, dialect.delimiter), numbers, comments)


def _split_quoted(where: str, block: str, rest: IO[str], dialect: Dialect, line: int) -> tuple[Rows, int]:
    """The same through the csv module. A quoted cell may run on past the block's end, into `rest`."""
    csv.field_size_limit(LONGEST_LINE)
    rules = csv.reader((), delimiter=dialect.delimiter, skipinitialspace=True, strict=True).dialect
    lines, marks = io.StringIO(block), tuple(dialect.comments)
    rows, numbers, comments = [], [], []
    for text in lines:
        if text.lstrip(" ").startswith(marks) and not re.match(SPREADSHEET_ERROR, text):
            comments.append((line, text))
            line += 1
            continue
        first = text.strip().replace("\t", " ") + "\n" if dialect.delimiter == SPACES else text.rstrip(" \n") + "\n"
        reader = csv.reader(chain([first], lines, rest), rules)
        try:
            rows.append(next(reader))
        except csv.Error:
            raise InputError(
                f"{where}, line {line}: a quoted cell does not end with a quote before the next delimiter. "
                "If quotes are part of the text, set input.quotes=false."
            ) from None
        numbers.append(line)
        line += reader.line_num
    return Rows(pa.array(rows, pa.list_(pa.string())), np.array(numbers, np.int64), comments), line


def _without_blanks(rows: Rows) -> Rows:
    offsets = rows.cells.offsets
    trimmed = pc.utf8_trim_whitespace(rows.cells.values)
    filled = np.diff(np.concatenate([[0], pc.binary_length(trimmed).to_numpy().cumsum()])[offsets.to_numpy()]) > 0
    cells = pa.ListArray.from_arrays(offsets, trimmed)
    return rows._replace(cells=cells if filled.all() else cells.filter(filled), lines=rows.lines[filled])


def check_comments(where: str, rows: Rows, dialect: Dialect, width: int | None, first_line: int) -> None:
    """Stop at a skipped line that may be a row whose id starts with the mark, as a hashtag does.

    It may be if that id occurs elsewhere. It may also be if it lies among the rows and has their shape, unless the ids
    are numbers or the mark has been put before a known id to switch its row off.
    """
    separator = None if dialect.delimiter == SPACES else dialect.delimiter
    bare = [(line, text.strip().split(separator)) for line, text in rows.comments if text.strip()[1:2].strip()]
    if not bare:
        return
    known = set(rows.cells.values.to_pylist())
    numbered = len(rows.cells) and all(cell.isdecimal() for cell in pc.list_element(rows.cells, 0).to_pylist())
    for line, cells in bare:
        first = cells[0].strip()
        fits = line >= first_line and len(cells) == width and not numbered and first[1:] not in known
        if first in known or (fits and first[1:2].isalpha()):
            raise InputError(
                f'{where}, line {line}: "{first}" may be an id, or the start of a comment. '
                f'Set input.comments="" to read such lines as data, or to "{first[0]}" to skip them.'
            )
