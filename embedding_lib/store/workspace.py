"""An OUTPUT folder: whose it is, its run.json, and which of its stages are current."""

import json
import os
import platform
import posixpath
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from importlib import metadata
from typing import Any

from embedding_lib.messages.errors import OutputError, UserError
from embedding_lib.messages.failures import storage_access
from embedding_lib.messages.progress import log
from embedding_lib.settings.schema import Settings
from embedding_lib.store.locations import Location, is_draft
from embedding_lib.store.locks import Lock, is_lock
from embedding_lib.store.manifests import FORMAT_VERSION, MANIFEST, Counts, Stage, build_stage, finished_stage

STAGES = ("ingest", "graph", "walk", "context", "train")  # a model uses those in Settings.stages
EMBEDDINGS_FILE = "embeddings.parquet"

_PACKAGES = ("walkvec", "pyspark", "pyarrow", "numba", "numpy", "gensim")
_IGNORED_FILES = (".DS_Store", "Thumbs.db", ".gitkeep", "lost+found")


class Workspace:
    """Reads OUTPUT when made, and changes it only inside `writing`."""

    def __init__(self, output: "str | os.PathLike[str]", lock: Lock | None = None) -> None:
        """A run that is kept inside another is given the `lock` that the other holds."""
        self.root = Location.at(output)
        if not self.root.is_local and re.search(r"[*?\[]", self.root.url):  # fsspec would delete by that pattern
            raise OutputError(f"{self.root}: the URL of an OUTPUT cannot hold *, ? or [.")
        self.embeddings = self.root / EMBEDDINGS_FILE
        self.lock, self._nested = lock or Lock(self.root), lock is not None
        with storage_access(f"reach {self.root}"):
            self._record = self._read_record()
        self.input: str | None = self._record.get("input")
        self.command: str = self._record.get("command", "run")  # that fills this folder

    @property
    def settings(self) -> Settings:
        """The settings of the last run."""
        if not self._record:
            raise OutputError(f"{self.root} holds no run. Start one with `walkvec run INPUT OUTPUT`.")
        return Settings().changed(self._record["settings"])

    @property
    def recorded(self) -> dict[str, dict[str, Any]]:
        """What run.json says of each stage of the last run."""
        return dict(self._record.get("stages", {}))

    def fingerprint_of(self, name: str) -> str | None:
        return str(self.recorded[name]["fingerprint"]) if name in self.recorded else None

    def current(self, name: str) -> Stage:
        """The last run's ingest, graph or walk stage."""
        if self.command != "run":
            raise OutputError(f"{self.root} holds the results of `walkvec {self.command}`, which have no {name} stage.")
        identity = self.fingerprint_of(name)
        stage = identity and self.finished(name, identity)
        if not stage:
            raise OutputError(f"{self.root} holds no finished {name} stage. Run `walkvec run INPUT OUTPUT` first.")
        return stage

    def folder(self, name: str, identity: str) -> Location:
        return self.root / "stages" / f"{name}-{identity}"

    def model(self, identity: str) -> Location:
        return self.folder("train", identity) / "model.npz"

    def finished(self, name: str, identity: str) -> Stage | None:
        return finished_stage(name, identity, self.folder(name, identity))

    def stage(self, name: str, identity: str, build: Callable[[Location], Counts], *, resume: bool = False) -> Stage:
        """The stage with this fingerprint, built now unless it is already there.

        `build` gets an empty folder or, if it can `resume`, whatever an earlier attempt left.
        """
        if stage := self.finished(name, identity):
            log.info("%s: reused", name)
            return stage
        log.info("%s: started", name)
        self.lock.check()
        folder = self.folder(name, identity)
        (folder / MANIFEST if resume else folder).remove()

        def checked(folder: Location) -> Counts:
            counts = build(folder)
            self.lock.check()
            return counts

        try:
            return build_stage(name, identity, folder, checked)
        except Exception as error:
            if not resume and (folder.is_local or isinstance(error, UserError)):  # a store that is down takes long
                with suppress(Exception):
                    self.lock.check()
                    folder.remove()
            raise

    def claim(self, command: str) -> None:
        """Refuse a folder that holds someone else's files, or another command's results."""
        self.command = command
        if (earlier := self._record.get("command", command)) != command:
            raise OutputError(f"{self.root} holds the results of `walkvec {earlier}`. Use a new or empty folder.")
        if self._record:
            return
        if self.root.fs.isfile(self.root.path):
            raise OutputError(f"{self.root} is a file. OUTPUT must be a new or empty folder.")
        names = [name for name in self.root.names() if not is_draft(name) and not is_lock(name)]
        if (others := [name for name in names if name not in _IGNORED_FILES]) and not self._read_record():
            raise OutputError(
                f'{self.root} holds files that are not walkvec\'s, such as "{others[0]}". Use a new or empty folder.'
            )

    @contextmanager
    def writing(self, settings: Settings) -> Iterator[None]:
        """Claim the folder. If a first run is refused before finishing any stage, nothing is left behind."""
        self.claim(self.command)
        existed = self.root.exists()
        with ExitStack() as held:
            with storage_access(f"write to {self.root}"):
                if not self._nested:
                    held.enter_context(self.lock).acquire()
                self._record = self._read_record()
                if self._record:
                    self.claim(self.command)
                else:
                    self._save(settings, {})
            try:
                yield
            except UserError:
                if not self._record["stages"] and not (self.root / "stages").files() and not self.embeddings.exists():
                    self.lock.check()
                    (self.root / "stages").remove()
                    (self.root / "run.json").remove()
                    self._record = {}
                    held.close()
                    if not existed and not self.root.names():
                        self.root.remove()
                raise

    def record(self, stage: Stage, settings: Settings) -> None:
        """Make a stage the current one. Later stages stay on record only while they follow from it and `settings`."""
        stages, before = {}, self.settings
        for name in settings.stages:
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

    def clean(self, names: Iterable[str], keep: Iterable[str | None]) -> None:
        """Remove these stages' folders, but for the fingerprints in `keep`. Only folders that we named are touched."""
        self.lock.check()
        ours, kept = re.compile(rf"(?:{'|'.join(names)})-([0-9a-f]{{16}})"), set(keep)
        for name in (self.root / "stages").names():
            if (found := ours.fullmatch(name)) and found[1] not in kept:
                (self.root / "stages" / name).remove()
        for name in filter(is_draft, self.root.names()):
            if ".lock-" not in name:
                (self.root / name).remove()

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
            "command": self.command,
            "input": self.input,
            "settings": settings.model_dump(),
            "versions": versions,
            "stages": stages,
        }
        self.lock.check()
        (self.root / "run.json").write_bytes(json.dumps(self._record, indent=2).encode())
