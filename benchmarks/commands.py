"""Every command, Python function and input format, on a small input and on one ten times as large."""

import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import networkx as nx
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import scipy.io
from pyspark.sql import SparkSession

import embedding_lib as walkvec
from benchmarks.folders import SHARED, WORK
from benchmarks.generated import write_tsv
from benchmarks.peers import Table
from benchmarks.processes import THREADS, WALKVEC, watch
from benchmarks.recipes import Size
from benchmarks.whole_graphs import generated_graphs
from embedding_lib.backends.spark.backend import SparkBackend
from embedding_lib.settings.sections import SparkSettings

_PAPERS, _SEED = 200, 7
_BERT = {"train.model": "graph-bert", "train.dim": 32}

Work = Iterator[tuple[str, Callable[[], object]]]


def _functions(folder: Path, papers: int) -> Work:
    corpus, out, labels = folder / "corpus", folder / "out", folder / "labels.tsv"
    yield "`write_sample`", partial(walkvec.write_sample, corpus, papers, seed=_SEED)
    yield "`plan`", partial(walkvec.plan, corpus, out)
    yield "`run`: CORD-19 to the ingest stage", partial(walkvec.run, corpus, out, until="ingest")
    for stage in ("graph", "walk", "train"):
        yield f"`run`: on to the {stage} stage", partial(walkvec.run, None, out, until=stage)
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
    yield "`evaluate`, links", partial(walkvec.evaluate, out)
    yield "`analyze`", partial(walkvec.analyze, out)
    yield "`embed_text`", partial(walkvec.embed_text, out, folder / "words")
    yield (
        "`embed_graphs`",
        partial(walkvec.embed_graphs, generated_graphs(folder / "g.tsv", 5 * papers), folder / "graphs"),
    )
    for changes in ({"train.engine": "gensim"}, {"train.model": "line"}, {"train.model": "sdne"}, _BERT):
        name = "`run`: on with {}={}".format(*next(iter(changes.items())))
        yield name, partial(walkvec.run, None, out, {"train.engine": "auto"} | changes)
    yield "`finetune`, 10 epochs", partial(walkvec.finetune, out, labels, settings={"train.epochs": 10})
    yield from _formats(folder, papers * 100)


def _formats(folder: Path, edges: int) -> Work:
    graph = nx.gnm_random_graph(edges // 4, edges, seed=_SEED)
    table, matrix = pa.table(list(np.transpose(graph.edges)), ["src", "dst"]), nx.to_scipy_sparse_array(graph)
    write_tsv(table, folder / "e.tsv")
    pq.write_table(table, folder / "e.parquet")
    nx.write_adjlist(graph, folder / "e.adjlist")
    nx.write_graphml(graph, folder / "e.graphml")
    scipy.io.mmwrite(folder / "e.mtx", matrix)
    scipy.io.savemat(folder / "e.mat", {"network": matrix.astype(float)})
    for file in sorted(folder.glob("e.*")):
        yield f"ingesting {file.suffix}", partial(walkvec.run, file, folder / f"in{file.suffix}", until="ingest")


def _spark_inputs(folder: Path, spark: SparkSession) -> Work:
    frame = spark.read.parquet(str(folder / "e.parquet"))
    frame.createOrReplaceTempView("edges")
    for name, source in (("a DataFrame", frame), ("a table", "table:edges")):
        yield f"ingesting {name}, on Spark", partial(walkvec.run, source, folder / name, spark=spark, until="ingest")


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
        yield f"`walkvec {words[0]}`", partial(watch, [*WALKVEC, *words])


def _timed(work: Work) -> dict[str, float]:
    seconds = {}
    for name, call in work:
        began = time.perf_counter()
        call()
        seconds[name] = time.perf_counter() - began
    return seconds


def commands(size: Size) -> Table:
    """Seconds, on generated inputs. Functions share a process, the larger input second. Each command has its own."""
    with tempfile.TemporaryDirectory(dir=WORK) as scratch:
        sizes = [(Path(scratch, str(papers)), papers) for papers in (_PAPERS, 10 * _PAPERS)]
        walkvec.run(SHARED / "graphs/karate/edges.tsv.gz", Path(scratch, "warm-up"))
        small, large = (_timed(_functions(*given)) | _timed(_commands(*given)) for given in sizes)
        with SparkBackend(SparkSettings(master=f"local[{THREADS}]")) as backend:
            small |= _timed(_spark_inputs(sizes[0][0], backend.spark))
            large |= _timed(_spark_inputs(sizes[1][0], backend.spark))
    yield "", "small", "ten times"
    for name in small:
        yield name, f"{small[name]:.2f}", f"{large[name]:.2f}"
