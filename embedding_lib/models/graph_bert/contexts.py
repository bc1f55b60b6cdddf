"""The context stage: each node's most intimate nodes, found across the executors."""

from contextlib import suppress
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from embedding_lib.backends.spark.frames import received, run_tasks, shipped
from embedding_lib.backends.spark.session import Cluster
from embedding_lib.graph.stored import load_csr, load_strengths
from embedding_lib.kernels.compiling import Doubles
from embedding_lib.kernels.csr import Csr
from embedding_lib.kernels.intimacy import Contexts, find_contexts
from embedding_lib.messages.errors import DamagedStageError
from embedding_lib.settings.schema import Settings
from embedding_lib.settings.sections import BertSettings
from embedding_lib.store.locations import Location
from embedding_lib.store.manifests import Counts, Stage
from embedding_lib.store.tables import CONTEXTS, count_rows, read_folder, write_parquet

_SHARD_NODES = 1 << 14
_TOLERANCE = 1e-2  # by default, over the context's size: a larger context reaches fainter nodes


def write_contexts(cluster: Cluster, graph: Stage, settings: Settings, folder: Location) -> Counts:
    nodes = graph.counts["nodes"]
    spans = [range(first, min(nodes, first + _SHARD_NODES)) for first in range(0, nodes, _SHARD_NODES)]
    shards = [(span, folder / f"part-{number:06}.parquet") for number, span in enumerate(spans)]
    with shipped(cluster.spark, [*load_csr(graph, directed=False)[:3], sum(load_strengths(graph))]) as names:
        run_tasks(cluster.spark, "finding contexts", partial(_task, names=names, settings=settings.bert), shards)
    return {"contexts": nodes, "shards": len(shards)}


def contexts_of(graph: Csr, strengths: Doubles, centres: range, settings: BertSettings) -> Contexts:
    return find_contexts(
        graph, strengths, centres, settings.context, settings.tolerance or _TOLERANCE / settings.context
    )


def _task(shard: tuple[range, Location], names: list[str], settings: BertSettings) -> None:
    with suppress(FileNotFoundError, pa.ArrowInvalid):
        if count_rows(shard[1]) == len(shard[0]):
            return
    offsets, targets, cumulative, strengths = received(names)
    contexts = contexts_of(Csr(offsets, targets, cumulative), strengths, shard[0], settings)
    columns = [pa.FixedSizeListArray.from_arrays(matrix.ravel(), settings.context) for matrix in contexts]
    write_parquet(shard[1], CONTEXTS, [pa.table(columns, CONTEXTS.names).cast(CONTEXTS)])


def load_contexts(stage: Stage) -> Contexts:
    table = read_folder(stage.location, CONTEXTS)
    if len(table) != stage.counts["contexts"]:
        raise DamagedStageError(f"{stage.location} is damaged. Delete it and rerun.")
    return Contexts(*(np.asarray(pc.list_flatten(column)).reshape(len(table), -1) for column in table.columns))
