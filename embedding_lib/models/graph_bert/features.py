"""What Graph-BERT knows of a node besides its context: its features, its neighbours' features, and its role."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, diags_array, eye_array
from sklearn.preprocessing import normalize

from embedding_lib.kernels.compiling import Longs
from embedding_lib.kernels.csr import Csr
from embedding_lib.kernels.roles import subtree_labels

_ROLE_ROUNDS = 2
_BUCKETS, _DEGREE_BINS = 2048, 32


class Features(NamedTuple):
    matrix: csr_array  # a row for each node, of length 1 or 0
    source: str


def scaled(matrix: csr_array, source: str) -> Features:
    return Features(csr_array(normalize(matrix.astype(np.float64)), dtype=np.float32), source)


def structural_features(graph: Csr) -> Features:
    """The logarithm of the degree, one-hot, and the node and its neighbours in buckets by their random numbers."""
    degrees = np.diff(graph.offsets)
    nodes = np.arange(len(degrees))
    rows = np.concatenate([np.repeat(nodes, degrees), nodes, nodes])
    columns = np.concatenate([graph.targets % _BUCKETS, nodes % _BUCKETS, _BUCKETS + np.log2(degrees + 1).astype(int)])
    return scaled(csr_array((np.ones(len(rows)), (rows, columns)), (len(nodes), _BUCKETS + _DEGREE_BINS)), "structure")


def convolve(adjacency: csr_array, features: csr_array) -> csr_array:
    """One graph convolution, for the graph-raw residual: D^-1/2 (A + I) D^-1/2 X."""
    looped = adjacency / adjacency.data.mean() + eye_array(adjacency.shape[0])
    scale = diags_array(looped.sum(axis=1) ** -0.5)
    return csr_array((scale @ looped @ scale).astype(np.float32) @ features)


def roles(graph: Csr) -> Longs:
    """Weisfeiler-Lehman roles, numbered from the commonest."""
    labels = subtree_labels(graph, np.zeros(len(graph.offsets) - 1, np.uint64), _ROLE_ROUNDS)[-1]
    _, role_of, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    return np.asarray(np.argsort(np.argsort(-sizes, kind="stable"))[role_of])
