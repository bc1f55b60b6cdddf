"""An edge list: delimited text or Parquet, with a row for each edge."""

from embedding_lib.ingest.edge_lists import first_edges, ingest_edge_list
from embedding_lib.ingest.formats.format import Format, Reading
from embedding_lib.settings.sections import TableSettings
from embedding_lib.store.manifests import Counts


def _read(reading: Reading) -> Counts:
    return ingest_edge_list(reading.backend, reading.files, reading.settings.input, reading.folder)


FORMAT = Format(
    "edges",
    lambda _: True,
    _read,
    settings=(*TableSettings.model_fields, "source", "target", "weight", "cost", "decimal", "ids", "nodes"),
    first_edges=first_edges,
    is_read_by_tasks=lambda _: True,
)
