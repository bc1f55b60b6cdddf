"""The columns of an edge table, and the evidence in its first rows that they may mean something else."""

import re
from collections.abc import Sequence
from itertools import pairwise

from embedding_lib.ingest.tabular.columns import AmbiguityError, Column, TableSpec, are_numbered, is_index_name
from embedding_lib.ingest.tabular.header import are_row_numbers, is_number, shape
from embedding_lib.ingest.tabular.layout import Layout
from embedding_lib.ingest.tabular.sample import SAMPLE_ROWS
from embedding_lib.messages.errors import InputError
from embedding_lib.settings.sections import InputSettings

Cells = Sequence[str]

# Each source's name has its target's at the same place.
_SOURCE_NAMES, _TARGET_NAMES = zip(
    *(("src", "dst"), ("source", "target"), ("from", "to"), ("citing", "cited"), ("origin", "destination")),
    *(("sender", "receiver"), ("head", "tail"), ("node1", "node2"), ("nodea", "nodeb"), ("id1", "id2"), ("u", "v")),
    *(("startid", "endid"), ("src", "dest"), ("src", "tgt"), ("sender", "recipient")),
    strict=True,
)
_WEIGHT_NAMES = ("weight", "weights", "edgeweight", "wt", "w", "combinedscore", "value")
_is_no_quantity = re.compile(r"(^|[\W_])(year|date|time|timestamp|index|key|id)$|(?-i:[a-z]I[dD]$)", re.I).search
_is_time = re.compile(r"(1[89]|20)\d\d((0\d|1[0-2])[0-3]\d)?|([6-9]\d{8}|[12]\d{9})(\d{3}){0,3}(\.\d+)?").fullmatch
_FIRST_TWO = {"source": 1, "target": 2}
_LONGEST_SCALE = 10  # ratings and small counts, which small ids may equal by chance


def edge_columns(settings: InputSettings) -> tuple[Column, ...]:
    if settings.cost is None:
        last = Column("weight", _WEIGHT_NAMES, False, "input.weight", settings.weight)
    else:
        last = Column("cost", (), True, "input.cost", settings.cost)
    source = Column("source", _SOURCE_NAMES, True, "input.source", settings.source)
    return source, Column("target", _TARGET_NAMES, True, "input.target", settings.target), last


def edge_spec(settings: InputSettings) -> TableSpec:
    advice = "If each line is a node and then its neighbours, set input.format=adjlist."
    return TableSpec(edge_columns(settings), settings, check=_check, wide_rows=advice)


def _check(spec: TableSpec, layouts: list[Layout]) -> None:
    whole = layouts[0].whole
    alike = (layout for layout in layouts if layout.whole.positions == whole.positions)
    rows = [row for layout in alike for row in layout.rows if len(row) > max(whole.positions.values())][:SAMPLE_ROWS]
    if not rows:
        return
    is_ragged = not whole.header and any(len(row) < whole.width for row in layouts[0].rows)
    if (
        is_ragged
        and all(column.choice is None for column in spec.columns)
        and not all(is_number(row[-1]) for row in rows if row[2:])
    ):
        raise InputError(f"{whole.source}: its rows differ in length, and end with no weight. {spec.wide_rows}")
    columns: list[Cells] = [[row[at] if at < len(row) else "" for row in rows] for at in range(whole.width)]
    chosen = {column.role for column in spec.columns if column.choice is not None}
    if not chosen & {"source", "target"}:
        if not whole.header:
            _check_parts(layouts)
            _check_kinds(layouts[0], columns)
        _check_lists(layouts[0], columns)
    names = [name for name in whole.header or () if not is_index_name(name)]
    is_by_place = (not names or are_numbered(names)) and not (whole.dialect and whole.dialect.attributes)
    if is_by_place and not chosen & {"source", "target"}:
        _check_ends(layouts[0], columns)
    if not chosen & {"weight", "cost"}:
        _check_weight(layouts[0], columns, is_by_place)
    if len(layouts) == 1 and len(layouts[0].rows) < SAMPLE_ROWS - 1:
        check_counts(spec, layouts[0], len(layouts[0].rows))


