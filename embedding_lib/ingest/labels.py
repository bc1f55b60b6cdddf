"""Label and split files, matched to a run's nodes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from embedding_lib.ingest.tabular.columns import ID_NAMES, Column
from embedding_lib.ingest.tabular.reader import read_table
from embedding_lib.runtime.errors import InputError, LimitError
from embedding_lib.runtime.settings import LabelSettings

MOST_LABELS = 2000

_LABEL_NAMES = ("label", "labels", "class", "category", "group", "community", "topic", "y", "target")
_PARTS = {"train": "train", "training": "train", "test": "test", "testing": "test"}
_UNUSED_PARTS = ("val", "valid", "validation", "dev", "none", "unused")


@dataclass(frozen=True)
class NodeLabels:
    rows: NDArray[np.int64]  # of the labelled nodes, ascending
    matrix: NDArray[np.bool_]  # for each of them, a column for each label
    unknown_nodes: int  # labelled in the file, but not in the graph
    names: Sequence[str] = ()  # of the columns


def read_labels(url: str, settings: LabelSettings, ids: pa.ChunkedArray) -> NodeLabels:
    """The file has a row for each label of a node. A row with no label is passed over."""
    columns = (
        Column("node", ID_NAMES, True, "labels.node", settings.node),
        Column("label", _LABEL_NAMES, True, "labels.label", settings.label),
    )
    blocks = read_table(url, columns, settings, "labels.")
    table = pa.concat_tables(
        pa.table({"node": block.ids("node"), "label": block.optional("label")}) for block in blocks
    )
    table = table.drop_null()
    table = table.append_column("row", pc.index_in(table["node"], ids))
    unknown, known = table.filter(table["row"].is_null())["node"].unique(), table.drop_null()
    rows, node_of = np.unique(known["row"].to_numpy(), return_inverse=True)
    if len(unknown) > len(rows):
        total = len(unknown) + len(rows)
        raise InputError(
            f'{url}: {len(unknown):,} of its {total:,} nodes are not in the graph, such as "{unknown[0]}".'
        )
    names = known["label"].unique().sort()
    if len(names) < 2 or len(rows) < 2:
        raise InputError(f"{url}: scoring needs at least two labelled nodes and two different labels.")
    if len(names) > MOST_LABELS:
        raise LimitError(
            f"{url} has {len(names):,} different labels; the limit is {MOST_LABELS:,}. Check labels.label."
        )
    matrix = np.zeros((len(rows), len(names)), np.bool_)
    matrix[node_of, pc.index_in(known["label"], names).to_numpy()] = True
    return NodeLabels(rows.astype(np.int64), matrix, len(unknown), names.to_pylist())


def read_split(
    url: str, labelled: pa.ChunkedArray, settings: LabelSettings
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Which of the labelled ids to train on and which to test on, from a file of (node, split)."""
    columns = (
        Column("node", ID_NAMES, setting='a header as "node"'),
        Column("split", ("split", "set", "part", "fold"), setting='a header as "split"'),
    )
    members: dict[str, set[str]] = {"train": set(), "test": set()}
    for block in read_table(url, columns, settings, "labels."):
        for row, (node, part) in enumerate(zip(block.ids("node").to_pylist(), block.texts("split"), strict=True)):
            if part.lower() in _PARTS:
                members[_PARTS[part.lower()]].add(node)
            elif part and part.lower() not in _UNUSED_PARTS:
                block.fail(row, f'split "{part}" is not train, val or test.')
    if both := members["train"] & members["test"]:
        raise InputError(f'{url}: node "{min(both)}" is in both train and test.')
    train, test = (np.flatnonzero(pc.is_in(labelled, pa.array(nodes, pa.string()))) for nodes in members.values())
    if not len(train) or not len(test):
        raise InputError(f"{url} puts no labelled node of the graph in {'test' if len(train) else 'train'}.")
    return train, test
