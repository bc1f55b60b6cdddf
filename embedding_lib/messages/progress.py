"""Progress: bars on a terminal, plain log lines anywhere else."""

import logging
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

log = logging.getLogger("walkvec")

_SECONDS_BETWEEN_LINES = 15


def counted(counts: Mapping[str, float]) -> str:
    return ", ".join(f"{count:,} {name.replace('_', ' ')}" for name, count in counts.items() if count)


@contextmanager
def progress(activity: str, total: int | None = None) -> Iterator[Callable[[int], None]]:
    """Yields a function to call with the amount done so far. Without a total, a bar only shows that work goes on."""
    if sys.stderr.isatty() and log.isEnabledFor(logging.INFO):
        from rich.console import Console
        from rich.progress import Progress, TimeElapsedColumn

        columns = (*Progress.get_default_columns()[:-1], TimeElapsedColumn())
        with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bars:
            bar = bars.add_task(activity, total=total)
            yield lambda done: bars.update(bar, completed=done)
        return

    last_line = time.monotonic()

    def report(done: int) -> None:
        nonlocal last_line
        if total and time.monotonic() - last_line > _SECONDS_BETWEEN_LINES:
            last_line = time.monotonic()
            log.info("%s: %d%%", activity, 100 * done // total)

    yield report
