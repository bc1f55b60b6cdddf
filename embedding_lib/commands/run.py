"""The order of the stages, and skipping those that are finished."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, get_args

from embedding_lib.backends.spark.session import Cluster
from embedding_lib.ingest.sources import Source, open_source
from embedding_lib.messages.errors import SettingsError
from embedding_lib.models.extras import check_installed
from embedding_lib.models.memory import training_memory
from embedding_lib.pipeline.gates import check_count, check_links
from embedding_lib.pipeline.job import Job
from embedding_lib.settings.schema import Settings
from embedding_lib.store.manifests import Stage
from embedding_lib.store.workspace import STAGES, Workspace

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

    from embedding_lib.ingest.sources import Input

StageName = Literal["ingest", "graph", "walk", "train"]
Changes = Settings | Mapping[str, Any] | None


@dataclass(frozen=True)
class Plan:
    """What a run would do. `nodes` is a guess from the input's size unless `nodes_known`."""

    settings: Settings
    reused: dict[str, bool]
    nodes: int
    nodes_known: bool
    training_bytes: int


def run(
    input: "Input | None",
    output: "str | os.PathLike[str]",
    settings: Changes = None,
    *,
    spark: "SparkSession | None" = None,
    until: StageName = "train",
) -> dict[str, Stage]:
    """Turn a graph into OUTPUT/embeddings.parquet, redoing only the stages whose input or settings have changed.

    `input` is a path or URL, "table:NAME", a DataFrame of edges or a GraphFrame. None carries on from what OUTPUT
    has ingested, with its settings. `settings` holds changes, such as {"train.dim": 32}. A Spark session that is
    passed or already running is used and left running.
    """
    workspace, chosen, cluster = _prepare(input, output, settings, spark, until)
    with cluster:
        source = _source(input, workspace, chosen, cluster)
        job = Job(workspace, cluster, chosen, source.fingerprint)  # refuses what it can before anything is written
        if chosen.graph.needs_graphframes and until != "ingest" and not job.finished("graph"):
            cluster.check()
        if until == "train":
            check_installed(chosen.train.model)
        workspace.input = source.name
        with workspace.writing(chosen):
            job = Job(workspace, cluster, chosen, source.fingerprint)  # another run may have published in between
            cluster.expect(workspace.lock.file, source.shared)
            _advance(job, source, until)
    return job.stages


def _advance(job: Job, source: Source, until: StageName) -> None:
    ingest = job.ingest(source.ingest)
    if until == "ingest":
        return
    job.graph(ingest)
    if publishes := until == "train" and not job.finished("train"):
        check_count(job.published, job.workspace.input, job.stages["graph"].counts["nodes"], "nodes", job.settings)
        job.check_training()
    if until != "graph":
        job.sample()
    if publishes:
        check_links(job)
    if until == "train":
        job.train()


def plan(
    input: "Input | None",
    output: "str | os.PathLike[str]",
    settings: Changes = None,
    *,
    spark: "SparkSession | None" = None,
    until: StageName = "train",
) -> Plan:
    """What `run` would do with the same arguments. It writes nothing."""
    workspace, chosen, cluster = _prepare(input, output, settings, spark, until)
    with cluster:
        source = _source(input, workspace, chosen, cluster)
    job = Job(workspace, cluster, chosen, source.fingerprint)
    stages = {name: job.finished(name) for name in chosen.stages}
    graph = stages["graph"] or (stages["ingest"] and _any_graph(workspace, source))
    nodes, edges = (graph.counts["nodes"], graph.counts["edges"]) if graph else source.likely_size
    wanted = STAGES[: STAGES.index("context" if until == "walk" else until) + 1]
    reused = {name: stage is not None for name, stage in stages.items() if name in wanted}
    return Plan(chosen, reused, nodes, bool(graph), training_memory(nodes, edges, chosen))


def reading_settings(workspace: Workspace, changes: Changes) -> Settings:
    """The last run's settings, for a command that measures that run and so may change nothing it depends on."""
    settings = changed(workspace.settings, changes)
    if any(settings.affecting(name) != workspace.settings.affecting(name) for name in STAGES):
        raise SettingsError(
            "Only spark.* and labels.* settings can be changed here. Change the run with `walkvec run`."
        )
    return settings


def changed(base: Settings, changes: Changes) -> Settings:
    return changes if isinstance(changes, Settings) else base.changed(changes or {})


def _prepare(
    input: "Input | None", output: "str | os.PathLike[str]", changes: Changes, spark: "SparkSession | None", until: str
) -> tuple[Workspace, Settings, Cluster]:
    if until not in get_args(StageName):
        raise SettingsError(f'There is no stage "{until}". The stages are {", ".join(get_args(StageName))}.')
    workspace = Workspace(output)
    workspace.claim("run")
    settings = changed(workspace.settings if input is None else Settings(), changes)
    graphframes = settings.graph.needs_graphframes and until != "ingest"
    return workspace, settings, Cluster(settings.spark, spark, graphframes=graphframes, output=workspace.root)


def _source(input: "Input | None", workspace: Workspace, settings: Settings, cluster: Cluster) -> Source:
    if input is not None:
        return open_source(input, settings, cluster, workspace.root)
    if settings.affecting("ingest") != workspace.settings.affecting("ingest"):
        raise SettingsError(
            "The input.* settings differ from those that were ingested. Use `walkvec run INPUT OUTPUT`."
        )
    ingest = workspace.current("ingest")
    size = ingest.counts["edges"], ingest.counts["edges"]
    return Source(ingest.fingerprint, size, lambda _: ingest.counts, workspace.input)


def _any_graph(workspace: Workspace, source: Source) -> Stage | None:
    """The last graph built from this input. Pruning drops edges but never nodes, so it has the right number."""
    identity = workspace.fingerprint_of("graph")
    same_input = workspace.fingerprint_of("ingest") == source.fingerprint
    return workspace.finished("graph", identity) if identity and same_input else None
