"""Publishing vectors that come from one command, with no stages before them: of words, groups or whole graphs."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from embedding_lib.kernels.compiling import Floats
from embedding_lib.settings.schema import Settings
from embedding_lib.store.locations import Location
from embedding_lib.store.manifests import SCRATCH, Counts, Stage
from embedding_lib.store.published import Published, check_finite, count_origins, publish, rows_of
from embedding_lib.store.tables import NODES, ORIGINS, write_parquet
from embedding_lib.store.workspace import STAGES, Workspace


@dataclass(frozen=True)
class FlatRun:
    workspace: Workspace
    settings: Settings
    identity: str
    began: float = field(default_factory=time.perf_counter)

    @property
    def folder(self) -> Location:
        """For what belongs with these embeddings, and goes when they do."""
        return self.workspace.folder("train", self.identity)

    def publish(self, ids: pa.Array, titles: pa.Array, vectors: Floats, counts: Counts) -> Stage:
        """A row of zeros is published as unreached."""
        check_finite(vectors)
        workspace, names = self.workspace, self.folder / SCRATCH / "names"
        origins = np.where(vectors.any(axis=1), ORIGINS.index("trained"), ORIGINS.index("unreached")).astype(np.int8)
        write_parquet(names / "0.parquet", NODES, [pa.table([np.arange(len(ids)), ids, titles], schema=NODES)])
        seconds = round(time.perf_counter() - self.began, 3)
        stage = Stage("train", self.identity, workspace.embeddings, count_origins(origins) | counts, seconds, False)
        run = Published(workspace, stage, workspace.input, self.settings, {"train": self.identity}, self.identity)
        publish(run, names, rows_of(vectors, origins))
        workspace.record(stage, self.settings)
        workspace.clean(STAGES, [self.identity])
        return stage


@contextmanager
def flat_run(workspace: Workspace, settings: Settings, input: str | None, identity: str) -> Iterator[FlatRun]:
    """`workspace` has been claimed for the command."""
    workspace.input, run = input, FlatRun(workspace, settings, identity)
    with workspace.writing(settings):
        try:
            (run.folder / SCRATCH).remove()
            yield run
        finally:
            (run.folder / SCRATCH).remove()