def check_counts(spec: TableSpec, layout: Layout, rows: int) -> None:
    """Stop if the first of a file's `rows` rows gives the numbers of nodes and of edges."""
    whole, (first, *rest) = layout.whole, layout.rows
    if whole.header or spec.settings.header is False or len(rest) < 2 or not _are_whole(first):
        return
    ids = {cell for row in rest for cell in row[:2]}
    others = [int(cell) for cell in first]
    pairs = {tuple(row[:2]) for row in rest}
    may_be_doubled = rows % 2 and (rows > len(layout.rows) or all(pair[::-1] in pairs for pair in pairs))
    edges = rows // 2 if may_be_doubled and rows - 1 not in others else rows - 1
    if edges not in others:
        return
    others.remove(edges)
    highest = max((int(cell) for cell in ids if cell.isdecimal()), default=0)
    most = max(2 * len(ids), highest + 1) if rows == len(layout.rows) else 2**31
    if len(set(others)) == 1 and len(ids) <= others[0] <= most:
        problem = (
            f'{whole.source}: its first row, "{" ".join(first)}", may be a count of its nodes and {edges:,} edges.'
        )
        raise AmbiguityError(problem, {"skip": layout.first_line}, {"header": False})


def _check_ends(layout: Layout, columns: list[Cells]) -> None:
    whole = layout.whole
    at = whole.positions["source"]
    if len(columns) < at + 3 or whole.positions["target"] != at + 1:
        return
    first, second, third = columns[at : at + 3]
    weight = at + 3 if all(map(is_number, third)) else "none"
    by_place = {"source": at + 1, "target": at + 2} | ({} if "cost" in whole.positions else {"weight": weight})
    no_weight = {"weight": "none"} if len(columns) == at + 3 else {}
    if _is_relation(first, second, third):
        problem = f"{whole.source}: column {at + 2} looks like a relation between the nodes on either side."
        raise AmbiguityError(problem, {"source": at + 1, "target": at + 3, **no_weight}, by_place)
    if _are_last_two_ends(first, second, third) or _is_index(first, second, third):
        problem = f"{whole.source}: column {at + 1} looks like times, row numbers, counts or tags, and not like nodes."
        ends = {"source": at + 2, "target": at + 3}
        is_count = no_weight and "cost" not in whole.positions and _is_quantity(None, first)
        weighted = [ends | {"weight": at + 1}] if is_count else []
        raise AmbiguityError(problem, ends | no_weight, *weighted, by_place)


def _check_weight(layout: Layout, columns: list[Cells], is_by_place: bool) -> None:
    whole = layout.whole
    at = whole.positions.get("weight")
    if at is not None and is_by_place and 2 * sum(map(bool, map(is_number, columns[at]))) < len(columns[at]):
        problem = f"{whole.source}: {whole.name(at)} holds text, so it is not a weight."
        ends = ({"source": a, "target": b, "weight": "none"} for a, b in ((at - 1, at), (at - 1, at + 1), (at, at + 1)))
        raise AmbiguityError(problem, *ends)
    if at is not None and is_by_place and (_are_times(columns[at]) or _only_rises(columns[at])):
        problem = f"{whole.source}: {whole.name(at)} looks like times or row numbers, and not like weights."
        raise AmbiguityError(problem, {"weight": "none"}, {"weight": at + 1})
    unused = [
        other
        for other, cells in enumerate(columns)
        if other not in whole.positions.values() and _is_quantity(whole.header[other] if whole.header else None, cells)
    ]
    if at is None and unused:
        problem = f'{whole.source}: the numeric column "{whole.name(unused[0])}" is unused. Is it the weight?'
        raise AmbiguityError(problem, {"weight": "none"}, *({"weight": other + 1} for other in unused))


