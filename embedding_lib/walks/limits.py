"""Refusing walks that could not be stored, before any are taken."""

from embedding_lib.backends.machine import gigabytes
from embedding_lib.messages.errors import LimitError
from embedding_lib.store.disk import free_bytes
from embedding_lib.store.locations import Location

BYTES_PER_TOKEN = 4
MOST_BYTES = 1 << 40  # 100M nodes with the default walks take 75 GB


def check_room(folder: Location, tokens: int) -> None:
    """`tokens` are the nodes in all walks. What an earlier attempt has left in `folder` counts as room."""
    needed, free = tokens * BYTES_PER_TOKEN, free_bytes(folder)
    advice = "Lower walk.per_node or walk.length."
    if needed > MOST_BYTES:
        raise LimitError(f"The walks would take {gigabytes(needed)}; the limit is {gigabytes(MOST_BYTES)}. {advice}")
    if free is not None and needed > free + sum(file.size for file in folder.files()):
        raise LimitError(f"The walks would take {gigabytes(needed)}, and the disk has {gigabytes(free)} free. {advice}")
