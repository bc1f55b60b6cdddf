"""Walks over a graph that no process holds whole. Walkers travel to the part that has their node, round after round."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from itertools import accumulate, groupby
from typing import NamedTuple

import numpy as np

from embedding_lib.backends.rounds import Rounds, Runner
from embedding_lib.graph.parts import GraphParts, split_graph
from embedding_lib.kernels.csr import Csr
from embedding_lib.kernels.routing import route
from embedding_lib.kernels.walkers import (
    VISIT,
    WALKER,
    Walkers,
    direct_walkers,
    launch_walkers,
    place_walkers,
    step_walkers,
)
from embedding_lib.kernels.walks import ENDED, WalkRule, Walks
from embedding_lib.settings.schema import Settings
from embedding_lib.store.exchange import Outbox, inbox
from embedding_lib.store.locations import Location
from embedding_lib.store.manifests import SCRATCH, Counts, Stage
from embedding_lib.walks.limits import check_room
from embedding_lib.walks.shards import Shard, name_shards, start_nodes, stored_tokens, walk_rule, write_shard

_WAVE_SHARDS, _WAVE_SHARDS_PER_PART = 64, 16  # walked together. Each round reads the graph, so a wave grows with it
_FEWEST_WALKERS = 1 << 16  # that are worth a task of their own
_BATCH_WALKERS = 1 << 17


class _Sender(NamedTuple):
    """A task of the round before."""

    file: Location
    part: int
    counts: list[int]  # of the walkers that it sent to each part


class _Task(NamedTuple):
    part: int
    senders: list[tuple[int, Location]]  # each one's part and file
    walkers: Location
    visits: Location


@dataclass(frozen=True)
class _Wave:
    graph: GraphParts
    rule: WalkRule
    shards: int

    @property
    def first_ranks(self) -> list[int]:
        """Of each part's start nodes among them all, and last their number."""
        return list(accumulate(self.graph.linked, initial=0))


def write_sharded(runner: Runner, graph: Stage, settings: Settings, parts: int, folder: Location) -> Counts:
    scratch, rule = folder / SCRATCH / f"{parts}-parts", walk_rule(settings)
    pieces = split_graph(Rounds(runner, scratch), graph, parts, directed=settings.graph.directed, walks=folder)
    walks = sum(pieces.linked) * settings.walk.per_node
    check_room(folder, walks * (2 if settings.graph.directed else rule.length))  # at least: sinks end walks early
    shards = name_shards(folder, walks, rule.length)
    size = max(_WAVE_SHARDS, _WAVE_SHARDS_PER_PART * parts)
    tokens: list[int | None] = []
    for first in range(0, len(shards), size):
        some = shards[first : first + size]
        if None in (stored := [stored_tokens(*shard) for shard in some]):
            stored = _walk_wave(Rounds(runner, scratch), f"wave-{first // size}", _Wave(pieces, rule, len(some)), some)
        tokens += stored
    return {"walks": walks, "tokens": sum(filter(None, tokens)), "shards": len(shards), "parts": parts}


def _walk_wave(rounds: Rounds, name: str, wave: _Wave, shards: list[Shard]) -> list[int | None]:
    """Every walker takes at least one step in each round, so there are fewer rounds than nodes in a walk."""
    folder, parts, visits = rounds.folder / name, wave.graph.ranges.count, []
    launches = [
        ([(number, shards[number][0]) for number in range(task, len(shards), parts)], folder / "0" / f"{task}.arrow")
        for task in range(min(parts, len(shards)))
    ]
    sent = rounds.run(f"{name}/0", partial(_launch, wave=wave), launches)
    senders = [_Sender(file, 0, counts) for (_, file), counts in zip(launches, sent, strict=True)]
    for step in range(1, wave.rule.length):
        tasks = [
            _Task(part, some, folder / str(step) / f"{number}.arrow", folder / "visits" / f"{step}-{number}.arrow")
            for number, (part, some) in enumerate(share_out(senders))
        ]
        if not tasks:
            break
        sent = rounds.run(f"{name}/{step}", partial(_advance, wave=wave, starting=step == 1), tasks)
        rounds.forget(f"{name}/{step - 1}")
        senders = [_Sender(task.walkers, task.part, counts) for task, counts in zip(tasks, sent, strict=True)]
        visits += [task.visits for task in tasks]
    tokens = rounds.unrecorded(name, partial(_assemble, wave=wave, visits=visits), list(enumerate(shards)))
    rounds.forget(f"done/{name}", name)
    return tokens


