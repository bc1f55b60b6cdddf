"""Sharded walks and the Spark engine, on a standalone cluster of two workers with one core each."""

import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Event, Thread
from typing import Any

import numpy as np
import psutil
import pyarrow as pa

import embedding_lib as walkvec
from benchmarks.contest import MLLIB, OURS, compete
from benchmarks.datasets import Dataset
from benchmarks.folders import ROOT, WORK
from benchmarks.peers import Table, label_score, link_score
from benchmarks.processes import high_water_mark, watch
from benchmarks.recipes import CLASSIC, NODE2VEC_PAPER, Recipe, Size
from benchmarks.standalone import Standalone, standalone
from embedding_lib.backends.machine import gigabytes
from embedding_lib.backends.sizing import WORKER_BYTES, block_bytes
from embedding_lib.store.locations import Location
from embedding_lib.store.tables import write_parquet

_SPREAD = {"walk.strategy": "sharded", "train.engine": "spark"}
_NODES, _EDGES, _PARTS = 5_000_000, 50_000_000, 16


def _submit(cluster: Standalone, executors: int, source: Path, output: Path, recipe: Recipe) -> dict[str, Any]:
    options = ["--master", cluster.master, "--total-executor-cores", executors, "--executor-memory", "4g"]
    for setting in (
        f"pyspark.python={sys.executable}",
        f"executorEnv.PYTHONPATH={ROOT}",
        "ui.enabled=false",
        "sql.shuffle.partitions=16",
    ):
        options += ["--conf", f"spark.{setting}"]
    assignments = [f"--set={key}={value}" for key, value in recipe.items()]
    program = Path(sys.executable).with_name("spark-submit")
    watch([program, *options, ROOT / "jobs/pipeline.py", source, output, *assignments])
    return dict(walkvec.status(output)["stages"])


def spark_engine(size: Size) -> Table:
    """Seconds of the walk and train stages. The native engine and MLlib have both cores, without a cluster."""
    yield "graph", "engine", "walk", "train", "quality", "same bits as on two executors"
    citations, blogs, large = (
        Dataset(size.citations, size.holdout),
        Dataset("blogcatalog"),
        Dataset(f"generated-{size.papers}", size.holdout),
    )
    for dataset in (blogs, citations, large):
        recipe, score = (NODE2VEC_PAPER, label_score(dataset)) if dataset is blogs else (CLASSIC, link_score(dataset))
        results = []

        def quality(scores: tuple[float, ...]) -> str:
            return ", ".join(f"{value:.3f}" for value in scores)

        with tempfile.TemporaryDirectory(dir=WORK) as scratch, standalone(Path(scratch), 2) as cluster:
            for executors in (2, 1):
                stages = _submit(
                    cluster, executors, dataset.edges, output := Path(scratch, f"out{executors}"), recipe | _SPREAD
                )
                results.append(dataset.published(output))
                seconds = (f"{stages[name]['seconds']:.1f}" for name in ("walk", "train"))
                same = "" if executors == 2 else str(np.array_equal(results[0], results[1]))
                yield dataset.title, f"spark on {executors}", *seconds, quality(score(results[-1])), same
        for contender in (OURS, MLLIB)[: 1 + (dataset is citations)]:
            outcome = compete(contender, dataset, recipe)
            yield dataset.title, contender.name, "", f"{outcome.seconds:.1f}", quality(outcome.best(score)), ""


@contextmanager
def _python_peaks() -> Iterator[dict[str, int]]:
    """The kernel's own high-water mark of resident memory, for the driver's Python and for the largest worker."""
    peaks, done = {"driver": 0, "worker": 0}, Event()

    def sample() -> None:
        while not done.wait(0.5):
            for process in psutil.Process().children(recursive=True):
                with suppress(psutil.Error):
                    if "python" in process.name():
                        role = "worker" if "pyspark.daemon" in " ".join(process.cmdline()) else "driver"
                        peaks[role] = max(peaks[role], high_water_mark(process.pid))

    (sampler := Thread(target=sample)).start()
    try:
        yield peaks
    finally:
        done.set()
        sampler.join()


def _weighted_edges(folder: Path) -> Path:
    """Targets are drawn by a power law."""
    random, schema = np.random.default_rng(0), pa.schema([("src", "int32"), ("dst", "int32"), ("weight", "float32")])
    for part in range(_EDGES // (rows := 1_000_000)):
        ends = (_NODES * random.random((2, rows)) ** [[1], [3]]).astype(np.int32)
        table = pa.table([*ends, 1 + random.random(rows, np.float32)], schema=schema)
        write_parquet(Location.at(folder / f"{part}.parquet"), schema, [table])
    return folder


def past_memory(size: Size) -> Table:
    """A whole job whose graph and model are far larger than any of its Python processes."""
    recipe = CLASSIC | _SPREAD | {"walk.per_node": 2, "walk.parts": _PARTS, "train.blocks": _PARTS}
    with tempfile.TemporaryDirectory(dir=WORK) as scratch, standalone(Path(scratch), 2) as cluster:
        source = _weighted_edges(Path(scratch, "edges"))
        with _python_peaks() as peaks:
            stages = _submit(cluster, 2, source, Path(scratch, "out"), recipe)
    nodes, edges, dim = *(stages["graph"]["counts"][name] for name in ("nodes", "edges")), CLASSIC["train.dim"]
    yield f"generated, {nodes:,} nodes, {edges:,} weighted edges", ""
    sizes = {
        "the graph's CSR": 8 * nodes + 24 * edges,
        "the model": 8 * nodes * dim,
        "the largest Python worker": peaks["worker"],
        "a worker, by the formula": WORKER_BYTES + block_bytes(nodes, edges, dim) // _PARTS,
        "the driver's Python": peaks["driver"],
    }
    yield from ((name, f"{gigabytes(size)} ({size >> 20:,} MB)") for name, size in sizes.items())
    yield from ((name, f"{stage['seconds']:.0f} s") for name, stage in stages.items())
