"""DiffPool (Ying et al., 2018): a classifier that pools each graph into clusters, and those into one vector."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch_geometric.nn import DenseSAGEConv, dense_diff_pool

from embedding_lib.kernels.compiling import Floats, Longs
from embedding_lib.messages.errors import LimitError
from embedding_lib.models.neural import DEVICE, Indices, keep_best, seeded, step, tensor
from embedding_lib.models.schedule import choose_epochs
from embedding_lib.models.whole_graph.collection import Collection
from embedding_lib.settings.schema import Settings

MOST_NODES = 5000  # in one graph, whose adjacency is dense here

_RATE, _HIDDEN, _CLUSTERS = 0.003, 32, 10
_VISITS, _MOST_EPOCHS = 30_000, 100
_AUXILIARY = 0.1  # the weight of the link and entropy losses
_VALIDATION_SHARE = 0.1
_BATCH_GRAPHS, _BATCH_CELLS = 32, 1 << 20
_MOST_LABELS = 64  # of nodes: higher ones, which are hubs' degrees or the rarest given labels, share the last column

Dense = tuple[Tensor, Tensor, Tensor]  # the features, the adjacency, and which nodes are not padding


class _Sage(nn.Module):
    """Two GraphSAGE layers, with both of their outputs side by side."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.layers = nn.ModuleList(DenseSAGEConv(*sizes) for sizes in pairwise((size, _HIDDEN, _HIDDEN)))

    def forward(self, features: Tensor, adjacency: Tensor, present: Tensor | None = None) -> Tensor:
        return torch.cat([features := layer(features, adjacency, present).relu() for layer in self.layers], dim=-1)


class DiffPool(nn.Module):
    def __init__(self, features: int, dim: int, classes: int) -> None:
        super().__init__()
        self.embed, self.assign, self.coarse = _Sage(features), _Sage(features), _Sage(2 * _HIDDEN)
        self.clusters = nn.Linear(2 * _HIDDEN, _CLUSTERS)
        self.readout = nn.Sequential(nn.Linear(4 * _HIDDEN, dim), nn.Tanh())
        self.head = nn.Linear(dim, classes)

    def forward(self, features: Tensor, adjacency: Tensor, present: Tensor) -> tuple[Tensor, Tensor]:
        """The graphs' vectors, and the auxiliary loss."""
        nodes, scores = (
            self.embed(features, adjacency, present),
            self.clusters(self.assign(features, adjacency, present)),
        )
        clusters, between, links, entropy = dense_diff_pool(nodes, adjacency, scores, present)
        levels = nodes.amax(dim=1), self.coarse(clusters, between).amax(dim=1)
        return self.readout(torch.cat(levels, dim=1)), links + entropy


def _batches(
    collection: Collection, graphs: Indices, random: np.random.Generator | None = None
) -> Iterator[tuple[Indices, Dense]]:
    """Graphs of about one size go together, so that little is padding. The sizes are blurred, so that classes mix."""
    sizes, width = np.diff(collection.firsts), min(int(collection.node_labels.max(initial=0)) + 1, _MOST_LABELS)
    groups: list[list[int]] = [[]]
    largest = 0
    for graph in graphs[np.argsort(sizes[graphs] * (random.lognormal(0, 0.5, len(graphs)) if random else 1))].tolist():
        largest = max(largest, sizes[graph])
        if groups[-1] and (len(groups[-1]) == _BATCH_GRAPHS or largest**2 * len(groups[-1]) > _BATCH_CELLS):
            groups.append([])
            largest = sizes[graph]
        groups[-1].append(graph)
    for number in random.permutation(len(groups)) if random else range(len(groups)):
        some = np.array(groups[number])
        present = np.arange(max(1, sizes[some].max())) < sizes[some, None]
        owner, place = np.nonzero(present)
        nodes = collection.firsts[some][owner] + place
        features, adjacency = (np.zeros((*present.shape, size), np.float32) for size in (width + 1, present.shape[1]))
        arcs = collection.adjacency[nodes].tocoo()
        adjacency[owner[arcs.row], place[arcs.row], arcs.col - (nodes - place)[arcs.row]] = 1
        features[owner, place, np.minimum(collection.node_labels[nodes], width - 1)] = 1
        features[..., width] = np.log1p(adjacency.sum(axis=2))  # which a mean over neighbours cannot see
        yield some, (tensor(features), tensor(adjacency), tensor(present))


def fit_diffpool(collection: Collection, graphs: Indices, classes: Longs, settings: Settings) -> tuple[Floats, Longs]:
    """Train on these graphs, of which some choose the epoch. Returns every graph's vector and predicted class."""
    if (largest := np.diff(collection.firsts).max()) > MOST_NODES:
        raise LimitError(f"A graph has {largest:,} nodes, and the limit for diffpool is {MOST_NODES:,}.")
    random, truth = np.random.default_rng(settings.seed), np.zeros(len(collection), np.int64)
    truth[graphs] = classes
    val, train = np.split(random.permutation(graphs), [max(1, round(len(graphs) * _VALIDATION_SHARE))])
    with seeded(settings):
        features = next(_batches(collection, val))[1][0].shape[2]
        network = DiffPool(features, settings.train.dim, int(classes.max()) + 1).to(DEVICE)
        optimiser = torch.optim.Adam(network.parameters(), settings.train.learning_rate or _RATE)

        def train_epoch() -> None:
            for some, dense in _batches(collection, train, random):
                vectors, auxiliary = network(*dense)
                step(
                    [optimiser],
                    functional.cross_entropy(network.head(vectors), tensor(truth[some])) + _AUXILIARY * auxiliary,
                )

        @torch.no_grad()
        def embed(wanted: Indices) -> tuple[Tensor, Tensor]:
            found: Any = zip(*((some, network(*dense)[0]) for some, dense in _batches(collection, wanted)), strict=True)
            order, vectors = np.argsort(np.concatenate(next(found))), torch.cat(next(found))
            return vectors[order], network.head(vectors[order])

        epochs, val = choose_epochs(settings.train, len(train), _VISITS, _MOST_EPOCHS), np.sort(val)
        keep_best(network, epochs, train_epoch, lambda: embed(val)[1], truth[val])
        vectors, logits = embed(np.arange(len(collection)))
    return vectors.cpu().numpy(), logits.argmax(dim=1).cpu().numpy()
