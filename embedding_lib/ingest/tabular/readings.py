"""The message for a table that has several readings: its first rows under each, and the settings that choose it."""

import shlex
from collections.abc import Callable, Iterator
from itertools import islice

from embedding_lib.ingest.tabular.columns import AmbiguityError, Choices, TableSpec
from embedding_lib.ingest.tabular.pieces import Piece
from embedding_lib.messages.errors import InputError

_MOST_READINGS, _ROWS, _CELL_CHARACTERS = 8, 3, 30
_SPELLINGS = {"\t": "tab", " ": "space", ",": "comma", "True": "true", "False": "false"}

Planner = Callable[[TableSpec], list[Piece]]


def explained(doubt: AmbiguityError, spec: TableSpec, plan: Planner) -> InputError:
    """Each reading is tried, so that the advice is complete and none is given that fails on the first rows."""
    shown = dict(islice(_readings(doubt, spec, plan, {}), _MOST_READINGS))
    if not shown:
        return InputError(f"{doubt} {spec.wide_rows}".strip())
    return InputError("\n\n".join([str(doubt), *(f"With {options}\n{table}" for options, table in shown.items())]))


def _readings(doubt: AmbiguityError, spec: TableSpec, plan: Planner, earlier: Choices) -> Iterator[tuple[str, str]]:
    settings = {column.role: column.setting for column in spec.columns}
    for reading in doubt.readings:
        if (choices := earlier | reading) == earlier:
            continue
        try:
            table = _first_rows(plan(spec.choosing(choices)))
        except AmbiguityError as further:
            yield from _readings(further, spec, plan, choices)
        except InputError:
            continue
        else:
            values = {name: shlex.quote(_SPELLINGS.get(str(value), str(value))) for name, value in choices.items()}
            options = (f"--set {settings.get(name) or f'{spec.section}.{name}'}={values[name]}" for name in choices)
            yield " ".join(options), table


def _first_rows(pieces: list[Piece]) -> str:
    if not (block := next((block for piece in pieces for block in piece.blocks(size=1 << 16) if len(block)), None)):
        raise InputError("No row is left.")
    if "source" in block.columns:
        block.ids("source")
    for role in block.columns.keys() & {"weight", "cost"}:
        block.weights(role)
    columns = [[role, *(cell[:_CELL_CHARACTERS] for cell in block.texts(role)[:_ROWS])] for role in block.columns]
    widths = [max(map(len, column)) for column in columns]
    return "\n".join(f"    {'  '.join(map(str.ljust, row, widths))}".rstrip() for row in zip(*columns, strict=True))
