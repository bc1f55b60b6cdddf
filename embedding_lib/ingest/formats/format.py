"""What a format of input file must say about itself."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from embedding_lib.backends.protocol import Backend
from embedding_lib.ingest.tabular.reader import data_files
from embedding_lib.messages.errors import InputError
from embedding_lib.settings.schema import Settings
from embedding_lib.settings.sections import InputSettings
from embedding_lib.store.locations import File, Location
from embedding_lib.store.manifests import Counts

Edge = tuple[str, str, float | None]


@dataclass(frozen=True)
class Reading:
    """An input to read, and the folder that gets its `edges` and, if it has any, its `nodes`."""

    name: str  # INPUT as it was written
    files: list[File]
    settings: Settings
    backend: Backend
    folder: Location

    def only_file(self) -> Location:
        if len(self.files) > 1:
            raise InputError(f"{self.name} holds {len(self.files)} files, and this format is one graph in one file.")
        return self.files[0].location


def _size_of_edge_list(files: list[File]) -> tuple[int, int]:
    edges = sum(file.size // (14 if file.name.endswith((".csv", ".tsv", ".txt")) else 5) for file in files)
    return edges * 2 // 3, edges  # as sparse as a citation graph, so the guess errs high


@dataclass(frozen=True)
class Format:
    """Every run imports every format, so `read` imports the libraries that only it needs."""

    name: str  # for input.format
    recognises: Callable[[list[File]], bool]
    read: Callable[[Reading], Counts]  # the counts include "edges"
    settings: tuple[str, ...]  # the input.* settings that it uses; the others are refused
    select: Callable[[list[File]], list[File]] = data_files  # which of a folder's files it reads
    contents: str = "data files"  # what a message calls those
    is_read_by_tasks: Callable[[File], bool] = lambda _: False  # and not by the driver
    likely_size: Callable[[list[File]], tuple[int, int]] = _size_of_edge_list  # nodes and edges
    first_edges: Callable[[list[File], InputSettings, int], list[Edge]] = lambda *_: []  # if they can be had cheaply


def with_suffix(*suffixes: str) -> Callable[[list[File]], bool]:
    """Recognise a format by the name of the first data file, which may also end in .txt or be compressed."""

    def recognises(files: list[File]) -> bool:
        names = [re.sub(r"\.(gz|bz2|xz|txt)$", "", file.name.lower()) for file in data_files(files)]
        return bool(names) and names[0].rpartition(".")[2] in suffixes

    return recognises
