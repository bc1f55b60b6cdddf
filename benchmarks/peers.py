"""Walking and training once the graph is loaded, beside the peers."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from benchmarks.contest import (
    CLEORA,
    GENSIM,
    GRAPE,
    GRAPE_LINE,
    GRAPHFRAMES,
    MLLIB,
    OUR_DEEPWALK,
    OURS,
    PECANPY,
    Outcome,
    compete,
)
from benchmarks.datasets import Dataset, Vectors
from benchmarks.recipes import CLASSIC, NODE2VEC_PAPER, Size
from embedding_lib.backends.machine import gigabytes
from embedding_lib.results.link_scores import rank_links
from embedding_lib.results.node_scores import classify, random_splits

Table = Iterator[tuple[str, ...]]  # the header, then the rows
Score = Callable[[Vectors], tuple[float, ...]]

_AVX2 = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx2,+fma,-avx512f"}


def link_score(dataset: Dataset) -> Score:
    def score(vectors: Vectors) -> tuple[float, ...]:
        scores = rank_links(vectors, dataset.arrays["held_out"], seed=0)
        return scores["mrr"], scores["auc"]

    return score


def label_score(dataset: Dataset, share: float = 0.5, splits: int = 3) -> Score:
    def score(vectors: Vectors) -> tuple[float, ...]:
        labels = dataset.labels
        scores = classify(vectors[labels.rows], labels.matrix, random_splits(len(labels.rows), share, splits, seed=0))
        return scores["macro_f1"], scores["micro_f1"]

    return score


def outcome_row(outcome: Outcome, ours: Outcome | None, score: Score) -> tuple[str, ...]:
    memory = gigabytes(outcome.usage.peak)
    if outcome.usage.capped:
        return outcome.name, f"stopped at {outcome.seconds:.0f}", memory, "", ""
    quality = ", ".join(f"{value:.3f}" for value in outcome.best(score))
    ratio = f"{outcome.seconds / ours.seconds:.1f}x" if ours else ""
    return outcome.name, f"{outcome.seconds:.2f}", memory, quality, ratio


def training(size: Size) -> Table:
    """Walking and training on the citation graph, once it is loaded. gensim is given its walks and vocabulary."""
    dataset = Dataset(size.citations, size.holdout)
    yield dataset.title, "seconds", "peak memory", "MRR, AUC", "time against ours"
    ours = compete(OURS, dataset, CLASSIC, size.repeats)
    yield outcome_row(ours, ours, link_score(dataset))
    for peer, repeats in ((OUR_DEEPWALK, size.repeats), (CLEORA, size.repeats), (GRAPE, 1), (GENSIM, 1)):
        yield outcome_row(compete(peer, dataset, CLASSIC, repeats), ours, link_score(dataset))


def slow_peers(size: Size) -> Table:
    """The same on a graph small enough for every peer, with a time cap."""
    dataset = Dataset(size.small, size.holdout)
    yield dataset.title, "seconds", "peak memory", "MRR, AUC", "time against ours"
    ours = compete(OURS, dataset, CLASSIC, size.repeats)
    yield outcome_row(ours, ours, link_score(dataset))
    for peer in (OUR_DEEPWALK, PECANPY, MLLIB, GRAPHFRAMES):
        yield outcome_row(compete(peer, dataset, CLASSIC, cap=size.cap), ours, link_score(dataset))


def blogcatalog(size: Size) -> Table:
    """BlogCatalog with 10 walks of 80 and 128 dimensions, scored with half the labels."""
    dataset = Dataset("blogcatalog")
    score = label_score(dataset)
    yield "BlogCatalog", "seconds", "peak memory", "Macro-F1, Micro-F1", "time against ours"
    ours = compete(OURS, dataset, NODE2VEC_PAPER, size.repeats)
    yield outcome_row(ours, ours, score)
    yield outcome_row(compete(OUR_DEEPWALK, dataset, NODE2VEC_PAPER, size.repeats), ours, score)
    yield outcome_row(compete(GENSIM.with_options(alpha=0.025), dataset, NODE2VEC_PAPER), ours, score)


def line_and_sdne(size: Size) -> Table:
    """BlogCatalog in 128 dimensions, scored with 90% of the labels over ten splits."""
    dataset = Dataset("blogcatalog")
    score, line = label_score(dataset, 0.9, 10), {"train.model": "line"}
    yield "BlogCatalog", "seconds", "peak memory", "Macro-F1, Micro-F1", "time against our LINE"
    ours = replace(compete(OURS, dataset, line, size.repeats), name="walkvec's LINE")
    yield outcome_row(ours, ours, score)
    tuned = {"learning_rate": 0.025, "learning_rate_decay": 0.97}  # the best of six on development data
    for epochs in (50, 100):
        peer = replace(GRAPE_LINE, name=f"GRAPE's LINE, {epochs} epochs", options=tuned | {"epochs": epochs})
        yield outcome_row(compete(peer, dataset, line, size.repeats), ours, score)
    yield outcome_row(replace(compete(OURS, dataset, {"train.model": "sdne"}), name="walkvec's SDNE"), ours, score)


def portability(size: Size) -> Table:
    """Other dimensions, and our kernels compiled for AVX2 alone."""
    dataset = Dataset("pubmed", size.holdout)
    yield "Pubmed", "seconds", "peak memory", "MRR, AUC", "time against ours with AVX2"
    for dim in (2, 50, 300):
        recipe = CLASSIC | {"train.dim": dim}
        narrow = compete(replace(OURS, name="walkvec, AVX2", environment=_AVX2), dataset, recipe, size.repeats)
        others = [
            compete(OURS, dataset, recipe, size.repeats),
            compete(GRAPE, dataset, recipe),
            compete(GENSIM, dataset, recipe),
        ]
        for outcome in (narrow, *others):
            yield outcome_row(replace(outcome, name=f"{dim} dimensions: {outcome.name}"), narrow, link_score(dataset))
