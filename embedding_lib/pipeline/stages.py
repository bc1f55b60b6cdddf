"""The stages that a model may ask for between graph and train. A new one is a module, and a line in `STAGES`."""

from dataclasses import dataclass
from pkgutil import resolve_name

from embedding_lib.pipeline.job import Job
from embedding_lib.pipeline.recipe import Step
from embedding_lib.settings.schema import Settings
from embedding_lib.store.locations import Location
from embedding_lib.store.manifests import Counts


@dataclass(frozen=True)
class StageKind:
    """`function` takes (backend, graph stage, settings, folder), and must be able to resume in that folder.

    It is named, not imported, so that a run which reuses the stage does not load its kernels.
    """

    function: str
    revision: int
    settings: tuple[str, ...]  # that its result depends on

    def step(self, name: str, settings: Settings) -> Step:
        return Step(name, self.revision, settings.values(self.settings), self._build, resumable=True)

    def _build(self, job: Job, folder: Location) -> Counts:
        return dict(resolve_name(self.function)(job.backend, job.stages["graph"], job.settings, folder))


_WALK_SETTINGS = ("seed", "walk.per_node", "walk.length", "walk.p", "walk.q", "walk.leaves")

STAGES = {
    "walk": StageKind("embedding_lib.walks.stage:write_walks", 3, _WALK_SETTINGS),
    "context": StageKind("embedding_lib.models.graph_bert.contexts:write_contexts", 1, ("bert.context",)),
}
