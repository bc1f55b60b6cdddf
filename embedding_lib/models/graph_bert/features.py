"""What Graph-BERT knows of a node besides its context: its features, its neighbours' features, and its role."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, diags_array, eye_array
from sklearn.preprocessing import normalize

from embedding_lib.graph.stored import load_csr
from embedding_lib.ingest.features import read_features
from embedding_lib.kernels.compiling import Longs
from embedding_lib.kernels.csr import Csr
from embedding_lib.kernels.roles import subtree_labels
from embedding_lib.messages.progress import log
from embedding_lib.models.text.ngrams import weigh_ngrams
from embedding_lib.models.text.words import spaced_words
from embedding_lib.settings.sections import FeatureSettings
from embedding_lib.store.manifests import Stage
from embedding_lib.store.tables import RAW_NODES, read_folder

_ROLE_ROUNDS = 2
_BUCKETS, _DEGREE_BINS = 2048, 32
_TITLE_NGRAMS = 4096
_VOCABULARY_TITLES = 200_000  # that choose them. Node numbers are in random order, so the first are a fair sample


class Features(NamedTuple):
    matrix: csr_array  # a row for each node, of length 1 or 0
    source: str


def choose_features(graph: Stage, settings: FeatureSettings) -> Features:
    """The file's, else the n-grams of the titles if most nodes have one, else structural ones."""
    nodes, features = read_folder(graph.location / "nodes", RAW_NODES), None
    if settings.file is not None:
        features = scaled(read_features(settings.file, settings, nodes["id"]), "features.file")
    elif nodes["title"].null_count < len(nodes) / 2:
        matrix = weigh_ngrams(spaced_words(nodes["title"]), _TITLE_NGRAMS, _VOCABULARY_TITLES)
        features = None if matrix is None else scaled(matrix, "titles")
    features = features or structural_features(load_csr(graph, directed=False))
    log.info("features: %s, from %s", f"{features.matrix.shape[1]:,}", features.source)
    return features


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
