"""An OUTPUT folder: whose it is, and which of its stages are current."""

import json
import os
import platform
import posixpath
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from functools import cache, cached_property
from importlib import metadata
from typing import Any

from embedding_lib.messages.errors import OutputError, UserError
from embedding_lib.messages.failures import storage_access
from embedding_lib.messages.progress import log
from embedding_lib.settings.migration import stored_settings
from embedding_lib.settings.schema import Settings
from embedding_lib.store.locations import Location, is_draft
from embedding_lib.store.locks import Lock, is_lock
from embedding_lib.store.manifests import FORMAT_VERSION, Counts, Stage, build_stage, finished_stage, reopen_stage
from embedding_lib.store.records import EMBEDDINGS_FILE, RECORD_FILE, is_ours, read_record, stage_folders

_PACKAGES = ("walkvec", "duckdb", "pyspark", "pyarrow", "numba", "numpy", "gensim")
_IGNORED_FILES = (".DS_Store", "Thumbs.db", ".gitkeep", "lost+found")


class Workspace:
    """Reads OUTPUT when made, and changes it only inside `writing`."""

    def __init__(self, output: "str | os.PathLike[str]", lock: Lock | None = None) -> None:
        """A run that is kept inside another is given the `lock` that the other holds."""
        self.root = Location.at(output)
        self.root.check_writable()
        if not self.root.is_local and re.search(r"[*?\[]", self.root.url):  # fsspec would delete by that pattern
            raise OutputError(f"{self.root}: the URL of an OUTPUT cannot hold *, ? or [.")
        self.embeddings = self.root / EMBEDDINGS_FILE
        self.lock = lock or Lock(self.root)
        self._nested = lock is not None
        self._verified: dict[Location, Stage] = {}
        with storage_access(f"reach {self.root}"):
            self.record = read_record(self.root)
        self.command: str = self.record.get("command", "run")  # that fills this folder

    @cached_property
    def settings(self) -> Settings:
        """The settings of the last run, when this workspace was opened."""
        if not self.record:
            raise OutputError(f"{self.root} holds no run. Start one with `walkvec run INPUT OUTPUT`.")
        settings = stored_settings(self.record["settings"])
        if self.record.get("continues_itself"):  # wherever it has been moved or copied to
            return settings.changed({"train.previous": self.root.url})
        return settings

    @property
    def recorded(self) -> dict[str, dict[str, Any]]:
        """What run.json says of each stage of the last run."""
        return dict(self.record.get("stages", {}))

    def fingerprint_of(self, name: str) -> str | None:
        return str(self.recorded[name]["fingerprint"]) if name in self.recorded else None

    def current(self, name: str) -> Stage:
        """The last run's ingest, graph or walk stage."""
        if self.command != "run":
            raise OutputError(f"{self.root} holds the results of `walkvec {self.command}`, which have no {name} stage.")
        identity = self.fingerprint_of(name)
        stage = identity and self.finished(name, identity)
        if not stage:
            problem = f"a damaged {name} stage" if identity else f"no finished {name} stage"
            raise OutputError(f"{self.root} holds {problem}. Run `walkvec run INPUT OUTPUT` first.")
        return stage

    def folder(self, name: str, identity: str) -> Location:
        return self.root / "stages" / f"{name}-{identity}"

    def model(self, identity: str) -> Location:
        return self.folder("train", identity) / "model.npz"

    def finished(self, name: str, identity: str) -> Stage | None:
        """Its files are checked the first time that it is asked for."""
        folder = self.folder(name, identity)
        if folder not in self._verified and (stage := finished_stage(name, identity, folder)):
            self._verified[folder] = stage
        return self._verified.get(folder)

    def stage(self, name: str, identity: str, build: Callable[[Location], Counts], *, resume: bool = False) -> Stage:
        """The stage with this fingerprint, built now unless it is already there.

        `build` gets an empty folder or, if it can `resume`, the sound files that an earlier attempt left.
        """
        if stage := self.finished(name, identity):
            log.info("%s: reused", name)
            return stage
        log.info("%s: started", name)
        self.lock.check()
        folder = self.folder(name, identity)
        if resume:
            reopen_stage(folder)
        else:
            folder.remove()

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
        if (earlier := self.record.get("command", command)) != command:
            raise OutputError(f"{self.root} holds the results of `walkvec {earlier}`. Use a new or empty folder.")
        if self.record:
            return
        if self.root.fs.isfile(self.root.path):
            raise OutputError(f"{self.root} is a file. OUTPUT must be a new or empty folder.")
        names = [name for name in self.root.names() if not is_draft(name) and not is_lock(name)]
        others = [name for name in names if name not in _IGNORED_FILES]
        if others and not is_ours(self.root):
            raise OutputError(
                f'{self.root} holds files that are not walkvec\'s, such as "{others[0]}". Use a new or empty folder.'
            )

    @contextmanager
    def writing(self, settings: Settings) -> Iterator[None]:
        """Hold the lock. If a first run is refused before finishing any stage, nothing is left behind."""
        self.claim(self.command)
        existed = self.root.exists()
        with ExitStack() as held:
            with storage_access(f"write to {self.root}"):
                if not self._nested:
                    held.enter_context(self.lock).acquire()
                self._reread(settings)
            try:
                yield
            except UserError:
                if not self.recorded and not (self.root / "stages").files() and not self.embeddings.exists():
                    self.lock.check()
                    (self.root / "stages").remove()
                    (self.root / RECORD_FILE).remove()
                    self.record = {}
                    held.close()
                    if not existed and not self.root.names():
                        self.root.remove()
                raise

    def record_stage(self, stage: Stage, fingerprints: Mapping[str, str], **about: Any) -> None:
        """Make a stage the current one. Others stay on record only if they are of the same run: in `fingerprints`."""
        stages = {
            name: entry for name, entry in self.recorded.items() if entry["fingerprint"] == fingerprints.get(name)
        }
        stages[stage.name] = {
            "path": posixpath.relpath(f"/{stage.location.path}", f"/{self.root.path}"),
            "fingerprint": stage.fingerprint,
            "seconds": stage.seconds,
            "counts": stage.counts,
            "reused": stage.reused,
        }
        in_order = {name: stages[name] for name in fingerprints if name in stages}
        self.save(order=list(fingerprints), stages=in_order, **about)

    def save(self, **changes: Any) -> None:
        """Write run.json with these fields changed."""
        own = {"tool": "walkvec", "format_version": FORMAT_VERSION, "command": self.command, "versions": _versions()}
        self.record = own | self.record | changes | own  # `own` comes first in the file, and has the last word
        self.lock.check()
        (self.root / RECORD_FILE).write_bytes(json.dumps(self.record, indent=2).encode())

    def clean(self, keep: Iterable[str | None], only: str | None = None) -> None:
        """Remove the folders of a run's stages, or `only` of one stage, but for the fingerprints in `keep`."""
        self.lock.check()
        kept = set(keep)
        for name, identity in stage_folders(self.root):
            is_wanted = name == only if only else name != "analysis"
            if is_wanted and identity not in kept:
                self._verified.pop(self.folder(name, identity), None)
                self.folder(name, identity).remove()
        for name in filter(is_draft, self.root.names()):
            if ".lock-" not in name:
                (self.root / name).remove()

    def _reread(self, settings: Settings) -> None:
        """Another run may have ended between opening the folder and taking its lock."""
        before, self.record = self.record, read_record(self.root)
        if self.record != before:
            self._verified.clear()
        if self.record:
            self.claim(self.command)
        else:
            self.save(input=None, settings=settings.model_dump(), order=[], stages={})


@cache
def _versions() -> dict[str, str]:
    versions = {"python": platform.python_version()}
    for package in _PACKAGES:
        with suppress(metadata.PackageNotFoundError):  # spark-submit brings pyspark as a plain zip
            versions[package] = metadata.version(package)
    return versions
