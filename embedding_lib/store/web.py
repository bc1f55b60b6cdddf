"""Files on a web server. Each is downloaded whole to a temporary file, because a server need not serve ranges."""

import hashlib
import re
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from threading import RLock
from typing import IO, Any

from aiohttp import ClientTimeout
from fsspec import AbstractFileSystem
from fsspec.implementations.http import HTTPFileSystem

from embedding_lib.messages.errors import InputError
from embedding_lib.messages.failures import storage_access
from embedding_lib.messages.progress import progress
from embedding_lib.store.retries import retried

_SILENT_SECONDS = 60
_PAGE_START = re.compile(rb"\s*<(!doctype html|html[\s>])", re.IGNORECASE)


@dataclass
class _Copy:
    """What a URL held when it was last looked at. Its folder is deleted with it."""

    etag: str | None
    folder: "tempfile.TemporaryDirectory[str]" = field(
        default_factory=lambda: tempfile.TemporaryDirectory(prefix="walkvec-")
    )

    @property
    def path(self) -> Path:
        return Path(self.folder.name) / "download"


_copies: dict[str, _Copy] = {}
_copying = RLock()


class WebFiles(AbstractFileSystem):  # type: ignore[misc]
    """Read-only. `info` asks the server, and `open` reads the content that `info` last described."""

    def __init__(self) -> None:
        super().__init__()
        timeout = ClientTimeout(total=None, sock_connect=_SILENT_SECONDS, sock_read=_SILENT_SECONDS)
        client = {"timeout": timeout, "trust_env": True}  # proxies and .netrc
        self._server = HTTPFileSystem(client_kwargs=client, headers={"Accept-Encoding": "identity"})

    @classmethod
    def _strip_protocol(cls, path: str) -> str:
        return path

    def info(self, path: str, **_: Any) -> dict[str, Any]:
        """`etag` is the server's strong ETag or else a hash of the content. A date and a size can miss a change."""
        with _copying:
            etag, size = self._ask(path)
            if etag is None or path not in _copies or _copies[path].etag != etag:
                _copies[path] = _Copy(etag)
            if etag is None or size is None:
                copy = self._downloaded(path)
                etag = etag or _digest(copy)
                size = copy.stat().st_size
        return {"name": path, "type": "file", "size": size, "etag": etag}

    def cat_file(self, path: str) -> bytes:
        self.info(path)
        return self._downloaded(path).read_bytes()

    def _open(self, path: str, *_: Any, **__: Any) -> IO[bytes]:
        with storage_access(f"read {path}"):
            return self._downloaded(path).open("rb")

    @retried
    def _ask(self, url: str) -> tuple[str | None, int | None]:
        try:
            about = self._server.info(url)
        except FileNotFoundError as error:  # fsspec reports every failure as this one
            if error.__cause__ is None or getattr(error.__cause__, "status", None) in (404, 410):
                raise
            raise error.__cause__ from None
        etag = about.get("ETag")
        return (etag if etag and not etag.startswith("W/") else None), about["size"]

    def _downloaded(self, url: str) -> Path:
        with _copying:
            if url not in _copies:
                self.info(url)
            copy = _copies[url]
            if not copy.path.exists():
                draft = copy.path.with_suffix(".draft")
                self._download(url, draft)
                if copy.etag and self._ask(url)[0] != copy.etag:
                    raise InputError(f"{url} changed while it was read. Run the same command again.")
                _refuse_page(url, draft)
                draft.rename(copy.path)
            return copy.path

    @retried
    def _download(self, url: str, target: Path) -> None:
        with progress(f"downloading {url.rpartition('/')[2]}"):
            # A server may label a .gz file as encoded with gzip. Its reader expects it packed.
            self._server.get_file(url, str(target), auto_decompress=not url.lower().endswith("gz"))


def _refuse_page(url: str, file: Path) -> None:
    with file.open("rb") as stream:
        if _PAGE_START.match(stream.read(1024)):
            raise InputError(f"{url} is a web page. Give the URL of the file itself; a folder cannot be listed.")


def _digest(file: Path) -> str:
    digest = hashlib.sha256()
    with file.open("rb") as stream:
        while block := stream.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()
