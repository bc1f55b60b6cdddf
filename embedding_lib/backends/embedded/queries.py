"""Queries on DuckDB. A `Table` is the name of a view or of a temporary table."""

import glob
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from itertools import count
from typing import Any

import pyarrow as pa

from embedding_lib.backends.embedded.database import Database, open_database
from embedding_lib.backends.machine import Resources
from embedding_lib.backends.numbering import check_node_count, merging_query
from embedding_lib.backends.protocol import Analytics, Queries, Table
from embedding_lib.messages.progress import progress
from embedding_lib.store.locations import Location
from embedding_lib.store.retries import call_retried
from embedding_lib.store.tables import parquet_files, write_parquet

_ROW_GROUP = 1 << 17
_FILE_ROWS = 1 << 20


@contextmanager
def open_queries(resources: Resources) -> Iterator[Queries]:
    with open_database(resources) as database:
        yield EmbeddedQueries(database)


class EmbeddedQueries:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._connection = database.connection
        self._names = (f"t{number}" for number in count())

    def read(self, folder: Location, schema: pa.Schema) -> Table:
        empty = self.from_arrow(schema.empty_table())
        paths = ", ".join(_text(glob.escape(path)) for path in self._local_paths(folder))
        if not paths:
            return empty
        sizes = self._create(
            "VIEW", f"SELECT coalesce(sum(total_uncompressed_size), 0) FROM parquet_metadata([{paths}])"
        )
        self._database.allow_for(self.collect(sizes)[0][0])
        types = zip(map(_name, schema.names), self._connection.sql(f"FROM {empty}").types, strict=True)
        columns = ", ".join(f"CAST({name} AS {kind}) AS {name}" for name, kind in types)
        return self._create("VIEW", f"SELECT {columns} FROM read_parquet([{paths}], hive_partitioning = false)")

    def from_arrow(self, table: pa.Table) -> Table:
        self._database.allow_for(table.nbytes)
        rows = self._connection.from_arrow(table)
        name = next(self._names)
        self._database.run(lambda: rows.create(name))
        return Table(name)

    def sql(self, text: str, **tables: Table) -> Table:
        return self._create("VIEW", text.format(**tables))

    def cache(self, table: Table) -> Table:
        return self._create("TABLE", f"FROM {table}")

    def collect(self, table: Table) -> list[tuple[Any, ...]]:
        return self._database.run(lambda: self._connection.execute(f"FROM {table}").fetchall())

    def write(self, table: Table, folder: Location) -> int:
        with progress(f"writing {folder.name}"):
            return self._database.run(lambda: _write_files(self._batches(table), folder, self._database.threads))

    def write_numbered(self, mentions: Table, folder: Location) -> int:
        from embedding_lib.backends.embedded.numbering import NUMBERED, add_xxhash64

        columns = self._connection.sql(f"FROM {mentions}").columns
        nodes = self.sql(merging_query(columns, ["id"]), mentions=mentions)
        add_xxhash64(self._connection)
        rows = self.write(self.sql(NUMBERED, nodes=nodes), folder)
        self._connection.remove_function("xxhash64")
        check_node_count(rows)
        return rows

    def analytics(self) -> Analytics:
        from embedding_lib.backends.embedded.analytics import EmbeddedAnalytics

        return EmbeddedAnalytics(self, self._to_arrow)

    def _to_arrow(self, table: Table) -> pa.Table:
        return self._database.run(lambda: self._batches(table).read_all())

    def _create(self, kind: str, query: str) -> Table:
        name = next(self._names)
        self._database.run(lambda: self._connection.execute(f"CREATE {kind} {name} AS {query}"))
        return Table(name)

    def _batches(self, table: Table) -> pa.RecordBatchReader:
        """A sum of integers has 128 bits here and 64 in Spark, so it is narrowed."""
        rows = self._connection.sql(f"FROM {table}")
        columns = [
            f"CAST({name} AS BIGINT) AS {name}" if str(kind) == "HUGEINT" else name
            for name, kind in zip(map(_name, rows.columns), rows.types, strict=True)
        ]
        return rows.project(", ".join(columns)).to_arrow_reader(_ROW_GROUP)

    def _local_paths(self, folder: Location) -> list[str]:
        """A remote table is downloaded once, however often it is scanned, and by the same driver as any other file."""
        files = parquet_files(folder)
        if folder.is_local:
            return [file.path for file in files]
        copies = [str(self._database.folder / f"{next(self._names)}.parquet") for _ in files]
        for file, copy in zip(files, copies, strict=True):
            call_retried(file.fs.get_file, file.path, copy)
        return copies


def _write_files(batches: pa.RecordBatchReader, folder: Location, threads: int) -> int:
    """Each file is encoded on a thread of its own, while the query goes on."""
    rows = 0
    pending: deque[Future[int]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        for number, groups in enumerate(_fill_files(batches)):
            if len(pending) == threads:
                rows += pending.popleft().result()
            pending.append(pool.submit(write_parquet, folder / f"part-{number:05}.parquet", batches.schema, groups))
    return rows + sum(future.result() for future in pending)


def _fill_files(batches: pa.RecordBatchReader) -> Iterator[list[pa.RecordBatch]]:
    """The row groups of each file. An empty table has one file."""
    groups: list[pa.RecordBatch] = []
    for batch in batches:
        if sum(map(len, groups)) >= _FILE_ROWS:
            yield groups
            groups = []
        groups.append(batch)
    yield groups


def _name(identifier: str) -> str:
    return '"' + identifier.replace('"', '""') + '"'


def _text(literal: str) -> str:
    return "'" + literal.replace("'", "''") + "'"
