"""The graph stage without a holdout, in plain Python and NetworkX."""

from collections import defaultdict

import networkx as nx
import xxhash


def number_ids(edges):
    def hashed(name):
        return int.from_bytes(xxhash.xxh64_digest(name.encode(), seed=42), "big", signed=True)

    ids = sorted({str(end) for edge in edges for end in edge[:2]}, key=hashed)
    return {name: number for number, name in enumerate(ids)}


def expected_edges(edges, *, directed=False, max_references=None, min_core=None, min_component=None):
    """The kept and the dropped edges, each as {(source id, target id): weight}. Sums of weights must be exact."""
    number = number_ids(edges)
    listed = defaultdict(list)
    for src, dst, *weight in edges:
        if src != dst and weight != [0]:
            listed[str(src), str(dst)] += weight
    arcs = {arc: sum(weights) or 1 for arc, weights in listed.items()}

    kept = set(arcs)
    if max_references:
        cited = nx.DiGraph(list(arcs))
        degree = (cited if directed else cited.to_undirected()).degree
        ranked = {src: sorted(cited[src], key=lambda dst: (-degree[dst], number[dst])) for src in cited}
        kept = {(src, dst) for src in cited for dst in ranked[src][:max_references]}
    if not directed:
        for src, dst in list(arcs):
            if (dst, src) in arcs and number[src] < number[dst]:
                arcs[src, dst] = max(arcs[src, dst], arcs.pop((dst, src)))
        kept = {(src, dst) for src, dst in arcs if (src, dst) in kept or (dst, src) in kept}
    if min_core:
        core = nx.k_core(nx.Graph(list(kept)), min_core)
        kept = {arc for arc in kept if core.has_edge(*arc)}
    if min_component:
        graph = nx.Graph(list(kept))
        kept = {arc for arc in kept if len(nx.node_connected_component(graph, arc[0])) >= min_component}
    return {arc: arcs[arc] for arc in kept}, {arc: arcs[arc] for arc in arcs.keys() - kept}