def _is_quantity(name: str | None, cells: Cells) -> bool:
    if name is not None and (is_index_name(name) or _is_no_quantity(name)):
        return False
    values = [cell for cell in cells if cell.lower() not in ("", "na", "nan", "null")]
    is_index = len(cells) > 2 and are_row_numbers(cells) and (name is None or cells[0] == "0")
    return len(set(values)) > 1 and all(map(is_number, values)) and not _are_times(values) and not is_index


def _is_relation(first: Cells, second: Cells, third: Cells) -> bool:
    """Whether the outer columns look like the nodes, and the middle one does not."""
    sources, middles, lasts = set(first), set(second), set(third)
    if not _are_whole(middles):
        are_alike = _are_whole(sources | lasts) or not any(map(is_number, lasts))
        are_ends = bool(sources & lasts) or (are_alike and len(middles) < len(lasts))
        return are_ends and middles.isdisjoint(sources | lasts) and len(middles) <= len(lasts)
    if not _are_whole(sources | lasts) or 2 * len(middles) > len(lasts):
        return False
    if len(first) == len(sources) > len(lasts):  # each leaf once, with its hub and a weight
        return False
    highest = max(map(int, sources)), max(map(int, lasts))
    have_one_range = len(first) >= 50 and 2 * len(lasts) > len(first) and max(highest) <= 2 * min(highest)
    is_linked = len(first) > len(sources) >= 3 and _overlap(sources, lasts) >= 0.5
    return _could_be_ends(first, third) and (have_one_range or is_linked)


def _are_last_two_ends(first: Cells, second: Cells, third: Cells) -> bool:
    """Whether the second column shares most of its values with the third, and far fewer with the first."""
    are_many = len(set(second) & set(third)) > 2 * _LONGEST_SCALE
    return are_many and _overlap(second, third) > max(0.4, 2 * _overlap(first, second))


def _is_index(first: Cells, second: Cells, third: Cells) -> bool:
    """Whether the first column numbers or dates the rows. A path or a tree may also list its nodes in order."""
    if not all(map(is_number, third)):
        return all(map(is_number, first)) and not set(second).isdisjoint(third)
    if not _are_whole(third):
        return False
    if len(set(first)) < 2 or len(first) < 3 or not _could_be_ends(second, third):
        return False
    among_first, among_last = _overlap(first, second), _overlap(second, third)
    if not among_first and among_last and (_are_times(first) or re.fullmatch(r"\d{4}-\d\d-\d\d.*", first[0])):
        return not _are_times(second) and set(map(shape, second)) == set(map(shape, third))
    if not _are_whole([*first, *second]):
        return are_row_numbers(first) and among_last > 0
    if are_row_numbers(first):
        steps = [int(b) - int(a) for a, b in zip(first, second, strict=True)]
        is_chain = set(steps[:-1]) == {1} or max(steps) < 0
        return not is_chain and (among_last > 0 or not among_first or len(first) >= 50)
    rises = all(int(a) <= int(b) for a, b in pairwise(first))
    if len(set(first)) == len(first):
        changes = sum(a != b for a, b in pairwise(second))  # sources that are few come in runs, and hubs do not
        are_hubs = 4 * len(set(second)) < min(len(set(third)), changes)
        return rises and len(first) >= 4 and among_last > among_first and not are_hubs
    return rises and len(first) >= 5 and among_last >= 0.4 and among_last > 2 * among_first


