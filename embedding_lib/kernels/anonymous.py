"""Anonymous walks (Ivanov and Burnaev, 2018): a walk with each node replaced by its rank of first appearance.

Graphs have no self-loops, so a walk of n steps has one of Bell(n) patterns. They are numbered in dictionary order.
A walk starts at a node that has an edge, all being equally likely.
"""

from functools import cache
from typing import Any, NamedTuple

import numpy as np

from embedding_lib.kernels.compiling import Doubles, Floats, Ints, Longs, inlined, kernel
from embedding_lib.kernels.csr import Csr
from embedding_lib.kernels.draws import Bits, below, draw
from embedding_lib.kernels.lanes import Width, load, store
from embedding_lib.kernels.skipgram import Batch, draw_noise, update


class Patterns(NamedTuple):
    """A tree of beginnings: longer[n, i, rank] is the number of beginning i of n steps, when `rank` is added to it."""

    longer: Ints
    total: int


class Walker(NamedTuple):
    """One thread's buffers."""

    ranks: Ints  # of each node in the walk so far, plus 1; or 0
    seen: Ints  # the node of each rank


@cache
def patterns_of(steps: int) -> Patterns:
    beginnings, tables = [(0, 1)], []  # the last rank, and how many ranks there are
    for _ in range(steps):
        tables.append(table := np.zeros((len(beginnings), steps + 1), np.int32))
        choices = [
            (at, rank) for at, (last, ranks) in enumerate(beginnings) for rank in range(ranks + 1) if rank != last
        ]
        table[tuple(np.transpose(choices))] = range(len(choices))
        beginnings = [(rank, max(beginnings[at][1], rank + 1)) for at, rank in choices]
    return Patterns(
        np.stack([np.pad(table, ((0, len(tables[-1]) - len(table)), (0, 0))) for table in tables]), len(beginnings)
    )


def new_walker(graph: Csr, patterns: Patterns) -> Walker:
    return Walker(np.zeros(len(graph.offsets), np.int32), np.zeros(len(patterns.longer) + 2, np.int32))


@inlined
def _sample(graph: Csr, patterns: Patterns, start: Any, state: Bits, walker: Walker) -> Any:
    node, ranks, pattern = np.uint32(start), 1, np.int32(0)
    walker.ranks[node], walker.seen[0] = 1, node
    for step in range(len(patterns.longer)):
        first = graph.offsets[node]
        node = np.uint32(graph.targets[np.uint64(first + below(draw(state, step), graph.offsets[node + 1] - first))])
        new = walker.ranks[node] == 0
        walker.seen[ranks] = node
        ranks += new
        walker.ranks[node] += new * ranks
        pattern = patterns.longer[step, np.uint32(pattern), np.uint32(walker.ranks[node] - 1)]
    for rank in range(ranks):
        walker.ranks[np.uint32(walker.seen[rank])] = 0
    return pattern


@kernel
def sample_patterns(
    graph: Csr, patterns: Patterns, starts: Ints, walks: int, key: int, walker: Walker, shares: Doubles
) -> None:
    """Add each pattern's share of `walks` independent walks."""
    for walk in range(walks):
        state = draw(draw(key, 0), walk)
        shares[np.uint32(_sample(graph, patterns, starts[below(draw(~state, 0), len(starts))], state, walker))] += (
            1 / walks
        )


@kernel
def sum_patterns(
    graph: Csr, patterns: Patterns, starts: Ints, walker: Walker, path: Longs, chances: Doubles, shares: Doubles
) -> None:
    """Add each pattern's exact share, by a depth-first search of every walk. `path` has 4 columns and a row a step."""
    nodes, edges, beginnings, rank_counts, last = path[:, 0], path[:, 1], path[:, 2], path[:, 3], len(path) - 1
    for start in starts:
        depth, nodes[0], edges[0], beginnings[0], rank_counts[0] = 0, start, graph.offsets[start], 0, 1
        walker.ranks[start], chances[0] = 1, 1 / len(starts) / (graph.offsets[start + 1] - graph.offsets[start])
        while depth >= 0:
            if edges[depth] == graph.offsets[nodes[depth] + 1]:
                if depth == 0 or rank_counts[depth] > rank_counts[depth - 1]:
                    walker.ranks[nodes[depth]] = 0
                depth -= 1
                continue
            node = np.uint32(graph.targets[np.uint64(edges[depth])])
            edges[depth] += 1
            rank = walker.ranks[node] if walker.ranks[node] else rank_counts[depth] + 1
            pattern = patterns.longer[depth, beginnings[depth], rank - 1]
            if depth == last:
                shares[np.uint32(pattern)] += chances[depth]
            else:
                depth += 1
                nodes[depth], edges[depth], beginnings[depth] = node, graph.offsets[node], pattern
                walker.ranks[node], rank_counts[depth] = rank, max(rank, rank_counts[depth - 1])
                chances[depth] = chances[depth - 1] / (graph.offsets[node + 1] - graph.offsets[node])


class Predictor(NamedTuple):
    graphs: Floats
    inputs: Floats  # a row for each pattern
    outputs: Floats
    noise_cutoffs: Floats
    noise_aliases: Ints


@kernel
def learn_graphs(
    graph: Csr,
    patterns: Patterns,
    starts: Ints,
    bounds: Longs,
    numbers: Longs,
    key: int,
    walker: Walker,
    model: Predictor,
    batch: Batch,
    hidden: Floats,
    width: Width,
    window: int,
    rate: float,
    negatives: int,
) -> None:
    """For each of these graphs: sample window + 1 walks from one node, and predict each from the others and the graph.

    The prediction is by negative sampling, from the graph's row plus the mean of the others' rows. Graph g's start
    nodes are starts[bounds[g]:bounds[g + 1]]. `hidden` has one row.
    """
    size, sampled = window + 1, batch.tokens
    draw_noise(model.noise_cutoffs, model.noise_aliases, draw(key, 0), batch.noise, len(numbers) * size)
    for at in range(len(numbers)):
        number, state = numbers[at], draw(draw(key, 1), at)
        start = starts[bounds[number] + below(draw(~state, 0), bounds[number + 1] - bounds[number])]
        own = load(model.graphs, number, width)
        total = moved = own * 0
        for walk in range(size):
            sampled[walk] = _sample(graph, patterns, start, draw(state, walk), walker)
            total = total + load(model.inputs, sampled[walk], width)
        for walk in range(size):
            row = load(model.inputs, sampled[walk], width)
            before = own + (total - row) * (1 / window)
            store(hidden, 0, before)
            update(batch, 0, walk, 1, at * size + walk, hidden, model.outputs, width, rate, negatives)
            gradient = load(hidden, 0, width) - before
            store(model.inputs, sampled[walk], row - gradient * (1 / window))  # it gets all but its own, below
            own, moved = own + gradient, moved + gradient * (1 / window)
        for walk in range(size):
            store(model.inputs, sampled[walk], load(model.inputs, sampled[walk], width) + moved)
        store(model.graphs, number, own)
