"""A DataFrame, a GraphFrame or a table of Spark's catalog as input. Only such an input imports this module."""

import re
from collections.abc import Callable, Sequence
from typing import Any

from embedding_lib.backends.protocol import Backend
from embedding_lib.backends.spark.frames_input import InputFrame, find_frames
from embedding_lib.ingest.edge_columns import edge_columns
from embedding_lib.ingest.edge_lists import ingest_edge_list, ingest_nodes, node_columns
from embedding_lib.ingest.tabular.columns import Column, find_columns
from embedding_lib.ingest.tabular.reader import data_files
from embedding_lib.messages.errors import InputError
from embedding_lib.settings.schema import Settings
from embedding_lib.settings.sections import InputSettings, NodeSettings
from embedding_lib.store.locations import Location
from embedding_lib.store.manifests import SCRATCH, Counts


def open_frames(given: Any, settings: Settings, backend: Backend) -> tuple[Any, Callable[[Location], Counts]]:
    """What the fingerprint counts, and a function that ingests the frames.

    They are written out and then read like any Parquet input, so that the same checks apply.
    """
    frames = find_frames(given, backend)
    edges = _select(frames.name, frames.edges, edge_columns(settings.input))
    nodes = None
    if frames.vertices and not settings.input.nodes:
        nodes = _select(frames.name, frames.vertices, node_columns(settings.nodes))

    def read(folder: Location) -> Counts:
        copy = folder / SCRATCH / "edges"
        edges.write(copy)
        by_role = InputSettings(
            cost="cost" if settings.input.cost else None, ids=settings.input.ids, source=1, target=2
        )
        try:
            counts = ingest_edge_list(backend, data_files(copy.files()), by_role, folder)
        except InputError as error:
            problem = re.sub(rf"^{re.escape(copy.url)}.*?: ", "", str(error))
            raise InputError(f"{frames.name}: {problem}") from None
        if nodes and nodes.write(folder / SCRATCH / "nodes"):
            counts["listed_nodes"] = ingest_nodes(
                backend, (folder / SCRATCH / "nodes").url, NodeSettings(), by_role.ids, folder
            )
        return counts

    return [frame.digest() for frame in (edges, nodes) if frame], read


def _select(name: str, frame: InputFrame, columns: Sequence[Column]) -> InputFrame:
    return frame.select(find_columns(name, columns, frame.columns, len(frame.columns)))
