"""The keys and ids of cited works, a column at a time and without the GIL."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from embedding_lib.ingest.cord19.blake2b import Bytes, blake2b
from embedding_lib.ingest.title_keys import title_key
from embedding_lib.kernels.compiling import Longs, kernel

_PREFIX = np.frombuffer(b"work:", np.uint8)
_DIGEST_BYTES = 10
# What each byte becomes in a key, or 0 for nothing. Bytes beyond ASCII belong to titles that are keys already.
_KEY_BYTES = np.array([(title_key(chr(code)) or b"\0")[0] for code in range(128)] + [*range(128, 256)], np.uint8)


def title_keys(titles: pa.Array) -> pa.Array:
    """`title_key` of each title."""
    is_unusual = pc.invert(pc.string_is_ascii(titles))
    unusual_keys = pa.array(map(title_key, titles.filter(is_unusual).to_pylist()), pa.large_binary())
    content, offsets = _buffers(pc.replace_with_mask(titles.cast(pa.large_binary()), is_unusual, unusual_keys))
    keys = np.empty_like(content)
    key_offsets = np.zeros_like(offsets)
    _keep_letters(content, offsets, keys, key_offsets)
    return pa.Array.from_buffers(pa.large_binary(), len(titles), [None, pa.py_buffer(key_offsets), pa.py_buffer(keys)])


def work_ids(keys: pa.Array) -> pa.Array:
    """The ids of cited works that are not themselves papers of the corpus. They are the same in every run."""
    digests = blake2b(*_buffers(keys.cast(pa.large_binary())), _DIGEST_BYTES)
    digits = np.frombuffer(digests.tobytes().hex().encode(), np.uint8).reshape(len(keys), 2 * _DIGEST_BYTES)
    ids = np.hstack([np.tile(_PREFIX, (len(keys), 1)), digits])
    fixed = pa.Array.from_buffers(pa.binary(ids.shape[1]), len(keys), [None, pa.py_buffer(ids.ravel())])
    return fixed.cast(pa.string())


def _buffers(texts: pa.Array) -> tuple[Bytes, Longs]:
    """Read-only whoever made them, so that each kernel is compiled once."""
    _, offset_buffer, content_buffer = texts.buffers()
    content = np.frombuffer(content_buffer, np.uint8)
    offsets = np.frombuffer(offset_buffer, np.int64)[texts.offset : texts.offset + len(texts) + 1]
    content.flags.writeable = offsets.flags.writeable = False
    return content, offsets


@kernel
def _keep_letters(content: Bytes, offsets: Longs, keys: Bytes, key_offsets: Longs) -> None:
    length = 0
    for row in range(len(offsets) - 1):
        for byte in content[offsets[row] : offsets[row + 1]]:
            letter = _KEY_BYTES[byte]
            keys[length] = letter
            length += letter != 0
        key_offsets[row + 1] = length
