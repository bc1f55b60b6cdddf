"""Parsing the corpus's JSON files. This runs on the executors."""

import codecs
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import msgspec
import pyarrow as pa

from embedding_lib.ingest.cord19.titles import are_boilerplate, work_id
from embedding_lib.ingest.title_keys import title_key
from embedding_lib.store.locations import Location
from embedding_lib.store.tables import read_batches, write_parquet

PACKED = pa.schema([("name", pa.string()), ("content", pa.large_binary())])
REFERENCES = pa.schema([("parse", pa.int64()), ("work", pa.string()), ("spelling", pa.string()), ("year", pa.int32())])
YEARS = range(1500, 2100)  # a parser takes other numbers for years too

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
    entries = [list((document.bib_entries or {}).values()) for document in documents]
    keys = [[title_key(entry.title or "") for entry in listed] for listed in entries]
    boilerplate = iter(are_boilerplate([key for listed in keys for key in listed]))
    parses: list[Parse] = []
    numbers: list[int] = []
    works: list[str] = []
    shown: list[_Titled] = []
    for document, its_entries, its_keys in zip(documents, entries, keys, strict=True):
        title = " ".join(((document.metadata and document.metadata.title) or "").split())
        titled = [pair for pair, junk in zip(zip(its_keys, its_entries, strict=True), boilerplate) if not junk]  # noqa: B905
        cited = dict(reversed(titled))
        cited.pop(b"", None)
        untitled = its_keys.count(b"")
        repeated = len(titled) - untitled - len(cited)
        own_title = int(cited.pop(title_key(title), None) is not None)
        number = bundle.number << 32 | len(parses)
        dropped = (untitled, len(its_keys) - len(titled), repeated, own_title)
        parses.append(Parse(number, document.paper_id, title, len(cited), *dropped))
        numbers += [number] * len(cited)
        works += map(work_id, cited)
        shown += cited.values()
    years = [entry.year if entry.year.__class__ is int and entry.year in YEARS else None for entry in shown]
    table = pa.table([numbers, works, [entry.title for entry in shown], years], schema=REFERENCES)
    write_parquet(references / f"part-{bundle.number:05}.parquet", REFERENCES, [table], write_statistics=False)
    return Parsed(parses, broken)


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
