"""What the graph stage knows of each published node, read when it is first asked for."""

from contextlib import suppress
from functools import cached_property

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from embedding_lib.graph.stored import count_degrees
from embedding_lib.messages.errors import OutputError, QueryError
from embedding_lib.store.manifests import Stage
from embedding_lib.store.published import Published
from embedding_lib.store.tables import CORPUS_FACTS, read_folder


class NodeFacts:
    def __init__(self, run: Published | None) -> None:
        self._run = run

    @cached_property
    def graph(self) -> Stage:
        if self._run is None:
            raise QueryError("These embeddings are not from a run, so nothing is known of their graph.")
        return self._run.stage("graph")

    @cached_property
    def degrees(self) -> NDArray[np.int64]:
        """Before pruning."""
        return count_degrees(self.graph, ("edges", "dropped"))

    @cached_property
    def corpus(self) -> pa.Table | None:
        """None unless the input was CORD-19, and its graph is still beside the embeddings."""
        with suppress(OutputError, QueryError):
            if "papers" in self.graph.counts:
                return read_folder(self.graph.location / "nodes", CORPUS_FACTS)
        return None

    @property
    def papers(self) -> NDArray[np.bool_]:
        if "papers" not in self.graph.counts or self.corpus is None:
            raise QueryError("Only a CORD-19 input tells papers from cited works. Keep to a minimum degree instead.")
        return np.asarray(self.corpus["paper"].to_numpy())

    def shown(self, row: int) -> dict[str, int]:
        if self.corpus is None:
            return {}
        return {name: value for name in ("year", "citations") if (value := self.corpus[name][row].as_py()) is not None}
