"""Telling a header from a title and from the first row of data."""

import re
from collections import Counter
from collections.abc import Callable, Sequence

from embedding_lib.ingest.tabular.cells import SPACES, split_line
from embedding_lib.ingest.tabular.columns import AmbiguityError, TableSpec, are_numbered, named
from embedding_lib.ingest.tabular.sample import Sample

Rows = Sequence[Sequence[str]]

is_number = re.compile(r"[+\u2212-]?[.,]?\d[\d.,' \xa0\u202f\u2019]*([eE][+-]?\d+)?").fullmatch

_MOST_TITLE_ROWS = 20
_is_no_value = re.compile("nan|na|null|none|[+-]?inf(inity)?", re.IGNORECASE).fullmatch


def usual_width(rows: Rows) -> int:
    return max((count, width) for width, count in Counter(map(len, rows)).items())[1]


def shape(cell: str) -> str:
    """What ids of one series have in common: "user17" and "user3" do, and so do "a" and "b"."""
    digits = re.sub(r"\d+", "0", cell)
    return re.sub(r"^[A-Z](?=0?$)", "A", re.sub(r"^[a-z](?=0?$)", "a", digits))


def are_row_numbers(cells: Sequence[str]) -> bool:
    return any(all(cell == str(at) for at, cell in enumerate(cells, first)) for first in (0, 1))


def find_header(
    sample: Sample, spec: TableSpec, recurs: Callable[[Sequence[str]], bool]
) -> tuple[list[str] | None, int]:
    """The header, and the first row of data. `recurs` says if another row of the table has one of these cells."""
    rows, told = sample.rows, spec.settings.header
    if told is False or sample.dialect.attributes:
        return None, 0
    told = told or any(isinstance(column.choice, str) and column.choice != "none" for column in spec.columns)
    width = usual_width(rows)
    if (at := _named_row(sample, spec, width, told)) is not None:
        return _with_row_names(sample, spec, at), at + 1
    if header := _comment_header(sample, spec, width):
        return header, 0
    if len(rows[0]) == width - 1 and all(len(row) > 1 for row in rows[1:]) and _has_row_names(sample, 0):
        return ["", *rows[0]], 1
    at = next(at for at, row in enumerate(rows) if len(row) >= width)
    if not told:
        _check_long_title(sample, width)
    if told or _is_header(sample, spec, at, recurs):
        return rows[at], at + 1
    if at and not spec.is_node(rows[0][0]):
        problem = f'line {sample.lines[0]}, "{" ".join(rows[0])[:80]}", is shorter than the rows: a title or a count?'
        raise AmbiguityError(f"{sample.where}: {problem}", {"skip": sample.lines[at] - 1}, {"header": False})
    return None, 0


def _check_long_title(sample: Sample, width: int) -> None:
    """Stop if the only long rows are at the top, end with a line of counts, and start unlike the rest."""
    last = max(at for at, row in enumerate(sample.rows) if len(row) > width or not at)
    title, rest = sample.rows[last], sample.rows[last + 1 :]
    if len(title) > width > 1 and last < _MOST_TITLE_ROWS <= len(rest) and all(len(row) == width for row in rest):
        below = {cell for row in rest for cell in row}
        is_tagged = len({row[0] for row in rest}) == 1
        may_be_data = (row[0] in below or (len(row) == width and not is_tagged) for row in sample.rows[:last])
        if any(map(is_number, title)) and below.isdisjoint(title[:2]) and not any(may_be_data):
            problem = f'line {sample.lines[last]}, "{" ".join(title)[:80]}", is longer than the rows: a title?'
            raise AmbiguityError(f"{sample.where}: {problem}", {"skip": sample.lines[last]})


def _names_columns(row: Sequence[str], spec: TableSpec) -> bool:
    found = {column.role: matches[0][1] for column in spec.columns if (matches := named(column, row))}
    if any(is_number(cell) and cell != "0" for cell in row[:3]):  # pandas calls a lone unnamed column 0
        return False
    required = {column.role for column in spec.columns if column.required}
    return len(set(found.values())) >= 2 or (len(required) == 1 and required <= found.keys())


def _named_row(sample: Sample, spec: TableSpec, width: int, told: bool) -> int | None:
    """The first row that names the columns, unless it or a row above it may be data."""
    rows = sample.rows
    fitting = (at for at, row in enumerate(rows[:_MOST_TITLE_ROWS]) if len(row) >= width - 1)
    if (at := next((at for at in fitting if _names_columns(rows[at], spec)), None)) is None:
        return None
    row, rest = rows[at], [later for later in rows[at + 1 :] if later != rows[at]]
    below = {cell for later in rest for cell in later}
    heads_numbers = _heads_numbers(row, rest)
    if above := {cell for earlier in rows[:at] if len(earlier) == len(row) for cell in earlier}:
        is_title = sample.lines[at] > sample.lines[at - 1] + 1 or (heads_numbers and not any(map(is_number, above)))
        if above & {*below, *row} or (told and not is_title):
            return None
        if not is_title:
            problem = f"{sample.where}: cannot tell whether line {sample.lines[at]} is a header below a title, or data."
            below_title = {"skip": sample.lines[at] - 1, "header": True}
            raise AmbiguityError(problem, {"header": False}, below_title, {"header": True})
    reused = below.intersection(row[at] for column in spec.columns for _, at in named(column, row)[:1])
    if told or heads_numbers or not reused:
        return at
    if all(cell[-1].isdigit() for cell in reused):  # "node1, node2" above "node2, node3"
        return None
    raise _header_or_data(sample, at, f'"{min(reused)}" names a column, and is also a cell below')


