"""`run`, and its dry run: from a graph to OUTPUT/embeddings.parquet."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal, NamedTuple, get_args

from embedding_lib.backends.choice import open_backend
from embedding_lib.backends.protocol import Backend
from embedding_lib.ingest.formats.format import Edge
from embedding_lib.ingest.sources import Source, open_source
from embedding_lib.messages.errors import SettingsError
from embedding_lib.models.entry import check_installed
from embedding_lib.models.registry import MODELS
from embedding_lib.pipeline.job import Job, run_recipe
from embedding_lib.pipeline.link_run import with_link_gate
from embedding_lib.pipeline.nodes import nodes_recipe, reading_step, stored_step
from embedding_lib.pipeline.previous import finished_run
from embedding_lib.pipeline.recipe import Recipe
from embedding_lib.settings.choice import Changes, choose_settings, used_by_run
from embedding_lib.settings.schema import Settings
from embedding_lib.store.disk import free_bytes
from embedding_lib.store.manifests import Stage
from embedding_lib.store.workspace import Workspace
from embedding_lib.walks.lengths import sized_for
from embedding_lib.walks.limits import BYTES_PER_TOKEN

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

    from embedding_lib.ingest.sources import Input

StageName = Literal["ingest", "graph", "walk", "train"]

_EDGES_SHOWN = 5
_STAGE_BYTES_PER_EDGE, _STAGE_BYTES_PER_NODE = 32, 64  # of the ingest and graph stages, with short ids and titles


@dataclass(frozen=True)
class Plan:
    """What a run would do. `nodes` is a guess from the input's size unless `nodes_known`."""

    settings: Settings
    backend: str
    reused: dict[str, bool]
    nodes: int
    nodes_known: bool
    training_bytes: int
    disk_bytes: int  # at most, for all stages and the embeddings
    free_disk_bytes: int | None  # None on an object store
    first_edges: list[Edge]  # of an edge list, as (source, target, weight)


class _Opened(NamedTuple):
    job: Job
    last_stage: str
    likely_size: tuple[int, int]  # nodes and edges
    source: Source | None


def run(
    input: "Input | None",
    output: "str | os.PathLike[str]",
    settings: Changes = None,
    *,
    spark: "SparkSession | None" = None,
    until: StageName = "train",
) -> dict[str, Stage]:
    """Turn a graph into OUTPUT/embeddings.parquet, redoing only the stages whose input or settings have changed.

    Parameters
    ----------
    input : a path or URL, "table:NAME", a Spark DataFrame of edges or a GraphFrame. None carries on from what
        `output` has ingested, with its stored settings.
    output : the run's folder, as a path or URL.
    settings : changes to the defaults, such as {"train.dim": 32}.
    spark : a session to run on. It is left running.
    until : the last stage to make.

    Returns
    -------
    Each stage by name, with its `counts`, its `seconds` and whether it was `reused`.

    >>> run("edges.csv", "out", {"train.dim": 32})["graph"].counts["nodes"]
    34
    """
    with _open(input, output, settings, spark, until) as (job, last_stage, _, _):
        if job.settings.graph.needs_graphframes and until != "ingest" and not job.is_finished("graph"):
            job.backend.check_analytics()
        if until == "train":
            check_installed(job.settings.train.model, MODELS[job.settings.train.model].packages)
        return run_recipe(job.workspace, job.backend, job.recipe, last_stage)


