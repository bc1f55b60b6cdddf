"""What INPUT can be, how it is recognised, and what its fingerprint counts."""

import os
import shutil
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, TypeAlias

from embedding_lib.backends.choice import is_spark_input
from embedding_lib.backends.protocol import Backend
from embedding_lib.ingest.edge_lists import ingest_nodes
from embedding_lib.ingest.formats.format import Edge, Format, Reading
from embedding_lib.ingest.formats.registry import FORMATS
from embedding_lib.ingest.tabular.reader import data_files
from embedding_lib.messages.errors import InputError, SettingsError
from embedding_lib.messages.failures import storage_access
from embedding_lib.settings.schema import Settings
from embedding_lib.settings.sections import InputSettings
from embedding_lib.store.locations import File, Location
from embedding_lib.store.manifests import SCRATCH, Counts, fingerprint

if TYPE_CHECKING:
    from graphframes import GraphFrame
    from pyspark.sql import DataFrame

    Input: TypeAlias = str | os.PathLike[str] | DataFrame | GraphFrame

_TABLE_SETTINGS = ("source", "target", "weight", "cost", "ids", "nodes")


@dataclass(frozen=True)
class Source:
    """An input that has been found but not read. `ingest` writes `edges` and `nodes` into a folder."""

    fingerprint: str
    likely_size: tuple[int, int]  # nodes and edges, guessed from the files' sizes; zeros for a DataFrame
    ingest: Callable[[Location], Counts]
    name: str | None = None  # the same from night to night, whatever the content
    shared: tuple[Location, ...] = ()  # a file that the executors must be able to read
    first_edges: Callable[[int], list[Edge]] = lambda _: []  # of an edge list, as they will be read


def open_source(given: "Input", settings: Settings, backend: Backend, output: Location) -> Source:
    """Find INPUT, and check that the `input.*` settings suit its format."""
    names = ["auto", *(format.name for format in FORMATS), "table"]
    if settings.input.format not in names:
        raise SettingsError(f"Setting input.format = {settings.input.format!r} must be one of: {', '.join(names)}.")
    node_files = _side_files(settings.input.nodes, output)
    if is_spark_input(given) or settings.input.format == "table":
        return _open_table(given, node_files, settings, backend)
    if not isinstance(given, str | os.PathLike):
        raise InputError(f"INPUT must be a path, a Spark DataFrame or a GraphFrame, not a {type(given).__name__}.")
    return _open_files(os.fspath(given), node_files, settings, backend, output)


def side_versions(url: str | None, output: Location) -> list[Any] | None:
    """What a fingerprint counts of a file that is read beside the input."""
    return None if url is None else _versions(_side_files(url, output))


def list_input(url: str, output: Location) -> list[File]:
    """The files of an input. OUTPUT may lie inside it, and is no part of it."""
    location = Location.at(url)
    with storage_access(f"read {location}"):
        files = [file for file in location.files() if not file.location.url.startswith(f"{output.url}/")]
        if not files:
            raise InputError(f"{url} {'holds no files' if location.exists() else 'does not exist'}.")
    return files


def recognise(files: list[File]) -> str:
    """The name of these files' format."""
    return next(format.name for format in FORMATS if format.recognises(files))


def _open_table(given: "Input", node_files: list[File], settings: Settings, backend: Backend) -> Source:
    _refuse_unused(settings.input, "table", _TABLE_SETTINGS)
    name = given if isinstance(given, str) else "The DataFrame"
    if backend.name != "spark":
        raise SettingsError(f"Only Spark reads a table of its catalog. Give INPUT as table:{name}.")
    from embedding_lib.ingest.dataframes import open_frames

    content, read = open_frames(given, settings, backend)
    return Source(
        _fingerprint(content, node_files, settings), (0, 0), partial(_ingest, name, read, settings, backend), name
    )


def _open_files(name: str, node_files: list[File], settings: Settings, backend: Backend, output: Location) -> Source:
    side_files = node_files + _side_files(settings.features.file, output)
    beside = {file.location for file in side_files}  # they may lie in the same folder
    listed = [file for file in list_input(name, output) if file.location not in beside]
    format_name = recognise(listed) if settings.input.format == "auto" else settings.input.format
    format = next(format for format in FORMATS if format.name == format_name)
    _refuse_unused(settings.input, format.name, format.settings)
    files = format.select(listed)
    if not files:
        raise InputError(f"{name} holds no {format.contents}.")

    def read(folder: Location) -> Counts:
        return _read_files(format, Reading(name, files, settings, backend, folder))

    shared = [file.location for file in files if format.is_read_by_tasks(file) and not file.location.is_web]
    return Source(
        _fingerprint(_versions(files), node_files, settings),
        format.likely_size(files),
        partial(_ingest, name, read, settings, backend),
        Location.at(name).url,
        tuple(shared[:1]),
        partial(format.first_edges, files, settings.input),
    )


def _refuse_unused(settings: InputSettings, format_name: str, used: tuple[str, ...]) -> None:
    defaults = InputSettings().model_dump()
    if settings.nodes:  # its ids are compared with those of any format
        used = (*used, "ids")
    for name, value in settings.model_dump(exclude={"format", *used}).items():
        if value != defaults[name]:
            raise SettingsError(
                f"input.{name} does not apply to the format {format_name}. Leave it out, or set input.format."
            )


def _ingest(
    name: str, read: Callable[[Location], Counts], settings: Settings, backend: Backend, folder: Location
) -> Counts:
    counts = read(folder)
    if not counts["edges"]:
        raise InputError(f"{name} holds no edges.")
    if settings.input.nodes:
        counts["listed_nodes"] = ingest_nodes(backend, settings.input.nodes, settings.nodes, settings.input.ids, folder)
    return counts


def _read_files(format: Format, reading: Reading) -> Counts:
    """Tasks read a copy of a web file under OUTPUT, so that all of them see the content that the driver did."""
    file = reading.files[0]
    if not (file.location.is_web and format.is_read_by_tasks(file)):
        return format.read(reading)
    copy = reading.folder / SCRATCH / "download" / file.name
    with file.location.open() as source, copy.create() as target:
        shutil.copyfileobj(source, target)
    size = copy.files()[0].size
    try:
        return format.read(replace(reading, files=[replace(file, location=copy, size=size)]))
    except InputError as error:
        raise InputError(str(error).replace(copy.url, file.location.url)) from None


def _side_files(url: str | None, output: Location) -> list[File]:
    return data_files(list_input(url, output)) if url else []


def _fingerprint(content: Any, node_files: list[File], settings: Settings) -> str:
    return fingerprint("ingest", content, _versions(node_files), settings.values(["input", "nodes"]))


def _versions(files: list[File]) -> list[Any]:
    return [(file.location.url, file.size, file.version) for file in files]
