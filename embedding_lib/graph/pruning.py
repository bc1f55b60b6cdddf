"""Pruning marks edges as not `kept`. It removes no row, because pruned edges still place their nodes later."""

from embedding_lib.backends.protocol import Queries, Table
from embedding_lib.graph.edges import degrees, kept_edges
from embedding_lib.settings.sections import GraphSettings


def target_scores(queries: Queries, edges: Table, nodes: Table, settings: GraphSettings) -> Table:
    """(node, score). PageRank is in single precision, so that ranks which differ only by the order of a sum tie."""
    if settings.rank_by == "degree":
        return queries.sql("SELECT node, degree AS score FROM {degrees}", degrees=degrees(queries, edges))
    ranks = queries.analytics().pagerank(edges, nodes, directed=settings.directed)
    return queries.sql("SELECT node, CAST(pagerank AS FLOAT) AS score FROM {ranks}", ranks=ranks)


def keep_best_targets(queries: Queries, arcs: Table, scores: Table, limit: int) -> Table:
    """Keep each source's `limit` targets of highest score. Ties go to the lower node number."""
    text = f"""
        SELECT src, dst, weight, row_number() OVER (PARTITION BY src ORDER BY score DESC, dst) <= {limit} AS kept
        FROM {{arcs}} AS arcs INNER JOIN {{scores}} AS scores ON scores.node = arcs.dst
    """
    return queries.sql(text, arcs=arcs, scores=scores)


def keep_core(queries: Queries, edges: Table, least: int) -> Table:
    cores = queries.analytics().cores(kept_edges(queries, edges))
    members = queries.sql(f"SELECT node FROM {{cores}} WHERE core >= {least}", cores=cores)
    return _keep_within(queries, edges, members)


def keep_large_components(queries: Queries, edges: Table, least: int) -> Table:
    text = f"""
        WITH large AS (SELECT component FROM {{components}} GROUP BY component HAVING count(*) >= {least})
        SELECT node FROM {{components}} AS members INNER JOIN large ON large.component = members.component
    """
    components = queries.analytics().components(kept_edges(queries, edges))
    return _keep_within(queries, edges, queries.sql(text, components=components))


def _keep_within(queries: Queries, edges: Table, members: Table) -> Table:
    """Keep only the edges that have both ends among the nodes of `members`."""
    text = """
        SELECT src, dst, weight, edges.kept AND sources.node IS NOT NULL AND targets.node IS NOT NULL AS kept
        FROM {edges} AS edges
        LEFT JOIN {members} AS sources ON sources.node = edges.src
        LEFT JOIN {members} AS targets ON targets.node = edges.dst
    """
    return queries.sql(text, edges=edges, members=members)
