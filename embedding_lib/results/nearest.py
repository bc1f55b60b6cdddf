"""Exact nearest rows by cosine, for many queries at once."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]

_FIRST_BLOCK = 256
_BLOCK_SCORES = 1 << 20
_QUERIES_AT_ONCE = 256


def inverse_lengths(vectors: Floats) -> Floats:
    return np.asarray(1 / np.sqrt(np.maximum(np.einsum("ij,ij->i", vectors, vectors), np.float32(1e-30))))


def nearest_rows(vectors: Floats, scales: Floats, queries: Floats, top: int) -> tuple[NDArray[np.int64], Floats]:
    """Each query's `top` rows and their cosines, best first, then -1 if there are fewer. Ties go to the lower row.

    `scales` holds each row's inverse length, or NaN for a row that may not be listed.
    """
    queries, top = queries * inverse_lengths(queries)[:, None], min(top, len(vectors))
    rows, scores = np.full((len(queries), top), -1), np.full((len(queries), top), -np.inf, np.float32)
    for start in range(0, len(queries), _QUERIES_AT_ONCE):
        batch = slice(start, start + _QUERIES_AT_ONCE)
        _scan(vectors, scales, queries[batch], rows[batch], scores[batch])
    return rows, scores


def _scan(vectors: Floats, scales: Floats, queries: Floats, rows: NDArray[np.int64], scores: Floats) -> None:
    """Only what beats a query's worst so far is sorted. Blocks double in size, so that is about `top` for each."""
    (count, top), first = rows.shape, 0
    while first < len(vectors):
        end = first + min(max(first, top, _FIRST_BLOCK), max(top, _BLOCK_SCORES // count))
        cosines = queries @ vectors[first:end].T
        cosines *= scales[first:end]
        query, row = np.divmod(np.flatnonzero(cosines > scores[:, -1:]), cosines.shape[1])
        if len(row):
            improved, gains = np.unique(query, return_counts=True)
            found = np.concatenate([rows[improved].ravel(), first + row])
            values = np.concatenate([scores[improved].ravel(), cosines[query, row]])
            order = np.lexsort((-values, np.concatenate([improved.repeat(top), query])))
            best = order[(np.cumsum(gains + top) - gains - top)[:, None] + np.arange(top)]
            rows[improved], scores[improved] = found[best], values[best]
        first = end
