"""Ctrl-C while Spark works, as a plain KeyboardInterrupt."""

import logging
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pyspark.sql import SparkSession


@contextmanager
def sigint_restored() -> Iterator[None]:
    """Undo the handler that a new SparkContext installs. It calls the JVM in the middle of a call, which py4j fails."""
    handler = signal.getsignal(signal.SIGINT)
    try:
        yield
    finally:
        if _is_main_thread() and handler is not None:
            signal.signal(signal.SIGINT, handler)


@contextmanager
def interruptible(spark: "SparkSession") -> Iterator[None]:
    """Ctrl-C cancels the session's jobs, as it does in pyspark, but only once the call under way has been left."""
    loggers = [logging.getLogger(), logging.getLogger("py4j.clientserver")]
    quiet = _WithoutInterrupts()
    for logger in loggers:
        logger.addFilter(quiet)
    try:
        with sigint_restored():
            if _is_main_thread() and _is_pysparks(signal.getsignal(signal.SIGINT)):
                signal.signal(signal.SIGINT, signal.default_int_handler)
            yield
    except KeyboardInterrupt:
        with suppress(Exception):  # under spark-submit the JVM has had the signal too
            spark.sparkContext.cancelAllJobs()
        raise
    finally:
        for logger in loggers:
            logger.removeFilter(quiet)


class _WithoutInterrupts(logging.Filter):
    """py4j logs the interrupt with its traceback, and then its own trouble in closing the connection."""

    def filter(self, record: logging.LogRecord) -> bool:
        error = record.exc_info[1] if record.exc_info else None
        while error is not None and not isinstance(error, KeyboardInterrupt):
            error = error.__context__
        return error is None


def _is_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()


def _is_pysparks(handler: object) -> bool:
    return getattr(handler, "__module__", "").startswith("pyspark")
