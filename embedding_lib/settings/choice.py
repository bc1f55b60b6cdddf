"""Applying a caller's changes, so that each one either takes effect or is refused."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from embedding_lib.messages.errors import SettingsError
from embedding_lib.models.registry import MODELS
from embedding_lib.settings.schema import Settings, flatten

Changes = Settings | Mapping[str, Any] | None
Usage = Callable[[Settings], Iterable[str]]  # the settings and sections that a command reads, given their values

# `labels` is stored for the commands that later read a file of labels.
FREE_AFTERWARDS = ("backend", "spark", "labels")
_ALWAYS_USED = ("seed", *FREE_AFTERWARDS)


def changed(base: Settings, changes: Changes) -> Settings:
    return changes if isinstance(changes, Settings) else base.changed(changes or {})


def used_by_run(settings: Settings) -> list[str]:
    gates = ["gates.min_node_share", "gates.min_mrr"]
    if settings.train.previous is not None:
        gates.append("gates.min_cosine")
    return ["input", "nodes", "graph", "train.model", *gates, *MODELS[settings.train.model].uses(settings)]


def ignored_settings(settings: Settings, usage: Usage) -> list[str]:
    """Those that are not at their defaults, and would have no effect."""
    used = settings.values([*_ALWAYS_USED, *usage(settings)])
    return [key for key in settings.differing_from(Settings()) if key not in used]


def choose_settings(base: Settings, changes: Changes, usage: Usage, describe: Callable[[Settings], str]) -> Settings:
    """Refuse a change that would be ignored. Settings of `base` that no longer apply go back to their defaults."""
    settings = changed(base, changes)
    given = settings.values() if isinstance(changes, Settings) else flatten(changes or {})
    ignored = ignored_settings(settings, usage)
    if settings.backend == "embedded":
        ignored += [key for key in settings.differing_from(Settings()) if key.startswith("spark.")]
    for key in ignored:
        if key in given:
            cause = "backend=embedded" if key.startswith("spark.") else describe(settings)
            raise SettingsError(f"{key} does not apply to {cause}. Leave it out.")
    if "train.previous" in ignored:
        raise SettingsError(
            f"This OUTPUT continues an earlier run, which {describe(settings)} cannot do. "
            "To train afresh, pass --set train.previous=none."
        )
    return settings.changed(Settings().values(ignored))


def reading_settings(stored: Settings, changes: Changes) -> Settings:
    """A run's settings, for a command that measures that run and so may change nothing it depends on."""
    settings = changed(stored, changes)
    free = settings.values(FREE_AFTERWARDS)
    if any(key not in free for key in settings.differing_from(stored)):
        raise SettingsError(
            "Only backend, spark.* and labels.* settings can be changed here. Change the run with `walkvec run`."
        )
    return settings
