import random

import networkx as nx
import pyarrow.parquet as pq
import pytest

from embedding_lib.settings.sections import Holdout
from embedding_lib.store.tables import parquet_files
from tests.backends.engines import embedded, on_spark
from tests.graph.reference import expected_edges
from tests.graph.stages import built
from tests.support import named_edges, rows


def random_edges(seed, weights=()):
    """With repeats, both directions and self-loops."""
    chance = random.Random(seed)
    edges = [(chance.randrange(25), chance.randrange(25)) for _ in range(300)]
    return [(*edge, chance.choice(weights)) for edge in edges] if weights else edges


def contents(graph):
    tables = {}
    for name in graph.location.names():
        if files := parquet_files(graph.location / name):
            values = sorted(tuple(row.values()) for row in rows(graph.location / name))
            schema = pq.read_schema(files[0].path)
            tables[name] = (schema.names, schema.types, values)
    return graph.counts, tables


@pytest.mark.parametrize(
    ("edges", "settings"),
    [
        (random_edges(0), {}),
        (random_edges(1, [0, 0.5, 2]), {"max_references": 3}),
        (random_edges(2, [0, 0.5, 2]), {"directed": True}),
    ],
)
def test_spark_matches_the_reference(spark, tmp_path, edges, settings):
    graph = built(on_spark(spark), tmp_path, edges, **settings)
    assert (named_edges(graph), named_edges(graph, "dropped")) == expected_edges(edges, **settings)
    assert contents(graph) == contents(built(embedded(), tmp_path, edges, **settings))


def test_a_holdout_from_a_weighted_and_pruned_graph_is_the_same(spark, tmp_path):
    edges = random_edges(3, [0.1, 0.7, 1e-9]) * 2 + [(leaf, 0, 1) for leaf in range(100, 120)]
    settings = {"holdout": Holdout(0.3, 2**32 - 1), "max_references": 4}
    counts, tables = contents(built(embedded(), tmp_path, edges, **settings))
    assert counts["held_out"] and counts["dropped"]
    assert contents(built(on_spark(spark), tmp_path, edges, **settings)) == (counts, tables)


def test_pruning_by_pagerank_core_and_component_is_the_same(spark, graphframes, tmp_path):
    edges = nx.disjoint_union(nx.karate_club_graph(), nx.complete_graph(5)).to_directed().edges
    settings = {"max_references": 2, "rank_by": "pagerank", "min_core": 2, "min_component": 6}
    expected = contents(built(embedded(), tmp_path, edges, **settings))
    assert contents(built(on_spark(spark), tmp_path, edges, **settings)) == expected
