"""A table's text columns."""

import pyarrow as pa
import pyarrow.compute as pc

from embedding_lib.ingest.tabular.columns import ID_NAMES, Column, TableSpec
from embedding_lib.ingest.tabular.reader import read_table
from embedding_lib.messages.errors import InputError
from embedding_lib.settings.sections import TextSettings
from embedding_lib.store.locations import File

_USUAL = ("title", "abstract", "text", "body", "content", "description", "summary")
_KINDS = ("paper", "article", "doc", "document", "node", "page", "full")


def read_texts(url: str, settings: TextSettings, files: list[File] | None = None) -> pa.Table:
    """(id, text) for each row, with its columns on lines of their own. Without an id column, rows count from 1."""
    if settings.columns:
        choices = [int(name) if name.strip().isdecimal() else name.strip() for name in settings.columns.split(",")]
        texts = [Column(f"text {at + 1}", (), True, "text.columns", choice) for at, choice in enumerate(choices)]
    else:
        texts = [
            Column(name, (name, *(f"{kind}{name}" for kind in _KINDS)), required=False, loose=False) for name in _USUAL
        ]
    naming = None if settings.id is None else "text.id"
    columns = (
        Column("id", (*ID_NAMES, "corduid", *(f"{name}id" for name in (*_KINDS, *_USUAL))), False, naming, settings.id),
        *texts,
    )
    # A line of text may start with anything, and nothing but a name tells a header from it.
    by_name = not settings.columns or any(isinstance(column.choice, str) for column in texts)
    defaults = {"comments": "", "header": by_name or None}
    settings = settings.model_copy(
        update={key: value for key, value in defaults.items() if getattr(settings, key) is None}
    )
    pieces, rows = [], 0
    for block in read_table(url, TableSpec(columns, settings, "text"), files):
        if not (found := [block.optional(column.role) for column in texts if column.role in block.columns]):
            raise InputError(f"{url} has no column called {', '.join(_USUAL)}. Name its text in text.columns.")
        ids = (
            block.ids("id")
            if "id" in block.columns
            else pa.array(range(rows + 1, rows + len(block) + 1)).cast("string")
        )
        pieces.append(pa.table({"id": ids, "text": pc.binary_join_element_wise(*found, "\n", null_handling="replace")}))
        rows += len(block)
    return pa.concat_tables(pieces)