def share_out(senders: list[_Sender]) -> Iterator[tuple[int, list[tuple[int, Location]]]]:
    """Each task's part and senders. A part that draws more than its share of walkers, as a hub's does, gets several."""
    counts = np.array([sender.counts for sender in senders])
    fair = max(counts.sum() / counts.shape[1], _FEWEST_WALKERS)
    for part, arriving in enumerate(counts.T):
        tasks = max(1, round(arriving.sum() / fair))
        task_of = (np.cumsum(arriving) - arriving / 2) * tasks // max(1, arriving.sum())
        for _, group in groupby(np.flatnonzero(arriving), key=task_of.__getitem__):
            yield part, [(senders[number].part, senders[number].file) for number in group]


def _launch(work: tuple[list[tuple[int, range]], Location], wave: _Wave) -> list[int]:
    ranks, parts = wave.first_ranks, wave.graph.ranges.count
    with Outbox(work[1], WALKER, parts) as outbox:
        for shard, numbers in work[0]:
            for first in range(0, len(numbers), _BATCH_WALKERS):
                count = min(_BATCH_WALKERS, len(numbers) - first)
                walkers = launch_walkers(numbers[first], count, ranks[-1], wave.rule)
                walkers["shard"], walkers["place"] = shard, np.arange(first, first + count) * wave.rule.length
                outbox.add(route(walkers, np.searchsorted(ranks[1:], walkers["node"], "right").astype(np.int32), parts))
    return outbox.counts


def _advance(task: _Task, wave: _Wave, starting: bool) -> list[int]:
    """Take walkers as far as they can go in this part. node2vec also needs the part that they came from."""
    graph, rule, parts = wave.graph, wave.rule, wave.graph.ranges.count
    own = graph.load(task.part)
    starts = start_nodes(own) if starting else None
    with ExitStack() as files:
        leaving = files.enter_context(Outbox(task.walkers, WALKER, parts))
        visited = files.enter_context(Outbox(task.visits, VISIT, wave.shards))

        def visit(walkers: Walkers) -> Walkers:
            """Returns those that go on from a node of this part."""
            visits, (to_shard, to_part) = np.empty(len(walkers), VISIT), np.empty((2, len(walkers)), np.int32)
            direct_walkers(walkers, rule.length, graph.ranges.size, parts, wave.shards, visits, to_shard, to_part)
            visited.add(route(visits, to_shard, wave.shards))
            groups = route(walkers, to_part, parts)
            staying, groups[task.part] = groups[task.part], walkers[:0]
            leaving.add(groups)
            return staying

        def walk(walkers: Walkers, earlier: Csr) -> None:
            if starts is not None:
                place_walkers(walkers, starts, wave.first_ranks[task.part])
                walkers = visit(walkers)
            while len(walkers):
                step_walkers(own, earlier, rule, walkers, np.empty(len(walkers), np.int64))
                walkers, earlier = visit(walkers), own

        second_order = not starting and (rule.p, rule.q) != (1, 1)
        for part, senders in groupby(task.senders, key=lambda sender: sender[0] if second_order else task.part):
            earlier = own if part == task.part else graph.load(part)
            for batch in inbox([file for _, file in senders], WALKER, task.part, parts):
                for first in range(0, len(batch), _BATCH_WALKERS):
                    walk(batch[first : first + _BATCH_WALKERS].view(np.uint8).copy().view(WALKER), earlier)
    return leaving.counts


def _assemble(work: tuple[int, Shard], wave: _Wave, visits: list[Location]) -> int:
    number, (numbers, target) = work
    paths = np.full((len(numbers), wave.rule.length), ENDED, np.int32)
    for batch in inbox(visits, VISIT, number, wave.shards):
        paths.reshape(-1)[batch["place"]] = batch["node"]

    def cut(first: int, count: int, _: WalkRule) -> Walks:
        some = paths[first - numbers.start :][:count]
        visited = some != ENDED
        return Walks(some[visited], np.append(0, np.cumsum(visited.sum(axis=1))).astype(np.int32))

    return write_shard(cut, wave.rule, numbers, target)
