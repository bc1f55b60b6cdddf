"""Reading the settings that any version has stored. Whatever they hold, the OUTPUT opens."""

from collections.abc import Mapping
from typing import Any

from embedding_lib.messages.errors import UserError
from embedding_lib.messages.progress import log
from embedding_lib.settings.schema import Settings, flatten

# Each removed setting, and the value that it is now fixed at.
REMOVED: dict[str, Any] = {
    "bert.raw": True,
    "bert.role": True,
    "bert.rank": True,
    "bert.hop": True,
    "bert.tolerance": None,
    "bert.pretraining": "both",
    "text.matrix": "csr",
    "nodes.decimal": None,
    "labels.decimal": None,
    "text.decimal": None,
    "graphs.confidence": 0.01,
}


def stored_settings(stored: Mapping[str, Any]) -> Settings:
    """A value that this version cannot use is left at its default, with a warning."""
    values = {key: value for key, value in flatten(stored).items() if key not in REMOVED}
    try:
        return Settings().changed(values)
    except UserError:
        return _usable_part(values)


def removed_settings(stored: Mapping[str, Any]) -> dict[str, Any]:
    """Those that a stored run had changed."""
    return {key: value for key, value in flatten(stored).items() if key in REMOVED and value != REMOVED[key]}


def _usable_part(values: dict[str, Any]) -> Settings:
    settings = Settings()
    for _ in range(2):  # a value may be valid only once a later one is set
        refused = {}
        for key, value in values.items():
            try:
                settings = settings.changed({key: value})
            except UserError:
                refused[key] = value
        values = refused
    if values:
        log.warning("stored settings that this version cannot use are passed over: %s", ", ".join(values))
    return settings
