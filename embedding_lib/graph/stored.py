"""The graph stage's tables as arrays."""

from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from embedding_lib.kernels.compiling import Doubles, Ints
from embedding_lib.kernels.csr import Csr, build_csr
from embedding_lib.store.manifests import Stage
from embedding_lib.store.tables import EDGES, read_folder

if TYPE_CHECKING:
    from scipy.sparse import csr_array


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


def load_strengths(graph: Stage) -> tuple[Doubles, Doubles]:
    """Each node's total weight as a source and as a target, with the heaviest edge counting 1."""
    src, dst, weights = load_edges(graph)
    leaving, arriving = (np.bincount(ends, _relative(weights), graph.counts["nodes"]) for ends in (src, dst))
    return leaving.astype(np.float64), arriving.astype(np.float64)


def load_adjacency(graph: Stage, tables: tuple[str, ...] = ("edges",)) -> "csr_array":
    """Symmetric, with the heaviest edge counting 1."""
    from scipy.sparse import csr_array

    src, dst, weights = load_edges(graph, tables)
    listed = csr_array((_relative(weights), (src, dst)), (graph.counts["nodes"],) * 2)
    return listed + listed.T


def _relative(weights: Doubles) -> Doubles:
    return np.asarray(np.maximum(weights / weights.max(), 1e-30))
