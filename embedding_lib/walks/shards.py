"""Which walks go in which shard, and writing one. This runs on the executors."""

from collections.abc import Callable, Iterator

import numpy as np
import pyarrow as pa

from embedding_lib.kernels.compiling import Ints
from embedding_lib.kernels.csr import Csr
from embedding_lib.kernels.walks import WalkRule, Walks
from embedding_lib.settings.schema import Settings
from embedding_lib.store.checksums import holds_rows
from embedding_lib.store.locations import Location
from embedding_lib.store.tables import WALKS, count_values, write_parquet

Shard = tuple[range, Location]  # its walks' numbers, and its file

_WANTED_SHARDS = 64
_FEWEST_TOKENS, _MOST_TOKENS = 1 << 20, 1 << 24  # in a shard
_ROW_GROUP_TOKENS = 1 << 18  # training threads take one row group at a time


def start_nodes(graph: Csr) -> Ints:
    """The nodes that have a way out. A walk of one node would teach nothing."""
    return (np.flatnonzero(np.diff(graph.offsets)) + graph.first).astype(np.int32)


def walk_rule(settings: Settings) -> WalkRule:
    return WalkRule(settings.walk.chosen_length, settings.walk.p, settings.walk.q, settings.seed)


def name_shards(folder: Location, walks: int, length: int) -> list[Shard]:
    """Shards follow from the data and settings, never from the cluster."""
    tokens = min(max(walks * length // _WANTED_SHARDS, _FEWEST_TOKENS), _MOST_TOKENS)
    size = -(-tokens // length)
    spans = (range(first, min(walks, first + size)) for first in range(0, max(walks, 1), size))
    return [(span, folder / f"part-{number:05}.parquet") for number, span in enumerate(spans)]


def stored_tokens(numbers: range, target: Location) -> int | None:
    """The nodes visited in a shard that an earlier or a parallel attempt has finished."""
    return count_values(target) if holds_rows(target, len(numbers)) else None


def write_shard(make: Callable[[int, int, WalkRule], Walks], rule: WalkRule, numbers: range, target: Location) -> int:
    """`make` takes the first walk's number and a count. Returns the number of nodes visited."""
    if (stored := stored_tokens(numbers, target)) is not None:
        return stored
    tokens, size = 0, -(-_ROW_GROUP_TOKENS // rule.length)

    def batches() -> Iterator[pa.RecordBatch]:
        nonlocal tokens
        for first in numbers[::size]:
            walks = make(first, min(size, numbers.stop - first), rule)
            tokens += len(walks.nodes)
            yield pa.record_batch([pa.ListArray.from_arrays(walks.offsets, walks.nodes, WALKS[0].type)], schema=WALKS)

    # Node numbers are close to random, so compression would cost much time and save little.
    write_parquet(target, WALKS, batches(), compression="none", write_statistics=False, write_page_checksum=True)
    return tokens
