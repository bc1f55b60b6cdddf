"""CORD-19 to raw nodes and edges."""

from functools import partial

from embedding_lib.backends.protocol import Backend
from embedding_lib.ingest.cord19.citations import citation_graph
from embedding_lib.ingest.cord19.papers import Paper, group_papers, read_listings
from embedding_lib.ingest.cord19.parses import REFERENCES, Bundle, Parsed, parse_bundle
from embedding_lib.ingest.cord19.release import Release
from embedding_lib.ingest.cord19.twins import find_twins
from embedding_lib.messages.errors import InputError
from embedding_lib.messages.progress import log
from embedding_lib.store.locations import File, Location
from embedding_lib.store.manifests import SCRATCH, Counts


def ingest_corpus(backend: Backend, name: str, files: list[File], max_skipped: float, folder: Location) -> Counts:
    scratch = folder / SCRATCH
    release = Release(scratch)
    release.add(files)
    parses, broken = parse_all(backend, release.bundles, scratch / "references")
    _check_broken(broken, len(parses), max_skipped, folder)
    if not parses:
        raise InputError(f"{name} holds no CORD-19 parse. If it is an archive of an edge list, unpack it first.")

    listings = read_listings(release.metadata, parses)
    unlisted = [parse for parse in parses if parse.paper_id not in listings]
    with backend.queries(scratch) as queries:
        references = queries.read(scratch / "references", REFERENCES)
        papers = group_papers(parses, listings, find_twins(queries, references, unlisted))
        edges, nodes = citation_graph(queries, references, papers)
        edge_count = queries.write(edges, folder / "edges")
        if not edge_count:
            raise InputError(f"No parse in {name} has a titled reference, so there is no graph.")
        node_count = queries.write(nodes, folder / "nodes")
    return {
        "parses": len(parses),
        "papers": len(papers),
        "cited_works": node_count - len({paper.id for paper in papers}),
        "edges": edge_count,
        **_dropped(papers),
        "skipped_files": len(broken),
    }


def parse_all(backend: Backend, bundles: list[Bundle], references: Location) -> Parsed:
    everything = Parsed([], [])
    for result in backend.run_tasks("parsing", partial(parse_bundle, references=references), bundles):
        everything.parses.extend(result.parses)
        everything.broken.extend(result.broken)
    return everything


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
