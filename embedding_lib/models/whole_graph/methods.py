"""The values of `graphs.method`. Each imports its code only when it is called."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from embedding_lib.backends.protocol import Backend
from embedding_lib.ingest.labels import NodeLabels
from embedding_lib.kernels.anonymous import patterns_of
from embedding_lib.kernels.compiling import Floats
from embedding_lib.models.whole_graph.collection import Collection
from embedding_lib.settings.schema import Settings
from embedding_lib.store.locations import Location
from embedding_lib.store.manifests import Counts


class GraphTraining(NamedTuple):
    collection: Collection
    labels: Callable[[], NodeLabels]  # of the graphs. It raises if there are none
    settings: Settings  # with `train.threads` set
    backend: Backend
    scratch: Location  # may hold an earlier attempt's files


@dataclass(frozen=True)
class Method:
    fit: Callable[[GraphTraining], tuple[Floats, Counts]]
    uses: tuple[str, ...]  # the settings that take effect. Others are refused
    revision: int = 1
    packages: tuple[str, ...] = ()  # of the extra `neural`
    dimensions: Callable[[Settings], int] = lambda settings: settings.train.dim
    size_setting: str = "train.dim"


def _graph2vec(training: GraphTraining) -> tuple[Floats, Counts]:
    from embedding_lib.models.whole_graph.graph2vec import graph2vec

    return graph2vec(training.collection, training.settings)


def _distributions(training: GraphTraining) -> tuple[Floats, Counts]:
    from embedding_lib.models.whole_graph.anonymous_walks import distributions

    return distributions(training.collection, training.settings, training.backend, training.scratch)


def _learned_walks(training: GraphTraining) -> tuple[Floats, Counts]:
    from embedding_lib.models.whole_graph.learned_walks import learn_vectors

    return learn_vectors(training.collection, training.settings), {}


def _diffpool(training: GraphTraining) -> tuple[Floats, Counts]:
    from embedding_lib.models.whole_graph.diffpool import fit_diffpool

    known = training.labels()
    vectors, _ = fit_diffpool(training.collection, known.rows, np.argmax(known.matrix, axis=1), training.settings)
    return vectors, {}


_LEARNING = ("train.dim", "train.epochs", "train.learning_rate", "train.threads")

METHODS = {
    "graph2vec": Method(_graph2vec, (*_LEARNING, "train.negatives", "train.subsample", "graphs.rounds")),
    "anonymous-walks": Method(
        _distributions,
        ("graphs.steps", "graphs.error", "graphs.exact"),
        dimensions=lambda settings: patterns_of(settings.graphs.steps).total,
        size_setting="graphs.steps",
    ),
    "anonymous-walks-learned": Method(_learned_walks, (*_LEARNING, "train.negatives", "train.window", "graphs.steps")),
    "diffpool": Method(_diffpool, _LEARNING, packages=("torch", "torch_geometric")),
}
