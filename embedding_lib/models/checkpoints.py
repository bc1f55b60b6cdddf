"""model.npz: training's state. It is the checkpoint while training runs, and the model afterwards."""

import time
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from embedding_lib.messages.progress import log
from embedding_lib.store.checksums import reads_whole
from embedding_lib.store.locations import Location

State = dict[str, NDArray[Any]]

_BLOCK_BYTES = 1 << 22


def read_rows(file: Location, name: str) -> Iterator[tuple[slice, NDArray[Any]]]:
    """One array, a block of rows at a time, so that a matrix is never held twice. Its checksum is verified."""
    with file.open() as stream, zipfile.ZipFile(stream) as archive, archive.open(f"{name}.npy") as member:
        np.lib.format.read_magic(member)
        (rows, *row_shape), _, kind = np.lib.format.read_array_header_1_0(member)
        row_bytes = int(np.prod(row_shape)) * kind.itemsize
        for first in range(0, rows, step := max(1, _BLOCK_BYTES // row_bytes)):
            block = np.frombuffer(member.read(step * row_bytes), kind).reshape(-1, *row_shape)
            yield slice(first, first + len(block)), block


def write_rows(file: Location, columns: Mapping[str, tuple[int, Iterable[NDArray[Any]]]]) -> None:
    """Arrays of one dimension, each from its length and its pieces."""
    with file.replacing() as draft, draft.create() as stream, zipfile.ZipFile(stream, "w") as archive:
        for name, (length, pieces) in columns.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                for number, piece in enumerate(pieces):
                    if number == 0:
                        header = np.lib.format.header_data_from_array_1_0(piece) | {"shape": (length,)}
                        np.lib.format.write_array_header_1_0(member, header)
                    member.write(piece.tobytes())


def read_array(file: Location, name: str) -> NDArray[Any]:
    return np.concatenate([block for _, block in read_rows(file, name)])


def read_into(file: Location, state: State) -> None:
    for name, array in state.items():
        for rows, block in read_rows(file, name):
            array[rows] = block


def array_names(file: Location) -> list[str]:
    with file.open() as stream, zipfile.ZipFile(stream) as archive:
        return [name.removesuffix(".npy") for name in archive.namelist()]


def write_arrays(file: Location, arrays: State) -> None:
    with file.replacing() as draft, draft.create() as stream:
        np.savez(stream, **arrays)  # type: ignore[arg-type]


class Checkpoint:
    """Training is a sequence of passes, one for each shard and epoch. The state is saved between two of them."""

    def __init__(self, file: Location | None, seconds: float) -> None:
        self._file, self._seconds = file, seconds
        self._done = np.zeros(1, np.int64)

    def restore(self, state: State) -> bool:
        """Fill the arrays from the last checkpoint, if there is one."""
        if self._file is None or not self._file.exists():
            return False
        if not reads_whole(self._file):
            log.warning("%s is damaged, so training starts again", self._file)
            return False
        read_into(self._file, state | {"passes": self._done})
        log.info("train: resumed after %d passes over a shard", self._done[0])
        return True

    def stretches(self, state: State, passes: int) -> Iterator[Iterator[int]]:
        """Runs of pass numbers. Each must be used up and finished before the next is asked for."""
        while self._done[0] < passes:
            yield self._until(time.monotonic() + self._seconds, passes)
            if self._file is not None:
                write_arrays(self._file, state | {"passes": self._done})

    def _until(self, deadline: float, passes: int) -> Iterator[int]:
        while self._done[0] < passes:
            self._done += 1
            yield int(self._done[0]) - 1
            if time.monotonic() >= deadline:
                return
