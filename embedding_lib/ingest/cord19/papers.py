"""Which parses are one paper, what it is called, and which references name it. One entry a file, on the driver."""

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import pyarrow as pa

from embedding_lib.ingest.cord19.parses import YEARS, Parse
from embedding_lib.ingest.cord19.titles import are_boilerplate
from embedding_lib.ingest.cord19.works import work_ids
from embedding_lib.ingest.tabular.columns import Column, TableSpec, plain_name
from embedding_lib.ingest.tabular.layout import find_layout
from embedding_lib.ingest.title_keys import title_key
from embedding_lib.messages.errors import InputError
from embedding_lib.settings.sections import TableSettings
from embedding_lib.store.locations import Location

SPECIFIC_KEY_BYTES = 24  # a shorter title, such as "Viral pneumonia", is often that of several works

_METADATA_COLUMNS = tuple(
    Column(name, (plain_name(name),), required=name == "sha", loose=False)
    for name in ("cord_uid", "sha", "pmcid", "title", "publish_time")
)
_METADATA = TableSpec(_METADATA_COLUMNS, TableSettings(header=True, comments=""))


class Listing(NamedTuple):
    """What metadata.csv says of a parse. Parses with the same `group` are one paper."""

    group: str
    cord_uid: str
    title: str
    year: int | None


class Paper(NamedTuple):
    id: str
    title: str | None
    parse: Parse  # the one whose references count
    keys: list[bytes]  # of every title that it goes by
    year: int | None


def read_listings(metadata: Iterable[tuple[str, Location]], parses: list[Parse]) -> dict[str, Listing]:
    """Metadata by paper_id. A parse in several rows takes the first cord_uid in order, and a row that has a title."""
    wanted = {parse.paper_id for parse in parses}
    listings: dict[str, Listing] = {}
    for name, location in metadata:
        try:
            layout = find_layout(location, _METADATA, most=100, recurs=lambda _: False)
            for block in layout.whole.blocks() if layout else ():
                cells = [block.texts(column.role) for column in _METADATA_COLUMNS]
                for cord_uid, shas, pmcid, title, published in zip(*cells, strict=True):
                    paper_ids = [*(sha.strip() for sha in shas.split(";")), pmcid]
                    for paper_id in wanted.intersection(paper_ids):
                        listing = Listing(
                            cord_uid or shas or pmcid, cord_uid, " ".join(title.split()), _year(published)
                        )
                        listings[paper_id] = min(listing, listings.get(paper_id, listing), key=_preference)
        except InputError as error:
            raise InputError(str(error).replace(location.url, name)) from None
    return listings


def _year(date: str) -> int | None:
    return next((year for year in map(int, re.findall(r"\b\d{4}\b", date)) if year in YEARS), None)


def _preference(listing: Listing) -> tuple[bool, str, bool, str]:
    return not listing.cord_uid, listing.group, not listing.title, listing.title


def group_papers(parses: list[Parse], listings: dict[str, Listing], twins: dict[str, str]) -> list[Paper]:
    """One paper for each group of parses. `twins` maps a PDF parse that metadata does not list to its PMC parse."""
    groups = defaultdict(list)
    for parse in parses:
        paper_id = twins.get(parse.paper_id, parse.paper_id)
        groups[listings[paper_id].group if paper_id in listings else paper_id].append(parse)

    titles = {parse.title for parse in parses} | {listing.title for listing in listings.values()}
    keys = {title: title_key(title) for title in titles}
    distinct = pa.array(set(keys.values()), pa.binary())
    junk = {b"", *distinct.filter(are_boilerplate(distinct)).to_pylist()}
    papers = []
    for members in groups.values():
        members.sort(key=lambda parse: (-parse.references, not parse.is_pmc, parse.paper_id, parse.title))
        listed = sorted((listings[parse.paper_id] for parse in members if parse.paper_id in listings), key=_preference)
        # PMC titles come from the publisher's XML; PDF titles are guessed from the page.
        parsed = [parse.title for parse in sorted(members, key=lambda parse: not parse.is_pmc)]
        names = [entry.title for entry in listed if entry.title] + [
            title for title in parsed if keys[title] not in junk
        ]
        paper_id = (listed and listed[0].cord_uid) or members[0].paper_id
        own_keys = [key for key in dict.fromkeys(keys[name] for name in names) if key not in junk]
        year = next((entry.year for entry in listed if entry.year), None)
        papers.append(Paper(paper_id, names[0] if names else None, members[0], own_keys, year))
    return sorted(papers, key=lambda paper: paper.id)


def papers_by_work(papers: list[Paper]) -> dict[str, str]:
    """The paper that a reference names, by the reference's work id.

    A specific title that several papers share, as a preprint and its article do, names the one with most references.
    A short one names none of them.
    """
    claims = defaultdict(list)
    for paper in papers:
        for rank, key in enumerate(paper.keys):
            claims[key].append((rank, -paper.parse.references, paper.id))
    named = [key for key, claimants in claims.items() if len(claimants) == 1 or len(key) >= SPECIFIC_KEY_BYTES]
    works = work_ids(pa.array(named, pa.binary())).to_pylist()
    return {work: min(claims[key])[2] for work, key in zip(works, named, strict=True)}
