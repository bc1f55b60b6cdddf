"""Graph-BERT (Zhang et al., 2020), a transformer over each node and its most intimate nodes: its settings and needs."""

from typing import TYPE_CHECKING, Literal

from pydantic import Field

from embedding_lib.models.entry import OPTIMISER_SETTINGS, TORCH_BYTES, Model, Training, driver_bytes
from embedding_lib.settings.sections import Section

if TYPE_CHECKING:
    from embedding_lib.models.graph_bert.features import Features
    from embedding_lib.settings.schema import Settings
    from embedding_lib.store.manifests import Stage
    from embedding_lib.store.published import Fitted

FEATURES_FILE = "features.npz"

_FEATURE_BYTES = 1500  # of a title, and of its neighbours' titles


class BertSettings(Section):
    context: int = Field(default=7, ge=1, le=1000)
    layers: int = Field(default=2, ge=1, le=200)
    heads: int = Field(default=2, ge=1, le=64)
    dropout: float = Field(default=0.5, ge=0, lt=1)
    weight_decay: float = Field(default=5e-4, ge=0)
    residual: Literal["none", "raw", "graph-raw"] = "graph-raw"


def _prepare(graph: "Stage", settings: "Settings") -> "Features":
    from embedding_lib.models.graph_bert.features import choose_features

    return choose_features(graph, settings.features)


def _fit(training: Training) -> "Fitted":
    from embedding_lib.models.graph_bert.pretraining import fit_graph_bert

    return fit_graph_bert(training)


def _uses(settings: "Settings") -> list[str]:
    features = [] if settings.features.file is None else ["features"]
    return ["bert", "train.batch", *features, *OPTIMISER_SETTINGS]


def _memory(nodes: int, edges: int, settings: "Settings") -> int:
    bytes_per_node = 4 * settings.train.dim + 20 * settings.section(BertSettings).context + _FEATURE_BYTES
    return TORCH_BYTES + driver_bytes(nodes, edges, bytes_per_node)


def _check(settings: "Settings") -> None:
    if settings.train.dim % settings.section(BertSettings).heads:
        raise ValueError("train.dim must be a multiple of bert.heads")


MODEL = Model(
    _fit,
    _uses,
    _memory,
    revision=1,
    stages=("context",),
    sections={"bert": BertSettings},
    packages=("torch",),
    check=_check,
    prepare=_prepare,
)
