"""SDNE: its settings and needs."""

from typing import TYPE_CHECKING

from pydantic import Field

from embedding_lib.models.entry import OPTIMISER_SETTINGS, TORCH_BYTES, Model, Training, driver_bytes
from embedding_lib.settings.sections import Section

if TYPE_CHECKING:
    from embedding_lib.settings.schema import Settings
    from embedding_lib.store.published import Fitted


class SdneSettings(Section):
    hidden: int = Field(default=256, ge=1, le=8192)
    alpha: float = Field(default=16.0, ge=0)
    beta: float = Field(default=10.0, ge=1)


def _fit(training: Training) -> "Fitted":
    from embedding_lib.models.folding import fitted_nodes
    from embedding_lib.models.sdne.network import train_sdne

    vectors, trained = train_sdne(training.graph, training.settings, training.file)
    return fitted_nodes(training.graph, vectors, trained)


def _memory(nodes: int, edges: int, settings: "Settings") -> int:
    layers = 24 * settings.section(SdneSettings).hidden  # two as wide as the graph, with Adam's two moments
    return TORCH_BYTES + driver_bytes(nodes, edges, layers + 8 * settings.train.dim + 48)


MODEL = Model(
    _fit,
    lambda _: ["sdne", "train.batch", *OPTIMISER_SETTINGS],
    _memory,
    revision=1,
    sections={"sdne": SdneSettings},
    memory_advice="Lower train.dim or sdne.hidden",
    packages=("torch",),
)
