"""Putting embeddings and their side files in place, from a new model or again from a stored one."""

import shutil
import time
import uuid
from collections.abc import Mapping

from embedding_lib.messages.progress import log
from embedding_lib.models.registry import MODELS
from embedding_lib.pipeline.recipe import Recipe
from embedding_lib.store.derived import damaged_side_files
from embedding_lib.store.footers import Footer, new_footer
from embedding_lib.store.manifests import Stage
from embedding_lib.store.published import Fitted, Published, write_embeddings
from embedding_lib.store.vectors import file_version


def describe_run(recipe: Recipe, stages: Mapping[str, Stage], fitted: Fitted) -> Footer:
    return new_footer(
        stages["train"],
        command=recipe.command,
        input=recipe.input,
        settings=recipe.settings.model_dump(),
        stages={name: stage.fingerprint for name, stage in stages.items()},
        stage_counts={name: stage.counts for name, stage in stages.items() if name != "train"},
        recipe=recipe.fingerprints()["train"],
        version=uuid.uuid4().hex,
        time=time.time(),
        side_files=dict(recipe.side_files),
        notes=dict(fitted.notes),
    )


def publish(run: Published, fitted: Fitted) -> None:
    """No store replaces several files in one step. So the old side files go first, and two runs are never mixed."""
    workspace = run.workspace

    def remove_side_files() -> None:
        workspace.lock.check()
        for name in run.side_files:
            (workspace.root / name).remove()

    nodes = None
    if fitted.names is None:
        nodes = workspace.folder("graph", run.fingerprints["graph"]) / "nodes"
    write_embeddings(run, fitted, nodes, before=remove_side_files)
    mend_side_files(run)
    workspace.save(published={"file_version": file_version(workspace)})


def mend_side_files(run: Published) -> None:
    """Copy each that is missing or damaged from its stage."""
    for name in damaged_side_files(run):
        source = run.side_file_in_stage(name)
        with (run.workspace.root / name).replacing() as draft, source.open() as stream, draft.create() as copy:
            shutil.copyfileobj(stream, copy)


def restore_embeddings(run: Published) -> bool:
    """Write a run's embeddings again, if its model and graph are sound. Returns whether it could."""
    if run.footer["command"] != "run" or not run.has_sound_model():
        return False
    graph = run.workspace.finished("graph", run.fingerprints["graph"])
    fitted = graph and MODELS[run.settings.train.model].restore({"graph": graph}, run.settings, run.model)
    if not fitted:
        return False
    publish(run, fitted)
    log.warning("%s was missing or damaged, and has been written again from its model", run.embeddings)
    return True
