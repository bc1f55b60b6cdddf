"""The commands that train something other than the nodes' vectors."""

from typing import Annotated

import typer

import embedding_lib as walkvec
from embedding_lib.cli import printing
from embedding_lib.cli.options import Assignments, Config, Output, changes_from
from embedding_lib.cli.results import To


def text(
    source: Annotated[
        str, typer.Argument(metavar="INPUT", help="A table with text, a CORD-19 release, or a run's OUTPUT.")
    ],
    output: Output,
    config: Config = None,
    set_: Assignments = None,
) -> None:
    """Write a bag of n-grams, and a vector for each word."""
    stage = walkvec.embed_text(source, output, changes_from(config, set_))
    printing.show_stages([stage], stage.seconds)


def finetune(
    output: Output,
    labels: Annotated[str | None, typer.Option(metavar="FILE", help="Rows of (node, label), to classify by.")] = None,
    split: Annotated[str | None, typer.Option(metavar="FILE", help="Rows of (node, train, val or test).")] = None,
    clusters: Annotated[int | None, typer.Option(help="Find this many clusters, without labels.")] = None,
    pretrained: Annotated[bool, typer.Option(help="Start from the published model's weights.")] = True,
    to: To = None,
    config: Config = None,
    set_: Assignments = None,
) -> None:
    """Train a Graph-BERT model further, and write predictions.parquet."""
    changes = changes_from(config, set_)
    stage = walkvec.finetune(
        output, labels, split=split, clusters=clusters, pretrained=pretrained, to=to, settings=changes
    )
    printing.show_stages([stage], stage.seconds)
