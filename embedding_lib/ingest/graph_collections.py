"""Reading a collection of graphs: an edge table with a column for the graph, or a folder in the TU format."""

import re
from collections.abc import Iterator
from typing import NamedTuple, NoReturn

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from embedding_lib.ingest.labels import LABEL_NAMES
from embedding_lib.ingest.tabular.blocks import Block
from embedding_lib.ingest.tabular.columns import GRAPH_NAMES, ID_NAMES, Column, edge_columns
from embedding_lib.ingest.tabular.reader import data_files, read_table
from embedding_lib.messages.errors import InputError, SettingsError
from embedding_lib.settings.schema import Settings
from embedding_lib.settings.sections import TableSettings
from embedding_lib.store.locations import File

_TU_FILE = re.compile(r"(.*)_(A|graph_indicator|graph_labels|node_labels)\.txt(\.gz|\.bz2|\.xz)?")
_MOST_GRAPHS = 100_000_000


class NamedGraphs(NamedTuple):
    """Nodes are numbered from 0, graph by graph."""

    ids: pa.Array  # of the graphs
    sizes: NDArray[np.int64]  # each graph's number of nodes
    src: NDArray[np.int32]
    dst: NDArray[np.int32]
    node_labels: NDArray[np.int64] | None  # 0 is the commonest
    labels: pa.ChunkedArray | None  # of the graphs, if the input has them


def read_collection(url: str, files: list[File], settings: Settings) -> NamedGraphs:
    """The graphs in `files`, which are the files of the INPUT `url`."""
    tu_files: dict[str, dict[str, File]] = {}
    for file in data_files(files):
        if found := _TU_FILE.fullmatch(file.name):
            tu_files.setdefault(found[1], {})[found[2]] = file
    names = sorted(name for name, parts in tu_files.items() if "graph_indicator" in parts)
    if len(names) > 1:
        raise InputError(f"{url} holds several collections, such as {names[0]} and {names[1]}. Name the folder of one.")
    if names and settings.graphs.node_labels:
        raise SettingsError("graphs.node_labels is for an edge table. The TU format has its own _node_labels.txt.")
    if names:
        return _read_tu(url, tu_files[names[0]])
    if any("A" in parts for parts in tu_files.values()):
        raise InputError(f"{url} has no _graph_indicator.txt. For the TU format, give the folder with all its files.")
    return _read_edge_table(url, files, settings)


class _Numbering:
    """Numbers for the nodes in a table of (graph, node), in the order of those two. A null node names only a graph."""

    def __init__(self, mentions: pa.Table) -> None:
        self.graphs = mentions["graph"].unique().sort()
        self._names = mentions["node"].unique().drop_null().sort()
        nodes = mentions.drop_null()
        self._keys = np.unique(self._keys_of(nodes["graph"], nodes["node"]))
        self.owners = self._keys // max(1, len(self._names))  # each node's graph

    def numbers(self, graphs: pa.ChunkedArray, nodes: pa.ChunkedArray) -> NDArray[np.int32]:
        return np.searchsorted(self._keys, self._keys_of(graphs, nodes)).astype(np.int32)

    def describe(self, node: int) -> str:
        name = self._names[self._keys[node] % len(self._names)]
        return f'node "{name}" of graph "{self.graphs[self.owners[node]]}"'

    def _keys_of(self, graphs: pa.ChunkedArray, nodes: pa.ChunkedArray) -> NDArray[np.int64]:
        return _places(graphs, self.graphs) * len(self._names) + _places(nodes, self._names)


def _places(values: pa.ChunkedArray, distinct: pa.Array) -> NDArray[np.int64]:
    return np.asarray(pc.index_in(values, distinct).to_numpy(), np.int64)


def _by_frequency(labels: pa.ChunkedArray) -> NDArray[np.int64]:
    """Each label as its rank by how common it is. Ties go by the labels' order."""
    places = _places(labels, labels.unique().sort())
    commonest_first = np.argsort(-np.bincount(places), kind="stable")
    ranks = np.argsort(commonest_first)
    return np.asarray(ranks[places])


