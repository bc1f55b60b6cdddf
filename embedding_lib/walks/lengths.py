"""How long the walks are, where the settings leave that open."""

from embedding_lib.settings.schema import Settings
from embedding_lib.settings.sections import SHORTEST_DEFAULT_WALK

_AFFORDABLE_TOKENS = 10_000_000  # about a second of training
_LONGEST_DEFAULT_WALK = 40
_STEPS_PER_WINDOW = 4


def sized_for(nodes: int, settings: Settings) -> Settings:
    """Few `nodes` to walk from get the longer walks, and with them the wider window, that they can afford."""
    if settings.walk.length is not None:
        return settings
    affordable = _AFFORDABLE_TOKENS // (max(1, nodes) * settings.walk.per_node)
    length = min(max(affordable, SHORTEST_DEFAULT_WALK), _LONGEST_DEFAULT_WALK)
    return settings.changed(
        {"walk.length": length, "train.window": settings.train.window or length // _STEPS_PER_WINDOW}
    )
