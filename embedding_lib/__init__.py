"""walkvec: one vector for each node of a large graph, on a laptop or on Spark."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from embedding_lib.commands.analyze import analyze as analyze
    from embedding_lib.commands.evaluate import evaluate as evaluate
    from embedding_lib.commands.export import export as export
    from embedding_lib.commands.finetune import finetune as finetune
    from embedding_lib.commands.graphs import embed_graphs as embed_graphs
    from embedding_lib.commands.neighbors import neighbors as neighbors
    from embedding_lib.commands.pool import pool as pool
    from embedding_lib.commands.report import report as report
    from embedding_lib.commands.run import plan as plan
    from embedding_lib.commands.run import run as run
    from embedding_lib.commands.status import status as status
    from embedding_lib.commands.text import embed_text as embed_text
    from embedding_lib.ingest.sample import write_sample as write_sample
    from embedding_lib.messages.errors import UserError as UserError
    from embedding_lib.messages.errors import WalkvecError as WalkvecError
    from embedding_lib.results.embeddings import Among as Among
    from embedding_lib.results.embeddings import open_embeddings as open_embeddings
    from embedding_lib.results.embeddings import similar as similar
    from embedding_lib.settings.files import read_changes as read_changes
    from embedding_lib.settings.schema import Settings as Settings

# Imported on first use: every executor and every `--help` imports this package, and needs little of it.
_MODULES = {
    "run": "commands.run",
    "plan": "commands.run",
    "analyze": "commands.analyze",
    "evaluate": "commands.evaluate",
    "status": "commands.status",
    "similar": "results.embeddings",
    "open_embeddings": "results.embeddings",
    "Among": "results.embeddings",
    "neighbors": "commands.neighbors",
    "export": "commands.export",
    "report": "commands.report",
    "pool": "commands.pool",
    "embed_graphs": "commands.graphs",
    "finetune": "commands.finetune",
    "embed_text": "commands.text",
    "write_sample": "ingest.sample",
    "Settings": "settings.schema",
    "read_changes": "settings.files",
    "UserError": "messages.errors",
    "WalkvecError": "messages.errors",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return sorted(_MODULES)
