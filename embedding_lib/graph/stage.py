"""The graph stage: raw nodes and edges in; numbered nodes, kept edges and dropped edges out."""

from contextlib import ExitStack

from pyspark.sql import DataFrame, SparkSession, Window
from pyspark.sql import functions as F

from embedding_lib.backends.spark import analytics
from embedding_lib.backends.spark.frames import read_frame, write_frame
from embedding_lib.graph.edges import degrees, is_walkable, merge_directions, merge_repeats
from embedding_lib.graph.holdout import mark_held_out
from embedding_lib.graph.numbering import number_edges, number_nodes, ordered_nodes, partition_starts
from embedding_lib.graph.pruning import keep_best_targets, keep_within
from embedding_lib.messages.errors import InputError, LimitError
from embedding_lib.messages.progress import progress
from embedding_lib.settings.sections import GraphSettings, Holdout
from embedding_lib.store.locations import Location
from embedding_lib.store.manifests import SCRATCH, Counts, Stage
from embedding_lib.store.tables import CORPUS_NODES, EDGES, MOST_NODES, NODES, RAW_EDGES, RAW_NODES, write_parquet


def build_graph(
    spark: SparkSession, ingest: Stage, settings: GraphSettings, holdout: Holdout | None, folder: Location
) -> Counts:
    listed = read_frame(spark, ingest.location / "edges", RAW_EDGES)
    schema = CORPUS_NODES if "papers" in ingest.counts else RAW_NODES
    titled = read_frame(spark, ingest.location / "nodes", schema) if (ingest.location / "nodes").exists() else None
    weights, unwalkable = _survey(listed)
    counts = {"nodes": _write_nodes(listed, titled, folder)}
    counts |= {"papers": ingest.counts["papers"]} if "papers" in ingest.counts else {}
    nodes = read_frame(spark, folder / "nodes", NODES)
    arcs = number_edges(listed.where(is_walkable()), nodes).withColumn("kept", F.lit(True))
    if weights or settings.directed or settings.max_references:
        arcs = merge_repeats(arcs)
    else:  # merging the directions merges the repeats too, which saves a shuffle
        arcs = arcs.withColumn("weight", F.lit(1.0))

    with ExitStack() as cleanup:

        def reused(frame: DataFrame) -> DataFrame:
            cleanup.callback(frame.unpersist)
            return frame.persist()

        def as_walked(edges: DataFrame) -> DataFrame:
            return edges if settings.directed else merge_directions(edges)

        if settings.needs_graphframes:
            cleanup.enter_context(analytics.checkpoints(spark, folder / SCRATCH / "checkpoints"))
        if holdout:
            marked = reused(mark_held_out(reused(arcs), holdout))
            counts["held_out"] = write_frame(as_walked(marked.where("held")).select(*EDGES.names), folder / "held_out")
            arcs = marked.where(~F.col("held")).drop("held")
        if settings.max_references:
            arcs = reused(arcs)
            arcs = keep_best_targets(arcs, _scores(as_walked(arcs), nodes, settings), settings.max_references)
        edges = as_walked(arcs)
        if settings.min_core:
            edges = reused(edges)
            edges = keep_within(edges, analytics.cores(edges.where("kept")).where(F.col("core") >= settings.min_core))
        if settings.min_component:
            edges = reused(edges)
            edges = keep_within(edges, _in_large_components(edges.where("kept"), settings.min_component))

        prunes = settings.max_references or settings.needs_graphframes
        edges = reused(edges) if prunes else edges
        counts["edges"] = write_frame(edges.where("kept").select(*EDGES.names), folder / "edges")
        if prunes:
            counts["dropped"] = write_frame(edges.where(~F.col("kept")).select(*EDGES.names), folder / "dropped")
        else:
            counts["dropped"] = write_parquet(folder / "dropped" / "part-00000.parquet", EDGES, [])
    if not counts["edges"]:
        cause = "pruning removed them all" if counts["dropped"] else "each one is a self-loop or weighs 0"
        raise InputError(f"No edge is left to walk: {cause}.")
    return counts | unwalkable


def _write_nodes(edges: DataFrame, listed: DataFrame | None, folder: Location) -> int:
    nodes = ordered_nodes(edges, listed).persist()
    try:
        with progress("numbering nodes"):
            starts = partition_starts(nodes)
        if starts[-1] > MOST_NODES:
            raise LimitError(f"The graph has {starts[-1]:,} nodes; the limit is {MOST_NODES:,}.")
        return write_frame(number_nodes(nodes, starts), folder / "nodes")
    finally:
        nodes.unpersist()


def _scores(edges: DataFrame, nodes: DataFrame, settings: GraphSettings) -> DataFrame:
    if settings.rank_by == "degree":
        return degrees(edges).withColumnRenamed("degree", "score")
    ranks = analytics.pagerank(edges, nodes, directed=settings.directed)
    # In single precision, so that ranks which differ only by the order of a sum are ties.
    return ranks.select("node", F.col("pagerank").cast("float").alias("score"))


def _in_large_components(edges: DataFrame, size: int) -> DataFrame:
    members = analytics.components(edges).withColumn("size", F.count("*").over(Window.partitionBy("component")))
    return members.where(F.col("size") >= size)


def _survey(listed: DataFrame) -> tuple[int, Counts]:
    """How many edges have a weight, and how many can never be walked."""
    loops = F.col("src") == F.col("dst")
    totals = listed.agg(F.count("weight"), F.count_if(loops), F.count_if(~loops & (F.col("weight") == 0))).collect()[0]
    return totals[0], {"self_loops": totals[1], "zero_weights": totals[2]}
