"""Edges drawn by weight, for LINE."""

from embedding_lib.kernels.compiling import Floats, Ints, Longs, kernel
from embedding_lib.kernels.csr import Csr, edge_at
from embedding_lib.kernels.draws import Bits, draw, unit
from embedding_lib.kernels.lanes import prefetch
from embedding_lib.kernels.pairs import Pairs
from embedding_lib.kernels.skipgram import draw_noise

RUN = 8  # edges in a row from one source, which then share its row and its noise

_AHEAD = 8


@kernel
def sample_edges(
    graph: Csr, cutoffs: Floats, aliases: Ints, state: Bits, sources: Ints, edges: Longs, pairs: Pairs
) -> None:
    """Fill `pairs`: a source by the alias table of its total weight, then RUN of its edges by their share of that.

    A source's edges are evenly spaced from one random point, which leaves each as likely and repeats fewer.
    """
    runs, choosing = len(pairs) // RUN, draw(state, 0)
    draw_noise(cutoffs, aliases, state, sources, runs)
    for run in range(runs):
        prefetch(graph.offsets, sources[run + _AHEAD])
        first, end, point = graph.offsets[sources[run]], graph.offsets[sources[run] + 1], unit(draw(choosing, run))
        for rank in range(RUN):
            edges[run * RUN + rank] = edge_at(graph, first, end, (point + rank) / RUN)
        prefetch(graph.targets, edges[run * RUN])
    for at in range(runs * RUN):
        pairs[at]["centre"], pairs[at]["context"] = sources[at // RUN], graph.targets[edges[at]]
