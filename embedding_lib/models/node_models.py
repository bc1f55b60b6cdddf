"""Giving each model that needs no walks what it trains on."""

from collections.abc import Mapping

import numpy as np
from scipy.sparse import save_npz

from embedding_lib.graph.stored import load_csr
from embedding_lib.kernels.compiling import Bools, Floats
from embedding_lib.messages.progress import log
from embedding_lib.models.checkpoints import Checkpoint
from embedding_lib.models.graph_bert.features import Features, scaled, structural_features
from embedding_lib.results.node_facts import count_degrees
from embedding_lib.settings.schema import Settings
from embedding_lib.store.locations import Location
from embedding_lib.store.manifests import Stage
from embedding_lib.store.published import check_finite
from embedding_lib.store.tables import RAW_NODES, read_folder

FEATURES_FILE = "features.npz"

_TITLE_NGRAMS = 4096
_VOCABULARY_TITLES = 200_000  # that choose them. Node numbers are in random order, so the first are a fair sample


def choose_features(graph: Stage, settings: Settings) -> Features:
    """The file's, else the n-grams of the titles if most nodes have one, else structural ones."""
    nodes, features = read_folder(graph.location / "nodes", RAW_NODES), None
    if settings.features.file is not None:
        from embedding_lib.ingest.features import read_features

        features = scaled(read_features(settings.features.file, settings.features, nodes["id"]), "features.file")
    elif nodes["title"].null_count < len(nodes) / 2:
        from embedding_lib.models.text.ngrams import weigh_ngrams
        from embedding_lib.models.text.words import spaced_words

        if (matrix := weigh_ngrams(spaced_words(nodes["title"]), _TITLE_NGRAMS, _VOCABULARY_TITLES)) is not None:
            features = scaled(matrix, "titles")
    features = features or structural_features(load_csr(graph, directed=False))
    log.info("features: %s, from %s", f"{features.matrix.shape[1]:,}", features.source)
    return features


def fit_model(
    stages: Mapping[str, Stage], settings: Settings, model: Location, features: Features | None = None
) -> tuple[Floats, Bools]:
    """The vectors, and which are trained. Each model's imports wait until it is chosen, because PyTorch is optional."""
    graph = stages["graph"]
    if settings.train.model == "line":
        from embedding_lib.models.line.training import train_line

        vectors, trained = train_line(graph, settings, Checkpoint(model, settings.train.checkpoint_seconds))
    elif settings.train.model == "sdne":
        from embedding_lib.models.sdne.network import train_sdne

        vectors, trained = train_sdne(graph, settings, model)
    else:
        from embedding_lib.models.graph_bert.contexts import load_contexts
        from embedding_lib.models.graph_bert.network import Inputs
        from embedding_lib.models.graph_bert.pretraining import pretrain

        assert features is not None
        trained = count_degrees(graph, ("edges",)) > 0
        if features.source != "structure":  # a node without any edge still has its own features to go by
            trained |= (np.diff(features.matrix.indptr) > 0) & (count_degrees(graph, ("edges", "dropped")) == 0)
        with (model.parent / FEATURES_FILE).replacing() as draft, draft.create() as stream:
            save_npz(stream, features.matrix, compressed=False)
        inputs = Inputs.of(graph, load_contexts(stages["context"]), features.matrix, settings)
        vectors = pretrain(inputs, np.flatnonzero(trained), settings, model)[1]
    check_finite(vectors)
    return vectors, trained
