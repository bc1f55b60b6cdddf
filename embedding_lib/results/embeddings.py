"""A run's embeddings in memory, and the nodes nearest to one."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, TypedDict

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from embedding_lib.messages.errors import OutputError, QueryError
from embedding_lib.messages.failures import storage_access
from embedding_lib.messages.progress import log
from embedding_lib.results.lookup import Names
from embedding_lib.results.nearest import Floats, inverse_lengths, nearest_rows
from embedding_lib.results.node_facts import NodeFacts
from embedding_lib.store.derived import is_stale
from embedding_lib.store.locations import Location
from embedding_lib.store.published import FOLDED, TRAINED, UNREACHED, Published
from embedding_lib.store.records import EMBEDDINGS_FILE
from embedding_lib.store.vectors import load_vectors
from embedding_lib.store.workspace import Workspace


class _Found(TypedDict):
    id: str
    title: str | None
    score: float


class Match(_Found, total=False):
    """The year, and the citations within the corpus, are there where they are known."""

    year: int
    citations: int


class Among(NamedTuple):
    """Which nodes a search may list. Folded nodes are left out by default, because they often tie."""

    include_folded: bool = False
    papers: bool = False  # only the corpus's own papers, not the works that they cite
    min_degree: int = 0  # before pruning


@dataclass(frozen=True)
class Embeddings:
    """Row i of each field is node i. `origins` are positions in ORIGINS."""

    ids: pa.ChunkedArray
    titles: pa.ChunkedArray
    vectors: Floats
    origins: NDArray[np.int32]
    run: Published | None = None
    _scales: dict[Among, Floats] = field(default_factory=dict, repr=False)

    def __len__(self) -> int:
        return len(self.vectors)

    def __getitem__(self, ids: str | int | Iterable[str | int]) -> Floats:
        """The vector of the node with this very id, or a row for each of several."""
        if isinstance(ids, str) or not isinstance(ids, Iterable):
            return np.asarray(self[[ids]][0])
        rows = self.names.rows_of(wanted := [str(node) for node in ids])
        if len(missing := np.flatnonzero(rows < 0)):
            raise QueryError(f'No node has the id "{wanted[missing[0]]}".')
        return self.vectors[rows]

    def __contains__(self, node: object) -> bool:
        return bool(self.names.rows_of([str(node)])[0] >= 0)

    @cached_property
    def names(self) -> Names:
        return Names(self.ids, self.titles)

    @cached_property
    def facts(self) -> NodeFacts:
        return NodeFacts(self.run)

    def similar(self, query: str | int | NDArray[Any], top: int = 10, among: Among = Among()) -> list[Match]:
        """The nodes of highest cosine to the one with this id or title, or to a vector. The best is first."""
        if not isinstance(query, np.ndarray):
            return self.nearest_to([self._with_vector(str(query), self.names.find(str(query)))], top, among)[0]
        if query.shape != self.vectors.shape[1:] or not np.isfinite(query).all() or not query.any():
            raise QueryError(f"A query vector must hold {self.vectors.shape[1]} finite numbers, not all 0.")
        return self._search(query[None].astype(np.float32), [-1], top, among)[0]

    def similar_to_each(
        self,
        queries: Sequence[str],
        top: int = 10,
        among: Among = Among(),
    ) -> list[list[Match] | QueryError]:
        """Much faster than one at a time. A query that fails gets its error, and does not stop the others."""
        found = self._find_each(queries)
        matches = iter(self.nearest_to([row for row in found if isinstance(row, int)], top, among))
        return [next(matches) if isinstance(row, int) else row for row in found]

    def vector_from_references(self, titles: Sequence[str]) -> Floats:
        """A vector for a paper that the run never saw: the mean of those it cites, brought to their mean length."""
        if isinstance(titles, str):
            raise QueryError("Give a list of titles or ids, not one string.")
        rows = sorted({row for row in self._find_each(titles) if isinstance(row, int)})
        if not rows:
            raise QueryError(f"None of the {len(titles):,} references is a node with a vector.")
        log.info("%d of %d references are in the graph", len(rows), len(titles))
        mean = self.vectors[rows].mean(axis=0)
        return np.asarray(mean * inverse_lengths(mean[None]) * np.linalg.norm(self.vectors[rows], axis=1).mean())

    def nearest_to(self, rows: Sequence[int], top: int, among: Among) -> list[list[Match]]:
        return self._search(self.vectors[np.array(rows, int)], rows, top, among)

    def scales(self, among: Among) -> Floats:
        """Each vector's inverse length, or NaN if it may not be listed."""
        if among not in self._scales:
            allowed = self.origins <= (FOLDED if among.include_folded else TRAINED)
            if among.papers:
                allowed &= self.facts.papers
            if among.min_degree:
                allowed &= self.facts.degrees >= among.min_degree
            self._scales.clear()
            self._scales[among] = np.where(allowed, inverse_lengths(self.vectors), np.float32("nan"))
        return self._scales[among]

    def _find_each(self, queries: Sequence[str]) -> list[int | QueryError]:
        found: list[int | QueryError] = []
        for query, row in zip(queries, self.names.exact_rows(list(map(str, queries))).tolist(), strict=True):
            try:
                found.append(self._with_vector(query, row if row >= 0 else self.names.find(str(query), suggest=False)))
            except QueryError as error:
                found.append(error)
        return found

    def _with_vector(self, query: str, row: int) -> int:
        if self.origins[row] == UNREACHED:
            raise QueryError(f'"{query}" has no vector: no edge leads from it to any node that was trained.')
        return row

    def _search(self, queries: Floats, own_rows: Sequence[int], top: int, among: Among) -> list[list[Match]]:
        if top < 1:
            raise QueryError(f"top must be 1 or more, not {top}.")
        rows, scores = nearest_rows(self.vectors, self.scales(among), queries, top + 1)
        return [
            [self._match(row, score) for row, score in zip(*best, strict=True) if row not in (own, -1)][:top]
            for own, *best in zip(own_rows, rows.tolist(), scores.tolist(), strict=True)
        ]

    def _match(self, row: int, score: float) -> Match:
        match = Match(id=self.ids[row].as_py(), title=self.titles[row].as_py(), score=round(score, 6))
        match.update(self.facts.shown(row))  # type: ignore[typeddict-item]
        return match


