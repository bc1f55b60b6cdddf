"""Part of a table's file, and reading it into blocks."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from embedding_lib.ingest.blocks import Block, RowError
from embedding_lib.ingest.tabular.cells import (
    Dialect,
    Records,
    check_comments,
    check_sections,
    read_records,
    split_even,
    split_ragged,
)
from embedding_lib.ingest.text_files import open_text, undamaged
from embedding_lib.store.locations import Location
from embedding_lib.store.tables import open_parquet

_PARQUET_BATCH = 1 << 18


@dataclass(frozen=True)
class Piece:
    """A span of bytes of a text file, or of row groups of a Parquet file. None is all of it."""

    source: Location
    dialect: Dialect | None  # None for Parquet
    header: tuple[str, ...] | None
    width: int
    positions: dict[str, int]  # of each role's column
    encoding: str = "utf-8-sig"
    skip: int = 0  # lines above the first row of data
    decimal: str | None = "."  # None: nothing says which mark it is
    checks_comments: bool = False
    drops_header: bool = False  # where it comes again, in files that were joined end to end
    missing: str = ""  # a cell that stands for no value
    wide_rows: str = ""  # advice for a row with too many cells
    span: tuple[int, int] | None = None

    def name(self, at: int) -> str:
        return (self.header and self.header[at]) or f"column {at + 1}"

    def blocks(self, tally: Counter[str] | None = None, size: int = 1 << 22) -> Iterator[Block]:
        """`tally` counts the lines, and those that are not rows."""
        tally = Counter() if tally is None else tally
        if self.dialect is None:
            yield from self._parquet_blocks()
            return
        for records in self.records(tally, size):
            block = self._block(records, self.dialect)
            tally["repeated_headers"] += len(records.lines) - len(block)
            yield block

    def records(self, tally: Counter[str], size: int = 1 << 22) -> Iterator[Records]:
        assert self.dialect is not None
        skip = 0 if self.span and self.span[0] else self.skip
        tally["lines"] = tally["heading_lines"] = skip
        with open_text(self.source, self.encoding, self.span) as text:
            for records in read_records(self.source.url, text, self.dialect, skip, size):
                if self.checks_comments:
                    check_sections(self.source.url, records, self.dialect)
                    check_comments(self.source.url, records, self.dialect)
                tally["lines"] = records.last_line
                tally["comment_lines"] += len(records.comments)
                if len(records.lines):
                    yield records

    def _block(self, records: Records, dialect: Dialect) -> Block:
        if even := split_even(records.texts, dialect, self.width):
            columns = {role: pc.utf8_trim_whitespace(even[at]) for role, at in self.positions.items()}
        else:
            columns = self._ragged_columns(records, split_ragged(records.texts, dialect))
        block = Block(self.source.url, columns, records.lines, "line", self.decimal, self.missing)
        if not (self.drops_header and self.header and columns):
            return block
        same = (pc.equal(columns[role], self.header[at]).fill_null(False) for role, at in self.positions.items())
        if (keep := ~np.array(reduce(pc.and_, same))).all():
            return block
        kept = {role: cells.filter(keep) for role, cells in columns.items()}
        return replace(block, columns=kept, places=records.lines[keep])

    def _ragged_columns(self, records: Records, rows: pa.ListArray) -> dict[str, pa.Array]:
        """A row may lack its last cells, or have more that are empty."""
        offsets = rows.offsets.to_numpy()
        starts, widths = offsets[:-1], np.diff(offsets)
        extra = pc.list_slice(rows, self.width)
        wrong = pc.list_parent_indices(extra).filter(pc.not_equal(extra.flatten(), "")).to_pylist()[:1]
        if "target" in self.positions:
            wrong += np.flatnonzero(widths == 1)[:1].tolist()
        if wrong:
            row = min(wrong)
            problem = f"{widths[row]} cells, but rows have {self.width}. Quote a cell that holds the delimiter."
            advice = self.wide_rows
            if widths[row] == 1:
                problem = f'"{rows[row][0].as_py()[:80]}" is one cell, but rows have {self.width}.'
                advice = "Remove each line that is not a row, such as a rule or a total." if self.header else advice
            raise RowError(self.source.url, int(records.lines[row]), f"{problem} {advice}".strip())
        return {role: rows.values.take(pa.array(starts + at, mask=widths <= at)) for role, at in self.positions.items()}

    def _parquet_blocks(self) -> Iterator[Block]:
        names = {role: (self.header or ())[at] for role, at in self.positions.items()}
        with undamaged(self.source), open_parquet(self.source) as parquet:
            groups = range(*(self.span or (0, parquet.num_row_groups)))
            row = 1 + sum(parquet.metadata.row_group(group).num_rows for group in range(groups.start))
            for batch in parquet.iter_batches(_PARQUET_BATCH, list(groups), list(names.values())):
                columns = {role: batch[name] for role, name in names.items()}
                yield Block(self.source.url, columns, np.arange(row, row + len(batch)), unit="row")
                row += len(batch)
