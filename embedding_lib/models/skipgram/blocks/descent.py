"""Skip-gram by buckets. A bucket holds the pairs with their centre in one block and their context in one block."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from embedding_lib.graph.parts import Ranges
from embedding_lib.kernels.alias import alias_table
from embedding_lib.kernels.draws import state_of
from embedding_lib.kernels.pairs import PAIR, PairTrainer, pairs_of
from embedding_lib.kernels.routing import route
from embedding_lib.kernels.skipgram import NOISE_POWER
from embedding_lib.kernels.walks import Walks
from embedding_lib.models.loss import PAIRS, mean_loss, with_noise
from embedding_lib.models.skipgram.blocks.matrices import Blocks
from embedding_lib.settings.schema import Settings
from embedding_lib.store.exchange import Outbox, inbox
from embedding_lib.store.locations import Location
from embedding_lib.walks.corpus import Corpus, cut

_NODE = np.dtype(np.int32)
_PAIRS_AT_ONCE = 1 << 18


class Portion(NamedTuple):
    """One of `slices` equal slices of each row group that a pass reads."""

    number: int  # of the pass
    slice: int
    slices: int


@dataclass(frozen=True)
class Descent:
    corpus: Corpus
    ranges: Ranges
    settings: Settings
    visits: Blocks

    def send_visits(self, work: tuple[int, Location]) -> None:
        with Outbox(work[1], _NODE, self.ranges.count) as outbox:
            for walks in self.corpus.read(work[0]):
                outbox.add(route(walks.nodes, walks.nodes // np.int32(self.ranges.size), self.ranges.count))

    def count_visits(self, block: int, boxes: list[Location]) -> tuple[int, int, float]:
        """Returns the block's visited nodes, its visits, and its weight as noise."""
        visits = np.zeros(self.ranges.rows(block), np.int64)
        for nodes in inbox(boxes, _NODE, block, self.ranges.count):
            np.add.at(visits, nodes - self.ranges.first(block), 1)
        self.visits.save("visits", block, visits)
        weights = np.power(visits, NOISE_POWER)
        if visits.any():
            for name, array in zip(("cutoffs", "aliases"), alias_table(weights), strict=True):
                self.visits.save(name, block, array)
        return int(np.count_nonzero(visits)), int(visits.sum()), float(weights.sum())

    def send_pairs(self, work: tuple[Portion, Location]) -> None:
        (portion, file), blocks, window = work, self.ranges.count, self.settings.train.chosen_window
        with Outbox(file, PAIR, blocks**2) as outbox:
            for group, walks in enumerate(self.corpus.read(portion.number)):
                begin, end = ((len(walks.offsets) - 1) * (portion.slice + n) // portion.slices for n in (0, 1))
                mine = Walks(walks.nodes, walks.offsets[begin : end + 1])
                for first, some in cut(mine, max(_PAIRS_AT_ONCE, 256 * blocks**2) // (window + 1)):
                    state = state_of(self.settings.seed, *portion, group, first)
                    outbox.add(route(*pairs_of(some, window, state, self.ranges.size, blocks), blocks**2))

    def train(
        self,
        block: int,
        source: Blocks,
        target: Blocks,
        boxes: list[Location],
        turn: int,
        rate: float,
        negatives: list[float],
    ) -> float | None:
        """Train on this turn's bucket for an input block. No two of them share a block. Returns the loss before it."""
        blocks, loss = self.ranges.count, None
        other = (block + turn) % blocks
        inputs, outputs = source.copy("inputs", block), source.copy("outputs", other)
        for number, pairs in enumerate(inbox(boxes, PAIR, block * blocks + other, blocks**2)):
            if number == 0:
                noise = self.visits.load("cutoffs", other), self.visits.load("aliases", other)
                trainer = PairTrainer(inputs, outputs, noise, negatives[other])
                some = np.array(pairs[:: len(pairs) // PAIRS + 1].tolist())
                weights = np.power(self.visits.load("visits", other), NOISE_POWER)
                sample = with_noise(some, weights, np.random.default_rng(0))
                loss = mean_loss(sample, inputs, outputs, negatives[other])
            trainer.train(pairs, rate, self.settings.seed, turn, block, number)
        target.save("inputs", block, inputs)
        target.save("outputs", other, outputs)
        return loss
