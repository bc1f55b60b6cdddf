"""A generated corpus in the CORD-19 layout, with the real one's shape and planted topics."""

import csv
import hashlib
import io
import json
import os
from collections.abc import Iterator
from typing import Any

import numpy as np

from embedding_lib.ingest.sample_titles import TOPICS, title_of
from embedding_lib.messages.errors import LimitError, OutputError
from embedding_lib.messages.progress import progress
from embedding_lib.store.locations import Location

MOST_PAPERS = 2_000_000

_PAPERS_PER_NICHE = 30  # a niche is a group of papers within a topic that read the same literature
_POOL_PER_PAPER = 20  # works that more than one paper may cite
_SHARES = (0.35, 0.48, 0.12, 0.025, 0.025)  # references to: a work of its own, its niche, its topic, anything, a paper
_PASSAGE = "Samples were collected, stored and analysed as the protocol of the study requires. " * 14
_FULL_SIZE_PASSAGES = 86  # with the references, about 125 KB


def reference_lists(papers: int, seed: int = 0) -> Iterator[list[int]]:
    """The works that each paper cites. Papers are works 0 to papers - 1, and work w has topic w % len(TOPICS)."""
    random, topics = np.random.default_rng(seed), len(TOPICS)
    niches = topics * max(1, papers // (_PAPERS_PER_NICHE * topics))
    pool = max(2, papers * _POOL_PER_PAPER // niches)
    first_shared = -(-papers // niches) * niches
    next_own = [first_shared + niches * pool + topic for topic in range(topics)]
    for paper in range(papers):
        count = int(np.clip(random.lognormal(np.log(43), 0.68), 1, 600))
        own, in_niche, in_topic, anywhere, in_corpus = random.multinomial(count, _SHARES)
        niche, topic = paper % niches, paper % topics
        places = np.concatenate(
            [
                np.full(in_niche, niche),
                topic + topics * _heavy_tailed(random, niches // topics, in_topic),
                _heavy_tailed(random, niches, anywhere),
            ]
        )
        ranks = np.concatenate(
            [_heavy_tailed(random, pool, in_niche, 12), _heavy_tailed(random, pool, in_topic + anywhere)]
        )
        peers = niche + niches * random.integers((papers - 1 - niche) // niches + 1, size=in_corpus)
        works = {*(first_shared + ranks * niches + places).tolist(), *peers.tolist()}
        works.update(range(next_own[topic], next_own[topic] + own * topics, topics))
        next_own[topic] += own * topics
        yield sorted(works - {paper})


def _heavy_tailed(random: np.random.Generator, size: int, count: int, flatness: float = 1) -> Any:
    """Ranks below `size`, with chance about 1 / (rank + flatness): Zipf's law."""
    return (flatness * ((size / flatness + 1) ** random.random(count) - 1)).astype(np.int64)


def write_sample(
    folder: "str | os.PathLike[str]", papers: int = 1000, *, full_size: bool = False, seed: int = 0
) -> dict[str, int]:
    """Write the corpus into a new or empty folder. 53,000 papers give 1.6M titles."""
    root = Location.at(folder)
    if not 1 <= papers <= MOST_PAPERS:
        raise LimitError(f"A sample has 1 to {MOST_PAPERS:,} papers, not {papers:,}.")
    if root.fs.isfile(root.path) or root.names():
        raise OutputError(f"{root} is not empty. Choose a new or empty folder.")
    body = [{"text": _PASSAGE, "cite_spans": [], "ref_spans": [], "section": "Methods"}] * _FULL_SIZE_PASSAGES
    metadata = io.StringIO()
    rows = csv.writer(metadata)
    rows.writerow(["cord_uid", "sha", "title"])
    works, references = set(range(papers)), 0
    with progress("writing papers", papers) as report:
        for paper, cited in enumerate(reference_lists(papers, seed)):
            sha = hashlib.sha1(f"{seed} {paper}".encode(), usedforsecurity=False).hexdigest()
            document = {
                "paper_id": sha,
                "metadata": {"title": title_of(paper), "authors": []},
                "abstract": [],
                "body_text": body if full_size else [],
                "bib_entries": {f"BIBREF{at}": _entry(at, work, paper) for at, work in enumerate(cited)},
            }
            with (root / "document_parses" / "pdf_json" / f"{sha}.json").create() as stream:
                stream.write(json.dumps(document, indent=2 if full_size else None).encode())
            rows.writerow([f"p{paper:07}", sha, title_of(paper)])
            works.update(cited)
            references += len(cited)
            report(paper)
    (root / "metadata.csv").write_bytes(metadata.getvalue().encode())
    return {"papers": papers, "titles": len(works), "references": references}


def _entry(position: int, work: int, citer: int) -> dict[str, Any]:
    title = title_of(work)
    spelling = {0: title.lower(), 1: f"{title}."}.get((work + 7 * citer) % 23, title)  # papers differ, as real ones do
    return {"ref_id": f"b{position}", "title": spelling, "authors": [], "year": 1980 + work % 40, "other_ids": {}}
