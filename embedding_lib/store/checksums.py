"""Telling whether a stored file still holds what was written."""

import zipfile
from typing import Any

import pyarrow.parquet as pq
import xxhash

from embedding_lib.messages.errors import DamagedStageError
from embedding_lib.store.locations import File, Location
from embedding_lib.store.tables import count_rows, open_bytes, reporting_damage

_READ_BYTES = 1 << 20


def describe(file: File) -> dict[str, Any]:
    """What a manifest keeps of a file. A store guards its own objects, so there a version saves downloading one."""
    if file.location.is_local:
        return {"bytes": file.size, "checksum": _checksum(file.location)}
    return {"bytes": file.size, "version": file.version}


def matches(file: File, described: dict[str, Any]) -> bool:
    if file.size != described["bytes"]:
        return False
    if "checksum" in described:
        return bool(described["checksum"] == _checksum(file.location))
    if file.version and file.version == described.get("version"):
        return True
    return reads_whole(file.location)  # a copy has another version, and may well be sound


def holds_rows(shard: Location, rows: int) -> bool:
    """Whether an earlier or a parallel attempt has finished this shard, and it is still sound."""
    return reads_whole(shard) and count_rows(shard) == rows


def reads_whole(source: Location) -> bool:
    """Whether a Parquet or zip file passes its format's own checksums."""
    try:
        if source.name.endswith(".parquet"):
            with reporting_damage(source, ""), open_bytes(source) as stream:
                file = pq.ParquetFile(stream, page_checksum_verification=True)
                return bool(sum(len(batch) for batch in file.iter_batches()) == file.metadata.num_rows)
        with source.open() as stream, zipfile.ZipFile(stream) as archive:
            return archive.testzip() is None
    except (DamagedStageError, FileNotFoundError, zipfile.BadZipFile):
        return False


def _checksum(source: Location) -> str:
    digest = xxhash.xxh3_64()
    with source.open() as stream:
        while block := stream.read(_READ_BYTES):
            digest.update(block)
    return digest.hexdigest()
