"""The memory that training needs, known before any of it is spent."""

from embedding_lib.backends.machine import gigabytes
from embedding_lib.backends.sizing import block_bytes, count_parts
from embedding_lib.backends.spark.jvm import driver_resources
from embedding_lib.backends.spark.session import Cluster, executor_resources, is_local_master
from embedding_lib.kernels.lanes import padded
from embedding_lib.messages.errors import LimitError
from embedding_lib.messages.progress import log
from embedding_lib.settings.schema import Settings
from embedding_lib.store.manifests import Stage

_FIXED_BYTES = 400 << 20  # the interpreter, the libraries and the threads' buffers
_BYTES_PER_EDGE = 24


def training_memory(nodes: int, edges: int, chosen: Settings) -> int:
    """In bytes: the matrices, what is kept for each node, and the graph. The Spark engine's tasks share it out."""
    engine, dim = chosen.train.chosen_engine, chosen.train.dim
    if engine == "spark":
        return block_bytes(nodes, edges, dim)
    node_bytes = {
        "native": 8 * padded(dim) + 48,
        "gensim": 8 * dim + 250,
        "line": 12 * padded(dim) + 100,
        "sdne": 24 * chosen.sdne.hidden + 8 * dim + 48,  # two layers as wide as the graph, with Adam's two moments
        "graph-bert": 4 * dim + 20 * chosen.bert.context + 1500,  # mostly the features of a title, and its neighbours'
    }
    return (
        _FIXED_BYTES * (2 if engine in ("sdne", "graph-bert") else 1)
        + nodes * node_bytes[engine]
        + edges * _BYTES_PER_EDGE
    )


def choose_blocks(graph: Stage, chosen: Settings, cluster: Cluster) -> int | None:
    """The Spark engine's blocks, or None if the driver trains. A model that fits neither is refused."""
    nodes, edges, settings = graph.counts["nodes"], graph.counts["edges"], chosen.train
    if settings.engine != "spark":
        needed, room = training_memory(nodes, edges, chosen), driver_resources().memory
        if needed <= room:
            return None
        why = f"{nodes:,} nodes in {settings.dim} dimensions needs {gigabytes(needed)} of memory"
        why += f", and there is {gigabytes(room)}"
        if (
            settings.engine != "auto"
            or not settings.suits_spark
            or is_local_master(str(cluster.spark.sparkContext.master))
        ):
            other_way = ", set train.engine=spark" * settings.suits_spark + " or sdne.hidden" * (
                settings.model == "sdne"
            )
            raise LimitError(f"Training {why}. Lower train.dim{other_way}, or give the driver more memory.")
        log.info("train: on the executors, because on the driver training %s", why)
    return settings.blocks or count_parts(
        block_bytes(nodes, edges, settings.dim), executor_resources(cluster.spark), "model"
    )
