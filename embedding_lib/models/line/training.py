"""LINE (Tang et al., 2015): skip-gram's update, on edges that are drawn by weight.

The first order has one matrix, so that linked nodes come close. The second order has two, so that nodes with the same
neighbours do. Both orders together are half of the columns each.
"""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from threading import Lock

import numpy as np

from embedding_lib.backends.machine import available_cores
from embedding_lib.graph.stored import load_csr, load_strengths
from embedding_lib.kernels.alias import alias_table
from embedding_lib.kernels.compiling import Bools, Floats
from embedding_lib.kernels.draws import state_of
from embedding_lib.kernels.edge_samples import RUN, sample_edges
from embedding_lib.kernels.lanes import new_matrix
from embedding_lib.kernels.pairs import PAIR, Pairs, PairTrainer
from embedding_lib.kernels.skipgram import MARGIN, NOISE_POWER
from embedding_lib.messages.progress import progress
from embedding_lib.models.checkpoints import Checkpoint
from embedding_lib.models.line import LineSettings
from embedding_lib.models.loss import PAIRS, POINTS, empty_curve, mean_loss, with_noise
from embedding_lib.models.schedule import Schedule
from embedding_lib.models.vectors import LENGTH, add_small_noise, to_unit_length
from embedding_lib.settings.schema import Settings
from embedding_lib.settings.sections import WORD2VEC_RATE
from embedding_lib.store.manifests import Stage

_EPOCHS = 150
_NODE_SAMPLES = 1000  # at least, by default. With more than these, a smaller rate does better
_LEAST_SHARE = 0.05  # of the mean node's samples, or heavy edges would leave the light parts of a graph untrained
_BATCH = 1 << 14
_BATCHES_IN_A_PASS = 16


class _Order:
    def __init__(self, graph: Stage, settings: Settings, dim: int, *, second: bool) -> None:
        directed, self.settings, self.dim = second and settings.graph.directed, settings, dim
        self.graph, (leaving, arriving) = load_csr(graph, directed=directed), load_strengths(graph)
        if not directed:
            leaving = arriving = leaving + arriving
        # More noise asks for mostly negative products, which the rows of one matrix cannot have with each other.
        self._negatives = settings.train.negatives if second else 1
        leaving = np.maximum(leaving, (leaving > 0) * leaving.mean() * _LEAST_SHARE)
        self.inputs = new_matrix(len(leaving), dim)
        self.outputs = new_matrix(len(leaving), dim) if second else self.inputs
        add_small_noise(self.inputs[:, :dim], settings.seed, second)
        self._sources, self._noise = alias_table(leaving), alias_table(noise := np.power(arriving, NOISE_POWER))
        self._probe = with_noise(
            np.array(self.sample(-1, RUN * PAIRS)[::RUN].tolist()), noise, np.random.default_rng(0)
        )

    def sample(self, number: int, size: int) -> Pairs:
        pairs, state = np.empty(size, PAIR), state_of(self.settings.seed, number, 1)
        sources, edges = np.empty(size // RUN + MARGIN, np.int32), np.empty(size, np.int64)
        sample_edges(self.graph, *self._sources, state, sources, edges, pairs)
        return pairs

    def trainer(self) -> PairTrainer:
        return PairTrainer(self.inputs, self.outputs, self._noise, self._negatives)

    def loss(self) -> float:
        return mean_loss(self._probe, self.inputs, self.outputs, self._negatives)


def train_line(graph: Stage, chosen: Settings, checkpoint: Checkpoint) -> tuple[Floats, Bools]:
    """The vectors, and which nodes were the source of a sampled edge."""
    settings, order = chosen.train, chosen.section(LineSettings).order
    first = {"first": settings.dim, "second": 0, "both": settings.dim // 2}[order]
    orders = [
        _Order(graph, chosen, dim, second=bool(at)) for at, dim in enumerate((first, settings.dim - first)) if dim
    ]
    nodes, arcs = graph.counts["nodes"], graph.counts["edges"] * (1 if chosen.graph.directed else 2)
    samples = arcs * settings.epochs if settings.epochs else max(arcs * _EPOCHS, nodes * _NODE_SAMPLES)
    first_rate = settings.learning_rate or WORD2VEC_RATE * min(1, _NODE_SAMPLES * nodes / samples) ** 0.5
    passes = max(100, -(-samples // (_BATCH * _BATCHES_IN_A_PASS)))
    size = -(-samples // (passes * _BATCHES_IN_A_PASS * RUN)) * RUN
    curve, drawn, lock = empty_curve(), np.zeros((len(orders), nodes), np.bool_), Lock()
    with progress("training", passes) as report:
        schedule = Schedule(passes, report)
        state = {f"{name}_{at}": getattr(one, name) for at, one in enumerate(orders) for name in ("inputs", "outputs")}
        checkpoint.restore(state := state | {"loss": curve, "drawn": drawn.T} | schedule.state)

        def descend(numbers: Iterator[int]) -> None:
            trainers = [one.trainer() for one in orders]
            while True:
                with lock:
                    if (number := next(numbers, None)) is None:
                        return
                if np.isnan(curve[point := number * POINTS // passes]):
                    curve[point] = np.mean([one.loss() for one in orders])
                rate = first_rate * sum(schedule.advance(1)) / 2
                for one, trainer, seen in zip(orders, trainers, drawn, strict=True):
                    for batch in range(number * _BATCHES_IN_A_PASS, (number + 1) * _BATCHES_IN_A_PASS):
                        trainer.train(pairs := one.sample(batch, size), rate, chosen.seed, batch)
                        seen[pairs["centre"][::RUN]] = True

        for numbers in checkpoint.stretches(state, passes):
            with ThreadPoolExecutor(threads := settings.threads or available_cores()) as pool:
                list(pool.map(descend, [numbers] * threads))
    for one, seen in zip(orders, drawn, strict=True):
        one.inputs -= one.inputs.mean(axis=0, where=seen[:, None])  # noise pushes every row one way
        to_unit_length(one.inputs)[~seen] = 0
    vectors = to_unit_length(np.hstack([one.inputs[:, : one.dim] for one in orders]))
    vectors *= LENGTH
    return vectors, np.asarray(drawn.any(axis=0))
