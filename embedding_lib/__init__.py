"""walkvec: one vector for each node of a large graph, as a Spark batch job."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from embedding_lib.analysis import analyze as analyze
    from embedding_lib.evaluation import evaluate as evaluate
    from embedding_lib.finetuning import finetune as finetune
    from embedding_lib.graphs_run import embed_graphs as embed_graphs
    from embedding_lib.ingest.sample import write_sample as write_sample
    from embedding_lib.inspection import status as status
    from embedding_lib.pipeline import plan as plan
    from embedding_lib.pipeline import run as run
    from embedding_lib.pooling import pool as pool
    from embedding_lib.reporting import report as report
    from embedding_lib.results.embeddings import Among as Among
    from embedding_lib.results.embeddings import open_embeddings as open_embeddings
    from embedding_lib.results.embeddings import similar as similar
    from embedding_lib.results.exports import export as export
    from embedding_lib.results.neighbor_table import neighbors as neighbors
    from embedding_lib.runtime.errors import UserError as UserError
    from embedding_lib.runtime.errors import WalkvecError as WalkvecError
    from embedding_lib.runtime.settings import Settings as Settings
    from embedding_lib.runtime.settings import read_changes as read_changes
    from embedding_lib.text_run import embed_text as embed_text

# Imported on first use: every executor and every `--help` imports this package, and needs little of it.
_MODULES = {
    "run": "pipeline",
    "plan": "pipeline",
    "analyze": "analysis",
    "evaluate": "evaluation",
    "status": "inspection",
    "similar": "results.embeddings",
    "open_embeddings": "results.embeddings",
    "Among": "results.embeddings",
    "neighbors": "results.neighbor_table",
    "export": "results.exports",
    "report": "reporting",
    "pool": "pooling",
    "embed_graphs": "graphs_run",
    "finetune": "finetuning",
    "embed_text": "text_run",
    "write_sample": "ingest.sample",
    "Settings": "runtime.settings",
    "read_changes": "runtime.settings",
    "UserError": "runtime.errors",
    "WalkvecError": "runtime.errors",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return sorted(_MODULES)
