"""The settings as a whole, with a section for each registered model that has one."""

import os
from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from typing import TYPE_CHECKING, Any, Literal, TypeVar

from pydantic import Field, ValidationError, create_model, model_validator

from embedding_lib.messages.errors import SettingsError
from embedding_lib.models.registry import MODELS
from embedding_lib.settings.sections import (
    CollectionSettings,
    FeatureSettings,
    GateSettings,
    GraphSettings,
    InputSettings,
    LabelSettings,
    NodeSettings,
    Section,
    SparkSettings,
    TextSettings,
    TrainSettings,
    WalkSettings,
)
from embedding_lib.store.locations import refuse_secret

OwnSection = TypeVar("OwnSection", bound=Section)


class Settings(Section):
    """Every setting of a run. It is frozen, and `changed` gives a copy.

    >>> Settings().changed({"train.dim": 32}).train.dim
    32
    """

    seed: int = Field(default=0, ge=0, lt=2**32)
    backend: Literal["auto", "embedded", "spark"] = "auto"
    input: InputSettings = InputSettings()
    nodes: NodeSettings = NodeSettings()
    graph: GraphSettings = GraphSettings()
    walk: WalkSettings = WalkSettings()
    train: TrainSettings = TrainSettings()
    features: FeatureSettings = FeatureSettings()
    text: TextSettings = TextSettings()
    graphs: CollectionSettings = CollectionSettings()
    gates: GateSettings = GateSettings()
    labels: LabelSettings = LabelSettings()
    spark: SparkSettings = SparkSettings()

    @model_validator(mode="after")
    def _suits_the_model(self) -> "Settings":
        if self.train.model not in MODELS:
            raise SettingsError(f"Setting train.model = {self.train.model!r} should be one of {', '.join(MODELS)}.")
        MODELS[self.train.model].check(self)
        return self

    def section(self, kind: type[OwnSection]) -> OwnSection:
        """A model's own settings."""
        return next(section for _, section in self if isinstance(section, kind))

    def values(self, names: Iterable[str] | None = None) -> dict[str, Any]:
        """The values by their dotted names: all of them, or those of these settings and sections."""
        everything = flatten(self.model_dump())
        if names is None:
            return everything
        wanted = set(names)
        return {key: value for key, value in everything.items() if {key, key.partition(".")[0]} & wanted}

    def differing_from(self, other: "Settings") -> dict[str, Any]:
        """The values that are not the other's, by their dotted names."""
        theirs = other.values()
        return {key: value for key, value in self.values().items() if value != theirs[key]}

    def changed(self, changes: Mapping[str, Any]) -> "Settings":
        """A copy with changes, nested or dotted: {"train": {"dim": 32}} or {"train.dim": 32}."""
        known = self.values()
        for key, value in flatten(changes).items():
            if key not in known:
                raise SettingsError(f'Unknown setting "{key}".{_suggestion(key, list(known))}')
            refuse_secret(str(value))
            known[key] = os.fspath(value) if isinstance(value, os.PathLike) else value
        nested: dict[str, Any] = {}
        for key, value in known.items():
            section, _, name = key.rpartition(".")
            (nested.setdefault(section, {}) if section else nested)[name] = value
        try:
            return Settings(**nested)
        except ValidationError as error:
            raise SettingsError(_describe(error)) from None


if not TYPE_CHECKING:  # type checkers reach a model's section through `Settings.section`
    _sections = {name: (kind, kind()) for model in MODELS.values() for name, kind in model.sections.items()}
    Settings = create_model("Settings", __base__=Settings, __module__=__name__, __doc__=Settings.__doc__, **_sections)


def flatten(nested: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Settings by their dotted names."""
    flat: dict[str, Any] = {}
    for key, value in nested.items():
        flat |= flatten(value, f"{prefix}{key}.") if isinstance(value, Mapping) else {prefix + key: value}
    return flat


def _suggestion(key: str, known: list[str]) -> str:
    same_name = [name for name in known if name.rpartition(".")[2] == key.rpartition(".")[2]]
    nearest = same_name or get_close_matches(key.lower(), known, n=1, cutoff=0.4)
    return f' Did you mean "{nearest[0]}"?' if nearest else ""


def _describe(error: ValidationError) -> str:
    problem = error.errors()[0]
    reason = problem["msg"].removeprefix("Value error, ").removeprefix("Input ")
    if isinstance(problem["input"], dict):
        return f"Settings conflict: {reason}."
    return f"Setting {'.'.join(map(str, problem['loc'][:2]))} = {problem['input']!r} {reason}."
