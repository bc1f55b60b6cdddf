"""The recipe for the nodes of one graph: ingest, graph, the stages that the model needs, and training."""

from typing import Any

from embedding_lib.backends.machine import gigabytes
from embedding_lib.ingest.cord19.migration import ONE_ROW_FOR_EACH_ID
from embedding_lib.ingest.sources import Source, side_versions
from embedding_lib.messages.errors import LimitError
from embedding_lib.models.entry import Training
from embedding_lib.models.registry import MODELS
from embedding_lib.pipeline.gates import check_graph_size
from embedding_lib.pipeline.job import Job
from embedding_lib.pipeline.recipe import Fit, Recipe, Step
from embedding_lib.pipeline.stages import STAGES
from embedding_lib.settings.schema import Settings
from embedding_lib.settings.sections import Holdout
from embedding_lib.store.disk import free_bytes
from embedding_lib.store.locations import Location
from embedding_lib.store.manifests import Counts, Stage, read_manifest
from embedding_lib.store.published import Fitted

_INGEST_REVISION = 4
_GRAPH_REVISION = 2

# These say how to train, and not what. The earlier run counts by its version, not by its name.
_NO_PART_OF_RESULT = ("walk.strategy", "walk.parts", "train.engine", "train.previous", "train.checkpoint_seconds")


def reading_step(source: Source) -> Step:
    return Step("ingest", _INGEST_REVISION, source.fingerprint, lambda _, folder: source.ingest(folder))


def stored_step(ingest: Stage) -> Step:
    """An ingest stage that is there already, and whose input may be gone."""
    return Step("ingest", _INGEST_REVISION, None, lambda *_: ingest.counts, stored_as=ingest.fingerprint)


def nodes_recipe(
    ingest: Step, input: str | None, settings: Settings, output: Location, holdout: Holdout | None = None
) -> Recipe:
    model, training = MODELS[settings.train.model], _NodeTraining()

    def build_graph(job: Job, folder: Location) -> Counts:
        return _build_graph(job, holdout, folder)

    graph = Step("graph", _GRAPH_REVISION, [settings.values(["graph"]), holdout], build_graph, check=training.check)
    middle = [STAGES[name].step(name, settings) for name in model.stages]
    fit = Fit(model.revision, [_training_values(settings), side_versions(settings.features.file, output)], training.fit)
    return Recipe("run", input, settings, (ingest, graph, *middle), fit)


def with_threads(job: Job) -> Settings:
    threads = job.settings.train.threads or job.backend.driver_resources().cores
    return job.settings.changed({"train.threads": threads})


def _training_values(settings: Settings) -> dict[str, Any]:
    model = MODELS[settings.train.model]
    values = settings.values(["seed", "train.model", *model.uses(settings)])
    return {key: value for key, value in values.items() if key not in _NO_PART_OF_RESULT} | model.implied(settings)


def _build_graph(job: Job, holdout: Holdout | None, folder: Location) -> Counts:
    from embedding_lib.graph.stage import build_graph

    ingest = job.stages["ingest"]
    corpus = {"papers": ingest.counts["papers"]} if "papers" in ingest.counts else {}
    is_format_1 = (read_manifest(ingest.location) or {}).get("format_version") == 1
    migration = {"nodes_query": ONE_ROW_FOR_EACH_ID} if corpus and is_format_1 else {}
    counts = build_graph(job.backend, ingest, job.settings.graph, holdout, folder, **migration)
    return {"nodes": counts["nodes"]} | corpus | counts


class _NodeTraining:
    """`check` refuses what cannot be trained or published, before the work that leads up to that."""

    def __init__(self) -> None:
        self._blocks: int | None = None
        self._prepared: Any = None

    def check(self, job: Job) -> None:
        settings, graph = job.settings, job.stages["graph"]
        model = MODELS[settings.train.model]
        if earlier := job.previous or job.published:
            check_graph_size(job.stages, job.recipe.input, earlier, settings, is_update=job.previous is not None)
        self._blocks = model.spread(graph, settings, job.backend)
        if not self._blocks:
            _check_memory(job)
        _check_disk(job)
        self._prepared = model.prepare(graph, settings)

    def fit(self, job: Job, file: Location) -> Fitted:
        model = MODELS[job.settings.train.model]
        settings = with_threads(job)
        if not self._blocks:
            job.backend.release()
        return model.fit(Training(job.stages, settings, job.backend, file, self._prepared, self._blocks, job.previous))


def _check_memory(job: Job) -> None:
    settings, counts = job.settings, job.stages["graph"].counts
    model, available = MODELS[settings.train.model], job.backend.driver_resources().memory
    needed = model.memory(counts["nodes"], counts["edges"] + counts["dropped"], settings)
    if needed > available:
        raise LimitError(
            f"Training {counts['nodes']:,} nodes in {settings.train.dim} dimensions needs {gigabytes(needed)} of "
            f"memory, and there is {gigabytes(available)}. {model.memory_advice}, or give the driver more memory."
        )


def _check_disk(job: Job) -> None:
    needed = 4 * job.settings.train.dim * job.stages["graph"].counts["nodes"]
    free = free_bytes(job.workspace.root)
    if free is not None and needed > free:
        raise LimitError(f"The embeddings would take {gigabytes(needed)}, and the disk has {gigabytes(free)} free.")
