"""Fine-tuning a network, in place, to classify nodes or to cluster them."""

from typing import NamedTuple

import numpy as np
import torch
from sklearn.cluster import KMeans
from sklearn.preprocessing import normalize
from torch import Tensor, nn
from torch.nn import functional

from embedding_lib.kernels.compiling import Floats, Longs
from embedding_lib.messages.progress import progress
from embedding_lib.models.graph_bert import BertSettings
from embedding_lib.models.graph_bert.network import GraphBert, Inputs
from embedding_lib.models.graph_bert.pretraining import new_optimiser, pretraining_loss
from embedding_lib.models.neural import DEVICE, Indices, batches, keep_best, seeded, step, tensor
from embedding_lib.models.schedule import choose_epochs
from embedding_lib.settings.schema import Settings

_RATE = 0.01
_CLASSIFYING = 500_000, 150  # by default: the nodes to see in all, and the most epochs
_FIRST_LOGIT = 3  # of a node that points straight at its class's mean
_CLUSTERING = 20_000, 10
_COMPACTNESS = 0.5  # the weight of a node's distance from its cluster, beside the pre-training loss


class Labelled(NamedTuple):
    nodes: Indices
    classes: Longs


class Predictions(NamedTuple):
    """For every node."""

    classes: Longs
    scores: Floats
    epoch: int


def _first_head(network: GraphBert, inputs: Inputs, train: Labelled, classes: int) -> nn.Linear:
    """The nearest class mean. A random head's gradients would undo much of the pre-training before it had settled."""
    vectors = network.embed(inputs, train.nodes)
    centre, means = vectors.mean(axis=0), np.zeros((classes, vectors.shape[1]), np.float32)
    np.add.at(means, train.classes, vectors - centre)
    weights = normalize(means) * (_FIRST_LOGIT / max(np.linalg.norm(vectors - centre, axis=1).mean(), 1e-6))
    head = nn.Linear(*weights.T.shape)
    head.load_state_dict({"weight": tensor(weights), "bias": tensor(-weights @ centre)})
    return head


def classify(
    network: GraphBert, inputs: Inputs, train: Labelled, val: Labelled, settings: Settings, *, pretrained: bool
) -> Predictions:
    """Keep the epoch that does best on `val`. A score is the class's probability."""
    classes = 1 + int(max(train.classes.max(), val.classes.max()))
    epochs = choose_epochs(settings.train, len(train.nodes), *_CLASSIFYING)
    with seeded(settings):
        last = _first_head(network, inputs, train, classes) if pretrained else nn.Linear(settings.train.dim, classes)
        head = nn.Sequential(nn.Dropout(settings.section(BertSettings).dropout), last).to(DEVICE)
        both, random = nn.ModuleList([network, head]), np.random.default_rng(settings.seed)
        optimiser = torch.optim.Adam(
            both.parameters(),
            settings.train.learning_rate or _RATE,
            weight_decay=settings.section(BertSettings).weight_decay,
        )

        def train_epoch() -> None:
            for some in batches(random.permutation(len(train.nodes)), settings.train.batch):
                found = head(network(inputs.around(train.nodes[some])))
                step([optimiser], functional.cross_entropy(found, tensor(train.classes[some])))

        @torch.no_grad()
        def logits(nodes: Indices) -> Tensor:
            return torch.as_tensor(head(tensor(network.embed(inputs, nodes))))

        epoch = keep_best(both, epochs, train_epoch, lambda: logits(val.nodes), val.classes)
        top = [logits(some).softmax(dim=1).max(dim=1) for some in batches(np.arange(len(inputs.roles)), 1 << 16)]
    scores, chosen = (torch.cat(column).cpu().numpy() for column in zip(*top, strict=True))
    return Predictions(chosen, scores, epoch)


def cluster(network: GraphBert, inputs: Inputs, clusters: int, settings: Settings) -> Predictions:
    """Alternate k-means with drawing nodes to their centres. A score is the cosine to the centre.

    The pre-training loss stays on, because distance alone is least when every node has the same vector.
    """
    nodes, random = np.arange(len(inputs.roles)), np.random.default_rng(settings.seed)
    epochs, optimiser = choose_epochs(settings.train, len(nodes), *_CLUSTERING), new_optimiser(network, settings)

    def assign() -> tuple[Floats, Floats, Longs]:
        vectors = network.embed(inputs, nodes)
        units = normalize(vectors - vectors.mean(axis=0))
        means = KMeans(clusters, n_init=10, random_state=settings.seed).fit(units[:100_000])
        return units, normalize(means.cluster_centers_), means.predict(units).astype(np.int64)

    with seeded(settings), progress("fine-tuning", epochs) as report:
        for epoch in range(epochs):
            _, centres, members = assign()
            network.train()
            for some in batches(random.permutation(nodes), settings.train.batch):
                loss, vectors = pretraining_loss(network, inputs, some, random)
                distances = (
                    functional.normalize(vectors - vectors.mean(dim=0)) - tensor(centres[members[some]])
                ).square()
                step([optimiser], loss + _COMPACTNESS * distances.sum(dim=1).mean())
            report(epoch + 1)
        units, centres, members = assign()
    return Predictions(members, np.einsum("ij,ij->i", units, centres[members]), epochs)
