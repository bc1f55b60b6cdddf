"""The graph's nodes, and its edges by node number. `Queries.write_numbered` gives the numbers."""

from collections.abc import Sequence

from embedding_lib.backends.protocol import Queries, Table


def unlisted_nodes(queries: Queries, edges: Table) -> Table:
    """(id, title) for each end of an edge, with no titles."""
    text = """
        SELECT id, CAST(NULL AS STRING) AS title
        FROM (SELECT src AS id FROM {edges} UNION SELECT dst FROM {edges}) AS ids
    """
    return queries.sql(text, edges=edges)


def all_nodes(queries: Queries, edges: Table, listed: Table, columns: Sequence[str]) -> Table:
    """(id, *columns) for each id that is listed or is an end of an edge.

    An id that is listed twice gets the lowest value in each column, and one that is not listed gets nulls.
    """
    nulls = ", ".join("NULL" for _ in columns)
    text = f"""
        WITH mentions AS (
            SELECT id, {", ".join(columns)} FROM {{listed}}
            UNION ALL SELECT src, {nulls} FROM {{edges}}
            UNION ALL SELECT dst, {nulls} FROM {{edges}}
        )
        SELECT id, {", ".join(f"min({column}) AS {column}" for column in columns)} FROM mentions GROUP BY id
    """
    return queries.sql(text, edges=edges, listed=listed)


def number_edges(queries: Queries, edges: Table, nodes: Table) -> Table:
    """(src, dst, weight) for the edges that can be walked: no self-loops, and none that weighs 0."""
    text = """
        SELECT /*+ SHUFFLE_HASH(sources, targets) */ sources.node AS src, targets.node AS dst, edges.weight
        FROM {edges} AS edges
        INNER JOIN {nodes} AS sources ON sources.id = edges.src
        INNER JOIN {nodes} AS targets ON targets.id = edges.dst
        WHERE edges.src <> edges.dst AND edges.weight IS DISTINCT FROM 0
    """
    return queries.sql(text, edges=edges, nodes=nodes)
