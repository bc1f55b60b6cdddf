"""A vector for each graph that helps to predict an anonymous walk from others that start at the same node."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np

from embedding_lib.kernels.alias import alias_table
from embedding_lib.kernels.anonymous import Predictor, learn_graphs, new_walker, patterns_of, sample_patterns
from embedding_lib.kernels.compiling import Floats, Longs
from embedding_lib.kernels.lanes import new_matrix, width_of
from embedding_lib.kernels.skipgram import NOISE_POWER, new_batch
from embedding_lib.messages.progress import progress
from embedding_lib.models.schedule import Schedule, choose_epochs
from embedding_lib.models.vectors import add_small_noise
from embedding_lib.models.whole_graph.collection import Collection
from embedding_lib.settings.schema import Settings
from embedding_lib.settings.sections import WORD2VEC_RATE

_GRAPHS, _FEWEST_EPOCHS, _MOST_EPOCHS = 50_000, 10, 100  # by default: the patterns' rows need this many graphs
_DRAWS = 50  # start nodes of each graph in an epoch
_BATCH_DRAWS = 2048
_NOISE_WALKS = 1 << 20


def learn_vectors(collection: Collection, settings: Settings) -> Floats:
    """A graph without an edge has no walks, and keeps a vector of zeros."""
    train, patterns, (starts, bounds) = settings.train, patterns_of(settings.graphs.steps), collection.starts
    linked, graph, shares = np.flatnonzero(np.diff(bounds)), collection.graph, np.zeros(patterns.total)
    if not len(linked):
        return np.zeros((len(collection), train.dim), np.float32)
    sample_patterns(graph, patterns, starts, _NOISE_WALKS, settings.seed, new_walker(graph, patterns), shares)
    matrices = [new_matrix(rows, train.dim) for rows in (len(collection), patterns.total, patterns.total)]
    model = Predictor(matrices[0], matrices[1], matrices[2], *alias_table(np.power(shares, NOISE_POWER)))
    for number, matrix in enumerate(matrices[1:]):
        add_small_noise(matrix[:, : train.dim], settings.seed, number)
    epochs, threads = choose_epochs(train, len(linked), _GRAPHS, _MOST_EPOCHS, _FEWEST_EPOCHS), train.threads or 1
    with progress("training", epochs * _DRAWS * len(linked)) as report, ThreadPoolExecutor(threads) as pool:
        schedule = Schedule(epochs * _DRAWS * len(linked), report)

        def learn(numbers: Longs, key: int) -> None:
            walker, hidden = new_walker(graph, patterns), new_matrix(1, train.dim)
            batch = new_batch(_BATCH_DRAWS * (train.chosen_window + 1), 1)
            for first in range(0, len(numbers), _BATCH_DRAWS):
                some = numbers[first : first + _BATCH_DRAWS]
                rate = (train.learning_rate or WORD2VEC_RATE) * sum(schedule.advance(len(some))) / 2
                given = graph, patterns, starts, bounds, some, hash((key, first)), walker, model, batch, hidden
                learn_graphs(*given, width_of(hidden), train.chosen_window, rate, train.negatives)

        random = np.random.default_rng(settings.seed)
        for _ in range(epochs):
            order = np.array_split(random.permutation(np.tile(linked, _DRAWS)), threads)
            list(pool.map(learn, order, random.integers(1 << 62, size=threads).tolist()))
    return model.graphs[:, : train.dim]
