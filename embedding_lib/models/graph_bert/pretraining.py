"""Pre-training without labels: reconstructing a node's features, and recovering its intimacy with others."""

from functools import partial

import numpy as np
import torch
from scipy.sparse import save_npz
from torch import Tensor
from torch.nn import functional

from embedding_lib.graph.stored import count_degrees
from embedding_lib.kernels.compiling import Floats
from embedding_lib.kernels.intimacy import ABSENT
from embedding_lib.models.entry import Training
from embedding_lib.models.folding import fitted_nodes
from embedding_lib.models.graph_bert import FEATURES_FILE, BertSettings
from embedding_lib.models.graph_bert.contexts import load_contexts
from embedding_lib.models.graph_bert.network import GraphBert, Inputs
from embedding_lib.models.neural import DEVICE, Indices, fit_epochs, seeded, tensor
from embedding_lib.models.schedule import choose_epochs
from embedding_lib.models.vectors import LENGTH, to_unit_length
from embedding_lib.settings.schema import Settings
from embedding_lib.store.locations import Location
from embedding_lib.store.published import Fitted

_RATE = 0.01
_VISITS, _MOST_EPOCHS = 30_000, 200
_RECONSTRUCTION_WEIGHT = 3
_RECONSTRUCTION_SCALE = 0.1  # features are far smaller than a new layer's outputs


def pretraining_loss(
    network: GraphBert, inputs: Inputs, centres: Indices, random: np.random.Generator
) -> tuple[Tensor, Tensor]:
    """The loss, and the centres' vectors.

    Structure is recovered as cosine, on sampled pairs. A partner that is drawn by intimacy has the target 1, and other
    centres' partners have 0, so the best cosine for a pair rises with its intimacy. Intimacy itself is so small that as
    a target it pushes neighbours apart.
    """
    context, intimacy = inputs.contexts.nodes[centres], inputs.contexts.intimacy[centres]
    running = intimacy.cumsum(axis=1)
    ranks = (running < random.random((len(centres), 1)) * running[:, -1:]).sum(axis=1)
    partners = np.where(context[:, 0] == ABSENT, centres, context[np.arange(len(centres)), ranks])
    nodes = np.concatenate([centres, partners])
    vectors = network(inputs.around(nodes))
    own = vectors[: len(centres)]
    errors = network.reconstruction(own) * _RECONSTRUCTION_SCALE - tensor(inputs.features[centres].toarray())
    loss = _RECONSTRUCTION_WEIGHT * errors.square().sum(dim=1).mean()
    units = functional.normalize(vectors - vectors.mean(dim=0))
    cosines = units[: len(centres)] @ units[len(centres) :].T
    loss += (1 - cosines.diagonal()).square().mean() + cosines.square().mean()
    return loss, own


def new_optimiser(network: GraphBert, settings: Settings) -> torch.optim.Optimizer:
    return torch.optim.AdamW(
        network.parameters(),
        settings.train.learning_rate or _RATE,
        weight_decay=settings.section(BertSettings).weight_decay,
    )


def pretrain(inputs: Inputs, nodes: Indices, settings: Settings, model: Location | None) -> tuple[GraphBert, Floats]:
    """The network, and a centred vector for every node."""
    with seeded(settings):
        network = GraphBert(inputs.features.shape[1], settings).to(DEVICE)
        loss = partial(pretraining_loss, network, inputs)
        epochs = choose_epochs(settings.train, len(nodes), _VISITS, _MOST_EPOCHS)
        optimisers = [new_optimiser(network, settings)]
        fit_epochs(network, optimisers, lambda *batch: loss(*batch)[0], nodes, epochs, settings, model)
        vectors = network.embed(inputs, np.arange(len(inputs.roles)))
    vectors -= vectors[nodes].mean(axis=0)
    return network, to_unit_length(vectors) * np.float32(LENGTH)


def fit_graph_bert(training: Training) -> Fitted:
    graph, features = training.graph, training.prepared
    trained = count_degrees(graph) > 0
    if features.source != "structure":  # a node without any edge still has its own features to go by
        trained |= (np.diff(features.matrix.indptr) > 0) & (count_degrees(graph, ("edges", "dropped")) == 0)
    with (training.file.parent / FEATURES_FILE).replacing() as draft, draft.create() as stream:
        save_npz(stream, features.matrix, compressed=False)
    inputs = Inputs.of(graph, load_contexts(training.stages["context"]), features.matrix, training.settings)
    _, vectors = pretrain(inputs, np.flatnonzero(trained), training.settings, training.file)
    return fitted_nodes(graph, vectors, trained)
