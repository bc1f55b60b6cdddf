import networkx as nx
import numpy as np
import pyarrow as pa
import pytest
from scipy.stats import chisquare

from embedding_lib.graph.holdout import draw_lots
from embedding_lib.settings.sections import Holdout
from embedding_lib.store.locations import Location
from embedding_lib.store.tables import MOST_NODES
from tests.backends.engines import embedded
from tests.graph.stages import built
from tests.support import named_edges


def lots(tmp_path, src, dst, seed):
    with embedded().queries(Location.at(tmp_path)) as queries:
        ends = queries.from_arrow(pa.table({"src": np.int32(src), "dst": np.int32(dst)}))
        arcs = queries.sql("SELECT *, 1e0 AS weight, true AS kept FROM {ends}", ends=ends)
        ordered = queries.sql("SELECT lot FROM {drawn} ORDER BY src, dst", drawn=draw_lots(queries, arcs, seed))
        return np.array(queries.collect(ordered)).ravel()


@pytest.mark.parametrize("first", [0, MOST_NODES - 300])
def test_lots_are_distinct_uniform_and_independent(tmp_path, first):
    src, dst = np.add(np.triu_indices(300, 1), first)
    drawn = lots(tmp_path, src, dst, seed=0)
    assert len(set(drawn)) == len(drawn)
    tenths = drawn // (MOST_NODES**2 // 10)
    other_seed = lots(tmp_path, src, dst, seed=1) // (MOST_NODES**2 // 10)
    for other in (np.roll(tenths, 1), other_seed):
        assert chisquare(np.bincount(10 * tenths + other, minlength=100)).pvalue > 0.001


@pytest.mark.parametrize("share", [0.2, 0.99])
def test_every_node_keeps_an_edge_and_both_directions_go_together(tmp_path, share):
    whole = nx.gnm_random_graph(200, 2000, seed=1).to_directed()
    graph = built(embedded(), tmp_path, whole.edges, holdout=Holdout(share, 3), directed=True)
    kept = set(named_edges(graph))
    held = set(named_edges(graph, "held_out"))
    assert sorted([*kept, *held]) == sorted((str(src), str(dst)) for src, dst in whole.edges)
    assert held == {(dst, src) for src, dst in held}
    assert len({src for src, _ in kept}) == 200
    assert len(held) / 4000 == pytest.approx(min(share, 0.92), abs=0.03)
