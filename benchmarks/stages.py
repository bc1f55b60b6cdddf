"""The stages one at a time: parsing, walking, and how the whole job grows."""

import statistics
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from pyspark.sql import functions as F

import embedding_lib as walkvec
from benchmarks.contest import GRAPE, GRAPHFRAMES, WARM_UP, compete, whole_job
from benchmarks.datasets import Dataset, real_corpus
from benchmarks.folders import WORK
from benchmarks.generated import citation_edges, generated_corpus
from benchmarks.peers import Table
from benchmarks.processes import THREADS
from benchmarks.recipes import CLASSIC, Size
from embedding_lib.backends.embedded.backend import EmbeddedBackend
from embedding_lib.backends.machine import gigabytes
from embedding_lib.backends.protocol import Backend
from embedding_lib.backends.spark.backend import SparkBackend
from embedding_lib.graph.stored import load_csr
from embedding_lib.ingest.cord19.corpus import parse_all
from embedding_lib.ingest.cord19.release import Release
from embedding_lib.kernels.csr import Csr, build_csr
from embedding_lib.kernels.walks import WalkRule, make_walks
from embedding_lib.settings.sections import SparkSettings
from embedding_lib.store.locations import Location
from embedding_lib.store.workspace import Workspace
from embedding_lib.walks.shards import start_nodes

_STAGES = ("ingest", "graph", "walk", "train")
_WARM_UP_PAPERS = 5000
_LOCAL = SparkSettings(master=f"local[{THREADS}]")


def _median_seconds(work: Callable[[Location], object], repeats: int) -> float:
    """After one run to warm up. Each run gets an empty folder."""
    times = []
    for _ in range(1 + repeats):
        with tempfile.TemporaryDirectory(dir=WORK) as scratch:
            began = time.perf_counter()
            work(Location.at(scratch) / "out")
            times.append(time.perf_counter() - began)
    return statistics.median(times[1:])


def parsing(size: Size) -> Table:
    """Full-size files to a Parquet table of references, in a warm session. Ours also normalises each title."""
    folder = generated_corpus(size.parses, full_size=True) / "document_parses" / "pdf_json"
    schema = "paper_id string, metadata struct<title: string>, bib_entries map<string, struct<title: string>>"
    with SparkBackend(_LOCAL) as cluster, EmbeddedBackend() as embedded:

        def ours(backend: Backend, target: Location) -> None:
            release = Release(target)
            release.add(Location.at(folder).files())
            parse_all(backend, release.bundles, target)

        def theirs(target: Location) -> None:
            papers = cluster.spark.read.json(str(folder), schema, multiLine=True)
            titles = F.explode(F.map_values("bib_entries")["title"]).alias("reference")
            papers.select("paper_id", "metadata.title", titles).write.parquet(target.url)

        works = {"walkvec": partial(ours, embedded), "walkvec on Spark": partial(ours, cluster)}
        times = {name: _median_seconds(work, size.repeats) for name, work in works.items()}
        times["Spark's JSON reader"] = _median_seconds(theirs, size.repeats)
    yield f"{size.parses:,} generated files of 125 KB", "seconds", "time against ours"
    for name, seconds in times.items():
        yield name, f"{seconds:.1f}", f"{seconds / times['walkvec']:.1f}x"


def _steps_per_second(graph: Csr, walks: int, p: float, q: float, repeats: int) -> float:
    starts, rule, batch = start_nodes(graph), WalkRule(10, p, q, 0), 25_000

    def walk(_: Location) -> None:
        with ThreadPoolExecutor(THREADS) as pool:
            firsts = range(0, walks, batch)
            sum(pool.map(lambda first: len(make_walks(graph, starts, first, min(batch, walks - first), rule)), firsts))

    return walks * 9 / _median_seconds(walk, repeats)


