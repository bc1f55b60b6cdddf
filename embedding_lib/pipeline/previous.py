"""Finding the earlier run that `train.previous` names."""

import zipfile
from dataclasses import dataclass

from embedding_lib.messages.errors import OutputError, SettingsError
from embedding_lib.models.checkpoints import content_digest
from embedding_lib.settings.sections import TrainSettings
from embedding_lib.store.manifests import Stage, fingerprint
from embedding_lib.store.published import Published, open_published
from embedding_lib.store.workspace import Workspace


@dataclass(frozen=True)
class Previous:
    run: Published
    graph: Stage
    digest: str  # of its matrices, which one fingerprint does not fix when several threads train


def open_previous(settings: TrainSettings, own: Workspace) -> Previous | None:
    """None without the setting, and on the first night of a schedule that names its own OUTPUT."""
    if settings.previous is None:
        return None
    workspace = Workspace(settings.previous)
    if not (run := open_published(workspace)):
        if workspace.root == own.root:
            return None
        raise SettingsError(f"train.previous names {workspace.root}, which holds no embeddings.")
    if run.settings.train.chosen_engine != "native" or "blocks" in run.train.counts:
        raise SettingsError(f"train.previous needs a run of the native engine, and {workspace.root} is not one.")
    if run.settings.train.dim != settings.dim:
        raise SettingsError(
            f"train.previous has {run.settings.train.dim} dimensions and train.dim is {settings.dim}. Make them equal, "
            "or train afresh."
        )
    try:
        return Previous(run, run.stage("graph"), fingerprint(run.recipe, content_digest(run.model)))
    except (FileNotFoundError, zipfile.BadZipFile):
        raise OutputError(f"{run.model} is missing or damaged. Train afresh, with train.previous=none.") from None
