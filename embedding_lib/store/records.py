"""run.json: reading one of any version, and making it again from the other files when it is lost."""

import json
import re
from typing import Any, Literal

from pydantic import BaseModel, ValidationError

from embedding_lib.messages.errors import OutputError
from embedding_lib.store.footers import Footer, read_footer
from embedding_lib.store.locations import Location
from embedding_lib.store.manifests import FORMAT_VERSION, read_manifest

Record = dict[str, Any]

RECORD_FILE, EMBEDDINGS_FILE = "run.json", "embeddings.parquet"

_STAGE_FOLDER = re.compile(r"([a-z]+)-([0-9a-f]{16})")
_RECORD_START = b'{\n  "tool": "walkvec"'
_USER_AND_QUERY = re.compile(r"(?<=://)[^/]*@|\?.*")


class _Versioned(BaseModel):
    tool: Literal["walkvec"]
    format_version: int


class _StageEntry(BaseModel):
    fingerprint: str
    seconds: float
    counts: dict[str, float]


class _Whole(BaseModel):
    """What is read of a record. One that lacks any of it is damaged."""

    command: str
    input: str | None
    settings: dict[str, Any]
    order: list[str]
    stages: dict[str, _StageEntry]


def stage_folders(root: Location) -> list[tuple[str, str]]:
    """The name and fingerprint of each. Other files under stages/ are not ours."""
    found = map(_STAGE_FOLDER.fullmatch, (root / "stages").names())
    return [(match[1], match[2]) for match in found if match]


def read_record(root: Location) -> Record:
    """Empty for a folder that holds no run."""
    try:
        record = json.loads((root / RECORD_FILE).read_bytes())
    except (NotADirectoryError, IsADirectoryError):
        return {}
    except (FileNotFoundError, ValueError):
        return _rebuilt(root)
    try:
        version = _Versioned.model_validate(record).format_version
        if version > FORMAT_VERSION:
            raise OutputError(f"{root} was written by a newer walkvec. Upgrade to use it.")
        record = _migrated_record(record)
        _Whole.model_validate(record)
    except (ValidationError, KeyError):
        return _rebuilt(root)
    return record


def is_ours(root: Location) -> bool:
    """For a folder without a readable run.json: whether a run has worked in it."""
    if stage_folders(root):
        return True
    file = root / RECORD_FILE
    if not file.exists() or not file.fs.isfile(file.path):
        return False
    start = file.read_bytes()[: len(_RECORD_START)]
    return len(start) > 1 and _RECORD_START.startswith(start)


def model_footers(root: Location) -> list[Footer]:
    """The copy of its footer that each finished model keeps, the newest first."""
    folders = [root / "stages" / f"train-{identity}" for name, identity in stage_folders(root) if name == "train"]
    footers = [manifest["footer"] for manifest in map(read_manifest, folders) if manifest]
    return sorted(footers, key=lambda footer: footer["time"], reverse=True)


def migrated_footer(footer: Footer) -> Footer:
    """The footer of embeddings.parquet, with the fields that format 1 lacked."""
    if footer["format_version"] > 1:
        return footer
    command = "run"
    if "graph" not in footer["stages"]:
        command = "text" if "texts" in footer["counts"] else "pool" if "members" in footer["counts"] else "graphs"
    added = {"command": command, "version": footer["fingerprint"], "stage_counts": {}, "side_files": {}, "notes": {}}
    return footer | added | {"input": _without_secrets(footer["input"])}


def _migrated_record(record: Record) -> Record:
    if record["format_version"] > 1:
        return record
    command, stages = record.get("command", "run"), record["stages"]
    order = ["train"]
    if command == "run":
        model = record["settings"]["train"]["model"]
        middle = {"skipgram": ["walk"], "cbow": ["walk"], "graph-bert": ["context"]}.get(model, [])
        order = ["ingest", "graph", *middle, "train"]
    record |= {"command": command, "input": _without_secrets(record["input"]), "order": order}
    if train := stages.get("train"):  # its models kept no footer, so this is the only other copy
        fingerprints = {name: stage["fingerprint"] for name, stage in stages.items()}
        about = {key: record[key] for key in ("format_version", "input", "settings")}
        recipe = "" if record["settings"]["train"].get("previous") else train["fingerprint"]
        footer = about | train | {"stages": fingerprints, "recipe": recipe}
        record["published"] = {"footer": migrated_footer(footer)}
    return record


def _without_secrets(url: str | None) -> str | None:
    return _USER_AND_QUERY.sub("", url) if url and url.startswith(("http:", "https:", "ftp:")) else url


def _holds_only_embeddings(root: Location) -> bool:
    """As after restoring them from a copy. Among other files they may just be someone's download."""
    return [name for name in root.names() if name != RECORD_FILE and name[0] != "."] == [EMBEDDINGS_FILE]


def _rebuilt(root: Location) -> Record:
    """The record of the run that made the embeddings."""
    if not stage_folders(root) and not _holds_only_embeddings(root):
        return {}
    footer = read_footer(root / EMBEDDINGS_FILE) or next(iter(model_footers(root)), None)
    if footer is None:
        return {}
    footer = migrated_footer(footer)
    stages = {}
    for name, identity in footer["stages"].items():
        path = f"stages/{name}-{identity}"
        if about := footer if name == "train" else read_manifest(root / path):
            stages[name] = {
                "path": EMBEDDINGS_FILE if name == "train" else path,
                "fingerprint": identity,
                "seconds": about["seconds"],
                "counts": about["counts"],
                "reused": True,
            }
    record = {key: footer[key] for key in ("command", "input", "settings")}
    record["continues_itself"] = footer.get("continues_itself", False)
    return record | {"order": list(footer["stages"]), "stages": stages, "published": {}}
