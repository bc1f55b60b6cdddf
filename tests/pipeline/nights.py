"""A graph that is run night after night, and ways to damage what a run has stored."""

import networkx as nx
import numpy as np
from sklearn.preprocessing import normalize

import embedding_lib as walkvec

SETTINGS = {"train.dim": 16, "train.threads": 1}
EDGES = list(nx.planted_partition_graph(8, 50, 0.15, 0.002, seed=1).edges)
GROWTH = [("new", 0), ("new", 1), ("new", 2), ("new", "leaf"), ("island", "shore")]


def by_id(output):
    embeddings = walkvec.open_embeddings(output)
    return dict(zip(embeddings.ids.to_pylist(), normalize(embeddings.vectors), strict=True))


def median_cosine(before, after):
    return np.median([before[node] @ after[node] for node in before.keys() & after.keys()])


def states(output):
    return {name: stage["state"] for name, stage in walkvec.status(output)["stages"].items()}


def truncate(file):
    file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])


def zero(file, where=0.5):
    """4 KB of zeros, which leave the size as it was."""
    content = bytearray(file.read_bytes())
    start = int(max(0, len(content) - 4096) * where)
    content[start : start + 4096] = bytes(min(4096, len(content)))
    file.write_bytes(content)


DAMAGE = {
    "lost": lambda file: file.unlink(),
    "emptied": lambda file: file.write_bytes(b""),
    "truncated": truncate,
    "zeros at the start": lambda file: zero(file, 0),
    "zeros in the middle": zero,
    "zeros at the end": lambda file: zero(file, 1),
}
