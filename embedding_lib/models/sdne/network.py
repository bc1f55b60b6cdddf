"""SDNE (Wang, Cui and Zhu, 2016): an autoencoder over the rows of the adjacency matrix.

    loss(i) = sum over j of ((decoded[i, j] - x[i, j]) * (beta if x[i, j] else 1))^2      second order
            + alpha / mean degree * sum over j of x[i, j] * |y[i] - y[j]|^2                first order

No row is ever dense. The sum over a row's zeros is estimated from sampled columns, and y[j] is j's latest code.
"""

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor, nn

from embedding_lib.graph.stored import load_adjacency
from embedding_lib.kernels.compiling import Bools, Floats
from embedding_lib.models.neural import DEVICE, Indices, SparseRows, batches, fit_epochs, seeded, tensor
from embedding_lib.models.schedule import choose_epochs
from embedding_lib.models.sdne import SdneSettings
from embedding_lib.models.vectors import LENGTH, to_unit_length
from embedding_lib.settings.schema import Settings
from embedding_lib.store.locations import Location
from embedding_lib.store.manifests import Stage

_RATE = 0.004
_WEIGHT_DECAY = 1e-4
_VISITS, _MOST_EPOCHS = 300_000, 200
_SAMPLED_COLUMNS = 1024


class Sdne(nn.Module):
    """The first and the last layer have a row for each node, of which a step reads and changes only those it needs."""

    codes: Tensor

    def __init__(self, adjacency: csr_array, settings: Settings) -> None:
        super().__init__()
        own = settings.section(SdneSettings)
        nodes, hidden, dim = adjacency.shape[0], own.hidden, settings.train.dim
        self._adjacency, self._beta = adjacency, own.beta
        self._alpha = own.alpha * nodes / adjacency.nnz  # one value then suits sparse and dense graphs
        self.first, self.last = nn.Embedding(nodes, hidden, sparse=True), nn.Embedding(nodes, hidden, sparse=True)
        nn.init.normal_(self.first.weight, std=0.1)
        nn.init.zeros_(self.last.weight)
        self.encoder = nn.Sequential(nn.Tanh(), nn.Linear(hidden, dim), nn.Tanh())
        self.decoder = nn.Sequential(nn.Linear(dim, hidden), nn.Tanh())
        self.register_buffer("codes", torch.zeros(nodes, dim))

    def encode(self, nodes: Indices) -> tuple[Tensor, SparseRows, Tensor]:
        """The codes; and the nodes' rows, with columns that count among the distinct ones; and those."""
        rows = SparseRows.of(self._adjacency[nodes])
        distinct, columns = rows.columns.unique(return_inverse=True)
        rows = rows._replace(columns=columns)
        lengths = rows._replace(values=rows.values**2).times(torch.ones(len(distinct), 1, device=DEVICE)).sqrt()
        return self.encoder(rows.times(self.first(distinct)) / lengths), rows, distinct

    def loss(self, nodes: Indices, random: np.random.Generator) -> Tensor:
        (codes, rows, distinct), total = self.encode(nodes), len(self.codes)
        hidden, last = self.decoder(codes), self.last(distinct)
        owners = tensor(np.repeat(np.arange(len(nodes)), np.diff(rows.offsets.cpu(), append=len(rows.values))))
        decoded = (hidden.index_select(0, owners) * last.index_select(0, rows.columns)).sum(dim=1)
        sampled = random.choice(total, min(total, _SAMPLED_COLUMNS), replace=False)
        all_squares = (hidden @ self.last(tensor(sampled)).T).square().sum() * (total / len(sampled))
        second = (self._beta * (decoded - rows.values)).square().sum() + all_squares - decoded.square().sum()
        self.codes[tensor(nodes)] = codes.detach()
        apart = (codes.index_select(0, owners) - self.codes[distinct[rows.columns]]).square().sum(dim=1)
        return torch.as_tensor(second + self._alpha * (rows.values * apart).sum()) / len(nodes)


def train_sdne(graph: Stage, settings: Settings, model: Location | None) -> tuple[Floats, Bools]:
    """The codes, centred, and which nodes have an edge. Direction is ignored, or a sink's row would be empty."""
    adjacency = load_adjacency(graph)
    adjacency.data = (adjacency.data / adjacency.data.mean()).astype(np.float32).clip(1e-15)
    linked = np.flatnonzero(trained := np.diff(adjacency.indptr) > 0)
    with seeded(settings):
        sdne, rate = Sdne(adjacency, settings).to(DEVICE), settings.train.learning_rate or _RATE
        optimisers = [
            torch.optim.SparseAdam([sdne.first.weight, sdne.last.weight], rate),
            torch.optim.Adam(
                [*sdne.encoder.parameters(), *sdne.decoder.parameters()], rate, weight_decay=_WEIGHT_DECAY
            ),
        ]
        epochs = choose_epochs(settings.train, len(linked), _VISITS, _MOST_EPOCHS)
        fit_epochs(sdne, optimisers, sdne.loss, linked, epochs, settings, model)
        with torch.no_grad():
            for nodes in batches(linked, 4096):
                sdne.codes[tensor(nodes)] = sdne.encode(nodes)[0]
    vectors = sdne.codes.cpu().numpy()
    vectors -= vectors[linked].mean(axis=0)
    return to_unit_length(vectors) * np.float32(LENGTH), trained
