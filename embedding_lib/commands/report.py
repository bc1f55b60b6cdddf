"""`report`: one self-contained HTML page about the published embeddings."""

import os
import zipfile
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from embedding_lib.commands.run import Changes, reading_settings
from embedding_lib.ingest.labels import read_labels
from embedding_lib.messages.errors import OutputError
from embedding_lib.messages.failures import storage_access
from embedding_lib.messages.progress import progress
from embedding_lib.models.checkpoints import read_rows
from embedding_lib.results.embeddings import Embeddings, open_embeddings
from embedding_lib.results.report.page import is_report, render
from embedding_lib.store.locations import Location
from embedding_lib.store.manifests import fingerprint
from embedding_lib.store.published import Published, read_footer
from embedding_lib.store.tables import read_batches


def report(
    output: "str | os.PathLike[str]",
    *,
    labels: "str | os.PathLike[str] | None" = None,
    node: str | None = None,
    to: "str | os.PathLike[str] | None" = None,
    settings: Changes = None,
) -> str:
    """Write OUTPUT/report.html, or `to`, and return its name. `labels` colour the map; `node` is the one to draw."""
    embeddings = open_embeddings(output)
    run = embeddings.run
    assert run is not None
    target = Location.at(to) if to else run.workspace.root / "report.html"
    if target.exists() and not is_report(target):
        raise OutputError(f"{target} exists, and is not a walkvec report. Choose another name with --to.")
    groups = {}
    if labels is not None:
        groups["label"] = _first_labels(os.fspath(labels), embeddings, reading_settings(run.workspace, settings))
    if communities := _communities(run):
        groups["community"] = communities
    with progress("drawing"):
        page = render(embeddings, groups, _training_record(run), None if node is None else embeddings.names.find(node))
    with storage_access(f"write {target}"):
        target.write_bytes(page.encode())
    return target.url


def _first_labels(url: str, embeddings: Embeddings, settings: Any) -> pa.Array:
    """A node with several labels is shown with the commonest of them."""
    labels, chosen = read_labels(url, settings.labels, embeddings.ids), np.full(len(embeddings), -1)
    by_size = np.argsort(-labels.matrix.sum(axis=0), kind="stable")
    chosen[labels.rows] = by_size[labels.matrix[:, by_size].argmax(axis=1)]
    return pa.array(labels.names).take(pa.array(chosen, mask=chosen < 0))


def _communities(run: Published) -> pa.ChunkedArray | None:
    """Those that `analyze` found, if it ran on the published graph."""
    file = run.workspace.root / "analysis.parquet"
    with suppress(OutputError):
        footer = read_footer(file)
        if footer and footer["fingerprint"] == fingerprint("analysis", run.fingerprints["graph"]):
            return pa.chunked_array([batch[0] for batch in read_batches([file], 1 << 20, ["community"])])
    return None


def _training_record(run: Published) -> dict[str, NDArray[Any]]:
    record = {}
    for name in ("visits", "loss"):
        with suppress(FileNotFoundError, KeyError, zipfile.BadZipFile):
            record[name] = np.concatenate([block for _, block in read_rows(run.model, name)])
    return record
