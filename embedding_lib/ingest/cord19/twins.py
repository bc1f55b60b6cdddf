"""Pairing a paper's PDF and PMC parses when metadata.csv does not."""

from collections import defaultdict

import pyarrow as pa

from embedding_lib.backends.protocol import Queries, Table
from embedding_lib.ingest.cord19.papers import SPECIFIC_KEY_BYTES
from embedding_lib.ingest.cord19.parses import Parse
from embedding_lib.ingest.title_keys import title_key

_MOST_CITERS = 50  # a work that many cite says little, and would make the join quadratic
_FEWEST_SHARED = 10
_SHARE_OF_LONGER_LIST = 2 / 3

# Each PDF parse, the PMC parse that shares most references with it, and how many.
_SHARED_REFERENCES = f"""
    WITH counted AS (
        SELECT refs.parse, kinds.pmc, refs.work, count(*) OVER (PARTITION BY refs.work) AS citers
        FROM {{references}} AS refs
        INNER JOIN {{kinds}} AS kinds ON refs.parse = kinds.parse
    ), rare AS (
        SELECT parse, pmc, work FROM counted WHERE citers <= {_MOST_CITERS}
    ), pairs AS (
        SELECT one.parse AS pdf, other.parse AS pmc, count(*) AS shared
        FROM rare AS one
        INNER JOIN rare AS other ON one.work = other.work
        WHERE NOT one.pmc AND other.pmc
        GROUP BY one.parse, other.parse
    ), ranked AS (
        SELECT pdf, pmc, shared, row_number() OVER (PARTITION BY pdf ORDER BY shared DESC, pmc DESC) AS place
        FROM pairs
    )
    SELECT pdf, pmc, shared FROM ranked WHERE place = 1
"""


def find_twins(queries: Queries, references: Table, parses: list[Parse]) -> dict[str, str]:
    """For each of these PDF parses that has a twin among them, the twin's paper_id."""
    if len({parse.is_pmc for parse in parses}) < 2:
        return {}
    kinds = pa.table({"parse": [parse.number for parse in parses], "pmc": [parse.is_pmc for parse in parses]})
    overlaps = queries.sql(_SHARED_REFERENCES, references=references, kinds=queries.from_arrow(kinds))
    return _pair(parses, queries.collect(overlaps))


def _pair(parses: list[Parse], overlaps: list[tuple[int, ...]]) -> dict[str, str]:
    """PDF paper_id to PMC paper_id, one to one, where the titles or the reference lists leave little doubt."""
    by_number = {parse.number: parse for parse in parses}
    candidates = [(shared, by_number[pdf], by_number[pmc]) for pdf, pmc, shared in overlaps]
    by_title = defaultdict(list)
    for parse in parses:
        by_title[title_key(parse.title)].append(parse)
    for same in by_title.values():
        if len(same) == 2 and same[0].is_pmc != same[1].is_pmc:
            pdf, pmc = sorted(same, key=lambda parse: parse.is_pmc)
            candidates.append((0, pdf, pmc))

    twins: dict[str, str] = {}
    taken = set()
    for shared, pdf, pmc in sorted(candidates, key=lambda pair: (-pair[0], pair[1].paper_id, pair[2].paper_id)):
        key = title_key(pmc.title)  # a PDF's title often has the journal's name stuck to it
        same_title = len(key) >= SPECIFIC_KEY_BYTES and key in title_key(pdf.title)
        same_list = shared >= max(_FEWEST_SHARED, _SHARE_OF_LONGER_LIST * max(pdf.references, pmc.references))
        if (same_title or same_list) and pdf.paper_id not in twins and pmc.paper_id not in taken:
            twins[pdf.paper_id] = pmc.paper_id
            taken.add(pmc.paper_id)
    return twins
