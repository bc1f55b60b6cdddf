"""A run's embeddings in memory, and the nodes nearest to one."""

import os
from dataclasses import dataclass
from typing import TypedDict

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from embedding_lib.results.lookup import find_node
from embedding_lib.runtime.errors import OutputError, QueryError
from embedding_lib.runtime.storage import Location
from embedding_lib.runtime.tables import ORIGINS, open_parquet
from embedding_lib.runtime.workspace import EMBEDDINGS_FILE

TRAINED, FOLDED, UNREACHED = range(len(ORIGINS))


class Match(TypedDict):
    id: str
    title: str | None
    score: float


@dataclass(frozen=True)
class Embeddings:
    """Row i of each field is node i. `origins` are positions in ORIGINS."""

    ids: pa.ChunkedArray
    titles: pa.ChunkedArray
    vectors: NDArray[np.float32]
    origins: NDArray[np.int32]

    def similar(self, query: str, top: int = 10, *, include_folded: bool = False) -> list[Match]:
        """The nodes of highest cosine to the one with this id or title, best first."""
        if top < 1:
            raise QueryError(f"top must be 1 or more, not {top}.")
        node = find_node(self.ids, self.titles, str(query))
        if self.origins[node] == UNREACHED:
            raise QueryError(f'"{query}" has no vector: no edge leads from it to any node that was trained.')
        lengths = np.sqrt(np.einsum("ij,ij->i", self.vectors, self.vectors))
        scores = self.vectors @ self.vectors[node] / np.maximum(lengths * lengths[node], np.finfo(np.float32).tiny)
        allowed = self.origins <= (FOLDED if include_folded else TRAINED)
        allowed[node] = False
        rows = np.flatnonzero(allowed)
        if len(rows) > top:
            rows = rows[np.argpartition(-scores[rows], top)[:top]]
        return [
            Match(id=self.ids[row].as_py(), title=self.titles[row].as_py(), score=round(float(scores[row]), 6))
            for row in rows[np.lexsort((rows, -scores[rows]))].tolist()
        ]


def open_embeddings(output: "str | os.PathLike[str]") -> Embeddings:
    """Load OUTPUT/embeddings.parquet."""
    root = Location.at(output)
    source = root if root.name == EMBEDDINGS_FILE else root / EMBEDDINGS_FILE
    if not source.exists():
        raise OutputError(f"{root} holds no embeddings. Make them with `walkvec run INPUT OUTPUT`.")
    try:
        with open_parquet(source) as file:
            table = file.read(["id", "title", "origin"])
            vectors, first = np.empty((0, 0), np.float32), 0
            for group in range(file.num_row_groups):  # a row group at a time, so that the matrix is held once
                lists = file.read_row_group(group, ["vector"])["vector"]
                rows = pc.list_flatten(lists).to_numpy().reshape(len(lists), -1)
                vectors = vectors if first else np.empty((len(table), rows.shape[1]), np.float32)
                vectors[first : first + len(rows)] = rows
                first += len(rows)
    except pa.ArrowInvalid:
        raise OutputError(f"{source} is damaged. Run `walkvec train OUTPUT` to write it again.") from None
    return Embeddings(table["id"], table["title"], vectors, pc.index_in(table["origin"], pa.array(ORIGINS)).to_numpy())


def similar(
    output: "str | os.PathLike[str]", query: str, top: int = 10, *, include_folded: bool = False
) -> list[Match]:
    """The nodes nearest to the one with this id or title. For many queries, call `open_embeddings` once."""
    return open_embeddings(output).similar(query, top, include_folded=include_folded)
