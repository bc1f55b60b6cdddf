"""LINE: its settings and needs."""

from typing import TYPE_CHECKING, Literal

from embedding_lib.kernels.padding import padded
from embedding_lib.models.entry import OPTIMISER_SETTINGS, Model, Training, driver_bytes
from embedding_lib.settings.sections import Section

if TYPE_CHECKING:
    from embedding_lib.settings.schema import Settings
    from embedding_lib.store.published import Fitted


class LineSettings(Section):
    order: Literal["first", "second", "both"] = "both"


def _fit(training: Training) -> "Fitted":
    from embedding_lib.models.checkpoints import Checkpoint
    from embedding_lib.models.folding import fitted_nodes
    from embedding_lib.models.line.training import train_line

    checkpoint = Checkpoint(training.file, training.settings.train.checkpoint_seconds)
    vectors, trained = train_line(training.graph, training.settings, checkpoint)
    return fitted_nodes(training.graph, vectors, trained)


def _uses(settings: "Settings") -> list[str]:
    negatives = [] if settings.section(LineSettings).order == "first" else ["train.negatives"]
    return ["line", *OPTIMISER_SETTINGS, *negatives]


def _memory(nodes: int, edges: int, settings: "Settings") -> int:
    first_orders_graph = 24 * edges
    return driver_bytes(nodes, edges, 12 * padded(settings.train.dim) + 100) + first_orders_graph


MODEL = Model(_fit, _uses, _memory, revision=1, sections={"line": LineSettings})
