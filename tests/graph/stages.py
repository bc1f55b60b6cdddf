"""The graph stage on a list of edges, and its tables as Python values."""

import uuid

import pyarrow as pa

from embedding_lib.graph.stage import build_graph
from embedding_lib.settings.sections import GraphSettings
from embedding_lib.store.locations import Location
from embedding_lib.store.manifests import Stage
from embedding_lib.store.tables import RAW_EDGES, write_parquet


def stage_at(name, location, counts):
    return Stage(name, "0", location, counts, 0, reused=False)


def ingested(folder, edges, nodes=None):
    """From (src, dst) or (src, dst, weight), and perhaps an Arrow table of nodes."""
    location = Location.at(folder / uuid.uuid4().hex)
    rows = [{"src": str(src), "dst": str(dst), "weight": next(iter(rest), None)} for src, dst, *rest in edges]
    write_parquet(location / "edges" / "0.parquet", RAW_EDGES, [pa.Table.from_pylist(rows, RAW_EDGES)])
    if nodes is not None:
        write_parquet(location / "nodes" / "0.parquet", nodes.schema, [nodes])
    return stage_at("ingest", location, {})


def built(backend, folder, edges, *, nodes=None, holdout=None, nodes_query="SELECT * FROM {nodes}", **settings):
    ingest = ingested(folder, edges, nodes)
    location = ingest.location / "graph"
    counts = build_graph(backend, ingest, GraphSettings(**settings), holdout, location, nodes_query=nodes_query)
    return stage_at("graph", location, counts)
