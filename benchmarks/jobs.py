"""Whole jobs from a cold process: beside the peers, at a large size, and on a tiny graph."""

import statistics
import sys
import tempfile
from typing import Any

import networkx as nx

import embedding_lib as walkvec
from benchmarks.contest import CLEORA, FASTRP, GRAPE, PRONE, Outcome, our_job, peer_job, whole_job
from benchmarks.datasets import DEVELOPMENT, Dataset
from benchmarks.folders import WORK
from benchmarks.generated import nested_edges
from benchmarks.peers import Table, link_score, outcome_row
from benchmarks.processes import THREADS, WALKVEC, watch
from benchmarks.recipes import CLASSIC, Size
from embedding_lib.backends.machine import gigabytes

_PEERS = {"fastrp": FASTRP, "prone": PRONE, "cleora": CLEORA, "grape": GRAPE}
CONTENDERS = ("default", "fast", "deepwalk", "spark", *_PEERS)

_ROUNDS = ((2, 3), (3, 4), (5, 8), (7, 10), (9, 12), (13, 16), (29, 32), (61, 64))
_CANDIDATES: dict[str, list[dict[str, Any]]] = {
    "fastrp": [{"rounds": rounds} for rounds in _ROUNDS],
    "prone": [{"step": 5, "mu": mu} for mu in (0.0, 0.2, 0.35, 0.5)] + [{"step": 10, "mu": 0.2}],
}
# The best candidates on the development holdout, or the quickest within 0.005 of the best. Other graphs get a peer's
# usual options. FastRP's rounds are those for 32 dimensions, and then for 128.
_FASTRP_ROUNDS = {
    "generated-53000": ((29, 32), (29, 32)),
    "citations": ((29, 32), (13, 16)),
    "genes": ((13, 16), (9, 12)),
    "gowalla": ((5, 8), (5, 8)),
    "nested-500000": ((7, 10), (5, 8)),
}
_PRONE_MU = {"gowalla": 0.35}

_EDGES_PER_NODE = 5  # in `scale`


def job(size: Size) -> Table:
    """From one edge file to vectors on disk, with the classic recipe. Each job is a new process with warm caches."""
    yield "graph", "dimensions", "contender", "seconds", "peak memory", "MRR, AUC", "time against our default"
    for dataset in size.datasets(*size.job_graphs):
        for dim in size.dims:
            default = None
            for name in sorted(size.contenders or CONTENDERS, key=CONTENDERS.index):
                outcome = _enter(name, dataset, dim, size.repeats)
                if name == "default":
                    default = outcome
                yield dataset.title, str(dim), *outcome_row(outcome, default, link_score(dataset))


def _enter(name: str, dataset: Dataset, dim: int, repeats: int) -> Outcome:
    recipe = CLASSIC | {"train.dim": dim}
    if name in _PEERS:
        return peer_job(_PEERS[name].with_options(**_best_options(name, dataset.name, dim)), dataset, recipe, repeats)
    if name == "default":
        return our_job("walkvec", dataset, recipe, repeats=repeats)
    if name == "spark":
        return our_job("walkvec on Spark", dataset, recipe | {"spark.master": f"local[{THREADS}]"}, repeats=repeats)
    if name == "fast":  # it has a recipe of its own
        recipe = {"train.dim": dim}
    return our_job(f"walkvec, `{name}`", dataset, recipe, name, repeats)


def _best_options(peer: str, graph: str, dim: int) -> dict[str, Any]:
    if peer == "fastrp" and graph in _FASTRP_ROUNDS:
        narrow, wide = _FASTRP_ROUNDS[graph]
        return {"rounds": narrow if dim < 128 else wide}
    if peer == "prone" and graph in _PRONE_MU:
        return {"mu": _PRONE_MU[graph]}
    return {}


def peer_tuning(size: Size) -> Table:
    """FastRP's and ProNE's options, on the development holdout."""
    yield "graph", "dimensions", "peer", "options", "MRR"
    for dataset in size._replace(holdout=DEVELOPMENT).datasets(*size.job_graphs):
        for dim in size.dims:
            for name in (name for name in _CANDIDATES if name in (size.contenders or CONTENDERS)):
                for options in _CANDIDATES[name]:
                    outcome = peer_job(_PEERS[name].with_options(**options), dataset, {"train.dim": dim})
                    mrr, _ = outcome.best(link_score(dataset))
                    yield dataset.title, str(dim), outcome.name, str(options), f"{mrr:.3f}"


def scale(size: Size) -> Table:
    """`walkvec run` with the classic recipe, on a generated graph of nested groups with five edges for each node."""
    source = nested_edges(size.largest, _EDGES_PER_NODE)
    with tempfile.TemporaryDirectory(dir=WORK) as scratch:
        whole_job(nested_edges(10_000, _EDGES_PER_NODE), f"{scratch}/warm-up", CLASSIC)
        usage = whole_job(source, f"{scratch}/out", CLASSIC)
        stages = walkvec.status(f"{scratch}/out")["stages"]
    yield "generated, {nodes:,} nodes, {edges:,} edges".format(**stages["graph"]["counts"]), "seconds", "peak memory"
    for name, stage in stages.items():
        yield name, f"{stage['seconds']:.1f}", usage.peak_in(name)
    yield "whole job", f"{usage.seconds:.1f}", gigabytes(usage.peak)


def start_up(size: Size) -> Table:
    """Fixed costs on the karate club. Each is a new process, and has warm caches unless its row says otherwise."""
    bare = "import sys, pyspark.sql as s; s.SparkSession.builder.getOrCreate().range(9).write.parquet(sys.argv[1])"
    yield "", "seconds"
    with tempfile.TemporaryDirectory(dir=WORK) as scratch:
        nx.write_edgelist(nx.karate_club_graph(), edges := f"{scratch}/karate.txt", data=False)

        def median(*words: str, kernels: str = "cache0") -> str:
            """Each repeat puts its number in place of {}."""
            times = []
            for number in range(size.repeats):
                cache = {"NUMBA_CACHE_DIR": f"{scratch}/{kernels.format(number)}"}
                times.append(watch([word.format(number) for word in words], environment=cache).seconds)
            return f"{statistics.median(times):.2f}"

        run = (*WALKVEC, "run", edges)
        yield "`walkvec run`, with an empty Numba cache", median(*run, scratch + "/first{}", kernels="cache{}")
        yield "`walkvec run`", median(*run, scratch + "/out{}")
        yield "`walkvec analyze`", median(*WALKVEC, "analyze", scratch + "/out{}")
        yield "`walkvec --help`", median(*WALKVEC, "--help")
        if "spark" in (size.contenders or CONTENDERS):
            yield "`walkvec run` on Spark", median(*run, scratch + "/spark{}", "--set=backend=spark")
            yield "a bare Spark session and one Parquet write", median(sys.executable, "-c", bare, scratch + "/bare{}")
