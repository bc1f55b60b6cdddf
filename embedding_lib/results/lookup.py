"""Finding the node that a person means by an id or a title."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from embedding_lib.ingest.title_keys import title_key
from embedding_lib.messages.errors import QueryError

_SUGGESTIONS = 5
_LOWEST_LIKENESS = 55  # of 100
_SHORTLIST = 5000
_SEARCHED_WORDS = 8
_LETTERS = np.array([(title_key(chr(code)) or b"\0")[0] for code in range(128)] + [0] * 128, np.uint8)


class _Column:
    def __init__(self, texts: pa.ChunkedArray) -> None:
        self.texts = texts

    def equal_to(self, query: str) -> list[int]:
        return _rows(pc.equal(self.texts, query))

    def same_key(self, key: bytes) -> list[int]:
        """Each step narrows the search for a slower one, and `title_key` has the last word."""
        if not key or self.texts.null_count == len(self.texts):
            return []
        first, last = self._ends
        likely = ((first == key[0]) | (first == 0)) & ((last == key[-1]) | (last == 0))
        texts, gap = self.texts.filter(pa.array(likely)), "[^a-z0-9]*"
        same_letters = f"^{gap}{gap.join(key.decode()[:200])}" if key.isascii() else "$^"
        kept = pc.or_(
            pc.match_substring_regex(texts, same_letters, ignore_case=True), pc.invert(pc.string_is_ascii(texts))
        )
        rows = np.flatnonzero(likely)[_rows(kept)].tolist()
        return [row for row, text in zip(rows, texts.filter(kept).to_pylist(), strict=True) if title_key(text) == key]

    @cached_property
    def _ends(self) -> NDArray[np.uint8]:
        """Each text's first and last byte as they would be in its key, or 0 if they are not ASCII letters or digits."""
        ends = []
        for chunk in self.texts.chunks:
            offsets = np.frombuffer(chunk.buffers()[1], np.int32)[chunk.offset :][: len(chunk) + 1]
            content = np.frombuffer(chunk.buffers()[2] or b"\0", np.uint8)
            ends.append(_LETTERS[content.take([offsets[:-1], offsets[1:] - 1], mode="clip")])
        return np.hstack(ends)


class Names:
    def __init__(self, ids: pa.ChunkedArray, titles: pa.ChunkedArray) -> None:
        self._ids, self._titles = _Column(ids), _Column(titles)

    def rows_of(self, ids: list[str]) -> NDArray[np.int64]:
        """The row of each of these very ids, or -1."""
        return _only_rows(self._ids.texts, ids)

    def exact_rows(self, queries: list[str]) -> NDArray[np.int64]:
        """The same, for what is an id or else the very title of one node."""
        rows = self.rows_of(queries)
        return rows if (rows >= 0).all() else np.where(rows >= 0, rows, _only_rows(self._titles.texts, queries))

    def find(self, query: str, *, suggest: bool = True) -> int:
        """The row of the exact id, else the exact title, else a title or id that differs in case and punctuation."""
        query = _storable(query)
        key, ids = title_key(query), self._ids
        searches: tuple[Callable[[], list[int]], ...] = (
            lambda: ids.equal_to(query),
            lambda: self._titles.equal_to(query),
            lambda: self._titles.same_key(key),
            lambda: [row for row in ids.same_key(key) if ids.texts[row].as_py().lower() == query.strip().lower()],
            lambda: ids.same_key(key) if not key.isdigit() else [],  # -7 and 7, or 1.2 and 12, are different nodes
        )
        for search in searches:
            rows = search()
            if len(rows) == 1:
                return rows[0]
            if rows:
                raise QueryError(f'"{query}" matches {len(rows)} nodes. Ask by id:{self._listed(rows)}')
        near = _near(pc.coalesce(self._titles.texts, ids.texts), query) if suggest else []
        raise QueryError(f'No node has the id or title "{query}".' + (f" Nearest:{self._listed(near)}" if near else ""))

    def _listed(self, rows: list[int]) -> str:
        ids, titles = self._ids.texts, self._titles.texts
        return "".join(f"\n  {ids[row].as_py()}  {titles[row].as_py() or ''}".rstrip() for row in rows[:_SUGGESTIONS])


def _storable(query: str) -> str:
    """A command line may hold bytes that are not UTF-8."""
    return query.encode(errors="replace").decode()


def _rows(flags: pa.ChunkedArray) -> list[int]:
    return list(pc.indices_nonzero(flags.combine_chunks()).to_pylist())


def _only_rows(texts: pa.ChunkedArray, wanted: list[str]) -> NDArray[np.int64]:
    """For each wanted text, its row if exactly one holds it, else -1. One pass, however many are wanted."""
    coded = pa.array(map(_storable, wanted), pa.string()).dictionary_encode()
    hits = pc.index_in(texts, coded.dictionary).fill_null(-1).to_numpy()
    found, rows = np.flatnonzero(hits >= 0), np.full(len(coded.dictionary), -1)
    rows[hits[found]] = found
    rows[np.bincount(hits[found], minlength=len(rows)) > 1] = -1
    return np.asarray(rows[coded.indices.to_numpy()])


def _near(names: pa.ChunkedArray, query: str) -> list[int]:
    """The names most like the query, among those that hold most of its rarer words."""
    from rapidfuzz import fuzz, process, utils

    rows = np.arange(len(names))
    if len(names) > _SHORTLIST:
        lower, overlap = pc.utf8_lower(names), np.zeros(len(names), np.float32)
        for word in sorted(set(utils.default_process(query).split()), key=lambda w: (-len(w), w))[:_SEARCHED_WORDS]:
            holds = pc.match_substring_regex(lower, word[:5]).to_numpy()
            overlap[holds] += np.log(len(names) / (1 + holds.sum()))
        rows = np.argpartition(-overlap, _SHORTLIST)[:_SHORTLIST]

    def likeness(left: str, right: str, **_: object) -> float:
        return (fuzz.ratio(left, right) + 2 * fuzz.token_set_ratio(left, right)) / 3

    choices = dict(zip(rows.tolist(), names.take(rows).to_pylist(), strict=True))
    best = process.extract(query, choices, scorer=likeness, processor=utils.default_process, limit=_SUGGESTIONS)
    return [int(row) for _, score, row in best if score >= _LOWEST_LIKENESS]
