"""`report`: one self-contained HTML page about the published embeddings."""

import os
import zipfile
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from embedding_lib.ingest.labels import read_labels
from embedding_lib.messages.errors import OutputError
from embedding_lib.messages.failures import storage_access
from embedding_lib.messages.progress import log, progress
from embedding_lib.models.checkpoints import read_array
from embedding_lib.results.embeddings import Embeddings, open_embeddings
from embedding_lib.results.report.page import is_report, render
from embedding_lib.settings.choice import Changes, reading_settings
from embedding_lib.store.derived import ANALYSIS_FILE, REPORT_FILE, derived_states
from embedding_lib.store.locations import Location
from embedding_lib.store.published import Published
from embedding_lib.store.tables import read_batches


def report(
    output: "str | os.PathLike[str]",
    *,
    labels: "str | os.PathLike[str] | None" = None,
    node: str | None = None,
    to: "str | os.PathLike[str] | None" = None,
    settings: Changes = None,
) -> str:
    """Write one page about a run, which works offline.

    Parameters
    ----------
    output : a run's folder.
    labels : a file of (node, label), to colour the map by.
    node : the id or title of the node whose neighbourhood is drawn.
    to : the file to write, by default OUTPUT/report.html.
    settings : changes to `labels.*`.

    Returns
    -------
    The name of the file.

    >>> report("out", to="/tmp/run.html")
    '/tmp/run.html'
    """
    embeddings = open_embeddings(output)
    run = embeddings.run
    assert run is not None
    target = Location.at(to) if to else run.workspace.root / REPORT_FILE
    if target.exists() and not is_report(target):
        raise OutputError(f"{target} exists, and is not a walkvec report. Choose another name with --to.")
    groups = {}
    if labels is not None:
        groups["label"] = _first_labels(os.fspath(labels), embeddings, reading_settings(run.settings, settings))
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
    file, state = run.workspace.root / ANALYSIS_FILE, derived_states(run.workspace, run).get(ANALYSIS_FILE)
    if state == "stale":
        log.warning("%s is stale: it is of another graph, so the map leaves it out. Run `walkvec analyze` again", file)
    if state != "current":
        return None
    return pa.chunked_array([batch[0] for batch in read_batches([file], 1 << 20, ["community"])])


def _training_record(run: Published) -> dict[str, NDArray[Any]]:
    record = {}
    for name in ("visits", "loss"):
        with suppress(FileNotFoundError, KeyError, zipfile.BadZipFile):
            record[name] = read_array(run.model, name)
    return record
