"""Counter-based random numbers: each draw is a pure function of its keys, whoever computes it and whenever."""

import math
from typing import Any

import numpy as np

from embedding_lib.kernels.compiling import inlined

Bits = Any  # a uint64 inside compiled code

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


def state_of(*keys: int) -> Bits:
    """A state for a kernel to draw from. Python's hash of integers is the same in every process."""
    return np.uint64(hash(keys) % 2**64)


@inlined
def draw(state: Bits, key: Bits) -> Bits:
    """64 random bits: output number `key` of the SplitMix64 stream at `state`. The result can be a state in turn."""
    bits = np.uint64(state) + (np.uint64(key) + np.uint64(1)) * _GOLDEN
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@inlined
def below(bits: Bits, bound: Any) -> Any:
    """An integer in [0, bound), for a bound under 2^32: the top of the 96-bit product."""
    half, limit = np.uint64(32), np.uint64(bound)
    carry = ((bits & np.uint64(0xFFFFFFFF)) * limit) >> half
    return np.int64(((bits >> half) * limit + carry) >> half)


@inlined
def unit(bits: Bits) -> Any:
    """A float in [0, 1)."""
    return np.int64(bits >> np.uint64(11)) * 2.0**-53


def square_side(size: int) -> int:
    """Of the smallest square with at least this many cells."""
    return math.isqrt(size - 1) + 1


@inlined
def shuffled(state: Bits, position: Any, size: Any, side: Any) -> Any:
    """Item `position` of a random permutation of range(size), where size <= side^2, without storing it.

    A Feistel network permutes the cells of a square; applying it until the cell is in range permutes range(size).
    The smallest square seldom needs a second pass.
    """
    left, right = np.int64(np.uint32(position) // np.uint32(side)), np.int64(np.uint32(position) % np.uint32(side))
    while True:
        for turn in range(4):
            mixed = left + below(draw(state, 4 * right + turn), side)
            left, right = right, mixed - side * (mixed >= side)
        if left * side + right < size:
            return left * side + right
