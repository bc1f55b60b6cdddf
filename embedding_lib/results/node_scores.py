"""How well vectors predict node labels. `labels` is a boolean matrix: a row for each node, a column for each label."""

import warnings
from typing import TypedDict

import numpy as np
from numpy.typing import NDArray
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, normalized_mutual_info_score
from sklearn.preprocessing import normalize

Vectors = NDArray[np.float32]
Labels = NDArray[np.bool_]
Split = tuple[NDArray[np.int64], NDArray[np.int64]]  # the rows to train on, and those to test on


class Classification(TypedDict):
    train_nodes: int
    test_nodes: int
    splits: int
    micro_f1: float
    micro_f1_std: float
    macro_f1: float
    macro_f1_std: float


class Clustering(TypedDict):
    nodes: int
    clusters: int
    nmi: float


def random_splits(nodes: int, train_share: float, repeats: int, seed: int) -> list[Split]:
    random, cut = np.random.default_rng(seed), min(max(round(nodes * train_share), 1), nodes - 1)
    return [(order[:cut], order[cut:]) for order in (random.permutation(nodes) for _ in range(repeats))]


def classify(vectors: Vectors, labels: Labels, splits: list[Split]) -> Classification:
    """The DeepWalk paper's protocol: one-vs-rest logistic regression, and a node with k labels gets its top k."""
    micro, macro = np.transpose([_f1_scores(vectors, labels, *split) for split in splits])
    return Classification(
        train_nodes=len(splits[0][0]),
        test_nodes=len(splits[0][1]),
        splits=len(splits),
        micro_f1=float(micro.mean()),
        micro_f1_std=float(micro.std()),
        macro_f1=float(macro.mean()),
        macro_f1_std=float(macro.std()),
    )


def _f1_scores(vectors: Vectors, labels: Labels, train: NDArray[np.int64], test: NDArray[np.int64]) -> list[float]:
    known, unknown, truth = vectors[train].astype(np.float64), vectors[test].astype(np.float64), labels[test]
    scores = np.empty(truth.shape)
    for label, members in enumerate(labels[train].T):
        if members.all() or not members.any():
            scores[:, label] = np.inf if members.any() else -np.inf
        else:
            model = LogisticRegression(solver="newton-cholesky").fit(known, members)
            scores[:, label] = model.decision_function(unknown)
    ranks = np.argsort(np.argsort(-scores, axis=1, kind="stable"), axis=1)
    predicted = ranks < truth.sum(axis=1, keepdims=True)
    return [f1_score(truth, predicted, average=average, zero_division=0) for average in ("micro", "macro")]


def cluster(vectors: Vectors, labels: Labels, seed: int) -> Clustering | None:
    """NMI of k-means on unit vectors, over the nodes that have exactly one label. None if those have under two."""
    single = labels.sum(axis=1) == 1
    classes = labels[single].argmax(axis=1)
    if (clusters := len(set(classes))) < 2:
        return None
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # fewer distinct vectors than labels: a low score says it
        found = KMeans(clusters, n_init=10, random_state=seed).fit_predict(normalize(vectors[single]))
    return Clustering(nodes=len(classes), clusters=clusters, nmi=float(normalized_mutual_info_score(classes, found)))
