"""DeepWalk and node2vec across the executors: over a CSR that each of them holds once, or else in parts."""

from functools import partial

from pyspark.sql import SparkSession

from embedding_lib.backends.machine import available_cores, gigabytes
from embedding_lib.backends.sizing import count_parts, csr_bytes, indexing_bytes, task_memory
from embedding_lib.backends.spark.frames import received, run_tasks, shipped
from embedding_lib.backends.spark.jvm import driver_resources
from embedding_lib.backends.spark.session import Cluster, executor_resources
from embedding_lib.graph.stored import load_csr
from embedding_lib.kernels.compiling import Bools
from embedding_lib.kernels.csr import Csr
from embedding_lib.kernels.walks import WalkRule, make_walks
from embedding_lib.messages.progress import log
from embedding_lib.settings.schema import Settings
from embedding_lib.settings.sections import WalkSettings
from embedding_lib.store.locations import Location
from embedding_lib.store.manifests import Counts, Stage
from embedding_lib.store.tables import parquet_files
from embedding_lib.walks.sharded import write_sharded
from embedding_lib.walks.shards import Shard, name_shards, start_nodes, walk_rule, write_in_threads, write_shard

_UPDATE_WALKS = 3  # times as many from a changed node, which other nodes' walks no longer visit
_FEW_TOKENS = 1 << 25  # threads walk fewer sooner than Spark could start, or an update's graph be shipped


def write_walks(
    cluster: Cluster,
    graph: Stage,
    settings: Settings,
    folder: Location,
    only: Bools | None = None,
    csr: Csr | None = None,
) -> Counts:
    """An update walks `only` from the nodes that have changed, and may have loaded the `csr` already."""
    most_tokens = graph.counts["nodes"] * settings.walk.per_node * settings.walk.length
    small = (
        settings.walk.strategy == "auto" and max(most_tokens, graph.counts["edges"]) <= _FEW_TOKENS and cluster.is_idle
    )
    if only is None and not small and (parts := _choose_parts(cluster.spark, graph, settings.walk)):
        return write_sharded(partial(run_tasks, cluster.spark), graph, settings, parts, folder)
    csr = csr or load_csr(graph, directed=settings.graph.directed)
    starts = start_nodes(csr)
    per_node = settings.walk.per_node
    if only is not None:
        everyone, starts = len(starts), starts[only[starts]]
        per_node *= min(_UPDATE_WALKS, everyone // max(1, len(starts)))
    rule = walk_rule(settings)
    walks = len(starts) * per_node
    shards = name_shards(folder, walks, rule.length)
    if done := len(parquet_files(folder)):
        log.info("walk: %d of %d shards are there already", done, len(shards))
    if (small or only is not None) and walks * rule.length <= _FEW_TOKENS:
        tokens = write_in_threads(csr, starts, rule, shards, available_cores())
    else:
        with shipped(cluster.spark, [*csr[:3], starts]) as names:
            del csr, starts
            tokens = run_tasks(cluster.spark, "walking", partial(_walk_shard, names=names, rule=rule), shards)
    return {"walks": walks, "tokens": sum(tokens), "shards": len(shards)}


def _choose_parts(spark: SparkSession, graph: Stage, settings: WalkSettings) -> int | None:
    """None to broadcast the graph whole."""
    if settings.strategy == "broadcast":
        return None
    size, executor = (graph.counts["nodes"], graph.counts["edges"]), executor_resources(spark)
    if settings.strategy == "auto":
        needs = {
            "an executor": (csr_bytes(*size), executor.cores * task_memory(executor)),
            "the driver": (indexing_bytes(*size), driver_resources().memory),
        }
        fits = all(needed <= room for needed, room in needs.values())
        why = " and ".join(
            f"{gigabytes(needed)} of {gigabytes(room)} on {where}" for where, (needed, room) in needs.items()
        )
        log.info("walk: %s, because the whole graph needs %s", "broadcast" if fits else "sharded", why)
        if fits:
            return None
    return settings.parts or count_parts(indexing_bytes(*size), executor, "graph")


def _walk_shard(shard: Shard, names: list[str], rule: WalkRule) -> int:
    offsets, targets, cumulative, starts = received(names)
    return write_shard(partial(make_walks, Csr(offsets, targets, cumulative), starts), rule, *shard)
