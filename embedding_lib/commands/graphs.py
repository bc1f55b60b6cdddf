"""`graphs`: one vector for each graph of a collection, and scoring those by cross-validation."""

import os
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from embedding_lib.backends.choice import open_backend
from embedding_lib.backends.machine import gigabytes
from embedding_lib.ingest.graph_collections import read_collection
from embedding_lib.ingest.labels import NodeLabels, read_labels, single_classes
from embedding_lib.ingest.sources import list_input, side_versions
from embedding_lib.messages.errors import LimitError, SettingsError
from embedding_lib.models.entry import check_installed
from embedding_lib.models.whole_graph.collection import Collection
from embedding_lib.models.whole_graph.methods import METHODS, GraphTraining
from embedding_lib.pipeline.gates import check_size
from embedding_lib.pipeline.job import Job, run_recipe
from embedding_lib.pipeline.nodes import with_threads
from embedding_lib.pipeline.recipe import Fit, Recipe, Step
from embedding_lib.results.embeddings import Embeddings
from embedding_lib.settings.choice import Changes, choose_settings
from embedding_lib.settings.schema import Settings
from embedding_lib.settings.sections import LabelSettings, TableSettings
from embedding_lib.store.locations import Location
from embedding_lib.store.manifests import SCRATCH, Counts, Stage
from embedding_lib.store.published import Fitted, Published
from embedding_lib.store.tables import read_folder, write_parquet
from embedding_lib.store.workspace import Workspace

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

_COLLECTION_REVISION = 2

_LABELS_FILE, _COLLECTION_FILE = "labels.parquet", "collection.npz"
_IDS = pa.schema([("id", pa.string())])
_READING = (
    *(f"input.{name}" for name in (*TableSettings.model_fields, "source", "target", "ids")),
    *("graphs.id", "graphs.node_labels", "labels"),
)


def embed_graphs(
    input: "str | os.PathLike[str]",
    output: "str | os.PathLike[str]",
    settings: Changes = None,
    *,
    labels: "str | os.PathLike[str] | None" = None,
    spark: "SparkSession | None" = None,
) -> Stage:
    """Write a row of OUTPUT/embeddings.parquet for each graph of a collection.

    Parameters
    ----------
    input : a table of (graph, src, dst), or a collection in the TU format, as a folder or a zip.
    output : a folder of its own.
    settings : changes such as {"graphs.method": "anonymous-walks"}.
    labels : a file of (graph, label), in place of any that the input has. diffpool trains on them.
    spark : a session to run on.

    Returns
    -------
    The train stage.

    >>> embed_graphs("MUTAG", "mutag-out").counts["trained"]
    188
    """
    workspace, name = Workspace(output), os.fspath(input)
    workspace.claim("graphs")
    chosen = choose_settings(Settings(), settings, _used, _describe)
    method, given = METHODS[chosen.graphs.method], None if labels is None else os.fspath(labels)
    check_installed(chosen.graphs.method, method.packages)
    versions = [side_versions(url, workspace.root) for url in (name, given, chosen.graphs.node_labels)]
    read = partial(_write_collection, name, given)
    step = Step("collection", _COLLECTION_REVISION, [versions, chosen.values(_READING)], read, check=_check)
    fit = Fit(method.revision, chosen.values(["seed", "graphs.method", *method.uses]), _fit)
    with open_backend(chosen, workspace.root, spark=spark) as backend:
        return run_recipe(workspace, backend, Recipe("graphs", Location.at(name).url, chosen, (step,), fit))["train"]


def score_graphs(embeddings: Embeddings, labels: str | None, settings: Settings) -> dict[str, Any]:
    """diffpool's published vectors have seen every label, so it is trained again in each fold."""
    from embedding_lib.results.fold_scores import cross_validate, on_vectors

    run, ids = embeddings.run, embeddings.ids
    assert run is not None
    known = _stored_labels(_folder_of(run), ids) if labels is None else read_labels(labels, settings.labels, ids)
    predict = on_vectors(embeddings.vectors)
    if run.settings.graphs.method == "diffpool":
        check_installed("diffpool", METHODS["diffpool"].packages)
        from embedding_lib.models.whole_graph.diffpool import fit_diffpool

        collection = Collection.load(_folder_of(run) / _COLLECTION_FILE)

        def predict(train: Any, classes: Any, test: Any) -> Any:
            return np.asarray(fit_diffpool(collection, train, classes, run.settings)[1][test])

    classes = single_classes(labels or "", known, ids)
    return {"graph_classification": cross_validate(predict, known.rows, classes, settings.seed)}


