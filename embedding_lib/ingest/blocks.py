"""A stretch of a table, with the checks that turn its cells into ids and numbers."""

import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from embedding_lib.ingest.ids import may_hold
from embedding_lib.messages.errors import InputError

SPREADSHEET_ERROR = r"#(N/A\b|NAME\?|(DIV/0|REF|VALUE|NUM|NULL)!)"  # a failed formula, neither a comment nor an id

_PLAIN_NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"
_LARGEST_EXACT_FLOAT = 2**53


class RowError(InputError):
    def __init__(self, where: str, place: int, problem: str, unit: str = "line") -> None:
        super().__init__(where, place, problem, unit)

    def __str__(self) -> str:
        where, place, problem, unit = self.args
        return f"{where}, {unit} {place}: {problem}"

    def moved_down(self, lines: int) -> InputError:
        """The same, in a file that has `lines` more lines above the piece that was read."""
        where, place, problem, unit = self.args
        return InputError(str(RowError(where, place + lines, problem, unit)))


@dataclass(frozen=True)
class Block:
    """Cells by role. `places` holds each row's line or row number, for messages."""

    where: str
    columns: dict[str, pa.Array]
    places: NDArray[np.int64]
    unit: str = "line"
    decimal: str | None = "."
    missing: str = ""  # a cell that stands for no value, besides an empty one

    def __len__(self) -> int:
        return len(self.places)

    def fail(self, row: int, problem: str) -> NoReturn:
        raise RowError(self.where, int(self.places[row]), problem, self.unit)

    def texts(self, role: str) -> list[str]:
        """A column as it is, with "" for what is missing."""
        return list(self._strings(role).fill_null("").to_pylist()) if role in self.columns else [""] * len(self)

    def optional(self, role: str) -> pa.Array:
        """A column of text, with null for what is missing."""
        if role not in self.columns:
            return pa.nulls(len(self), pa.string())
        cells = self._strings(role)
        return pc.if_else(pc.is_in(cells, pa.array(["", self.missing])), None, cells)

    def ids(self, role: str) -> pa.Array:
        """A column of text that has no gaps."""
        cells = self._strings(role)
        if (row := _first(pc.equal(cells, "").fill_null(True))) is not None:
            self.fail(row, f"the {role} is empty.")
        if (
            may_hold(cells, "#")
            and (row := _first(pc.match_substring_regex(cells, f"^{SPREADSHEET_ERROR}$"))) is not None
        ):
            self.fail(row, f"the {role} is {cells[row]}, the mark of a spreadsheet formula that failed.")
        return cells

    def weights(self, role: str) -> NDArray[np.float64]:
        """A column of finite numbers, 0 or more."""
        cells, values = self.columns[role], self._values(role)
        if (row := _first(~(np.isfinite(values) & (values >= 0)))) is not None:
            cell = cells[row].as_py()
            problem = "negative" if values[row] < 0 else "not a finite number"
            is_word = role == "weight" and np.isnan(values[row])
            advice = " To read the edges without weights, set input.weight=none." if is_word else ""
            if is_word and cell is None and self.unit == "line":
                advice += " If each line is a node and then its neighbours, set input.format=adjlist."
            what = f"the {role} is empty" if cell in (None, "") else f'{role} "{cell}" is {problem}'
            self.fail(row, f"{what}. {role.capitalize()}s must be numbers, 0 or more.{advice}")
        return np.asarray(values)

    def numbers(self, role: str) -> NDArray[np.float32]:
        """A column of numbers of either sign, finite in single precision."""
        values = self._values(role)
        if (row := _first(~(abs(values) <= np.finfo(np.float32).max))) is not None:
            self.fail(row, f'{role} "{self.columns[role][row].as_py() or ""}" is not a finite number.')
        return values.astype(np.float32)

    def counted(self, role: str, most: int) -> NDArray[np.int32]:
        """A column of whole numbers from 1 to `most`, as positions from 0."""
        values = self._values(role)
        if (row := _first(~((values >= 1) & (values <= most) & (values == np.floor(values))))) is not None:
            self.fail(
                row, f'{role} "{self.columns[role][row].as_py() or ""}" is not a whole number from 1 to {most:,}.'
            )
        return np.asarray(values - 1, np.int32)

    def _values(self, role: str) -> NDArray[np.float64]:
        cells = self.columns[role]
        if pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type) or pa.types.is_boolean(cells.type):
            return np.asarray(cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False))
        return self._parse(role)

    def _strings(self, role: str) -> pa.Array:
        cells = self.columns[role]
        if pa.types.is_floating(cells.type):  # pandas turns whole ids into floats, and 7.0 must meet 7
            values = cells.to_numpy(zero_copy_only=False)
            cells = pa.array(values, from_pandas=True)
            if np.all(np.isnan(values) | ((values == np.round(values)) & (abs(values) < _LARGEST_EXACT_FLOAT))):
                cells = cells.cast(pa.int64())
        try:
            return cells.cast(pa.string())
        except (pa.ArrowNotImplementedError, pa.ArrowInvalid):
            raise InputError(f"{self.where}: the {role} column holds {cells.type}, not text or numbers.") from None

    def _parse(self, role: str) -> NDArray[np.float64]:
        cells = self._strings(role).fill_null("")
        if self.decimal == "." or not may_hold(cells, "."):
            with suppress(pa.ArrowInvalid):
                return np.asarray(cells.cast(pa.float64()))
        plain = pc.match_substring_regex(cells, _PLAIN_NUMBER)
        if self.decimal != ".":
            plain = pc.and_not(plain, pc.match_substring(cells, "."))
        values = pc.if_else(plain, cells, "nan").cast(pa.float64()).to_numpy().copy()
        unusual = np.flatnonzero(np.isnan(values))
        for row, cell in zip(unusual.tolist(), cells.take(unusual).to_pylist(), strict=True):
            values[row] = self._local_number(row, role, cell)
        return np.asarray(values)

    def _local_number(self, row: int, role: str, cell: str) -> float:
        """A number with a decimal comma or thousands marks; NaN for anything else."""
        text = cell.replace("\u2212", "-")
        grouped = re.fullmatch(r"([+-]?[1-9]\d{0,2}([.,' \xa0\u202f\u2019])\d{3}(?:\2\d{3})*)([.,]\d+)?", text)
        if grouped and grouped[2] in ".," and text.count(".") + text.count(",") == 1:
            if self.decimal is None:
                self.fail(row, f'{role} "{cell}" could have decimals or thousands. Set input.decimal to "." or ",".')
            grouped = None if grouped[2] == self.decimal else grouped
        if grouped:
            text = grouped[1].replace(grouped[2], "") + (grouped[3] or "")
        text = text.replace(",", ".")
        return float(text) if re.match(_PLAIN_NUMBER, text) else np.nan


def decimal_mark(numbers: list[str], delimiter: str) -> str | None:
    """A number such as 1,5 or 0.125 shows the mark; 1,500 does not. Semicolon files usually have commas."""
    for mark in ".,":
        shows = re.compile(
            rf"[+-]?(\d*\{mark}(\d\d?|\d{{4,}})|(0?|\d{{4,}})\{mark}\d+|.*[.,]\d{{3}}(?<!\{mark}...)\{mark}\d+)"
        )
        if any(map(shows.fullmatch, numbers)):
            return mark
    return None if delimiter == ";" or any("," in number for number in numbers) else "."


def _first(flags: Any) -> int | None:
    rows = np.flatnonzero(np.asarray(flags))
    return int(rows[0]) if len(rows) else None
