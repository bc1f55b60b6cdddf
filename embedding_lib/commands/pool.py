"""`pool`: one vector for each set of a run's nodes."""

import os
from typing import Literal, get_args

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array

from embedding_lib.commands.run import Changes, reading_settings
from embedding_lib.ingest.labels import read_memberships
from embedding_lib.ingest.sources import side_versions
from embedding_lib.messages.errors import SettingsError
from embedding_lib.pipeline.flat import flat_run
from embedding_lib.results.embeddings import UNREACHED, open_embeddings
from embedding_lib.store.locations import Location
from embedding_lib.store.manifests import Stage, fingerprint
from embedding_lib.store.workspace import Workspace

Method = Literal["mean", "sum", "virtual"]


def pool(
    output: "str | os.PathLike[str]",
    groups: "str | os.PathLike[str]",
    method: Method = "mean",
    *,
    to: "str | os.PathLike[str] | None" = None,
    settings: Changes = None,
) -> Stage:
    """Write an OUTPUT of its own, OUTPUT/groups or `to`, from a file of (node, group)."""
    if method not in get_args(Method):
        raise SettingsError(f'There is no method "{method}". Choose from {", ".join(get_args(Method))}.')
    embeddings, name = open_embeddings(output), os.fspath(groups)
    source = embeddings.run
    assert source is not None
    workspace, chosen = (
        Workspace(to or (source.workspace.root / "groups").url),
        reading_settings(source.workspace, settings),
    )
    workspace.claim("pool")
    identity = fingerprint("pool", source.train.fingerprint, side_versions(name, workspace.root), method)
    with flat_run(workspace, chosen, Location.at(name).url, identity) as run:
        rows, group_of, names, _ = read_memberships(name, chosen.labels, embeddings.ids)
        placed = embeddings.origins[rows] != UNREACHED
        members = csr_array((placed[placed], (group_of[placed], rows[placed])), (len(names), len(embeddings))).astype(
            np.float32
        )
        if method == "virtual":
            from embedding_lib.models.whole_graph.virtual_nodes import train_virtual_nodes

            vectors = train_virtual_nodes(source.stage("graph"), embeddings.vectors, members, source.settings)
        else:
            vectors = members @ embeddings.vectors
            vectors /= np.maximum(members.sum(axis=1), 1)[:, None] if method == "mean" else 1
        return run.publish(names, pa.nulls(len(names), pa.string()), vectors, {"members": members.nnz})
