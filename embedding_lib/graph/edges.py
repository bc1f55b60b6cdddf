"""From listed edges to a simple graph. Tables have the columns src, dst and weight, and once merged `kept`."""

from embedding_lib.backends.protocol import Queries, Table

_LARGEST_DOUBLE = "1.7976931348623157e308"


def merge_repeats(queries: Queries, edges: Table) -> Table:
    """One edge for each ordered pair. Weights add up; without weights, every edge weighs 1.

    The last bits of a sum of three or more depend on its order, so such a sum keeps only 24, as a float does.
    Dividing by a power of two first brings any double into a float's range, and changes none of those bits.
    """
    text = f"""
        WITH sums AS (
            SELECT src, dst, count(weight) AS terms, least(coalesce(sum(weight), 1e0), {_LARGEST_DOUBLE}) AS total
            FROM {{edges}} GROUP BY src, dst
        ),
        scaled AS (SELECT *, power(2e0, greatest(-1000, least(1000, floor(log2(total))))) AS unit FROM sums)
        SELECT src, dst,
            CASE WHEN terms < 3 THEN total
                ELSE least(CAST(CAST(total / unit AS FLOAT) AS DOUBLE) * unit, {_LARGEST_DOUBLE}) END AS weight,
            true AS kept
        FROM scaled
    """
    return queries.sql(text, edges=edges)


def with_unit_weights(queries: Queries, edges: Table) -> Table:
    return queries.sql("SELECT src, dst, 1e0 AS weight, true AS kept FROM {edges}", edges=edges)


def merge_directions(queries: Queries, arcs: Table) -> Table:
    """One edge for each unordered pair, the way round that it was listed.

    It takes the larger of the two directions' weights, so listing an edge both ways does not double it, and it is
    kept if either direction is.
    """
    text = """
        WITH pairs AS (
            SELECT least(src, dst) AS low, greatest(src, dst) AS high,
                min(src) AS first_src, max(weight) AS weight, bool_or(kept) AS kept
            FROM {arcs} GROUP BY least(src, dst), greatest(src, dst)
        )
        SELECT first_src AS src, CASE WHEN first_src = low THEN high ELSE low END AS dst, weight, kept FROM pairs
    """
    return queries.sql(text, arcs=arcs)


def kept_edges(queries: Queries, edges: Table) -> Table:
    return queries.sql("SELECT src, dst, weight FROM {edges} WHERE kept", edges=edges)


def dropped_edges(queries: Queries, edges: Table) -> Table:
    return queries.sql("SELECT src, dst, weight FROM {edges} WHERE NOT kept", edges=edges)


def degrees(queries: Queries, edges: Table) -> Table:
    """(node, degree): the edges that a node is either end of."""
    text = """
        SELECT node, count(*) AS degree
        FROM (SELECT src AS node FROM {edges} UNION ALL SELECT dst FROM {edges}) AS ends
        GROUP BY node
    """
    return queries.sql(text, edges=edges)
