"""embeddings.parquet: one file, replaced in one step, whose footer says what made it."""

import json
import time
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from embedding_lib.runtime.errors import DamagedStageError, OutputError
from embedding_lib.runtime.manifests import FORMAT_VERSION, Counts, Stage
from embedding_lib.runtime.storage import Location
from embedding_lib.runtime.tables import EMBEDDINGS, ORIGINS, open_parquet, parquet_files, read_batches, write_parquet

_FOOTER_KEY = b"walkvec"
_ROW_GROUP_FLOATS = 1 << 22


def publish(
    nodes: Location,
    vectors: NDArray[np.float32],
    origins: NDArray[np.int8],
    identity: str,
    counts: Counts,
    began: float,
    target: Location,
) -> Stage:
    """Write one row for each node, in node order. `began` is when the stage started, by `time.perf_counter`."""
    total, dim = vectors.shape

    def batches() -> Iterator[pa.RecordBatch]:
        first = 0
        for batch in read_batches(parquet_files(nodes), min(1 << 17, _ROW_GROUP_FLOATS // dim)):
            end = first + len(batch)
            if not np.array_equal(batch["node"], np.arange(first, end)):
                break
            rows = pa.ListArray.from_arrays(np.arange(len(batch) + 1, dtype=np.int32) * dim, vectors[first:end].ravel())
            origin = pa.array(ORIGINS).take(origins[first:end])
            yield pa.record_batch([batch["id"], batch["title"], rows, origin], schema=EMBEDDINGS)
            first = end
        if first != total:
            raise DamagedStageError(f"{nodes} does not list its {total:,} nodes in order. Delete it and rerun.")

    schema = with_footer(EMBEDDINGS, identity, counts, round(time.perf_counter() - began, 3))
    compression = {"id": "snappy", "title": "snappy", "origin": "snappy"}  # floats do not compress
    write_parquet(target, schema, batches(), use_dictionary=["origin"], compression=compression, write_statistics=False)
    return Stage("train", identity, target, counts, round(time.perf_counter() - began, 3), reused=False)


def with_footer(schema: pa.Schema, identity: str, counts: Counts, seconds: float) -> pa.Schema:
    footer = {"format_version": FORMAT_VERSION, "fingerprint": identity, "counts": counts, "seconds": seconds}
    return schema.with_metadata({_FOOTER_KEY: json.dumps(footer)})


def read_footer(source: Location) -> dict[str, Any] | None:
    """None if the file is missing or is one of ours cut short. A file that someone else put there is an error."""
    if not source.exists():
        return None
    try:
        with open_parquet(source) as file:
            metadata = file.schema_arrow.metadata or {}
    except pa.ArrowInvalid:
        with source.open() as stream:
            if b"PAR1".startswith(stream.read(4)):
                return None
        metadata = {}
    if _FOOTER_KEY not in metadata:
        raise OutputError(f"{source} was not written by walkvec. Move it away, or choose another OUTPUT.")
    return dict(json.loads(metadata[_FOOTER_KEY]))


def published_stage(source: Location) -> Stage | None:
    footer = read_footer(source)
    if footer is None:
        return None
    return Stage("train", footer["fingerprint"], source, footer["counts"], footer["seconds"], reused=True)
