"""Opening a file as text, whole or in part, and naming it when it is damaged."""

import gzip
import io
import lzma
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

import pyarrow as pa

from embedding_lib.messages.errors import InputError
from embedding_lib.store.locations import Location

_DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError, tarfile.TarError, zipfile.BadZipFile, pa.ArrowInvalid)


@contextmanager
def undamaged(source: Location) -> Iterator[None]:
    """Name the file when unpacking or decoding it fails. Those OSErrors, unlike the system's, have no number."""
    try:
        yield
    except _DAMAGE as error:
        if isinstance(error, OSError) and (error.errno or type(error) not in (OSError, gzip.BadGzipFile)):
            raise
        raise InputError(f"{source} is truncated or damaged ({' '.join(str(error).split())}).") from None


@contextmanager
def open_text(source: Location, encoding: str, span: tuple[int, int] | None = None) -> Iterator[IO[str]]:
    """The file's text or, for a span of bytes, the lines that start inside it."""
    try:
        with undamaged(source), source.open(decompress=True) as stream:
            yield io.TextIOWrapper(_lines_in(stream, *span) if span else stream, encoding)
    except UnicodeError:
        name = encoding.removesuffix("-sig").upper()
        raise InputError(f"{source} is not {name} text. Save it as UTF-8, or set input.encoding.") from None


def first_bytes(source: Location, count: int) -> bytes:
    with source.open(scattered=True) as stream:
        return stream.read(count)


def _lines_in(stream: IO[bytes], start: int, end: int) -> IO[bytes]:
    if start:
        stream.seek(start - 1)
        stream.readline()
    content = stream.read(max(0, end - stream.tell()))
    return io.BytesIO(content + stream.readline() if content and not content.endswith(b"\n") else content)
