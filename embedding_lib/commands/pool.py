"""`pool`: one vector for each set of a run's nodes."""

import os
from dataclasses import replace
from typing import Literal, get_args

import numpy as np
from scipy.sparse import csr_array

from embedding_lib.backends.embedded.backend import EmbeddedBackend
from embedding_lib.ingest.labels import read_memberships
from embedding_lib.ingest.sources import side_versions
from embedding_lib.messages.errors import SettingsError
from embedding_lib.pipeline.job import Job, run_recipe
from embedding_lib.pipeline.recipe import Fit, Recipe
from embedding_lib.results.embeddings import Embeddings, open_embeddings
from embedding_lib.settings.choice import Changes, reading_settings
from embedding_lib.settings.sections import LabelSettings
from embedding_lib.store.derived import GROUPS_FOLDER
from embedding_lib.store.locations import Location
from embedding_lib.store.manifests import Stage
from embedding_lib.store.published import UNREACHED, Fitted
from embedding_lib.store.workspace import Workspace

Method = Literal["mean", "sum", "virtual"]

_REVISION = 1


def pool(
    output: "str | os.PathLike[str]",
    groups: "str | os.PathLike[str]",
    method: Method = "mean",
    *,
    to: "str | os.PathLike[str] | None" = None,
    settings: Changes = None,
) -> Stage:
    """Write an OUTPUT of its own, with a row for each group.

    Parameters
    ----------
    output : a run's folder.
    groups : a file of (node, group).
    method : the "mean" or "sum" of the members' vectors, or that of a "virtual" node joined to them.
    to : the folder to write, by default OUTPUT/groups.
    settings : changes to `labels.*`, which describe the file.

    Returns
    -------
    The train stage, whose `location` is the groups' embeddings.parquet.

    >>> pool("out", "journals.csv").counts["trained"]
    2
    """
    if method not in get_args(Method):
        raise SettingsError(f'There is no method "{method}". Choose from {", ".join(get_args(Method))}.')
    embeddings, name = open_embeddings(output), os.fspath(groups)
    source = embeddings.run
    assert source is not None
    workspace = Workspace(to or (source.workspace.root / GROUPS_FOLDER).url)
    chosen = reading_settings(source.settings, settings).changed({"train.previous": None})
    is_inside = workspace.root.parent == source.workspace.root  # then the two may be moved together
    notes = {"source": source.version, "source_output": None if is_inside else source.workspace.root.url}

    def fit(job: Job, _: Location) -> Fitted:
        return replace(_pooled(embeddings, name, method, chosen.labels), notes=notes)

    depends_on = [notes, side_versions(name, workspace.root), method, chosen.values(["labels"])]
    recipe = Recipe("pool", Location.at(name).url, chosen, (), Fit(_REVISION, depends_on, fit))
    with EmbeddedBackend() as backend:  # it has no tasks or queries
        return run_recipe(workspace, backend, recipe)["train"]


def _pooled(embeddings: Embeddings, url: str, method: Method, settings: LabelSettings) -> Fitted:
    rows, group_of, names, _ = read_memberships(url, settings, embeddings.ids)
    placed = embeddings.origins[rows] != UNREACHED
    listed = csr_array((placed[placed], (group_of[placed], rows[placed])), (len(names), len(embeddings)))
    members = listed.astype(np.float32)
    if method == "virtual":
        from embedding_lib.models.whole_graph.virtual_nodes import train_virtual_nodes

        run = embeddings.run
        assert run is not None
        vectors = train_virtual_nodes(run.stage("graph"), embeddings.vectors, members, run.settings)
    else:
        vectors = members @ embeddings.vectors
    if method == "mean":
        vectors /= np.maximum(members.sum(axis=1), 1)[:, None]
    return Fitted.named(names, None, vectors, {"members": members.nnz})
