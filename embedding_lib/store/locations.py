"""Files and folders, local or remote, through fsspec."""

import io
import os
import re
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, cast

import fsspec
from fsspec.implementations.local import LocalFileSystem

from embedding_lib.messages.errors import OutputError, SetupError
from embedding_lib.messages.failures import storage_access
from embedding_lib.store.retries import RetriedReader, call_retried, retried
from embedding_lib.store.urls import WEB_SCHEMES, canonical_url
from embedding_lib.store.urls import refuse_secret as refuse_secret

# What each store calls the thing that changes when a file does, the most telling first.
_VERSION_KEYS: tuple[str, ...] = ("ETag", "etag", "generation", "mtime", "LastModified", "last_modified")
_VERSION_KEYS += ("modified", "modify", "modificationTime", "created")
# The object stores, and the extra that installs each one's driver.
_EXTRAS = {"s3": "s3", "gs": "gcs", "gcs": "gcs", "abfs": "azure", "abfss": "azure", "az": "azure"}


@dataclass(frozen=True)
class Location:
    """A file or folder. It holds only its URL, so it can be sent to an executor."""

    url: str

    @classmethod
    def at(cls, where: "str | os.PathLike[str]") -> "Location":
        return cls(canonical_url(os.fspath(where)))

    def __truediv__(self, name: str) -> "Location":
        return Location(f"{self.url.rstrip('/')}/{name}")

    def __str__(self) -> str:
        return self.url

    @property
    def is_local(self) -> bool:
        return "://" not in self.url

    @property
    def is_web(self) -> bool:
        return self.scheme in WEB_SCHEMES

    @property
    def scheme(self) -> str:
        return self.url.rpartition("://")[0]

    @property
    def name(self) -> str:
        return self.url.rpartition("/")[2]

    @property
    def parent(self) -> "Location":
        return Location(Path(self.url).parent.as_posix() if self.is_local else self.url.rpartition("/")[0])

    @property
    def fs(self) -> Any:
        if self.is_local:
            return LocalFileSystem()
        options: dict[str, Any] = {"use_listings_cache": False} if self.scheme in _EXTRAS else {}  # others write too
        if self.scheme == "s3" and (region := os.environ.get("AWS_REGION")):  # which botocore alone ignores
            options["client_kwargs"] = {"region_name": region}
        try:
            if self.is_web:
                from embedding_lib.store.web import WebFiles

                return WebFiles()
            return fsspec.core.url_to_fs(self.url, **options)[0]
        except (ImportError, ValueError, TypeError) as error:  # a TypeError: the driver has not been configured
            extra = "http" if self.is_web else _EXTRAS.get(self.scheme)
            missing = isinstance(error, ImportError) and extra
            advice = f"its driver is missing. Install walkvec with the extra `{missing}`." if missing else error
            raise SetupError(f"Cannot open {self}: {advice}") from None

    @property
    def path(self) -> str:
        """The name that `fs` knows it by."""
        return self.url if self.is_local else str(self.fs._strip_protocol(self.url))

    def check_writable(self) -> None:
        """Refuse a place that can only be read, without contacting it."""
        if self.is_web:
            raise OutputError(f"{self} is on a web server, which is read-only. Use a folder or an object store.")

    def exists(self) -> bool:
        """False only if the store says so. fsspec's own `exists` takes any error for a missing file."""
        try:
            if self.is_local:
                Path(self.path).stat()
            else:
                call_retried(self.fs.info, self.path)
        except (FileNotFoundError, NotADirectoryError):
            return False
        return True

    def names(self) -> list[str]:
        """What the folder holds directly. A missing folder holds nothing."""
        self.check_writable()  # a web server has no folders
        entries = call_retried(self.fs.ls, self.path, detail=False) if self.exists() else []
        return sorted(entry.rstrip("/").rpartition("/")[2] for entry in entries if entry.rstrip("/") != self.path)

    @retried
    def files(self) -> "list[File]":
        """This file, or every file below this folder, or whatever this glob matches, sorted by name."""
        path = self.path
        is_glob = not self.is_web and re.search(r"[*?\[]", path) and not self.exists()
        found: dict[str, Any] = {}
        for root in self.fs.glob(path, **self._listing_options) if is_glob else [path]:
            found |= self._find(root)
        base = re.split(r"[*?\[]", path)[0].rpartition("/")[0] if is_glob else path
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

    def _find(self, root: str) -> dict[str, Any]:
        if self.is_local:
            return _follow(self.fs, root)
        if self.scheme not in _EXTRAS:
            try:
                about = self.fs.info(root)
            except FileNotFoundError:
                return {}
            if about["type"] == "file":
                return {root: about}
        return dict(self.fs.find(root, detail=True, **self._listing_options))

    @property
    def _listing_options(self) -> dict[str, Any]:
        """fsspec leaves out a folder that it fails to list. An object store's driver lists in its own way."""
        return {} if self.is_local or self.scheme in _EXTRAS else {"on_error": _unless_missing}

    def open(self, *, decompress: bool = False, scattered: bool = False) -> IO[bytes]:
        """An object store's driver reads tens of megabytes ahead, unless it is told that reads will be `scattered`."""
        compression = fsspec.utils.infer_compression(self.name) if decompress else None
        if self.is_local or self.is_web:
            return cast(IO[bytes], self.fs.open(self.path, "rb", compression=compression))
        options = {"cache_type": "none"} if scattered and self.scheme in _EXTRAS else {}
        with self._reading():
            reader = RetriedReader(self.url, call_retried(self.fs.open, self.path, "rb", **options))
        stream = reader if scattered else io.BufferedReader(reader)
        return cast(IO[bytes], fsspec.compression.compr[compression](stream, mode="rb"))

    def read_bytes(self) -> bytes:
        if self.is_local:
            with io.FileIO(self.path) as file:
                return file.readall()
        with self._reading():
            return cast(bytes, call_retried(self.fs.cat_file, self.path))

    def _reading(self) -> AbstractContextManager[None]:
        """Some drivers fail with a bare OSError, which a reader could not tell from damage."""
        return storage_access(f"read {self}", but=(FileNotFoundError, NotADirectoryError, IsADirectoryError))

    @retried
    def write_bytes(self, content: bytes) -> None:
        with self.replacing() as draft, draft.create() as stream:
            stream.write(content)

    def create(self) -> IO[bytes]:
        self.check_writable()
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
        self.check_writable()
        if self.scheme in _EXTRAS:
            with tempfile.TemporaryDirectory(prefix="walkvec-") as folder:
                yield (draft := Location.at(folder) / "draft")
                call_retried(self.fs.put_file, draft.path, self.path)
            return
        draft = self.draft()
        try:
            yield draft
            if self.is_local:
                Path(draft.path).replace(self.path)  # on Windows, fsspec would copy over a file that exists
            else:
                self.fs.mv(draft.path, self.path)
        except BaseException:
            with suppress(OSError):
                draft.remove()
            raise

    @retried
    def remove(self) -> None:
        """Delete a file or a whole folder, if it is there."""
        self.check_writable()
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


def is_draft(name: str) -> bool:
    return re.fullmatch(r"\..+\.[0-9a-f]{32}\.draft", name) is not None


def _version(about: dict[str, Any]) -> str:
    return next((str(about[key]) for key in _VERSION_KEYS if about.get(key)), "")


def _follow(fs: Any, root: str) -> dict[str, Any]:
    """A local listing that follows symbolic links. fsspec's reports a linked folder as a file."""
    if fs.isfile(root):
        return {root: fs.info(root)}
    walk = os.walk(root, followlinks=True, onerror=_unless_missing)
    paths = [f"{folder}/{name}".replace(os.sep, "/") for folder, _, names in walk for name in names]
    stats = zip(paths, map(os.stat, paths), strict=True)
    return {path: {"size": stat.st_size, "mtime": stat.st_mtime} for path, stat in stats}


def _unless_missing(error: OSError) -> None:
    if not isinstance(error, FileNotFoundError):
        raise error
