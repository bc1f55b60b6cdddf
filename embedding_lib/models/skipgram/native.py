"""The native engine: a warm start, skip-gram on threads, and smoothing, all in the driver's memory."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from embedding_lib.backends.machine import available_cores
from embedding_lib.graph.stored import load_csr, node_keys
from embedding_lib.kernels.compiling import Bools, Floats
from embedding_lib.kernels.csr import Csr
from embedding_lib.kernels.lanes import new_matrix
from embedding_lib.models.checkpoints import Checkpoint, State, array_names, read_array, read_into, write_arrays
from embedding_lib.models.entry import Training
from embedding_lib.models.folding import fitted_nodes
from embedding_lib.models.skipgram.averaging import Noise, add_cold_noise, noise_name, smooth, warm_start
from embedding_lib.models.skipgram.descent import descend
from embedding_lib.models.skipgram.matrix import MemoryMatrix
from embedding_lib.models.updates import Earlier, choose_pull, load_earlier, rotate
from embedding_lib.settings.schema import Settings
from embedding_lib.store.locations import Location
from embedding_lib.store.manifests import Stage
from embedding_lib.store.published import Fitted, check_finite
from embedding_lib.walks.corpus import Corpus

_ROTATION_FILE = "rotation.npz"  # from the model's space to the earlier run's


@dataclass(frozen=True)
class Weights:
    """The model. Its matrices are padded with zero columns."""

    inputs: Floats
    outputs: Floats
    paired: Bools  # whether a node has been in a training pair
    dim: int

    @classmethod
    def zeros(cls, nodes: int, dim: int) -> "Weights":
        return cls(new_matrix(nodes, dim), new_matrix(nodes, dim), np.zeros(nodes, np.bool_), dim)

    @property
    def state(self) -> State:
        return {"inputs": self.inputs[:, : self.dim], "outputs": self.outputs[:, : self.dim], "paired": self.paired}


def fit_native(training: Training) -> Fitted:
    settings, previous, dim = training.settings, training.previous, training.settings.train.dim
    start = noise_name(settings.train, settings.seed)
    pull = choose_pull(previous, start) if previous else 0.0
    earlier = load_earlier(previous, training.graph) if previous else None
    if earlier and not pull:
        earlier = earlier.sample()

    vectors, trained = _train(training, earlier, pull)
    if earlier:
        earlier = earlier.sample()
        rotation = earlier.rotation_from(vectors[:, :dim])
        write_arrays(training.file.parent / _ROTATION_FILE, {"rotation": rotation})
        rotate(vectors[:, :dim], rotation)
    fitted = fitted_nodes(training.graph, vectors, trained, dim)
    drift = earlier.counts | earlier.drift(vectors[:, :dim]) if earlier else {}
    return replace(fitted, counts=fitted.counts | drift, notes={"start": start, "pull": pull})


def restore_native(stages: Mapping[str, Stage], settings: Settings, file: Location) -> Fitted | None:
    """The vectors that `fit_native` gave when it wrote this file. None for another engine's."""
    if "paired" not in array_names(file):
        return None
    graph, dim = stages["graph"], settings.train.dim
    weights = Weights.zeros(graph.counts["nodes"], dim)
    read_into(file, weights.state)
    vectors = _finish(weights, load_csr(graph, directed=False), settings)
    if (file.parent / _ROTATION_FILE).exists():
        rotate(vectors[:, :dim], read_array(file.parent / _ROTATION_FILE, "rotation"))
    return fitted_nodes(graph, vectors, weights.paired, dim)


def _train(training: Training, earlier: Earlier | None, pull: float) -> tuple[Floats, Bools]:
    """The vectors, and which of them are trained."""
    settings, graph = training.settings, load_csr(training.graph, directed=False)
    corpus = Corpus(training.stages["walk"].location, training.graph.counts["nodes"], settings.train.threads)
    weights = Weights.zeros(corpus.nodes, settings.train.dim)

    def begin() -> None:
        keys = node_keys(training.graph, range(corpus.nodes))
        noise = Noise(lambda nodes: keys[nodes.start : nodes.stop], settings.seed, earlier, pull)
        _start(weights, graph, noise, settings)

    checkpoint = Checkpoint(training.file, settings.train.checkpoint_seconds)
    descend(corpus, weights.inputs, weights.outputs, weights.state, settings, checkpoint, begin)
    return _finish(weights, graph, settings), weights.paired


def _start(weights: Weights, graph: Csr, noise: Noise, settings: Settings) -> None:
    with MemoryMatrix(graph, weights.inputs, weights.outputs, _threads(settings)) as matrix:
        columns = warm_start(matrix, noise, settings.train)
        matrix.spare[:] = matrix.vectors
    add_cold_noise(noise, range(len(weights.inputs)), weights.inputs, range(columns, weights.dim))


def _finish(weights: Weights, graph: Csr, settings: Settings) -> Floats:
    """Uses up the weights: the result is one of their matrices."""
    vectors = weights.inputs
    vectors += weights.outputs
    check_finite(vectors)
    vectors[~weights.paired] = 0
    with MemoryMatrix(graph, vectors, weights.outputs, _threads(settings)) as matrix:
        smooth(matrix, settings.train.smoothing)
    return matrix.vectors


def _threads(settings: Settings) -> int:
    return settings.train.threads or available_cores()
