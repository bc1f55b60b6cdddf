"""Checks that a run must pass before it may replace the published embeddings."""

from collections.abc import Mapping

import numpy as np
import pyarrow.compute as pc

from embedding_lib.graph.stored import read_ends, read_ids
from embedding_lib.messages.errors import GateError
from embedding_lib.settings.schema import Settings
from embedding_lib.store.manifests import Counts, Stage
from embedding_lib.store.published import Published

_SAMPLED_EDGES = 10_000


def check_size(what: str, now: int, before: int, input: str | None, settings: Settings) -> None:
    """An input that was read while half delivered gives a valid but much smaller result."""
    share = settings.gates.min_node_share
    if now < share * before:
        raise GateError(
            f"{input or 'The DataFrame'} gives {now:,} {what}, under {share:.0%} of the {before:,} that the earlier "
            "embeddings were made from, so nothing was published. If the input is whole, pass "
            "--set gates.min_node_share=0."
        )


def check_graph_size(
    stages: Mapping[str, Stage], input: str | None, earlier: Published, settings: Settings, *, is_update: bool
) -> None:
    """Guards an update, a run on the same INPUT, and a run on part of the same graph under any name."""
    if earlier.fingerprints.get("ingest") == stages["ingest"].fingerprint:
        return  # only settings differ
    graph = stages["graph"]
    try:
        check_size("nodes", graph.counts["nodes"], earlier.rows, input, settings)
        check_size("edges", _all_edges(graph.counts), _all_edges(earlier.counts_of("graph")), input, settings)
    except GateError:
        if is_update or earlier.input == input or _is_part_of(graph, earlier):
            raise


def check_drift(counts: Counts, settings: Settings) -> None:
    cosine, lowest = counts.get("median_cosine", 1), settings.gates.min_cosine
    if cosine < lowest:
        raise GateError(
            f"The new vectors have a median cosine of {cosine:.4f} to the earlier ones, under gates.min_cosine="
            f"{lowest:g}, so they are not in the same space and nothing was published. The ids may have come to mean "
            "other nodes, or the models differ too much. To publish anyway, pass --set gates.min_cosine=0."
        )


def _all_edges(counts: Counts) -> int:
    return int(counts.get("edges", 0) + counts.get("dropped", 0))


def _is_part_of(graph: Stage, earlier: Published) -> bool:
    """Whether most of a sample of the graph's edges were in the earlier graph. True if that is gone."""
    before = earlier.workspace.finished("graph", earlier.fingerprints["graph"])
    if before is None:
        return True
    renumbered = pc.index_in(read_ids(graph), read_ids(before)).fill_null(-1).to_numpy()
    src, dst = next(read_ends(graph))
    sample = _pair_keys(renumbered[src[:_SAMPLED_EDGES]], renumbered[dst[:_SAMPLED_EDGES]])
    found = np.zeros(len(sample), np.bool_)
    for src, dst in read_ends(before, ("edges", "dropped")):
        found |= np.isin(sample, _pair_keys(src, dst))
    return bool(found.mean() > 0.5)


def _pair_keys(src: np.ndarray, dst: np.ndarray) -> np.ndarray:
    return np.asarray(np.minimum(src, dst).astype(np.int64) << 32 | np.maximum(src, dst))
