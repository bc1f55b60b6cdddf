"""Finding the earlier run that `train.previous` names, and stopping when its space cannot be continued."""

from pathlib import Path

from embedding_lib.messages.errors import OutputError, SettingsError
from embedding_lib.settings.choice import FREE_AFTERWARDS, ignored_settings, used_by_run
from embedding_lib.settings.schema import Settings
from embedding_lib.settings.sections import TrainSettings
from embedding_lib.store.locations import Location
from embedding_lib.store.published import Published, last_published, open_published
from embedding_lib.store.vectors import are_sound
from embedding_lib.store.workspace import Workspace


def continues_itself(settings: TrainSettings, own: Workspace) -> bool:
    if settings.previous is None:
        return False
    previous = Location.at(settings.previous)
    if previous.is_local and own.root.is_local:
        return Path(previous.path).resolve() == Path(own.root.path).resolve()
    return previous == own.root


def finished_run(workspace: Workspace, settings: Settings) -> dict[str, str] | None:
    """The last run's fingerprints, if carrying on with these settings has nothing to do but mend its embeddings.

    Then they stay as they are, even if this version would have made them otherwise.
    """
    run = last_published(workspace)
    if run is None or run.train.fingerprint != workspace.fingerprint_of("train"):
        return None
    reading_settings = settings.values([*FREE_AFTERWARDS, "gates"])
    unused = ignored_settings(workspace.settings, used_by_run)  # an older version stored its own defaults for these
    if set(settings.differing_from(workspace.settings)) - {*reading_settings, *unused}:
        return None
    follows_another = settings.train.previous is not None and not continues_itself(settings.train, workspace)
    if (follows_another or settings.features.file) and are_sound(run):  # what it read there may have changed
        return None
    stages = [workspace.finished(name, identity) for name, identity in run.fingerprints.items() if name != "train"]
    return run.fingerprints if all(stages) and run.has_sound_model() else None


def find_previous(settings: TrainSettings, own: Workspace, published: Published | None) -> Published | None:
    """None without the setting, and on the first night of a schedule that names its own OUTPUT."""
    if settings.previous is None:
        return None
    if not continues_itself(settings, own):
        run = _published_in(Workspace(settings.previous))
    elif published:
        run = published
    elif own.embeddings.exists() or "published" in own.record:
        raise lost_space(own)
    else:
        return None
    if run.footer["command"] != "run":
        raise SettingsError(f"train.previous names the results of `walkvec {run.footer['command']}`, not of a run.")
    if run.settings.train.dim != settings.dim:
        raise SettingsError(
            f"train.previous has {run.settings.train.dim} dimensions and train.dim is {settings.dim}. Make them equal, "
            "or train afresh with train.previous=none."
        )
    return run


def lost_space(workspace: Workspace) -> OutputError:
    return OutputError(
        f"{workspace.embeddings} is missing or damaged, and cannot be written again from its model, so this run cannot "
        "stay in its space. Restore it from a copy, or start a new space with --set train.previous=none."
    )


def _published_in(workspace: Workspace) -> Published:
    if run := open_published(workspace):
        return run
    if workspace.embeddings.exists() or last_published(workspace):
        raise OutputError(
            f"{workspace.embeddings}, which train.previous names, is missing or damaged. "
            f"Run `walkvec train {workspace.root}` to write it again."
        )
    raise SettingsError(f"train.previous names {workspace.root}, which holds no embeddings.")
