"""Putting the report together."""

from collections.abc import Mapping
from importlib import resources
from typing import Any

import jinja2
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from plotly.offline import get_plotlyjs

from embedding_lib.graph.stored import count_degrees, load_csr
from embedding_lib.kernels.csr import Csr
from embedding_lib.messages.progress import counted
from embedding_lib.results.embeddings import Among, Embeddings
from embedding_lib.results.report import charts, layouts, summary
from embedding_lib.results.stored_scores import read_scores, score_table
from embedding_lib.settings.schema import Settings, flatten
from embedding_lib.store.locations import Location
from embedding_lib.store.published import TRAINED, UNREACHED

_MARK = b'<meta name="generator" content="walkvec">'
_METHOD = (
    "seed",
    "graph.",
    "walk.",
    "train.",
    "line.",
    "sdne.",
    "bert.",
)  # the settings to show; others name files and machines
_EXAMPLES = 6
_LONGEST_NAME = 240  # characters, so that the page's size has a bound
_MOST_NAMED = 60  # nodes in a drawing that has room for their ids


def is_report(file: Location) -> bool:
    if not file.fs.isfile(file.path):
        return False
    with file.open() as stream:
        return _MARK in stream.read(500)


def render(
    embeddings: Embeddings, groups: Mapping[str, pa.Array], record: Mapping[str, NDArray[Any]], centre: int | None
) -> str:
    """`groups` are ways to colour the map, each with a value or null for every node. `record` is from the model."""
    run, facts = embeddings.run, embeddings.facts
    assert run is not None
    stages, graph = summary.stages_of(run), load_csr(facts.graph, directed=False, tables=("edges", "dropped"))
    degrees = {"as read": facts.degrees}
    if facts.graph.counts["dropped"]:
        degrees["after pruning"] = count_degrees(facts.graph, ("edges",))
    figures = {"degrees": charts.distribution(degrees, "degree")}
    if "visits" in record:
        figures["visits"] = charts.distribution({"visits": record["visits"]}, "visits by walks")
    if np.isfinite(record.get("loss", [])).any():
        figures["loss"] = charts.loss(record["loss"])
    examples = _examples(embeddings)
    centre = next(iter(examples)) if centre is None else centre
    figures["neighbourhood"] = _neighbourhood(embeddings, graph, centre)
    about_map, map_figures = _map(embeddings, graph, groups)

    files, defaults = resources.files(__package__), flatten(Settings().model_dump())
    settings = flatten(run.settings.model_dump(exclude={"train": {"previous", "threads", "checkpoint_seconds"}}))
    template: jinja2.Template = jinja2.Template(
        (files / "page.html").read_text("utf-8"), autoescape=True, undefined=jinja2.StrictUndefined
    )
    return template.render(
        name=(run.input or "").rpartition("/")[2],
        source=run.version,
        dim=embeddings.vectors.shape[1],
        stages=stages,
        counted=counted,
        settings={key: value for key, value in settings.items() if value != defaults[key] and key.startswith(_METHOD)},
        dropped=summary.dropped(stages, run.settings.graph),
        scores=score_table(read_scores(run)),
        examples=[(_name(embeddings, row), matches) for row, matches in examples.items()],
        centre=_name(embeddings, centre),
        longest=_LONGEST_NAME,
        map=about_map,
        figures=figures | map_figures,
        plotly=get_plotlyjs(),
        script=(files / "page.js").read_text("utf-8"),
    )


def _name(embeddings: Embeddings, row: int) -> str:
    return str(embeddings.titles[row].as_py() or embeddings.ids[row].as_py())[:_LONGEST_NAME]


def _hover(embeddings: Embeddings, row: int) -> str:
    facts = {**embeddings.facts.shown(row), "degree": embeddings.facts.degrees[row]}
    known = ", ".join(f"{key} {value}" for key, value in facts.items())
    return f"{charts.as_text(_name(embeddings, row))}<br><i>{known}</i>"


def _examples(embeddings: Embeddings) -> dict[int, list[Any]]:
    """Well-connected nodes, each as unlike those before it as can be, with their nearest well-connected nodes."""
    facts = embeddings.facts
    fame = facts.degrees if facts.corpus is None else facts.corpus["citations"].to_numpy()
    known = np.argsort(-(fame + 1) * (embeddings.origins == TRAINED), kind="stable")[:200]
    known = known[embeddings.origins[known] == TRAINED]
    units, chosen = embeddings.vectors[known] * embeddings.scales(Among())[known, None], [0]
    while len(chosen) < min(_EXAMPLES, len(known)):
        chosen.append(int((units @ units[chosen].T).max(axis=1).argmin()))
    rows, among = known[chosen].tolist(), Among(min_degree=5 if (facts.degrees >= 5).sum() >= 1000 else 0)
    return dict(zip(rows, embeddings.nearest_to(rows, 5, among), strict=True))


def _neighbourhood(embeddings: Embeddings, graph: Csr, centre: int) -> charts.Figure:
    near, beyond = layouts.neighbourhood(graph, centre)
    nodes = [*beyond, *near, centre]
    marker = {
        "color": [charts.GREY] * len(beyond) + [charts.COLOURS[0]] * len(near) + [charts.COLOURS[1]],
        "size": [8] * len(beyond) + [12] * len(near) + [22],
        "opacity": 1,
    }
    places, edges = layouts.draw(graph, nodes)
    return charts.scatter(places, [_hover(embeddings, node) for node in nodes], marker, edges)


def _map(
    embeddings: Embeddings, graph: Csr, groups: Mapping[str, pa.Array]
) -> tuple[dict[str, Any], dict[str, charts.Figure]]:
    small, degrees = len(embeddings) <= layouts.SMALL_GRAPH, embeddings.facts.degrees
    weights = (embeddings.origins != UNREACHED) * 1.0 if small else (embeddings.origins == TRAINED) * degrees**2.0
    if "label" in groups and not small:
        weights *= np.where(groups["label"].is_valid(), 1, 1e-12)
    sample = layouts.map_sample(weights)
    rows, vectors = sample.tolist(), embeddings.vectors[sample]
    values = {name: group.take(sample).cast(pa.string()).to_pylist() for name, group in groups.items()}
    values["cluster of vectors"] = layouts.clusters(vectors, [embeddings.titles[row].as_py() for row in rows])
    colourings = [{"name": name, **charts.colouring(group)} for name, group in values.items()]
    colourings.sort(key=lambda way: way["points"].count(charts.GREY) > len(rows) / 2 and way["name"] != "label")

    ids, hover = (
        [embeddings.ids[row].as_py()[:_LONGEST_NAME] for row in rows],
        [_hover(embeddings, row) for row in rows],
    )
    named = len(rows) <= _MOST_NAMED and max(map(len, ids)) <= 3
    marker = {"size": 20 if named else 11 if small else 6, "opacity": 0.9}
    method, places = layouts.project(vectors)
    figures = {"map": charts.scatter(places, hover, marker, names=ids if named else None)}
    if small:
        spring, edges = layouts.draw(graph, rows)
        figures["graph"] = charts.scatter(spring, hover, marker, edges, ids if named else None)
    names = [_name(embeddings, row) for row in rows]
    return {"method": method, "ids": ids, "names": names, "colourings": colourings}, figures
