"""BLAKE2b (RFC 7693) of many short texts at once. hashlib holds the GIL for those, so tasks would take turns."""

import numpy as np
from numpy.typing import NDArray

from embedding_lib.kernels.compiling import Longs, inlined, kernel

Bytes = NDArray[np.uint8]
Words = NDArray[np.uint64]

_BLOCK_BYTES = 128
_ROUNDS = 12
_IV_HEX = """
    6a09e667f3bcc908 bb67ae8584caa73b 3c6ef372fe94f82b a54ff53a5f1d36f1
    510e527fade682d1 9b05688c2b3e6c1f 1f83d9abfb41bd6b 5be0cd19137e2179
"""
# The order in which each round takes the block's words.
_SIGMA_HEX = """
    0123456789abcdef ea489fd61c02b753 b8c052fdae367194 7931dcbe265a40f8 905724afe1bc683d
    2c6a0b834d75fe19 c51fed4a0763928b db7ec13950f4862a 6fe9b308c2d714a5 a2847615fb9e3cd0
"""
_IV = np.array([int(word, 16) for word in _IV_HEX.split()], np.uint64)
_SIGMA = np.array([[int(digit, 16) for digit in order] for order in _SIGMA_HEX.split()], np.uint8)


def blake2b(content: Bytes, offsets: Longs, digest_size: int) -> Bytes:
    """Row n is the digest of content[offsets[n] : offsets[n + 1]]."""
    states = np.tile(_IV, (len(offsets) - 1, 1))
    states[:, 0] ^= np.uint64(0x01010000 | digest_size)
    block = np.empty(16, np.uint64)
    _hash_all(content, offsets, states, block, block.view(np.uint8))
    return states.view(np.uint8)[:, :digest_size]


@kernel
def _hash_all(content: Bytes, offsets: Longs, states: Words, block: Words, block_bytes: Bytes) -> None:
    """`states` has 8 words for each text. `block` and `block_bytes` are the same 128 bytes."""
    for row in range(len(states)):
        text = content[offsets[row] : offsets[row + 1]]
        for start in range(0, max(1, len(text)), _BLOCK_BYTES):
            part = text[start : start + _BLOCK_BYTES]
            for at in range(16):
                block[at] = 0
            for at in range(len(part)):
                block_bytes[at] = part[at]
            done = start + len(part)
            _compress(states[row], block, done, done == len(text))


@inlined
def _compress(state: Words, block: Words, bytes_done: int, is_last: bool) -> None:
    v0, v1, v2, v3, v4, v5, v6, v7 = state[0], state[1], state[2], state[3], state[4], state[5], state[6], state[7]
    v8, v9, v10, v11, v12, v13, v14, v15 = _IV[0], _IV[1], _IV[2], _IV[3], _IV[4], _IV[5], _IV[6], _IV[7]
    v12 ^= np.uint64(bytes_done)
    if is_last:
        v14 = ~v14
    for number in range(_ROUNDS):
        order = _SIGMA[number % len(_SIGMA)]
        v0, v4, v8, v12 = _mix(v0, v4, v8, v12, block[order[0]], block[order[1]])
        v1, v5, v9, v13 = _mix(v1, v5, v9, v13, block[order[2]], block[order[3]])
        v2, v6, v10, v14 = _mix(v2, v6, v10, v14, block[order[4]], block[order[5]])
        v3, v7, v11, v15 = _mix(v3, v7, v11, v15, block[order[6]], block[order[7]])
        v0, v5, v10, v15 = _mix(v0, v5, v10, v15, block[order[8]], block[order[9]])
        v1, v6, v11, v12 = _mix(v1, v6, v11, v12, block[order[10]], block[order[11]])
        v2, v7, v8, v13 = _mix(v2, v7, v8, v13, block[order[12]], block[order[13]])
        v3, v4, v9, v14 = _mix(v3, v4, v9, v14, block[order[14]], block[order[15]])
    folded = (v0 ^ v8, v1 ^ v9, v2 ^ v10, v3 ^ v11, v4 ^ v12, v5 ^ v13, v6 ^ v14, v7 ^ v15)
    for at in range(8):
        state[at] ^= folded[at]


@inlined
def _mix(
    a: np.uint64, b: np.uint64, c: np.uint64, d: np.uint64, x: np.uint64, y: np.uint64
) -> tuple[np.uint64, np.uint64, np.uint64, np.uint64]:
    a += b + x
    d = _rotate(d ^ a, 32)
    c += d
    b = _rotate(b ^ c, 24)
    a += b + y
    d = _rotate(d ^ a, 16)
    c += d
    b = _rotate(b ^ c, 63)
    return a, b, c, d


@inlined
def _rotate(word: np.uint64, bits: int) -> np.uint64:
    return (word >> np.uint64(bits)) | (word << np.uint64(64 - bits))
