"""Counter-based random numbers: each draw is a pure function of its keys, whoever computes it and whenever."""

from typing import Any

import numpy as np

from embedding_lib.kernels.compiling import inlined

Bits = Any  # a uint64 inside compiled code

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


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


@inlined
def shuffled(state: Bits, position: Any, size: Any, half_bits: Any) -> Any:
    """Item `position` of a random permutation of range(size), where size <= 4^half_bits, without storing it.

    A Feistel network permutes range(4^half_bits); applying it until the value is in range permutes range(size).
    """
    half = np.uint64(half_bits)
    mask = (np.uint64(1) << half) - np.uint64(1)
    value = np.uint64(position)
    while True:
        left, right = value >> half, value & mask
        for turn in range(4):
            left, right = right, left ^ (draw(state, right * np.uint64(4) + np.uint64(turn)) & mask)
        value = (left << half) | right
        if value < np.uint64(size):
            return np.int64(value)
