"""GraphML, read by NetworkX."""

import re
from typing import Any

import pyarrow as pa

from embedding_lib.ingest.edge_lists import TITLE_NAMES
from embedding_lib.ingest.formats.format import Format, Reading, with_suffix
from embedding_lib.ingest.tabular.records import undamaged
from embedding_lib.ingest.whole_files import WholeGraph, write_graph
from embedding_lib.messages.errors import InputError
from embedding_lib.settings.sections import ColumnChoice
from embedding_lib.store.locations import Location
from embedding_lib.store.manifests import Counts
from embedding_lib.store.tables import RAW_NODES


def _read(reading: Reading) -> Counts:
    file = reading.only_file()
    settings = reading.settings.input
    graph = _parse(file)
    title = _attribute(file, graph.nodes(data=True), reading.settings.nodes.title, TITLE_NAMES)
    titles = [None if value is None else str(value) for _, value in graph.nodes(data=title or "")]
    # An undirected edge is listed both ways, so that it can be walked both ways under graph.directed too.
    arcs = list(graph.to_directed(as_view=True).edges(data=True))
    values = None
    if weight := _attribute(file, arcs, settings.cost or settings.weight, ("weight",)):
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


def _parse(file: Location) -> Any:
    from xml.etree.ElementTree import ParseError

    import networkx

    try:
        with undamaged(file), file.open(decompress=True) as stream:
            return networkx.read_graphml(stream, force_multigraph=True)
    except (ParseError, networkx.NetworkXError, ValueError, KeyError) as error:
        raise InputError(f"{file} is not valid GraphML: {error}") from None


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


FORMAT = Format("graphml", with_suffix("graphml"), _read, settings=("weight", "cost", "nodes"))
