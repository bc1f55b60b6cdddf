"""The parts of the dense numbering that both backends share."""

from collections.abc import Sequence

from embedding_lib.messages.errors import LimitError
from embedding_lib.store.tables import MOST_NODES


def merging_query(columns: Sequence[str], keys: Sequence[str]) -> str:
    """A row for each node of {mentions}, with the lowest value of each of `columns` that is not among the `keys`."""
    values = [f"min({column}) AS {column}" for column in columns if column not in keys]
    if "title" not in columns:  # added only now, because Spark must sort to take the lowest of strings
        values.insert(0, "CAST(NULL AS STRING) AS title")
    return f"SELECT {', '.join([*keys, *values])} FROM {{mentions}} GROUP BY {', '.join(keys)}"


def check_node_count(nodes: int) -> None:
    if nodes > MOST_NODES:
        raise LimitError(f"The graph has {nodes:,} nodes; the limit is {MOST_NODES:,}.")
