"""embeddings.parquet: one file, replaced in one step, whose footer says what made it."""

from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from embedding_lib.messages.errors import DamagedStageError, DivergedError, OutputError
from embedding_lib.settings.migration import stored_settings
from embedding_lib.settings.schema import Settings
from embedding_lib.store.checksums import reads_whole
from embedding_lib.store.footers import Footer, read_footer, with_footer
from embedding_lib.store.locations import Location
from embedding_lib.store.manifests import Counts, Stage, read_manifest
from embedding_lib.store.records import migrated_footer, model_footers
from embedding_lib.store.tables import EMBEDDINGS, ORIGINS, parquet_files, read_batches, write_parquet
from embedding_lib.store.workspace import Workspace

Vectors = NDArray[np.float32]
Origins = NDArray[np.int8]  # positions in ORIGINS
Rows = Callable[[int, int], tuple[Vectors, Origins]]  # from first to end

TRAINED, FOLDED, UNREACHED = range(len(ORIGINS))

_ROW_GROUP_ROWS, _ROW_GROUP_FLOATS = 1 << 17, 1 << 21


@dataclass(frozen=True)
class Fitted:
    """What training hands over to be published."""

    rows: Rows
    counts: Counts  # with a count for each of ORIGINS
    names: pa.Table | None = None  # each row's id and title, unless the rows are the graph stage's nodes
    notes: Mapping[str, Any] = field(default_factory=dict)  # for the footer

    @classmethod
    def of(cls, vectors: Vectors, origins: Origins) -> "Fitted":
        return cls(lambda first, end: (vectors[first:end], origins[first:end]), count_origins(origins))

    @classmethod
    def named(cls, ids: pa.Array, titles: pa.Array | None, vectors: Vectors, counts: Counts) -> "Fitted":
        """For words, groups and graphs. A row of zeros is unreached."""
        check_finite(vectors)
        plain = cls.of(vectors, np.where(vectors.any(axis=1), TRAINED, UNREACHED).astype(np.int8))
        names = pa.table({"id": ids, "title": pa.nulls(len(ids), pa.string()) if titles is None else titles})
        return cls(plain.rows, plain.counts | counts, names)


@dataclass(frozen=True)
class Published:
    """The run that made the embeddings. After a failed run, that is not the one in run.json."""

    workspace: Workspace
    footer: Footer

    @cached_property
    def settings(self) -> Settings:
        return stored_settings(self.footer["settings"])

    @property
    def train(self) -> Stage:
        footer = self.footer
        return Stage("train", footer["fingerprint"], self.embeddings, footer["counts"], footer["seconds"], reused=True)

    @property
    def input(self) -> str | None:
        return self.footer["input"]  # type: ignore[no-any-return]

    @property
    def fingerprints(self) -> dict[str, str]:
        return dict(self.footer["stages"])

    @property
    def recipe(self) -> str:
        """The train stage's fingerprint, had it started afresh."""
        return str(self.footer["recipe"])

    @property
    def version(self) -> str:
        """Names these very vectors. Two trainings with one fingerprint differ when several threads train."""
        return str(self.footer["version"])

    @property
    def notes(self) -> dict[str, Any]:
        return dict(self.footer["notes"])

    @property
    def rows(self) -> int:
        return int(sum(self.footer["counts"][origin] for origin in ORIGINS))

    @property
    def embeddings(self) -> Location:
        return self.workspace.embeddings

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

    @property
    def side_files(self) -> list[str]:
        """Published beside the embeddings, as copies of a stage's files."""
        return list(self.footer["side_files"])

    def side_file_in_stage(self, name: str) -> Location:
        stage = self.footer["side_files"][name]
        return self.workspace.folder(stage, self.fingerprints[stage]) / name

    def counts_of(self, name: str) -> Counts:
        """Of a stage before training, even if it is gone. Empty if they are not known."""
        if name in self.footer["stage_counts"]:
            return dict(self.footer["stage_counts"][name])
        manifest = read_manifest(self.workspace.folder(name, self.fingerprints.get(name, "")))
        return dict(manifest["counts"]) if manifest else {}

    def has_sound_model(self) -> bool:
        if self.footer["format_version"] > 1:
            manifest = read_manifest(self.model.parent)
            is_its_own = manifest is not None and manifest["footer"]["version"] == self.version
            return is_its_own and self.workspace.finished("train", self.train.fingerprint) is not None
        return self.footer["command"] != "run" or reads_whole(self.model)  # format 1 kept no manifest of it


def open_published(workspace: Workspace) -> Published | None:
    """From the footer alone. None if the file is missing, or its footer is damaged."""
    footer = read_footer(workspace.embeddings)
    return None if footer is None else Published(workspace, migrated_footer(footer))


def last_published(workspace: Workspace) -> Published | None:
    """The same, or else from a copy of the footer: the run whose embeddings should be there."""
    if run := open_published(workspace):
        return run
    copies = [*model_footers(workspace.root), workspace.record.get("published", {}).get("footer")]
    return next((Published(workspace, footer) for footer in copies if footer), None)


def count_origins(origins: Origins) -> Counts:
    return dict(zip(ORIGINS, np.bincount(origins, minlength=len(ORIGINS)).tolist(), strict=True))


def check_finite(vectors: Vectors) -> None:
    if not np.isfinite([vectors.min(), vectors.max()]).all():
        raise DivergedError


def write_embeddings(run: Published, fitted: Fitted, nodes: Location | None, before: Callable[[], None]) -> None:
    """`nodes` is the graph stage's table. `before` is called when only the replacing of the file is left to do."""
    dim = fitted.rows(0, 1)[0].shape[1]
    size = min(_ROW_GROUP_ROWS, _ROW_GROUP_FLOATS // dim)

    def batches() -> Iterator[pa.RecordBatch]:
        first = 0
        for names in _node_names(nodes, run.rows, size) if nodes else fitted.names.to_batches(size):  # type: ignore[union-attr]
            vectors, origins = fitted.rows(first, first + len(names))
            lists = pa.ListArray.from_arrays(np.arange(len(names) + 1, dtype=np.int32) * dim, vectors.ravel())
            columns = [names["id"], names["title"], lists, pa.array(ORIGINS).take(origins)]
            yield pa.record_batch(columns, schema=EMBEDDINGS)
            first += len(names)

    def one_batch_ahead() -> Iterator[pa.RecordBatch]:
        """The next batch is made while this one is encoded."""
        with ThreadPoolExecutor(1) as pool:
            made = batches()
            coming = pool.submit(next, made, None)
            while (batch := coming.result()) is not None:
                coming = pool.submit(next, made, None)
                yield batch
        before()

    write_parquet(
        run.embeddings,
        with_footer(EMBEDDINGS, run.footer),
        one_batch_ahead(),
        use_dictionary=["origin"],
        compression={"id": "snappy", "title": "snappy", "origin": "snappy"},  # floats do not compress
        write_statistics=False,
        write_page_checksum=True,
    )


def _node_names(nodes: Location, total: int, size: int) -> Iterator[pa.RecordBatch]:
    first = 0
    for batch in read_batches(parquet_files(nodes), size, ["node", "id", "title"]):
        end = first + len(batch)
        if end > total or not np.array_equal(batch["node"], np.arange(first, end)):
            break
        yield batch
        first = end
    if first != total:
        raise DamagedStageError(f"{nodes} does not list its {total:,} nodes in order. Delete it and rerun.")
