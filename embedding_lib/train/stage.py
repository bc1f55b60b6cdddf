"""Train, and place the nodes that training did not reach."""

import numpy as np
from numpy.typing import NDArray

from embedding_lib.kernels.compiling import Bools, Floats
from embedding_lib.kernels.neighbours import fold_in
from embedding_lib.results.published import check_finite
from embedding_lib.results.stored_graph import load_csr
from embedding_lib.runtime.errors import SettingsError
from embedding_lib.runtime.manifests import Stage
from embedding_lib.runtime.settings import Settings
from embedding_lib.runtime.storage import Location
from embedding_lib.train.corpus import Corpus
from embedding_lib.train.model_file import Checkpoint
from embedding_lib.train.native import train_native
from embedding_lib.train.updates import Update


def fit(
    graph: Stage, walks: Stage, settings: Settings, model: Location | None = None, update: Update | None = None
) -> tuple[Floats, Bools]:
    """The vectors, perhaps padded with zero columns, and which are trained. `model` is the file to checkpoint in."""
    corpus = Corpus(walks.location, graph.counts["nodes"], settings.train.threads)
    checkpoint = Checkpoint(model, settings.train.checkpoint_seconds)
    if settings.train.chosen_engine == "native":
        undirected = update.undirected if update else load_csr(graph, directed=False)
        vectors, trained = train_native(corpus, undirected, settings, checkpoint, update)
    else:
        from embedding_lib.train.gensim_engine import train_gensim

        vectors, trained = train_gensim(corpus, settings, checkpoint)
    check_finite(vectors)
    if not trained.any():
        raise SettingsError("Training saw no pair of nodes. Raise walk.per_node, or set train.subsample=0.")
    return vectors, trained


def place_the_rest(graph: Stage, vectors: Floats, trained: Bools) -> NDArray[np.int8]:
    """Fold in the nodes that are not trained. Returns each node's position in ORIGINS."""
    vectors[~trained] = 0  # starting noise is no result
    placed = trained
    if not trained.all():
        placed = fold_in(load_csr(graph, directed=False, tables=("edges", "dropped")), vectors, trained)
    return np.asarray(np.int8(2) - placed - trained)
