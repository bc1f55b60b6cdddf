"""Formats that hold a whole graph in one file: Matrix Market, MATLAB and GraphML. Their libraries read them."""

import io
import re
from typing import Any
from xml.etree.ElementTree import ParseError

import numpy as np
import pyarrow as pa

from embedding_lib.ingest.edge_lists import TITLE_NAMES, edge_batch
from embedding_lib.ingest.tabular.blocks import Block
from embedding_lib.ingest.tabular.records import open_text, undamaged
from embedding_lib.messages.errors import InputError, LimitError
from embedding_lib.settings.schema import Settings
from embedding_lib.store.locations import Location
from embedding_lib.store.manifests import Counts
from embedding_lib.store.tables import MOST_NODES, RAW_EDGES, RAW_NODES, write_parquet

_BATCH = 1 << 20


def ingest_graph_file(source: Location, kind: str, settings: Settings, folder: Location) -> Counts:
    read = {"mtx": _read_matrix_market, "mat": _read_matlab, "graphml": _read_graphml}[kind]
    nodes, edges = read(source, settings)
    columns = {"source": edges["source"], "target": edges["target"]}
    if "value" in edges and settings.input.weight != "none":
        columns["weight" if settings.input.cost is None else "cost"] = edges["value"]
    total = len(edges["source"])
    blocks = (
        Block(
            source.url,
            {role: cells[first : first + _BATCH] for role, cells in columns.items()},
            np.arange(first, min(total, first + _BATCH)) + 1,
            unit="edge" if kind == "graphml" else "entry",
        )
        for first in range(0, total, _BATCH)
    )
    write_parquet(folder / "nodes" / "part-00000.parquet", RAW_NODES, [nodes])
    return {"edges": write_parquet(folder / "edges" / "part-00000.parquet", RAW_EDGES, map(edge_batch, blocks))}


def _read_matrix_market(source: Location, settings: Settings) -> tuple[pa.Table, dict[str, pa.Array]]:
    from scipy.io import mminfo, mmread

    with open_text(source, settings.input.encoding) as text:
        content = text.read().strip().encode() + b"\n"
    try:
        rows, columns, entries, _, field, _ = mminfo(io.BytesIO(content))
        _check_shape(source, (rows, columns))
        if entries > 2 * len(content):  # SciPy would allocate for the stated number before finding out
            raise ValueError(f"it states {entries:,} entries and is too short to hold them")
        matrix = mmread(io.BytesIO(content))
    except (ValueError, OverflowError) as error:
        raise InputError(f"{source} is not a valid Matrix Market file: {error}") from None
    return _from_matrix(source, matrix, first_id=1, weighted=field != "pattern")


def _read_matlab(source: Location, settings: Settings) -> tuple[pa.Table, dict[str, pa.Array]]:
    from scipy.io import loadmat, matlab

    content = io.BytesIO(source.read_bytes())
    try:
        variables = {name: value for name, value in loadmat(content).items() if not name.startswith("__")}
    except (matlab.MatReadError, ValueError, OSError, IndexError, RuntimeError) as error:
        raise InputError(f"{source} is not a MATLAB file of version 7.2 or older: {error}") from None
    square = [name for name, value in variables.items() if value.ndim == 2 and value.shape[0] == value.shape[1] > 1]
    name = settings.input.variable or ("network" if "network" in variables or len(square) != 1 else square[0])
    if name not in variables:
        raise InputError(f'{source} has no variable "{name}". Set input.variable to one of: {", ".join(variables)}.')
    _check_shape(source, variables[name].shape)
    return _from_matrix(source, variables[name], first_id=0, weighted=True)


def _check_shape(source: Location, shape: tuple[int, ...]) -> None:
    if len(shape) != 2 or shape[0] != shape[1]:
        raise InputError(f"{source} holds a {' by '.join(map(str, shape))} matrix. An adjacency matrix is square.")
    if shape[0] > MOST_NODES:
        raise LimitError(f"{source} has {shape[0]:,} nodes; the limit is {MOST_NODES:,}.")


def _from_matrix(
    source: Location, matrix: Any, first_id: int, *, weighted: bool
) -> tuple[pa.Table, dict[str, pa.Array]]:
    from scipy.sparse import coo_array

    if matrix.dtype.kind not in "biuf":
        raise InputError(f"{source} holds {matrix.dtype} values. Weights must be real numbers.")
    entries = coo_array(matrix)
    ids = pa.array(np.arange(first_id, first_id + entries.shape[0])).cast(pa.string())
    edges = {"source": pa.array(entries.row + first_id), "target": pa.array(entries.col + first_id)}
    nodes = pa.table([ids, pa.nulls(len(ids), pa.string())], schema=RAW_NODES)
    return nodes, edges | ({"value": pa.array(entries.data)} if weighted else {})


def _read_graphml(source: Location, settings: Settings) -> tuple[pa.Table, dict[str, pa.Array]]:
    import networkx

    try:
        with undamaged(source), source.open(decompress=True) as stream:
            graph = networkx.read_graphml(stream, force_multigraph=True)
    except (ParseError, networkx.NetworkXError, ValueError, KeyError) as error:
        raise InputError(f"{source} is not valid GraphML: {error}") from None
    title = _attribute(source, graph.nodes(data=True), settings.nodes.title, TITLE_NAMES)
    titles = [None if value is None else str(value) for _, value in graph.nodes(data=title or "")]
    # An undirected edge is listed both ways, so that it can be walked both ways under graph.directed too.
    arcs = list(graph.to_directed(as_view=True).edges(data=True))
    edges = {role: pa.array([arc[at] for arc in arcs], pa.string()) for at, role in enumerate(("source", "target"))}
    if value := _attribute(source, arcs, settings.input.cost or settings.input.weight, ("weight",)):
        default = graph.graph.get("edge_default", {}).get(value, 1)
        edges["value"] = pa.array([str(arc[2].get(value, default)) for arc in arcs])
    return pa.table([list(graph), titles], schema=RAW_NODES), edges


def _attribute(source: Location, items: Any, choice: int | str | None, usual: tuple[str, ...]) -> str | None:
    """The attribute that a setting names, or else the first of the usual ones that the file has."""
    present = {re.sub(r"\s", "", str(name)).casefold(): str(name) for item in items for name in item[-1]}
    if choice is None or choice == "none":
        return next((present[name] for name in usual if name in present and choice is None), None)
    if (wanted := re.sub(r"\s", "", str(choice)).casefold()) not in present:
        raise InputError(f'{source} has no attribute "{choice}". It has: {", ".join(present.values()) or "none"}.')
    return present[wanted]
