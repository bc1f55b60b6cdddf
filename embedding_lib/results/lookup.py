"""Finding the node that a person means by an id or a title."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from embedding_lib.runtime.errors import QueryError
from embedding_lib.runtime.title_keys import title_key

_SUGGESTIONS = 5
_LOWEST_LIKENESS = 55  # of 100
_SHORTLIST = 5000
_SEARCHED_WORDS = 8


def find_node(ids: pa.ChunkedArray, titles: pa.ChunkedArray, query: str) -> int:
    """The row of the exact id, else of the exact title, else of a title or id that differs in case and punctuation."""
    key = title_key(query)
    searches: tuple[Callable[[], list[int]], ...] = (
        lambda: _rows(pc.equal(ids, query)),
        lambda: _rows(pc.equal(titles, query)),
        lambda: _same_key(titles, key),
        lambda: _rows(pc.equal(pc.utf8_lower(ids), query.strip().lower())),
        lambda: _same_key(ids, key) if not key.isdigit() else [],  # -7 and 7, or 1.2 and 12, are different nodes
    )
    for search in searches:
        rows = search()
        if len(rows) == 1:
            return rows[0]
        if rows:
            raise QueryError(f'"{query}" matches {len(rows)} nodes. Ask by id:{_listed(ids, titles, rows)}')
    near = _near(pc.coalesce(titles, ids), query)
    raise QueryError(
        f'No node has the id or title "{query}".' + (f" Nearest:{_listed(ids, titles, near)}" if near else "")
    )


def _rows(flags: pa.ChunkedArray) -> list[int]:
    return list(pc.indices_nonzero(flags.fill_null(False)).to_pylist())


def _same_key(names: pa.ChunkedArray, key: bytes) -> list[int]:
    """Arrow narrows the search to the names that could have this key; `title_key` has the last word."""
    if not key:
        return []
    gap = "[^a-z0-9]*"
    same_letters = f"^{gap}{gap.join(key.decode()[:200])}" if key.isascii() else "$^"
    rows = _rows(pc.match_substring_regex(names, f"{same_letters}|[^[:ascii:]]", ignore_case=True))
    candidates = names.take(pa.array(rows, pa.int64())).to_pylist()
    return [row for row, name in zip(rows, candidates, strict=True) if title_key(name) == key]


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


def _listed(ids: pa.ChunkedArray, titles: pa.ChunkedArray, rows: list[int]) -> str:
    return "".join(f"\n  {ids[row].as_py()}  {titles[row].as_py() or ''}".rstrip() for row in rows[:_SUGGESTIONS])
