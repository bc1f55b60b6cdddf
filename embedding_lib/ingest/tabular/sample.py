"""The first rows of a delimited file, and the delimiter that they show."""

import re
from collections import Counter
from itertools import dropwhile
from typing import NamedTuple

from embedding_lib.ingest.tabular.cells import SPACES, Dialect, check_sections, read_lines, read_records, split_ragged
from embedding_lib.ingest.tabular.columns import AmbiguityError
from embedding_lib.ingest.text_files import open_text
from embedding_lib.messages.errors import InputError
from embedding_lib.settings.sections import TableSettings
from embedding_lib.store.locations import Location

SAMPLE_ROWS = 2000

_CHARACTERS = 1 << 16
_ATTRIBUTES = re.compile(r"(?<=[\s,;|])\{('.*)?\}\s*$")
_is_object = re.compile(r"\s*\[?\{.*:.*\}[,\]]?\s*").fullmatch
_is_tuple = re.compile(r"\s*\[?[(\[][^()\[\],]*,[^()\[\]]*[)\]][,\]]?\s*").fullmatch


class Sample(NamedTuple):
    where: str
    dialect: Dialect
    rows: list[list[str]]  # without the empty cells that spreadsheets pad them with
    lines: list[int]
    texts: list[str]
    comments: list[str]  # above the first row


def find_dialect(source: Location, settings: TableSettings) -> Dialect:
    comments = "#%" if settings.comments is None else settings.comments
    lines: list[str] = []
    with open_text(source, settings.encoding) as text:
        for _ in range(settings.skip):
            text.readline()
        while len(lines) < 2 and (block := read_lines(source.url, text, _CHARACTERS)):
            block = "\n".join(line for line in block.split("\n") if not line.lstrip(" ").startswith(tuple(comments)))
            unquoted = re.sub('"[^"]*"', "q", block).partition('"')[0] if settings.quotes else block
            lines += filter(str.strip, (unquoted if unquoted.count("\n") > 1 else block).split("\n")[:500])
    if lines and not settings.delimiter:
        _check_brackets(source.url, lines)
    attributes = bool(lines) and all(map(_ATTRIBUTES.search, lines))
    delimiter = settings.delimiter or _delimiter(source.url, [_ATTRIBUTES.sub("1", line) for line in lines])
    return Dialect(delimiter, comments, settings.quotes and len(delimiter) == 1, attributes)


def _check_brackets(where: str, lines: list[str]) -> None:
    if all(map(_is_object, lines)):
        raise InputError(f"{where} holds a JSON object on each line, which is not read. Save it as CSV or Parquet.")
    if all(map(_is_tuple, lines)):
        raise InputError(
            f"{where}: each line is in brackets, as Python prints a tuple or a list. Remove them, or save it as CSV. "
            "If they are part of the ids, name the delimiter in input.delimiter."
        )


def _delimiter(where: str, lines: list[str]) -> str:
    """Of the marks on half the lines: Ctrl-A or a tab, else the one with the most even count, else the first."""
    counts = {mark: [line.count(mark) for line in lines if mark in line.rstrip()] for mark in "\x01\t;,|"}
    common = [mark for mark, seen in counts.items() if seen and 2 * len(seen) >= len(lines)]
    if lines and all(re.fullmatch(r"\w+(::[\w.]+)+\s*", line) for line in lines):
        return "::"
    if not common:
        return SPACES
    if common[0] in "\x01\t":
        rows = list(dropwhile(lambda line: common[0] not in line, lines))  # below any title
        is_mixed = len(counts[common[0]]) < len(rows) and len({len(line.split()) for line in rows}) == 1
        return SPACES if is_mixed else common[0]
    mark = max(common, key=lambda mark: Counter(counts[mark]).most_common(1)[0][1])
    if mark == "," and all(re.fullmatch(r"\s*[^\s,]+\s+[^\s,]+\s+\d+,\d+\s*", line) for line in lines if mark in line):
        problem = f"{where}: cannot tell whether spaces or commas divide its columns."
        raise AmbiguityError(problem, {"delimiter": SPACES}, {"delimiter": ","})
    return mark


def read_sample(source: Location, settings: TableSettings, most: int) -> Sample:
    sample = Sample(source.url, find_dialect(source, settings), [], [], [], [])
    with open_text(source, settings.encoding) as text:
        for records in read_records(source.url, text, sample.dialect, settings.skip, _CHARACTERS):
            if settings.comments is None:
                check_sections(source.url, records, sample.dialect)
            texts = records.texts[: most - len(sample.rows)]
            for cells in split_ragged(texts, sample.dialect).to_pylist():
                sample.rows.append(cells[: max((at for at, cell in enumerate(cells) if cell), default=0) + 1])
            sample.lines.extend(records.lines[: len(texts)].tolist())
            sample.texts.extend(texts.to_pylist())
            sample.comments.extend(text for line, text in records.comments if sample.lines[:1] > [line] or not texts)
            if len(sample.rows) == most:
                break
    return sample
