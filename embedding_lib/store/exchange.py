"""What one round of tasks leaves for the next: records in Arrow batches, and plain arrays."""

import io
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from embedding_lib.messages.errors import DamagedStageError
from embedding_lib.store.locations import Location
from embedding_lib.store.tables import open_bytes, reporting_damage

Records = NDArray[Any]

_RERUN = "Run the same command again."
_FEWEST_BYTES, _MOST_BYTES = 8 << 20, 256 << 20  # that an outbox gathers before it writes
_BATCH_BYTES = 64 << 10  # wanted for each destination, so that reading is not all seeking


class Outbox(ExitStack):
    """One Arrow file, whole or not at all, in which batch n is for destination n modulo their number."""

    def __init__(self, file: Location, kind: np.dtype[Any], destinations: int) -> None:
        super().__init__()
        self.counts = [0] * destinations
        self._kind, self._waiting_bytes = kind, 0
        self._waiting: list[list[Records]] = [[] for _ in range(destinations)]
        self._enough = min(max(_FEWEST_BYTES, destinations * _BATCH_BYTES), _MOST_BYTES)
        self._schema = pa.schema([("record", pa.binary(kind.itemsize))])
        stream = self.enter_context(self.enter_context(file.replacing()).create())
        self._writer = self.enter_context(pa.ipc.new_file(stream, self._schema))
        self.push(lambda failure, *_: None if failure else self._flush())

    def add(self, groups: Sequence[Records]) -> None:
        """`groups` has the records for each destination."""
        for destination, records in enumerate(groups):
            self._waiting[destination].append(records)
            self.counts[destination] += len(records)
            self._waiting_bytes += records.nbytes
        if self._waiting_bytes >= self._enough:
            self._flush()

    def _flush(self) -> None:
        for waiting in self._waiting if self._waiting_bytes else ():
            content = pa.py_buffer(b"".join(records.data for records in waiting))
            column = pa.Array.from_buffers(self._schema[0].type, content.size // self._kind.itemsize, [None, content])
            self._writer.write_batch(pa.record_batch([column], schema=self._schema))
            waiting.clear()
        self._waiting_bytes = 0


def inbox(files: Iterable[Location], kind: np.dtype[Any], destination: int, destinations: int) -> Iterator[Records]:
    """The records that these outboxes hold for one destination, in order."""
    for file in files:
        with reporting_damage(file, _RERUN), open_bytes(file, scattered=True) as stream:
            reader = pa.ipc.open_file(stream, options=pa.ipc.IpcReadOptions(use_threads=False))
            for number in range(destination, reader.num_record_batches, destinations):
                if len(column := reader.get_batch(number)[0]):
                    yield np.frombuffer(column.buffers()[1], kind, len(column))


def save_array(file: Location, array: NDArray[Any]) -> None:
    with file.replacing() as draft, draft.create() as stream:
        np.lib.format.write_array_header_1_0(stream, np.lib.format.header_data_from_array_1_0(array))
        stream.write(np.ascontiguousarray(array).data)


def load_array(file: Location) -> NDArray[Any]:
    """Read-only. A local file is mapped, so the tasks on one machine share it."""
    with reporting_damage(file, _RERUN):
        source = file.path if file.is_local else io.BytesIO(file.read_bytes())
        try:
            array = np.asarray(np.load(source, "r" if file.is_local else None))
        except (ValueError, EOFError):
            raise DamagedStageError(f"{file} is damaged. {_RERUN}") from None
    array.flags.writeable = False
    return array
