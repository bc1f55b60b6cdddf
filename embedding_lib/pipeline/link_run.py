"""Link prediction: a second run, inside OUTPUT, that never sees the held-out edges."""

import numpy as np
from numpy.typing import NDArray

from embedding_lib.backends.spark.session import Cluster
from embedding_lib.messages.errors import InputError
from embedding_lib.pipeline.job import Job
from embedding_lib.results.embeddings import open_embeddings
from embedding_lib.results.link_scores import LinkPrediction, rank_links
from embedding_lib.settings.schema import Settings
from embedding_lib.settings.sections import Holdout
from embedding_lib.store.manifests import Stage
from embedding_lib.store.tables import EDGES, read_folder
from embedding_lib.store.workspace import Workspace

LINK_RUN = "link-prediction"
USUAL_HOLDOUT = 0.1


def held_out_edges(graph: Stage) -> NDArray[np.int32]:
    table = read_folder(graph.location / "held_out", EDGES)
    return np.column_stack([table["src"].to_numpy(), table["dst"].to_numpy()])


def score_links(workspace: Workspace, cluster: Cluster, settings: Settings, share: float) -> LinkPrediction:
    """Call while writing to `workspace`. An earlier model has seen the held-out edges, so this always starts afresh."""
    settings, ingest = settings.changed({"train.previous": None}), workspace.current("ingest")
    separate = Workspace((workspace.root / LINK_RUN).url, workspace.lock)
    with separate.writing(settings):
        job = Job(separate, cluster, settings, ingest.fingerprint, Holdout(share, settings.seed))
        separate.record(ingest, settings)
        held_out = held_out_edges(job.graph(ingest))
        if len(set(held_out[:, 1])) < 3:
            raise InputError(
                f"Only {len(held_out)} edges could be held out while leaving their ends another edge. That is too few "
                "to rank; raise the holdout."
            )
        job.sample()
        job.train()
    return rank_links(open_embeddings(separate.root.url).vectors, held_out, settings.seed)
