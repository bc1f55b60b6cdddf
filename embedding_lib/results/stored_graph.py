"""The graph stage's tables as arrays."""

import numpy as np
import pyarrow as pa

from embedding_lib.kernels.compiling import Doubles, Ints
from embedding_lib.kernels.csr import Csr, build_csr
from embedding_lib.runtime.manifests import Stage
from embedding_lib.runtime.tables import EDGES, read_folder


def load_edges(graph: Stage, tables: tuple[str, ...] = ("edges",)) -> tuple[Ints, Ints, Doubles]:
    edges = pa.concat_tables(read_folder(graph.location / table, EDGES) for table in tables)
    src, dst, weights = (edges[name].to_numpy() for name in EDGES.names)
    del edges
    pa.default_memory_pool().release_unused()
    return src, dst, weights


def load_csr(graph: Stage, *, directed: bool, tables: tuple[str, ...] = ("edges",)) -> Csr:
    src, dst, weights = load_edges(graph, tables)
    uniform = bool(np.all(weights == weights[0]))  # then a step needs no search
    return build_csr(graph.counts["nodes"], src, dst, None if uniform else weights, directed=directed)
