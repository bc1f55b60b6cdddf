"""Tasks on threads. Arrow, NumPy and the kernels release the GIL, so they run in parallel."""

from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from threading import Event

from embedding_lib.backends.protocol import Result, Work
from embedding_lib.messages.progress import progress

_POLL_SECONDS = 0.2


def run_in_threads(
    activity: str, function: Callable[[Work], Result], work: Sequence[Work], threads: int
) -> list[Result]:
    """After an error or Ctrl-C no task starts. Those that are running finish, so that none writes after we return.

    Tasks start in order, so the error that is raised is always that of the first piece of work that fails.
    """
    last_wanted = len(work)
    interrupted = Event()

    def attempt(number: int) -> Result:
        nonlocal last_wanted
        if interrupted.is_set() or number > last_wanted:
            raise CancelledError
        try:
            return function(work[number])
        except BaseException:
            last_wanted = min(last_wanted, number)
            raise

    results = []
    with progress(activity, len(work)) as report, ThreadPoolExecutor(threads) as pool:
        try:
            for future in [pool.submit(attempt, number) for number in range(len(work))]:
                results.append(result_of(future))
                report(len(results))
        finally:
            interrupted.set()
    return results


def result_of(future: Future[Result]) -> Result:
    """On Windows, Ctrl-C does not end a wait that has no timeout."""
    while not future.done():
        wait([future], _POLL_SECONDS)
    return future.result()
