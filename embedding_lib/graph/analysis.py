"""`walkvec analyze`: a table of each node's place in the graph."""

from collections.abc import Callable
from functools import partial

from embedding_lib.backends.protocol import Backend, Table
from embedding_lib.graph.edges import degrees
from embedding_lib.messages.progress import log, progress
from embedding_lib.store.locations import Location
from embedding_lib.store.manifests import SCRATCH, Counts, Stage
from embedding_lib.store.tables import ANALYSIS, EDGES, NODES

# A node with no edge is a component and a community of its own.
_JOINED = """
    SELECT nodes.node AS node, id, title,
        coalesce(degree, 0) AS degree,
        pagerank,
        coalesce(component, nodes.node) AS component,
        coalesce(core, 0) AS core,
        coalesce(community, nodes.node) AS community
    FROM {nodes} AS nodes
    LEFT JOIN {degrees} AS degrees ON degrees.node = nodes.node
    LEFT JOIN {ranks} AS ranks ON ranks.node = nodes.node
    LEFT JOIN {components} AS components ON components.node = nodes.node
    LEFT JOIN {cores} AS cores ON cores.node = nodes.node
    LEFT JOIN {communities} AS communities ON communities.node = nodes.node
    ORDER BY nodes.node
"""
# A group is named by its lowest member, so exactly one of its nodes bears its name.
_TOTALS = """
    SELECT count(CASE WHEN component = node THEN 1 END), max(core), count(CASE WHEN community = node THEN 1 END)
    FROM {analysis}
"""


def analyze_graph(backend: Backend, graph: Stage, folder: Location, *, directed: bool) -> Counts:
    """Write the table nodes in `folder`, in the order of node numbers."""
    with backend.queries(folder / SCRATCH) as queries:
        nodes = queries.read(graph.location / "nodes", NODES)
        edges = queries.read(graph.location / "edges", EDGES)
        analytics = queries.analytics()
        joined = queries.sql(
            _JOINED,
            nodes=nodes,
            degrees=degrees(queries, edges),
            ranks=_measure("PageRank", partial(analytics.pagerank, edges, nodes, directed=directed)),
            components=_measure("components", partial(analytics.components, edges)),
            cores=_measure("cores", partial(analytics.cores, edges)),
            communities=_measure("communities", partial(analytics.communities, edges)),
        )
        rows = queries.write(joined, folder / "nodes")
        totals = queries.sql(_TOTALS, analysis=queries.read(folder / "nodes", ANALYSIS))
        components, deepest_core, communities = queries.collect(totals)[0]
    return {"nodes": rows, "components": components, "deepest_core": deepest_core, "communities": communities}


def _measure(name: str, compute: Callable[[], Table]) -> Table:
    log.info("analysis: %s", name)
    with progress(name):
        return compute()