def walking(size: Size) -> Table:
    """The walk kernel alone, in millions of steps a second. GRAPE caps node2vec at 100 neighbours; ours is exact."""
    yield "graph", "p, q", "walkvec", "GRAPE", "ratio"
    for name in size.walked:
        dataset = Dataset(name, size.holdout)
        graph = build_csr(dataset.nodes, dataset.arrays["src"], dataset.arrays["dst"], directed=False)
        for p, q, per_node in ((1.0, 1.0, 10), (4.0, 0.5, 3), (0.25, 4.0, 3)):
            walks, recipe = (
                per_node * len(start_nodes(graph)),
                CLASSIC | {"walk.per_node": per_node, "walk.p": p, "walk.q": q},
            )
            ours = _steps_per_second(graph, walks, p, q, size.repeats)
            theirs = walks * 9 / compete(GRAPE.with_options(walks_only=True), dataset, recipe, size.repeats).seconds
            yield dataset.title, f"{p:g}, {q:g}", f"{ours / 1e6:.1f}", f"{theirs / 1e6:.1f}", f"{ours / theirs:.1f}x"


def walk_stage(size: Size) -> Table:
    """Walks from every node on Spark, Parquet included. Each session has first walked a tiny graph."""
    dataset = Dataset(size.citations, size.holdout)
    with tempfile.TemporaryDirectory(dir=WORK) as output, SparkBackend(_LOCAL) as cluster:
        settings = walkvec.read_changes("deepwalk") | CLASSIC
        walkvec.run(WARM_UP.edges, f"{output}/warm-up", settings, spark=cluster.spark, until="walk")
        ours = walkvec.run(dataset.edges, f"{output}/out", settings, spark=cluster.spark, until="walk")["walk"].seconds
    theirs = compete(GRAPHFRAMES.with_options(work="graphframes-walks"), dataset, CLASSIC, cap=size.cap)
    yield dataset.title, "seconds", "time against ours"
    yield "walkvec", f"{ours:.1f}", "1.0x"
    stopped = "stopped at " * theirs.usage.capped
    yield theirs.name, f"{stopped}{theirs.seconds:.1f}", f"{'over ' * theirs.usage.capped}{theirs.seconds / ours:.1f}x"


def corpus(size: Size) -> Table:
    """`walkvec run --config cord19`: seconds and peak memory of each stage."""
    yield "corpus", "titles", *_STAGES, "whole job"
    with tempfile.TemporaryDirectory(dir=WORK) as output:
        whole_job(generated_corpus(_WARM_UP_PAPERS, full_size=False), output, {}, "cord19")
    for name in ("real", "generated"):
        source = real_corpus() if name == "real" else generated_corpus(size.papers, full_size=True)
        with tempfile.TemporaryDirectory(dir=WORK) as output:
            usage = whole_job(source, output, {}, "cord19")
            stages = walkvec.status(output)["stages"]
        cells = (f"{stages[stage]['seconds']:.1f} s, {usage.peak_in(stage)}" for stage in _STAGES)
        yield name, f"{stages['graph']['counts']['nodes']:,}", *cells, f"{usage.seconds:.1f} s"


def growth(size: Size) -> Table:
    """`walkvec run` on ten and a hundred times the nodes. Times are nanoseconds for each node of a walk."""
    yield "generated nodes", "walks a node", "walk kernel", "walk stage", "train stage", "training memory", "whole job"
    for papers, per_node in ((size.papers // 10, 20), (size.papers, 20), (size.papers, 2), (size.papers * 10, 2)):
        with tempfile.TemporaryDirectory(dir=WORK) as output:
            usage = whole_job(citation_edges(papers), output, CLASSIC | {"walk.per_node": per_node})
            stages = walkvec.status(output)["stages"]
            rate = _steps_per_second(
                load_csr(Workspace(output).current("graph"), directed=False), 3_000_000, 1.0, 1.0, 3
            )
        times = [
            1 / rate,
            *(stages[name]["seconds"] / stages["walk"]["counts"]["tokens"] for name in ("walk", "train")),
        ]
        cells = (f"{seconds * 1e9:.1f}" for seconds in times)
        memory, whole = usage.peak_in("train"), f"{usage.seconds:.0f} s, {gigabytes(usage.peak)}"
        yield f"{stages['graph']['counts']['nodes']:,}", str(per_node), *cells, memory, whole
