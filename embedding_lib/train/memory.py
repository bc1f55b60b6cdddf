"""The memory that training needs, known before any of it is spent."""

from embedding_lib.kernels.lanes import padded
from embedding_lib.runtime.errors import LimitError
from embedding_lib.runtime.jvm import training_room
from embedding_lib.runtime.machine import gigabytes
from embedding_lib.runtime.settings import TrainSettings

_FIXED_BYTES = 400 << 20  # the interpreter, the libraries and the threads' buffers
_BYTES_PER_NODE = {"native": 48, "gensim": 250}
_BYTES_PER_EDGE = 24


def training_memory(nodes: int, edges: int, settings: TrainSettings) -> int:
    """In bytes: two matrices, what is kept for each node, and the graph."""
    engine = settings.chosen_engine
    row = 4 * (padded(settings.dim) if engine == "native" else settings.dim)
    return _FIXED_BYTES + nodes * (2 * row + _BYTES_PER_NODE[engine]) + edges * _BYTES_PER_EDGE


def check_memory(nodes: int, edges: int, settings: TrainSettings) -> None:
    needed, room = training_memory(nodes, edges, settings), training_room().memory
    if needed > room:
        raise LimitError(
            f"Training {nodes:,} nodes in {settings.dim} dimensions needs {gigabytes(needed)} of memory, and there is "
            f"{gigabytes(room)}. Lower train.dim, or give the driver more memory."
        )
