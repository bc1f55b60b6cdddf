"""Files and folders, local or remote, through fsspec."""

import os
import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, cast

import fsspec
from fsspec.implementations.local import LocalFileSystem

from embedding_lib.runtime.errors import SetupError

# What each store calls the thing that changes when a file does, the most telling first.
_VERSION_KEYS = ("ETag", "etag", "generation", "mtime", "LastModified", "last_modified", "created")


@dataclass(frozen=True)
class Location:
    """A file or folder. It holds only its URL, so it can be sent to an executor."""

    url: str

    @classmethod
    def at(cls, where: "str | os.PathLike[str]") -> "Location":
        text = os.fspath(where).removeprefix("file://")
        if "://" not in text:
            return cls(os.path.abspath(Path(text).expanduser()))  # noqa: PTH100 - resolve() would rename symbolic links
        return cls(re.sub("^s3[an]://", "s3://", text).rstrip("/"))

    def __truediv__(self, name: str) -> "Location":
        return Location(f"{self.url.rstrip('/')}/{name}")

    def __str__(self) -> str:
        return self.url

    @property
    def is_local(self) -> bool:
        return "://" not in self.url

    @property
    def name(self) -> str:
        return self.url.rpartition("/")[2]

    @property
    def parent(self) -> "Location":
        return Location(self.url.rpartition("/")[0] or "/")

    @property
    def fs(self) -> Any:
        try:
            return LocalFileSystem() if self.is_local else fsspec.core.url_to_fs(self.url)[0]
        except (ImportError, ValueError) as error:
            raise SetupError(f"Cannot open {self}: {error}") from None

    @property
    def path(self) -> str:
        """The name that `fs` knows it by."""
        return self.url if self.is_local else str(self.fs._strip_protocol(self.url))

    @property
    def hadoop_url(self) -> str:
        """The name that Spark knows it by. A bare path would mean HDFS on many clusters."""
        return f"file:{self.url}" if self.is_local else re.sub("^s3://", "s3a://", self.url)

    def exists(self) -> bool:
        self.fs.invalidate_cache()
        return bool(self.fs.exists(self.path))

    def names(self) -> list[str]:
        """What the folder holds directly. A missing folder holds nothing."""
        entries = self.fs.ls(self.path, detail=False) if self.exists() else []
        return sorted(entry.rstrip("/").rpartition("/")[2] for entry in entries if entry.rstrip("/") != self.path)

    def files(self) -> "list[File]":
        """This file, or every file below this folder, or whatever this glob matches, sorted by name."""
        fs, path = self.fs, self.path
        pattern = not self.exists() and re.search(r"[*?\[]", path)
        found: dict[str, Any] = {}
        for root in fs.glob(path) if pattern else [path]:
            found |= _follow(fs, root) if self.is_local else fs.find(root, detail=True)
        base = re.split(r"[*?\[]", path)[0].rpartition("/")[0] if pattern else path
        prefix = self.url.removesuffix(path)
        return [
            File(
                Location(prefix + name),
                name.removeprefix(base).lstrip("/") or self.name,
                about["size"],
                _version(about),
            )
            for name, about in sorted(found.items())
            if not name.endswith("/")
        ]

    def open(self, *, decompress: bool = False) -> IO[bytes]:
        compression = fsspec.utils.infer_compression(self.name) if decompress else None
        return cast(IO[bytes], self.fs.open(self.path, "rb", compression=compression))

    def read_bytes(self) -> bytes:
        return cast(bytes, self.fs.cat_file(self.path))

    def write_bytes(self, content: bytes) -> None:
        with self.replacing() as draft, draft.create() as stream:
            stream.write(content)

    def create(self) -> IO[bytes]:
        if self.is_local:
            self.fs.makedirs(self.parent.path, exist_ok=True)
        return cast(IO[bytes], self.fs.open(self.path, "wb"))

    @contextmanager
    def replacing(self) -> "Iterator[Location]":
        """A draft that takes this file's place in one step, and only if the block ends without an exception."""
        draft = self.parent / f".{self.name}.{uuid.uuid4().hex}.draft"
        try:
            yield draft
            self.fs.mv(draft.path, self.path)
        except BaseException:
            draft.remove()
            raise

    def remove(self) -> None:
        """Delete a file or a whole folder, if it is there."""
        if self.exists():
            self.fs.rm(self.path, recursive=True)


@dataclass(frozen=True)
class File:
    """A file as a listing saw it. `name` is relative to what was listed."""

    location: Location
    name: str
    size: int
    version: str


def is_draft(name: str) -> bool:
    return re.fullmatch(r"\..+\.[0-9a-f]{32}\.draft", name) is not None


def _version(about: dict[str, Any]) -> str:
    return next((str(about[key]) for key in _VERSION_KEYS if about.get(key)), "")


def _follow(fs: Any, root: str) -> dict[str, Any]:
    """A local listing that follows symbolic links. fsspec's reports a linked folder as a file."""
    if fs.isfile(root):
        return {root: fs.info(root)}
    walk = os.walk(root, followlinks=True, onerror=_unless_missing)
    paths = [f"{folder}/{name}" for folder, _, names in walk for name in names]
    stats = zip(paths, map(os.stat, paths), strict=True)
    return {path: {"size": stat.st_size, "mtime": stat.st_mtime} for path, stat in stats}


def _unless_missing(error: OSError) -> None:
    if not isinstance(error, FileNotFoundError):
        raise error
