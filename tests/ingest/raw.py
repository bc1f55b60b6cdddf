"""Ingest alone, without the rest of the pipeline."""

import tempfile
from typing import NamedTuple

import pyarrow.parquet as pq

from embedding_lib.backends.choice import open_backend
from embedding_lib.ingest.sources import open_source
from embedding_lib.settings.schema import Settings
from embedding_lib.store.locations import Location


class Raw(NamedTuple):
    edges: list[tuple]
    nodes: list[tuple]
    counts: dict

    @property
    def titles(self):
        return {node[0]: node[1] for node in self.nodes}


def ingest(given, spark=None, node_settings=(), **input_settings):
    """The raw tables, sorted. The backend is the embedded one unless a session is given."""
    backend_name = "spark" if spark else "embedded"
    settings = Settings().changed({"backend": backend_name, "input": input_settings, "nodes": dict(node_settings)})
    with tempfile.TemporaryDirectory() as temporary:
        folder = Location.at(temporary)
        with open_backend(settings, folder, spark=spark, source=given) as backend:
            counts = open_source(given, settings, backend, folder).ingest(folder)
        return Raw(_rows(folder / "edges"), _rows(folder / "nodes"), counts)


def _rows(folder):
    rows = pq.read_table(folder.path).to_pylist() if folder.exists() else []
    return sorted((tuple(row.values()) for row in rows), key=lambda row: (row[0], row[1] or ""))
