"""`status`: how far the last run on an OUTPUT got, and what is published there."""

import os
from typing import Any

from embedding_lib.store.derived import damaged_side_files, derived_states, is_damaged, is_stale
from embedding_lib.store.locks import seems_locked
from embedding_lib.store.manifests import SCRATCH, read_manifest
from embedding_lib.store.published import Published, last_published
from embedding_lib.store.records import stage_folders
from embedding_lib.store.tables import parquet_files
from embedding_lib.store.vectors import are_sound
from embedding_lib.store.workspace import Workspace

_CHECKPOINTS = ("model.npz", "weights.pt", SCRATCH)


def status(output: "str | os.PathLike[str]") -> dict[str, Any]:
    """Check an OUTPUT's files against their checksums. Nothing is written.

    Parameters
    ----------
    output : a run's folder.

    Returns
    -------
    `stages`, each with a `state` of "finished", "damaged", "unfinished" or "waiting"; what is `published`; other
    commands' `results`, each "current", "stale" or "damaged"; whether a run is `running`; its `input`, `settings` and
    `backend`.

    >>> status("out")["stages"]["train"]["state"]
    'finished'
    """
    workspace = Workspace(output)
    settings, run = workspace.settings, last_published(workspace)
    published = None
    if run and are_sound(run):
        published = {
            "fingerprint": run.train.fingerprint,
            "counts": run.train.counts,
            "from_last_run": run.train.fingerprint == workspace.fingerprint_of("train"),
            "stale": is_stale(run),
        }
    stages = {name: _stage(workspace, name, run if published else None) for name in workspace.record["order"]}
    return {
        "running": seems_locked(workspace.root),
        "input": workspace.record["input"],
        "backend": workspace.record.get("backend"),
        "settings": settings.model_dump(),
        "stages": stages,
        "published": published,
        "results": {
            name: "damaged" if is_damaged(workspace.root / name) else state
            for name, state in derived_states(workspace, run).items()
        },
    }


def _stage(workspace: Workspace, name: str, run: Published | None) -> dict[str, Any]:
    """`run` is the one whose embeddings are in place and sound."""
    about = workspace.recorded.get(name)
    if about is None:
        return _attempt(workspace, name, run)
    if name != "train":
        is_sound = workspace.finished(name, about["fingerprint"]) is not None
    elif run is None or run.train.fingerprint != about["fingerprint"]:
        is_sound = False
    else:
        is_sound = run.has_sound_model() and not damaged_side_files(run)
    return {"state": "finished" if is_sound else "damaged", **about}


def _attempt(workspace: Workspace, name: str, run: Published | None) -> dict[str, Any]:
    """What a run that is under way, or was cut off, has left of a stage that is not on record."""
    published = run.fingerprints.get(name) if run else None
    for kind, identity in stage_folders(workspace.root):
        folder = workspace.folder(kind, identity)
        if kind == name and identity != published and (name == "train" or read_manifest(folder) is None):
            counts = {}
            if shards := len(parquet_files(folder)):
                counts["finished_shards"] = shards
            if name == "train" and any(file in _CHECKPOINTS for file in folder.names()):
                counts["checkpoint"] = 1
            return {"state": "unfinished", "counts": counts}
    return {"state": "waiting", "counts": {}}
