"""The columns that a table is read for, and finding them by name or position."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from embedding_lib.messages.errors import InputError
from embedding_lib.settings.sections import ColumnChoice, InputSettings

ID_NAMES = ("id", "node", "nodeid", "vertex", "vertexid", "paperid", "userid", "key")
GRAPH_NAMES = ("graph", "graphid", "network", "networkid", "molecule", "moleculeid")

_SOURCE_NAMES = ("src", "source", "from", "citing", "origin", "sender", "head", "node1", "nodea", "id1", "u")
_TARGET_NAMES = (
    *("dst", "target", "to", "cited", "destination", "dest", "tgt", "receiver", "recipient", "tail"),
    *("node2", "nodeb", "id2", "v"),
)
_WEIGHT_NAMES = ("weight", "weights", "edgeweight", "wt", "w")


@dataclass(frozen=True)
class Column:
    role: str
    names: tuple[str, ...]  # header names that mean this column, as `plain_name` gives them, the surest first
    required: bool = True
    setting: str | None = None  # what names it; a column with no setting is only ever found by name
    choice: ColumnChoice = None  # that setting's value
    loose: bool = True  # false: a header must name it exactly, and a doubtful one is an error


def edge_columns(settings: InputSettings) -> tuple[Column, ...]:
    if settings.cost is None:
        last = Column("weight", _WEIGHT_NAMES, False, "input.weight", settings.weight)
    else:
        last = Column("cost", (), True, "input.cost", settings.cost)
    source = Column("source", _SOURCE_NAMES, True, "input.source", settings.source)
    return source, Column("target", _TARGET_NAMES, True, "input.target", settings.target), last


def plain_name(name: str) -> str:
    """A header cell without case, punctuation or a unit in brackets."""
    return re.sub(r"\(.*\)|\[.*\]|[\W_]", "", name.casefold())


def _meaning(name: str) -> tuple[str, str]:
    """The name as written, and without a word that adds nothing: "from_node_id" is "from"."""
    plain = plain_name(name)
    return plain, re.sub("(node|vertex|paper|user|page)?(id|name|title)?$", "", plain)


def is_known_name(name: str, columns: Sequence[Column]) -> bool:
    chosen = [plain_name(column.choice) for column in columns if isinstance(column.choice, str)]
    return (
        any(meaning in column.names for column in columns for meaning in _meaning(name)) or plain_name(name) in chosen
    )


def find_columns(where: str, columns: Sequence[Column], header: Sequence[str] | None, width: int) -> dict[str, int]:
    """Each role's position: as its setting says, else by its name, else by its place where that leaves no doubt."""
    wanted = [column for column in columns if column.required or column.choice != "none"]
    found = {column.role: _chosen(where, column, header, width) for column in wanted if column.choice is not None}
    for column in wanted:
        if column.role not in found and (named := _named(where, column, header or (), set(found.values()))) is not None:
            found[column.role] = named

    spare = [at for at in range(width) if at not in found.values() and (header is None or header[at].strip())]
    missing = [column for column in wanted if column.role not in found and column.setting]
    required = [column for column in missing if column.required]
    if header is None and len(missing) < len(spare) and len(wanted) == len(columns) and not found:
        settings = ", ".join(str(column.setting) for column in missing)
        raise InputError(f"{where} has {width} columns and no header. Give their positions, from 1, in {settings}.")
    if header is None:
        by_place = missing if len(spare) <= len(missing) and not found else required
    else:
        by_place = required if len(spare) == len(required) and all(column.loose for column in required) else []
    found |= {column.role: at for column, at in zip(by_place, spare, strict=False)}

    for column in wanted:
        if column.required and column.role not in found:
            has = f"Its columns are: {', '.join(header)}." if header else f"It has {width} column{'s' * (width > 1)}."
            advice = f" Name it in {column.setting}." if column.setting else ""
            raise InputError(f"{where}: cannot tell which column is the {column.role}. {has}{advice}")
    unused = [cell for at, cell in enumerate(header or ()) if cell.strip() and at not in found.values()]
    for column in missing:
        if unused and not column.loose and column.role not in found:
            raise InputError(
                f'{where}: cannot tell whether "{unused[0]}" is the {column.role}. '
                f"Set {column.setting} to a column, or to none."
            )
    if len(set(found.values())) < len(found):
        raise InputError(f"{where}: the settings name the same column twice.")
    return {column.role: found[column.role] for column in wanted if column.role in found}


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


def _named(where: str, column: Column, header: Sequence[str], taken: set[int]) -> int | None:
    for form in range(1 + column.loose):
        for name in column.names:
            matches = [at for at, cell in enumerate(header) if at not in taken and _meaning(cell)[form] == name]
            if len(matches) > 1 and column.setting:
                both = " or ".join(f'"{header[at]}"' for at in matches)
                raise InputError(f"{where}: the {column.role} could be {both}. Name it in {column.setting}.")
            if matches:
                return matches[0]
    return None
