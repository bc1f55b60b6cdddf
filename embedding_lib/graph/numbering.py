"""The graph's nodes, and its edges by node number. `Queries.write_numbered` gives the numbers."""

from collections.abc import Sequence

from embedding_lib.backends.protocol import Queries, Table


def edge_ends(queries: Queries, edges: Table) -> Table:
    """(id) for each end of each edge."""
    return queries.sql("SELECT src AS id FROM {edges} UNION ALL SELECT dst FROM {edges}", edges=edges)


def listed_and_edge_ends(queries: Queries, listed: Table, edges: Table, columns: Sequence[str]) -> Table:
    """(id, *columns) for each listed node, and with nulls for each end of each edge."""
    nulls = ", ".join("NULL" for _ in columns)
    text = f"""
        SELECT id, {", ".join(columns)} FROM {{listed}}
        UNION ALL SELECT src, {nulls} FROM {{edges}}
        UNION ALL SELECT dst, {nulls} FROM {{edges}}
    """
    return queries.sql(text, listed=listed, edges=edges)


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
