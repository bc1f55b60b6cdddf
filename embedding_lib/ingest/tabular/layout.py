"""Working out how a delimited file is laid out, from its first lines. What cannot be told is asked for."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import dropwhile, islice

from embedding_lib.ingest.tabular.columns import Column, find_columns, is_known_name, plain_name
from embedding_lib.ingest.tabular.records import SPACES, Dialect, open_text, read_lines, read_rows
from embedding_lib.messages.errors import InputError
from embedding_lib.settings.sections import TableSettings
from embedding_lib.store.locations import Location

_SAMPLE_CHARACTERS = 1 << 16
_SAMPLE_ROWS = 500
_MOST_TITLE_ROWS = 20
_NUMBER = re.compile(r"[+-]?[.,]?\d[\d.,]*([eE][+-]?\d+)?")
_QUOTED = re.compile(r'"[^"]*"')
_ATTRIBUTES = re.compile(r"\s\{.*\}\s*$")  # NetworkX ends each line with a dict
# Words that name a kind of thing. Two of them in the first row, and nowhere below, are a header.
_HEADING = re.compile(
    "(id|node|vertex|name|user|item|product|movie|person|people|friend|follower|followee|paper|author|actor|gene|protein"
    "|page|url|city|airport|station|account|customer|entity|word|label|class|group|col|column|character"
    "|parent|child|start|end)+"
    "(s|[12ab])?"
)


@dataclass(frozen=True)
class Layout:
    dialect: Dialect
    encoding: str
    header: tuple[str, ...] | None
    skip: int  # lines before the first row of data
    width: int
    positions: dict[str, int]
    decimal: str | None  # None: nothing says which mark it is
    attributes: bool = False  # the third cell onwards is a Python dict
    first_line: int | None = None  # of the data, if comments are to be checked because no setting named their marks


def sniff_dialect(source: Location, settings: TableSettings) -> Dialect:
    comments = "#%" if settings.comments is None else settings.comments
    if settings.delimiter:
        return Dialect(settings.delimiter, comments, settings.quotes)
    with open_text(source, settings.encoding) as text:
        lines: list[str] = []
        while len(lines) < 2 and (block := read_lines(source.url, text, _SAMPLE_CHARACTERS)):
            block = "\n".join(line for line in block.split("\n") if not line.lstrip(" ").startswith(tuple(comments)))
            unquoted = _QUOTED.sub("q", block).partition('"')[0] if settings.quotes and '"' in block else block
            candidates = (unquoted if unquoted.count("\n") > 1 else block).split("\n")
            lines += [_ATTRIBUTES.sub("", line) for line in candidates if line.strip()]
    return Dialect(_delimiter(source.url, lines[:_SAMPLE_ROWS]), comments, settings.quotes)


def _delimiter(where: str, lines: list[str]) -> str:
    """Of the marks on half the lines: a tab, else the one with the most even count, else the first of ; , |."""
    counts = {mark: [line.count(mark) for line in lines if mark in line.rstrip()] for mark in "\t;,|"}
    common = [mark for mark, seen in counts.items() if seen and 2 * len(seen) >= len(lines)]
    if not common:
        return SPACES
    if common[0] == "\t":
        rows = list(dropwhile(lambda line: "\t" not in line, lines))  # below any title
        mixed = len(counts["\t"]) < len(rows) and len({len(line.split()) for line in rows}) == 1
        return SPACES if mixed else "\t"
    mark = max(common, key=lambda mark: Counter(counts[mark]).most_common(1)[0][1])
    if mark == "," and all(re.fullmatch(r"\s*[^\s,]+\s+[^\s,]+\s+\d+,\d+\s*", line) for line in lines if mark in line):
        raise InputError(f"{where}: cannot tell whether spaces or commas divide its columns. Set input.delimiter.")
    return mark


def sniff_layout(source: Location, columns: Sequence[Column], settings: TableSettings) -> Layout | None:
    """None for a file without a row."""
    dialect = sniff_dialect(source, settings)
    with open_text(source, settings.encoding) as text:
        blocks = read_rows(source.url, text, dialect, size=_SAMPLE_CHARACTERS)
        pairs = (pair for rows in blocks for pair in zip(rows.lines.tolist(), rows.cells.to_pylist(), strict=True))
        sample = list(islice(pairs, _SAMPLE_ROWS))
    if not sample:
        return None
    rows = [_filled(cells) for _, cells in sample]
    lone_column_is_enough = sum(column.required for column in columns) <= 1
    if lone_column_is_enough and dialect.delimiter == SPACES and not settings.delimiter and max(map(len, rows)) > 1:
        if not all(is_known_name(cell, columns) for cell in rows[0]):
            raise InputError(f"{source}: cannot tell whether its spaces divide columns. Set input.delimiter.")
        if len(rows[0]) == 1:
            return sniff_layout(source, columns, settings.model_copy(update={"delimiter": "\t", "header": True}))
    attributes = dialect.delimiter == SPACES and all(row[2:] and row[2][0] + row[-1][-1] == "{}" for row in rows)
    at = None if attributes else _header_row(source.url, rows, columns, settings.header)
    if at is None:
        header, skip = None, 0
        width = 3 if attributes else max(Counter(map(len, rows)).most_common(1)[0][0], min(2, len(columns)))
    else:
        header, width = tuple(rows[at]), len(rows[at])
        skip = sample[at][0] + sum(cell.count("\n") for cell in header)
        rows = rows[at + 1 :]
    positions = find_columns(source.url, columns, header, width)
    place = next((positions[role] for role in ("weight", "cost", "value") if role in positions), None)
    numbers = [row[place] for row in rows if place is not None and place < len(row)]
    first_line = None if settings.comments is not None else skip + 1 if header else sample[0][0]
    decimal = settings.decimal or _decimal_mark(numbers, dialect.delimiter)
    return Layout(dialect, settings.encoding, header, skip, width, positions, decimal, attributes, first_line)


def _filled(cells: list[str]) -> list[str]:
    """A row without the empty cells that spreadsheets pad it with."""
    return cells[: max(at for at, cell in enumerate(cells) if cell) + 1]


def _header_row(where: str, rows: list[list[str]], columns: Sequence[Column], told: bool | None) -> int | None:
    """Which row is the header. Rows above it are a title."""
    if told is False:
        return None
    usual_width = Counter(map(len, rows)).most_common(1)[0][0]
    for at, row in enumerate(rows[:_MOST_TITLE_ROWS]):
        below = {cell for later in rows[at + 1 :] if later != row for cell in later}
        names = [cell for cell in row if cell not in below]
        known = sum(is_known_name(cell, columns) for cell in names)
        headings = sum(is_known_name(cell, columns) or bool(_HEADING.fullmatch(plain_name(cell))) for cell in names)
        # Data can look like a header by chance, so a header below the first row must have nothing like data above it.
        is_title = all(len(above) != len(row) or not below.intersection(above) for above in rows[:at])
        plausible = len(row) >= usual_width and not any(map(_NUMBER.fullmatch, row)) and is_title
        over_numbers = headings >= 1 and _over_numbers(row, rows[at + 1 :])
        if plausible and (known >= 2 or over_numbers or (headings >= 2 and not _like_the_rest(row, below))):
            return at

    at = next(at for at, row in enumerate(rows) if len(row) >= usual_width)
    first, rest = rows[at], rows[at + 1 :]
    if told or (_over_numbers(first[2:], [row[2:] for row in rest]) and _all_new_words(first, rest)):
        return at
    if _all_new_words(first, rest) and _over_numbers(first, rest):
        raise InputError(
            f'{where}: cannot tell whether "{", ".join(first)}" is a header or data. Set input.header to true or false.'
        )
    return None


def _all_new_words(row: list[str], below: list[list[str]]) -> bool:
    no_number = re.compile(f"{_NUMBER.pattern}|nan|na|null|none|[+-]?inf(inity)?", re.IGNORECASE)
    return not any(map(no_number.fullmatch, row)) and not any(cell in later for later in below for cell in row if cell)


def _over_numbers(row: list[str], below: list[list[str]]) -> bool:
    """Whether some cell stands above a column of numbers alone."""
    full = [later for later in below if len(later) >= len(row)]
    return bool(full) and any(all(_NUMBER.fullmatch(later[at]) for later in full) for at in range(len(row)))


def _like_the_rest(row: list[str], below: set[str]) -> bool:
    """Whether the row is like "user1, user2" above "user3, user4"."""
    stems = {cell.rstrip("0123456789AB") for cell in below}
    return any(cell.rstrip("0123456789AB") in stems for cell in row)


def _decimal_mark(numbers: list[str], delimiter: str) -> str | None:
    """A number such as 1,5 or 0.125 shows the mark; 1,500 does not. Semicolon files usually have commas."""
    for mark in ".,":
        shows = re.compile(
            rf"[+-]?(\d*\{mark}(\d\d?|\d{{4,}})|(0?|\d{{4,}})\{mark}\d+|.*[.,]\d{{3}}(?<!\{mark}...)\{mark}\d+)"
        )
        if any(map(shows.fullmatch, numbers)):
            return mark
    return None if delimiter == ";" or any("," in number for number in numbers) else "."
