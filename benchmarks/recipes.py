"""The work that contenders are given, and how much of it one run of the benchmarks does."""

from typing import Any, NamedTuple

from benchmarks.datasets import TEST, Dataset
from embedding_lib.settings.sections import Holdout

Recipe = dict[str, Any]  # walkvec's settings, by dotted name

CLASSIC: Recipe = {"walk.per_node": 20, "walk.length": 10, "train.dim": 32, "train.window": 4}
NODE2VEC_PAPER: Recipe = {"walk.per_node": 10, "walk.length": 80, "train.dim": 128, "train.window": 10}


class Size(NamedTuple):
    papers: int  # of the large generated citation graph
    nested: int  # nodes of the graph without leaves
    largest: int  # nodes of the suite `scale`
    parses: int  # full-size files to parse
    citations: str  # the dataset that stands for the citation graph
    small: str  # one that every peer can finish
    real: tuple[str, ...]  # other real graphs for whole jobs
    walked: tuple[str, ...]  # those for the walk kernel
    repeats: int  # of a short run
    cap: float  # seconds, for the slow peers
    # The rest is chosen on the command line. Where nothing is named, a suite takes its own choice.
    graphs: tuple[str, ...] = ()
    dims: tuple[int, ...] = (32, 128)
    contenders: tuple[str, ...] = ()
    holdout: Holdout = TEST

    def datasets(self, *usual: str) -> list[Dataset]:
        return [Dataset(name, self.holdout) for name in dict.fromkeys(self.graphs or usual)]

    @property
    def job_graphs(self) -> tuple[str, ...]:
        return f"generated-{self.papers}", self.citations, *self.real, f"nested-{self.nested}"


FULL = Size(
    papers=53_000,
    nested=500_000,
    largest=20_000_000,
    parses=13_202,
    citations="citations",
    small="pubmed",
    real=("genes", "gowalla"),
    walked=("citations", "web_notredame"),
    repeats=3,
    cap=90,
)
QUICK = Size(
    papers=1000,
    nested=10_000,
    largest=100_000,
    parses=1000,
    citations="generated-1000",
    small="generated-100",
    real=(),
    walked=("generated-1000",),
    repeats=1,
    cap=30,
    dims=(32,),
)
