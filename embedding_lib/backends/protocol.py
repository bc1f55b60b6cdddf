"""All that the pipeline may ask of a backend. Nothing above this package knows which one it has."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any, NewType, Protocol, TypeVar

import pyarrow as pa
from numpy.typing import NDArray

from embedding_lib.backends.machine import Resources
from embedding_lib.store.locations import Location

Work = TypeVar("Work")
Result = TypeVar("Result")

Table = NewType("Table", object)  # a query that has not run yet, in the backend's own form
SharedArrays = Callable[[], list[NDArray[Any]]]  # a task calls it, and must not change the arrays

DAMPING = 0.85
PAGERANK_ROUNDS = 60  # each leaves at most DAMPING of the error, so 6e-5 of it remains
COMMUNITY_ROUNDS = 10


class Analytics(Protocol):
    """Graph algorithms on a table of (src, dst). A group is named by its lowest node number."""

    def pagerank(self, edges: Table, nodes: Table, *, directed: bool) -> Table:
        """(node, pagerank) for all of `nodes`: unweighted, after PAGERANK_ROUNDS, adding up to 1."""

    def components(self, edges: Table) -> Table:
        """(node, component) for each node in an edge, ignoring direction."""

    def cores(self, edges: Table) -> Table:
        """(node, core): the largest k whose k-core holds the node, ignoring direction."""

    def communities(self, edges: Table) -> Table:
        """(node, community) by label propagation, ignoring direction. Backends break its ties differently."""


class Queries(Protocol):
    """Joins and groupings. Its tables last until the block that opened it ends."""

    def read(self, folder: Location, schema: pa.Schema) -> Table:
        """The columns of `schema` from a folder of Parquet files."""

    def from_arrow(self, table: pa.Table) -> Table:
        """A table that the driver holds."""

    def sql(self, text: str, **tables: Table) -> Table:
        """A query in the SQL that both backends read. It names each of `tables` in braces, as in {edges}.

        The embedded backend joins in the order written, and hashes the right side. So put the smaller table there.
        """

    def cache(self, table: Table) -> Table:
        """The same rows, computed once however many queries use them."""

    def collect(self, table: Table) -> list[tuple[Any, ...]]:
        """The rows of a small table."""

    def write(self, table: Table, folder: Location) -> int:
        """Store a table as Parquet files, whose names follow its ORDER BY. Returns the number of rows."""

    def write_numbered(self, mentions: Table, folder: Location) -> int:
        """Store a row for each `id` of `mentions`, in the order of a new first column, `node`. Returns how many.

        A node's number is its rank by (xxhash64(id), id), so it follows from the ids alone. In each other column it
        gets the lowest value that it is mentioned with. If there is no column `title`, it gets a null one.
        """

    def analytics(self) -> Analytics:
        """The backend's graph library."""


class Backend(Protocol):
    """It starts nothing until it is first used, so a run that reuses every stage costs no start-up."""

    name: str

    @property
    def is_distributed(self) -> bool:
        """Whether tasks run on other machines than the driver's."""

    def __enter__(self) -> "Backend": ...

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None: ...

    def run_tasks(self, activity: str, function: Callable[[Work], Result], work: Sequence[Work]) -> list[Result]:
        """Call `function` on each piece of work, in parallel. Both must pickle, and results must be small."""

    def share(self, arrays: list[NDArray[Any]]) -> AbstractContextManager[SharedArrays]:
        """Give tasks these arrays, once for each machine. It empties the list, so that the driver can free them."""

    def queries(self, scratch: Location) -> AbstractContextManager[Queries]:
        """`scratch` is a folder under OUTPUT for whatever executors must share."""

    def executor_resources(self) -> Resources:
        """The tasks that one machine runs at once, and the memory that they have between them."""

    def driver_resources(self) -> Resources:
        """What training has, in this process."""

    def check_analytics(self) -> None:
        """Refuse now, before any work, if `Queries.analytics` would not work."""

    def expect(self, marker: Location, inputs: Sequence[Location] = ()) -> None:
        """Before tasks next run, check that they see these inputs, and `marker`: a new file in OUTPUT."""

    def release(self) -> None:
        """Give back the executors and their memory, before the driver trains. Later use takes them again."""
