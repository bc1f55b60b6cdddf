"""Label and split files, matched to a run's nodes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from embedding_lib.ingest.ids import as_whole_numbers, find_ids
from embedding_lib.ingest.tabular.columns import GRAPH_NAMES, ID_NAMES, AmbiguityError, Column, TableSpec
from embedding_lib.ingest.tabular.layout import Layout
from embedding_lib.ingest.tabular.reader import read_table
from embedding_lib.messages.errors import InputError, LimitError
from embedding_lib.messages.progress import log
from embedding_lib.settings.sections import LabelSettings

MOST_LABELS = 2000

LABEL_NAMES = ("label", "labels", "class", "category", "group", "community", "topic", "y", "target")
_PARTS = {"train": "train", "training": "train", "test": "test", "testing": "test"}
_PARTS |= dict.fromkeys(("val", "valid", "validation", "dev"), "val")
_UNUSED_PARTS = ("none", "unused")


class Split(NamedTuple):
    """Positions among the labelled nodes."""

    train: NDArray[np.int64]
    val: NDArray[np.int64]
    test: NDArray[np.int64]


@dataclass(frozen=True)
class NodeLabels:
    rows: NDArray[np.int64]  # of the labelled nodes, ascending
    matrix: NDArray[np.bool_]  # for each of them, a column for each label
    unknown_nodes: int  # labelled in the file, but not in the graph
    names: Sequence[str] = ()  # of the columns


def among(ids: pa.ChunkedArray) -> Callable[[str], bool]:
    return lambda cell: not find_ids(pa.chunked_array([[cell]]), ids).null_count


def match_nodes(url: str, table: pa.Table, ids: pa.ChunkedArray) -> tuple[pa.Table, int]:
    """The rows whose `node` is among `ids`, with its `row` there, and how many nodes are not. Most must be."""
    table = table.append_column("row", find_ids(table["node"], ids))
    unknown, known = table.filter(table["row"].is_null())["node"].unique(), table.filter(table["row"].is_valid())
    if len(unknown) > (found := len(known["row"].unique())):
        total = len(unknown) + found
        raise InputError(
            f'{url}: {len(unknown):,} of its {total:,} nodes are not in the graph, such as "{unknown[0]}".'
        )
    if len(unknown):
        log.warning(
            '%s: %s ids are not in the input, and are left out, such as "%s"', url, f"{len(unknown):,}", unknown[0]
        )
    return known, len(unknown)


def read_memberships(
    url: str, settings: LabelSettings, ids: pa.ChunkedArray
) -> tuple[NDArray[np.int32], NDArray[np.int32], pa.Array, int]:
    """The file has a row for each label of a node. A row with no label is passed over.

    Returns each row's node and label as positions, the labels in order, and how many nodes are not in the graph.
    """
    columns = (
        Column("node", (*ID_NAMES, *GRAPH_NAMES), True, "labels.node", settings.node),
        Column("label", LABEL_NAMES, True, "labels.label", settings.label),
    )
    advice = "Give one row for each label of a node."
    blocks = read_table(url, TableSpec(columns, settings, "labels", among(ids), _check_labels, advice))
    table = pa.concat_tables(
        pa.table({"node": block.ids("node"), "label": block.optional("label")}) for block in blocks
    )
    table = table.set_column(1, "label", _classes(table["label"].combine_chunks())).drop_null()
    known, unknown = match_nodes(url, table, ids)
    if not (names := table["label"].unique().sort()):
        raise InputError(f"{url} gives no node a label.")
    return known["row"].to_numpy(), pc.index_in(known["label"], names).to_numpy(), names, unknown


def _check_labels(spec: TableSpec, layouts: list[Layout]) -> None:
    """Stop if nearly every row has a label of its own, while another column repeats as classes do."""
    whole = layouts[0].whole
    node, label = whole.positions["node"], whole.positions["label"]
    rows = [row for row in layouts[0].rows if len(row) > max(node, label)]
    counts = [len({cell for row in rows for cell in row[at : at + 1]}) for at in range(whole.width)]
    is_chosen = any(column.role == "label" and column.choice is not None for column in spec.columns)
    if is_chosen or len(rows) < 10 or counts[label] < 0.9 * len(rows):
        return
    readings = [
        {"node": label + 1, "label": node + 1} if at == node else {"label": at + 1}
        for at, count in enumerate(counts)
        if 2 * count <= counts[label] and (count > 1 or at == node)
    ]
    if readings:
        problem = f"{whole.source}: {whole.name(label)} differs from row to row, so it looks like ids or names."
        raise AmbiguityError(problem, *readings, {"node": node + 1, "label": label + 1})


def _classes(labels: pa.Array) -> pa.Array:
    """Among numbers, "NA" and "nan" are no label. 1 and 1.0 are one class."""
    names = labels.unique().drop_null()
    words = names.filter(pc.invert(pc.match_substring_regex(names, r"^-?\d[\d.e+-]*$")))
    if len(words) < len(names) and set(words.to_pylist()) <= {"NA", "nan", "NaN"}:
        labels = pc.if_else(pc.is_in(labels, words), None, labels)
    return as_whole_numbers(labels) if len(as_whole_numbers(names).unique()) < len(names) else labels


def read_labels(url: str, settings: LabelSettings, ids: pa.ChunkedArray) -> NodeLabels:
    nodes, labels, names, unknown = read_memberships(url, settings, ids)
    (rows, node_of), (used, label_of) = (np.unique(column, return_inverse=True) for column in (nodes, labels))
    names = names.take(used)
    if len(names) < 2 or len(rows) < 2:
        raise InputError(f"{url}: scoring needs at least two labelled nodes and two different labels.")
    if len(names) > MOST_LABELS:
        raise LimitError(
            f"{url} has {len(names):,} different labels; the limit is {MOST_LABELS:,}. Check labels.label."
        )
    matrix = np.zeros((len(rows), len(names)), np.bool_)
    matrix[node_of, label_of] = True
    return NodeLabels(rows.astype(np.int64), matrix, unknown, names.to_pylist())


def single_classes(url: str, labels: NodeLabels, ids: pa.ChunkedArray) -> NDArray[np.int64]:
    """The position of each labelled node's only label."""
    if len(several := labels.rows[labels.matrix.sum(axis=1) > 1]):
        raise InputError(f'{url}: "{ids[several[0]]}" has several labels, where each may have only one.')
    return np.asarray(labels.matrix.argmax(axis=1))


