"""The Spark engine's tasks between its larger steps. Each reads the blocks of `source`, and writes its own block."""

import numpy as np

from embedding_lib.graph.parts import GraphParts, Ranges
from embedding_lib.models.folding import mean_of_placed
from embedding_lib.models.skipgram.blocks.matrices import Blocks
from embedding_lib.models.skipgram.warm_start import Noise, add_cold_noise


def begin(block: int, source: Blocks, target: Blocks, ranges: Ranges, noise: Noise, cold: range) -> None:
    """From the warm start to the two matrices."""
    vectors = source.copy("vectors", block)
    target.save("outputs", block, vectors)
    add_cold_noise(noise, ranges.nodes_of(block), vectors, cold)
    target.save("inputs", block, vectors)


def combine(block: int, source: Blocks, target: Blocks, visits: Blocks, second: str) -> bool:
    """From the two matrices to the sum of the inputs and the `second`. Returns whether it is finite."""
    vectors = source.copy("inputs", block)
    vectors += source.load(second, block)
    vectors[visits.load("visits", block) == 0] = 0
    target.save("vectors", block, vectors)
    return bool(np.isfinite([vectors.min(initial=0), vectors.max(initial=0)]).all())


def keep_trained(block: int, source: Blocks, target: Blocks, visits: Blocks) -> None:
    vectors, trained = source.copy("vectors", block), visits.load("visits", block) > 0
    vectors[~trained] = 0
    target.save("vectors", block, vectors)
    target.save("placed", block, trained)


def fold(block: int, source: Blocks, target: Blocks, graph: GraphParts) -> int:
    """Place the nodes that have a placed neighbour. Returns how many nodes are placed in all."""
    from scipy.sparse import csr_array

    part, ranges = graph.load(block), graph.ranges
    vectors, placed = source.copy("vectors", block), source.load("placed", block).copy()
    arcs = csr_array((np.ones(len(part.targets), np.bool_), part.targets, part.offsets), (len(placed), ranges.nodes))
    if len(waiting := np.flatnonzero(~placed)):
        blocks = zip(source.each("vectors", ranges.count), source.each("placed", ranges.count), strict=True)
        vectors[waiting], placed[waiting] = mean_of_placed(arcs[waiting], blocks)
    target.save("vectors", block, vectors)
    target.save("placed", block, placed)
    return int(placed.sum())
