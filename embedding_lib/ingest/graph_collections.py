"""Reading a collection of graphs: an edge table with a column for the graph, or a folder or zip in the TU format."""

import re
import shutil
import tempfile
import zipfile
from collections.abc import Iterator
from typing import NamedTuple, NoReturn

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from embedding_lib.ingest.blocks import Block
from embedding_lib.ingest.edge_columns import edge_columns
from embedding_lib.ingest.ids import as_whole_numbers, first_among, float_spellings, two_spellings
from embedding_lib.ingest.labels import LABEL_NAMES
from embedding_lib.ingest.tabular.columns import GRAPH_NAMES, ID_NAMES, Column, TableSpec
from embedding_lib.ingest.tabular.reader import data_files, read_table
from embedding_lib.ingest.text_files import undamaged
from embedding_lib.messages.errors import InputError, SettingsError
from embedding_lib.settings.schema import Settings
from embedding_lib.settings.sections import TableSettings
from embedding_lib.store.locations import File, Location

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
    if len(files) == 1 and files[0].name.lower().endswith(".zip"):
        return _read_zip(url, files[0].location, settings)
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


def _read_zip(url: str, archive: Location, settings: Settings) -> NamedGraphs:
    with tempfile.TemporaryDirectory(prefix="walkvec-") as temporary:
        folder = Location.at(temporary)
        with undamaged(archive), archive.open() as stream, zipfile.ZipFile(stream) as zipped:
            for member in zipped.namelist():
                if _TU_FILE.fullmatch(name := re.split(r"[/\\:]", member)[-1]) and not name.startswith("."):
                    with zipped.open(member) as source, (folder / name).create() as target:
                        shutil.copyfileobj(source, target)
        if not (files := folder.files()):
            raise InputError(f"{url} holds no collection in the TU format. For an edge table, unpack it.")
        try:
            return read_collection(url, files, settings)
        except InputError as error:
            raise InputError(str(error).replace(folder.url, archive.url)) from None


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
        for block in read_table(url, TableSpec((graph, source, target), settings.input), files)
    )
    label_url = settings.graphs.node_labels
    labelled = _read_node_labels(label_url, settings.input) if label_url else None
    rows, labelled = _with_one_spelling(rows, labelled, settings.input.ids)
    mentions = [pa.table({"graph": rows["graph"], "node": rows[end]}) for end in ("src", "dst")]
    if labelled is not None:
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


def _with_one_spelling(rows: pa.Table, labelled: pa.Table | None, ids: str | None) -> list[pa.Table]:
    """Both tables under the setting input.ids. Without it, "12" beside "12.0" is a stop."""
    tables = [rows, labelled]
    for names in (("graph",), ("src", "dst", "node")) if ids is None else ():
        columns = [
            table[name].combine_chunks() for table in tables if table for name in names if name in table.schema.names
        ]
        spelled = {plain: cell for cells in columns for cell, plain in float_spellings(cells).items()}
        if spelled and (plain := first_among(columns, spelled)):
            raise two_spellings(plain, spelled[plain])
    if ids != "numbers":
        return tables
    return [
        table and pa.table({name: as_whole_numbers(table[name].combine_chunks()) for name in table.schema.names})
        for table in tables
    ]


def _read_node_labels(url: str, settings: TableSettings) -> pa.Table:
    roles = {"graph": GRAPH_NAMES, "node": ID_NAMES, "label": LABEL_NAMES}
    columns = [Column(role, names) for role, names in roles.items()]
    blocks = read_table(url, TableSpec(columns, settings))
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
    return read_table(file.location.url, TableSpec(columns, TableSettings(header=False)), [file])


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
