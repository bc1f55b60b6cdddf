"""Reading a collection of graphs: an edge table with a column for the graph, or a folder in the TU format."""

import re
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from embedding_lib.ingest.labels import LABEL_NAMES
from embedding_lib.ingest.tabular.columns import GRAPH_NAMES, ID_NAMES, Column, edge_columns
from embedding_lib.ingest.tabular.reader import data_files, read_table
from embedding_lib.messages.errors import InputError, SettingsError
from embedding_lib.models.whole_graph.collection import Collection
from embedding_lib.settings.schema import Settings
from embedding_lib.settings.sections import TableSettings
from embedding_lib.store.locations import File, Location

_TU_FILE = re.compile(r"(.*)_(A|graph_indicator|graph_labels|node_labels)\.txt(\.gz|\.bz2|\.xz)?")


class NamedGraphs(NamedTuple):
    ids: pa.Array
    collection: Collection
    labels: pa.Array | None  # of the graphs, if the input has them


def read_collection(url: str, files: list[File], settings: Settings) -> NamedGraphs:
    parts = {(found[1], found[2]): file for file in data_files(files) if (found := _TU_FILE.fullmatch(file.name))}
    names = sorted({name for name, part in parts if part == "graph_indicator"})
    if len(names) > 1:
        raise InputError(f"{url} holds several collections, such as {names[0]} and {names[1]}. Name the folder of one.")
    if not names:
        if any(part == "A" for _, part in parts):
            raise InputError(
                f"{url} has no _graph_indicator.txt. For the TU format, give the folder with all its files."
            )
        return _read_edge_table(url, files, settings)
    if settings.graphs.node_labels:
        raise SettingsError("graphs.node_labels is for an edge table. The TU format has its own _node_labels.txt.")
    return _read_tu(url, {part: file.location.url for (name, part), file in parts.items() if name == names[0]})


def _ranks(values: pa.ChunkedArray) -> tuple[pa.Array, NDArray[np.int64]]:
    """The distinct values in order, and each value's place among them, or -1."""
    distinct = values.unique().drop_null().sort()
    return distinct, pc.index_in(values, distinct).fill_null(-1).to_numpy().astype(np.int64)


def _by_frequency(labels: pa.ChunkedArray) -> NDArray[np.int64]:
    ranks = _ranks(labels)[1]
    return np.asarray(np.argsort(np.argsort(-np.bincount(ranks), kind="stable"))[ranks])


def _read_edge_table(url: str, files: list[File], settings: Settings) -> NamedGraphs:
    """A row without a target is a node, and one without either end is just a graph. Ids count within their graph."""
    columns = (
        Column("graph", GRAPH_NAMES, True, "graphs.id", settings.graphs.id, loose=False),
        *edge_columns(settings.input)[:2],
    )
    blocks = read_table(url, columns, settings.input, "input.", files)
    edges = pa.concat_tables(
        pa.table([block.ids("graph"), block.optional("source"), block.optional("target")], ["graph", "src", "dst"])
        for block in blocks
    )
    mentions = [edges.select(["graph", end]).rename_columns(["graph", "node"]) for end in ("src", "dst")]
    labelled = _read_node_labels(settings.graphs.node_labels, settings.input) if settings.graphs.node_labels else None
    table = pa.concat_tables([*mentions, *([] if labelled is None else [labelled.select(["graph", "node"])])])
    (ids, graph_of), (names, name_of) = _ranks(table["graph"]), _ranks(table["node"])
    keys, node_of = np.unique(np.where(name_of < 0, -1, graph_of * len(names) + name_of), return_inverse=True)
    keys, node_of = keys[keys >= 0], (node_of - (keys[0] < 0)).astype(np.int32)
    src, dst, listed = np.split(node_of, [len(edges), 2 * len(edges)])
    whole, owners, labels = (src >= 0) & (dst >= 0), keys // max(1, len(names)), None
    if labelled is not None:
        labels, given = np.full(len(keys), -1), _by_frequency(labelled["label"])
        labels[listed] = given
        for problem, nodes in (
            ("no label", np.flatnonzero(labels < 0)),
            ("two labels", listed[labels[listed] != given]),
        ):
            if len(nodes):
                node, graph = names[keys[nodes[0]] % len(names)], ids[owners[nodes[0]]]
                raise InputError(f'{settings.graphs.node_labels}: node "{node}" of graph "{graph}" has {problem}.')
    return NamedGraphs(
        ids, Collection.of(np.bincount(owners, minlength=len(ids)), src[whole], dst[whole], labels), None
    )


def _read_node_labels(url: str, settings: TableSettings) -> pa.Table:
    roles = {"graph": GRAPH_NAMES, "node": ID_NAMES, "label": LABEL_NAMES}
    columns = [Column(role, names, setting=f'a header as "{role}"') for role, names in roles.items()]
    blocks = read_table(url, columns, settings, "input.")
    return pa.concat_tables(pa.table({role: block.ids(role) for role in roles}) for block in blocks)


def _tu_columns(url: str, *roles: str, most: int | None = None) -> list[Any]:
    """Texts, or with `most`, numbers from 1 to that, which come back counted from 0."""
    columns = [Column(role, (), True, "the file", at + 1) for at, role in enumerate(roles)]
    pieces: list[list[Any]] = []
    for block in read_table(url, columns, TableSettings(header=False), "input."):
        pieces.append([block.ids(role) if most is None else block.counted(role, most) for role in roles])
    return [
        pa.chunked_array(column) if most is None else np.concatenate(column) for column in zip(*pieces, strict=True)
    ]


def _read_tu(url: str, files: dict[str, str]) -> NamedGraphs:
    if "A" not in files:
        raise InputError(f"{url} has no _A.txt, which holds the edges.")
    (owners,) = _tu_columns(files["graph_indicator"], "graph", most=100_000_000)
    src = dst = np.empty(0, np.int32)
    if Location(files["A"]).files()[0].size:
        src, dst = _tu_columns(files["A"], "source", "target", most=len(owners))
    if len(across := np.flatnonzero(owners[src] != owners[dst])):
        raise InputError(f"{files['A']}: nodes {src[across[0]] + 1} and {dst[across[0]] + 1} are in different graphs.")
    labels = {part: _tu_columns(files[part], "label")[0] for part in ("node_labels", "graph_labels") if part in files}
    sizes, order = np.bincount(owners), np.argsort(owners, kind="stable")
    for part, expected in (("node_labels", len(owners)), ("graph_labels", len(sizes))):
        if part in labels and len(labels[part]) != expected:
            raise InputError(
                f"{files[part]} has {len(labels[part]):,} lines, for {expected:,} {part.partition('_')[0]}s."
            )
    numbers, node_labels = (
        np.argsort(order).astype(np.int32),
        _by_frequency(labels["node_labels"])[order] if "node_labels" in labels else None,
    )
    ids = pa.array(np.arange(1, len(sizes) + 1)).cast(pa.string())
    return NamedGraphs(ids, Collection.of(sizes, numbers[src], numbers[dst], node_labels), labels.get("graph_labels"))
