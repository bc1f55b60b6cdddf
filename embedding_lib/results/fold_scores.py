"""Graph classification by cross-validation, with everything that is tuned tuned inside the fold."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import TypedDict

import numpy as np
from numpy.typing import NDArray
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.metrics.pairwise import euclidean_distances
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from embedding_lib.messages.errors import InputError
from embedding_lib.messages.progress import progress

Rows = NDArray[np.int64]
Predict = Callable[[Rows, Rows, Rows], Rows]  # from the training rows and their classes, to the test rows' classes

FOLDS = 10

_INNER_FOLDS = 3
_MOST_FOR_A_KERNEL = 5000  # graphs: its cost grows with their square


class Folds(TypedDict):
    graphs: int
    folds: int
    accuracy: float
    accuracy_std: float


def cross_validate(predict: Predict, rows: Rows, classes: Rows, seed: int) -> Folds:
    if (fewest := np.bincount(classes).min()) < FOLDS:
        raise InputError(f"{FOLDS} folds need {FOLDS} graphs of each label, and one label has {fewest}.")
    scores: list[float] = []
    with progress("classifying", FOLDS) as report:
        for train, test in StratifiedKFold(FOLDS, shuffle=True, random_state=seed).split(rows, classes):
            scores.append(np.mean(predict(rows[train], classes[train], rows[test]) == classes[test]))
            report(len(scores))
    return Folds(graphs=len(rows), folds=FOLDS, accuracy=float(np.mean(scores)), accuracy_std=float(np.std(scores)))


def on_vectors(vectors: NDArray[np.float32]) -> Predict:
    return partial(_tuned_svm if len(vectors) <= _MOST_FOR_A_KERNEL else _tuned_linear, vectors)


def _tuned_svm(vectors: NDArray[np.float32], train: Rows, classes: Rows, test: Rows) -> Rows:
    distances = euclidean_distances(vectors.astype(np.float64), vectors[train].astype(np.float64), squared=True)
    distances /= distances[train].mean() or 1
    search = partial(GridSearchCV, SVC(kernel="precomputed"), {"C": [0.1, 1, 10, 100]}, cv=_inner_folds())
    fitted = {gamma: search().fit(np.exp(-gamma * distances[train]), classes) for gamma in (0.1, 1, 10)}
    gamma = max(fitted, key=lambda gamma: fitted[gamma].best_score_)
    return np.asarray(fitted[gamma].predict(np.exp(-gamma * distances[test])))


def _tuned_linear(vectors: NDArray[np.float32], train: Rows, classes: Rows, test: Rows) -> Rows:
    steps = make_pipeline(StandardScaler(), LogisticRegression())
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # the inner folds judge such a fit like any other
        search = GridSearchCV(steps, {"logisticregression__C": [0.001, 0.1]}, cv=_inner_folds())
        return np.asarray(search.fit(vectors[train], classes).predict(vectors[test]))


def _inner_folds() -> StratifiedKFold:
    return StratifiedKFold(_INNER_FOLDS, shuffle=True, random_state=0)
