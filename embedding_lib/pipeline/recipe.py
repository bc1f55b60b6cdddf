"""What a command asks the runner to make: some stages, and then embeddings."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from embedding_lib.settings.schema import Settings
from embedding_lib.store.locations import Location
from embedding_lib.store.manifests import Counts, fingerprint
from embedding_lib.store.published import Fitted

if TYPE_CHECKING:
    from embedding_lib.pipeline.job import Job


@dataclass(frozen=True)
class Step:
    """How to make one stage. Its fingerprint covers the stage before it, its revision and `depends_on`."""

    name: str
    revision: int  # raise it whenever the same input and settings would give another result
    depends_on: Any  # settings and versions of files, as JSON
    build: Callable[["Job", Location], Counts]  # writes into the stage's folder
    resumable: bool = False  # whether `build` can carry on from the files of an earlier attempt
    check: Callable[["Job"], None] = lambda _: None  # follows it, in a job that is going to publish
    stored_as: str | None = None  # the fingerprint of a stage that is taken as it is


@dataclass(frozen=True)
class Fit:
    """How to make the embeddings. `fit` is given the name for model.npz, and may find an earlier attempt's there."""

    revision: int
    depends_on: Any
    fit: Callable[["Job", Location], Fitted]


@dataclass(frozen=True)
class Recipe:
    command: str
    input: str | None  # as it is stored and shown
    settings: Settings
    steps: tuple[Step, ...]
    train: Fit
    side_files: Mapping[str, str] = field(default_factory=dict)  # published with the embeddings: each one's stage
    shared_inputs: tuple[Location, ...] = ()  # that tasks must be able to read
    stored_as: Mapping[str, str] | None = None  # the fingerprints of a finished run, which is taken as it is

    def fingerprints(self) -> dict[str, str]:
        """By stage. That of train is for a run that starts afresh."""
        if self.stored_as:
            return dict(self.stored_as)
        chain: dict[str, str] = {}
        before = self.command
        for step in self.steps:
            before = chain[step.name] = step.stored_as or fingerprint(step.name, step.revision, before, step.depends_on)
        return chain | {"train": fingerprint("train", self.train.revision, before, self.train.depends_on)}
