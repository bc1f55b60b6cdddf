"""The native engine: a warm start, skip-gram on threads, and smoothing, all in the driver's memory.

When leaves are left out, the model has a row only for each node that still has an edge.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from embedding_lib.backends.machine import available_cores
from embedding_lib.graph.leaves import load_leaves
from embedding_lib.graph.stored import load_csr, node_keys
from embedding_lib.kernels.compiling import Bools, Floats, Ints
from embedding_lib.kernels.csr import Csr
from embedding_lib.models.checkpoints import Checkpoint, array_names, read_array, read_into, write_arrays
from embedding_lib.models.entry import Training
from embedding_lib.models.folding import fitted_nodes
from embedding_lib.models.skipgram.descent import Weights, descend
from embedding_lib.models.skipgram.direction import shows_direction, with_direction
from embedding_lib.models.skipgram.matrix import MemoryMatrix
from embedding_lib.models.skipgram.smoothing import smooth
from embedding_lib.models.skipgram.warm_start import Noise, add_cold_noise, noise_name, warm_start
from embedding_lib.models.updates import Earlier, choose_pull, load_earlier, rotate
from embedding_lib.settings.schema import Settings
from embedding_lib.store.locations import Location
from embedding_lib.store.manifests import Stage
from embedding_lib.store.published import Fitted, check_finite
from embedding_lib.walks.corpus import Corpus

_ROTATION_FILE = "rotation.npz"  # from the model's space to the earlier run's


@dataclass(frozen=True)
class _Trained:
    """The part of a graph that is trained. Row i of the model and of `csr` is node nodes[i]."""

    stage: Stage
    csr: Csr  # undirected
    nodes: Ints
    rows: Ints | None  # of each node; None if they are the same

    @classmethod
    def of(cls, graph: Stage, leaves: Bools | None) -> "_Trained":
        csr = load_csr(graph, directed=False, without=leaves)
        if leaves is None:
            return cls(graph, csr, np.arange(graph.counts["nodes"], dtype=np.int32), None)
        is_linked = np.diff(csr.offsets) > 0
        nodes, rows = np.flatnonzero(is_linked).astype(np.int32), np.cumsum(is_linked, dtype=np.int32) - 1
        offsets = np.append(csr.offsets[nodes], csr.offsets[-1])
        return cls(graph, Csr(offsets, rows[csr.targets], csr.cumulative), nodes, np.maximum(rows, 0))


def fit_native(training: Training) -> Fitted:
    settings = training.settings
    previous, dim, walks = training.previous, settings.train.dim, training.stages["walk"].location
    graph = _Trained.of(training.graph, load_leaves(walks))
    start = noise_name(settings, folds_leaves=graph.rows is not None)
    pull = choose_pull(previous, start) if previous else 0.0
    earlier = load_earlier(previous, training.graph, graph.nodes) if previous else None
    if earlier and not pull:
        earlier = earlier.sample()

    weights = Weights.zeros(graph.nodes, dim)
    corpus = Corpus(walks, training.graph.counts["nodes"], settings.train.threads, graph.rows)
    checkpoint = Checkpoint(training.file, settings.train.checkpoint_seconds)
    descend(corpus, weights, settings, checkpoint, partial(_start, weights, graph, earlier, pull, settings))
    counts = {"warm_rounds": int(weights.warm_rounds[0])}
    vectors, paired = _finish(weights, graph, settings), weights.paired
    del weights  # and the spare matrix, to make room

    if earlier:
        columns = dim - 1 if shows_direction(settings) else dim  # the direction's column stays where it is
        earlier = earlier.sample(columns)
        rotation = earlier.rotation_from(vectors[:, :columns])
        write_arrays(training.file.parent / _ROTATION_FILE, {"rotation": rotation})
        rotate(vectors, rotation)
        counts |= earlier.counts | earlier.drift(vectors[:, :columns])
    fitted = fitted_nodes(graph.stage, vectors, paired, dim, graph.nodes)
    if shows_direction(settings):
        fitted = with_direction(fitted, training.graph)
    return replace(fitted, counts=fitted.counts | counts, notes={"start": start, "pull": pull})


def restore_native(stages: Mapping[str, Stage], settings: Settings, file: Location) -> Fitted | None:
    """The vectors that `fit_native` gave when it wrote this file. None for another engine's."""
    names, dim = array_names(file), settings.train.dim
    if "paired" not in names:
        return None
    is_format_1, left_out = "nodes" not in names, np.zeros(stages["graph"].counts["nodes"], np.bool_)
    if not is_format_1:
        left_out = ~np.isin(np.arange(len(left_out)), read_array(file, "nodes"))
    graph = _Trained.of(stages["graph"], left_out if left_out.any() else None)
    weights = Weights.zeros(graph.nodes, dim)
    read_into(file, {name: array for name, array in weights.state.items() if name in names})
    vectors = _finish(weights, graph, settings)
    if (file.parent / _ROTATION_FILE).exists():
        rotate(vectors, read_array(file.parent / _ROTATION_FILE, "rotation"))
    fitted = fitted_nodes(graph.stage, vectors, weights.paired, dim, graph.nodes)
    return with_direction(fitted, graph.stage) if shows_direction(settings) and not is_format_1 else fitted


def _start(weights: Weights, graph: _Trained, earlier: Earlier | None, pull: float, settings: Settings) -> None:
    keys = node_keys(graph.stage, range(graph.stage.counts["nodes"]))[graph.nodes]
    noise = Noise(lambda rows: keys[rows.start : rows.stop], settings.seed, earlier, pull)
    with MemoryMatrix(graph.csr, weights.inputs, weights.outputs, _threads(settings)) as matrix:
        warm = warm_start(matrix, noise, settings)
        matrix.spare[:] = matrix.vectors
    add_cold_noise(noise, range(len(keys)), weights.inputs, range(warm.columns, weights.dim))
    weights.warm_rounds[0] = warm.rounds
    weights.peak_mrr[0] = warm.peak_mrr
    weights.homophily[0] = warm.homophily


def _finish(weights: Weights, graph: _Trained, settings: Settings) -> Floats:
    """Uses up the weights: the result is one of their matrices."""
    vectors = weights.inputs
    vectors += weights.outputs if settings.train.vectors == "both" else weights.inputs
    check_finite(vectors)
    vectors[~weights.paired] = 0
    with MemoryMatrix(graph.csr, vectors, weights.outputs, _threads(settings)) as matrix:
        smooth(matrix, settings, float(weights.homophily[0]))
    return matrix.vectors


def _threads(settings: Settings) -> int:
    return settings.train.threads or available_cores()
