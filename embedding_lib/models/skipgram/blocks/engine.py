"""The order of the Spark engine's rounds. The driver holds one block at most."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from embedding_lib.backends.rounds import Rounds
from embedding_lib.graph.parts import Ranges, split_graph
from embedding_lib.graph.stored import node_keys
from embedding_lib.kernels.compiling import Floats
from embedding_lib.messages.errors import DivergedError
from embedding_lib.models.checkpoints import write_rows
from embedding_lib.models.entry import Training
from embedding_lib.models.folding import origins_of
from embedding_lib.models.loss import POINTS, empty_curve
from embedding_lib.models.skipgram.blocks import finishing
from embedding_lib.models.skipgram.blocks.descent import Descent, Portion
from embedding_lib.models.skipgram.blocks.matrices import Blocks, StoredMatrix
from embedding_lib.models.skipgram.defaults import first_rate
from embedding_lib.models.skipgram.direction import shows_direction, with_direction
from embedding_lib.models.skipgram.smoothing import smooth
from embedding_lib.models.skipgram.warm_start import Noise, WarmStart, noise_name, warm_start
from embedding_lib.store.manifests import SCRATCH, Stage
from embedding_lib.store.published import Fitted, Rows
from embedding_lib.walks.corpus import Corpus

_FEWEST_SWEEPS = 4  # a bucket that came only once would undo what the others had taught its blocks
_SWEEP_TOKENS, _SWEEP_TOKENS_PER_NODE = 1 << 27, 50  # at most, the larger. It bounds the pairs that are stored


def fit_blocks(training: Training) -> Fitted:
    """Train, and fold in the rest. model.npz gets the visits and the loss, and the blocks are kept beside it."""
    settings, graph, blocks = training.settings, training.graph, training.blocks or 1
    rounds = Rounds(training.backend.run_tasks, training.file.parent / SCRATCH / f"{blocks}-blocks")
    walks = training.stages["walk"].location
    parts = split_graph(rounds, graph, blocks, directed=False, walks=walks)
    ranges, visits = parts.ranges, Blocks(rounds.folder / "visits")
    descent = Descent(Corpus(walks, ranges.nodes, 1), ranges, settings, visits)
    tallies = _count_visits(rounds, descent)

    matrix = StoredMatrix(rounds, parts, settings.train.dim)
    noise = Noise(partial(node_keys, graph), settings.seed)
    warm = warm_start(matrix, noise, settings)
    matrix.then("begin", finishing.begin, ranges=ranges, noise=noise, cold=range(warm.columns, settings.train.dim))
    curve = _descend(matrix, descent, tallies, warm)
    second = "outputs" if settings.train.vectors == "both" else "inputs"
    if not all(matrix.then("combine", finishing.combine, visits=visits, second=second)):
        rounds.folder.remove()
        raise DivergedError
    smooth(matrix, settings, warm.homophily)
    matrix.then("trained", finishing.keep_trained, visits=visits)

    trained = int(tallies[:, 0].sum())
    placed = trained if trained == ranges.nodes else _fold_in(matrix, graph, blocks, trained)
    write_rows(training.file, {"visits": (ranges.nodes, visits.each("visits", blocks)), "loss": (POINTS, [curve])})
    counts = {"trained": trained, "folded": placed - trained, "unreached": ranges.nodes - placed}
    counts |= {"warm_rounds": warm.rounds, "blocks": blocks}
    notes = {"start": noise_name(settings, folds_leaves="leaves_left_out" in training.stages["walk"].counts), "pull": 0}
    fitted = Fitted(_reader(matrix.last, visits, ranges, settings.train.dim), counts, notes=notes)
    return with_direction(fitted, graph) if shows_direction(settings) else fitted


def _fold_in(matrix: StoredMatrix, graph: Stage, blocks: int, placed: int) -> int:
    """Returns how many nodes have a vector in the end."""
    unpruned, before = split_graph(matrix.rounds, graph, blocks, directed=False, unpruned=True), 0
    while before < placed < sum(unpruned.linked):
        before = placed
        placed = sum(matrix.then(f"fold-{placed}", finishing.fold, graph=unpruned))
    return placed


def _count_visits(rounds: Rounds, descent: Descent) -> NDArray[np.float64]:
    boxes = [rounds.folder / "visited" / f"{number}.arrow" for number in range(len(descent.corpus.shards))]
    rounds.run("visited", descent.send_visits, list(enumerate(boxes)))
    tallies = rounds.run("visits", partial(descent.count_visits, boxes=boxes), range(descent.ranges.count))
    rounds.forget("visited")
    return np.array(tallies)


def _descend(matrix: StoredMatrix, descent: Descent, tallies: NDArray[np.float64], warm: WarmStart) -> Floats:
    """A sweep buckets some of the walks, and trains on every bucket at one rate. Returns the loss curve."""
    settings, blocks, curve = descent.settings.train, descent.ranges.count, empty_curve()
    (visited, tokens, weight), passes = tallies.sum(axis=0), len(descent.corpus.shards) * settings.passes
    rate = first_rate(int(visited), int(tokens), descent.settings, warm.peak_mrr, warm.homophily)
    # A block is drawn from as often as it holds a context. This makes each node as likely as noise as it is unblocked.
    negatives = (settings.negatives * (tallies[:, 2] / weight) / np.maximum(tallies[:, 1] / tokens, 1e-30)).tolist()
    sweeps = max(_FEWEST_SWEEPS, int(tokens * settings.passes // max(_SWEEP_TOKENS, _SWEEP_TOKENS_PER_NODE * visited)))
    slices = -(-sweeps * blocks // passes)
    portions = [Portion(number, part, slices) for part in range(slices) for number in range(passes)]
    for sweep in range(sweeps):
        some = portions[len(portions) * sweep // sweeps : len(portions) * (sweep + 1) // sweeps]
        boxes = [matrix.rounds.folder / f"pairs-{sweep}" / f"{number}.arrow" for number in range(len(some))]
        matrix.rounds.run(f"pairs-{sweep}", descent.send_pairs, list(zip(some, boxes, strict=True)))
        given = {"boxes": boxes, "rate": rate * (1 - (sweep + 0.5) / sweeps), "negatives": negatives}
        for turn in range(sweep * blocks, (sweep + 1) * blocks):
            losses = [loss for loss in matrix.then(f"train-{turn}", descent.train, turn=turn, **given) if loss]
            if losses and np.isnan(curve[point := round(turn / (sweeps * blocks) * (POINTS - 1))]):
                curve[point] = np.mean(losses)
        matrix.rounds.forget(f"pairs-{sweep}")
    return curve


def _reader(final: Blocks, visits: Blocks, ranges: Ranges, dim: int) -> Rows:
    held: dict[int, tuple[Floats, NDArray[np.int8]]] = {}

    def rows(first: int, end: int) -> tuple[Floats, NDArray[np.int8]]:
        pieces: list[Any] = []
        for block in range(first // ranges.size, (end - 1) // ranges.size + 1):
            if block not in held:
                held.clear()
                origins = origins_of(visits.load("visits", block) > 0, final.load("placed", block))
                held[block] = final.load("vectors", block)[:, :dim], origins
            some = slice(max(0, first - ranges.first(block)), end - ranges.first(block))
            pieces.append([array[some] for array in held[block]])
        vectors, origins = map(np.concatenate, zip(*pieces, strict=True))
        return vectors, origins

    return rows
