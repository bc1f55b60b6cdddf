"""The graph stage: raw nodes and edges in; numbered nodes, kept edges and dropped edges out."""

from embedding_lib.backends.protocol import Backend, Queries, Table
from embedding_lib.graph.edges import dropped_edges, kept_edges, merge_directions, merge_repeats, with_unit_weights
from embedding_lib.graph.holdout import split_held_out
from embedding_lib.graph.numbering import edge_ends, listed_and_edge_ends, number_edges
from embedding_lib.graph.pruning import keep_best_targets, keep_core, keep_large_components, target_scores
from embedding_lib.messages.errors import InputError
from embedding_lib.settings.sections import GraphSettings, Holdout
from embedding_lib.store.locations import Location
from embedding_lib.store.manifests import SCRATCH, Counts, Stage
from embedding_lib.store.tables import EDGES, NODES, RAW_EDGES, open_parquet, parquet_files, write_parquet

_SURVEY = """
    SELECT count(*), count(weight), count(CASE WHEN src = dst THEN 1 END),
        count(CASE WHEN src <> dst AND weight = 0 THEN 1 END)
    FROM {edges}
"""


def build_graph(
    backend: Backend,
    ingest: Stage,
    settings: GraphSettings,
    holdout: Holdout | None,
    folder: Location,
    *,
    nodes_query: str = "SELECT * FROM {nodes}",
) -> Counts:
    """Write the tables nodes, edges and dropped in `folder`, and held_out if there is a `holdout`.

    Nodes keep every column that the ingest stage lists them with. `nodes_query` is applied to those listed nodes
    first, and must keep their columns' names.
    """
    with backend.queries(folder / SCRATCH) as queries:
        listed = queries.read(ingest.location / "edges", RAW_EDGES)
        rows, weights, self_loops, zero_weights = queries.collect(queries.sql(_SURVEY, edges=listed))[0]
        mentions = _mentions(queries, listed, ingest.location / "nodes", nodes_query)
        counts = {"nodes": queries.write_numbered(mentions, folder / "nodes")}
        nodes = queries.read(folder / "nodes", NODES)
        arcs = number_edges(queries, listed, nodes)
        if weights or settings.directed or settings.max_references:
            arcs = merge_repeats(queries, arcs)
        else:  # merging the directions merges the repeats too, which saves a shuffle
            arcs = with_unit_weights(queries, arcs)
        if holdout:
            arcs, held = split_held_out(queries, arcs, holdout)
            held = kept_edges(queries, _as_walked(queries, held, settings))
            counts["held_out"] = queries.write(held, folder / "held_out")
        counts |= _write_edges(queries, arcs, nodes, settings, folder)
    if not counts["edges"]:
        cause = "pruning removed them all" if counts["dropped"] else "each one is a self-loop or weighs 0"
        raise InputError(f"No edge is left to walk: {cause}.")
    counts |= {"self_loops": self_loops, "zero_weights": zero_weights}
    accounted = sum(count for name, count in counts.items() if name != "nodes")
    return counts | {"repeats": rows - accounted}


def _mentions(queries: Queries, edges: Table, listed_folder: Location, nodes_query: str) -> Table:
    files = parquet_files(listed_folder)
    if not files:
        return edge_ends(queries, edges)
    with open_parquet(files[0]) as file:
        schema = file.schema_arrow
    listed = queries.sql(nodes_query, nodes=queries.read(listed_folder, schema))
    return listed_and_edge_ends(queries, listed, edges, [name for name in schema.names if name != "id"])


def _write_edges(queries: Queries, arcs: Table, nodes: Table, settings: GraphSettings, folder: Location) -> Counts:
    if settings.max_references or settings.min_core or settings.min_component:
        edges = _pruned(queries, arcs, nodes, settings)
        dropped = queries.write(dropped_edges(queries, edges), folder / "dropped")
    else:
        edges = _as_walked(queries, arcs, settings)
        dropped = write_parquet(folder / "dropped" / "part-00000.parquet", EDGES, [])
    return {"edges": queries.write(kept_edges(queries, edges), folder / "edges"), "dropped": dropped}


def _pruned(queries: Queries, arcs: Table, nodes: Table, settings: GraphSettings) -> Table:
    if settings.max_references:
        arcs = queries.cache(arcs)
        scores = target_scores(queries, _as_walked(queries, arcs, settings), nodes, settings)
        arcs = keep_best_targets(queries, arcs, scores, settings.max_references)
    edges = queries.cache(_as_walked(queries, arcs, settings))
    if settings.min_core:
        edges = queries.cache(keep_core(queries, edges, settings.min_core))
    if settings.min_component:
        edges = queries.cache(keep_large_components(queries, edges, settings.min_component))
    return edges


def _as_walked(queries: Queries, arcs: Table, settings: GraphSettings) -> Table:
    return arcs if settings.directed else merge_directions(queries, arcs)
