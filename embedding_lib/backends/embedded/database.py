"""A temporary DuckDB database: its limits, its errors, and Ctrl-C in the middle of a query."""

import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing, contextmanager
from pathlib import Path

import duckdb
import pyarrow as pa

from embedding_lib.backends.embedded.threads import result_of
from embedding_lib.backends.machine import Resources, gigabytes
from embedding_lib.backends.protocol import Result
from embedding_lib.messages.errors import DamagedStageError, LimitError, StorageError

_MEMORY_SHARE = 0.2  # DuckDB's limit covers only its own buffers
_BYTES_PER_THREAD = 256 << 20


class Database:
    """`folder` is local, and is removed with the database.

    DuckDB fills whatever memory it is allowed, though spilling costs it little. So the limit starts at what its
    threads need, and grows with the data up to a share of the machine.
    """

    def __init__(self, resources: Resources, folder: Path) -> None:
        self.folder = folder
        self._most_memory = max(_BYTES_PER_THREAD, int(resources.memory * _MEMORY_SHARE))
        self.threads = min(resources.cores, self._most_memory // _BYTES_PER_THREAD)
        self._memory = self.threads * _BYTES_PER_THREAD
        self._data_bytes = 0
        self._caller = ThreadPoolExecutor(1)
        self.connection = duckdb.connect(
            config={
                "threads": self.threads,
                "memory_limit": f"{self._memory}B",
                "temp_directory": str(folder / "spill"),
                "allocator_bulk_deallocation_flush_threshold": "32MiB",
                "autoinstall_known_extensions": False,
                "autoload_known_extensions": False,
                "python_enable_replacements": False,
                "preserve_insertion_order": False,
                # Its estimates for Parquet files are far out, and would have it build hash tables of the edges.
                "disabled_optimizers": "join_order,build_side_probe_side",
                "default_null_order": "nulls_first_on_asc_last_on_desc",  # as in Spark
            }
        )
        self.connection.execute("SET enable_progress_bar = false")

    def allow_for(self, data_bytes: int) -> None:
        """Raise the memory limit for this much more data."""
        self._data_bytes += data_bytes
        self._memory = min(max(self._memory, 2 * self._data_bytes), self._most_memory)
        self.connection.execute(f"SET memory_limit = '{self._memory}B'")

    def close(self) -> None:
        self._caller.shutdown()
        self.connection.close()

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
            pa.default_memory_pool().release_unused()

    def _explain(self, reason: str) -> None:
        """By the text, because an error in a stream of Arrow batches arrives as a plain OSError."""
        if "failed to offload" in reason or ("IO Error" in reason and "No space left" in reason):
            raise StorageError(f"The disk is full at {self.folder.parent}. Point TMPDIR at a larger one.") from None
        if "Out of Memory Error" in reason:
            raise LimitError(
                f"A query does not fit in {gigabytes(self._memory)} of memory, even with the disk's help. "
                "Use a larger machine, or backend=spark."
            ) from None
        if "IO Error" in reason:
            raise StorageError(f"The storage failed: {reason}.") from None
        if "magic bytes" in reason or "too small to be a Parquet" in reason or "TProtocolException" in reason:
            raise DamagedStageError(f"A stored table is damaged: {reason}.") from None


@contextmanager
def open_database(resources: Resources) -> Iterator[Database]:
    with (
        tempfile.TemporaryDirectory(prefix="walkvec-") as folder,
        closing(Database(resources, Path(folder))) as database,
    ):
        yield database
