"""A graph as the distribution of its anonymous walks."""

import math
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from embedding_lib.backends.protocol import Backend, SharedArrays
from embedding_lib.kernels.anonymous import new_walker, patterns_of, sample_patterns, sum_patterns
from embedding_lib.kernels.compiling import Doubles, Floats
from embedding_lib.kernels.csr import Csr
from embedding_lib.messages.errors import LimitError
from embedding_lib.models.whole_graph.collection import Collection
from embedding_lib.settings.schema import Settings
from embedding_lib.store.exchange import load_array, save_array
from embedding_lib.store.locations import Location
from embedding_lib.store.manifests import Counts

MOST_EXACT_WALKS = 10**10  # in one graph
CONFIDENCE = 0.01  # the chance that a sample is off by more than graphs.error. It hardly changes the size

_TASK_WALKS, _TASK_FLOATS = 1 << 24, 1 << 24


def sample_size(patterns: int, error: float, confidence: float) -> int:
    """After this many walks, the shares are off by more than `error` in all with a chance of at most `confidence`."""
    return math.ceil(2 / error**2 * (math.log(2**patterns - 2) - math.log(confidence)))


def count_walks(collection: Collection, steps: int) -> Doubles:
    walks = np.ones(len(collection.owners))
    for _ in range(steps):
        walks = collection.adjacency @ walks
    return np.bincount(collection.owners, walks, len(collection)).astype(np.float64)


def distributions(
    collection: Collection, settings: Settings, backend: Backend, scratch: Location
) -> tuple[Floats, Counts]:
    """A row for each graph, and a column for each pattern. By default it is exact where that is the cheaper way."""
    wanted, patterns = settings.graphs, patterns_of(settings.graphs.steps).total
    walks, samples = count_walks(collection, wanted.steps), sample_size(patterns, wanted.error, CONFIDENCE)
    exact = (
        (walks <= samples * wanted.steps) if wanted.exact is None else np.full(len(walks), wanted.exact) | (walks == 0)
    )
    if walks[exact].max(initial=0) > MOST_EXACT_WALKS:
        raise LimitError(
            f"A graph has {walks.max():.2g} walks, and the limit for an exact distribution is {MOST_EXACT_WALKS:.0e}. "
            "Lower graphs.steps, or unset graphs.exact."
        )
    costs = np.where(exact, walks / wanted.steps, samples)
    tasks = np.cumsum(costs / _TASK_WALKS + patterns / _TASK_FLOATS).astype(int)
    spans = [range(*ends) for ends in pairwise([0, *np.flatnonzero(np.diff(tasks)) + 1, len(tasks)])]
    with backend.share([collection.graph.offsets, collection.graph.targets, *collection.starts, exact]) as shared:
        task = partial(_task, shared=shared, settings=settings, samples=samples, scratch=scratch)
        backend.run_tasks("walking", task, spans)
    vectors = np.empty((len(walks), patterns), np.float32)
    for span in spans:
        vectors[span] = load_array(scratch / f"{span.start}.npy")
    return vectors, {"exact_graphs": int(exact.sum()), "walks_in_a_sample": 0 if exact.all() else samples}


def _task(span: range, shared: SharedArrays, settings: Settings, samples: int, scratch: Location) -> None:
    file = scratch / f"{span.start}.npy"
    if not file.exists():  # or an earlier attempt has done it
        save_array(file, _rows(shared(), settings, samples, span))


def _rows(arrays: list[Any], settings: Settings, samples: int, span: range) -> Floats:
    offsets, targets, starts, bounds, exact = arrays
    steps = settings.graphs.steps
    graph, patterns = Csr(offsets, targets, np.empty(0)), patterns_of(steps)
    walker, rows = new_walker(graph, patterns), np.zeros((len(span), patterns.total))
    path, chances = np.empty((steps, 4), np.int64), np.empty(steps)
    for number, shares in zip(span, rows, strict=True):
        own = starts[bounds[number] : bounds[number + 1]]
        if exact[number]:
            sum_patterns(graph, patterns, own, walker, path, chances, shares)
        else:
            sample_patterns(graph, patterns, own, samples, hash((settings.seed, number)), walker, shares)
    return rows.astype(np.float32)
