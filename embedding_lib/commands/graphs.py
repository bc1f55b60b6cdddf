"""`graphs`: one vector for each graph of a collection, and scoring those by cross-validation."""

import os
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from embedding_lib.backends.machine import gigabytes
from embedding_lib.backends.spark.jvm import driver_resources
from embedding_lib.backends.spark.session import Cluster
from embedding_lib.commands.run import Changes, changed
from embedding_lib.ingest.graph_collections import read_collection
from embedding_lib.ingest.labels import NodeLabels, read_labels, single_classes
from embedding_lib.ingest.sources import list_input, side_versions
from embedding_lib.kernels.anonymous import patterns_of
from embedding_lib.kernels.compiling import Floats
from embedding_lib.messages.errors import LimitError, SettingsError
from embedding_lib.models.extras import check_installed
from embedding_lib.models.whole_graph.collection import Collection
from embedding_lib.pipeline.flat import FlatRun, flat_run
from embedding_lib.pipeline.gates import check_count
from embedding_lib.results.embeddings import Embeddings
from embedding_lib.settings.schema import Settings
from embedding_lib.settings.sections import LabelSettings
from embedding_lib.store.locations import Location
from embedding_lib.store.manifests import SCRATCH, Counts, Stage, fingerprint
from embedding_lib.store.published import open_published
from embedding_lib.store.tables import write_parquet
from embedding_lib.store.workspace import Workspace

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

_LABELS_FILE, _COLLECTION_FILE = "labels.parquet", "collection.npz"
_UNUSED = (
    "graph.",
    "walk.",
    "input.weight",
    "input.cost",
    "input.nodes",
    "train.model",
    "train.previous",
    "train.objective",
    "train.engine",
)


def embed_graphs(
    input: "str | os.PathLike[str]",
    output: "str | os.PathLike[str]",
    settings: Changes = None,
    *,
    labels: "str | os.PathLike[str] | None" = None,
    spark: "SparkSession | None" = None,
) -> Stage:
    """Write a row of OUTPUT/embeddings.parquet for each graph, by `graphs.method`.

    `labels` is a file of (graph, label), in place of any that the input has. diffpool trains on them.
    """
    workspace, chosen, name = Workspace(output), changed(Settings(), settings), os.fspath(input)
    workspace.claim("graphs")
    check_installed(chosen.graphs.method)
    for key in chosen.differing_from(Settings()):
        if key.startswith(_UNUSED):
            raise SettingsError(
                f"{key} does not apply to a collection, whose graphs are whole, undirected and unweighted."
            )
    given = None if labels is None else os.fspath(labels)
    beside = {
        file.location for url in (given, chosen.graphs.node_labels) if url for file in list_input(url, workspace.root)
    }
    files = [file for file in list_input(name, workspace.root) if file.location not in beside]
    versions = [side_versions(url, workspace.root) for url in (name, given, chosen.graphs.node_labels)]
    identity = fingerprint("graphs", versions, chosen.model_dump(exclude={"spark"}))
    with (
        flat_run(workspace, chosen, Location.at(name).url, identity) as run,
        Cluster(chosen.spark, spark, output=workspace.root) as cluster,
    ):
        cluster.expect(workspace.lock.file)
        ids, collection, own_labels = read_collection(name, files, chosen)
        check_count(open_published(workspace), workspace.input, len(ids), "graphs", chosen)
        if given is not None:
            known = read_labels(given, chosen.labels, pa.chunked_array([ids]))
            table = pa.table(
                {"graph": ids.take(known.rows), "label": pa.array(known.names).take(single_classes(given, known, ids))}
            )
        else:
            table = None if own_labels is None else pa.table({"graph": ids, "label": own_labels})
        if table is not None:
            write_parquet(run.folder / _LABELS_FILE, table.schema, [table])
        vectors, counts = _embed(collection, pa.chunked_array([ids]), run, cluster)
        size = {"nodes": len(collection.node_labels), "edges": len(collection.graph.targets) // 2}
        return run.publish(ids, pa.nulls(len(ids), pa.string()), vectors, size | counts)


def _embed(collection: Collection, ids: pa.ChunkedArray, run: FlatRun, cluster: Cluster) -> tuple[Floats, Counts]:
    room, method = driver_resources(), run.settings.graphs.method
    settings = run.settings.changed({"train.threads": run.settings.train.threads or room.cores})
    dim = patterns_of(settings.graphs.steps).total if method == "anonymous-walks" else settings.train.dim
    if (needed := 8 * dim * len(collection)) > room.memory:
        raise LimitError(
            f"{len(collection):,} graphs in {dim:,} dimensions need {gigabytes(needed)} of memory, and there is "
            f"{gigabytes(room.memory)}. Lower {'graphs.steps' if method == 'anonymous-walks' else 'train.dim'}."
        )
    if method == "anonymous-walks":
        from embedding_lib.models.whole_graph.anonymous_walks import distributions

        return distributions(collection, settings, cluster, run.folder / SCRATCH)
    if method == "anonymous-walks-learned":
        from embedding_lib.models.whole_graph.learned_walks import learn_vectors

        return learn_vectors(collection, settings), {}
    if method == "graph2vec":
        from embedding_lib.models.whole_graph.graph2vec import graph2vec

        return graph2vec(collection, settings)
    from embedding_lib.models.whole_graph.diffpool import fit_diffpool

    known = _stored_labels(run.folder, ids)
    collection.save(run.folder / _COLLECTION_FILE)
    return fit_diffpool(collection, known.rows, known.matrix.argmax(axis=1), settings)[0], {}


def _stored_labels(folder: Location, ids: pa.ChunkedArray) -> NodeLabels:
    if not (folder / _LABELS_FILE).exists():
        raise SettingsError("These graphs have no labels. Give a file of (graph, label) with --labels.")
    return read_labels((folder / _LABELS_FILE).url, LabelSettings(), ids)


def score_graphs(embeddings: Embeddings, labels: str | None, settings: Settings) -> dict[str, Any]:
    """diffpool's published vectors have seen every label, so it is trained again in each fold."""
    from embedding_lib.results.fold_scores import cross_validate, on_vectors

    run, ids = embeddings.run, embeddings.ids
    assert run is not None
    known = _stored_labels(run.model.parent, ids) if labels is None else read_labels(labels, settings.labels, ids)
    predict = on_vectors(embeddings.vectors)
    if run.settings.graphs.method == "diffpool":
        check_installed("diffpool")
        from embedding_lib.models.whole_graph.diffpool import fit_diffpool

        collection = Collection.load(run.model.parent / _COLLECTION_FILE)

        def predict(train: Any, classes: Any, test: Any) -> Any:
            return np.asarray(fit_diffpool(collection, train, classes, run.settings)[1][test])

    return {
        "graph_classification": cross_validate(
            predict, known.rows, single_classes(labels or "", known, ids), settings.seed
        )
    }
