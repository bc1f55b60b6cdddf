"""`analyze`: each node's degree, PageRank, component, core and community, as OUTPUT/analysis.parquet."""

import os
from dataclasses import replace
from typing import TYPE_CHECKING

import pyarrow as pa

from embedding_lib.backends.choice import open_backend
from embedding_lib.graph.analysis import analyze_graph
from embedding_lib.settings.choice import Changes, reading_settings
from embedding_lib.store.derived import ANALYSIS_FILE
from embedding_lib.store.footers import new_footer, read_footer, with_footer
from embedding_lib.store.locations import Location
from embedding_lib.store.manifests import Counts, Stage, fingerprint
from embedding_lib.store.tables import ANALYSIS, parquet_files, read_batches, write_parquet
from embedding_lib.store.workspace import Workspace

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

_REVISION = 2


def analyze(
    output: "str | os.PathLike[str]", settings: Changes = None, *, spark: "SparkSession | None" = None
) -> Stage:
    """Analyse the graph that OUTPUT's last run built, after pruning.

    Parameters
    ----------
    output : a run's folder.
    settings : changes to `backend` or `spark.*`.
    spark : a session to run on.

    Returns
    -------
    The stage, whose `location` is analysis.parquet.

    >>> analyze("out").counts["components"]
    1
    """
    workspace = Workspace(output)
    chosen, graph = reading_settings(workspace.settings, settings), workspace.current("graph")
    target, identity = workspace.root / ANALYSIS_FILE, fingerprint("analysis", _REVISION, graph.fingerprint)
    read_footer(target)  # refuses someone else's file before any work

    with open_backend(chosen, workspace.root, spark=spark, analytics=True) as backend, workspace.writing(chosen):
        backend.expect(workspace.lock.file)

        def build(folder: Location) -> Counts:
            backend.check_analytics()
            return analyze_graph(backend, graph, folder, directed=chosen.graph.directed)

        stage = workspace.stage("analysis", identity, build)
        batches = read_batches(parquet_files(stage.location / "nodes"), 1 << 17)
        rows = (pa.record_batch(batch.columns, schema=ANALYSIS) for batch in batches)
        write_parquet(
            target, with_footer(ANALYSIS, new_footer(stage, source=graph.fingerprint)), rows, write_page_checksum=True
        )
        workspace.clean(keep=[identity], only="analysis")
    return replace(stage, location=target)
