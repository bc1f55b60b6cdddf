"""The settings as a whole: which stage each affects, and reading changes to them."""

import os
from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any, Literal, get_args

import tomli
from pydantic import Field, ValidationError, model_validator

from embedding_lib.messages.errors import SettingsError
from embedding_lib.settings.sections import (
    BertSettings,
    CollectionSettings,
    ColumnChoice,
    FeatureSettings,
    GateSettings,
    GraphSettings,
    InputSettings,
    LabelSettings,
    LineSettings,
    NodeSettings,
    SdneSettings,
    Section,
    SparkSettings,
    TextSettings,
    TrainSettings,
    WalkSettings,
)
from embedding_lib.store.locations import Location, refuse_secret

_MODEL_SECTIONS = {"line": ("line",), "sdne": ("sdne",), "graph-bert": ("bert", "features")}


class Settings(Section):
    seed: int = Field(default=0, ge=0, lt=2**32)
    backend: Literal["auto", "embedded", "spark"] = "auto"
    input: InputSettings = InputSettings()
    nodes: NodeSettings = NodeSettings()
    graph: GraphSettings = GraphSettings()
    walk: WalkSettings = WalkSettings()
    train: TrainSettings = TrainSettings()
    line: LineSettings = LineSettings()
    sdne: SdneSettings = SdneSettings()
    bert: BertSettings = BertSettings()
    features: FeatureSettings = FeatureSettings()
    text: TextSettings = TextSettings()
    graphs: CollectionSettings = CollectionSettings()
    gates: GateSettings = GateSettings()
    labels: LabelSettings = LabelSettings()
    spark: SparkSettings = SparkSettings()

    @model_validator(mode="after")
    def _updates_hold_the_graph(self) -> "Settings":
        if self.train.previous is not None and self.walk.strategy == "sharded":
            raise ValueError("train.previous holds the whole graph, so walk.strategy cannot be sharded")
        return self

    @model_validator(mode="after")
    def _features_have_a_use(self) -> "Settings":
        if self.features.file is not None and self.train.model != "graph-bert":
            raise ValueError("only train.model=graph-bert reads features.file")
        return self

    @model_validator(mode="after")
    def _heads_share_the_dimensions(self) -> "Settings":
        if self.train.model == "graph-bert" and self.train.dim % self.bert.heads:
            raise ValueError("train.dim must be a multiple of bert.heads")
        return self

    @property
    def stages(self) -> tuple[str, ...]:
        """Those that the model needs."""
        middle = ("walk",) if self.train.walks else ("context",) if self.train.model == "graph-bert" else ()
        return ("ingest", "graph", *middle, "train")

    def affecting(self, stage: str) -> dict[str, Any]:
        """The settings that a stage's result depends on, besides those of the stages before it."""
        if stage == "walk":
            return {"seed": self.seed, **self.walk.model_dump(exclude={"strategy", "parts"})}
        if stage == "context":
            return self.bert.model_dump(include={"context", "tolerance"})
        if stage == "train":
            unrelated = {"previous", "checkpoint_seconds"}  # the previous run counts by content, not by name
            own = self.model_dump(include={"seed", *_MODEL_SECTIONS.get(self.train.model, ())})
            return {**self.train.model_dump(exclude=unrelated), "engine": self.train.chosen_engine, **own}
        return self.model_dump(include={"input", "nodes"} if stage == "ingest" else {"graph"})

    def differing_from(self, other: "Settings") -> dict[str, Any]:
        """The values that are not the other's, by their dotted names."""
        theirs = flatten(other.model_dump())
        return {key: value for key, value in flatten(self.model_dump()).items() if value != theirs[key]}

    def changed(self, changes: Mapping[str, Any]) -> "Settings":
        """A copy with changes, nested or dotted: {"train": {"dim": 32}} or {"train.dim": 32}."""
        known = flatten(self.model_dump())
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


def flatten(nested: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Settings by their dotted names."""
    flat: dict[str, Any] = {}
    for key, value in nested.items():
        flat |= flatten(value, f"{prefix}{key}.") if isinstance(value, Mapping) else {prefix + key: value}
    return flat


def read_changes(config: str | Path | None = None, assignments: Iterable[str] = ()) -> dict[str, Any]:
    """The changes made by a TOML file or a preset's name, and then by `section.key=value` texts."""
    changes = flatten(_read_toml(str(config))) if config else {}
    for assignment in assignments:
        key, equals, value = assignment.partition("=")
        if not equals:
            raise SettingsError(f'"{assignment}" is not a setting. Write section.key=value, as in train.dim=64.')
        changes[key.strip()] = _typed(key.strip(), value)
    return changes


def _typed(key: str, text: str) -> Any:
    """Pydantic turns text into numbers and booleans. It cannot know a position from a name, or an unset value."""
    section, _, name = key.partition(".")
    fields = getattr(getattr(Settings.model_fields.get(section), "annotation", None), "model_fields", {})
    kind = getattr(fields.get(name), "annotation", None)
    if kind == ColumnChoice:
        return int(text) if text.isdecimal() else text
    return None if text.lower() in ("none", "null") and name != "comments" and text not in get_args(kind) else text


def _read_toml(url: str) -> dict[str, Any]:
    presets = {file.stem: file for file in Path(__file__).parents[1].glob("presets/*.toml")}
    try:
        return tomli.loads(Location.at(presets.get(url, url)).read_bytes().decode("utf-8-sig"))
    except OSError as error:
        advice = f" For the preset, give just {Path(url).stem}." * (Path(url).stem in presets)
        raise SettingsError(
            f"{url}: cannot read this settings file ({error.strerror or 'not found'}).{advice}"
        ) from None
    except ValueError as error:
        raise SettingsError(f"{url} is not valid TOML in UTF-8: {error}.") from None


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
