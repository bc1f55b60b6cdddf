"""embeddings.parquet: one file, replaced in one step, whose footer says what made it."""

import json
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from embedding_lib.messages.errors import DamagedStageError, DivergedError, OutputError
from embedding_lib.settings.schema import Settings
from embedding_lib.store.locations import Location
from embedding_lib.store.manifests import FORMAT_VERSION, Counts, Stage
from embedding_lib.store.tables import EMBEDDINGS, ORIGINS, open_parquet, parquet_files, read_batches, write_parquet
from embedding_lib.store.workspace import Workspace

Rows = Callable[[int, int], tuple[NDArray[np.float32], NDArray[np.int8]]]  # vectors and origins, from first to end

_FOOTER_KEY = b"walkvec"
_ROW_GROUP_FLOATS = 1 << 22


@dataclass(frozen=True)
class Published:
    """The run that made the embeddings. After a failed run, that is not the one in run.json."""

    workspace: Workspace
    train: Stage
    input: str | None
    settings: Settings
    fingerprints: dict[str, str]  # by stage
    recipe: str  # the train stage's fingerprint, had it started afresh

    @property
    def embeddings(self) -> Location:
        return self.train.location

    @property
    def model(self) -> Location:
        return self.workspace.model(self.train.fingerprint)

    def stage(self, name: str) -> Stage:
        if name not in self.fingerprints:
            raise OutputError(f"The embeddings in {self.workspace.root} were made without a {name} stage.")
        if stage := self.workspace.finished(name, self.fingerprints[name]):
            return stage
        folder = self.workspace.folder(name, self.fingerprints[name])
        raise OutputError(f"{folder}, which the embeddings were made from, is missing or damaged. Run the job again.")


def open_published(workspace: Workspace) -> Published | None:
    metadata = _read_metadata(workspace.embeddings)
    return None if metadata is None else published_from(workspace, metadata)


def published_from(workspace: Workspace, metadata: Mapping[bytes, bytes]) -> Published:
    footer = _footer(workspace.embeddings, metadata)
    train = Stage("train", footer["fingerprint"], workspace.embeddings, footer["counts"], footer["seconds"], True)
    settings = Settings().changed(footer["settings"])
    return Published(workspace, train, footer["input"], settings, footer["stages"], footer["recipe"])


def check_finite(vectors: NDArray[np.float32]) -> None:
    if not np.isfinite([vectors.min(), vectors.max()]).all():
        raise DivergedError


def count_origins(origins: NDArray[np.int8]) -> Counts:
    return dict(zip(ORIGINS, np.bincount(origins, minlength=len(ORIGINS)).tolist(), strict=True))


def rows_of(vectors: NDArray[np.float32], origins: NDArray[np.int8]) -> Rows:
    return lambda first, end: (vectors[first:end], origins[first:end])


def publish(run: Published, nodes: Location, rows: Rows) -> None:
    """Write one row for each node, in node order."""
    total, dim = sum(run.train.counts[origin] for origin in ORIGINS), rows(0, 1)[0].shape[1]

    def batches() -> Iterator[pa.RecordBatch]:
        first = 0
        for batch in read_batches(parquet_files(nodes), min(1 << 17, _ROW_GROUP_FLOATS // dim)):
            end = first + len(batch)
            if end > total or not np.array_equal(batch["node"], np.arange(first, end)):
                break
            vectors, origins = rows(first, end)
            lists = pa.ListArray.from_arrays(np.arange(len(batch) + 1, dtype=np.int32) * dim, vectors.ravel())
            yield pa.record_batch(
                [batch["id"], batch["title"], lists, pa.array(ORIGINS).take(origins)], schema=EMBEDDINGS
            )
            first = end
        if first != total:
            raise DamagedStageError(f"{nodes} does not list its {total:,} nodes in order. Delete it and rerun.")
        run.workspace.lock.check()

    about = {
        "input": run.input,
        "settings": run.settings.model_dump(),
        "stages": run.fingerprints,
        "recipe": run.recipe,
    }
    compression = {"id": "snappy", "title": "snappy", "origin": "snappy"}  # floats do not compress
    options = {"use_dictionary": ["origin"], "compression": compression, "write_statistics": False}
    write_parquet(run.embeddings, with_footer(EMBEDDINGS, run.train, **about), batches(), **options)


def read_vectors(source: Location) -> Iterator[tuple[slice, NDArray[np.float32]]]:
    """The published vectors, a row group at a time."""
    first = 0
    with open_parquet(source) as file:
        for group in range(file.num_row_groups):
            lists = file.read_row_group(group, ["vector"])["vector"]
            yield slice(first, first := first + len(lists)), as_matrix(lists)


def as_matrix(lists: pa.ChunkedArray) -> NDArray[np.float32]:
    return np.asarray(pc.list_flatten(lists).to_numpy().reshape(len(lists), -1))


def with_footer(schema: pa.Schema, stage: Stage, **more: Any) -> pa.Schema:
    footer = {"fingerprint": stage.fingerprint, "counts": stage.counts, "seconds": stage.seconds, **more}
    return schema.with_metadata({_FOOTER_KEY: json.dumps({"format_version": FORMAT_VERSION, **footer})})


def read_footer(source: Location) -> dict[str, Any] | None:
    """None if the file is missing or is one of ours cut short. A file that someone else put there is an error."""
    metadata = _read_metadata(source)
    return None if metadata is None else _footer(source, metadata)


def _read_metadata(source: Location) -> Mapping[bytes, bytes] | None:
    if not source.exists():
        return None
    try:
        with open_parquet(source) as file:
            return file.schema_arrow.metadata or {}
    except pa.ArrowInvalid:
        with source.open() as stream:
            return None if b"PAR1".startswith(stream.read(4)) else {}


def _footer(source: Location, metadata: Mapping[bytes, bytes]) -> dict[str, Any]:
    if _FOOTER_KEY not in metadata:
        raise OutputError(f"{source} was not written by walkvec. Move it away, or write somewhere else.")
    return dict(json.loads(metadata[_FOOTER_KEY]))
