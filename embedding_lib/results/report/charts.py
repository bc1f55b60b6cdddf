"""The report's figures, as Plotly traces and layouts. Plotly reads markup in text, so users' text is escaped here."""

import html
import textwrap
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Figure = dict[str, Any]

COLOURS = ("#3b6fb6", "#e8833a", "#3f9b5b", "#d1495b", "#8561b5", "#1fa5a5", "#d670ad", "#b5a12a", "#8a5a44", "#26385c")
GREY = "#b9bfc8"

_OTHER = "other"
_BINS_PER_DECADE = 8
_BARE = {"visible": False}


def as_text(text: str, width: int = 60, lines: int = 4) -> str:
    wrapped = textwrap.wrap(text, width, max_lines=lines, placeholder=" ...")
    return "<br>".join(html.escape(line, quote=False) for line in wrapped)


def distribution(series: Mapping[str, NDArray[Any]], measure: str) -> Figure:
    """Nodes for each value, averaged over bins of equal width on the log axis."""
    traces = []
    for (name, values), colour in zip(series.items(), COLOURS, strict=False):
        decades = np.log10(max(values.max(), 1) + 1)
        edges = np.unique(np.ceil(np.logspace(0, decades, 2 + int(decades * _BINS_PER_DECADE)) + 1e-9) - 1)
        edges = np.append(edges[edges <= values.max()], values.max() + 1)
        density = np.histogram(values[values > 0], edges)[0] / np.diff(edges)
        middles, seen = np.sqrt(edges[:-1] * (edges[1:] - 1)), density > 0
        points = {"x": middles[seen].round(1).tolist(), "y": density[seen].tolist()}
        traces.append({**points, "name": name, "mode": "markers", "marker": {"color": colour, "size": 7}})
    axes = {"xaxis": _axis(measure, type="log", dtick=1), "yaxis": _axis("nodes", type="log", dtick=1)}
    return {"data": traces, "layout": {**axes, "showlegend": len(traces) > 1, "legend": {"x": 1, "xanchor": "right"}}}


def loss(curve: NDArray[np.float32]) -> Figure:
    known = np.isfinite(curve)
    points = {"x": np.linspace(0, 100, len(curve))[known].tolist(), "y": curve[known].tolist()}
    trace = {**points, "mode": "lines+markers", "line": {"color": COLOURS[0]}}
    return {"data": [trace], "layout": {"xaxis": _axis("% of training"), "yaxis": _axis("loss of a pair")}}


def colouring(groups: Sequence[str | None]) -> dict[str, Any]:
    """The largest groups get a colour each."""
    largest = [name for name, _ in Counter(filter(None, groups)).most_common(len(COLOURS))]
    colours = dict(zip(largest, COLOURS, strict=False))
    legend = [[name[:80], colour] for name, colour in colours.items()]
    legend += [[_OTHER, GREY]] * any(name not in colours for name in groups)
    return {"points": [colours.get(name or "", GREY) for name in groups], "legend": legend}


def scatter(
    places: NDArray[Any],
    hover: Sequence[str],
    marker: Mapping[str, Any],
    edges: Sequence[tuple[int, int]] = (),
    names: Sequence[str] | None = None,
) -> Figure:
    """Trace 0 is the edges and trace 1 the nodes. `hover` is escaped already; `names` are written on the nodes."""
    x, y = places.astype(float).round(3).T.tolist()
    lines = {axis: [value for a, b in edges for value in (at[a], at[b], None)] for axis, at in (("x", x), ("y", y))}
    nodes = {"x": x, "y": y, "hovertext": list(hover), "hoverinfo": "text", "mode": "markers"}
    nodes["marker"] = {"line": {"color": "white", "width": 0.5}, **marker}
    if names:
        nodes |= {"mode": "markers+text", "text": [as_text(name) for name in names]}
        nodes["textfont"] = {"size": 10, "color": "white"}
    return {
        "data": [{**lines, "mode": "lines", "hoverinfo": "skip", "line": {"color": "#d3d8df", "width": 0.8}}, nodes],
        "layout": {"xaxis": _BARE, "yaxis": _BARE, "showlegend": False, "margin": dict.fromkeys("lrtb", 8)},
    }


def _axis(title: str, **more: Any) -> dict[str, Any]:
    return {"title": {"text": title}, "gridcolor": "#eceff3", "zeroline": False, "exponentformat": "power", **more}
