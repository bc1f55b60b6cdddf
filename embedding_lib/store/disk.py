"""Whether a result will fit where OUTPUT is."""

import shutil
from pathlib import Path

from embedding_lib.store.locations import Location


def free_bytes(folder: Location) -> int | None:
    """None for a remote store. The folder need not exist yet."""
    if not folder.is_local:
        return None
    path = Path(folder.path)
    return shutil.disk_usage(next(parent for parent in (path, *path.parents) if parent.exists())).free
