"""The settings that belong to no one model, with their defaults and ranges. docs/settings.md explains them."""

import codecs
import re
from typing import Annotated, Literal, NamedTuple

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, field_validator, model_validator

from embedding_lib.store.locations import Location

AbsoluteUrl = Annotated[str, AfterValidator(lambda url: Location.at(url).url)]  # stored, and then read from any folder
ColumnChoice = int | str | None  # a name in the header, or a position counted from 1

WORD2VEC_RATE = 0.025
SHORTEST_DEFAULT_WALK, NARROWEST_DEFAULT_WINDOW = 20, 5
MOST_PARTS = 256  # of a graph or a model

_DELIMITER_NAMES = {"tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";", "space": " "}


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class TableSettings(Section):
    """How a delimited file is written. What is left out is worked out from the file."""

    delimiter: str | None = None
    header: bool | None = None
    comments: str | None = None
    skip: int = Field(default=0, ge=0, le=1_000_000)
    quotes: bool = True
    encoding: str = "utf-8-sig"

    @field_validator("delimiter")
    @classmethod
    def _named_delimiter(cls, given: str | None) -> str | None:
        delimiter = given and _DELIMITER_NAMES.get(given, given)
        if delimiter is not None and (not delimiter or re.search('["\r\n]', delimiter)):
            raise ValueError("must be characters other than a quote or a line break, or tab, comma, semicolon or space")
        return delimiter

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, given: str) -> str:
        try:
            name = codecs.lookup(given).name
        except LookupError:
            raise ValueError("is not an encoding that Python knows") from None
        return "utf-8-sig" if name == "utf-8" else name


class InputSettings(TableSettings):
    format: str = "auto"
    source: ColumnChoice = None
    target: ColumnChoice = None
    weight: ColumnChoice = None
    cost: ColumnChoice = None
    decimal: Literal[".", ","] | None = None
    ids: Literal["text", "numbers"] | None = None
    nodes: str | None = None
    variable: str | None = None
    max_skipped: float = Field(default=0.0, ge=0, le=1)

    @model_validator(mode="after")
    def _weight_or_cost(self) -> "InputSettings":
        if self.weight not in (None, "none") and self.cost is not None:
            raise ValueError("input.weight and input.cost cannot both be set")
        return self


class NodeSettings(TableSettings):
    id: ColumnChoice = None
    title: ColumnChoice = None


class LabelSettings(TableSettings):
    node: ColumnChoice = None
    label: ColumnChoice = None


class FeatureSettings(TableSettings):
    file: AbsoluteUrl | None = None
    node: ColumnChoice = None
    feature: ColumnChoice = None
    value: ColumnChoice = None
    decimal: Literal[".", ","] | None = None


class TextSettings(TableSettings):
    id: ColumnChoice = None
    columns: str | None = None  # names or positions, with commas between them
    ngrams: int = Field(default=2, ge=1, le=10)
    min_count: int = Field(default=2, ge=1)
    max_ngrams: int | None = Field(default=None, ge=1)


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
    length: int | None = Field(default=None, ge=2, le=10_000)  # gensim cuts longer sentences short
    p: float = Field(default=1.0, ge=1e-6, le=1e6)
    q: float = Field(default=1.0, ge=1e-6, le=1e6)
    leaves: Literal["auto", "fold", "walk"] = "auto"
    strategy: Literal["auto", "broadcast", "sharded"] = "auto"
    parts: int | None = Field(default=None, ge=1, le=MOST_PARTS)

    @property
    def chosen_length(self) -> int:
        return self.length or SHORTEST_DEFAULT_WALK


class TrainSettings(Section):
    model: str = "skipgram"
    engine: Literal["auto", "native", "gensim", "spark"] = "auto"
    blocks: int | None = Field(default=None, ge=1, le=MOST_PARTS)
    objective: Literal["negative-sampling", "hierarchical-softmax"] = "negative-sampling"
    dim: int = Field(default=128, ge=2, le=2048)
    window: int | None = Field(default=None, ge=1, le=1000)
    negatives: int = Field(default=5, ge=1, le=100)
    epochs: int | None = Field(default=None, ge=1, le=10_000)
    batch: int = Field(default=256, ge=2, le=65_536)
    learning_rate: float | None = Field(default=None, gt=0)
    subsample: float = Field(default=0.0, ge=0, lt=1)
    warm_start: int | None = Field(default=None, ge=0, le=1000)
    smoothing: int | None = Field(default=None, ge=0, le=1000)
    vectors: Literal["both", "input"] = "both"
    threads: int | None = Field(default=None, ge=1, le=1024)
    previous: AbsoluteUrl | None = None
    checkpoint_seconds: float = Field(default=300, ge=0)

    @property
    def chosen_window(self) -> int:
        return self.window or NARROWEST_DEFAULT_WINDOW

    @property
    def passes(self) -> int:
        """Over the walks. Other models have their own default for `epochs`."""
        return self.epochs or 1


class CollectionSettings(Section):
    method: Literal["anonymous-walks", "anonymous-walks-learned", "graph2vec", "diffpool"] = "graph2vec"
    id: ColumnChoice = None
    node_labels: str | None = None
    steps: int = Field(default=7, ge=2, le=10)
    error: float = Field(default=0.1, ge=0.001, le=2)
    exact: bool | None = None
    rounds: int = Field(default=2, ge=0, le=20)


class GateSettings(Section):
    min_node_share: float = Field(default=0.5, ge=0, le=1)
    min_cosine: float = Field(default=0.5, ge=0, le=1)
    min_mrr: float | None = Field(default=None, ge=0, le=1)


class SparkSettings(Section):
    master: str | None = None
    memory: str | None = Field(default=None, pattern=r"^\d+[mMgG]$")
    graphframes_jar: str | None = None
