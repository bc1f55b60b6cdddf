"""What INPUT can be, how it is recognised, and what its fingerprint counts."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias

from embedding_lib.backends.spark.session import Cluster
from embedding_lib.ingest.cord19.release import belongs_to_release, is_archive, is_parse
from embedding_lib.ingest.tabular.reader import data_files
from embedding_lib.messages.errors import InputError, SettingsError
from embedding_lib.messages.failures import storage_access
from embedding_lib.settings.schema import Settings
from embedding_lib.store.locations import File, Location
from embedding_lib.store.manifests import Counts, fingerprint

if TYPE_CHECKING:
    from graphframes import GraphFrame
    from pyspark.sql import DataFrame

    Input: TypeAlias = str | os.PathLike[str] | DataFrame | GraphFrame

_SUFFIXES = {"adjlist": "adjlist", "adj": "adjlist", "mtx": "mtx", "mat": "mat", "graphml": "graphml"}
_TABLE_SUFFIX = re.compile(r"\.(csv|tsv|txt|parquet|edges|edgelist|edg)(\.\w+)?$", re.IGNORECASE)


@dataclass(frozen=True)
class Source:
    """An input that has been found but not read. `ingest` writes `edges` and `nodes` into a folder."""

    fingerprint: str
    likely_size: tuple[int, int]  # nodes and edges, guessed from the files' sizes; zeros for a DataFrame
    ingest: Callable[[Location], Counts]
    name: str | None = None  # the same from night to night, whatever the content
    shared: tuple[Location, ...] = ()  # a file that the executors must be able to read


def open_source(given: "Input", chosen: Settings, cluster: Cluster, output: Location) -> Source:
    settings = chosen.input
    node_files = data_files(list_input(settings.nodes, output)) if settings.nodes else []
    shared: list[Location] = []
    if not isinstance(given, str | os.PathLike) or str(given).startswith("table:") or settings.format == "table":
        from embedding_lib.ingest.dataframes import open_frames

        name = given if isinstance(given, str) else "The DataFrame"
        (content, read), size, lasting_name = open_frames(given, chosen, cluster), (0, 0), name
    else:
        name = os.fspath(given)
        features = list_input(chosen.features.file, output) if chosen.features.file else []
        beside = {file.location for file in node_files + features}  # they may lie in the same folder
        files = [file for file in list_input(name, output) if file.location not in beside]
        kind = recognise(files) if settings.format == "auto" else settings.format
        files = [file for file in files if belongs_to_release(file.name)] if kind == "cord19" else data_files(files)
        if not files:
            raise InputError(f"{name} holds no {'CORD-19 parses' if kind == 'cord19' else 'data files'}.")
        if kind == "cord19" and settings.nodes:
            raise SettingsError("input.nodes does not apply to CORD-19, whose titles come from the corpus.")
        content, size, lasting_name = _versions(files), _likely_size(files, kind), Location.at(name).url
        if kind in ("cord19", "edges", "adjlist"):  # the driver reads other formats, archives and metadata itself
            shared = [file.location for file in files if kind != "cord19" or is_parse(file.name)]

        def read(folder: Location) -> Counts:
            return _read_files(name, files, kind, chosen, cluster, folder)

    def ingest(folder: Location) -> Counts:
        counts = read(folder)
        if not counts["edges"]:
            raise InputError(f"{name} holds no edges.")
        if settings.nodes:
            from embedding_lib.ingest.edge_lists import ingest_nodes

            counts["listed_nodes"] = ingest_nodes(settings.nodes, chosen.nodes, folder)
        return counts

    identity = fingerprint("ingest", content, _versions(node_files), chosen.affecting("ingest"))
    return Source(identity, size, ingest, lasting_name, tuple(shared[:1]))


def side_versions(url: str | None, output: Location) -> list[Any] | None:
    """What a fingerprint counts of a file that is read beside the input."""
    return None if url is None else _versions(data_files(list_input(url, output)))


def list_input(url: str, output: Location) -> list[File]:
    """The files of an input. OUTPUT may lie inside it, and is no part of it."""
    location = Location.at(url)
    with storage_access(f"read {location}"):
        files = [file for file in location.files() if not file.location.url.startswith(f"{output.url}/")]
    if not files:
        raise InputError(f"{url} {'holds no files' if location.exists() else 'does not exist'}.")
    return files


def _versions(files: list[File]) -> list[Any]:
    return [(file.location.url, file.size, file.version) for file in files]


def _likely_size(files: list[File], kind: str) -> tuple[int, int]:
    if kind == "cord19":  # a parse has 50 references, brings 32 new titles, and takes 21 KB in an archive
        parses = sum(file.size // 21_000 if is_archive(file.name) else is_parse(file.name) for file in files)
        return 32 * parses, 50 * parses
    edges = sum(file.size // (14 if file.name.endswith((".csv", ".tsv", ".txt")) else 5) for file in files)
    return edges * 2 // 3, edges  # as sparse as a citation graph, so the guess errs high


def recognise(files: list[File]) -> str:
    parses = sum(is_parse(file.name) or is_archive(file.name) for file in files)
    tables = sum(bool(_TABLE_SUFFIX.search(file.name)) and not belongs_to_release(file.name) for file in files)
    if parses > tables or (parses and any(re.search(r"[0-9a-f]{40}\.json|PMC\d+\.xml", file.name) for file in files)):
        return "cord19"
    names = [re.sub(r"\.(gz|bz2|xz|txt)$", "", file.name.lower()) for file in data_files(files)]
    return _SUFFIXES.get(names[0].rpartition(".")[2], "edges") if names else "edges"


def _read_files(
    name: str, files: list[File], kind: str, chosen: Settings, cluster: Cluster, folder: Location
) -> Counts:
    from embedding_lib.ingest import edge_lists, graph_files  # not at the top, because they import Spark
    from embedding_lib.ingest.cord19.corpus import ingest_corpus

    settings = chosen.input
    if kind == "cord19":
        return ingest_corpus(cluster.spark, name, files, settings.max_skipped, folder)
    if kind in ("edges", "adjlist"):
        pieces = (edge_lists.plan_edge_list if kind == "edges" else edge_lists.plan_adjacency_list)(files, settings)
        if not pieces:
            return {"edges": 0}
        return edge_lists.ingest_pieces(cluster.spark, pieces, folder, adjacency=kind == "adjlist")
    if len(files) > 1:
        raise InputError(f"{name} holds {len(files)} files, and the {kind} format is one graph in one file. Name one.")
    return graph_files.ingest_graph_file(files[0].location, kind, chosen, folder)
