"""Leaves: nodes with one neighbour. A walk through one only comes back, so they can be placed after training."""

import io

import numpy as np
from numpy.typing import NDArray

from embedding_lib.graph.stored import read_ends
from embedding_lib.store.locations import Location
from embedding_lib.store.manifests import Stage

Bools = NDArray[np.bool_]

_FILE = "_leaves.npz"  # beside the shards, where Parquet readers pass over it


def find_leaves(graph: Stage) -> Bools:
    """The leaves that can be left out, ignoring direction. Every component keeps an edge.

    So a star keeps its lowest leaf, and a lone edge keeps both of its ends.
    """
    nodes = graph.counts["nodes"]
    lowest, highest = np.full(nodes, nodes, np.int32), np.full(nodes, -1, np.int32)  # of each node's neighbours
    for src, dst in read_ends(graph):
        for one, other in ((src, dst), (dst, src)):
            np.minimum.at(lowest, one, other)
            np.maximum.at(highest, one, other)
    leaves: Bools = lowest == highest
    if not leaves.any():
        return leaves
    keeps_an_edge = highest < 0  # or never had one
    for src, dst in read_ends(graph):
        inner = ~(leaves[src] | leaves[dst])
        keeps_an_edge[src[inner]] = True
        keeps_an_edge[dst[inner]] = True
    is_in_lone_edge = leaves & leaves[np.minimum(lowest, nodes - 1)]
    leaves[lowest[~keeps_an_edge & ~leaves]] = False
    return np.asarray(leaves & ~is_in_lone_edge)


def save_leaves(walks: Location, leaves: Bools) -> None:
    with (walks / _FILE).replacing() as draft, draft.create() as stream:
        np.savez(stream, bits=np.packbits(leaves), nodes=len(leaves))


def load_leaves(walks: Location) -> Bools | None:
    """Those that the walks in this folder leave out. None if they leave out none."""
    if not (walks / _FILE).exists():
        return None
    stored = np.load(io.BytesIO((walks / _FILE).read_bytes()))
    return np.unpackbits(stored["bits"], count=int(stored["nodes"])).view(np.bool_)
