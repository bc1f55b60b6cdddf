"""Setting edges aside, before pruning, to measure link prediction on."""

import hashlib

from embedding_lib.backends.protocol import Queries, Table
from embedding_lib.settings.sections import Holdout

_PRIME = 2**31 - 1  # above every node number, and small enough for a product of two residues to fit 63 bits
_ROUNDS = 5


def split_held_out(queries: Queries, arcs: Table, holdout: Holdout) -> tuple[Table, Table]:
    """The arcs that stay, and those of about `share` of the node pairs, less what one of their ends cannot spare.

    Each pair draws a lot, which both of its directions share, so that one cannot give the other away. A node never
    gives up the pair with its highest lot, and so it keeps an edge.
    """
    bound = int(holdout.share * _PRIME**2)
    text = f"""
        WITH ends AS (SELECT src AS node, lot FROM {{drawn}} UNION ALL SELECT dst, lot FROM {{drawn}}),
        at_risk AS (SELECT node, max(lot) AS highest FROM ends GROUP BY node HAVING max(lot) < {bound})
        SELECT src, dst, weight, kept,
            lot < least(coalesce(sources.highest, {bound}), coalesce(targets.highest, {bound})) AS held
        FROM {{drawn}} AS drawn
        LEFT JOIN at_risk AS sources ON sources.node = drawn.src
        LEFT JOIN at_risk AS targets ON targets.node = drawn.dst
    """
    drawn = queries.cache(draw_lots(queries, arcs, holdout.seed))
    marked = queries.cache(queries.sql(text, drawn=drawn))
    staying = queries.sql("SELECT src, dst, weight, kept FROM {marked} WHERE NOT held", marked=marked)
    held = queries.sql("SELECT src, dst, weight, kept FROM {marked} WHERE held", marked=marked)
    return staying, held


def draw_lots(queries: Queries, arcs: Table, seed: int) -> Table:
    """Adds `lot`, which is uniform below the prime's square.

    The engines have no hash in common, so this is a Feistel network on a pair's ends, modulo the prime. That is a
    permutation, so no two pairs draw the same lot.
    """
    text = "SELECT *, CAST(least(src, dst) AS BIGINT) AS x0, CAST(greatest(src, dst) AS BIGINT) AS x1 FROM {arcs}"
    for turn in range(1, _ROUNDS + 1):
        key = int(hashlib.sha256(f"{seed} {turn}".encode()).hexdigest(), 16) % _PRIME
        square = f"((x{turn} + {key}) % {_PRIME}) * ((x{turn} + {key}) % {_PRIME})"
        text = f"SELECT *, (x{turn - 1} + {square}) % {_PRIME} AS x{turn + 1} FROM ({text}) AS turn{turn}"
    lot = f"x{_ROUNDS + 1} * {_PRIME} + x{_ROUNDS}"
    return queries.sql(f"SELECT src, dst, weight, kept, {lot} AS lot FROM ({text}) AS mixed", arcs=arcs)