def _comment_header(sample: Sample, spec: TableSpec, width: int) -> list[str] | None:
    below = {cell for row in sample.rows for cell in row}
    for comment in reversed(sample.comments):
        cells = split_line(comment.lstrip(f" {sample.dialect.comments}"), sample.dialect)
        is_list_of_names = width > 2 and sample.dialect.delimiter != SPACES and comment[1:2].isalpha()
        fits = len(cells) == width and below.isdisjoint(cells) and not any(map(is_number, cells))
        if fits and (_names_columns(cells, spec) or is_list_of_names):
            return None if _heads_numbers(sample.rows[0], sample.rows[1:]) else cells
    return None


def _has_row_names(sample: Sample, at: int) -> bool:
    """R quotes them unless told not to, and they count the rows unless the rows have been filtered or named."""
    rest = sample.rows[at + 1 :]
    names = [row[0] for row in rest]
    if all(text.startswith('"') for text in sample.texts[at:]) and len(sample.rows[at]) > 1:
        return len(set(names)) == len(names)
    is_path = all(row[1:2] == [name] for row, name in zip(rest, names[1:], strict=False))
    return len(sample.rows[at]) > 1 and are_row_numbers(names) and not is_path


def _with_row_names(sample: Sample, spec: TableSpec, at: int) -> list[str]:
    header, rest = sample.rows[at], sample.rows[at + 1 :]
    if not rest or any(len(row) != len(header) + 1 for row in rest) or len(header) == 1:
        return header
    if spec.settings.header or _has_row_names(sample, at):
        return ["", *header]
    problem = f"{sample.where}: the header is one cell short. The rows may start with row names."
    raise AmbiguityError(problem, {"header": True}, {"skip": sample.lines[at], "header": False})


def _heads_numbers(row: Sequence[str], rest: Rows) -> bool:
    """Whether it has words above numbers. A few ids may be numbers by chance, so those must be many, or all."""
    full = [later for later in rest if len(later) >= len(row) and later != row]
    numeric = [at for at in range(len(row)) if full and all(is_number(later[at]) for later in full)]
    words = [at for at in numeric if row[at] and not is_number(row[at]) and not _is_no_value(row[at])]
    return bool(words) and (words[-1] >= 2 or len(full) >= 10 or (len(numeric) == len(row) and len(full) >= 3))


def _is_header(sample: Sample, spec: TableSpec, at: int, recurs: Callable[[Sequence[str]], bool]) -> bool:
    """A first row whose names mean nothing to us is data if it is like the others, or shares an id with them."""
    row = sample.rows[at]
    rest = [later for later in sample.rows[at + 1 :] if later != row]
    names = row if row[0] else row[1:]
    if not rest:
        return not row[0] or (are_numbered(names) and row[0] == "_c0")
    counts = Counter(cell for later in rest for cell in later[:2])
    is_linked = 2 * sum(any(counts[cell] > 1 for cell in later[:2]) for later in rest) > len(rest)
    index = {later[0] for later in rest} - {""}  # as pandas and R write it; it repeats in frames that were joined
    is_joined = all(later[0].isdecimal() for later in rest) and _are_unlike_data(names, rest)
    has_index = not row[0] and (len(index) == len(rest) or is_joined)
    if has_index and (len(row) > 2 or spec.is_node(rest[0][0])) and (names[0] == "0" or not any(map(is_number, names))):
        return True
    if names[0] == "0" and are_numbered(names):  # pandas' default names
        if any(all(later[at:] and not is_number(later[at]) for later in rest) for at in range(len(row))):
            return True
        firsts = [later[0] for later in rest]
        labels_twice = spec.is_node("0") and len(row) == 2 and "0" in firsts and len(set(firsts)) == len(firsts)
        stands_out = (is_linked or not all(map(is_number, counts))) and not counts.keys() & {"0", "1"}
        if labels_twice or (stands_out and not recurs(row[:2])):
            raise _header_or_data(sample, at, "pandas gives columns these names")
    if any(map(is_number, row)) or any(len(re.findall(r"\d", cell)) > 4 or _is_no_value(cell) for cell in row[:2]):
        return False
    if not all(row[:2]) or counts.keys() & set(row[:2]) or row[:1] == row[1:2] or spec.is_node(row[0]):
        return False
    if _heads_numbers(row, rest):
        return True
    shapes = set(map(shape, counts))
    is_alike = any(shape(cell) in shapes for cell in row[:2])
    is_numbered = are_numbered(names[:2]) and names[0][-1].isdigit()
    if is_numbered and not is_alike:
        return True
    if is_linked and (is_numbered or "".join(row[:2]).isalpha()):  # "gene1, gene2" or "x, y", apart from a whole graph
        is_alike = False
    if is_alike or recurs(row[:2]):
        return False
    describes_nodes = sum(column.required for column in spec.columns) > 1 and any(map(spec.is_node, rest[0][:2]))
    if describes_nodes:  # as data it would name no node, and be left out
        return True
    raise _header_or_data(sample, at, "its cells occur nowhere else")


def _are_unlike_data(names: Sequence[str], rest: Rows) -> bool:
    return are_numbered(names) or set(names).isdisjoint(cell for later in rest for cell in later)


def _header_or_data(sample: Sample, at: int, evidence: str) -> AmbiguityError:
    problem = f"{sample.where}: cannot tell whether line {sample.lines[at]} is a header or data: {evidence}."
    return AmbiguityError(problem, {"header": True}, {"header": False})