def _read_edge_table(url: str, files: list[File], settings: Settings) -> NamedGraphs:
    """A row without a target is a node, and one without either end is just a graph. Ids count within their graph."""
    graph = Column("graph", GRAPH_NAMES, True, "graphs.id", settings.graphs.id, loose=False)
    source, target, _ = edge_columns(settings.input)
    rows = pa.concat_tables(
        pa.table({"graph": block.ids("graph"), "src": block.optional("source"), "dst": block.optional("target")})
        for block in read_table(url, (graph, source, target), settings.input, "input.", files)
    )
    mentions = [pa.table({"graph": rows["graph"], "node": rows[end]}) for end in ("src", "dst")]
    label_url = settings.graphs.node_labels
    if label_url:
        labelled = _read_node_labels(label_url, settings.input)
        mentions.append(labelled.select(["graph", "node"]))
    numbering = _Numbering(pa.concat_tables(mentions))
    edges = rows.drop_null()
    return NamedGraphs(
        ids=numbering.graphs,
        sizes=np.bincount(numbering.owners, minlength=len(numbering.graphs)),
        src=numbering.numbers(edges["graph"], edges["src"]),
        dst=numbering.numbers(edges["graph"], edges["dst"]),
        node_labels=_one_label_each(label_url, labelled, numbering) if label_url else None,
        labels=None,
    )


def _read_node_labels(url: str, settings: TableSettings) -> pa.Table:
    roles = {"graph": GRAPH_NAMES, "node": ID_NAMES, "label": LABEL_NAMES}
    columns = [Column(role, names, setting=f'a header as "{role}"') for role, names in roles.items()]
    blocks = read_table(url, columns, settings, "input.")
    return pa.concat_tables(pa.table({role: block.ids(role) for role in roles}) for block in blocks)


def _one_label_each(url: str, labelled: pa.Table, numbering: _Numbering) -> NDArray[np.int64]:
    def fail(node: int, problem: str) -> NoReturn:
        raise InputError(f"{url}: {numbering.describe(node)} has {problem}.")

    nodes = numbering.numbers(labelled["graph"], labelled["node"])
    given = _by_frequency(labelled["label"])
    labels = np.full(len(numbering.owners), -1, np.int64)
    labels[nodes] = given
    if len(unlabelled := np.flatnonzero(labels < 0)):
        fail(unlabelled[0], "no label")
    if len(disputed := nodes[labels[nodes] != given]):
        fail(disputed[0], "two labels")
    return labels


def _read_tu(url: str, files: dict[str, File]) -> NamedGraphs:
    if "A" not in files:
        raise InputError(f"{url} has no _A.txt, which holds the edges.")
    blocks = _tu_blocks(files["graph_indicator"], "graph")
    owners = np.concatenate([block.counted("graph", _MOST_GRAPHS) for block in blocks])
    src, dst = _tu_edges(files["A"], owners)
    sizes = np.bincount(owners)
    by_graph = np.argsort(owners, kind="stable")  # the file need not list a graph's nodes together
    numbers = np.argsort(by_graph).astype(np.int32)
    node_labels = None
    if "node_labels" in files:
        node_labels = _by_frequency(_tu_labels(files["node_labels"], len(owners), "nodes"))[by_graph]
    return NamedGraphs(
        ids=pa.array(np.arange(1, len(sizes) + 1)).cast(pa.string()),
        sizes=sizes,
        src=numbers[src],
        dst=numbers[dst],
        node_labels=node_labels,
        labels=_tu_labels(files["graph_labels"], len(sizes), "graphs") if "graph_labels" in files else None,
    )


def _tu_blocks(file: File, *roles: str) -> Iterator[Block]:
    columns = [Column(role, (), True, "the file", place) for place, role in enumerate(roles, 1)]
    return read_table(file.location.url, columns, TableSettings(header=False), "input.", [file])


def _tu_edges(file: File, owners: NDArray[np.int32]) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    if not file.size:
        return np.empty(0, np.int32), np.empty(0, np.int32)
    sources, targets = [], []
    for block in _tu_blocks(file, "source", "target"):
        sources.append(block.counted("source", len(owners)))
        targets.append(block.counted("target", len(owners)))
    src = np.concatenate(sources)
    dst = np.concatenate(targets)
    if len(across := np.flatnonzero(owners[src] != owners[dst])):
        edge = across[0]
        raise InputError(f"{file.location}: nodes {src[edge] + 1} and {dst[edge] + 1} are in different graphs.")
    return src, dst


def _tu_labels(file: File, expected: int, things: str) -> pa.ChunkedArray:
    labels = pa.chunked_array([block.ids("label") for block in _tu_blocks(file, "label")])
    if len(labels) != expected:
        raise InputError(f"{file.location} has {len(labels):,} lines, for {expected:,} {things}.")
    return labels
