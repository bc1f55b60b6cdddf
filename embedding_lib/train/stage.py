"""Train, place the nodes that training did not reach, and publish."""

import time

import numpy as np

from embedding_lib.kernels.compiling import Bools, Floats
from embedding_lib.kernels.neighbours import fold_in
from embedding_lib.results.published import publish
from embedding_lib.results.stored_graph import load_csr
from embedding_lib.runtime.errors import DivergedError, SettingsError
from embedding_lib.runtime.machine import available_cores
from embedding_lib.runtime.manifests import Stage
from embedding_lib.runtime.settings import Settings
from embedding_lib.runtime.storage import Location
from embedding_lib.runtime.tables import ORIGINS
from embedding_lib.train.corpus import Corpus
from embedding_lib.train.native import train_native


def train_and_publish(graph: Stage, walks: Stage, settings: Settings, identity: str, target: Location) -> Stage:
    began = time.perf_counter()
    vectors, trained = fit(graph, walks, settings)
    vectors[~trained] = 0  # starting noise is no result
    placed = trained
    if not trained.all():
        placed = fold_in(load_csr(graph, directed=False, tables=("edges", "dropped")), vectors, trained)
    origins = np.int8(2) - placed - trained
    counts = dict(zip(ORIGINS, np.bincount(origins, minlength=len(ORIGINS)).tolist(), strict=True))
    return publish(graph.location / "nodes", vectors[:, : settings.train.dim], origins, identity, counts, began, target)


def fit(graph: Stage, walks: Stage, settings: Settings) -> tuple[Floats, Bools]:
    corpus = Corpus(walks.location, graph.counts["nodes"])
    threads = settings.train.threads or available_cores()
    if settings.train.chosen_engine == "native":
        vectors, trained = train_native(corpus, load_csr(graph, directed=False), settings.train, settings.seed, threads)
    else:
        from embedding_lib.train.gensim_engine import train_gensim

        vectors, trained = train_gensim(corpus, settings.train, settings.seed, threads)
    if not np.isfinite([vectors.min(), vectors.max()]).all():
        raise DivergedError(
            "Training gave vectors that are not finite, so nothing was published. Lower train.learning_rate."
        )
    if not trained.any():
        raise SettingsError("Training saw no pair of nodes. Raise walk.per_node, or set train.subsample=0.")
    return vectors, trained
