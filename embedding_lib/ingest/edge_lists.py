"""Edge lists and node files to raw nodes and edges, read in parallel."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import pyarrow as pa

from embedding_lib.backends.protocol import Backend
from embedding_lib.ingest.blocks import Block, RowError
from embedding_lib.ingest.edge_columns import check_counts, edge_spec
from embedding_lib.ingest.ids import as_whole_numbers, first_among, float_spellings, two_spellings
from embedding_lib.ingest.tabular.cells import OpenQuoteError
from embedding_lib.ingest.tabular.columns import ID_NAMES, AmbiguityError, Column, TableSpec
from embedding_lib.ingest.tabular.pieces import Piece
from embedding_lib.ingest.tabular.reader import cut, data_files, find_layouts, read_table
from embedding_lib.ingest.tabular.readings import explained
from embedding_lib.messages.errors import InputError
from embedding_lib.settings.sections import InputSettings, NodeSettings
from embedding_lib.store.locations import File, Location
from embedding_lib.store.manifests import Counts
from embedding_lib.store.tables import RAW_EDGES, RAW_NODES, parquet_files, read_batches, write_parquet

TITLE_NAMES = ("title", "name", "label", "description")

_MOST_SPELLINGS = 1000  # from one piece


@dataclass
class Part:
    """Where a task writes one piece, and what it found there."""

    folder: Location
    number: int
    ids: str | None = None  # input.ids
    tally: Counter[str] = field(default_factory=Counter)
    floats: dict[str, str] = field(default_factory=dict)  # some ids such as "12.0", with their plain spellings
    error: RowError | None = None  # its line counts from the start of the piece

    def file(self, table: str) -> Location:
        return self.folder / table / f"part-{self.number:05}.parquet"

    def write_edges(self, blocks: Iterable[Block]) -> None:
        batches = (self.respelled(edge_batch(block), ("src", "dst")) for block in blocks)
        self.tally["edges"] = write_parquet(self.file("edges"), RAW_EDGES, batches, write_statistics=False)

    def respelled(self, batch: pa.RecordBatch, names: tuple[str, ...]) -> pa.RecordBatch:
        """Its ids under `input.ids`. Without that setting they stay as they are, and floats among them are noted."""
        for name in names:
            if self.ids is None and len(self.floats) < _MOST_SPELLINGS:
                self.floats |= float_spellings(batch[name], _MOST_SPELLINGS)
            if self.ids == "numbers":
                batch = batch.set_column(batch.schema.get_field_index(name), name, as_whole_numbers(batch[name]))
        return batch


def node_columns(settings: NodeSettings) -> tuple[Column, ...]:
    return (
        Column("id", (*ID_NAMES, "name"), True, "nodes.id", settings.id),
        Column("title", TITLE_NAMES, False, "nodes.title", settings.title),
    )


def edge_batch(block: Block) -> pa.RecordBatch:
    """Checked edges. A cost c becomes the weight 1/c, so that walks prefer cheap edges."""
    weights = block.weights("weight") if "weight" in block.columns else None
    if "cost" in block.columns:
        with np.errstate(divide="ignore", over="ignore"):
            weights = 1 / block.weights("cost")
        if len(free := np.flatnonzero(np.isinf(weights))):
            block.fail(free[0], "the cost is 0. A weight is 1/cost, so costs must be above 0.")
    weight = pa.nulls(len(block), pa.float64()) if weights is None else weights
    return pa.record_batch([block.ids("source"), block.ids("target"), weight], schema=RAW_EDGES)


def first_edges(files: list[File], settings: InputSettings, count: int) -> list[tuple[str, str, float | None]]:
    blocks = (
        block for layout in find_layouts(files, edge_spec(settings)) for block in layout.whole.blocks(size=1 << 16)
    )
    if not (block := next(filter(len, blocks), None)):
        return []
    batch = Part(files[0].location, 0, settings.ids).respelled(edge_batch(block)[:count], ("src", "dst"))
    return [(row["src"], row["dst"], row["weight"]) for row in batch.to_pylist()]


def ingest_edge_list(backend: Backend, files: list[File], settings: InputSettings, folder: Location) -> Counts:
    spec = edge_spec(settings)
    layouts = find_layouts(files, spec)
    sizes = {file.location: file.size for file in files}
    pieces = [piece for layout in layouts for piece in cut(layout.whole, sizes[layout.whole.source])]
    counts = ingest_pieces(backend, pieces, _write_piece, Part(folder, 0, settings.ids))
    try:
        if len(layouts) == 1 and layouts[0].rows:
            check_counts(spec, layouts[0], counts["edges"])
    except AmbiguityError as doubt:
        raise explained(doubt, spec, lambda chosen: [each.whole for each in find_layouts(files, chosen)]) from None
    return counts


def ingest_pieces(backend: Backend, pieces: list[Piece], write: Callable[[Piece, Part], None], blank: Part) -> Counts:
    """A task for each piece calls `write`, with a numbered copy of `blank`. It also counts the skipped lines."""
    task = partial(_run_piece, write=write, blank=blank)
    work = list(enumerate(pieces))
    parts = backend.run_tasks("reading edges", task, work) if work else []
    lines: Counter[Location] = Counter()
    at = 0
    while at < len(parts):
        (number, piece), part = work[at], parts[at]
        if isinstance(part.error, OpenQuoteError) and (joined := _joined(piece, work[at + 1 : at + 2])):
            for table in ("edges", "nodes"):
                parts[at + 1].file(table).remove()
            work[at : at + 2] = [(number, joined)]
            parts[at : at + 2] = backend.run_tasks("reading edges", task, [work[at]])
            continue
        if part.error:
            raise part.error.moved_down(lines[piece.source])
        lines[piece.source] += part.tally.pop("lines", 0)
        at += 1
    check_spellings(backend, blank.folder, {cell: plain for part in parts for cell, plain in part.floats.items()})
    return {"edges": 0, **sum((part.tally for part in parts), Counter())}


def _run_piece(work: tuple[int, Piece], write: Callable[[Piece, Part], None], blank: Part) -> Part:
    part = Part(blank.folder, work[0], blank.ids)
    try:
        write(work[1], part)
    except RowError as error:
        part.error = error
    return part


def _joined(piece: Piece, following: list[tuple[int, Piece]]) -> Piece | None:
    """This piece and the next as one, because the cut between them fell inside a quoted cell."""
    for _, other in following:
        if other.source == piece.source and piece.span and other.span:
            return replace(piece, span=(piece.span[0], other.span[1]))
    return None


def _write_piece(piece: Piece, part: Part) -> None:
    part.write_edges(piece.blocks(part.tally))


def check_spellings(backend: Backend, folder: Location, floats: dict[str, str]) -> None:
    """Stop if one of these ids also occurs in its plain spelling, among the edges that are in `folder`."""
    if not floats:
        return
    spelled = {plain: cell for cell, plain in floats.items()}
    search = partial(_find_end, wanted=list(spelled))
    if plain := next(filter(None, backend.run_tasks("comparing ids", search, parquet_files(folder / "edges"))), None):
        raise two_spellings(plain, spelled[plain])


def _ends(file: Location) -> Iterator[pa.Array]:
    return (cells for batch in read_batches([file], 1 << 20, ["src", "dst"]) for cells in batch.columns)


def _find_end(file: Location, wanted: list[str]) -> str | None:
    return first_among(_ends(file), wanted)


def ingest_nodes(backend: Backend, url: str, settings: NodeSettings, ids: str | None, folder: Location) -> int:
    """Add a file of nodes to the edges that are in `folder`. `ids` is the setting input.ids."""
    edge_files = parquet_files(folder / "edges")

    def is_node(cell: str) -> bool:
        return any(_find_end(file, [cell]) for file in edge_files)

    part = Part(folder, 0, ids)
    spec = TableSpec(node_columns(settings), settings, "nodes", is_node)
    blocks = read_table(url, spec)
    batches = (pa.record_batch([block.ids("id"), block.optional("title")], schema=RAW_NODES) for block in blocks)
    listed = folder / "nodes" / "listed.parquet"
    count = write_parquet(listed, RAW_NODES, (part.respelled(batch, ("id",)) for batch in batches))
    check_spellings(backend, folder, part.floats)
    if ids is None and (first := next((cells for file in edge_files for cells in _ends(file)), None)):
        spelled = {plain: cell for cell, plain in float_spellings(first, _MOST_SPELLINGS).items()}
        if spelled and (plain := first_among((batch["id"] for batch in read_batches([listed], 1 << 20)), spelled)):
            raise two_spellings(plain, spelled[plain])
    if settings.id is None and any(len(cells) for file in edge_files for cells in _ends(file)):
        batches_of_ids = (batch["id"].to_pylist() for batch in read_batches([listed], 1 << 20, ["id"]))
        if not any(_find_end(file, wanted) for wanted in batches_of_ids for file in edge_files):
            raise _unlinked_nodes(url, spec, edge_files)
    return count


def _unlinked_nodes(url: str, spec: TableSpec, edge_files: list[Location]) -> InputError:
    """The stop for a node file whose ids are in no edge. It offers each column whose cells are."""
    files = data_files(Location.at(url).files())
    whole, rows, *_ = find_layouts(files, spec)[0]
    taken = whole.positions["id"]
    readings = []
    for at in range(whole.width):
        cells = [cell for row in rows for cell in row[at : at + 1]]
        if any(_find_end(file, cells) for file in edge_files):
            is_titled = whole.positions.get("title", at) != at
            readings.append({"id": at + 1} if is_titled else {"id": at + 1, "title": taken + 1})
    doubt = AmbiguityError(f"{url}: no id in {whole.name(taken)} is in any edge.", *readings, {"id": taken + 1})
    return explained(doubt, spec, lambda chosen: [each.whole for each in find_layouts(files, chosen)])
