"""Finding the parses and metadata.csv in a release, unpacked or not."""

import shutil
import tarfile
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import IO

import pyarrow as pa

from embedding_lib.ingest.cord19.names import is_archive, is_metadata, is_parse
from embedding_lib.ingest.cord19.parses import PACKED, Bundle
from embedding_lib.ingest.text_files import undamaged
from embedding_lib.messages.errors import InputError
from embedding_lib.messages.progress import progress
from embedding_lib.store.locations import File, Location
from embedding_lib.store.tables import write_parquet

_BUNDLE_BYTES = 64 << 20
_BUNDLE_FILES = 1000
_LARGEST_PARSE = 1 << 30
_DEEPEST_ARCHIVE = 4


@dataclass
class Release:
    """Work for the tasks. An archive cannot be split, so it is streamed once into bundles under `scratch`."""

    scratch: Location
    bundles: list[Bundle] = field(default_factory=list)
    metadata: list[tuple[str, Location]] = field(default_factory=list)  # the name to report, and where to read it

    def add(self, files: list[File]) -> None:
        loose: list[str] = []
        size = 0
        for file in files:
            if is_metadata(file.name):
                self.metadata.append((file.location.url, file.location))
            elif is_archive(file.name):
                self._unpack(file)
            else:
                _check_size(file.location.url, file.size)
                loose.append(file.location.url)
                size += file.size
            if loose and (size >= _BUNDLE_BYTES or len(loose) == _BUNDLE_FILES or file is files[-1]):
                self.bundles.append(Bundle(len(self.bundles), tuple(loose)))
                loose, size = [], 0

    def _unpack(self, file: File) -> None:
        waiting: list[tuple[str, bytes]] = []
        size = 0
        source = file.location
        with undamaged(source), source.open() as stream, progress(f"unpacking {source.name}", file.size) as report:
            for name, content in self._parses_in(source.url, stream, depth=1):
                waiting.append((name, content))
                size += len(content)
                if size >= _BUNDLE_BYTES or len(waiting) == _BUNDLE_FILES:
                    self._pack(waiting)
                    waiting, size = [], 0
                    report(stream.tell())
        if waiting:
            self._pack(waiting)

    def _parses_in(self, archive: str, stream: IO[bytes], depth: int) -> Iterator[tuple[str, bytes]]:
        if depth > _DEEPEST_ARCHIVE:
            raise InputError(f"{archive}: archives are nested more than {_DEEPEST_ARCHIVE} deep.")
        for member, size, content in _members(archive, stream):
            name = f"{archive}/{member}"
            if is_parse(member):
                _check_size(name, size)
                yield name, content.read()
            elif is_archive(member):
                yield from self._parses_in(name, content, depth + 1)
            elif is_metadata(member):
                copy = self.scratch / f"{len(self.metadata)}-{member.rpartition('/')[2]}"
                with copy.create() as target:
                    shutil.copyfileobj(content, target)
                self.metadata.append((name, copy))

    def _pack(self, contents: list[tuple[str, bytes]]) -> None:
        packed = self.scratch / f"bundle-{len(self.bundles):05}.parquet"
        table = pa.table(list(zip(*contents, strict=True)), schema=PACKED)
        write_parquet(packed, PACKED, [table], compression="lz4", write_statistics=False)
        self.bundles.append(Bundle(len(self.bundles), packed=packed))


def _members(name: str, stream: IO[bytes]) -> Iterator[tuple[str, int, IO[bytes]]]:
    if name.lower().endswith(".zip"):
        with zipfile.ZipFile(stream) as zipped:
            for entry in zipped.infolist():
                yield entry.filename, entry.file_size, zipped.open(entry)
        return
    with tarfile.open(fileobj=stream, mode="r:*") as archive:
        for member in archive:
            if member.isfile() and (content := archive.extractfile(member)):
                yield member.name, member.size, content
        # tarfile takes a cut at a header for the end. A whole archive ends in zeros, and then its checksum is right.
        ending = archive.fileobj.read(tarfile.BLOCKSIZE)
        if ending != bytes(tarfile.BLOCKSIZE):
            raise EOFError("it ends before its last file")
        while archive.fileobj.read(1 << 20):
            pass


def _check_size(name: str, size: int) -> None:
    if size > _LARGEST_PARSE:
        raise InputError(f"{name} is over 1 GB, too large for a CORD-19 parse. Move it out of INPUT.")
