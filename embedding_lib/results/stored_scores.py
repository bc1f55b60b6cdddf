"""The scores that `evaluate` has found for the published embeddings. They are removed along with their model."""

import json
from collections.abc import Mapping
from typing import Any

from embedding_lib.messages.errors import WalkvecError
from embedding_lib.messages.failures import storage_access
from embedding_lib.messages.progress import log
from embedding_lib.store.published import Published

_NAME = "scores.json"


def read_scores(run: Published) -> dict[str, Any]:
    """Those of these very vectors. The links are scored on a fresh run, which says nothing sure of an update."""
    try:
        scores = dict(json.loads((run.model.parent / _NAME).read_bytes()))
    except (FileNotFoundError, ValueError):
        return {}
    if scores.pop("version", run.train.fingerprint) != run.version:
        return {}
    if run.recipe != run.train.fingerprint:
        scores.pop("link_prediction", None)
    return scores


def keep_scores(run: Published, scores: Mapping[str, Any]) -> None:
    try:
        with storage_access("keep the scores for the report"):
            kept = {**read_scores(run), **scores, "version": run.version}
            (run.model.parent / _NAME).write_bytes(json.dumps(kept).encode())
    except WalkvecError as error:  # someone who may only read an OUTPUT can still score it
        log.warning("%s", error)


def score_table(scores: Mapping[str, Any]) -> list[tuple[str, ...]]:
    table: list[tuple[str, ...]] = [("task", "measure", "score", "on")]
    for row in scores.get("classification", []):
        on = f"{row['train_nodes']:,} training nodes, {row['test_nodes']:,} test nodes"
        for name, key in (("Micro-F1", "micro_f1"), ("Macro-F1", "macro_f1")):
            spread = f" +- {row[f'{key}_std']:.4f}" if row["splits"] > 1 else ""
            table.append(("classification", name, f"{row[key]:.4f}{spread}", on))
    if row := scores.get("clustering"):
        table.append(("clustering", "NMI", f"{row['nmi']:.4f}", f"{row['nodes']:,} nodes, {row['clusters']} clusters"))
    if row := scores.get("link_prediction"):
        for name, key in (("AUC", "auc"), ("MRR", "mrr"), ("Hits@10", "hits_at_10")):
            table.append(("link prediction", name, f"{row[key]:.4f}", f"{row['edges']:,} held-out edges"))
    if row := scores.get("graph_classification"):
        accuracy = f"{row['accuracy']:.4f} +- {row['accuracy_std']:.4f}"
        table.append(("classification", "accuracy", accuracy, f"{row['graphs']:,} graphs, {row['folds']} folds"))
    return table