def read_split(url: str, labelled: pa.ChunkedArray, settings: LabelSettings) -> Split:
    """Which of the labelled ids to train, validate and test on, from a file of (node, split)."""
    columns = Column("node", ID_NAMES), Column("split", ("split", "set", "part", "fold"))
    members: dict[str, set[str]] = {part: set() for part in Split._fields}
    for block in read_table(url, TableSpec(columns, settings, "labels", among(labelled))):
        parts = block.optional("split").fill_null("").to_pylist()
        for row, (node, part) in enumerate(zip(block.ids("node").to_pylist(), parts, strict=True)):
            if part.lower() in _PARTS:
                members[_PARTS[part.lower()]].add(node)
            elif part and part.lower() not in _UNUSED_PARTS:
                block.fail(row, f'split "{part}" is not train, val or test.')
    for one, other in combinations(members, 2):
        if both := members[one] & members[other]:
            raise InputError(f'{url}: node "{min(both)}" is in both {one} and {other}.')
    found = (find_ids(pa.chunked_array([list(nodes)], pa.string()), labelled) for nodes in members.values())
    split = Split(*(np.unique(rows.drop_null()).astype(np.int64) for rows in found))
    if not len(split.train) or not len(split.test):
        raise InputError(f"{url} puts no labelled node of the graph in {'test' if len(split.train) else 'train'}.")
    return split
