"""Every setting, with its default and range. docs/settings.md explains them."""

import codecs
import os
from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any, Literal, NamedTuple

import tomli
from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator

from embedding_lib.runtime.errors import SettingsError
from embedding_lib.runtime.storage import Location, refuse_secret

Format = Literal["auto", "cord19", "edges", "adjlist", "mtx", "mat", "graphml", "table"]
ColumnChoice = int | str | None  # a name in the header, or a position counted from 1

WORD2VEC_RATE = 0.025
MOST_PARTS = 256  # of a graph or a model

_DELIMITER_NAMES = {"tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";", "space": " "}


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class TextSettings(Section):
    """How a delimited file is written. What is left out is worked out from the file."""

    delimiter: str | None = None
    header: bool | None = None
    comments: str | None = None
    decimal: Literal[".", ","] | None = None
    quotes: bool = True
    encoding: str = "utf-8-sig"

    @field_validator("delimiter")
    @classmethod
    def _one_character(cls, given: str | None) -> str | None:
        delimiter = given and _DELIMITER_NAMES.get(given, given)
        if delimiter is not None and len(delimiter) != 1:
            raise ValueError("must be one character, or tab, comma, semicolon or space")
        return delimiter

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, given: str) -> str:
        try:
            name = codecs.lookup(given).name
        except LookupError:
            raise ValueError("is not an encoding that Python knows") from None
        return "utf-8-sig" if name == "utf-8" else name


class InputSettings(TextSettings):
    format: Format = "auto"
    source: ColumnChoice = None
    target: ColumnChoice = None
    weight: ColumnChoice = None
    cost: ColumnChoice = None
    nodes: str | None = None
    variable: str | None = None
    max_skipped: float = Field(default=0.0, ge=0, le=1)

    @model_validator(mode="after")
    def _weight_or_cost(self) -> "InputSettings":
        if self.weight not in (None, "none") and self.cost is not None:
            raise ValueError("input.weight and input.cost cannot both be set")
        return self


class NodeSettings(TextSettings):
    id: ColumnChoice = None
    title: ColumnChoice = None


class LabelSettings(TextSettings):
    node: ColumnChoice = None
    label: ColumnChoice = None


class Holdout(NamedTuple):
    """The share of edges to set aside for link prediction, and the seed that picks them."""

    share: float
    seed: int


class GraphSettings(Section):
    directed: bool = False
    max_references: int | None = Field(default=None, ge=1, lt=2**31)
    rank_by: Literal["degree", "pagerank"] = "degree"
    min_core: int | None = Field(default=None, ge=1, lt=2**31)
    min_component: int | None = Field(default=None, ge=1, lt=2**31)

    @model_validator(mode="after")
    def _ranking_needs_a_limit(self) -> "GraphSettings":
        if self.rank_by != "degree" and self.max_references is None:
            raise ValueError("graph.rank_by has no effect without graph.max_references")
        return self

    @property
    def needs_graphframes(self) -> bool:
        return self.rank_by == "pagerank" or self.min_core is not None or self.min_component is not None


class WalkSettings(Section):
    per_node: int = Field(default=10, ge=1, le=100_000)
    length: int = Field(default=20, ge=2, le=10_000)  # gensim cuts longer sentences short
    p: float = Field(default=1.0, ge=1e-6, le=1e6)
    q: float = Field(default=1.0, ge=1e-6, le=1e6)
    strategy: Literal["auto", "broadcast", "sharded"] = "auto"
    parts: int | None = Field(default=None, ge=1, le=MOST_PARTS)


