"""What a file of a release is, by its name."""

import re

_ARCHIVES = (".tar", ".tar.gz", ".tgz", ".tar.xz", ".tar.bz2", ".zip")
_HIDDEN = re.compile(r"(^|/)(\.[^/]|__MACOSX)")


def is_parse(name: str) -> bool:
    return name.lower().endswith(".json") and not _HIDDEN.search(name)


def is_archive(name: str) -> bool:
    return name.lower().endswith(_ARCHIVES) and not _HIDDEN.search(name)


def is_metadata(name: str) -> bool:
    last = name.rpartition("/")[2].lower()
    return last in ("metadata.csv", "metadata.csv.gz") or (last.startswith("all_sources_metadata") and ".csv" in last)


def belongs_to_release(name: str) -> bool:
    return is_parse(name) or is_archive(name) or is_metadata(name)
