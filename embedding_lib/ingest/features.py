"""A file of node features, with a row for each value that is not zero."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array

from embedding_lib.ingest.labels import among, match_nodes
from embedding_lib.ingest.tabular.columns import ID_NAMES, Column, TableSpec
from embedding_lib.ingest.tabular.reader import read_table
from embedding_lib.messages.errors import InputError, LimitError
from embedding_lib.settings.sections import FeatureSettings

MOST_FEATURES = 200_000


def read_features(url: str, settings: FeatureSettings, ids: pa.ChunkedArray) -> csr_array:
    """A row for each id, and a column for each feature in the order of their names. Without values, each is 1."""
    columns = (
        Column("node", ID_NAMES, True, "features.node", settings.node),
        Column(
            "feature",
            ("feature", "attribute", "word", "term", "token"),
            True,
            "features.feature",
            settings.feature,
            loose=False,
        ),
        Column(
            "value",
            ("value", "weight", "count", "tfidf", "score"),
            False,
            "features.value",
            settings.value,
            loose=False,
        ),
    )
    pieces = []
    for block in read_table(url, TableSpec(columns, settings, "features", among(ids))):
        values = block.numbers("value") if "value" in block.columns else np.ones(len(block), np.float32)
        pieces.append(pa.table({"node": block.ids("node"), "feature": block.ids("feature"), "value": values}))
    table, _ = match_nodes(url, pa.concat_tables(pieces), ids)
    names = table["feature"].unique().sort()
    if len(names) > MOST_FEATURES:
        raise LimitError(f"{url} has {len(names):,} features; the limit is {MOST_FEATURES:,}. Check features.feature.")
    cells = table.group_by(["row", "feature"], use_threads=False).aggregate([("value", "min"), ("value", "max")])
    if len(twice := cells.filter(pc.not_equal(cells["value_min"], cells["value_max"]))):
        raise InputError(
            f'{url}: node "{ids[twice["row"][0].as_py()]}" has two values for the feature "{twice["feature"][0]}".'
        )
    places = cells["row"].to_numpy(), pc.index_in(cells["feature"], names).to_numpy()
    matrix = csr_array((cells["value_max"].to_numpy(), places), (len(ids), len(names)))
    matrix.eliminate_zeros()
    if not matrix.nnz:
        raise InputError(f"{url}: every value is 0.")
    return matrix
