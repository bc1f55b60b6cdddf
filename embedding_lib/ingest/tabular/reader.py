"""A table's files, checked to be one table, and read on the driver or cut into pieces for tasks."""

import re
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import fsspec

from embedding_lib.ingest.blocks import Block
from embedding_lib.ingest.tabular.columns import AmbiguityError, TableSpec, named, plain_name
from embedding_lib.ingest.tabular.layout import Layout, find_layout, is_parquet, shares_an_id
from embedding_lib.ingest.tabular.pieces import Piece
from embedding_lib.ingest.tabular.readings import explained
from embedding_lib.ingest.tabular.sample import SAMPLE_ROWS
from embedding_lib.messages.errors import InputError, UserError
from embedding_lib.messages.progress import log
from embedding_lib.settings.sections import TableSettings
from embedding_lib.store.locations import File, Location
from embedding_lib.store.tables import open_parquet

PIECE_BYTES = 16 << 20

_NOT_DATA = re.compile(r"(^|/)([._][^/]*(/|$)|(readme|licen[sc]e|changelog|thumbs)(\.\w+)?$)|\.md$", re.IGNORECASE)
_DELIMITER_NAMES = {"\t": "tabs", ",": "commas", ";": "semicolons", " ": "spaces"}


def data_files(files: list[File]) -> list[File]:
    """A folder's files without markers, checksums and notes. A file named on its own is always data."""
    if any("_delta_log/" in file.name or file.name.startswith(".hoodie/") for file in files):
        raise InputError("A Delta or Hudi folder also holds deleted rows. Give it as table:NAME, from Spark's catalog.")
    return files if len(files) == 1 else [file for file in files if not _NOT_DATA.search(file.name)]


def find_layouts(files: list[File], spec: TableSpec) -> list[Layout]:
    """Those of the files that have rows. It stops unless they are one table with one reading."""
    try:
        layouts = _layouts(files, spec)
    except AmbiguityError as doubt:
        raise explained(doubt, spec, lambda chosen: [each.whole for each in _layouts(files, chosen)]) from None
    if layouts:
        log.info("%s: %s", layouts[0].whole.source.name, _describe(layouts[0].whole))
    return layouts


def read_table(url: str, spec: TableSpec, files: list[File] | None = None) -> Iterator[Block]:
    """A file, folder or glob that has rows, read in this process. `files` are its files, if they have been listed."""
    if not (files := data_files(Location.at(url).files() if files is None else files)):
        raise InputError(f"{url} does not exist, or holds no files.")
    rows = 0
    try:
        for layout in find_layouts(files, spec):
            for block in layout.whole.blocks():
                rows += len(block)
                yield block
    except UserError as error:
        own = "|".join([*TableSettings.model_fields, "decimal"])
        kind = InputError if isinstance(error, InputError) else type(error)
        raise kind(re.sub(rf"(?<![/\w])input(?=\.({own})\b)", spec.section, str(error))) from None
    if not rows:
        raise InputError(f"{url} holds no rows.")


def cut(whole: Piece, size: int) -> list[Piece]:
    """The pieces of a file of `size` bytes. Text can be cut only if it is plain UTF-8."""
    if whole.dialect is None:
        with open_parquet(whole.source) as parquet:
            groups = parquet.num_row_groups
        step = max(1, groups * PIECE_BYTES // size)
        return [replace(whole, span=(start, min(groups, start + step))) for start in range(0, groups, step)]
    if size <= PIECE_BYTES or fsspec.utils.infer_compression(whole.source.name) or whole.encoding != "utf-8-sig":
        return [whole]
    return [replace(whole, span=(start, start + PIECE_BYTES)) for start in range(0, size, PIECE_BYTES)]


def _layouts(files: list[File], spec: TableSpec) -> list[Layout]:
    for key in {key for file in files for key in re.findall(r"([^/=]+)=[^/]*/", file.name)}:
        if any(named(column, [key]) for column in spec.columns):
            raise InputError(
                f'The input is partitioned by "{key}", which its files lack. Give it as a table or a DataFrame.'
            )

    def recurs(cells: Sequence[str]) -> bool:
        return any(shares_an_id(file.location, spec.settings, cells) for file in files if not is_parquet(file.location))

    def look(file: File) -> Layout | AmbiguityError | None:
        try:
            return find_layout(file.location, spec, max(100, SAMPLE_ROWS // len(files)), recurs)
        except AmbiguityError as doubt:
            return doubt

    with ThreadPoolExecutor(8) as pool:
        found = list(pool.map(look, files))
    layouts = [layout for layout in found if isinstance(layout, Layout)]
    for file, other in zip(files, found, strict=True):
        if isinstance(other, AmbiguityError) and not (layouts and layouts[0].whole.header):
            raise other
        if isinstance(other, AmbiguityError) or (other and not _agree(layouts[0].whole, other.whole)):
            raise InputError(
                f"{layouts[0].whole.source} and {file.location} have different columns, so the folder holds more "
                "than one table. Name the files of one, with a glob such as 'edges*'."
            )
    if layouts:
        spec.check(spec, layouts)
    return layouts


def _agree(one: Piece, other: Piece) -> bool:
    if not (one.header and other.header):  # a part without a header must have its columns in the same places
        return (one.positions, one.width) == (other.positions, other.width)
    return _names(one) == _names(other)


def _names(piece: Piece) -> dict[str, str]:
    return {role: plain_name(piece.name(at)) for role, at in piece.positions.items()}


def _describe(piece: Piece) -> str:
    parts = [", ".join(f"{role} = {piece.name(at)}" for role, at in piece.positions.items())]
    if piece.dialect:
        delimiter = _DELIMITER_NAMES.get(piece.dialect.delimiter, repr(piece.dialect.delimiter))
        parts.insert(0, f"{delimiter}, {f'header on line {piece.skip}' if piece.header else 'no header'}")
    if unused := [piece.name(at) for at in range(piece.width) if at not in piece.positions.values()]:
        parts.append(f"not used: {', '.join(unused)}")
    return "; ".join(parts)
