"""Sorting records by where they are to go."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from embedding_lib.kernels.compiling import Ints, Longs, kernel


def route(records: NDArray[Any], destinations: Ints, count: int) -> list[NDArray[Any]]:
    """The records for each of `count` destinations, in their order. Those for destination `count` are dropped."""
    ordered, ends = np.empty_like(records), np.zeros(count + 2, np.int64)
    _counting_sort(records, destinations, ends, ordered)
    return np.split(ordered, ends[:count])[:count]


@kernel
def _counting_sort(records: NDArray[Any], destinations: Ints, ends: Longs, ordered: NDArray[Any]) -> None:
    for destination in destinations:
        ends[np.uint32(destination + 1)] += 1
    for destination in range(1, len(ends)):
        ends[destination] += ends[destination - 1]
    for at in range(len(records)):
        destination = np.uint32(destinations[at])
        ordered[np.uint64(ends[destination])] = records[at]
        ends[destination] += 1
