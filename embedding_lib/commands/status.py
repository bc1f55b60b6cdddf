"""`status`: how far the last run on an OUTPUT got, and what is published there."""

import os
from typing import Any

from embedding_lib.store.locks import seems_locked
from embedding_lib.store.manifests import SCRATCH
from embedding_lib.store.published import open_published
from embedding_lib.store.tables import parquet_files
from embedding_lib.store.workspace import Workspace

_CHECKPOINTS = ("model.npz", "weights.pt", SCRATCH)


def status(output: "str | os.PathLike[str]") -> dict[str, Any]:
    """A stage's `state` is "finished", "damaged", "unfinished" or "waiting". Nothing is written."""
    workspace = Workspace(output)
    settings, published = workspace.settings, open_published(workspace)
    whole = {f"{name}-{identity}" for name, identity in (published.fingerprints if published else {}).items()}
    stages: dict[str, Any] = {}
    for name in settings.stages if workspace.command == "run" else ("train",):
        if about := workspace.recorded.get(name):
            identity = about["fingerprint"]
            sound = f"train-{identity}" in whole if name == "train" else workspace.finished(name, identity)
            stages[name] = {"state": "finished" if sound else "damaged", **about}
        else:
            stages[name] = _attempt(workspace, name, whole)
    return {
        "running": seems_locked(workspace.root),
        "input": workspace.input,
        "settings": settings.model_dump(),
        "stages": stages,
        "published": published
        and {
            "fingerprint": published.train.fingerprint,
            "counts": published.train.counts,
            "from_last_run": published.train.fingerprint == workspace.fingerprint_of("train"),
        },
    }


def _attempt(workspace: Workspace, name: str, published: set[str]) -> dict[str, Any]:
    """What a run that is under way, or was cut off, has left of a stage that is not on record."""
    for folder in (workspace.root / "stages").names():
        kind, _, identity = folder.partition("-")
        if kind == name and folder not in published and not workspace.finished(name, identity):
            counts = {
                "finished_shards": len(parquet_files(workspace.folder(name, identity))),
                "checkpoint": int(
                    name == "train" and any(file in _CHECKPOINTS for file in workspace.folder(name, identity).names())
                ),
            }
            return {"state": "unfinished", "counts": {key: count for key, count in counts.items() if count}}
    return {"state": "waiting", "counts": {}}
