"""Every command, Python function and input format, on a small input and on one ten times as large."""

import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import networkx as nx
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import scipy.io

import embedding_lib as walkvec
from benchmarks.datasets import SHARED, WORK, write_tsv
from benchmarks.peers import Table
from benchmarks.processes import watch
from benchmarks.recipes import Size
from benchmarks.whole_graphs import generated_graphs
from embedding_lib.backends.spark.session import Cluster

_PAPERS, _SEED = 200, 7
_WALKVEC = (sys.executable, "-m", "embedding_lib")
_BERT = {"train.model": "graph-bert", "train.dim": 32}

Work = Iterator[tuple[str, Callable[[], object]]]


def _functions(folder: Path, papers: int, spark: Any) -> Work:
    corpus, out, labels = folder / "corpus", folder / "out", folder / "labels.tsv"
    yield "`write_sample`", partial(walkvec.write_sample, corpus, papers, seed=_SEED)
    yield "`plan`", partial(walkvec.plan, corpus, out)
    yield "`run`: CORD-19 to the ingest stage", partial(walkvec.run, corpus, out, spark=spark, until="ingest")
    for stage in ("graph", "walk", "train"):
        yield f"`run`: on to the {stage} stage", partial(walkvec.run, None, out, spark=spark, until=stage)
    ids = walkvec.open_embeddings(out).ids
    write_tsv(pa.table({"node": ids[::10], "label": np.arange(len(ids[::10])) % 5}), labels)
    labels.write_text("node\tlabel\n" + labels.read_text())
    yield "`status`", partial(walkvec.status, out)
    yield "`open_embeddings`", partial(walkvec.open_embeddings, out)
    yield "`similar`", partial(walkvec.similar, out, "p0000000")
    yield "`neighbors`", partial(walkvec.neighbors, out)
    yield "`export`", partial(walkvec.export, out, folder / "vectors.txt")
    yield "`report`", partial(walkvec.report, out)
    yield "`pool`, virtual", partial(walkvec.pool, out, labels, "virtual")
    yield "`evaluate`, labels", partial(walkvec.evaluate, out, labels)
    yield "`evaluate`, links", partial(walkvec.evaluate, out, spark=spark)
    yield "`analyze`", partial(walkvec.analyze, out, spark=spark)
    yield "`embed_text`", partial(walkvec.embed_text, out, folder / "words")
    yield (
        "`embed_graphs`",
        partial(walkvec.embed_graphs, generated_graphs(folder / "g.tsv", 5 * papers), folder / "graphs"),
    )
    for changes in ({"train.engine": "gensim"}, {"train.model": "line"}, {"train.model": "sdne"}, _BERT):
        name = "`run`: on with {}={}".format(*next(iter(changes.items())))
        yield name, partial(walkvec.run, None, out, {"train.engine": "auto"} | changes, spark=spark)
    yield "`finetune`, 10 epochs", partial(walkvec.finetune, out, labels, settings={"train.epochs": 10})
    yield from _formats(folder, papers * 100, spark)


def _formats(folder: Path, edges: int, spark: Any) -> Work:
    graph = nx.gnm_random_graph(edges // 4, edges, seed=_SEED)
    table, matrix = pa.table(list(np.transpose(graph.edges)), ["src", "dst"]), nx.to_scipy_sparse_array(graph)
    write_tsv(table, folder / "e.tsv")
    pq.write_table(table, folder / "e.parquet")
    nx.write_adjlist(graph, folder / "e.adjlist")
    nx.write_graphml(graph, folder / "e.graphml")
    scipy.io.mmwrite(folder / "e.mtx", matrix)
    scipy.io.savemat(folder / "e.mat", {"network": matrix.astype(float)})
    (frame := spark.read.parquet(str(folder / "e.parquet"))).createOrReplaceTempView("edges")
    sources = {file.suffix: file for file in sorted(folder.glob("e.*"))} | {
        "a DataFrame": frame,
        "a table": "table:edges",
    }
    for number, (name, source) in enumerate(sources.items()):
        yield f"ingesting {name}", partial(walkvec.run, source, folder / f"in{number}", spark=spark, until="ingest")


def _commands(folder: Path, papers: int) -> Work:
    """They use the files that the functions have made."""
    out, labels = folder / "fresh", folder / "labels.tsv"
    lines: list[tuple[object, ...]] = [
        ("sample", folder / "sample", "--papers", papers),
        ("ingest", folder / "corpus", out),
        *((name, out) for name in ("graph", "walk", "train", "status", "neighbors", "report")),
        ("run", folder / "corpus", folder / "whole"),
        ("similar", out, "p0000000"),
        ("export", out, folder / "again.txt"),
        ("pool", out, "--groups", labels),
        ("evaluate", out, "--labels", labels),
        ("analyze", out),
        ("text", out, folder / "words"),
        ("graphs", folder / "g.tsv", folder / "graphs"),
        ("finetune", folder / "out", "--labels", labels, "--set=train.epochs=10"),
    ]
    for words in lines:
        yield f"`walkvec {words[0]}`", partial(watch, [*_WALKVEC, *words])


def _timed(work: Work) -> dict[str, float]:
    seconds = {}
    for name, call in work:
        began = time.perf_counter()
        call()
        seconds[name] = time.perf_counter() - began
    return seconds


def commands(size: Size) -> Table:
    """Seconds. Functions run in one warm session, the larger input second. Each command is a new process."""
    with tempfile.TemporaryDirectory(dir=WORK) as scratch:
        sizes = [(Path(scratch, str(papers)), papers) for papers in (_PAPERS, 10 * _PAPERS)]
        with Cluster(walkvec.Settings().spark, graphframes=True) as cluster:
            walkvec.run(SHARED / "graphs/karate/edges.tsv.gz", Path(scratch, "warm-up"), spark=cluster.spark)
            columns = [_timed(_functions(*given, cluster.spark)) for given in sizes]
        small, large = (column | _timed(_commands(*given)) for column, given in zip(columns, sizes, strict=True))
    yield "", "small", "ten times"
    for name in small:
        yield name, f"{small[name]:.2f}", f"{large[name]:.2f}"


def start_up(size: Size) -> Table:
    """Fixed costs in seconds, with warm caches."""
    bare = "import sys, pyspark.sql as s; s.SparkSession.builder.getOrCreate().range(9).write.parquet(sys.argv[1])"
    programs = {
        "`walkvec --help`": (*_WALKVEC, "--help"),
        "a bare Spark session and one Parquet write": (sys.executable, "-c", bare),
        "`walkvec run` on the karate club": (*_WALKVEC, "run", SHARED / "graphs/karate/edges.tsv.gz"),
    }
    yield "", "seconds"
    for name, program in programs.items():
        with tempfile.TemporaryDirectory(dir=WORK) as scratch:
            times = [watch([*program, f"{scratch}/{number}"]).seconds for number in range(size.repeats)]
        yield name, f"{statistics.median(times):.2f}"
