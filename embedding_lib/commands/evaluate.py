"""`evaluate`: node classification, clustering and link prediction for a finished run."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from embedding_lib.backends.choice import open_backend
from embedding_lib.ingest.labels import read_labels, read_split
from embedding_lib.messages.errors import OutputError, SettingsError
from embedding_lib.messages.progress import log, progress
from embedding_lib.pipeline.link_run import USUAL_HOLDOUT, score_links
from embedding_lib.pipeline.nodes import nodes_recipe, stored_step
from embedding_lib.results.embeddings import Embeddings, open_embeddings
from embedding_lib.results.link_scores import LinkPrediction
from embedding_lib.results.stored_scores import keep_scores
from embedding_lib.settings.choice import Changes, reading_settings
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
    """Score a run's embeddings. The published vectors are not touched.

    Parameters
    ----------
    output : a run's folder.
    labels : a file of (node, label).
    split : a file of (node, train or test), in place of random splits.
    train_shares, repeats : the shares of labelled nodes to train on, and the random splits for each.
    links : whether to predict held-out links, which is the default without labels. That trains a second model,
        afresh, under OUTPUT/link-prediction.
    holdout : the share of edges to hold out.
    settings : changes to `backend`, `spark.*` or `labels.*`.
    spark : a session to run on.

    Returns
    -------
    Scores by task: "classification" and "clustering" when there are labels, and "link_prediction".
    The OUTPUT of `graphs` has only "graph_classification".

    >>> evaluate("out")["link_prediction"]["mrr"]
    0.63
    """
    workspace = Workspace(output)
    if workspace.command == "graphs":
        if split is not None or links:
            raise SettingsError("Whole graphs are scored by cross-validation, with neither a split nor links.")
        from embedding_lib.commands.graphs import score_graphs

        return score_graphs(
            open_embeddings(output),
            None if labels is None else os.fspath(labels),
            reading_settings(workspace.settings, settings),
        )
    links = labels is None if links is None else links
    if not all(0 < share < 1 for share in (*train_shares, holdout)) or repeats < 1:
        raise SettingsError("The train shares and the holdout must lie between 0 and 1, and repeats must be 1 or more.")
    if labels is None and (split is not None or not links):
        raise SettingsError("Give a file of labels, or predict links without a split.")
    chosen = reading_settings(workspace.settings, settings)
    if labels is not None and links and not workspace.fingerprint_of("train"):
        raise OutputError(
            f"The embeddings in {workspace.root} are not from its current graph and settings. Run `walkvec train`."
        )
    scores: dict[str, Any] = {}
    if labels is not None:
        embeddings = open_embeddings(output)
        scores = _score_labels(embeddings, chosen, os.fspath(labels), os.fspath(split or ""), train_shares, repeats)
        assert embeddings.run is not None
        keep_scores(embeddings.run, scores)
    if links:
        scores["link_prediction"] = _score_links(workspace, chosen, holdout, spark)
    return scores


def _score_links(
    workspace: Workspace, settings: Settings, holdout: float, spark: "SparkSession | None"
) -> LinkPrediction:
    analytics = settings.graph.needs_graphframes
    with (
        open_backend(settings, workspace.root, spark=spark, analytics=analytics) as backend,
        workspace.writing(settings),
    ):
        backend.expect(workspace.lock.file)
        scores = score_links(workspace, backend, settings, holdout)
        recipe = nodes_recipe(stored_step(workspace.current("ingest")), None, settings, workspace.root)
        run = open_published(workspace)
        if run and run.train.fingerprint == recipe.fingerprints()["train"]:
            keep_scores(run, {"link_prediction": scores})
        elif run:
            log.warning(
                "the link scores are those of a fresh run with the stored settings. The published embeddings are an "
                "update, or were made otherwise, so the scores are not kept as theirs"
            )
    return scores


def _score_labels(
    embeddings: Embeddings, settings: Settings, url: str, split: str, train_shares: Sequence[float], repeats: int
) -> dict[str, Any]:
    from embedding_lib.results.node_scores import classify, cluster, random_splits  # scikit-learn is slow to import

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
