"""A release of CORD-19, packed or not. The package `ingest.cord19` reads it."""

import re

from embedding_lib.ingest.cord19.names import belongs_to_release, is_archive, is_parse
from embedding_lib.ingest.formats.format import Format, Reading
from embedding_lib.store.locations import File
from embedding_lib.store.manifests import Counts

_TABLE_SUFFIX = re.compile(r"\.(csv|tsv|txt|parquet|edges|edgelist|edg)(\.\w+)?$", re.IGNORECASE)
_PARSE_NAME = re.compile(r"[0-9a-f]{40}\.json|PMC\d+\.xml")


def _recognises(files: list[File]) -> bool:
    parses = sum(is_parse(file.name) or is_archive(file.name) for file in files)
    if parses and any(_PARSE_NAME.search(file.name) for file in files):
        return True
    tables = sum(bool(_TABLE_SUFFIX.search(file.name)) and not belongs_to_release(file.name) for file in files)
    return parses > tables


def _likely_size(files: list[File]) -> tuple[int, int]:
    """A parse has 50 references, brings 32 new titles, and takes 21 KB in an archive."""
    parses = sum(file.size // 21_000 if is_archive(file.name) else is_parse(file.name) for file in files)
    return 32 * parses, 50 * parses


def _read(reading: Reading) -> Counts:
    from embedding_lib.ingest.cord19.corpus import ingest_corpus

    max_skipped = reading.settings.input.max_skipped
    return ingest_corpus(reading.backend, reading.name, reading.files, max_skipped, reading.folder)


FORMAT = Format(
    "cord19",
    _recognises,
    _read,
    settings=("max_skipped",),
    select=lambda files: [file for file in files if belongs_to_release(file.name)],
    contents="CORD-19 parses",
    is_read_by_tasks=lambda file: is_parse(file.name),
    likely_size=_likely_size,
)
