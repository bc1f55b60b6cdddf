"""The results that other commands leave beside the embeddings, and whether each still belongs to them."""

import re
from collections.abc import Callable
from contextlib import suppress

from embedding_lib.messages.errors import OutputError
from embedding_lib.store.checksums import matches, reads_whole
from embedding_lib.store.footers import read_footer
from embedding_lib.store.locations import Location
from embedding_lib.store.manifests import fingerprint, read_manifest
from embedding_lib.store.published import Published, open_published
from embedding_lib.store.records import EMBEDDINGS_FILE
from embedding_lib.store.workspace import Workspace

NEIGHBORS_FILE = "neighbors.parquet"
ANALYSIS_FILE = "analysis.parquet"
PREDICTIONS_FILE = "predictions.parquet"
REPORT_FILE = "report.html"
GROUPS_FOLDER = "groups"


def source_of_table(file: Location) -> str | None:
    """The version of the embeddings, or the fingerprint of the graph, that it was made from. None if not known."""
    footer = read_footer(file)
    return None if footer is None else str(footer.get("source", footer["fingerprint"]))


def _source_of_report(file: Location) -> str | None:
    with file.open() as stream:
        found = re.search(rb'<meta name="walkvec-source" content="(\w+)">', stream.read(1000))
    return found[1].decode() if found else None


def _source_of_groups(folder: Location) -> str | None:
    footer = read_footer(folder / EMBEDDINGS_FILE) or {}
    return footer.get("notes", {}).get("source")  # type: ignore[no-any-return]


_SOURCES: dict[str, Callable[[Location], str | None]] = {
    NEIGHBORS_FILE: source_of_table,
    ANALYSIS_FILE: source_of_table,
    PREDICTIONS_FILE: source_of_table,
    REPORT_FILE: _source_of_report,
    GROUPS_FOLDER: _source_of_groups,
}


def derived_states(workspace: Workspace, run: Published | None) -> dict[str, str]:
    """Each result that is there, as "current" or "stale". One that does not say what it came from is stale."""
    states = {}
    for name in workspace.root.names():
        if name in _SOURCES:
            with suppress(OutputError):  # someone else's file
                source = _SOURCES[name](workspace.root / name)
                states[name] = "current" if source and source in _current_sources(workspace, run) else "stale"
    return states


def is_damaged(result: Location) -> bool:
    """Reads the whole of it."""
    if result.name == REPORT_FILE:
        page = result.read_bytes()
        return b"\0" in page or not page.rstrip().endswith(b"</html>")
    return not reads_whole(result / EMBEDDINGS_FILE if result.name == GROUPS_FOLDER else result)


def _current_sources(workspace: Workspace, run: Published | None) -> list[str | None]:
    graph = run.fingerprints.get("graph") if run else workspace.fingerprint_of("graph")
    analysis_in_format_1 = fingerprint(1, "analysis", graph)
    return [run.version if run else None, graph, analysis_in_format_1]


def is_stale(groups: Published) -> bool:
    """Whether these are pooled from embeddings that have since been replaced. False if those cannot be found."""
    if "source" not in groups.notes:
        return False
    root = groups.workspace.root
    pooled_from = root.parent.url if groups.notes["source_output"] is None else groups.notes["source_output"]
    with suppress(OutputError, OSError):
        source = open_published(Workspace(pooled_from))
        return source is not None and source.version != groups.notes["source"]
    return False


def damaged_side_files(run: Published) -> list[str]:
    """Those that are missing, or differ from the stage's."""
    damaged = []
    for name in run.side_files:
        manifest = read_manifest(run.side_file_in_stage(name).parent)
        copies = (run.workspace.root / name).files()
        if not manifest or not copies or not matches(copies[0], manifest["files"][name]):
            damaged.append(name)
    return damaged
