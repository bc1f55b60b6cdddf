"""Files and folders, local or remote, through fsspec."""

import os
import re
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, cast

import fsspec
from fsspec.implementations.local import LocalFileSystem

from embedding_lib.messages.errors import InputError, SetupError

# What each store calls the thing that changes when a file does, the most telling first.
_VERSION_KEYS = ("ETag", "etag", "generation", "mtime", "LastModified", "last_modified", "created")
# The object stores, and the extra that installs each one's driver.
_EXTRAS = {"s3": "s3", "gs": "gcs", "gcs": "gcs", "abfs": "azure", "abfss": "azure", "az": "azure"}
_SECRET = re.compile(r"://[^/@:]*:(?!\d+/)[^@]*@|[?&](sig|signature|x-(amz|goog)-\w+|\w*token)=", re.IGNORECASE)


@dataclass(frozen=True)
class Location:
    """A file or folder. It holds only its URL, so it can be sent to an executor."""

    url: str

    @classmethod
    def at(cls, where: "str | os.PathLike[str]") -> "Location":
        text = os.fspath(where).removeprefix("file://")
        if "://" not in text:
            return cls(os.path.abspath(Path(text).expanduser()))  # noqa: PTH100 - resolve() would rename symbolic links
        refuse_secret(text)
        return cls(re.sub("^s3[an]://", "s3://", text).rstrip("/"))

    def __truediv__(self, name: str) -> "Location":
        return Location(f"{self.url.rstrip('/')}/{name}")

    def __str__(self) -> str:
        return self.url

    @property
    def is_local(self) -> bool:
        return "://" not in self.url

    @property
    def scheme(self) -> str:
        return self.url.rpartition("://")[0]

    @property
    def name(self) -> str:
        return self.url.rpartition("/")[2]

    @property
    def parent(self) -> "Location":
        return Location(self.url.rpartition("/")[0] or "/")

    @property
    def fs(self) -> Any:
        if self.is_local:
            return LocalFileSystem()
        options: dict[str, Any] = {"use_listings_cache": False} if self.scheme in _EXTRAS else {}  # others write too
        if self.scheme == "s3" and (region := os.environ.get("AWS_REGION")):  # which botocore alone ignores
            options["client_kwargs"] = {"region_name": region}
        try:
            return fsspec.core.url_to_fs(self.url, **options)[0]
        except (ImportError, ValueError) as error:
            missing = isinstance(error, ImportError) and _EXTRAS.get(self.scheme)
            advice = f"its driver is missing. Install walkvec with the extra `{missing}`." if missing else error
            raise SetupError(f"Cannot open {self}: {advice}") from None

    @property
    def path(self) -> str:
        """The name that `fs` knows it by."""
        return self.url if self.is_local else str(self.fs._strip_protocol(self.url))

    def exists(self) -> bool:
        if not self.is_local:
            return bool(self.fs.exists(self.path))
        try:
            return bool(Path(self.path).stat())  # fsspec would take any error for a missing file
        except (FileNotFoundError, NotADirectoryError):
            return False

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

    def open(self, *, decompress: bool = False, scattered: bool = False) -> IO[bytes]:
        """An object store's driver reads tens of megabytes ahead, unless it is told that reads will be `scattered`."""
        compression = fsspec.utils.infer_compression(self.name) if decompress else None
        options = {"cache_type": "none"} if scattered and self.scheme in _EXTRAS else {}
        return cast(IO[bytes], self.fs.open(self.path, "rb", compression=compression, **options))

    def read_bytes(self) -> bytes:
        return cast(bytes, self.fs.cat_file(self.path))

    def write_bytes(self, content: bytes) -> None:
        with self.replacing() as draft, draft.create() as stream:
            stream.write(content)

    def create(self) -> IO[bytes]:
        if self.is_local:
            self.fs.makedirs(self.parent.path, exist_ok=True)
        return cast(IO[bytes], self.fs.open(self.path, "wb"))

    def draft(self) -> "Location":
        """A name beside this one that nobody else has, that readers pass over, and that cleaning removes."""
        return self.parent / f".{self.name}.{uuid.uuid4().hex}.draft"

    @contextmanager
    def replacing(self) -> "Iterator[Location]":
        """A draft that takes this file's place in one step, and only if the block ends without an exception.

        An object store has no rename, but shows an upload only once it is whole. So there the draft is a local file.
        """
        if self.scheme in _EXTRAS:
            with tempfile.TemporaryDirectory(prefix="walkvec-") as folder:
                yield (draft := Location(folder) / "draft")
                self.fs.put_file(draft.path, self.path)
            return
        draft = self.draft()
        try:
            yield draft
            self.fs.mv(draft.path, self.path)
        except BaseException:
            with suppress(OSError):
                draft.remove()
            raise

    def remove(self) -> None:
        """Delete a file or a whole folder, if it is there."""
        if self.exists():
            self.fs.rm(self.path, recursive=True)
            for left in self.fs.find(self.path) if self.scheme == "s3" else ():
                self.fs.rm_file(left)  # s3fs passes over the keys that a bulk delete fails on; this says why


@dataclass(frozen=True)
class File:
    """A file as a listing saw it. `name` is relative to what was listed."""

    location: Location
    name: str
    size: int
    version: str


def refuse_secret(url: str) -> None:
    """URLs go into run.json, logs and messages."""
    if _SECRET.search(url):
        raise InputError(
            f"A {url.partition(':')[0]}:// URL holds a password or a signature. Give credentials in the environment."
        )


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
