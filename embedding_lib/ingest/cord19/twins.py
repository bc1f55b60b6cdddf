"""Pairing a paper's PDF and PMC parses when metadata.csv does not."""

from collections import defaultdict

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from embedding_lib.ingest.cord19.papers import SPECIFIC_KEY_BYTES
from embedding_lib.ingest.cord19.parses import Parse
from embedding_lib.ingest.title_keys import title_key

_MOST_CITERS = 50  # a work that many cite says little, and would make the join quadratic
_FEWEST_SHARED = 10
_SHARE_OF_LONGER_LIST = 2 / 3


def shared_references(references: DataFrame) -> DataFrame:
    """From (parse, pmc, work): each PDF parse, the PMC parse that shares most references with it, and how many."""
    rare = references.withColumn("citers", F.count("*").over(Window.partitionBy("work")))
    rare = rare.where(F.col("citers") <= _MOST_CITERS)
    pdf = rare.where(~F.col("pmc")).select(F.col("parse").alias("pdf"), "work")
    pmc = rare.where(F.col("pmc")).select(F.col("parse").alias("pmc"), "work")
    pairs = pdf.join(pmc, on="work", how="inner").groupBy("pdf", "pmc").count()
    return (
        pairs.groupBy("pdf").agg(F.max(F.struct("count", "pmc")).alias("best")).select("pdf", "best.pmc", "best.count")
    )


def pair_twins(parses: list[Parse], overlaps: list[tuple[int, int, int]]) -> dict[str, str]:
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
