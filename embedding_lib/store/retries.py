"""Trying again when a store fails in a way that passes: a timeout, a reset connection, a busy server."""

import errno
import io
import re
from collections.abc import Callable
from functools import wraps
from typing import IO, Any, ParamSpec, TypeVar

import tenacity

from embedding_lib.messages.errors import WalkvecError
from embedding_lib.messages.failures import is_from_storage, reason, storage_access
from embedding_lib.messages.progress import log

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

ATTEMPTS = 5
FIRST_WAIT_SECONDS = 0.5  # each wait is twice the one before

_LONGEST_SECONDS = 120  # a store's driver retries too, so one attempt can take minutes
_PASSING_CODES = ("EAGAIN", "EBUSY", "EIO", "EREMOTEIO", "ESTALE", "ENETDOWN", "ENETUNREACH", "EHOSTUNREACH")
_PASSING_NAMES = re.compile("Timeout|Connection|Disconnected|Payload|IncompleteRead|ServiceRe(quest|sponse)")
_LASTING_NAMES = re.compile("SSL|Certificate")


def is_passing(error: BaseException) -> bool:
    """Whether the same request may work later. A missing file, a refusal and a full disk do not pass."""
    if isinstance(error, WalkvecError) or not is_from_storage(error):
        return False
    for name in ("status", "status_code", "code"):  # as aiohttp, Azure and Google call it
        if isinstance(status := getattr(error, name, None), int) and status >= 400:
            return status >= 500 or status in (408, 429)
    kinds = " ".join(kind.__name__ for kind in type(error).__mro__)
    if _LASTING_NAMES.search(kinds):
        return False
    code = errno.errorcode.get(getattr(error, "errno", None) or 0)
    return code in _PASSING_CODES or _PASSING_NAMES.search(kinds) is not None


def call_retried(function: Callable[Arguments, Result], *args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
    """Call a function that is safe to repeat, until it does not fail with a passing error. Raises the last error."""
    retrying = tenacity.Retrying(
        retry=tenacity.retry_if_exception(lambda error: is_passing(error) and "was_retried" not in vars(error)),
        stop=tenacity.stop_after_attempt(ATTEMPTS) | tenacity.stop_after_delay(_LONGEST_SECONDS),
        wait=tenacity.wait_exponential(FIRST_WAIT_SECONDS),
        before_sleep=_log_retry,
        reraise=True,
    )
    try:
        return retrying(function, *args, **kwargs)
    except Exception as error:
        vars(error)["was_retried"] = True  # or retries within retries would multiply
        raise


def retried(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """`call_retried` as a decorator."""

    @wraps(function)
    def call(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        return call_retried(function, *args, **kwargs)

    return call


def _log_retry(state: tenacity.RetryCallState) -> None:
    if state.outcome and (error := state.outcome.exception()):
        log.debug("trying again in %g s: %s", state.upcoming_sleep, reason(error))


class RetriedReader(io.RawIOBase):
    """A remote file whose reads are retried.

    A failure that lasts is raised as a StorageError. Arrow, gzip and tarfile would take an OSError for damage.
    """

    def __init__(self, url: str, stream: IO[bytes]) -> None:
        self._url, self._stream = url, stream

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._stream.seek(offset, whence)
        return self._stream.tell()

    def readinto(self, buffer: Any) -> int:
        with storage_access(f"read {self._url}"):
            content = self._read_at(self._stream.tell(), len(buffer))
        buffer[: len(content)] = content
        return len(content)

    def close(self) -> None:
        self._stream.close()
        super().close()

    @retried
    def _read_at(self, position: int, size: int) -> bytes:
        self._stream.seek(position)
        return self._stream.read(size)
