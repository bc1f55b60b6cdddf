"""Link prediction: a second run, inside OUTPUT, that never sees the held-out edges."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from embedding_lib.backends.protocol import Backend
from embedding_lib.messages.errors import GateError, InputError
from embedding_lib.messages.progress import log
from embedding_lib.pipeline.job import Job
from embedding_lib.pipeline.nodes import nodes_recipe, stored_step
from embedding_lib.pipeline.recipe import Recipe
from embedding_lib.results.link_scores import LinkPrediction, rank_links
from embedding_lib.settings.schema import Settings
from embedding_lib.settings.sections import GateSettings, Holdout
from embedding_lib.store.locations import Location
from embedding_lib.store.manifests import Stage
from embedding_lib.store.published import Fitted
from embedding_lib.store.tables import EDGES, read_folder
from embedding_lib.store.vectors import load_vectors
from embedding_lib.store.workspace import Workspace

LINK_RUN = "link-prediction"
USUAL_HOLDOUT = 0.1


def held_out_edges(graph: Stage) -> NDArray[np.int32]:
    table = read_folder(graph.location / "held_out", EDGES)
    return np.column_stack([table["src"].to_numpy(), table["dst"].to_numpy()])


def score_links(workspace: Workspace, backend: Backend, settings: Settings, share: float) -> LinkPrediction:
    """Call while writing to `workspace`. An earlier model has seen the held-out edges, so this always starts afresh."""
    no_gates = GateSettings(min_node_share=0).model_dump()
    settings = settings.changed({"train.previous": None, "gates": no_gates})
    ingest, holdout = workspace.current("ingest"), Holdout(share, settings.seed)
    separate = Workspace((workspace.root / LINK_RUN).url, workspace.lock)
    recipe = nodes_recipe(stored_step(ingest), workspace.record["input"], settings, workspace.root, holdout)
    with separate.writing(settings):
        job = Job(separate, backend, recipe, borrowed={"ingest": ingest})
        held_out = held_out_edges(job.run(until="graph")["graph"])
        if len(np.unique(held_out[:, 1])) < 3:
            raise InputError(
                f"Only {len(held_out)} edges could be held out while leaving their ends another edge. That is too few "
                "to rank. Raise the holdout, unless nearly every edge ends in a leaf."
            )
        job.run()
    return rank_links(load_vectors(separate).vectors, held_out, settings.seed)


def with_link_gate(recipe: Recipe) -> Recipe:
    """The same recipe, checking `gates.min_mrr` before it trains."""
    lowest = recipe.settings.gates.min_mrr
    if lowest is None:
        return recipe

    def fit(job: Job, file: Location) -> Fitted:
        log.info("gate: training without held-out edges")
        mrr = score_links(job.workspace, job.backend, job.settings, USUAL_HOLDOUT)["mrr"]
        if mrr < lowest:
            raise GateError(
                f"The MRR on held-out links is {mrr:.3f}, under gates.min_mrr={lowest:g}. Nothing was published."
            )
        log.info("gate: MRR %.3f", mrr)
        return recipe.train.fit(job, file)

    return replace(recipe, train=replace(recipe.train, fit=fit))
