"""The work that contenders are given. None of them subsamples."""

from typing import NamedTuple

CLASSIC = {"walk.per_node": 20, "walk.length": 10, "train.dim": 32, "train.window": 4}
NODE2VEC_PAPER = {"walk.per_node": 10, "walk.length": 80, "train.dim": 128, "train.window": 10}


class Size(NamedTuple):
    papers: int  # of the large generated graph
    parses: int  # full-size files to parse
    citations: str  # the dataset that stands for the citation graph
    small: str  # one that every peer can finish
    walked: tuple[str, ...]  # those for the walk kernel
    repeats: int  # of a short run
    cap: float  # seconds, for the slow peers


FULL = Size(53_000, 13_202, "citations", "pubmed", ("citations", "web_notredame"), repeats=3, cap=90)
QUICK = Size(1000, 1000, "generated-1000", "generated-100", ("generated-1000",), repeats=1, cap=30)
