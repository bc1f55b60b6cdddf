"""One way from an ingested input to published embeddings: its stages' fingerprints, and making each of them."""

import time
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from itertools import pairwise
from typing import TYPE_CHECKING

from embedding_lib.backends.spark.jvm import driver_resources
from embedding_lib.backends.spark.session import Cluster
from embedding_lib.ingest.sources import side_versions
from embedding_lib.messages.errors import DamagedStageError
from embedding_lib.messages.progress import log
from embedding_lib.models.memory import choose_blocks
from embedding_lib.pipeline.previous import Previous, open_previous
from embedding_lib.settings.schema import Settings
from embedding_lib.settings.sections import Holdout
from embedding_lib.store.locations import Location
from embedding_lib.store.manifests import SCRATCH, Counts, Stage, fingerprint
from embedding_lib.store.published import Published, Rows, count_origins, open_published, publish, rows_of
from embedding_lib.store.workspace import STAGES, Workspace

if TYPE_CHECKING:
    from embedding_lib.models.graph_bert.features import Features
    from embedding_lib.models.updates import Update


class Job:
    """Each stage imports its own code, so a run that reuses one does not pay for that."""

    def __init__(
        self, workspace: Workspace, cluster: Cluster, settings: Settings, ingest: str, holdout: Holdout | None = None
    ) -> None:
        self.workspace, self.cluster, self.settings, self._holdout = workspace, cluster, settings, holdout
        self.published = open_published(workspace)
        self.stages: dict[str, Stage] = {}
        self._feature_files = side_versions(settings.features.file, workspace.root)
        self.fingerprints = self._chain(ingest, None)
        self._recipe = self.fingerprints["train"]
        self._previous: Previous | None = None
        if self._has_updated_itself():
            assert self.published is not None
            self.fingerprints = self.published.fingerprints
        elif previous := open_previous(settings.train, workspace):
            self._previous, self.fingerprints = previous, self._chain(ingest, previous.digest)

    def finished(self, name: str) -> Stage | None:
        if name != "train":
            return self.workspace.finished(name, self.fingerprints[name])
        train = self.published and self.published.train
        return train if train and train.fingerprint == self.fingerprints[name] else None

    def ingest(self, read: Callable[[Location], Counts]) -> Stage:
        return self._make("ingest", read)

    def graph(self, ingest: Stage) -> Stage:
        def build(folder: Location) -> Counts:
            from embedding_lib.graph.stage import build_graph

            return build_graph(self.cluster.spark, ingest, self.settings.graph, self._holdout, folder)

        return self._make("graph", build)

    def sample(self) -> None:
        """Make what the model trains on, if that is more than the graph."""
        if "walk" in self.fingerprints:
            self._walk()
        elif "context" in self.fingerprints:
            from embedding_lib.models.graph_bert.contexts import write_contexts

            self._make(
                "context", partial(write_contexts, self.cluster, self.stages["graph"], self.settings), resume=True
            )

    def check_training(self) -> None:
        """Refuse a model that fits nowhere, or features that cannot be read, before the work that leads up to them."""
        _ = self.blocks, self._features

    @cached_property
    def _features(self) -> "Features | None":
        if self.settings.train.model != "graph-bert":
            return None
        from embedding_lib.models.node_models import choose_features

        return choose_features(self.stages["graph"], self.settings)

    def _walk(self) -> Stage:
        def build(folder: Location) -> Counts:
            from embedding_lib.walks.stage import write_walks

            graph, update = self.stages["graph"], self._update
            if update is None:
                return write_walks(self.cluster, graph, self.settings, folder)
            known = None if self.settings.graph.directed else update.undirected
            return write_walks(self.cluster, graph, self.settings, folder, update.changed, known) | update.counts

        return self._make("walk", build, resume=True)

    def train(self) -> Stage:
        if done := self.finished("train"):
            log.info("train: reused")
        else:
            self._clear_failed("train")
            done = self._train_and_publish()
        self._record(done)
        (self.workspace.model(done.fingerprint).parent / SCRATCH).remove()
        self.workspace.clean(STAGES, self.fingerprints.values())
        return done

    @cached_property
    def blocks(self) -> int | None:
        return choose_blocks(self.stages["graph"], self.settings, self.cluster)

    def _train_and_publish(self) -> Stage:
        threads, identity = self.settings.train.threads or driver_resources().cores, self.fingerprints["train"]
        if not self.blocks:
            self.cluster.stop()
        log.info("train: started")
        began, model = time.perf_counter(), self.workspace.model(identity)
        counts, rows = self._fit(self.settings.changed({"train.threads": threads}), model)
        seconds = round(time.perf_counter() - began, 3)
        stage = Stage("train", identity, self.workspace.embeddings, counts, seconds, reused=False)
        run = Published(self.workspace, stage, self.workspace.input, self.settings, self.fingerprints, self._recipe)
        try:
            publish(run, self.stages["graph"].location / "nodes", rows)
        except DamagedStageError:
            (model.parent / SCRATCH).remove()
            raise
        return replace(stage, seconds=round(time.perf_counter() - began, 3))

    def _fit(self, settings: Settings, model: Location) -> tuple[Counts, Rows]:
        graph = self.stages["graph"]
        if self.blocks:
            from embedding_lib.backends.spark.frames import run_tasks
            from embedding_lib.models.skipgram.blocks.engine import fit_blocks

            runner = partial(run_tasks, self.cluster.spark)
            return fit_blocks(runner, graph, self.stages["walk"], settings, self.blocks, model)
        from embedding_lib.models.skipgram.training import fit, place_the_rest

        if settings.train.walks:
            vectors, trained = fit(graph, self.stages["walk"], settings, model, self._update)
        else:
            from embedding_lib.models.node_models import fit_model

            vectors, trained = fit_model(self.stages, settings, model, self._features)
        origins, vectors = place_the_rest(graph, vectors, trained), vectors[:, : settings.train.dim]
        return count_origins(origins) | (self._update.drift(vectors) if self._update else {}), rows_of(vectors, origins)

    @cached_property
    def _update(self) -> "Update | None":
        from embedding_lib.models.updates import compare

        directed = self.settings.graph.directed
        return compare(self._previous, self.stages["graph"], directed=directed) if self._previous else None

    def _chain(self, ingest: str, previous: str | None) -> dict[str, str]:
        """Each stage's fingerprint covers the one before it and its own settings."""
        chain, besides = {"ingest": ingest}, {"graph": self._holdout, "walk": previous, "train": self._feature_files}
        for before, name in pairwise(self.settings.stages):
            chain[name] = fingerprint(name, chain[before], self.settings.affecting(name), besides.get(name))
        return chain

    def _has_updated_itself(self) -> bool:
        """Running such an update again must reuse it, not update the update."""
        previous, run = self.settings.train.previous, self.published
        if previous is None or Location.at(previous) != self.workspace.root or not run or run.recipe != self._recipe:
            return False
        return self.workspace.finished("walk", run.fingerprints["walk"]) is not None

    def _make(self, name: str, build: Callable[[Location], Counts], *, resume: bool = False) -> Stage:
        self._clear_failed(name)
        return self._record(self.workspace.stage(name, self.fingerprints[name], build, resume=resume))

    def _record(self, stage: Stage) -> Stage:
        self.stages[stage.name] = stage
        self.workspace.record(stage, self.settings)
        return stage

    def _clear_failed(self, name: str) -> None:
        """Runs that fail night after night must not pile up stages either."""
        published = self.published.fingerprints.get(name) if self.published else None
        self.workspace.clean([name], [self.fingerprints[name], published, self.workspace.fingerprint_of(name)])
