"""`finetune`: a published Graph-BERT model, trained further to classify or to cluster the nodes."""

import io
import os
import time
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array, load_npz

from embedding_lib.ingest.labels import Split, read_labels, read_split, single_classes
from embedding_lib.messages.errors import InputError, OutputError, SettingsError
from embedding_lib.messages.failures import storage_access
from embedding_lib.models.entry import check_installed
from embedding_lib.models.graph_bert import FEATURES_FILE, MODEL
from embedding_lib.settings.choice import Changes, changed
from embedding_lib.settings.migration import removed_settings
from embedding_lib.settings.schema import Settings
from embedding_lib.store.derived import PREDICTIONS_FILE
from embedding_lib.store.footers import new_footer, read_footer, with_footer
from embedding_lib.store.locations import Location
from embedding_lib.store.manifests import Counts, Stage
from embedding_lib.store.published import Published, open_published
from embedding_lib.store.tables import PREDICTIONS, RAW_NODES, read_folder, write_parquet
from embedding_lib.store.workspace import Workspace

if TYPE_CHECKING:
    from embedding_lib.models.graph_bert.network import GraphBert, Inputs

_FREE = (
    "seed",
    "labels.",
    "train.epochs",
    "train.learning_rate",
    "train.batch",
    "train.threads",
    "bert.dropout",
    "bert.weight_decay",
)
_INPUT_SWITCHES = {"bert.raw", "bert.role", "bert.rank", "bert.hop"}
_VALIDATION_SHARE = 0.2


def finetune(
    output: "str | os.PathLike[str]",
    labels: "str | os.PathLike[str] | None" = None,
    *,
    split: "str | os.PathLike[str] | None" = None,
    clusters: int | None = None,
    pretrained: bool = True,
    to: "str | os.PathLike[str] | None" = None,
    settings: Changes = None,
) -> Stage:
    """Train a copy of a published Graph-BERT model further, and write each node's class or cluster.

    Parameters
    ----------
    output : the folder of a run with train.model=graph-bert.
    labels, split : files of (node, label) and of (node, train, val or test), to classify by.
    clusters : how many clusters to find, in place of labels.
    pretrained : whether to start from the published weights.
    to : the file to write, by default OUTPUT/predictions.parquet.
    settings : changes such as {"train.epochs": 50}.

    Returns
    -------
    A stage whose `counts` hold the accuracies.

    >>> finetune("out", "labels.csv", split="split.csv").counts["test_accuracy"]
    0.827
    """
    if (labels is None) == (clusters is None) or (split is not None and labels is None):
        raise SettingsError("Give either a file of labels, perhaps with a split, or a number of clusters.")
    began, run = time.perf_counter(), open_published(Workspace(output))
    if run is None or run.settings.train.model != "graph-bert":
        raise OutputError(
            f"{os.fspath(output)} holds no Graph-BERT model. Run with --set train.model=graph-bert first."
        )
    if removed := sorted(removed_settings(run.footer["settings"]).keys() & _INPUT_SWITCHES):
        raise OutputError(
            f"This model was pre-trained with {removed[0]}=false, which is no longer a setting. "
            "Run `walkvec train OUTPUT` first."
        )
    check_installed("graph-bert", MODEL.packages)
    from embedding_lib.models.graph_bert import tuning

    chosen = _tuning_settings(run, settings)
    target = Location.at(to) if to else run.workspace.root / PREDICTIONS_FILE
    if (footer := read_footer(target)) and footer.get("holds") != "predictions":
        raise OutputError(f"{target} holds other results. Choose another name with --to.")
    ids, counts = read_folder(run.stage("graph").location / "nodes", RAW_NODES)["id"], Counts()
    if labels is None:
        assert clusters is not None
        if not 2 <= clusters <= min(len(ids), 10_000):
            raise SettingsError(f"The number of clusters must be from 2 to {min(len(ids), 10_000):,}.")
        found = tuning.cluster(*_load(run, chosen, pretrained), clusters, chosen)
        names = list(map(str, range(clusters)))
    else:
        known = read_labels(os.fspath(labels), chosen.labels, ids)
        classes, names = single_classes(os.fspath(labels), known, ids), list(known.names)
        parts = [
            tuning.Labelled(known.rows[part], classes[part]) for part in _split(split, ids.take(known.rows), chosen)
        ]
        found = tuning.classify(*_load(run, chosen, pretrained), parts[0], parts[1], chosen, pretrained=pretrained)
        for name, part in zip(Split._fields, parts, strict=True):
            if len(part.nodes):
                counts[f"{name}_accuracy"] = round(float(np.mean(found.classes[part.nodes] == part.classes)), 4)
    counts = {"nodes": len(ids), "epoch": found.epoch} | counts
    stage = Stage("finetune", run.train.fingerprint, target, counts, round(time.perf_counter() - began, 3), False)
    table = pa.table([ids, pa.array(names).take(found.classes), found.scores], schema=PREDICTIONS)
    with storage_access(f"write {target}"):
        footer = new_footer(stage, holds="predictions", source=run.version)
        write_parquet(target, with_footer(PREDICTIONS, footer), [table], write_page_checksum=True)
    return stage


def _tuning_settings(run: Published, changes: Changes) -> Settings:
    """Pre-training's epochs and rate are not fine-tuning's."""
    base = run.settings.changed({"train.epochs": None, "train.learning_rate": None})
    chosen = changed(base, changes)
    for key in chosen.differing_from(base):
        if not key.startswith(_FREE):
            raise SettingsError(f"{key} belongs to the pre-trained model. Change it with `walkvec run`.")
    return chosen


def _split(url: "str | os.PathLike[str] | None", labelled: pa.ChunkedArray, settings: Settings) -> Split:
    """Where none are given, some training nodes are set aside to choose the epoch."""
    none: Any = np.empty(0, np.int64)
    split = (
        read_split(os.fspath(url), labelled, settings.labels) if url else Split(np.arange(len(labelled)), none, none)
    )
    if len(split.val):
        return split
    if len(split.train) < 2:
        raise InputError("Fine-tuning needs two training nodes, or a split with validation nodes.")
    order = np.random.default_rng(settings.seed).permutation(split.train)
    cut = max(1, round(len(split.train) * _VALIDATION_SHARE))
    return Split(order[cut:], order[:cut], split.test)


def _load(run: Published, settings: Settings, pretrained: bool) -> "tuple[GraphBert, Inputs]":
    from embedding_lib.models.graph_bert.contexts import load_contexts
    from embedding_lib.models.graph_bert.network import GraphBert, Inputs
    from embedding_lib.models.neural import DEVICE, WEIGHTS_FILE, load_weights, seeded

    file, saved = run.model.parent / FEATURES_FILE, load_weights(run.model.parent / WEIGHTS_FILE)
    if saved is None or not file.exists() or not run.has_sound_model():
        raise OutputError(f"The model in {file.parent} is missing or damaged. Run `walkvec train OUTPUT`.")
    features = csr_array(load_npz(io.BytesIO(file.read_bytes())))
    with seeded(settings):
        network = GraphBert(features.shape[1], settings).to(DEVICE)
    if pretrained:
        network.load_state_dict(saved["states"][0])
    return network, Inputs.of(run.stage("graph"), load_contexts(run.stage("context")), features, settings)
