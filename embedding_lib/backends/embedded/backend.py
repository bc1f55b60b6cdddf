"""The embedded backend."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any

from numpy.typing import NDArray

from embedding_lib.backends.embedded.threads import run_in_threads
from embedding_lib.backends.machine import Resources, machine_resources
from embedding_lib.backends.protocol import Queries, Result, SharedArrays, Work
from embedding_lib.messages.failures import explain
from embedding_lib.store.locations import Location


class EmbeddedBackend:
    """A `Backend` in this process. It keeps within `resources`, which are by default the machine's."""

    name = "embedded"
    is_distributed = False

    def __init__(self, resources: Resources | None = None) -> None:
        self._resources = resources or machine_resources()

    def __enter__(self) -> "EmbeddedBackend":
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        if failure := explain(error):
            raise failure from error

    def run_tasks(self, activity: str, function: Callable[[Work], Result], work: Sequence[Work]) -> list[Result]:
        return run_in_threads(activity, function, work, self._resources.cores)

    @contextmanager
    def share(self, arrays: list[NDArray[Any]]) -> Iterator[SharedArrays]:
        held = arrays.copy()
        arrays.clear()
        try:
            yield held.copy
        finally:
            held.clear()

    def queries(self, scratch: Location) -> AbstractContextManager[Queries]:
        from embedding_lib.backends.embedded.queries import open_queries

        return open_queries(self._resources)

    def executor_resources(self) -> Resources:
        return self._resources

    def driver_resources(self) -> Resources:
        return self._resources

    def check_analytics(self) -> None:
        """The graph library is installed with walkvec."""

    def expect(self, marker: Location, inputs: Sequence[Location] = ()) -> None:
        """Threads see what the driver sees."""

    def release(self) -> None:
        """Nothing is held between one use and the next."""
