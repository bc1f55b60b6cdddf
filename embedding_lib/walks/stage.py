"""DeepWalk and node2vec in tasks: over a CSR that each machine holds once, or else in parts."""

from functools import partial
from typing import Any

import numpy as np

from embedding_lib.backends.machine import gigabytes
from embedding_lib.backends.protocol import Backend, SharedArrays
from embedding_lib.backends.sizing import count_parts, csr_bytes, indexing_bytes, task_memory
from embedding_lib.graph.leaves import find_leaves, save_leaves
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
from embedding_lib.walks.lengths import sized_for
from embedding_lib.walks.limits import check_room
from embedding_lib.walks.sharded import write_sharded
from embedding_lib.walks.shards import Shard, name_shards, start_nodes, walk_rule, write_shard

_TRIAL_WALKS = 1000
_FEWEST_NODES_TO_FOLD, _LEAST_SHARE_TO_FOLD = 50_000, 0.05  # less would save under a second


def write_walks(backend: Backend, graph: Stage, settings: Settings, folder: Location) -> Counts:
    leaves = _choose_leaves(graph, settings.walk)
    counts = {}
    if leaves is not None:
        save_leaves(folder, leaves)
        counts["leaves_left_out"] = int(leaves.sum())
    settings = sized_for(graph.counts["nodes"] - counts.get("leaves_left_out", 0), settings)
    if parts := _choose_parts(backend, graph, settings.walk):
        return write_sharded(backend.run_tasks, graph, settings, parts, folder) | counts
    return (
        _write_broadcast(backend, load_csr(graph, directed=settings.graph.directed, without=leaves), settings, folder)
        | counts
    )


def _choose_leaves(graph: Stage, settings: WalkSettings) -> Bools | None:
    """Those to leave out, or None to walk every node."""
    nodes, is_auto = graph.counts["nodes"], settings.leaves == "auto"
    if settings.leaves == "walk" or (is_auto and nodes < _FEWEST_NODES_TO_FOLD):
        return None
    leaves = find_leaves(graph)
    return leaves if leaves.sum() > (_LEAST_SHARE_TO_FOLD * nodes if is_auto else 0) else None


def _write_broadcast(backend: Backend, csr: Csr, settings: Settings, folder: Location) -> Counts:
    starts, rule = start_nodes(csr), walk_rule(settings)
    walks = len(starts) * settings.walk.per_node
    mean_length = np.diff(make_walks(csr, starts, 0, _TRIAL_WALKS, rule).offsets).mean()  # sinks end walks early
    check_room(folder, int(walks * mean_length))
    shards = name_shards(folder, walks, rule.length)
    if done := len(parquet_files(folder)):
        log.info("walk: %d of %d shards are there already", done, len(shards))
    arrays: list[Any] = [csr.offsets, csr.targets, csr.cumulative, starts]
    del csr, starts
    with backend.share(arrays) as shared:
        tokens = backend.run_tasks("walking", partial(_walk_shard, shared=shared, rule=rule), shards)
    return {"walks": walks, "tokens": sum(tokens), "shards": len(shards)}


def _choose_parts(backend: Backend, graph: Stage, settings: WalkSettings) -> int | None:
    """None to share the graph whole."""
    if settings.strategy == "broadcast":
        return None
    size, executor = (graph.counts["nodes"], graph.counts["edges"]), backend.executor_resources()
    if settings.strategy == "auto":
        needs = {
            "an executor": (csr_bytes(*size), executor.cores * task_memory(executor)),
            "the driver": (indexing_bytes(*size), backend.driver_resources().memory),
        }
        if all(needed <= room for needed, room in needs.values()):
            return None
        why = [f"{gigabytes(needed)} of {gigabytes(room)} on {where}" for where, (needed, room) in needs.items()]
        log.info("walk: sharded, because the whole graph needs %s", " and ".join(why))
    return settings.parts or count_parts(indexing_bytes(*size), executor, "graph")


def _walk_shard(shard: Shard, shared: SharedArrays, rule: WalkRule) -> int:
    offsets, targets, cumulative, starts = shared()
    return write_shard(partial(make_walks, Csr(offsets, targets, cumulative), starts), rule, *shard)
