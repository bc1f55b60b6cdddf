"""Reading embeddings.parquet, with its checksums."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.typing import NDArray

from embedding_lib.messages.errors import DamagedEmbeddingsError, DamagedStageError
from embedding_lib.store.footers import footer_in
from embedding_lib.store.published import TRAINED, Published, Vectors
from embedding_lib.store.records import migrated_footer
from embedding_lib.store.tables import ORIGINS, open_bytes, reporting_damage
from embedding_lib.store.workspace import Workspace

_THREADS = 8


class StoredVectors(NamedTuple):
    ids: pa.ChunkedArray
    titles: pa.ChunkedArray
    vectors: Vectors
    origins: NDArray[np.int32]
    run: Published


def load_vectors(workspace: Workspace) -> StoredVectors:
    """Threads decode a row group each. They share one open file, so a run that replaces it cannot mix two."""
    with _opened(workspace) as (metadata, read_group):
        run = Published(workspace, migrated_footer(footer_in(workspace.embeddings, metadata.metadata or {})))
        groups = range(metadata.num_row_groups)
        firsts = np.cumsum([0, *(metadata.row_group(group).num_rows for group in groups)])
        dim = metadata.row_group(0).column(2).num_values // firsts[1]
        vectors = np.empty((metadata.num_rows, dim), np.float32)

        def decode(group: int) -> pa.Table:
            table, vectors[firsts[group] : firsts[group + 1]] = read_group(group)
            return table

        with ThreadPoolExecutor(_THREADS) as pool:
            table = pa.concat_tables(pool.map(decode, groups))
    return StoredVectors(table["id"], table["title"], vectors, table["origin"].to_numpy(), run)


def file_version(workspace: Workspace) -> str | None:
    """What a remote store calls this upload of the file. A local file's time says nothing of its content."""
    return None if workspace.root.is_local else workspace.embeddings.files()[0].version


def are_sound(run: Published) -> bool:
    """Reads the whole file, unless the store says that it is the very one that was uploaded."""
    workspace = run.workspace
    if not workspace.embeddings.exists():
        return False
    uploaded = workspace.record.get("published", {}).get("file_version")
    if uploaded and uploaded == file_version(workspace):
        return True
    try:
        with _opened(workspace) as (metadata, read_group), ThreadPoolExecutor(_THREADS) as pool:
            rows = pool.map(lambda group: len(read_group(group)[0]), range(metadata.num_row_groups))
            footer = migrated_footer(footer_in(workspace.embeddings, metadata.metadata or {}))
            return bool(sum(rows) == run.rows and footer["version"] == run.version)
    except DamagedEmbeddingsError:
        return False


@contextmanager
def _opened(workspace: Workspace) -> Iterator[tuple[pq.FileMetaData, Callable[[int], tuple[pa.Table, Vectors]]]]:
    try:
        with reporting_damage(workspace.embeddings, ""), open_bytes(workspace.embeddings) as stream:
            metadata = pq.ParquetFile(stream).metadata
            has_checksums = footer_in(workspace.embeddings, metadata.metadata or {})["format_version"] > 1
            # Opening moves the stream without its lock, so every reader is opened before any thread reads.
            options = {"metadata": metadata, "read_dictionary": ["origin"], "page_checksum_verification": True}
            readers = [pq.ParquetFile(stream, **options) for _ in range(metadata.num_row_groups)]
            yield metadata, lambda group: _read_group(readers[group], group, has_checksums)
    except (DamagedStageError, ValueError) as error:
        raise DamagedEmbeddingsError(workspace.embeddings.url, workspace.command) from error


def _read_group(file: pq.ParquetFile, group: int, has_checksums: bool) -> tuple[pa.Table, Vectors]:
    table = file.read_row_group(group, use_threads=False)
    vectors = pc.list_flatten(table["vector"]).to_numpy().reshape(len(table), -1)
    coded = table["origin"].combine_chunks()
    origins = pc.index_in(coded.dictionary, pa.array(ORIGINS)).take(coded.indices)
    if origins.null_count or not (has_checksums or vectors[np.asarray(origins) == TRAINED].any(axis=1).all()):
        raise ValueError("a row has been overwritten")
    return table.select(["id", "title"]).append_column("origin", origins), vectors