def plan(
    input: "Input | None",
    output: "str | os.PathLike[str]",
    settings: Changes = None,
    *,
    spark: "SparkSession | None" = None,
    until: StageName = "train",
) -> Plan:
    """What `run` would do with the same arguments. It writes nothing.

    Returns
    -------
    The settings, the backend, which stages would be reused, the first edges, and the memory and disk needed.

    >>> plan("edges.csv", "out").reused
    {'ingest': True, 'graph': True, 'walk': False, 'train': False}
    """
    with _open(input, output, settings, spark, until) as (job, last_stage, likely_size, source):
        first_edges = source.first_edges(_EDGES_SHOWN) if source else []
        names = list(job.fingerprints)
        reused = {name: job.is_finished(name) for name in names[: names.index(last_stage) + 1]}
    graph = _graph_of_same_input(job)
    nodes, edges = (graph.counts["nodes"], graph.counts["edges"] + graph.counts["dropped"]) if graph else likely_size
    chosen = job.settings
    return Plan(
        chosen,
        job.backend.name,
        reused,
        nodes,
        nodes_known=graph is not None,
        training_bytes=MODELS[chosen.train.model].memory(nodes, edges, chosen),
        disk_bytes=_disk_bytes(nodes, edges, chosen),
        free_disk_bytes=free_bytes(job.workspace.root),
        first_edges=first_edges,
    )


@contextmanager
def _open(
    input: "Input | None", output: "str | os.PathLike[str]", changes: Changes, spark: "SparkSession | None", until: str
) -> Iterator[_Opened]:
    if until not in get_args(StageName):
        raise SettingsError(f'There is no stage "{until}". The stages are {", ".join(get_args(StageName))}.')
    workspace = Workspace(output)
    workspace.claim("run")
    base = workspace.settings if input is None else Settings()
    settings = choose_settings(base, changes, used_by_run, _describe)
    analytics = settings.graph.needs_graphframes and until != "ingest"
    with open_backend(settings, workspace.root, spark=spark, source=input, analytics=analytics) as backend:
        recipe, likely_size, source = _recipe(input, workspace, settings, backend)
        last_stage = recipe.steps[-1].name if until == "walk" else until  # other models take other stages, or none
        yield _Opened(Job(workspace, backend, with_link_gate(recipe)), last_stage, likely_size, source)


def _describe(settings: Settings) -> str:
    return f"`walkvec run` with train.model={settings.train.model} and these other settings"


def _recipe(
    input: "Input | None", workspace: Workspace, settings: Settings, backend: Backend
) -> tuple[Recipe, tuple[int, int], Source | None]:
    if input is not None:
        source = open_source(input, settings, backend, workspace.root)
        recipe = nodes_recipe(reading_step(source), source.name, settings, workspace.root)
        return replace(recipe, shared_inputs=source.shared), source.likely_size, source
    if settings.values(["input", "nodes"]) != workspace.settings.values(["input", "nodes"]):
        raise SettingsError(
            "The input.* settings differ from those that were ingested. Use `walkvec run INPUT OUTPUT`."
        )
    ingest = workspace.current("ingest")
    recipe = nodes_recipe(stored_step(ingest), workspace.record["input"], settings, workspace.root)
    recipe = replace(recipe, stored_as=finished_run(workspace, settings))
    return recipe, (ingest.counts["edges"], ingest.counts["edges"]), None


def _graph_of_same_input(job: Job) -> Stage | None:
    """Pruning drops edges but never nodes, so any graph that was built from this input has the right number."""
    workspace = job.workspace
    if graph := workspace.finished("graph", job.fingerprints["graph"]):
        return graph
    identity = workspace.fingerprint_of("graph")
    is_same_input = workspace.fingerprint_of("ingest") == job.fingerprints["ingest"]
    return workspace.finished("graph", identity) if identity and is_same_input else None


def _disk_bytes(nodes: int, edges: int, settings: Settings) -> int:
    tables = edges * _STAGE_BYTES_PER_EDGE + nodes * _STAGE_BYTES_PER_NODE
    model_and_embeddings = 12 * settings.train.dim * nodes
    model = MODELS[settings.train.model]
    walk = sized_for(nodes, settings).walk
    walks = nodes * walk.per_node * walk.chosen_length * BYTES_PER_TOKEN if "walk" in model.stages else 0
    return tables + model_and_embeddings + walks
