"""Changes to the settings, from a TOML file, a preset or the command line."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, get_args

import tomli

from embedding_lib.messages.errors import SettingsError
from embedding_lib.settings.choice import ignored_settings, used_by_run
from embedding_lib.settings.schema import Settings, flatten
from embedding_lib.settings.sections import ColumnChoice
from embedding_lib.store.locations import Location


def read_changes(config: str | Path | None = None, assignments: Iterable[str] = ()) -> dict[str, Any]:
    """Read changes to the settings, as the command line does.

    Parameters
    ----------
    config : a TOML file, or the name of a preset.
    assignments : texts such as "train.dim=64", which win over `config`.

    Returns
    -------
    The changed values by their dotted names, to pass as `settings`.

    >>> read_changes("cord19", ["train.dim=64"])["train.dim"]
    64
    """
    changes = {}
    for assignment in assignments:
        key, equals, value = assignment.partition("=")
        if not equals:
            raise SettingsError(f'"{assignment}" is not a setting. Write section.key=value, as in train.dim=64.')
        changes[key.strip()] = _typed(key.strip(), value)
    configured = flatten(_read_toml(str(config))) if config else {}
    if config in _presets():  # a preset's walks, say, give way to a model that takes none
        ignored = ignored_settings(Settings().changed(configured | changes), used_by_run)
        configured = {key: value for key, value in configured.items() if key not in ignored}
    return configured | changes


def _typed(key: str, text: str) -> Any:
    """Pydantic turns text into numbers and booleans. It cannot know a position from a name, or an unset value."""
    section, _, name = key.partition(".")
    fields = getattr(getattr(Settings.model_fields.get(section), "annotation", None), "model_fields", {})
    kind = getattr(fields.get(name), "annotation", None)
    if kind == ColumnChoice:
        return int(text) if text.isdecimal() else text
    return None if text.lower() in ("none", "null") and name != "comments" and text not in get_args(kind) else text


def _presets() -> dict[str, Path]:
    return {file.stem: file for file in Path(__file__).parents[1].glob("presets/*.toml")}


def _read_toml(url: str) -> dict[str, Any]:
    presets = _presets()
    try:
        return tomli.loads(Location.at(presets.get(url, url)).read_bytes().decode("utf-8-sig"))
    except OSError as error:
        advice = f" For the preset, give just {Path(url).stem}." if Path(url).stem in presets else ""
        raise SettingsError(
            f"{url}: cannot read this settings file ({error.strerror or 'not found'}).{advice}"
        ) from None
    except ValueError as error:
        raise SettingsError(f"{url} is not valid TOML in UTF-8: {error}.") from None
