"""Train, and place the nodes that training did not reach."""

import numpy as np
from numpy.typing import NDArray

from embedding_lib.graph.stored import load_csr
from embedding_lib.kernels.compiling import Bools, Floats
from embedding_lib.kernels.neighbours import fold_in
from embedding_lib.messages.errors import SettingsError
from embedding_lib.models.checkpoints import Checkpoint
from embedding_lib.models.skipgram.native import train_native
from embedding_lib.models.updates import Update
from embedding_lib.settings.schema import Settings
from embedding_lib.store.locations import Location
from embedding_lib.store.manifests import Stage
from embedding_lib.store.published import check_finite
from embedding_lib.walks.corpus import Corpus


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
        from embedding_lib.models.skipgram.gensim_engine import train_gensim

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
