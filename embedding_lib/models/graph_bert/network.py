"""The network, and the mini-batches that it reads."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor, nn
from torch.nn import functional

from embedding_lib.graph.stored import load_adjacency, load_csr
from embedding_lib.kernels.compiling import Floats, Longs
from embedding_lib.kernels.intimacy import ABSENT, Contexts
from embedding_lib.models.graph_bert import BertSettings
from embedding_lib.models.graph_bert.features import convolve, roles
from embedding_lib.models.neural import DEVICE, Indices, SparseRows, batches, tensor
from embedding_lib.settings.schema import Settings
from embedding_lib.store.manifests import Stage

_TOKENS_AT_ONCE = 1 << 14
_OWN_INTIMACY = 0.2  # about a node's with itself
_FIRST_WEIGHT = 0.02
_FIRST_GAIN = 0.1  # of a layer's output, so that at first its noise does not drown the residual


class Subgraphs(NamedTuple):
    """Row i is node i of a batch, and then its context. `tokens` are positions among the batch's distinct nodes."""

    tokens: Tensor
    absent: Tensor
    roles: Tensor
    hops: Tensor
    raw: SparseRows
    residual: SparseRows | None
    intimacy: Tensor


@dataclass(frozen=True)
class Inputs:
    contexts: Contexts
    features: csr_array
    residuals: csr_array | None
    roles: Longs

    @classmethod
    def of(cls, graph: Stage, contexts: Contexts, features: csr_array, settings: Settings) -> "Inputs":
        residual = settings.section(BertSettings).residual
        residuals = convolve(load_adjacency(graph), features) if residual == "graph-raw" else features
        return cls(
            contexts, features, None if residual == "none" else residuals, roles(load_csr(graph, directed=False))
        )

    def around(self, centres: Indices) -> Subgraphs:
        nodes = np.column_stack([centres, self.contexts.nodes[centres]])
        distinct, tokens = np.unique(np.where(absent := nodes == ABSENT, nodes[:, :1], nodes), return_inverse=True)
        hops = np.pad(self.contexts.hops[centres], ((0, 0), (1, 0)))
        return Subgraphs(
            tokens=tensor(tokens.reshape(nodes.shape)),
            absent=tensor(absent),
            roles=tensor(self.roles[distinct]),
            hops=tensor(hops).long(),
            raw=SparseRows.of(self.features[distinct]),
            residual=None if self.residuals is None else SparseRows.of(self.residuals[distinct]),
            intimacy=tensor(np.pad(self.contexts.intimacy[centres], ((0, 0), (1, 0)), constant_values=_OWN_INTIMACY)),
        )


def sinusoid(positions: Tensor, dim: int) -> Tensor:
    """Column c is the sine, or if c is odd the cosine, of position / 10000^(c / dim)."""
    columns = torch.arange(dim, device=positions.device)
    angles = positions[..., None] * 10_000 ** (-columns / dim)
    return torch.where(columns % 2 == 0, angles.sin(), angles.cos())


class GraphBert(nn.Module):
    def __init__(self, features: int, settings: Settings) -> None:
        super().__init__()
        self._settings, self._dim = bert, dim = settings.section(BertSettings), settings.train.dim
        self.raw, self.residual = (nn.Parameter(torch.randn(features, dim) * _FIRST_WEIGHT) for _ in range(2))
        self.entry = nn.Sequential(nn.LayerNorm(dim), nn.Dropout(bert.dropout))
        self.layers = nn.ModuleList()
        for _ in range(bert.layers):
            layer = nn.TransformerEncoderLayer(dim, bert.heads, dim, bert.dropout, "gelu", batch_first=True)
            nn.init.constant_(layer.norm2.weight, _FIRST_GAIN if bert.residual != "none" else 1)
            self.layers.append(layer)
        self.reconstruction = nn.Linear(dim, features)

    def forward(self, batch: Subgraphs) -> Tensor:
        """Each centre's vector: the mean over it and its context."""
        dim, size = self._dim, batch.tokens.shape[1]
        of_nodes = self._project(batch.raw, self.raw) + sinusoid(batch.roles, dim)
        steps = sinusoid(torch.arange(max(size, 128), device=DEVICE), dim)
        of_places = steps[:size] + steps[batch.hops]
        hidden, present = self.entry(functional.embedding(batch.tokens, of_nodes) + of_places), ~batch.absent[..., None]
        residual = torch.zeros_like(hidden)
        if batch.residual is not None:
            residual = functional.embedding(batch.tokens, self._project(batch.residual, self.residual))
        if self._settings.residual == "graph-raw":  # or the mean would count the faintest node as much as the centre
            residual = (
                residual * functional.normalize(batch.intimacy, p=1)[..., None] * present.sum(dim=1, keepdim=True)
            )
        for layer in self.layers:
            hidden = layer(hidden, src_key_padding_mask=batch.absent) + residual
        return torch.as_tensor((hidden * present).sum(dim=1) / present.sum(dim=1))

    def _project(self, rows: SparseRows, weights: Tensor) -> Tensor:
        kept = functional.dropout(rows.values, self._settings.dropout, self.training)
        return rows._replace(values=kept).times(weights)

    @torch.no_grad()
    def embed(self, inputs: Inputs, nodes: Indices) -> Floats:
        self.eval()
        vectors, first = np.empty((len(nodes), self._dim), np.float32), 0
        for some in batches(nodes, max(1, _TOKENS_AT_ONCE // (1 + self._settings.context))):
            vectors[first : (first := first + len(some))] = self(inputs.around(some)).cpu().numpy()
        return vectors
