"""The `walkvec` command. Commands import what they need when called, so that help and searches start quickly."""

import atexit
import gc
import io
import json
import logging
import os
import sys
import time
from typing import Annotated, Any

import typer

import embedding_lib as walkvec
from embedding_lib.cli import models, printing, results
from embedding_lib.cli.options import AsJson, Assignments, Config, DryRun, Input, Output, changes_from
from embedding_lib.messages.errors import WalkvecError
from embedding_lib.messages.failures import explain
from embedding_lib.messages.progress import counted, log

app = typer.Typer(
    help="Node embeddings for large graphs, on a laptop or on Spark.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _run(source: str | None, output: str, changes: dict[str, Any], until: Any, *, dry_run: bool) -> None:
    if dry_run:
        printing.show_plan(walkvec.plan(source, output, changes, until=until))
        return
    began = time.perf_counter()
    stages = walkvec.run(source, output, changes, until=until)
    printing.show_stages(list(stages.values()), time.perf_counter() - began)


def _add_stage_commands() -> None:
    def from_input(until: str) -> Any:
        def command(
            source: Input, output: Output, config: Config = None, set_: Assignments = None, dry_run: DryRun = False
        ) -> None:
            _run(source, output, changes_from(config, set_), until, dry_run=dry_run)

        return command

    def from_output(until: str) -> Any:
        def command(output: Output, config: Config = None, set_: Assignments = None, dry_run: DryRun = False) -> None:
            _run(None, output, changes_from(config, set_), until, dry_run=dry_run)

        return command

    app.command("run", help="Turn INPUT into OUTPUT/embeddings.parquet, reusing finished stages.")(from_input("train"))
    app.command("ingest", help="Read INPUT into raw nodes and edges.")(from_input("ingest"))
    app.command("graph", help="Number, deduplicate and prune what was ingested.")(from_output("graph"))
    app.command("walk", help="Carry on until the walks are written.")(from_output("walk"))
    app.command("train", help="Carry on until the embeddings are published.")(from_output("train"))


_add_stage_commands()
for _command in (
    results.similar,
    results.neighbors,
    results.export,
    results.report,
    models.text,
    models.finetune,
    models.pool,
    models.graphs,
):
    app.command()(_command)


@app.command()
def status(output: Output, as_json: AsJson = False) -> None:
    """Show how far the last run got, and what is published."""
    found = walkvec.status(output)
    if as_json:
        print(json.dumps(found))
    else:
        printing.show_status(found)


@app.command()
def analyze(output: Output, config: Config = None, set_: Assignments = None) -> None:
    """Write each node's degree, PageRank, component, core and community."""
    began = time.perf_counter()
    stage = walkvec.analyze(output, changes_from(config, set_))
    printing.show_stages([stage], time.perf_counter() - began)


@app.command()
def evaluate(
    output: Output,
    labels: Annotated[str | None, typer.Option(metavar="FILE", help="Rows of (node, label).")] = None,
    split: Annotated[str | None, typer.Option(metavar="FILE", help="Rows of (node, train or test).")] = None,
    train_share: Annotated[list[float], typer.Option(help="Of the labelled nodes. May be repeated.")] = [0.1, 0.5, 0.9],  # noqa: B006
    repeats: Annotated[int, typer.Option(help="Random splits for each share.")] = 10,
    links: Annotated[bool | None, typer.Option(help="Predict held-out links. The default without --labels.")] = None,
    holdout: Annotated[float, typer.Option(help="The share of edges to hold out.")] = 0.1,
    config: Config = None,
    set_: Assignments = None,
    as_json: AsJson = False,
) -> None:
    """Score the embeddings on classification, clustering and link prediction."""
    scores = walkvec.evaluate(
        output,
        labels,
        split=split,
        train_shares=train_share,
        repeats=repeats,
        links=links,
        holdout=holdout,
        settings=changes_from(config, set_),
    )
    if as_json:
        print(json.dumps(scores))
    else:
        from embedding_lib.results.stored_scores import score_table

        printing.show_table(score_table(scores))


@app.command()
def sample(
    folder: Annotated[str, typer.Argument(metavar="DIR", help="A new or empty folder.")],
    papers: Annotated[int, typer.Option(help="53,000 papers give 1.6M titles.")] = 1000,
    full_size: Annotated[bool, typer.Option("--full-size", help="Add body text: 125 KB a file, as released.")] = False,
    seed: Annotated[int, typer.Option(min=0)] = 0,
) -> None:
    """Generate a corpus in the CORD-19 layout."""
    print(f"{folder}: {counted(walkvec.write_sample(folder, papers, full_size=full_size, seed=seed))}")


def main(*command: str) -> None:
    """Run the command line. A file in jobs/ passes its command's name."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # a title must not crash a terminal that cannot show it
        sys.stdout.reconfigure(errors="backslashreplace")
    gc.set_threshold(200_000)  # imports make many objects and little garbage, and are much of a small job's time
    atexit.register(gc.freeze)  # or the interpreter would look through them all again as it ends
    log.addHandler(printing.LogLines())
    log.setLevel(logging.INFO)
    log.propagate = False
    try:
        app([*command, *sys.argv[1:]], prog_name="walkvec")
    except KeyboardInterrupt:
        sys.exit(130)
    except (PermissionError, FileNotFoundError, NotADirectoryError, FileExistsError) as error:
        printing.show_error(f"{os.fsdecode(error.filename)}: {error.strerror}." if error.filename else str(error))
        sys.exit(2)
    except Exception as error:
        if not (known := error if isinstance(error, WalkvecError) else explain(error)):
            raise
        printing.show_error(str(known))
        sys.exit(known.exit_code)
