"""The one spelling of a path or a URL, and the URLs that are refused."""

import os
import re
from pathlib import Path

import fsspec

from embedding_lib.messages.errors import InputError

WEB_SCHEMES = ("http", "https")

_PATH_SCHEMES = ("dbfs", "hdfs", "viewfs")  # these may leave out the host, as in dbfs:/data
_BUCKET_SCHEMES = ("s3", "s3a", "s3n", "gs", "gcs")
_CONTAINER_SCHEMES = ("abfs", "abfss", "az", "wasb", "wasbs")
_HOST_SCHEMES = (*_BUCKET_SCHEMES, *_CONTAINER_SCHEMES, *WEB_SCHEMES, "ftp", "sftp")

# A scheme has at least two letters, so C:/data is a path. fsspec chains schemes with "::".
_URL = re.compile(r"((?:\w+::)*[a-z][a-z0-9+.-]+):([/\\]*)(.*)", re.IGNORECASE | re.DOTALL)
_URL_START = re.compile(rf"([a-z][a-z0-9+.-]+)://|\b({'|'.join(_HOST_SCHEMES)}):", re.IGNORECASE)


def canonical_url(text: str) -> str:
    """scheme://host/path, or an absolute local path. Both have forward slashes, and none at the end."""
    if not (parts := _URL.fullmatch(text)):
        return _absolute(text)
    scheme, slashes, rest = parts[1].lower(), parts[2], parts[3].rstrip("/")
    if scheme == "file" and slashes:
        refuse_secret(text)
        return _absolute(_file_path(slashes, rest))
    is_known = scheme in _HOST_SCHEMES or (slashes and scheme in (*_PATH_SCHEMES, *fsspec.available_protocols()))
    if not is_known and not slashes.startswith("//"):
        return _absolute(text)
    refuse_secret(text)
    if not rest:
        raise InputError(f"{text} names no file or folder.")
    if scheme in _PATH_SCHEMES and slashes != "//":
        return f"{scheme}:///{rest}"
    if not slashes.startswith("//") or (scheme in _HOST_SCHEMES and slashes != "//"):
        spelling = f"{scheme}://{rest}".replace("\\", "/")
        refuse_secret(spelling)
        raise InputError(f"{text} is not a URL. Write {spelling}, or ./{text} for a local file.")
    return f"{'s3' if scheme in ('s3a', 's3n') else scheme}:{slashes}{rest}"


def refuse_secret(text: str) -> None:
    """Refuse any URL in `text` that has a user part or a query. URLs go into run.json, logs and messages."""
    for start in _URL_START.finditer(text):
        scheme, rest = (start[1] or start[2]).lower(), text[start.end() :]
        if scheme in _HOST_SCHEMES:
            rest = rest.lstrip("/\\")
        if _has_user(scheme, rest):
            raise InputError(f"The {scheme}:// URL holds a user or a password. Give credentials in the environment.")
        if _has_query(scheme, rest):
            raise InputError(
                f"The {scheme}:// URL holds a query, which may be a secret and would be stored. "
                "Give credentials in the environment, or download the file first."
            )


def _has_user(scheme: str, rest: str) -> bool:
    authority = rest.partition("/")[0]
    if scheme in _CONTAINER_SCHEMES and re.fullmatch(r"\$?[a-z0-9-]{3,63}@[^@]+", authority):
        return False
    if "@" in authority:
        return True
    # A password may hold a slash. Then what follows the colon is no port.
    has_port = scheme not in _BUCKET_SCHEMES and re.search(r"(:\d+|\])$", authority)
    return ":" in authority and not has_port and "@" in rest


def _has_query(scheme: str, rest: str) -> bool:
    """On a store that can be listed, a question mark is a glob unless key=value follows it."""
    return re.search("[?#]" if scheme in WEB_SCHEMES else r"\?[^/]*[=&]", rest) is not None


def _file_path(slashes: str, rest: str) -> str:
    if slashes == "//":
        host, _, path = rest.partition("/")
        if host != "localhost":
            raise InputError(f'file://{rest} names a host, "{host}". For a local file, write file:///{rest} or a path.')
        rest = path
    return rest if os.path.splitdrive(rest)[0] else f"/{rest}"


def _absolute(path: str) -> str:
    absolute = os.path.abspath(Path(path).expanduser())  # noqa: PTH100 - resolve() would rename symbolic links
    return absolute.replace(os.sep, "/")
