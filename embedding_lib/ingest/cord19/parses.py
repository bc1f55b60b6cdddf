"""Parsing the corpus's JSON files. This runs in the tasks."""

import codecs
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from embedding_lib.ingest.cord19.titles import are_boilerplate
from embedding_lib.ingest.cord19.works import title_keys, work_ids
from embedding_lib.kernels.compiling import Bools, Longs
from embedding_lib.store.locations import Location
from embedding_lib.store.tables import read_batches, write_parquet

PACKED = pa.schema([("name", pa.string()), ("content", pa.large_binary())])
REFERENCES = pa.schema([("parse", pa.int64()), ("work", pa.string()), ("spelling", pa.string()), ("year", pa.int32())])
YEARS = range(1500, 2100)  # a parser takes other numbers for years too

# What becomes of a reference, in the order of the counts in `Parse`.
_FATES = 5
_KEPT, _UNTITLED, _BOILERPLATE, _REPEATED, _OWN_TITLE = range(_FATES)

_PARSE_NAME = re.compile(r"(^|/)([0-9a-f]{40}|PMC\d+\.xml)\.json$")


class _Titled(msgspec.Struct, gc=False):
    title: str | None = None
    year: Any = None


class _Document(msgspec.Struct, gc=False):
    """Only what the graph needs; msgspec skips the body text without building it."""

    paper_id: str
    metadata: _Titled | None = None
    bib_entries: dict[str, _Titled] | None = None


class Parse(NamedTuple):
    """One file, without its references. `number` joins it to them."""

    number: int
    paper_id: str
    title: str
    references: int
    untitled: int
    boilerplate: int
    repeated: int
    own_title: int

    @property
    def is_pmc(self) -> bool:
        return self.paper_id.startswith("PMC")


class Parsed(NamedTuple):
    parses: list[Parse]
    broken: list[str]


@dataclass(frozen=True)
class Bundle:
    """The files of one task: loose ones, or those that the driver took from an archive and packed into one."""

    number: int
    files: tuple[str, ...] = ()
    packed: Location | None = None

    def contents(self) -> Iterator[tuple[str, bytes]]:
        for url in self.files:
            yield url, Location(url).read_bytes()
        for batch in read_batches([self.packed] if self.packed else [], 64):
            yield from zip(batch["name"].to_pylist(), batch["content"].to_pylist(), strict=True)


def parse_bundle(bundle: Bundle, references: Location) -> Parsed:
    """Write the bundle's distinct references into the folder `references`, and return the rest."""
    documents, broken = _decode(bundle)
    titles = [" ".join(((document.metadata and document.metadata.title) or "").split()) for document in documents]
    lists = [document.bib_entries or {} for document in documents]
    entries = [entry for listed in lists for entry in listed.values()]
    owners = np.repeat(np.arange(len(lists)), [len(listed) for listed in lists])
    spellings = pa.array([entry.title or "" for entry in entries], pa.string())
    years = [entry.year if entry.year.__class__ is int and entry.year in YEARS else None for entry in entries]

    keys = title_keys(spellings)
    works = work_ids(keys)
    own_keys = title_keys(pa.array(titles, pa.string())).take(owners)
    reasons = {
        _UNTITLED: np.asarray(pc.binary_length(keys)) == 0,
        _BOILERPLATE: are_boilerplate(keys),
        _REPEATED: _are_repeats(owners, works),
        _OWN_TITLE: np.asarray(pc.equal(keys, own_keys)),
    }
    fates = np.select(list(reasons.values()), list(reasons), _KEPT)

    first_number = bundle.number << 32
    kept = pa.table([first_number + owners, works, spellings, years], schema=REFERENCES).filter(fates == _KEPT)
    write_parquet(references / f"part-{bundle.number:05}.parquet", REFERENCES, [kept], write_statistics=False)
    counts = np.bincount(owners * _FATES + fates, minlength=len(documents) * _FATES).reshape(-1, _FATES).tolist()
    parses = [
        Parse(first_number + at, document.paper_id, titles[at], *counts[at]) for at, document in enumerate(documents)
    ]
    return Parsed(parses, broken)


def _are_repeats(owners: Longs, works: pa.Array) -> Bools:
    """Whether an earlier reference of the same parse names the same work."""
    pairs = owners * len(works) + works.dictionary_encode().indices.to_numpy()
    _, firsts = np.unique(pairs, return_index=True)
    repeats = np.ones(len(works), np.bool_)
    repeats[firsts] = False
    return repeats


def _decode(bundle: Bundle) -> tuple[list[_Document], list[str]]:
    decoder, documents, broken = msgspec.json.Decoder(_Document), [], []
    for name, content in bundle.contents():
        try:
            document = decoder.decode(content.removeprefix(codecs.BOM_UTF8))
        except msgspec.ValidationError as error:
            if _PARSE_NAME.search(name) or b'"bib_entries"' in content:  # any other JSON is just another file
                broken.append(f"{name} is not a CORD-19 parse: {error}")
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            broken.append(f"{name} is truncated or is not JSON in UTF-8: {error}")
        else:
            if document.paper_id.strip():
                documents.append(document)
            else:
                broken.append(f"{name} has an empty paper_id")
    return documents, broken
