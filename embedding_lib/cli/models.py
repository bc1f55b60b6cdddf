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


def pool(
    output: Output,
    groups: Annotated[str, typer.Option(metavar="FILE", help="Rows of (node, group).")],
    method: Annotated[str, typer.Option(help="mean, sum or virtual.")] = "mean",
    to: Annotated[str | None, typer.Option(metavar="FOLDER", help="Write here, not in OUTPUT/groups.")] = None,
    config: Config = None,
    set_: Assignments = None,
) -> None:
    """Write one vector for each set of nodes."""
    stage = walkvec.pool(output, groups, method, to=to, settings=changes_from(config, set_))  # type: ignore[arg-type]
    printing.show_stages([stage], stage.seconds)


def graphs(
    source: Annotated[str, typer.Argument(metavar="INPUT", help="A table of (graph, src, dst), or a TU folder.")],
    output: Output,
    method: Annotated[
        str | None, typer.Option(help="graph2vec (the default), anonymous-walks, anonymous-walks-learned or diffpool.")
    ] = None,
    labels: Annotated[str | None, typer.Option(metavar="FILE", help="Rows of (graph, label).")] = None,
    config: Config = None,
    set_: Assignments = None,
) -> None:
    """Write one vector for each graph of a collection."""
    changes = changes_from(config, set_) | ({"graphs.method": method} if method else {})
    stage = walkvec.embed_graphs(source, output, changes, labels=labels)
    printing.show_stages([stage], stage.seconds)
