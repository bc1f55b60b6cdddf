"""The columns that a table is read for, and finding them by name or position."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

from embedding_lib.messages.errors import InputError
from embedding_lib.settings.sections import ColumnChoice, TableSettings

ID_NAMES = ("id", "node", "nodeid", "vertex", "vertexid", "paperid", "userid", "key")
GRAPH_NAMES = ("graph", "graphid", "network", "networkid", "molecule", "moleculeid")

Choices = dict[str, Any]  # values for settings, each under its column's role or its name in TableSettings


class AmbiguityError(InputError):
    """The table has more than one reading. Each of `readings` chooses one, the likeliest first."""

    def __init__(self, problem: str, *readings: Choices) -> None:
        super().__init__(problem)
        self.readings = readings


@dataclass(frozen=True)
class Column:
    role: str
    names: tuple[str, ...]  # header names that mean this column, as `plain_name` gives them, the surest first
    required: bool = True
    setting: str | None = None  # what names it
    choice: ColumnChoice = None  # that setting's value
    loose: bool = True  # false: a header must name it exactly, and a doubtful one is an error


@dataclass(frozen=True)
class TableSpec:
    """What a table is read for."""

    columns: Sequence[Column]
    settings: TableSettings
    section: str = "input"  # of those settings
    is_node: Callable[[str], bool] = lambda _: False  # whether the graph has this id
    check: Callable[..., None] = lambda *_: None  # given this spec and the files' layouts; may raise
    wide_rows: str = ""  # advice for a row with too many cells

    def choosing(self, choices: Choices) -> "TableSpec":
        columns = [replace(column, choice=choices.get(column.role, column.choice)) for column in self.columns]
        layout = {name: value for name, value in choices.items() if name in TableSettings.model_fields}
        return replace(self, columns=columns, settings=self.settings.model_copy(update=layout))


def plain_name(name: str) -> str:
    """A header cell without case, punctuation, a unit in brackets or a type such as ":Double"."""
    return re.sub(r"\(.*\)|\[.*\]|(?<=\w):(double|float|int|long|short|string)\b|[\W_]", "", name.casefold())


def are_numbered(names: Sequence[str]) -> bool:
    """Whether they differ only by a count at the end, as in "V1, V2", "_c0, _c1", "0, 1" and "Gene A, Gene B"."""
    stems = {name[:-1] for name in names}
    counts = "".join(name[-1:] for name in names).lower()
    runs = ("0123456789", "123456789", "abcdefghi") if stems != {""} else ("0123456789",)
    return len(stems) == 1 and len(counts) == len(names) > 1 and any(run.startswith(counts) for run in runs)


def named(column: Column, header: Sequence[str]) -> list[tuple[tuple[int, int], int]]:
    """(rank, position) of each cell that names it, the surest first. "from_node_id" is a less sure "from"."""
    names = (plain_name(column.choice),) if isinstance(column.choice, str) else column.names
    found = []
    for at, plain in enumerate(map(plain_name, header)):
        forms = [plain, re.sub("(node|vertex|paper|user|page)?(id|name|title)?$", "", plain)][: 1 + column.loose]
        found += [
            ((form, rank), at) for form, cell in enumerate(forms) for rank, name in enumerate(names) if name == cell
        ]
    return sorted(found)


def find_columns(
    where: str, columns: Sequence[Column], header: Sequence[str] | None, width: int, is_tagged: bool = False
) -> dict[str, int]:
    """Each role's position: as its setting says, else by its name, else by its place where that leaves no doubt.

    If `is_tagged`, the last column says the same of every row, and gets no role by its place.
    """
    wanted = [column for column in columns if column.required or column.choice != "none"]
    found = {column.role: _chosen(where, column, header, width) for column in wanted if column.choice is not None}
    if len(set(found.values())) < len(found):
        raise InputError(f"{where}: the settings name the same column twice.")
    is_told = bool(found) or len(wanted) < len(columns)
    spare = [at for at in range(width) if at not in found.values()]
    if header:
        found |= _by_name(where, [column for column in wanted if column.role not in found], header, spare)
        spare = [at for at in spare if at not in found.values()]
    missing = [column for column in wanted if column.role not in found and (column.setting or column.required)]
    required = [column for column in missing if column.required]
    if header and len(labelled := [at for at in spare if not is_index_name(header[at])]) >= len(required):
        spare = labelled
    if is_tagged and spare[len(required) :] == [width - 1]:
        spare = spare[:-1]
    if header and (found or not are_numbered([header[at] for at in spare])):
        by_place = required if len(spare) == len(required) and all(column.loose for column in required) else []
    else:
        by_place = required if is_told else missing if len(spare) <= len(missing) else []
    found |= {column.role: at for column, at in zip(by_place, spare, strict=False)}

    has = f"Its columns are: {', '.join(header)}." if header else "It has no header."
    if lost := [column for column in required if column.role not in found]:
        roles = [column.role for column in required]
        if len(spare) < len(required):
            needs = " and ".join(column.role for column in wanted if column.required)
            raise InputError(
                f"{where} has {'one column' if width == 1 else f'{width} columns'}, and needs {needs}. {has}"
            )
        settings = ", ".join(column.setting or f'a header as "{column.role}"' for column in lost)
        places = sorted(combinations([at + 1 for at in spare[:4]], len(roles)), key=lambda each: each[-1] - each[0])
        raise AmbiguityError(
            f"{where}: cannot tell which column is the {' or the '.join(roles)}. {has} Name it in {settings}.",
            *(dict(zip(roles, each, strict=True)) for each in places if all(column.setting for column in required)),
        )
    for column in missing:
        if header and not column.loose and (unused := [at for at in spare if at not in found.values()]):
            problem = f'{where}: cannot tell whether "{header[unused[0]]}" is the {column.role}.'
            raise AmbiguityError(problem, *({column.role: choice} for choice in (*(at + 1 for at in unused), "none")))
    return {column.role: found[column.role] for column in wanted if column.role in found}


def is_index_name(name: str) -> bool:
    return not name or name.startswith("Unnamed: ")


def _by_name(where: str, columns: list[Column], header: Sequence[str], spare: list[int]) -> dict[str, int]:
    matches = {column.role: [match for match in named(column, header) if match[1] in spare] for column in columns}
    found = _ends(where, matches, header, spare) if {"source", "target"} <= matches.keys() else {}
    for column in columns:
        left = [match for match in matches[column.role] if match[1] not in found.values()]
        if column.role in found or not left:
            continue
        is_end = column.role in ("source", "target")
        rivals = sorted({at for rank, at in left if rank == left[0][0] or is_end})
        if len(rivals) > 1 and column.setting:
            both = " or ".join(f'"{header[at]}"' for at in rivals)
            problem = f"{where}: the {column.role} could be {both}. Name it in {column.setting}."
            raise AmbiguityError(problem, *({column.role: at + 1} for at in rivals))
        found[column.role] = rivals[0]
    return found


def _ends(where: str, matches: dict[str, Any], header: Sequence[str], spare: list[int]) -> dict[str, int]:
    """Names that belong together, as "from" and "to" do, beat a lone "source"."""
    pairs = [
        (form + other_form, a, b)
        for (form, name), a in matches["source"]
        for (other_form, other_name), b in matches["target"]
        if name == other_name
    ]
    ends = sorted({(a, b) for form, a, b in pairs if form == min(pairs)[0]})
    if not (matches["source"] and matches["target"]) and not are_numbered([header[at] for at in spare if header[at]]):
        ends = [(a, b) for a, b in combinations(spare[:20], 2) if are_numbered([header[a], header[b]])][:1]
    readings = [{"source": a + 1, "target": b + 1} for a, b in ends]
    if len(ends) > 1:
        raise AmbiguityError(f"{where}: more than one pair of columns could be the source and the target.", *readings)
    return {"source": ends[0][0], "target": ends[0][1]} if ends else {}


def _chosen(where: str, column: Column, header: Sequence[str] | None, width: int) -> int:
    choice = column.choice
    if isinstance(choice, int):
        if 1 <= choice <= width:
            return choice - 1
        raise InputError(f"{where} has columns 1 to {width}, but {column.setting} is {choice}.")
    for spelling in (str, str.casefold, plain_name):
        matches = [at for at, name in enumerate(header or ()) if spelling(name) == spelling(str(choice))]
        if len(matches) == 1:
            return matches[0]
    has = f"Its columns are: {', '.join(header)}." if header else "It has no header, so give a position, from 1."
    raise InputError(f'{where} has no single column "{choice}", which {column.setting} names. {has}')
