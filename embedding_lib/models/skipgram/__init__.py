"""Skip-gram and CBOW on walks: which of the three engines trains, and what it needs."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from embedding_lib.backends.sizing import block_bytes, count_parts
from embedding_lib.kernels.padding import padded
from embedding_lib.messages.progress import log
from embedding_lib.models.entry import OPTIMISER_SETTINGS, Model, Training, driver_bytes
from embedding_lib.settings.sections import TrainSettings

if TYPE_CHECKING:
    from embedding_lib.backends.protocol import Backend
    from embedding_lib.settings.schema import Settings
    from embedding_lib.store.locations import Location
    from embedding_lib.store.manifests import Stage
    from embedding_lib.store.published import Fitted


def chosen_engine(settings: TrainSettings) -> str:
    """On a cluster, `auto` may still hand a model that is too large for the native engine to Spark's."""
    if settings.engine != "auto":
        return settings.engine
    return "native" if _suits_native(settings) else "gensim"


def word2vec_settings(settings: TrainSettings) -> list[str]:
    negatives = ["train.negatives"] if settings.objective == "negative-sampling" else []
    return ["train.objective", "train.window", "train.subsample", *negatives]


def _suits_native(settings: TrainSettings) -> bool:
    return settings.model == "skipgram" and settings.objective == "negative-sampling"


def _may_spread(settings: TrainSettings) -> bool:
    can = _suits_native(settings) and not settings.subsample and settings.previous is None
    return can and settings.engine in ("auto", "spark")


def _uses(settings: "Settings") -> list[str]:
    names = [key for key in settings.values(["walk"]) if key != "walk.parts" or settings.walk.strategy != "broadcast"]
    names += ["train.engine", *OPTIMISER_SETTINGS, *word2vec_settings(settings.train)]
    engine = chosen_engine(settings.train)
    if engine != "gensim":
        names += ["train.warm_start", "train.smoothing", "train.vectors"]
    if engine == "native":
        names.append("train.previous")
    if engine == "spark":
        names.remove("train.checkpoint_seconds")  # every round is kept
    if _may_spread(settings.train):
        names.append("train.blocks")
    return names


def _check(settings: "Settings") -> None:
    train = settings.train
    if train.engine in ("native", "spark") and not _suits_native(train):
        raise ValueError(
            f"the {train.engine} engine trains skip-gram with negative sampling only; set train.engine=gensim"
        )
    if train.engine == "spark" and train.subsample:
        raise ValueError("the spark engine does not subsample; set train.subsample=0")
    if train.previous is not None and chosen_engine(train) != "native":
        raise ValueError("train.previous needs the native engine: skip-gram with negative sampling")


def _memory(nodes: int, edges: int, settings: "Settings") -> int:
    """The Spark engine's tasks share it out."""
    engine, dim = chosen_engine(settings.train), settings.train.dim
    if engine == "spark":
        return block_bytes(nodes, edges, dim)
    if engine == "gensim":
        return driver_bytes(nodes, edges, 8 * dim + 250)
    earlier_vectors = 4 * dim if settings.train.previous else 0
    return driver_bytes(nodes, edges, 8 * padded(dim) + 48 + earlier_vectors)


def _spread(graph: "Stage", settings: "Settings", backend: "Backend") -> int | None:
    nodes, edges = graph.counts["nodes"], graph.counts["edges"] + graph.counts["dropped"]
    if settings.train.engine != "spark":
        fits = _memory(nodes, edges, settings) <= backend.driver_resources().memory
        if fits or not _may_spread(settings.train) or not backend.is_distributed:
            return None
        log.info("train: on the executors, because the model does not fit the driver's memory")
    size = block_bytes(nodes, edges, settings.train.dim)
    return settings.train.blocks or count_parts(size, backend.executor_resources(), "model")


def _fit(training: Training) -> "Fitted":
    from embedding_lib.walks.lengths import sized_for

    walked = training.graph.counts["nodes"] - training.stages["walk"].counts.get("leaves_left_out", 0)
    training = replace(training, settings=sized_for(walked, training.settings))
    if training.blocks:
        from embedding_lib.models.skipgram.blocks.engine import fit_blocks

        return fit_blocks(training)
    if chosen_engine(training.settings.train) == "gensim":
        from embedding_lib.models.skipgram.gensim_engine import fit_gensim

        return fit_gensim(training)
    from embedding_lib.models.skipgram.native import fit_native

    return fit_native(training)


def _restore(stages: "Mapping[str, Stage]", settings: "Settings", file: "Location") -> "Fitted | None":
    from embedding_lib.models.skipgram.native import restore_native

    return restore_native(stages, settings, file)


def _implied(settings: "Settings") -> dict[str, Any]:
    return {"train.engine": chosen_engine(settings.train), "train.blocks": settings.train.blocks}


MODEL = Model(
    _fit,
    _uses,
    _memory,
    revision=3,
    stages=("walk",),
    memory_advice="Lower train.dim, set train.engine=spark",
    implied=_implied,
    check=_check,
    spread=_spread,
    restore=_restore,
)
