"""An OUTPUT folder: whose it is, its run.json, and which of its stages are current."""

import fcntl
import json
import os
import platform
import posixpath
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from importlib import metadata
from typing import Any

from embedding_lib.runtime.errors import OutputError
from embedding_lib.runtime.manifests import FORMAT_VERSION, Counts, Stage, build_stage, finished_stage
from embedding_lib.runtime.progress import log
from embedding_lib.runtime.settings import Settings
from embedding_lib.runtime.storage import Location, is_draft

STAGES = ("ingest", "graph", "walk", "train")
EMBEDDINGS_FILE = "embeddings.parquet"

_PACKAGES = ("walkvec", "pyspark", "pyarrow", "numba", "numpy", "gensim")
_HARMLESS = (".DS_Store", "Thumbs.db", ".gitkeep", "lost+found")


class Workspace:
    """Reads OUTPUT when made, and changes it only inside `writing`."""

    def __init__(self, output: "str | os.PathLike[str]") -> None:
        self.root = Location.at(output)
        self.embeddings = self.root / EMBEDDINGS_FILE
        self._record = self._read_record()

    @property
    def settings(self) -> Settings:
        """The settings of the last run."""
        if not self._record:
            raise OutputError(f"{self.root} holds no run. Start one with `walkvec run INPUT OUTPUT`.")
        return Settings().changed(self._record["settings"])

    def fingerprint_of(self, name: str) -> str | None:
        return str(self._record["stages"][name]["fingerprint"]) if name in self._record.get("stages", {}) else None

    def current(self, name: str) -> Stage:
        """The last run's ingest, graph or walk stage."""
        identity = self.fingerprint_of(name)
        stage = identity and self.finished(name, identity)
        if not stage:
            raise OutputError(f"{self.root} holds no finished {name} stage. Run `walkvec run INPUT OUTPUT` first.")
        return stage

    def folder(self, name: str, identity: str) -> Location:
        return self.root / "stages" / f"{name}-{identity}"

    def finished(self, name: str, identity: str) -> Stage | None:
        return finished_stage(name, identity, self.folder(name, identity))

    def stage(self, name: str, identity: str, build: Callable[[Location], Counts]) -> Stage:
        """The stage with this fingerprint, built now unless it is already there."""
        if stage := self.finished(name, identity):
            log.info("%s: reused", name)
            return stage
        log.info("%s: started", name)
        return build_stage(name, identity, self.folder(name, identity), build)

    def check_ours(self) -> None:
        if self._record:
            return
        if self.root.fs.isfile(self.root.path):
            raise OutputError(f"{self.root} is a file. OUTPUT must be a new or empty folder.")
        if others := [name for name in self.root.names() if name not in _HARMLESS and not is_draft(name)]:
            raise OutputError(
                f'{self.root} holds files that are not walkvec\'s, such as "{others[0]}". Use a new or empty folder.'
            )

    @contextmanager
    def writing(self, settings: Settings) -> Iterator[None]:
        """Claim the folder. If a first run fails before finishing any stage, nothing is left behind."""
        self.check_ours()
        existed = self.root.exists()
        with self._lock():
            self._record = self._read_record()
            if not self._record:
                self._save(settings, {})
            try:
                yield
            except Exception:
                if not self._record["stages"] and not (self.root / "stages").names() and not self.embeddings.exists():
                    self._give_back(existed)
                raise

    def record(self, stage: Stage, settings: Settings) -> None:
        """Make a stage the current one. Later stages stay on record only while they follow from it and `settings`."""
        stages, before = {}, self.settings
        for name in STAGES:
            if name not in self._record["stages"] or settings.affecting(name) != before.affecting(name):
                break
            stages[name] = self._record["stages"][name]
            if name == stage.name and stage.fingerprint != self.fingerprint_of(name):
                break
        stages[stage.name] = {
            "path": posixpath.relpath(f"/{stage.location.path}", f"/{self.root.path}"),
            "fingerprint": stage.fingerprint,
            "seconds": stage.seconds,
            "counts": stage.counts,
            "reused": stage.reused,
        }
        self._save(settings, stages)

    def clean(self, names: tuple[str, ...], keep: list[Stage]) -> None:
        """Remove superseded stages with these names. Only folders named as we name them are touched."""
        kept = {stage.location.name for stage in keep}
        for name in (self.root / "stages").names():
            if name not in kept and re.fullmatch(rf"({'|'.join(names)})-[0-9a-f]{{16}}", name):
                (self.root / "stages" / name).remove()
        for name in filter(is_draft, self.root.names()):
            (self.root / name).remove()

    @contextmanager
    def _lock(self) -> Iterator[None]:
        """Keep other runs out of a local folder. The lock ends with the process, however that ends."""
        if not self.root.is_local:
            yield
            return
        try:
            self.root.fs.makedirs(self.root.path, exist_ok=True)
            handle = os.open(self.root.path, os.O_RDONLY)
        except OSError as error:
            raise OutputError(f"Cannot create {self.root}: {error.strerror}.") from None
        try:
            try:
                fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise OutputError(f"Another walkvec command is writing to {self.root}. Wait for it to end.") from None
            except OSError:
                log.debug("%s is on a file system without locks", self.root)
            yield
        finally:
            os.close(handle)

    def _give_back(self, existed: bool) -> None:
        (self.root / "stages").remove()
        (self.root / "run.json").remove()
        self._record = {}
        if not existed and not self.root.names():
            self.root.remove()

    def _read_record(self) -> dict[str, Any]:
        try:
            record = json.loads((self.root / "run.json").read_bytes())
        except (FileNotFoundError, NotADirectoryError, IsADirectoryError, ValueError):
            return {}
        if not isinstance(record, dict) or record.get("tool") != "walkvec":
            return {}
        if record["format_version"] > FORMAT_VERSION:
            raise OutputError(f"{self.root} was written by a newer walkvec. Upgrade to use it.")
        return record

    def _save(self, settings: Settings, stages: dict[str, Any]) -> None:
        versions = {"python": platform.python_version()}
        for package in _PACKAGES:
            with suppress(metadata.PackageNotFoundError):  # spark-submit brings pyspark as a plain zip
                versions[package] = metadata.version(package)
        self._record = {
            "tool": "walkvec",
            "format_version": FORMAT_VERSION,
            "settings": settings.model_dump(),
            "versions": versions,
            "stages": stages,
        }
        (self.root / "run.json").write_bytes(json.dumps(self._record, indent=2).encode())
