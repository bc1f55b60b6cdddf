"""The order of the stages, and skipping those that are finished."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING, Any, Literal

from embedding_lib.ingest.sources import Source, open_source
from embedding_lib.results.published import published_stage
from embedding_lib.runtime.errors import SettingsError
from embedding_lib.runtime.manifests import Counts, Stage, fingerprint
from embedding_lib.runtime.progress import log
from embedding_lib.runtime.session import Cluster
from embedding_lib.runtime.settings import Holdout, Settings
from embedding_lib.runtime.storage import Location
from embedding_lib.runtime.workspace import STAGES, Workspace
from embedding_lib.train.memory import check_memory, training_memory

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
        identities = stage_fingerprints(source.fingerprint, chosen)
        published_stage(workspace.embeddings)  # refuse someone else's file before any work
        if (
            chosen.graph.needs_graphframes
            and until != "ingest"
            and not workspace.finished("graph", identities["graph"])
        ):
            cluster.check()
        with workspace.writing(chosen):
            ingest = workspace.stage("ingest", source.fingerprint, source.ingest)
            stages = embed(workspace, cluster, chosen, ingest, until=until)
            if until == "train":
                workspace.clean(STAGES, list(stages.values()))
    return stages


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
    identities = stage_fingerprints(source.fingerprint, chosen)
    stages = {name: _finished(workspace, name, identity) for name, identity in identities.items()}
    graph = stages["graph"] or (stages["ingest"] and _any_graph(workspace, source))
    nodes, edges = (graph.counts["nodes"], graph.counts["edges"]) if graph else source.likely_size
    reused = {name: stages[name] is not None for name in STAGES[: STAGES.index(until) + 1]}
    return Plan(chosen, reused, nodes, bool(graph), training_memory(nodes, edges, chosen.train))


def stage_fingerprints(ingest: str, settings: Settings, holdout: Holdout | None = None) -> dict[str, str]:
    """Each stage's fingerprint covers the one before it and its own settings."""
    identities = {"ingest": ingest}
    for before, name in pairwise(STAGES):
        identities[name] = fingerprint(name, identities[before], settings.affecting(name), holdout)
    return identities


def embed(
    workspace: Workspace,
    cluster: Cluster,
    settings: Settings,
    ingest: Stage,
    *,
    until: StageName = "train",
    holdout: Holdout | None = None,
) -> dict[str, Stage]:
    """The stages after ingest. Each imports its own code, so a run that reuses one does not pay for that."""
    identities = stage_fingerprints(ingest.fingerprint, settings, holdout)
    stages = {"ingest": ingest}

    def graph(folder: Location) -> Counts:
        from embedding_lib.graph.stage import build_graph

        return build_graph(cluster.spark, ingest, settings.graph, holdout, folder)

    def walk(folder: Location) -> Counts:
        from embedding_lib.walks.stage import write_walks

        return write_walks(cluster.spark, stages["graph"], settings, folder)

    def train() -> Stage:
        from embedding_lib.train.stage import train_and_publish

        cluster.stop()
        log.info("train: started")
        return train_and_publish(stages["graph"], stages["walk"], settings, identities["train"], workspace.embeddings)

    workspace.record(ingest, settings)
    for name in STAGES[1 : STAGES.index(until) + 1]:
        if name != "train":
            stages[name] = workspace.stage(name, identities[name], graph if name == "graph" else walk)
        elif done := _finished(workspace, name, identities[name]):
            log.info("train: reused")
            stages[name] = done
        else:
            stages[name] = train()
        workspace.record(stages[name], settings)
        if name == "graph" and until == "train" and not _finished(workspace, "train", identities["train"]):
            check_memory(stages[name].counts["nodes"], stages[name].counts["edges"], settings.train)
    return stages


def reading_settings(workspace: Workspace, changes: Changes) -> Settings:
    """The last run's settings, for a command that measures that run and so may change nothing it depends on."""
    settings = _changed(workspace.settings, changes)
    if any(settings.affecting(name) != workspace.settings.affecting(name) for name in STAGES):
        raise SettingsError(
            "Only spark.* and labels.* settings can be changed here. Change the run with `walkvec run`."
        )
    return settings


def _changed(base: Settings, changes: Changes) -> Settings:
    return changes if isinstance(changes, Settings) else base.changed(changes or {})


def _prepare(
    input: "Input | None", output: "str | os.PathLike[str]", changes: Changes, spark: "SparkSession | None", until: str
) -> tuple[Workspace, Settings, Cluster]:
    if until not in STAGES:
        raise SettingsError(f'There is no stage "{until}". The stages are {", ".join(STAGES)}.')
    workspace = Workspace(output)
    workspace.check_ours()
    settings = _changed(workspace.settings if input is None else Settings(), changes)
    graphframes = settings.graph.needs_graphframes and until != "ingest"
    return workspace, settings, Cluster(settings.spark, spark, graphframes=graphframes)


def _source(input: "Input | None", workspace: Workspace, settings: Settings, cluster: Cluster) -> Source:
    if input is not None:
        return open_source(input, settings, cluster, workspace.root)
    if settings.affecting("ingest") != workspace.settings.affecting("ingest"):
        raise SettingsError(
            "The input.* settings differ from those that were ingested. Use `walkvec run INPUT OUTPUT`."
        )
    ingest = workspace.current("ingest")
    return Source(ingest.fingerprint, (ingest.counts["edges"], ingest.counts["edges"]), lambda _: ingest.counts)


def _finished(workspace: Workspace, name: str, identity: str) -> Stage | None:
    if name != "train":
        return workspace.finished(name, identity)
    stage = published_stage(workspace.embeddings)
    return stage if stage and stage.fingerprint == identity else None


def _any_graph(workspace: Workspace, source: Source) -> Stage | None:
    """The last graph built from this input. Pruning drops edges but never nodes, so it has the right number."""
    identity = workspace.fingerprint_of("graph")
    same_input = workspace.fingerprint_of("ingest") == source.fingerprint
    return workspace.finished("graph", identity) if identity and same_input else None
