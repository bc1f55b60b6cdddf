"""A temporary DuckDB database: its limits, its errors, and Ctrl-C in the middle of a query."""

import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import duckdb
import pyarrow as pa

from embedding_lib.backends.embedded.threads import result_of
from embedding_lib.backends.machine import Resources, gigabytes
from embedding_lib.backends.protocol import Result
from embedding_lib.messages.errors import DamagedStageError, LimitError, StorageError

# DuckDB's limit covers only its own buffers, and it spills to disk beyond them at little cost.
_MEMORY_SHARE = 0.2
_BYTES_PER_THREAD = 256 << 20


@dataclass(frozen=True)
class Database:
    connection: duckdb.DuckDBPyConnection
    folder: Path  # local, and removed with the database
    threads: int
    memory: int
    _caller: ThreadPoolExecutor

    def run(self, statement: Callable[[], Result]) -> Result:
        """Call DuckDB from another thread, so that Ctrl-C reaches this one as a KeyboardInterrupt."""
        future = self._caller.submit(statement)
        try:
            return result_of(future)
        except (duckdb.Error, OSError) as error:
            self._explain(str(error).partition("\n")[0].rstrip("."))
            raise
        finally:
            while not future.done():
                self.connection.interrupt()
                wait([future], 0.05)

    def _explain(self, reason: str) -> None:
        """By the text, because an error in a stream of Arrow batches arrives as a plain OSError."""
        if "No space left" in reason or "max_temp_directory_size" in reason or "failed to offload" in reason:
            raise StorageError(f"The disk is full at {self.folder.parent}. Point TMPDIR at a larger one.") from None
        if "Out of Memory Error" in reason:
            raise LimitError(
                f"A query does not fit in {gigabytes(self.memory)} of memory, even with the disk's help. "
                "Use a larger machine, or backend=spark."
            ) from None
        if "IO Error" in reason:
            raise StorageError(f"The storage failed: {reason}.") from None
        if "magic bytes" in reason or "too small to be a Parquet" in reason or "TProtocolException" in reason:
            raise DamagedStageError(f"A stored table is damaged: {reason}.") from None


@contextmanager
def open_database(resources: Resources) -> Iterator[Database]:
    memory = max(_BYTES_PER_THREAD, int(resources.memory * _MEMORY_SHARE))
    threads = min(resources.cores, memory // _BYTES_PER_THREAD)
    with tempfile.TemporaryDirectory(prefix="walkvec-") as folder:
        config: dict[str, str | bool | int | float | list[str]] = {
            "threads": threads,
            "memory_limit": f"{memory}B",
            "temp_directory": str(Path(folder, "spill")),
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "python_enable_replacements": False,
            "preserve_insertion_order": False,
            "default_null_order": "nulls_first_on_asc_last_on_desc",  # as in Spark
        }
        try:
            with duckdb.connect(config=config) as connection, ThreadPoolExecutor(1) as caller:
                connection.execute("SET enable_progress_bar = false")
                yield Database(connection, Path(folder), threads, memory, caller)
        finally:
            pa.default_memory_pool().release_unused()