class TrainSettings(Section):
    model: Literal["skipgram", "cbow"] = "skipgram"
    engine: Literal["auto", "native", "gensim", "spark"] = "auto"
    blocks: int | None = Field(default=None, ge=1, le=MOST_PARTS)
    objective: Literal["negative-sampling", "hierarchical-softmax"] = "negative-sampling"
    dim: int = Field(default=128, ge=2, le=2048)
    window: int = Field(default=5, ge=1, le=1000)
    negatives: int = Field(default=5, ge=1, le=100)
    epochs: int = Field(default=1, ge=1, le=10_000)
    learning_rate: float | None = Field(default=None, gt=0)
    subsample: float = Field(default=0.0, ge=0, lt=1)
    warm_start: int = Field(default=16, ge=0, le=1000)
    smoothing: int = Field(default=2, ge=0, le=1000)
    threads: int | None = Field(default=None, ge=1, le=1024)
    previous: str | None = None
    checkpoint_seconds: float = Field(default=300, ge=0)

    @property
    def _suits_native(self) -> bool:
        return self.model == "skipgram" and self.objective == "negative-sampling"

    @property
    def suits_spark(self) -> bool:
        return self._suits_native and not self.subsample and self.previous is None

    @property
    def chosen_engine(self) -> str:
        """On a cluster, `auto` hands a model that is too large for the native engine to Spark's."""
        if self.engine != "auto":
            return self.engine
        return "native" if self._suits_native else "gensim"

    @model_validator(mode="after")
    def _engine_can_do_it(self) -> "TrainSettings":
        if self.engine in ("native", "spark") and not self._suits_native:
            raise ValueError(
                f"the {self.engine} engine trains skip-gram with negative sampling only; set train.engine=gensim"
            )
        if self.engine == "spark" and self.subsample:
            raise ValueError("the spark engine does not subsample; set train.subsample=0")
        if self.previous is not None and self.chosen_engine != "native":
            raise ValueError("train.previous needs the native engine: skip-gram with negative sampling")
        return self


class GateSettings(Section):
    min_node_share: float = Field(default=0.5, ge=0, le=1)
    min_mrr: float | None = Field(default=None, ge=0, le=1)


class SparkSettings(Section):
    master: str | None = None
    memory: str | None = Field(default=None, pattern=r"^\d+[mMgG]$")
    graphframes_jar: str | None = None


class Settings(Section):
    seed: int = Field(default=0, ge=0, lt=2**32)
    input: InputSettings = InputSettings()
    nodes: NodeSettings = NodeSettings()
    graph: GraphSettings = GraphSettings()
    walk: WalkSettings = WalkSettings()
    train: TrainSettings = TrainSettings()
    gates: GateSettings = GateSettings()
    labels: LabelSettings = LabelSettings()
    spark: SparkSettings = SparkSettings()

    @model_validator(mode="after")
    def _updates_hold_the_graph(self) -> "Settings":
        if self.train.previous is not None and self.walk.strategy == "sharded":
            raise ValueError("train.previous holds the whole graph, so walk.strategy cannot be sharded")
        return self

    def affecting(self, stage: str) -> dict[str, Any]:
        """The settings that a stage's result depends on, besides those of the stages before it."""
        if stage == "walk":
            return {"seed": self.seed, **self.walk.model_dump(exclude={"strategy", "parts"})}
        if stage == "train":
            unrelated = {"previous", "checkpoint_seconds"}  # the previous run counts by content, not by name
            return {**self.train.model_dump(exclude=unrelated), "engine": self.train.chosen_engine}
        return self.model_dump(include={"input", "nodes"} if stage == "ingest" else {"graph"})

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
    """The changes made by a TOML file and then by `section.key=value` texts."""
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
    tables = {
        "input": InputSettings.model_fields,
        "nodes": NodeSettings.model_fields,
        "labels": LabelSettings.model_fields,
    }
    field = tables.get(section, {}).get(name)
    if field and field.annotation == ColumnChoice:
        return int(text) if text.isdecimal() else text
    return None if text.lower() in ("none", "null") and name != "comments" else text


def _read_toml(url: str) -> dict[str, Any]:
    try:
        return tomli.loads(Location.at(url).read_bytes().decode("utf-8-sig"))
    except OSError as error:
        raise SettingsError(f"{url}: cannot read this settings file ({error.strerror or 'not found'}).") from None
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
