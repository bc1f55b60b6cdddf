"""What the pipeline knows of a model, and what the two hand each other.

Every command loads every entry, for its settings. So an entry imports its training code only when it is called.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from embedding_lib.messages.errors import SetupError

if TYPE_CHECKING:
    from embedding_lib.backends.protocol import Backend
    from embedding_lib.settings.schema import Settings
    from embedding_lib.settings.sections import Section
    from embedding_lib.store.locations import Location
    from embedding_lib.store.manifests import Stage
    from embedding_lib.store.published import Fitted, Published

OPTIMISER_SETTINGS = ("train.dim", "train.epochs", "train.learning_rate", "train.threads", "train.checkpoint_seconds")
INTERPRETER_BYTES = 400 << 20  # with the libraries and the threads' buffers
TORCH_BYTES = 400 << 20
INDEXING_BYTES_PER_EDGE = 64  # at the peak of building a weighted, undirected CSR


@dataclass(frozen=True)
class Training:
    """What a model is fitted on."""

    stages: Mapping[str, Stage]
    settings: Settings  # with `train.threads` set
    backend: Backend
    file: Location  # model.npz. Whatever else the model keeps goes beside it
    prepared: Any = None  # what the model's `prepare` returned
    blocks: int | None = None  # what its `spread` returned
    previous: Published | None = None  # the run whose space it is to stay in

    @property
    def graph(self) -> Stage:
        return self.stages["graph"]


@dataclass(frozen=True)
class Model:
    fit: Callable[[Training], Fitted]
    uses: Callable[[Settings], Iterable[str]]  # the settings and sections that take effect. Others are refused
    memory: Callable[[int, int, Settings], int]  # bytes to train, for these numbers of nodes and edges
    revision: int  # raise it whenever the same settings would give other vectors
    stages: tuple[str, ...] = ()  # those that it needs between graph and train
    sections: Mapping[str, type[Section]] = field(default_factory=dict)  # its own settings
    packages: tuple[str, ...] = ()  # of the extra `neural`
    memory_advice: str = "Lower train.dim"
    implied: Callable[[Settings], dict[str, Any]] = lambda _: {}  # what `auto` settings stand for, for fingerprints
    check: Callable[[Settings], None] = lambda _: None  # raises ValueError for settings that conflict
    # Reads what it needs besides the stages. It runs once the graph is built, so that a bad file is found early.
    prepare: Callable[[Stage, Settings], Any] = lambda *_: None
    # The number of blocks, if it is to train on the executors.
    spread: Callable[[Stage, Settings, Backend], int | None] = lambda *_: None
    # The vectors again, from a finished model.npz and the stages. None if the file does not hold them.
    restore: Callable[[Mapping[str, Stage], Settings, Location], Fitted | None] = lambda *_: None


def driver_bytes(nodes: int, edges: int, bytes_per_node: int) -> int:
    return INTERPRETER_BYTES + nodes * bytes_per_node + edges * INDEXING_BYTES_PER_EDGE


def check_installed(name: str, packages: Iterable[str]) -> None:
    """Before any work, and without importing them."""
    if not all(map(find_spec, packages)):
        raise SetupError(f"{name} needs PyTorch. Install walkvec with the extra `neural`.")