def _check_lists(layout: Layout, columns: list[Cells]) -> None:
    whole = layout.whole
    ends = [whole.positions["source"], whole.positions["target"]]
    known = {cell for at in ends for cell in columns[at]}
    for at in ends:
        split = [re.split(r"[ ,;|]+", cell.strip("[]")) for cell in set(columns[at])]
        several = [words for words in split if len(words) > 1]
        lists = [
            words
            for words in several
            if known.issuperset(words) or (len(set(map(shape, words))) == 1 and "0" in shape(words[0]))
        ]
        if 2 * len(lists) > len(several) and len(set(map(len, split))) > 1:
            raise InputError(
                f'{whole.source}: cells of {whole.name(at)} hold lists, such as "{" ".join(lists[0])[:80]}". Give a '
                "row for each edge. If each line is a node and then its neighbours, with spaces between them, use "
                "--set input.format=adjlist --set input.delimiter=space. If each cell is one id, use "
                f"--set input.source={ends[0] + 1} --set input.target={ends[1] + 1}."
            )


def _check_kinds(layout: Layout, columns: list[Cells]) -> None:
    """MovieLens and KONECT's bipartite graphs count each of their two kinds of node from 1."""
    whole = layout.whole
    is_movielens = whole.dialect is not None and whole.dialect.delimiter == "::"
    is_bipartite = any(comment.split()[:2] == ["%", "bip"] for comment in layout.comments)
    if (is_movielens or is_bipartite) and _are_whole([*columns[0], *columns[1]]):
        raise AmbiguityError(
            f"{whole.source} is in the format of {'MovieLens' if is_movielens else 'a bipartite graph of KONECT'}: "
            "both columns share ids, for two kinds of node. Put a letter before the ids of one column. "
            "Only if equal ids are one node, name the columns.",
            _FIRST_TWO,
        )


def _check_parts(layouts: list[Layout]) -> None:
    """A file without a header that gives each node one value, which is no node, is not a part of the edges."""
    families: dict[str, list[Layout]] = {}
    for layout in layouts:
        families.setdefault(re.sub(r"[0-9a-f-]{8,}|\d+", "", layout.whole.source.name), []).append(layout)
    if not 1 < len(families) <= 20:
        return
    for name, (layout, *_) in families.items():
        others = {cell for key in families.keys() - {name} for row in families[key][0].rows for cell in row[:2]}
        nodes, values = [row[0] for row in layout.rows], {cell for row in layout.rows for cell in row[1:2]}
        is_per_node = len(set(nodes)) == len(nodes) > 2 and 2 * len(others.intersection(nodes)) > len(nodes)
        if is_per_node and (2 * len(values) <= len(nodes) or values.isdisjoint(others.union(nodes))):
            raise AmbiguityError(
                f"{layout.whole.source} gives each node one value, so the folder may hold more than one table. "
                "Name the files of the edges, with a glob such as 'edges*'. If all are edges, name the columns.",
                _FIRST_TWO,
            )


def _could_be_ends(one: Cells, other: Cells) -> bool:
    """Few edges are self-loops, but a small weight often equals a small id."""
    return 5 * sum(a == b for a, b in zip(one, other, strict=True)) < len(one)


def _overlap(one: Cells | set[str], other: Cells | set[str]) -> float:
    return len(set(one) & set(other)) / len(set(one) | set(other))


def _are_whole(cells: Cells | set[str]) -> bool:
    return all(cell.isdecimal() and len(cell) < 40 for cell in cells)


def _are_times(cells: Cells) -> bool:
    """Years, dates such as 20240131, or seconds since 1970 and their fractions."""
    return all(map(_is_time, cells)) and (len(cells) > 2 or len(cells[0]) > 4)


def _only_rises(cells: Cells) -> bool:
    """Whether they rise as times do. Sorted weights rise too, but start above 0 and are fractions or small."""
    if len(set(cells)) < 3 or not all(re.fullmatch(r"\d+(\.\d+)?", cell) for cell in cells):
        return False
    values = list(map(float, cells))
    are_counted = len(cells) >= 5 and _are_whole(cells) and (values[-1] > _LONGEST_SCALE or are_row_numbers(cells))
    return values == sorted(values) and (are_counted or (len(cells) >= 4 and values[0] == 0))
