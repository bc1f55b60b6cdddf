"""One clear message for a failure of Spark or of a store, in place of a long trace."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from embedding_lib.messages.errors import AccessError, SparkError, StorageError, WalkvecError

_DRIVERS = ("botocore", "aiobotocore", "aiohttp", "gcsfs", "google", "azure")
_REFUSALS = (PermissionError, FileNotFoundError, NotADirectoryError, FileExistsError)
_RESUME = "Once that is put right, the same command carries on from what is finished."


def _package(error: BaseException) -> str:
    return type(error).__module__.partition(".")[0]


def is_from_storage(error: BaseException) -> bool:
    return isinstance(error, OSError) or _package(error) in _DRIVERS


def reason(error: BaseException) -> str:
    """Why it failed, on one line."""
    if _package(error) == "aiohttp" and hasattr(error, "status"):  # its own text has the URL, which may be signed
        return f"the server answered {error.status} {getattr(error, 'message', '')}".strip()
    if isinstance(getattr(error, "os_error", None), ConnectionRefusedError):
        return "the connection was refused"
    return " ".join(str(getattr(error, "strerror", None) or str(error) or type(error).__name__).split()).rstrip(".")


def _is_refusal(error: BaseException) -> bool:
    denied = getattr(error, "status", None) in (401, 403)
    return denied or isinstance(error, _REFUSALS) or "Credentials" in type(error).__name__


@contextmanager
def storage_access(attempt: str, *, but: tuple[type[OSError], ...] = ()) -> Iterator[None]:
    """Report a store's failure as "Cannot `attempt`: why". The errors in `but` are left for the caller."""
    try:
        yield
    except Exception as error:
        if not is_from_storage(error) or isinstance(error, but):
            raise
        raise (AccessError if _is_refusal(error) else StorageError)(f"Cannot {attempt}: {reason(error)}.") from error


def explain(error: BaseException | None) -> WalkvecError | None:
    """The message for a failure in the middle of a job. Spark's errors can be read only while its JVM runs."""
    if error is None:
        return None
    if _package(error) in ("py4j", "pyspark"):
        return SparkError(f"Spark failed: {root_cause(str(error))}. {_RESUME}")
    if _package(error) in _DRIVERS or (isinstance(error, OSError) and not isinstance(error, _REFUSALS)):
        where = f" at {name}" if (name := getattr(error, "filename", None)) else ""
        return StorageError(f"The storage failed{where}: {reason(error)}. {_RESUME}")
    return None


def root_cause(trace: str) -> str:
    """The last exception that a Java trace names, or that the Python trace inside it does."""
    named = re.findall(r"^(?:Caused by)?:? ?((?:[\w$]+\.)*[\w$]*(?:Error|Exception)\b.*)", trace, re.MULTILINE)
    return (named[-1] if named else trace.strip().partition("\n")[0])[:600].rstrip(".: ")