def open_embeddings(output: "str | os.PathLike[str]") -> Embeddings:
    """Load OUTPUT/embeddings.parquet, and check it against its checksums.

    Parameters
    ----------
    output : a run's folder or its embeddings.parquet, local or remote.

    Returns
    -------
    The ids, titles and vectors, to look up and search.

    >>> open_embeddings("out")["alice"].shape
    (128,)
    """
    given = Location.at(output)
    workspace = Workspace((given.parent if given.name == EMBEDDINGS_FILE else given).url)
    with storage_access(f"read {workspace.embeddings}"):
        if not workspace.embeddings.exists():
            raise OutputError(f"{workspace.root} holds no embeddings. Make them with `walkvec run INPUT OUTPUT`.")
        embeddings = Embeddings(*load_vectors(workspace))
    if embeddings.run and is_stale(embeddings.run):
        log.warning("%s is stale: it was pooled from earlier embeddings. Run `walkvec pool` again", workspace.root)
    return embeddings


def similar(
    output: "str | os.PathLike[str]",
    query: str,
    top: int = 10,
    among: Among = Among(),
) -> list[Match]:
    """The nodes nearest to one, by cosine. For many queries, call `open_embeddings` once.

    Parameters
    ----------
    output : a run's folder.
    query : a node's id or title.
    top : how many to list.
    among : which nodes may be listed.

    Returns
    -------
    The `id`, `title` and `score` of each, the best first.

    >>> similar("out", "alice", top=1)
    [{'id': 'carol', 'title': None, 'score': 0.93}]
    """
    return open_embeddings(output).similar(query, top, among)
