"""How many parts a graph and a model are cut into. docs/sizing.md explains the formulas."""

from embedding_lib.backends.machine import Resources, gigabytes
from embedding_lib.kernels.padding import padded
from embedding_lib.messages.errors import LimitError
from embedding_lib.settings.sections import MOST_PARTS

WORKER_BYTES = 300 << 20  # a Python worker's interpreter, libraries and buffers

_FEWEST_PARTS = 4
_LEAST_TASK_BYTES = 128 << 20  # smaller parts would save little of a worker's memory


def csr_bytes(nodes: int, edges: int) -> int:
    """At most: undirected, with weights."""
    return 12 * nodes + 24 * edges


def indexing_bytes(nodes: int, edges: int) -> int:
    """To build that CSR."""
    return 16 * nodes + 64 * edges


def block_bytes(nodes: int, edges: int, dim: int) -> int:
    """What the Spark engine's tasks hold between them: three matrices at most, and the graph."""
    return max(nodes * (12 * padded(dim) + 40) + csr_bytes(nodes, edges), indexing_bytes(nodes, edges))


def task_memory(executor: Resources) -> int:
    """What each of an executor's Python workers has for data."""
    return max(executor.memory // executor.cores - WORKER_BYTES, _LEAST_TASK_BYTES)


def count_parts(size: int, executor: Resources, what: str) -> int:
    """A power of two, so that it stays the same when the graph or the executors' memory changes a little."""
    room, parts = task_memory(executor), _FEWEST_PARTS
    while parts * room < size:
        parts *= 2
    if parts > MOST_PARTS:
        raise LimitError(
            f"The {what} takes {gigabytes(size)}, which is too much for {MOST_PARTS} parts of {gigabytes(room)}. "
            "Give each executor's Python more memory, or fewer cores."
        )
    return parts
