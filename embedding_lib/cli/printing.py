"""What the commands print. Results go to stdout; logs and errors go to stderr."""

import json
import logging
import re
import sys
import time
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from embedding_lib.messages.progress import counted

if TYPE_CHECKING:
    from embedding_lib.commands.run import Plan
    from embedding_lib.results.embeddings import Match
    from embedding_lib.store.manifests import Stage


def printable(text: str, keep: str = "") -> str:
    """Ids and titles are users' text. Their control characters are shown, so that a terminal does not obey them."""
    return re.sub("[\0-\x1f\x7f-\x9f]", lambda found: found[0] if found[0] in keep else repr(found[0])[1:-1], text)


class LogLines(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # sys.stderr is looked up each time, because a progress bar swaps it to keep lines above itself.
        print(time.strftime("%H:%M:%S"), printable(record.getMessage()), file=sys.stderr)


def show_error(message: str) -> None:
    print("error:", printable(message, keep="\n"), file=sys.stderr)


def show_stages(stages: "Sequence[Stage]", seconds: float) -> None:
    for stage in stages:
        print(f"{stage.name:<9}{'reused' if stage.reused else f'{stage.seconds:.1f} s':>9}  {counted(stage.counts)}")
    print(f"{'total':<9}{seconds:>7.1f} s  {stages[-1].location}")


def show_status(status: Mapping[str, Any]) -> None:
    table = [
        (name, stage["state"], f"{stage['seconds']:.1f} s" if "seconds" in stage else "", counted(stage["counts"]))
        for name, stage in status["stages"].items()
    ]
    if published := status["published"]:
        state = "last run" if published["from_last_run"] else "earlier run"
        table.append(("published", "stale" if published["stale"] else state, "", counted(published["counts"])))
    else:
        table.append(("published", "nothing", "", ""))
    table += [(name, state, "", "") for name, state in status["results"].items()]
    print(
        f"input: {printable(status['input'] or '')}\n{'a run is' if status['running'] else 'no run is'} writing here\n"
    )
    show_table(table)


def show_plan(plan: "Plan") -> None:
    from embedding_lib.backends.machine import gigabytes, total_memory
    from embedding_lib.settings.schema import flatten
    from embedding_lib.walks.limits import MOST_BYTES

    for key, value in flatten(plan.settings.model_dump(exclude_none=True)).items():
        print(f"{key} = {json.dumps(value)}")
    print()
    if plan.first_edges:
        edges = [
            (source, target, "" if weight is None else f"{weight:g}") for source, target, weight in plan.first_edges
        ]
        show_table([("source", "target", "weight" if edges[0][2] else ""), *edges])
        print()
    for name, reused in plan.reused.items():
        print(f"{name:<9}{'would be reused' if reused else 'would run'}")
    guess = "" if plan.nodes_known else " (a guess from the input's size, until the graph is built)"
    needed = f"{gigabytes(plan.training_bytes)} for {plan.nodes:,} nodes{guess}" if plan.nodes else "not known yet"
    print(f"\nbackend: {plan.backend}")
    print(f"memory needed to train: {needed}; this machine has {gigabytes(total_memory())}")
    disk = f"up to {gigabytes(plan.disk_bytes)}" if plan.nodes else "not known yet"
    free = "" if plan.free_disk_bytes is None else f"; OUTPUT's disk has {gigabytes(plan.free_disk_bytes)} free"
    print(f"disk needed: {disk}{free}")
    if plan.disk_bytes > min(MOST_BYTES, plan.free_disk_bytes or MOST_BYTES):
        print(f"a run is refused if its walks would take more than is free, or than {gigabytes(MOST_BYTES)}")


def show_table(table: Sequence[Sequence[str]]) -> None:
    cells = [[printable(cell) for cell in row] for row in table]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        print("  ".join(map(str.ljust, row, widths)).rstrip())


def show_matches(matches: "Sequence[Match]") -> None:
    def known(match: "Match") -> list[str]:
        return [str(match.get("year", "")), f"cited {match['citations']:,}"] if "citations" in match else []

    show_table([(f"{match['score']:6.3f}", match["id"], *known(match), match["title"] or "") for match in matches])
