"""Ids that are one whole number in two spellings: pandas writes 12 as 12.0, and R writes 100000 as 1e+05."""

from collections.abc import Iterable
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from embedding_lib.messages.errors import InputError

_FLOAT = r"^-?((0|[1-9]\d*)\.0+|\d(\.\d+)?[eE]\+\d\d)$"


def may_hold(cells: pa.Array, mark: str) -> bool:
    """False only if no cell holds this character. It is many times faster than matching a pattern."""
    content = cells.buffers()[2]
    return content is not None and mark.encode() in content.to_pybytes()


def float_spellings(cells: pa.Array, most: int | None = None) -> dict[str, str]:
    """The cells that spell a whole number as a float, each with its plain spelling. "007" and "1.10" are not such."""
    if not (may_hold(cells, ".") or may_hold(cells, "+")):
        return {}
    floats = cells.filter(pc.match_substring_regex(cells, _FLOAT)).unique()[:most].to_pylist()
    return {cell: str(int(value)) for cell in floats if (value := Decimal(cell)) == int(value)}


def as_whole_numbers(cells: pa.Array) -> pa.Array:
    if not (plain := float_spellings(cells)):
        return cells
    return pc.coalesce(pa.array(plain.values()).take(pc.index_in(cells, pa.array(plain.keys()))), cells)


def find_ids(cells: pa.ChunkedArray, ids: pa.ChunkedArray) -> pa.Array:
    """Each cell's position among `ids`, or null. A cell that is no id as written may be one as a number."""
    written = cells.combine_chunks()
    rows = pc.index_in(written, ids)
    if not rows.null_count:
        return rows
    by_value = pc.index_in(as_whole_numbers(written), as_whole_numbers(ids.combine_chunks().cast(pa.string())))
    return pc.coalesce(rows, by_value)


def two_spellings(one: str, other: str) -> InputError:
    return InputError(
        f'One id may have two spellings: the input has both "{one}" and "{other}". '
        "Use --set input.ids=numbers to make them one node, or --set input.ids=text to keep them two."
    )


def first_among(columns: Iterable[pa.Array], wanted: Iterable[str]) -> str | None:
    """The first cell that is one of `wanted`."""
    values = pa.array(wanted, pa.string())
    for cells in columns:
        if len(rows := np.flatnonzero(pc.is_in(cells, values))):
            return str(cells[rows[0]].as_py())
    return None
