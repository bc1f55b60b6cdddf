"""Where the report's points go: a map of the vectors, and drawings of the graph."""

import warnings
from typing import Any

import networkx as nx
import numpy as np
from numpy.typing import NDArray
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.manifold import TSNE
from sklearn.preprocessing import normalize

from embedding_lib.kernels.csr import Csr
from embedding_lib.results.nearest import Floats

SMALL_GRAPH = 200  # nodes: all of it is drawn, and its map is linear

_MAP_NODES = 3000
_CLUSTERS = 10
_NEIGHBOURS = 40
_SECOND_HOPS = 60


def map_sample(weights: NDArray[Any]) -> NDArray[np.int64]:
    """Nodes drawn without replacement, each with a chance in proportion to its weight."""
    rows = np.flatnonzero(weights)
    lots = np.random.default_rng(0).exponential(size=len(rows)) / weights[rows]
    return np.sort(rows[np.argsort(lots)[:_MAP_NODES]])


def project(vectors: Floats) -> tuple[str, Floats]:
    """The method's name, and two coordinates for each vector."""
    if len(vectors) < 3 or vectors.shape[1] == 2:
        return "first two coordinates", vectors[:, :2]
    units = normalize(vectors)
    if len(vectors) <= SMALL_GRAPH or not np.ptp(units, axis=0).any():
        with np.errstate(invalid="ignore"):
            return "principal components", PCA(2, random_state=0).fit_transform(units)
    return "t-SNE", TSNE(angle=0.7, random_state=0).fit_transform(units)


def clusters(vectors: Floats, titles: list[str | None]) -> list[str]:
    """Each vector's k-means cluster, named by the words that most set its titles apart, where there are titles."""
    count = int(np.clip((len(vectors) / 2) ** 0.5, 1, _CLUSTERS))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # fewer distinct vectors than clusters
        found = KMeans(count, n_init=4, random_state=0).fit_predict(normalize(vectors))
    found = np.argsort(np.argsort(-np.bincount(found, minlength=count), kind="stable"))[found]  # the largest first
    names = [str(number + 1) for number in range(count)]
    try:
        counter = CountVectorizer(binary=True, min_df=5, stop_words="english", token_pattern=r"\b[^\W\d]\w{2,30}\b")
        words = counter.fit_transform([title or "" for title in titles])
    except ValueError:  # no word is common enough
        return [names[number] for number in found]
    overall, vocabulary = np.asarray(words.mean(axis=0))[0], counter.get_feature_names_out()
    for number in set(found):
        own = np.asarray(words[found == number].mean(axis=0))[0]
        telling = np.argsort(-own * np.log(np.maximum(own, 1e-9) / overall))[:3]
        names[number] += f": {', '.join(vocabulary[telling])}"
    return [names[number] for number in found]


def neighbourhood(graph: Csr, centre: int) -> tuple[list[int], list[int]]:
    """The centre's best-connected neighbours, and the nodes beyond that most of those are linked to."""
    degrees, near = np.diff(graph.offsets), _neighbours(graph, centre)
    near = near[np.argsort(-degrees[near], kind="stable")[:_NEIGHBOURS]]
    beyond, links = np.unique(
        np.concatenate([near[:0], *(_neighbours(graph, node) for node in near)]), return_counts=True
    )
    outside = ~np.isin(beyond, [centre, *_neighbours(graph, centre)])
    return near.tolist(), beyond[outside][np.argsort(-links[outside], kind="stable")[:_SECOND_HOPS]].tolist()


def draw(graph: Csr, nodes: list[int]) -> tuple[NDArray[np.float64], list[tuple[int, int]]]:
    """A spring layout of these nodes, and the edges among them by position in the list."""
    places = {node: place for place, node in enumerate(nodes)}
    drawn = nx.empty_graph(len(nodes))
    for node in nodes:
        drawn.add_edges_from((places[node], places[other]) for other in np.intersect1d(_neighbours(graph, node), nodes))
    layout = nx.spring_layout(drawn, iterations=200, seed=0)
    return np.array([layout[place] for place in range(len(nodes))]), list(drawn.edges)


def _neighbours(graph: Csr, node: int) -> NDArray[np.int32]:
    return graph.targets[graph.offsets[node] : graph.offsets[node + 1]]
