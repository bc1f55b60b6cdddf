"""`export`: the embeddings in the formats that other tools read."""

import json
import os
from collections.abc import Callable
from typing import IO, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from embedding_lib.messages.errors import OutputError, SettingsError
from embedding_lib.messages.failures import storage_access
from embedding_lib.messages.progress import progress
from embedding_lib.results.embeddings import Embeddings, open_embeddings
from embedding_lib.results.nearest import Floats
from embedding_lib.store.locations import Location

Format = Literal["word2vec", "word2vec-binary", "gensim", "npy"]

_SUFFIXES = {
    "txt": "word2vec",
    "vec": "word2vec",
    "emb": "word2vec",
    "bin": "word2vec-binary",
    "kv": "gensim",
    "npy": "npy",
}
_SEPARATORS = r"[\p{Z}\p{Cc}]"  # whatever some reader splits on
_BATCH_FLOATS = 1 << 20


def export(
    output: "str | os.PathLike[str]",
    file: "str | os.PathLike[str]",
    format: Format | None = None,
    *,
    overwrite: bool = False,
) -> list[str]:
    """Write every node's vector for another tool.

    Parameters
    ----------
    output : a run's folder.
    file : the file to write. Its suffix, .txt, .bin, .kv or .npy, stands for a format.
    format : the format, whatever the suffix.
    overwrite : whether to replace a file that is there.

    Returns
    -------
    The names of the files written.

    >>> export("out", "/tmp/vectors.npy")
    ['/tmp/vectors.npy', '/tmp/vectors.ids.json']
    """
    target = Location.at(file)
    chosen = format or _SUFFIXES.get(target.name.rpartition(".")[2].lower())
    if chosen not in _WRITERS:
        raise SettingsError(
            f"Cannot tell the format of {target.name}. End it in .txt, .bin, .kv or .npy, or name one of: "
            f"{', '.join(_WRITERS)}."
        )
    files = {target: _WRITERS[chosen]}
    if chosen == "npy":
        files[target.parent / f"{target.name.removesuffix('.npy')}.ids.json"] = _write_ids
    for location in files:
        if location.exists() and (not overwrite or location.fs.isdir(location.path)):
            raise OutputError(f"{location} exists. Choose another name or, for a file, pass --overwrite.")
    embeddings = open_embeddings(output)
    if chosen.startswith("word2vec"):
        _refuse_separators(embeddings.ids)
    for location, write in files.items():
        with storage_access(f"write {location}"), location.replacing() as draft, draft.create() as stream:
            write(embeddings, stream)
            for other in list(files)[1:] if location == target else ():
                other.remove()  # so that a kill cannot leave new vectors beside old ids
    return [location.url for location in files]


def _refuse_separators(ids: pa.ChunkedArray) -> None:
    if len(unfit := ids.filter(pc.match_substring_regex(ids, _SEPARATORS))):
        raise OutputError(
            f"The word2vec formats cannot hold an id with a space, tab or line break, such as {unfit[0].as_py()!r}, "
            f"and there are {len(unfit):,}. Export to .kv or .npy, which keep any id."
        )


def _word2vec(spelled: Callable[[Floats], pa.Array]) -> Callable[[Embeddings, IO[bytes]], None]:
    def write(embeddings: Embeddings, stream: IO[bytes]) -> None:
        count, dim = embeddings.vectors.shape
        stream.write(f"{count} {dim}\n".encode())
        with progress("exporting", count) as report:
            for first in range(0, count, step := _BATCH_FLOATS // dim):
                ids = embeddings.ids[first : first + step].combine_chunks().cast(pa.binary())
                numbers = spelled(embeddings.vectors[first : first + step]).cast(pa.binary())
                lines = pc.binary_join_element_wise(ids, b" ", numbers, b"\n", b"")
                stream.write(lines.buffers()[2][: lines.total_values_length])
                report(first)

    return write


def _as_text(rows: Floats) -> pa.Array:
    """The shortest decimals that read back as the same floats."""
    offsets = np.arange(len(rows) + 1, dtype=np.int32) * rows.shape[1]
    return pc.binary_join(pa.ListArray.from_arrays(offsets, pa.array(rows.ravel()).cast(pa.string())), " ")


def _as_bytes(rows: Floats) -> pa.Array:
    return pa.Array.from_buffers(pa.binary(4 * rows.shape[1]), len(rows), [None, pa.py_buffer(rows.astype("<f4"))])


def _write_keyed_vectors(embeddings: Embeddings, stream: IO[bytes]) -> None:
    from gensim.models import KeyedVectors

    keyed = KeyedVectors(embeddings.vectors.shape[1])
    keyed.vectors, keyed.index_to_key = embeddings.vectors, embeddings.ids.to_pylist()  # add_vectors would copy
    keyed.key_to_index = {node: row for row, node in enumerate(keyed.index_to_key)}
    keyed.lifecycle_events = None  # they would record this machine's details
    keyed.save(stream)


def _write_ids(embeddings: Embeddings, stream: IO[bytes]) -> None:
    stream.write(json.dumps(embeddings.ids.to_pylist()).encode())


_WRITERS: dict[str, Callable[[Embeddings, IO[bytes]], None]] = {
    "word2vec": _word2vec(_as_text),
    "word2vec-binary": _word2vec(_as_bytes),
    "gensim": _write_keyed_vectors,
    "npy": lambda embeddings, stream: np.save(stream, embeddings.vectors),
}
