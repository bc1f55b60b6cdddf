"""The stored tables' schemas, and reading and writing Parquet without Spark."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from embedding_lib.messages.errors import DamagedStageError, StorageError
from embedding_lib.messages.failures import reason
from embedding_lib.store.locations import Location
from embedding_lib.store.retries import retried

RAW_NODES = pa.schema([("id", pa.string()), ("title", pa.string())])
RAW_EDGES = pa.schema([("src", pa.string()), ("dst", pa.string()), ("weight", pa.float64())])  # null: unweighted
NODES = pa.schema([("node", pa.int32()), ("id", pa.string()), ("title", pa.string())])
CORPUS_FACTS = pa.schema([("paper", pa.bool_()), ("year", pa.int32()), ("citations", pa.int32())])
CORPUS_NODES = pa.schema([*RAW_NODES, *CORPUS_FACTS])  # CORD-19's nodes have these columns too, in both stages
EDGES = pa.schema([("src", pa.int32()), ("dst", pa.int32()), ("weight", pa.float64())])
# Columns without nulls need no definition levels, which are a large part of the time to read and write them.
WALKS = pa.schema([pa.field("walk", pa.list_(pa.field("element", pa.int32(), nullable=False)), nullable=False)])
EMBEDDINGS = pa.schema(
    [("id", pa.string()), ("title", pa.string()), ("vector", pa.list_(pa.float32())), ("origin", pa.string())]
)
ANALYSIS = pa.schema(
    [
        *NODES,
        ("degree", "int64"),
        ("pagerank", "double"),
        ("component", "int32"),
        ("core", "int32"),
        ("community", "int32"),
    ]
)
NEIGHBORS = pa.schema([("id", pa.string()), ("rank", pa.int32()), ("neighbor", pa.string()), ("score", pa.float32())])
CONTEXTS = pa.schema(
    [("nodes", pa.list_(pa.int32())), ("intimacy", pa.list_(pa.float32())), ("hops", pa.list_(pa.int8()))]
)
PREDICTIONS = pa.schema([("id", pa.string()), ("prediction", pa.string()), ("score", pa.float32())])
ORIGINS = ("trained", "folded", "unreached")
MOST_NODES = 2**31 - 1  # node numbers are 32-bit

_WRITING = {
    "use_dictionary": False,
    "write_batch_size": 1 << 14,
    "data_page_size": 1 << 18,
}  # a page stays in the cache


@contextmanager
def reporting_damage(file: Location, advice: str) -> Iterator[None]:
    """Raise DamagedStageError if reading fails because of what a stored file holds, or because it is gone.

    Arrow reports some damage as a plain OSError. Unlike a failure of the disk or the network, that has no number.
    """
    try:
        yield
    except (pa.ArrowInvalid, OSError) as error:
        is_unnumbered = type(error) is OSError and error.errno is None
        if not is_unnumbered and not isinstance(error, pa.ArrowInvalid | FileNotFoundError):
            raise
        raise DamagedStageError(f"{file} is missing or damaged ({reason(error)}). {advice}") from None


def write_parquet(target: Location, schema: pa.Schema, batches: Iterable[Any], **options: Any) -> int:
    """Write a whole file or nothing, one row group for each batch. Returns the number of rows."""
    rows = 0
    with target.replacing() as draft:
        with draft.create() as stream, pq.ParquetWriter(stream, schema, **_WRITING | options) as file:
            for batch in batches:
                file.write(batch)
                rows += batch.num_rows
        if count_rows(draft) != rows:
            raise StorageError(f"{target} came back short after writing. Check the storage, and run again.")
    return rows


@contextmanager
def open_bytes(source: Location, *, scattered: bool = False) -> Iterator[pa.NativeFile]:
    """Arrow reads a local file itself, without the GIL."""
    with pa.OSFile(source.path) if source.is_local else pa.PythonFile(source.open(scattered=scattered), "r") as stream:
        yield stream


@contextmanager
def open_parquet(source: Location) -> Iterator[pq.ParquetFile]:
    with open_bytes(source) as stream:
        yield pq.ParquetFile(stream, pre_buffer=not source.is_local)  # reading ahead only costs a local file time


@retried
def count_rows(source: Location) -> int:
    with open_parquet(source) as file:
        return int(file.metadata.num_rows)


@retried
def count_values(source: Location) -> int:
    """The items in all the lists of a file's first column."""
    with open_parquet(source) as file:
        return sum(file.metadata.row_group(group).column(0).num_values for group in range(file.num_row_groups))


def parquet_files(folder: Location) -> list[Location]:
    return [folder / name for name in folder.names() if name.endswith(".parquet") and name[0] not in "._"]


def read_batches(files: Iterable[Location], rows: int, columns: list[str] | None = None) -> Iterator[pa.RecordBatch]:
    for source in files:
        with open_bytes(source) as stream:
            file = pq.ParquetFile(stream, buffer_size=1 << 20, pre_buffer=False)  # or it would hold a whole row group
            yield from file.iter_batches(rows, columns=columns)


def read_folder(folder: Location, schema: pa.Schema) -> pa.Table:
    """The columns of `schema` from a stored table, in file order."""
    batches = read_batches(parquet_files(folder), 1 << 20, schema.names)
    return pa.Table.from_batches([batch.cast(schema) for batch in batches], schema)
