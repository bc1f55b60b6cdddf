"""python -m benchmarks [--quick] [SUITE ...]: run benchmarks in turn, and print each as a Markdown table."""

import os
from typing import Annotated

import typer

from benchmarks import commands, graph_bert, peers, quality, scaling, stages, updates, using, whole_graphs
from benchmarks.datasets import SHARED, WORK
from benchmarks.recipes import FULL, QUICK

_ON_GENERATED_DATA = (peers.training, peers.slow_peers, peers.job, stages.parsing, stages.walking, stages.walk_stage)
_FULL_ONLY = (
    peers.blogcatalog,
    peers.portability,
    stages.corpus,
    stages.growth,
    peers.line_and_sdne,
    graph_bert.graph_bert,
    graph_bert.ablation,
    graph_bert.graph_bert_corpus,
    whole_graphs.graph_accuracy,
    whole_graphs.many_graphs,
    scaling.spark_engine,
    scaling.past_memory,
    updates.update,
    using.results,
    commands.commands,
    commands.start_up,
    quality.published,
    quality.tuning,
)
SUITES = {suite.__name__.replace("_", "-"): suite for suite in _ON_GENERATED_DATA + _FULL_ONLY}


def main(
    names: Annotated[list[str] | None, typer.Argument(help=f"Any of: {', '.join(SUITES)}.")] = None,
    quick: Annotated[bool, typer.Option("--quick", help="Small generated data, in minutes.")] = False,
) -> None:
    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    allowed = [name for name, suite in SUITES.items() if not quick or suite in _ON_GENERATED_DATA]
    if unknown := set(names or ()) - set(allowed):
        raise typer.BadParameter(f"{', '.join(unknown)}: choose from {', '.join(allowed)}.")
    if not quick and not SHARED.is_dir():
        raise typer.BadParameter(f"The full size needs the real data in {SHARED}. Use --quick without it.")
    WORK.mkdir(parents=True, exist_ok=True)
    for name in names or allowed:
        print(f"\n## {name}\n\n{SUITES[name].__doc__}\n")
        for number, row in enumerate(SUITES[name](QUICK if quick else FULL)):
            print(f"| {' | '.join(row)} |" + ("" if number else f"\n{'|---' * len(row)}|"), flush=True)


typer.run(main)
