"""CORD-19 to raw nodes and edges."""

from functools import partial

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from embedding_lib.backends.spark.frames import read_frame, run_tasks, table_frame, write_frame
from embedding_lib.ingest.cord19.papers import Paper, group_papers, papers_by_work, read_listings
from embedding_lib.ingest.cord19.parses import REFERENCES, Bundle, Parse, Parsed, parse_bundle
from embedding_lib.ingest.cord19.release import Release
from embedding_lib.ingest.cord19.twins import pair_twins, shared_references
from embedding_lib.messages.errors import InputError
from embedding_lib.messages.progress import log
from embedding_lib.store.locations import File, Location
from embedding_lib.store.manifests import SCRATCH, Counts
from embedding_lib.store.tables import CORPUS_FACTS, CORPUS_NODES, read_folder, write_parquet


def ingest_corpus(spark: SparkSession, name: str, files: list[File], max_skipped: float, folder: Location) -> Counts:
    scratch = folder / SCRATCH
    release = Release(scratch)
    release.add(files)
    parses, broken = parse_all(spark, release.bundles, scratch / "references")
    _check_broken(broken, len(parses), max_skipped, folder)
    if not parses:
        raise InputError(f"{name} holds no CORD-19 parse. If it is an archive of an edge list, unpack it first.")

    references = read_frame(spark, scratch / "references", REFERENCES)
    listings = read_listings(release.metadata, parses)
    unlisted = [parse for parse in parses if parse.paper_id not in listings]
    papers = group_papers(parses, listings, _find_twins(references, unlisted, scratch))
    named = papers_by_work(papers)

    citing = pa.table({"parse": [paper.parse.number for paper in papers], "src": [paper.id for paper in papers]})
    cited = pa.table([list(named), list(named.values())], pa.schema([("work", "string"), ("paper", "string")]))
    citations = references.join(table_frame(spark, citing, scratch / "citing"), on="parse", how="inner")
    citations = citations.join(table_frame(spark, cited, scratch / "cited"), on="work", how="left")
    edges = write_frame(citation_edges(citations), folder / "edges")
    if not edges:
        raise InputError(f"No parse in {name} has a titled reference, so there is no graph.")
    write_frame(cited_nodes(citations), folder / "nodes")
    works = read_folder(folder / "nodes", CORPUS_FACTS)["paper"].null_count
    own = [{"id": paper.id, "title": paper.title, "paper": True, "year": paper.year} for paper in papers]
    write_parquet(folder / "nodes" / "papers.parquet", CORPUS_NODES, [pa.Table.from_pylist(own, CORPUS_NODES)])
    return {"parses": len(parses), "papers": len(papers), "cited_works": works, "edges": edges, **_dropped(papers)} | {
        "skipped_files": len(broken)
    }


def parse_all(spark: SparkSession, bundles: list[Bundle], references: Location) -> Parsed:
    everything = Parsed([], [])
    for result in run_tasks(spark, "parsing", partial(parse_bundle, references=references), bundles):
        everything.parses.extend(result.parses)
        everything.broken.extend(result.broken)
    return everything


def citation_edges(citations: DataFrame) -> DataFrame:
    """A reference that names a paper of the corpus points at that paper."""
    return citations.select("src", F.coalesce("paper", "work").alias("dst"), F.lit(None).cast("double").alias("weight"))


def cited_nodes(citations: DataFrame) -> DataFrame:
    """Each work outside the corpus under its commonest spelling, with the median year given for that spelling.

    A cited paper gets a row too, for its citations: without a title, and with `paper` false to yield to its own row.
    """
    outside, years = F.col("paper").isNull(), F.array_sort(F.collect_list("year"))
    named = citations.where(outside | (F.col("paper") != F.col("src"))).select(
        F.coalesce("paper", "work").alias("id"), F.when(outside, F.col("spelling")).alias("spelling"), "year"
    )
    spellings = named.repartition("id").groupBy("id", "spelling").agg(F.count("*").alias("count"), years.alias("years"))
    median = F.get("years", F.shiftright(F.size("years"), 1)).alias("year")
    nodes = spellings.groupBy("id").agg(
        F.max(F.struct("count", "spelling", median)).alias("best"), F.sum("count").alias("all")
    )
    paper = F.when(F.col("best.spelling").isNull(), False).alias("paper")
    return nodes.select(
        "id", F.trim("best.spelling").alias("title"), paper, "best.year", F.col("all").cast("int").alias("citations")
    )


def _find_twins(references: DataFrame, unlisted: list[Parse], scratch: Location) -> dict[str, str]:
    if len({parse.is_pmc for parse in unlisted}) < 2:
        return {}
    kinds = pa.table({"parse": [parse.number for parse in unlisted], "pmc": [parse.is_pmc for parse in unlisted]})
    theirs = references.join(table_frame(references.sparkSession, kinds, scratch / "kinds"), on="parse", how="inner")
    return pair_twins(unlisted, [(row[0], row[1], row[2]) for row in shared_references(theirs).collect()])


def _check_broken(broken: list[str], parsed: int, max_skipped: float, folder: Location) -> None:
    total = parsed + len(broken)
    if len(broken) > max_skipped * total:
        raise InputError(
            f"{broken[0]}. {len(broken):,} of {total:,} files cannot be read. Replace them, or set "
            f"input.max_skipped to the share that may be skipped (now {max_skipped:g})."
        )
    for problem in broken:
        log.warning("skipped: %s", problem)
    if broken:
        (folder / "_skipped.txt").write_bytes("\n".join([*broken, ""]).encode(errors="replace"))


def _dropped(papers: list[Paper]) -> Counts:
    reasons = ("untitled", "boilerplate", "repeated", "own_title")
    return {f"{reason}_references": sum(getattr(paper.parse, reason) for paper in papers) for reason in reasons}
