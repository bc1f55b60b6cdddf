"""The order of the Spark engine's rounds. The driver holds one block at most."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from embedding_lib.backends.rounds import Rounds, Runner
from embedding_lib.graph.parts import Ranges, split_graph
from embedding_lib.kernels.compiling import Floats
from embedding_lib.messages.errors import DivergedError
from embedding_lib.models.checkpoints import write_rows
from embedding_lib.models.loss import POINTS, empty_curve
from embedding_lib.models.schedule import first_rate
from embedding_lib.models.skipgram.blocks.averaging import Averaging, Chain, warm_start
from embedding_lib.models.skipgram.blocks.descent import Descent, Portion
from embedding_lib.models.skipgram.blocks.matrices import Blocks
from embedding_lib.settings.schema import Settings
from embedding_lib.store.locations import Location
from embedding_lib.store.manifests import SCRATCH, Counts, Stage
from embedding_lib.store.published import Rows
from embedding_lib.store.tables import ORIGINS
from embedding_lib.walks.corpus import Corpus

_FEWEST_SWEEPS = 4  # a bucket that came only once would undo what the others had taught its blocks
_SWEEP_TOKENS, _SWEEP_TOKENS_PER_NODE = 1 << 27, 50  # at most, the larger. It bounds the pairs that are stored


def fit_blocks(
    runner: Runner, graph: Stage, walks: Stage, settings: Settings, blocks: int, model: Location
) -> tuple[Counts, Rows]:
    """Train, and fold in the rest. `model` gets the visits and the loss, and the blocks are kept beside it."""
    rounds = Rounds(runner, model.parent / SCRATCH / f"{blocks}-blocks")
    parts, chain = split_graph(rounds, graph, blocks, directed=False), Chain(rounds, blocks)
    ranges, visits, averaging = parts.ranges, Blocks(rounds.folder / "visits"), Averaging(parts, settings)
    descent = Descent(Corpus(walks.location, ranges.nodes, 1), ranges, settings, visits)
    tallies = _count_visits(rounds, descent)
    warm_start(chain, averaging)
    curve = _descend(chain, descent, tallies)
    chain.then("combine", averaging.combine, visits=visits)
    for number in range(settings.train.smoothing):
        chain.then(f"smooth-{number}", averaging.smooth)
    if not all(chain.then("finish", averaging.finish, visits=visits)):
        rounds.folder.remove()
        raise DivergedError

    trained = placed = int(tallies[:, 0].sum())
    if trained < ranges.nodes:
        folding, before = replace(averaging, graph=split_graph(rounds, graph, blocks, directed=False, unpruned=True)), 0
        while before < placed < sum(folding.graph.linked):
            before, placed = placed, sum(chain.then(f"fold-{placed}", folding.fold))
    counted = (visits.load("visits", block) for block in range(blocks))
    write_rows(model, {"visits": (ranges.nodes, counted), "loss": (POINTS, [curve])})
    counts = dict(zip(ORIGINS, (trained, placed - trained, ranges.nodes - placed), strict=True)) | {"blocks": blocks}
    return counts, _reader(chain.last, visits, ranges, settings.train.dim)


def _count_visits(rounds: Rounds, descent: Descent) -> NDArray[np.float64]:
    boxes = [rounds.folder / "visited" / f"{number}.arrow" for number in range(len(descent.corpus.shards))]
    rounds.run("visited", descent.send_visits, list(enumerate(boxes)))
    tallies = rounds.run("visits", partial(descent.count_visits, boxes=boxes), range(descent.ranges.count))
    rounds.forget("visited")
    return np.array(tallies)


def _descend(chain: Chain, descent: Descent, tallies: NDArray[np.float64]) -> Floats:
    """A sweep buckets some of the walks, and trains on every bucket at one rate. Returns the loss curve."""
    settings, blocks, curve = descent.settings.train, descent.ranges.count, empty_curve()
    (visited, tokens, weight), passes = tallies.sum(axis=0), len(descent.corpus.shards) * settings.passes
    rate = first_rate(int(visited), int(tokens), settings)
    # A block is drawn from as often as it holds a context. This makes each node as likely as noise as it is unblocked.
    negatives = (settings.negatives * (tallies[:, 2] / weight) / np.maximum(tallies[:, 1] / tokens, 1e-30)).tolist()
    sweeps = max(_FEWEST_SWEEPS, int(tokens * settings.passes // max(_SWEEP_TOKENS, _SWEEP_TOKENS_PER_NODE * visited)))
    slices = -(-sweeps * blocks // passes)
    portions = [Portion(number, part, slices) for part in range(slices) for number in range(passes)]
    for sweep in range(sweeps):
        some = portions[len(portions) * sweep // sweeps : len(portions) * (sweep + 1) // sweeps]
        boxes = [chain.rounds.folder / f"pairs-{sweep}" / f"{number}.arrow" for number in range(len(some))]
        chain.rounds.run(f"pairs-{sweep}", descent.send_pairs, list(zip(some, boxes, strict=True)))
        given = {"boxes": boxes, "rate": rate * (1 - (sweep + 0.5) / sweeps), "negatives": negatives}
        for turn in range(sweep * blocks, (sweep + 1) * blocks):
            losses = [loss for loss in chain.then(f"train-{turn}", descent.train, turn=turn, **given) if loss]
            if losses and np.isnan(curve[point := round(turn / (sweeps * blocks) * (POINTS - 1))]):
                curve[point] = np.mean(losses)
        chain.rounds.forget(f"pairs-{sweep}")
    return curve


def _reader(final: Blocks, visits: Blocks, ranges: Ranges, dim: int) -> Rows:
    held: dict[int, tuple[Floats, NDArray[np.int8]]] = {}

    def rows(first: int, end: int) -> tuple[Floats, NDArray[np.int8]]:
        pieces: list[Any] = []
        for block in range(first // ranges.size, (end - 1) // ranges.size + 1):
            if block not in held:
                held.clear()
                origins = np.int8(2) - final.load("placed", block) - (visits.load("visits", block) > 0)
                held[block] = final.load("vectors", block)[:, :dim], origins
            some = slice(max(0, first - ranges.first(block)), end - ranges.first(block))
            pieces.append([array[some] for array in held[block]])
        vectors, origins = map(np.concatenate, zip(*pieces, strict=True))
        return vectors, origins

    return rows
