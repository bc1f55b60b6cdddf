"""Every setting, with its default and range. docs/settings.md explains them."""

import codecs
from typing import Annotated, Literal, NamedTuple

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, field_validator, model_validator

from embedding_lib.store.locations import Location

Format = Literal["auto", "cord19", "edges", "adjlist", "mtx", "mat", "graphml", "table"]
AbsoluteUrl = Annotated[str, AfterValidator(lambda url: Location.at(url).url)]  # stored, and then read from any folder
ColumnChoice = int | str | None  # a name in the header, or a position counted from 1

WORD2VEC_RATE = 0.025
MOST_PARTS = 256  # of a graph or a model

_DELIMITER_NAMES = {"tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";", "space": " "}


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class TableSettings(Section):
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


class InputSettings(TableSettings):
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


class TextSettings(TableSettings):
    id: ColumnChoice = None
    columns: str | None = None  # names or positions, with commas between them
    ngrams: int = Field(default=2, ge=1, le=10)
    min_count: int = Field(default=2, ge=1)
    max_ngrams: int | None = Field(default=None, ge=1)
    matrix: Literal["csr", "csc", "coo"] = "csr"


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
    model: Literal["skipgram", "cbow", "line", "sdne", "graph-bert"] = "skipgram"
    engine: Literal["auto", "native", "gensim", "spark"] = "auto"
    blocks: int | None = Field(default=None, ge=1, le=MOST_PARTS)
    objective: Literal["negative-sampling", "hierarchical-softmax"] = "negative-sampling"
    dim: int = Field(default=128, ge=2, le=2048)
    window: int = Field(default=5, ge=1, le=1000)
    negatives: int = Field(default=5, ge=1, le=100)
    epochs: int | None = Field(default=None, ge=1, le=10_000)
    batch: int = Field(default=256, ge=2, le=65_536)
    learning_rate: float | None = Field(default=None, gt=0)
    subsample: float = Field(default=0.0, ge=0, lt=1)
    warm_start: int = Field(default=16, ge=0, le=1000)
    smoothing: int = Field(default=2, ge=0, le=1000)
    threads: int | None = Field(default=None, ge=1, le=1024)
    previous: AbsoluteUrl | None = None
    checkpoint_seconds: float = Field(default=300, ge=0)

    @property
    def walks(self) -> bool:
        return self.model in ("skipgram", "cbow")

    @property
    def passes(self) -> int:
        """Over the walks. Other models have their own default for `epochs`."""
        return self.epochs or 1

    @property
    def _suits_native(self) -> bool:
        return self.model == "skipgram" and self.objective == "negative-sampling"

    @property
    def suits_spark(self) -> bool:
        return self._suits_native and not self.subsample and self.previous is None

    @property
    def chosen_engine(self) -> str:
        """On a cluster, `auto` hands a model that is too large for the native engine to Spark's."""
        if not self.walks:
            return self.model
        if self.engine != "auto":
            return self.engine
        return "native" if self._suits_native else "gensim"

    @model_validator(mode="after")
    def _engine_can_do_it(self) -> "TrainSettings":
        if not self.walks and self.engine not in ("auto", "native"):
            raise ValueError(f"the {self.engine} engine does not train {self.model}; leave train.engine as auto")
        if not self.walks and self.objective != "negative-sampling":
            raise ValueError(f"train.objective does not apply to {self.model}")
        if self.walks and self.engine in ("native", "spark") and not self._suits_native:
            raise ValueError(
                f"the {self.engine} engine trains skip-gram with negative sampling only; set train.engine=gensim"
            )
        if self.engine == "spark" and self.subsample:
            raise ValueError("the spark engine does not subsample; set train.subsample=0")
        if self.previous is not None and self.chosen_engine != "native":
            raise ValueError("train.previous needs the native engine: skip-gram with negative sampling")
        return self


class LineSettings(Section):
    order: Literal["first", "second", "both"] = "both"


class SdneSettings(Section):
    hidden: int = Field(default=256, ge=1, le=8192)
    alpha: float = Field(default=16.0, ge=0)
    beta: float = Field(default=10.0, ge=1)


class BertSettings(Section):
    context: int = Field(default=7, ge=1, le=1000)
    tolerance: float | None = Field(default=None, ge=1e-12, le=1)
    layers: int = Field(default=2, ge=1, le=200)
    heads: int = Field(default=2, ge=1, le=64)
    dropout: float = Field(default=0.5, ge=0, lt=1)
    weight_decay: float = Field(default=5e-4, ge=0)
    residual: Literal["none", "raw", "graph-raw"] = "graph-raw"
    pretraining: Literal["reconstruction", "structure", "both"] = "both"
    raw: bool = True
    role: bool = True
    rank: bool = True
    hop: bool = True

    @model_validator(mode="after")
    def _some_input(self) -> "BertSettings":
        if not (self.raw or self.role or self.rank or self.hop):
            raise ValueError("one of bert.raw, bert.role, bert.rank and bert.hop must stay on")
        return self


class CollectionSettings(Section):
    method: Literal["anonymous-walks", "anonymous-walks-learned", "graph2vec", "diffpool"] = "graph2vec"
    id: ColumnChoice = None
    node_labels: str | None = None
    steps: int = Field(default=7, ge=2, le=10)
    error: float = Field(default=0.1, ge=0.001, le=2)
    confidence: float = Field(default=0.01, gt=0, lt=1)
    exact: bool | None = None
    rounds: int = Field(default=2, ge=0, le=20)


class GateSettings(Section):
    min_node_share: float = Field(default=0.5, ge=0, le=1)
    min_mrr: float | None = Field(default=None, ge=0, le=1)


class SparkSettings(Section):
    master: str | None = None
    memory: str | None = Field(default=None, pattern=r"^\d+[mMgG]$")
    graphframes_jar: str | None = None
