"""The context stage: each node's most intimate nodes, found across the executors."""

from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from embedding_lib.backends.protocol import Backend, SharedArrays
from embedding_lib.graph.stored import load_csr, load_strengths
from embedding_lib.kernels.compiling import Doubles
from embedding_lib.kernels.csr import Csr
from embedding_lib.kernels.intimacy import Contexts, find_contexts
from embedding_lib.messages.errors import DamagedStageError
from embedding_lib.models.graph_bert import BertSettings
from embedding_lib.settings.schema import Settings
from embedding_lib.store.checksums import holds_rows
from embedding_lib.store.locations import Location
from embedding_lib.store.manifests import Counts, Stage
from embedding_lib.store.tables import CONTEXTS, read_folder, write_parquet

_SHARD_NODES = 1 << 14
_TOLERANCE = 1e-2  # over the context's size: a larger context reaches fainter nodes


def write_contexts(backend: Backend, graph: Stage, settings: Settings, folder: Location) -> Counts:
    nodes = graph.counts["nodes"]
    spans = [range(first, min(nodes, first + _SHARD_NODES)) for first in range(0, nodes, _SHARD_NODES)]
    shards = [(span, folder / f"part-{number:06}.parquet") for number, span in enumerate(spans)]
    csr = load_csr(graph, directed=False)
    with backend.share([csr.offsets, csr.targets, csr.cumulative, np.add(*load_strengths(graph))]) as shared:
        task = partial(_task, shared=shared, size=settings.section(BertSettings).context)
        backend.run_tasks("finding contexts", task, shards)
    return {"contexts": nodes, "shards": len(shards)}


def contexts_of(graph: Csr, strengths: Doubles, centres: range, size: int) -> Contexts:
    return find_contexts(graph, strengths, centres, size, _TOLERANCE / size)


def _task(shard: tuple[range, Location], shared: SharedArrays, size: int) -> None:
    centres, file = shard
    if holds_rows(file, len(centres)):
        return
    offsets, targets, cumulative, strengths = shared()
    contexts = contexts_of(Csr(offsets, targets, cumulative), strengths, centres, size)
    columns = [pa.FixedSizeListArray.from_arrays(matrix.ravel(), size) for matrix in contexts]
    write_parquet(file, CONTEXTS, [pa.table(columns, CONTEXTS.names).cast(CONTEXTS)], write_page_checksum=True)


def load_contexts(stage: Stage) -> Contexts:
    table = read_folder(stage.location, CONTEXTS)
    if len(table) != stage.counts["contexts"]:
        raise DamagedStageError(f"{stage.location} is damaged. Delete it and rerun.")
    return Contexts(*(np.asarray(pc.list_flatten(column)).reshape(len(table), -1) for column in table.columns))
