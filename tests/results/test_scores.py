import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.multiclass import OneVsRestClassifier

from embedding_lib.results.link_scores import rank_links
from embedding_lib.results.node_scores import classify, cluster, random_splits


def test_classification_matches_one_vs_rest_with_top_k_labels():
    random = np.random.default_rng(0)
    vectors = random.normal(size=(300, 6)).astype(np.float32)
    labels = vectors[:, :4] + random.normal(size=(300, 4)) > 0.8
    vectors, labels = vectors[labels.any(axis=1)], labels[labels.any(axis=1)]
    ((train, test),) = random_splits(len(labels), 0.5, 1, seed=0)
    assert sorted([*train, *test]) == list(range(len(labels)))

    chances = (
        OneVsRestClassifier(LogisticRegression(tol=1e-8))
        .fit(vectors[train], labels[train])
        .predict_proba(vectors[test])
    )
    predicted = [row >= np.sort(row)[-count] for row, count in zip(chances, labels[test].sum(axis=1), strict=True)]
    scores = classify(vectors, labels, [(train, test)])
    for average in ("micro", "macro"):
        assert scores[f"{average}_f1"] == pytest.approx(f1_score(labels[test], predicted, average=average))


def test_a_label_missing_from_training_is_never_predicted():
    labels = np.eye(3, dtype=bool)[[0, 1, 0, 1, 2]]
    scores = classify(labels.astype(np.float32), labels, [(np.array([0, 1]), np.array([2, 3, 4]))])
    assert scores["micro_f1"] == pytest.approx(2 / 3)


def test_clustering_scores_one_for_the_labels_themselves_and_near_zero_for_noise():
    random = np.random.default_rng(0)
    labels = np.eye(3, dtype=bool)[random.integers(3, size=600)]
    assert cluster(labels.astype(np.float32), labels, 0)["nmi"] == pytest.approx(1)
    assert cluster(random.normal(size=(600, 3)), labels, 0)["nmi"] < 0.02


def test_popularity_alone_scores_chance():
    random = np.random.default_rng(0)
    popularity = 1 / np.arange(20, 3020)
    targets = 1 + random.choice(3000, 20_000, p=popularity / popularity.sum())
    angles = np.linspace(0, 1.5, 3001)  # node 0 is every edge's source, and is nearest to the most popular targets
    scores = rank_links(np.column_stack([np.cos(angles), np.sin(angles)]), np.column_stack([0 * targets, targets]), 0)
    assert scores["auc"] == pytest.approx(0.5, abs=0.015)
    assert scores["mrr"] == pytest.approx(np.mean(1 / np.arange(1, 102)), abs=0.01)


def test_perfect_vectors_rank_first_and_equal_vectors_earn_nothing():
    edges = np.column_stack([np.arange(50), np.arange(50, 100)])
    assert rank_links(np.tile(np.eye(50), (2, 1)), edges, 0) == {"edges": 50, "auc": 1, "mrr": 1, "hits_at_10": 1}
    tied = rank_links(np.ones((100, 4)), edges, 0)
    assert (tied["auc"], tied["hits_at_10"]) == (0.5, 0)
