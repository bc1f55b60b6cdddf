"""Fingerprints, and the manifests that mark a stage as finished."""

import hashlib
import json
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

from embedding_lib.store.checksums import describe, matches
from embedding_lib.store.locations import File, Location
from embedding_lib.store.tables import count_rows

FORMAT_VERSION = 2
MANIFEST = "_manifest.json"  # Parquet readers pass over names that start with an underscore
SCRATCH = "_scratch"

Counts = dict[str, Any]  # integers, but for scores and cosines

_THREADS = 16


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
    text = json.dumps(parts, sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def read_manifest(folder: Location) -> dict[str, Any] | None:
    """None if it is missing or damaged."""
    try:
        manifest = dict(json.loads((folder / MANIFEST).read_bytes()))
    except (FileNotFoundError, ValueError, TypeError):
        return None
    if "checksum" in manifest:
        return manifest if manifest.pop("checksum") == fingerprint(manifest) else None
    is_format_1 = manifest.get("format_version") == 1 and {"counts", "seconds", "files"} <= manifest.keys()
    return manifest if is_format_1 else None


def damaged_files(folder: Location, manifest: dict[str, Any]) -> list[str]:
    """The listed files that are missing or changed, and any Parquet file that is not listed."""
    found, listed = {file.name: file for file in _results(folder)}, manifest["files"]
    with ThreadPoolExecutor(_THREADS) as pool:
        sound = pool.map(lambda name: name in found and matches(found[name], listed[name]), listed)
    changed = [name for name, is_sound in zip(listed, sound, strict=True) if not is_sound]
    return changed + [name for name in found if name.endswith(".parquet") and name not in listed]


def finished_stage(name: str, identity: str, folder: Location) -> Stage | None:
    """The stage in `folder`, if it has a manifest and its files are those that the manifest describes."""
    manifest = read_manifest(folder)
    if manifest is None or damaged_files(folder, manifest):
        return None
    return Stage(name, identity, folder, manifest["counts"], manifest["seconds"], reused=True)


def build_stage(name: str, identity: str, folder: Location, build: Callable[[Location], Counts]) -> Stage:
    """Run `build`, clear away what is not its result, and write the manifest last."""
    began = time.perf_counter()
    counts = build(folder)
    _remove_strays(folder)
    stage = Stage(name, identity, folder, counts, round(time.perf_counter() - began, 3), reused=False)
    write_manifest(folder, stage)
    return stage


def write_manifest(folder: Location, stage: Stage, **more: Any) -> None:
    results = _results(folder)
    with ThreadPoolExecutor(_THREADS) as pool:
        files = dict(zip((file.name for file in results), pool.map(_entry, results), strict=True))
    manifest = {
        "format_version": FORMAT_VERSION,
        "fingerprint": stage.fingerprint,
        "seconds": stage.seconds,
        "counts": stage.counts,
        "files": files,
    }
    manifest |= more
    (folder / MANIFEST).write_bytes(json.dumps(manifest | {"checksum": fingerprint(manifest)}, indent=1).encode())


def reopen_stage(folder: Location) -> None:
    """Make a stage unfinished again, keeping only its sound files."""
    if manifest := read_manifest(folder):
        for name in damaged_files(folder, manifest):
            (folder / name).remove()
    (folder / MANIFEST).remove()


def _entry(file: File) -> dict[str, Any]:
    rows = {"rows": count_rows(file.location)} if file.name.endswith(".parquet") else {}
    return describe(file) | rows


def _results(folder: Location) -> list[File]:
    return [
        file
        for file in folder.files()
        if file.name.endswith((".parquet", ".npz", ".pt")) and not any(map(_is_stray, file.name.split("/")))
    ]


def _is_stray(name: str) -> bool:
    """Scratch files, Hadoop's markers, and what failed or speculative tasks have left."""
    return name.startswith(".") or name in (SCRATCH, "_SUCCESS", "_temporary")


def _remove_strays(folder: Location) -> None:
    for name in folder.names():
        if _is_stray(name):
            (folder / name).remove()
        elif "." not in name:
            _remove_strays(folder / name)
