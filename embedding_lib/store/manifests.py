"""Fingerprints, and the manifests that mark a stage as finished."""

import hashlib
import json
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

from embedding_lib.store.locations import File, Location
from embedding_lib.store.tables import count_rows

FORMAT_VERSION = 1
MANIFEST = "_manifest.json"  # Parquet readers pass over names that start with an underscore
SCRATCH = "_scratch"

Counts = dict[str, Any]  # integers, but for an update's drift


@dataclass(frozen=True)
class Stage:
    """A finished stage. `seconds` is what it took to build, whenever that was."""

    name: str
    fingerprint: str
    location: Location
    counts: Counts
    seconds: float
    reused: bool


def fingerprint(*parts: Any) -> str:
    text = json.dumps([FORMAT_VERSION, *parts], sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def finished_stage(name: str, identity: str, folder: Location) -> Stage | None:
    """The stage in `folder`, if it has a manifest and exactly the Parquet files that the manifest lists."""
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
    except (FileNotFoundError, ValueError):
        return None
    sizes = {file.name: file.size for file in folder.files() if _is_table(file)}
    if sizes != {name: about["bytes"] for name, about in manifest["files"].items()}:
        return None
    return Stage(name, identity, folder, manifest["counts"], manifest["seconds"], reused=True)


def build_stage(name: str, identity: str, folder: Location, build: Callable[[Location], Counts]) -> Stage:
    """Run `build`, clear away what is not its result, and write the manifest last."""
    began = time.perf_counter()
    counts = build(folder)
    shards = [file for file in folder.files() if _is_table(file)]
    _remove_strays(folder)
    with ThreadPoolExecutor(16) as pool:
        rows = pool.map(count_rows, [file.location for file in shards])
    files = {file.name: {"bytes": file.size, "rows": count} for file, count in zip(shards, rows, strict=True)}
    seconds = round(time.perf_counter() - began, 3)
    manifest = {"format_version": FORMAT_VERSION, "fingerprint": identity, "seconds": seconds, "counts": counts}
    (folder / MANIFEST).write_bytes(json.dumps({**manifest, "files": files}, indent=1).encode())
    return Stage(name, identity, folder, counts, seconds, reused=False)


def _is_table(file: File) -> bool:
    return file.name.endswith(".parquet") and not any(part[0] in "._" for part in file.name.split("/"))


def _remove_strays(folder: Location) -> None:
    """Scratch files, checksums, and what failed or speculative tasks have left."""
    for name in folder.names():
        if name.startswith(".") or name in (SCRATCH, "_SUCCESS", "_temporary"):
            (folder / name).remove()
        elif "." not in name:
            _remove_strays(folder / name)