def _used(settings: Settings) -> list[str]:
    return ["graphs.method", "gates.min_node_share", *_READING, *METHODS[settings.graphs.method].uses]


def _describe(settings: Settings) -> str:
    return f"graphs.method={settings.graphs.method}, whose graphs are whole, undirected and unweighted"


def _write_collection(name: str, labels: str | None, job: Job, folder: Location) -> Counts:
    settings, output = job.settings, job.workspace.root
    beside = {file.location for url in (labels, settings.graphs.node_labels) if url for file in list_input(url, output)}
    files = [file for file in list_input(name, output) if file.location not in beside]
    graphs = read_collection(name, files, settings)
    collection = Collection.of(graphs.sizes, graphs.src, graphs.dst, graphs.node_labels)
    edges = len(collection.graph.targets) // 2
    counts = {"graphs": len(collection), "nodes": len(collection.node_labels), "edges": edges}
    _check_size(job, counts)  # or the labels would be blamed for the graphs that are missing
    collection.save(folder / _COLLECTION_FILE)
    write_parquet(folder / "ids" / "part-00000.parquet", _IDS, [pa.table([graphs.ids], schema=_IDS)])
    table = None if graphs.labels is None else pa.table({"graph": graphs.ids, "label": graphs.labels})
    if labels is not None:
        ids = pa.chunked_array([graphs.ids])
        known = read_labels(labels, settings.labels, ids)
        classes = single_classes(labels, known, ids)
        table = pa.table({"graph": ids.take(known.rows), "label": pa.array(known.names).take(classes)})
    if table is not None:
        write_parquet(folder / _LABELS_FILE, table.schema, [table])
    return counts


def _check_size(job: Job, counts: Counts) -> None:
    earlier = job.published
    if earlier and earlier.input == job.recipe.input:
        check_size("graphs", counts["graphs"], earlier.rows, earlier.input, job.settings)
        check_size("edges", counts["edges"], earlier.train.counts["edges"], earlier.input, job.settings)


def _check(job: Job) -> None:
    counts = job.stages["collection"].counts
    _check_size(job, counts)
    method, available = METHODS[job.settings.graphs.method], job.backend.driver_resources().memory
    dim = method.dimensions(job.settings)
    if (needed := 8 * dim * counts["graphs"]) > available:
        raise LimitError(
            f"{counts['graphs']:,} graphs in {dim:,} dimensions need {gigabytes(needed)} of memory, and there is "
            f"{gigabytes(available)}. Lower {method.size_setting}."
        )


def _fit(job: Job, model: Location) -> Fitted:
    stage = job.stages["collection"]
    ids = read_folder(stage.location / "ids", _IDS)["id"]
    collection = Collection.load(stage.location / _COLLECTION_FILE)
    labels = partial(_stored_labels, stage.location, ids)
    training = GraphTraining(collection, labels, with_threads(job), job.backend, model.parent / SCRATCH)
    vectors, counts = METHODS[job.settings.graphs.method].fit(training)
    size = {"nodes": stage.counts["nodes"], "edges": stage.counts["edges"]}
    return Fitted.named(ids.combine_chunks(), None, vectors, size | counts)


def _folder_of(run: Published) -> Location:
    """Where its labels and graphs are. Format 1 kept them with the model."""
    return run.stage("collection").location if "collection" in run.fingerprints else run.model.parent


def _stored_labels(folder: Location, ids: pa.ChunkedArray) -> NodeLabels:
    if not (folder / _LABELS_FILE).exists():
        raise SettingsError("These graphs have no labels. Give a file of (graph, label) with --labels.")
    return read_labels((folder / _LABELS_FILE).url, LabelSettings(), ids)
