"""Using a finished run: searching it, its neighbours table, its exports and its report."""

import statistics
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

import embedding_lib as walkvec
from benchmarks.contest import whole_job
from benchmarks.datasets import real_corpus
from benchmarks.folders import WORK
from benchmarks.generated import generated_corpus
from benchmarks.peers import Table
from benchmarks.processes import WALKVEC, watch
from benchmarks.recipes import Size
from embedding_lib.backends.machine import gigabytes


def _command(*words: object, repeats: int = 1) -> str:
    runs = [watch([*WALKVEC, *words]) for _ in range(repeats)]
    return f"{statistics.median(run.seconds for run in runs):.1f} s, {gigabytes(max(run.peak for run in runs))}"


def _each(search: Callable[[str], object], queries: list[str]) -> str:
    times = []
    for query in queries:
        began = time.perf_counter()
        search(query)
        times.append(time.perf_counter() - began)
    return f"{1000 * statistics.median(times):.0f} ms"


def _measure(output: Path, scratch: Path, repeats: int) -> dict[str, str]:
    embeddings = walkvec.open_embeddings(output)
    rows = np.random.default_rng(0).choice(np.flatnonzero(embeddings.facts.corpus["citations"]), 1000)  # type: ignore[index]
    ids, titles = embeddings.ids.take(rows).to_pylist(), embeddings.titles.take(rows[:50]).to_pylist()
    typed = [title.lower().replace(",", "") + "?" for title in titles]
    (scratch / "queries.txt").write_text("\n".join(ids))
    cells = {
        "nodes": f"{len(embeddings):,}",
        "`similar`, new process, by id": _command("similar", output, ids[0], repeats=repeats),
        "the same by an inexact title": _command("similar", output, typed[0], repeats=repeats),
        "the same for a file of 1,000 ids": _command("similar", output, "--queries", scratch / "queries.txt"),
        "once open, by id": _each(embeddings.similar, ids[:50]),
        "once open, by an inexact title": _each(embeddings.similar, typed),
        "once open, among papers": _each(partial(embeddings.similar, among=walkvec.Among(papers=True)), ids[:50]),
    }
    table = walkvec.neighbors(output, to=scratch / "neighbors.parquet")
    cells["`neighbors`, top 10"] = f"{table.seconds:.1f} s, recall {table.counts['recall']:.3f}"
    for suffix in ("txt", "bin", "kv", "npy"):
        cells[f"`export` to .{suffix}"] = _command("export", output, scratch / f"vectors.{suffix}")
    return cells | {"`report`": f"{_command('report', output)}; {(output / 'report.html').stat().st_size / 1e6:.1f} MB"}


def results(size: Size) -> Table:
    """The commands that read a run of the CORD-19 recipe: time and peak memory, with the files in the page cache."""
    columns = {}
    for name, corpus in (("real", real_corpus()), ("generated", generated_corpus(size.papers, full_size=False))):
        whole_job(corpus, str(output := WORK / "runs" / name), {}, "cord19")
        with tempfile.TemporaryDirectory(dir=WORK) as scratch:
            columns[name] = _measure(output, Path(scratch), size.repeats)
    yield "", *columns
    for measure in columns["real"]:
        yield measure, *(column[measure] for column in columns.values())
