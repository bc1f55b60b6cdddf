"""Quality beside published figures, and the comparisons that the defaults were chosen by."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from benchmarks.contest import OURS, compete
from benchmarks.datasets import DEVELOPMENT, Dataset, Vectors
from benchmarks.peers import Table, link_score
from benchmarks.recipes import NODE2VEC_PAPER, Size
from embedding_lib.results.node_scores import classify, random_splits

_PAPER_P_AND_Q = {"blogcatalog": (0.25, 0.25), "ppi": (4, 1), "wikipedia_pos": (4, 0.5)}
_VARIANTS: dict[str, dict[str, Any]] = {
    "defaults": {},
    "no warm start": {"train.warm_start": 0},
    "no smoothing": {"train.smoothing": 0},
    "no skip-gram": {"train.learning_rate": 1e-9},
    "walks of 80, window 10": NODE2VEC_PAPER,
}


def _halves(dataset: Dataset) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Tuning may look at the labels of the first half only."""
    order = np.random.default_rng(0).permutation(len(dataset.labels.rows))
    return order[: len(order) // 2], order[len(order) // 2 :]


def published(size: Size) -> Table:
    """Micro-F1 / Macro-F1 over ten random splits."""
    yield "graph", "settings", "10% of labels", "50%", "90%"
    for name, (p, q) in _PAPER_P_AND_Q.items():
        dataset = Dataset(name)
        for title, recipe in (("paper's", NODE2VEC_PAPER | {"walk.p": p, "walk.q": q}), ("defaults", {})):
            vectors = compete(OURS, dataset, recipe).matrices[0][dataset.labels.rows]
            trials = [random_splits(len(vectors), share, 10, seed=0) for share in (0.1, 0.5, 0.9)]
            scores = [classify(vectors, dataset.labels.matrix, splits) for splits in trials]
            yield name, title, *(f"{score['micro_f1']:.4f} / {score['macro_f1']:.4f}" for score in scores)


def _development_f1(dataset: Dataset, vectors: Vectors) -> float:
    labels, seen = dataset.labels, _halves(dataset)[0]
    return classify(vectors[labels.rows[seen]], labels.matrix[seen], random_splits(len(seen), 0.6, 3, seed=0))[
        "micro_f1"
    ]


def tuning(size: Size) -> Table:
    """Development data only: Micro-F1 within the first half of the labels, and MRR on a holdout of its own."""
    labelled = [Dataset(name) for name in ("blogcatalog", "ppi", "wikipedia_pos", "cora")]
    linked = [Dataset(name, DEVELOPMENT) for name in ("pubmed", "ego_facebook", "generated-1000")]
    yield "settings", *(f"{data.name} F1" for data in labelled), *(f"{data.name} MRR" for data in linked), "seconds"
    for title, recipe in _VARIANTS.items():
        outcomes = {dataset: compete(OURS, dataset, recipe) for dataset in labelled + linked}
        scores = [_development_f1(dataset, outcomes[dataset].matrices[0]) for dataset in labelled]
        scores += [outcomes[dataset].best(link_score(dataset))[0] for dataset in linked]
        yield title, *(f"{score:.3f}" for score in scores), f"{sum(run.seconds for run in outcomes.values()):.1f}"
