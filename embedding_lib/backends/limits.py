"""The limit that both backends put on a graph."""

from embedding_lib.messages.errors import LimitError
from embedding_lib.store.tables import MOST_NODES


def check_node_count(nodes: int) -> None:
    if nodes > MOST_NODES:
        raise LimitError(f"The graph has {nodes:,} nodes; the limit is {MOST_NODES:,}.")
