"""GraphML, GEXF, GML and Pajek files, read by NetworkX."""

import re
import shlex
from collections.abc import Callable
from functools import partial
from typing import Any

import pyarrow as pa

from embedding_lib.ingest.edge_lists import TITLE_NAMES
from embedding_lib.ingest.formats.format import Format, Reading, with_suffix
from embedding_lib.ingest.tabular.reader import data_files
from embedding_lib.ingest.text_files import open_text, undamaged
from embedding_lib.ingest.whole_files import WholeGraph, check_shape, write_graph
from embedding_lib.messages.errors import InputError
from embedding_lib.settings.sections import ColumnChoice
from embedding_lib.store.locations import File, Location
from embedding_lib.store.manifests import Counts
from embedding_lib.store.tables import RAW_NODES


def _read(reading: Reading, name: str, parse: Callable[[Location, str], Any]) -> Counts:
    from xml.etree.ElementTree import ParseError

    from networkx import NetworkXError

    file = reading.only_file()
    settings = reading.settings.input
    try:
        graph = parse(file, settings.encoding)
    except (ParseError, NetworkXError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{file} is not valid {name}: {' '.join(str(error).split())}") from None
    title = _attribute(file, graph.nodes(data=True), reading.settings.nodes.title, TITLE_NAMES)
    titles = [None if value is None else str(value) for _, value in graph.nodes(data=title or "")]
    # An undirected edge is listed both ways, so that it can be walked both ways under graph.directed too.
    arcs = list(graph.to_directed(as_view=True).edges(data=True))
    values = None
    if weight := _attribute(file, arcs, settings.cost or settings.weight, ("weight", "value")):
        default = graph.graph.get("edge_default", {}).get(weight, 1)
        values = pa.array([str(attributes.get(weight, default)) for _, _, attributes in arcs])
    whole = WholeGraph(
        file,
        nodes=pa.table([list(graph), titles], schema=RAW_NODES),
        sources=pa.array([source for source, _, _ in arcs], pa.string()),
        targets=pa.array([target for _, target, _ in arcs], pa.string()),
        values=values,
        unit="edge",
    )
    return write_graph(whole, settings, reading.folder)


def _graphml(file: Location, _: str) -> Any:
    import networkx

    with undamaged(file), file.open(decompress=True) as stream:
        return networkx.read_graphml(stream, force_multigraph=True)


def _gexf(file: Location, _: str) -> Any:
    import networkx

    with undamaged(file), file.open(decompress=True) as stream:
        return networkx.read_gexf(stream)


def _gml(file: Location, encoding: str) -> Any:
    """A node's id is its label if every node has one of its own, as when NetworkX wrote the file."""
    import networkx

    with open_text(file, encoding) as text:
        content = re.sub(r"\bmultigraph\s+[01]\b", "", text.read())
    graph = networkx.parse_gml(re.sub(r"\bgraph\s*\[", "graph [ multigraph 1 ", content, count=1), label=None)
    labels = {node: str(label) for node, label in graph.nodes(data="label") if label not in (None, "")}
    return networkx.relabel_nodes(graph, labels if len(set(labels.values())) == len(graph) else str)


def _pajek(file: Location, encoding: str) -> Any:
    """A node's id is its number. NetworkX gets one section at a time, because it merges nodes that share a label."""
    import networkx

    with open_text(file, encoding) as text:
        content = "\n".join(line for line in map(str.strip, text) if line and line[0] != "%")
    graph = networkx.MultiDiGraph()
    for section in re.split(r"^\*", content, flags=re.MULTILINE)[1:]:
        heading, *lines = section.splitlines()
        kind, *sizes = heading.lower().split() or [""]
        if kind == "vertices":
            count = int("".join(sizes[:1]))
            check_shape(file, (count, count))
            graph.add_nodes_from(map(str, range(1, count + 1)))
            graph.add_nodes_from((words[0], {"label": words[1]}) for words in map(shlex.split, lines) if words[1:])
        elif kind in ("edges", "arcs"):
            edges = networkx.parse_pajek(["*vertices 0", f"*{kind}", *lines])
            if edges.number_of_edges() < len(lines) or not all(map(graph.has_node, edges)):
                raise ValueError(f"a line of *{kind} does not start with the numbers of two vertices")
            graph.add_edges_from(edges.to_directed().edges(data=True))
        elif kind != "network":
            raise ValueError(f"only *vertices, *edges and *arcs are read, and it has *{kind}")
    return graph


def _is_pajek(files: list[File]) -> bool:
    """Plain edge lists are also called .net."""
    if not with_suffix("net", "paj", "pajek")(files):
        return False
    with undamaged(source := data_files(files)[0].location), source.open(decompress=True) as stream:
        return re.search(rb"(?im)^\W*\*vertices", stream.read(1 << 16)) is not None


def _attribute(file: Location, items: Any, choice: ColumnChoice, usual: tuple[str, ...]) -> str | None:
    """The attribute that a setting names, or else the first of the usual ones that the file has."""
    if choice == "none":
        return None
    present = {_plain(name): str(name) for item in items for name in item[-1]}
    if choice is None:
        return next((present[name] for name in usual if name in present), None)
    if _plain(choice) not in present:
        raise InputError(f'{file} has no attribute "{choice}". It has: {", ".join(present.values()) or "none"}.')
    return present[_plain(choice)]


def _plain(name: object) -> str:
    return re.sub(r"\s", "", str(name)).casefold()


_SETTINGS = ("weight", "cost", "nodes")
FORMATS = (
    Format("graphml", with_suffix("graphml"), partial(_read, name="GraphML", parse=_graphml), _SETTINGS),
    Format("gexf", with_suffix("gexf"), partial(_read, name="GEXF", parse=_gexf), _SETTINGS),
    Format("gml", with_suffix("gml"), partial(_read, name="GML", parse=_gml), (*_SETTINGS, "encoding")),
    Format("pajek", _is_pajek, partial(_read, name="Pajek", parse=_pajek), (*_SETTINGS, "encoding")),
)
