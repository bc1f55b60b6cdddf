"""The note in a published Parquet file's footer, which says what made it."""

import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import pyarrow as pa

from embedding_lib.messages.errors import DamagedStageError, OutputError
from embedding_lib.store.locations import Location
from embedding_lib.store.manifests import FORMAT_VERSION, Stage
from embedding_lib.store.tables import open_parquet, reporting_damage

Footer = dict[str, Any]

_KEY = b"walkvec"


def new_footer(stage: Stage, **more: Any) -> Footer:
    about = {"fingerprint": stage.fingerprint, "counts": stage.counts, "seconds": stage.seconds}
    return {"format_version": FORMAT_VERSION, **about, **more}


def with_footer(schema: pa.Schema, footer: Footer) -> pa.Schema:
    return schema.with_metadata({_KEY: json.dumps(footer)})


def read_footer(source: Location) -> Footer | None:
    """None if the file is missing or is one of ours that is damaged. A file that someone else put there is an error."""
    if not source.exists():
        return None
    with suppress(DamagedStageError, ValueError), reporting_damage(source, ""), open_parquet(source) as file:
        return footer_in(source, file.metadata.metadata or {})
    with source.open() as stream:
        start = stream.read(4)
    if b"PAR1".startswith(start.rstrip(b"\0")):
        return None
    raise _foreign(source)


def footer_in(source: Location, metadata: Mapping[bytes, bytes]) -> Footer:
    if _KEY not in metadata:
        raise _foreign(source)
    footer = dict(json.loads(metadata[_KEY]))
    if footer["format_version"] > FORMAT_VERSION:
        raise OutputError(f"{source} was written by a newer walkvec. Upgrade to use it.")
    return footer


def _foreign(source: Location) -> OutputError:
    return OutputError(f"{source} was not written by walkvec. Move it away, or write somewhere else.")
