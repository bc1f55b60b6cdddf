"""XXH64, as specified at https://github.com/Cyan4973/xxHash, over the buffers of an Arrow array of strings."""

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from embedding_lib.kernels.compiling import Longs, inlined, kernel
from embedding_lib.kernels.draws import Bits

Bytes = NDArray[np.uint8]

_PRIME_1 = np.uint64(0x9E3779B185EBCA87)
_PRIME_2 = np.uint64(0xC2B2AE3D27D4EB4F)
_PRIME_3 = np.uint64(0x165667B19E3779F9)
_PRIME_4 = np.uint64(0x85EBCA77C2B2AE63)
_PRIME_5 = np.uint64(0x27D4EB2F165667C5)
_SEED = np.uint64(42)  # that of Spark's xxhash64
_STRIPE = 32


def hash_ids(ids: pa.Array | pa.ChunkedArray) -> Longs:
    strings = pa.chunked_array([ids] if isinstance(ids, pa.Array) else ids).cast(pa.large_string()).combine_chunks()
    _, offsets, data = strings.buffers()
    hashes = np.empty(len(strings), np.int64)
    hash_strings(np.frombuffer(data, np.uint8), np.frombuffer(offsets, np.int64)[strings.offset :], hashes)
    return hashes


@kernel
def hash_strings(data: Bytes, offsets: Longs, hashes: Longs) -> None:
    """hashes[i] = XXH64(data[offsets[i]:offsets[i + 1]], seed 42), as a signed number."""
    for row in range(len(hashes)):
        at = offsets[row]
        end = offsets[row + 1]
        size = end - at
        state = _SEED + _PRIME_5
        if size >= _STRIPE:
            state = _hash_stripes(data, at, size // _STRIPE)
            at = end - size % _STRIPE
        state += np.uint64(size)
        while at + 8 <= end:
            state = _rotated(state ^ _mixed(np.uint64(0), _word(data, at, 8)), 27) * _PRIME_1 + _PRIME_4
            at += 8
        if at + 4 <= end:
            state = _rotated(state ^ (_word(data, at, 4) * _PRIME_1), 23) * _PRIME_2 + _PRIME_3
            at += 4
        while at < end:
            state = _rotated(state ^ (_word(data, at, 1) * _PRIME_5), 11) * _PRIME_1
            at += 1
        state = (state ^ (state >> np.uint64(33))) * _PRIME_2
        state = (state ^ (state >> np.uint64(29))) * _PRIME_3
        hashes[row] = np.int64(state ^ (state >> np.uint64(32)))


@inlined
def _hash_stripes(data: Bytes, start: Any, stripes: Any) -> Bits:
    first = _SEED + _PRIME_1 + _PRIME_2
    second = _SEED + _PRIME_2
    third = _SEED
    fourth = _SEED - _PRIME_1
    for stripe in range(stripes):
        at = start + stripe * _STRIPE
        first = _mixed(first, _word(data, at, 8))
        second = _mixed(second, _word(data, at + 8, 8))
        third = _mixed(third, _word(data, at + 16, 8))
        fourth = _mixed(fourth, _word(data, at + 24, 8))
    state = _rotated(first, 1) + _rotated(second, 7) + _rotated(third, 12) + _rotated(fourth, 18)
    for lane in (first, second, third, fourth):
        state = (state ^ _mixed(np.uint64(0), lane)) * _PRIME_1 + _PRIME_4
    return state


@inlined
def _word(data: Bytes, start: Any, size: Any) -> Bits:
    """Little-endian."""
    word = np.uint64(0)
    for byte in range(size):
        word |= np.uint64(data[start + byte]) << np.uint64(8 * byte)
    return word


@inlined
def _mixed(lane: Bits, word: Bits) -> Bits:
    return _rotated(lane + word * _PRIME_2, 31) * _PRIME_1


@inlined
def _rotated(bits: Bits, places: Any) -> Bits:
    return (bits << np.uint64(places)) | (bits >> np.uint64(64 - places))
