"""python -m benchmarks [OPTIONS] [SUITE ...]: run benchmarks in turn, and print each as a Markdown table."""

import os
from typing import Annotated

import typer

from benchmarks import commands, graph_bert, jobs, peers, quality, scaling, stages, updates, using, whole_graphs
from benchmarks.datasets import DEVELOPMENT, TEST
from benchmarks.folders import SHARED, WORK
from benchmarks.processes import THREADS
from benchmarks.recipes import FULL, QUICK

_ON_GENERATED_DATA = (
    jobs.job,
    jobs.start_up,
    jobs.scale,
    jobs.peer_tuning,
    peers.training,
    peers.slow_peers,
    stages.parsing,
    stages.walking,
    stages.walk_stage,
    stages.growth,
    updates.update,
    updates.nights,
)
_FULL_ONLY = (
    peers.blogcatalog,
    peers.portability,
    stages.corpus,
    peers.line_and_sdne,
    graph_bert.graph_bert,
    graph_bert.ablation,
    graph_bert.graph_bert_corpus,
    whole_graphs.graph_accuracy,
    whole_graphs.many_graphs,
    scaling.spark_engine,
    scaling.past_memory,
    using.results,
    commands.commands,
    quality.published,
    quality.tuning,
)
SUITES = {suite.__name__.replace("_", "-"): suite for suite in _ON_GENERATED_DATA + _FULL_ONLY}

_GRAPHS = f"For job, peer-tuning, update and nights, with commas between them, such as {','.join(FULL.job_graphs)}."


def main(
    names: Annotated[list[str] | None, typer.Argument(help=f"Any of: {', '.join(SUITES)}.")] = None,
    quick: Annotated[bool, typer.Option("--quick", help="Small generated data, in minutes.")] = False,
    graphs: Annotated[str, typer.Option(help=_GRAPHS)] = "",
    dims: Annotated[str, typer.Option(help="For job and peer-tuning, such as 32,128.")] = "",
    contenders: Annotated[str, typer.Option(help=f"For job, any of {','.join(jobs.CONTENDERS)}.")] = "",
    repeats: Annotated[int | None, typer.Option(min=1, help="Of a run under 10 s. The median is shown.")] = None,
    development: Annotated[bool, typer.Option("--development", help="Score on the holdout for tuning.")] = False,
) -> None:
    allowed = [name for name, suite in SUITES.items() if not quick or suite in _ON_GENERATED_DATA]
    _check_choice(names or [], allowed)
    _check_choice(_listed(contenders), list(jobs.CONTENDERS))
    if not quick and not SHARED.is_dir():
        raise typer.BadParameter(f"{SHARED} does not hold the real data. Point WALKVEC_DATA at it, or use --quick.")
    size = QUICK if quick else FULL
    size = size._replace(
        graphs=tuple(_listed(graphs)),
        dims=tuple(map(int, _listed(dims))) or size.dims,
        contenders=tuple(_listed(contenders)),
        repeats=repeats or size.repeats,
        holdout=DEVELOPMENT if development else TEST,
    )
    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:THREADS])  # every contender inherits these cores
    WORK.mkdir(parents=True, exist_ok=True)
    for name in names or allowed:
        print(f"\n## {name}\n\n{SUITES[name].__doc__}\n", flush=True)
        for number, row in enumerate(SUITES[name](size)):
            print(f"| {' | '.join(row)} |" + ("" if number else f"\n{'|---' * len(row)}|"), flush=True)


def _listed(text: str) -> list[str]:
    return text.replace(",", " ").split()


def _check_choice(chosen: list[str], allowed: list[str]) -> None:
    if unknown := [name for name in chosen if name not in allowed]:
        raise typer.BadParameter(f"{', '.join(unknown)}: choose from {', '.join(allowed)}.")


typer.run(main)
