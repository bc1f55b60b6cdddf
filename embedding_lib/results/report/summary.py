"""The report's tables: what each stage did, and what was dropped on the way."""

from embedding_lib.settings.sections import GraphSettings
from embedding_lib.store.manifests import Stage
from embedding_lib.store.published import Published

_REASONS = {
    "skipped_files": ("files", "unreadable, and within input.max_skipped"),
    "heading_lines": ("lines", "a header, or above it, or within input.skip"),
    "comment_lines": ("lines", "comments"),
    "repeated_headers": ("lines", "the header again"),
    "untitled_references": ("references", "no title to know them by"),
    "boilerplate_references": ("references", "notices, licences and other text that is not a work"),
    "repeated_references": ("references", "listed twice in one paper"),
    "own_title_references": ("references", "a paper's own title"),
    "self_loops": ("edges", "from a node to itself"),
    "zero_weights": ("edges", "a weight of 0"),
}


def stages_of(run: Published) -> dict[str, Stage]:
    return {name: run.train if name == "train" else run.stage(name) for name in run.fingerprints}


def dropped(stages: dict[str, Stage], settings: GraphSettings) -> list[tuple[str, int, str, str]]:
    """Rows of (stage, how many, what, why)."""
    ingest, graph = stages["ingest"].counts, stages["graph"].counts
    repeats = ingest["edges"] - sum(graph[name] for name in ("edges", "dropped", "self_loops", "zero_weights"))
    rows = [
        ("ingest", ingest.get("parses", 0) - ingest.get("papers", 0), "parses", "another parse of the paper is fuller"),
        *(
            (name, stages[name].counts.get(key, 0), *reason)
            for name in ("ingest", "graph")
            for key, reason in _REASONS.items()
        ),
        ("graph", repeats, "edges", "merged with another between the same two nodes"),
        ("graph", graph["dropped"], "edges", f"pruned: {_pruning(settings)}. Their nodes still get vectors"),
    ]
    return [row for row in rows if row[1]]


def _pruning(settings: GraphSettings) -> str:
    rules = [
        settings.max_references and f"not among a source's {settings.max_references} best by {settings.rank_by}",
        settings.min_core and f"outside the {settings.min_core}-core",
        settings.min_component and f"in a component of under {settings.min_component:,} nodes",
    ]
    return ", or ".join(str(rule) for rule in rules if rule)
