"""`evaluate`: node classification, clustering and link prediction for a finished run."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from embedding_lib.backends.spark.session import Cluster
from embedding_lib.commands.run import Changes, reading_settings
from embedding_lib.ingest.labels import read_labels, read_split
from embedding_lib.messages.errors import OutputError, SettingsError
from embedding_lib.messages.progress import progress
from embedding_lib.pipeline.link_run import USUAL_HOLDOUT, score_links
from embedding_lib.results.embeddings import open_embeddings
from embedding_lib.results.stored_scores import keep_scores
from embedding_lib.settings.schema import Settings
from embedding_lib.store.published import open_published
from embedding_lib.store.workspace import Workspace

if TYPE_CHECKING:
    from pyspark.sql import SparkSession


def evaluate(
    output: "str | os.PathLike[str]",
    labels: "str | os.PathLike[str] | None" = None,
    *,
    split: "str | os.PathLike[str] | None" = None,
    train_shares: Sequence[float] = (0.1, 0.5, 0.9),
    repeats: int = 10,
    links: bool | None = None,
    holdout: float = USUAL_HOLDOUT,
    settings: Changes = None,
    spark: "SparkSession | None" = None,
) -> dict[str, Any]:
    """Scores by task: "classification" and "clustering" when there are labels, and "link_prediction".

    Links are predicted if `links` is true or, by default, when there are no labels. That trains a second model
    without the held-out edges, under OUTPUT/link-prediction; the published vectors are not touched.
    The OUTPUT of `graphs` has only "graph_classification".
    """
    workspace = Workspace(output)
    if workspace.command == "graphs":
        if split is not None or links:
            raise SettingsError("Whole graphs are scored by cross-validation, with neither a split nor links.")
        from embedding_lib.commands.graphs import score_graphs

        return score_graphs(
            open_embeddings(output),
            None if labels is None else os.fspath(labels),
            reading_settings(workspace, settings),
        )
    links = labels is None if links is None else links
    if not all(0 < share < 1 for share in (*train_shares, holdout)) or repeats < 1:
        raise SettingsError("The train shares and the holdout must lie between 0 and 1, and repeats must be 1 or more.")
    if labels is None and (split is not None or not links):
        raise SettingsError("Give a file of labels, or predict links without a split.")
    chosen = reading_settings(workspace, settings)
    if labels is not None and links and not workspace.fingerprint_of("train"):
        raise OutputError(
            f"The embeddings in {workspace.root} are not from its current graph and settings. Run `walkvec train`."
        )
    scores: dict[str, Any] = {}
    if labels is not None:
        scores |= _score_labels(workspace, chosen, os.fspath(labels), os.fspath(split or ""), train_shares, repeats)
    if links:
        cluster = Cluster(chosen.spark, spark, graphframes=chosen.graph.needs_graphframes, output=workspace.root)
        with cluster, workspace.writing(chosen):
            cluster.expect(workspace.lock.file)
            scores["link_prediction"] = score_links(workspace, cluster, chosen, holdout)
    if (run := open_published(workspace)) and (not links or run.train.fingerprint == workspace.fingerprint_of("train")):
        keep_scores(run, scores)
    return scores


def _score_labels(
    workspace: Workspace, settings: Settings, url: str, split: str, train_shares: Sequence[float], repeats: int
) -> dict[str, Any]:
    from embedding_lib.results.node_scores import classify, cluster, random_splits  # scikit-learn is slow to import

    embeddings = open_embeddings(workspace.root.url)
    labels = read_labels(url, settings.labels, embeddings.ids)
    vectors = embeddings.vectors[labels.rows]
    if split:
        given = read_split(split, embeddings.ids.take(labels.rows), settings.labels)
        trials = [[(given.train, given.test)]]
    else:
        trials = [random_splits(len(vectors), share, repeats, settings.seed) for share in train_shares]
    with progress("classifying"):
        return {
            "labels": {"nodes": len(vectors), "labels": labels.matrix.shape[1], "unknown_nodes": labels.unknown_nodes},
            "classification": [classify(vectors, labels.matrix, splits) for splits in trials],
            "clustering": cluster(vectors, labels.matrix, settings.seed),
        }
