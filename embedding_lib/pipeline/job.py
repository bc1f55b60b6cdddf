"""The life cycle that every run shares: reuse what is finished, resume what was cut off, and publish last."""

import time
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property, partial

from embedding_lib.backends.protocol import Backend
from embedding_lib.messages.errors import DamagedStageError
from embedding_lib.messages.progress import log
from embedding_lib.pipeline.gates import check_drift
from embedding_lib.pipeline.previous import continues_itself, find_previous, lost_space
from embedding_lib.pipeline.publishing import describe_run, mend_side_files, publish, restore_embeddings
from embedding_lib.pipeline.recipe import Recipe, Step
from embedding_lib.store.derived import derived_states
from embedding_lib.store.manifests import SCRATCH, Stage, fingerprint, reopen_stage, write_manifest
from embedding_lib.store.published import Published, last_published
from embedding_lib.store.vectors import are_sound
from embedding_lib.store.workspace import Workspace


def run_recipe(workspace: Workspace, backend: Backend, recipe: Recipe, until: str = "train") -> dict[str, Stage]:
    """Make the recipe's stages up to `until`, holding OUTPUT's lock. Returns them by name."""
    workspace.claim(recipe.command)
    with workspace.writing(recipe.settings):
        backend.expect(workspace.lock.file, recipe.shared_inputs)
        return Job(workspace, backend, recipe).run(until)


class Job:
    """One recipe on one OUTPUT. Making one writes nothing, and `run` needs the workspace's lock."""

    def __init__(
        self, workspace: Workspace, backend: Backend, recipe: Recipe, borrowed: Mapping[str, Stage] | None = None
    ) -> None:
        """`borrowed` stages are another workspace's."""
        self.workspace, self.backend, self.recipe = workspace, backend, recipe
        self.settings = recipe.settings
        self.stages = dict(borrowed or {})
        self.published = last_published(workspace)
        self.fingerprints = recipe.fingerprints()
        self._afresh = self.fingerprints["train"]
        self.previous: Published | None = None
        if recipe.stored_as or self._is_finished_update():
            assert self.published is not None
            self.fingerprints["train"] = self.published.train.fingerprint
        elif previous := find_previous(self.settings.train, workspace, self.published):
            self.previous = previous
            self.fingerprints["train"] = fingerprint(self._afresh, previous.version)

    def is_finished(self, name: str) -> bool:
        if name != "train":
            return self.workspace.finished(name, self.fingerprints[name]) is not None
        run = self.published
        if run is None or run.train.fingerprint != self.fingerprints["train"]:
            return False
        return self._has_embeddings and run.has_sound_model()

    def run(self, until: str = "train") -> dict[str, Stage]:
        if until == "train":
            self._mend_embeddings()
        publishes = until == "train" and not self.is_finished("train")
        for step in self.recipe.steps:
            if step.name not in self.stages:
                self._make(step)
            if step.name == until:
                return self.stages
            if publishes:
                step.check(self)
        self._record(self._train() if publishes else self._reuse_embeddings())
        (self.workspace.model(self.fingerprints["train"]).parent / SCRATCH).remove()
        self.workspace.clean(keep=self.fingerprints.values())
        self._report_stale_results()
        return self.stages

    @cached_property
    def _has_embeddings(self) -> bool:
        return self.published is not None and are_sound(self.published)

    def _is_finished_update(self) -> bool:
        """Running an update again must reuse it, when what it continued has been replaced by it or deleted."""
        run, previous = self.published, self.settings.train.previous
        if run is None or previous is None or run.recipe != self._afresh:
            return False
        if not continues_itself(self.settings.train, self.workspace):
            is_gone = not Workspace(previous).root.exists()
            if not is_gone or run.settings.train.previous != previous:
                return False
        return run.has_sound_model()

    def _mend_embeddings(self) -> None:
        """Before anything else, so that the space is kept whatever becomes of this run."""
        if self.published is not None and not self._has_embeddings:
            self._has_embeddings = restore_embeddings(self.published)
            needs_them = continues_itself(self.settings.train, self.workspace) or self.previous is None
            if not self._has_embeddings and self.settings.train.previous is not None and needs_them:
                raise lost_space(self.workspace)

    def _make(self, step: Step) -> None:
        self._clear_failed(step.name)
        build = partial(step.build, self)
        self._record(self.workspace.stage(step.name, self.fingerprints[step.name], build, resume=step.resumable))

    def _reuse_embeddings(self) -> Stage:
        assert self.published is not None
        log.info("train: reused")
        mend_side_files(self.published)
        return self.published.train

    def _train(self) -> Stage:
        log.info("train: started")
        if self.settings.train.previous is not None and self.previous is None:
            log.warning("train: nothing has been published in %s, so this run starts a new space", self.workspace.root)
        self._clear_failed("train")
        began, model = time.perf_counter(), self.workspace.model(self.fingerprints["train"])
        reopen_stage(model.parent)
        try:
            fitted = self.recipe.train.fit(self, model)
            check_drift(fitted.counts, self.settings)
            seconds = round(time.perf_counter() - began, 3)
            stage = Stage("train", self.fingerprints["train"], self.workspace.embeddings, fitted.counts, seconds, False)
            footer = describe_run(self.recipe, self.stages | {"train": stage}, fitted)
            footer["continues_itself"] = continues_itself(self.settings.train, self.workspace)
            self.workspace.lock.check()
            write_manifest(model.parent, stage, footer=footer)
            self.published = Published(self.workspace, footer)
            publish(self.published, fitted)
        except DamagedStageError:
            (model.parent / SCRATCH).remove()  # or every later run would fail on the same file
            raise
        return replace(stage, seconds=round(time.perf_counter() - began, 3))

    def _record(self, stage: Stage) -> None:
        self.stages[stage.name] = stage
        about = {"input": self.recipe.input, "settings": self.settings.model_dump(), "backend": self.backend.name}
        itself = continues_itself(self.settings.train, self.workspace)
        self.workspace.record_stage(stage, self.fingerprints, continues_itself=itself, **about)

    def _clear_failed(self, name: str) -> None:
        """Runs that fail night after night must not pile up stages either."""
        published = self.published.fingerprints.get(name) if self.published else None
        self.workspace.clean(keep=[self.fingerprints[name], published, self.workspace.fingerprint_of(name)], only=name)

    def _report_stale_results(self) -> None:
        stale = [name for name, state in derived_states(self.workspace, self.published).items() if state == "stale"]
        if stale:
            log.warning("made from earlier embeddings, and now stale: %s", ", ".join(stale))
