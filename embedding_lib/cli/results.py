"""The commands that use published embeddings."""

import json
from typing import Annotated, Any

import typer

import embedding_lib as walkvec
from embedding_lib.cli import printing
from embedding_lib.cli.options import AsJson, Assignments, Config, Output, changes_from
from embedding_lib.messages.errors import InputError, QueryError

Top = Annotated[int, typer.Option(min=1, help="How many to list.")]
Folded = Annotated[bool, typer.Option("--all", help="List folded nodes too, which often tie.")]
Papers = Annotated[bool, typer.Option("--papers", help="List only papers of the corpus, not works that they cite.")]
MinDegree = Annotated[int, typer.Option(min=0, help="List only nodes with at least this many edges.")]
To = Annotated[str | None, typer.Option(metavar="FILE", help="Write here, not in OUTPUT.")]


def similar(
    output: Output,
    query: Annotated[str | None, typer.Argument(metavar="QUERY", help="A node's id or title.")] = None,
    queries: Annotated[str | None, typer.Option(metavar="FILE", help="An id or title on each line.")] = None,
    top: Top = 10,
    include_folded: Folded = False,
    papers: Papers = False,
    min_degree: MinDegree = 0,
    as_json: AsJson = False,
) -> None:
    """List the nodes nearest to one, by cosine."""
    among = walkvec.Among(include_folded, papers, min_degree)
    if query is not None and queries is None:
        matches = walkvec.similar(output, query, top, among)
        print(json.dumps(matches)) if as_json else printing.show_matches(matches)
    elif query is None and queries is not None:
        lines = _read_queries(queries)
        _show_answers(lines, walkvec.open_embeddings(output).similar_to_each(lines, top, among), as_json=as_json)
    else:
        raise QueryError("Give either a QUERY or --queries FILE.")


def _read_queries(url: str) -> list[str]:
    from embedding_lib.store.locations import Location

    try:
        text = Location.at(url).read_bytes().decode("utf-8-sig")
    except (UnicodeDecodeError, IsADirectoryError):
        raise InputError(f"{url} is not a text file in UTF-8. Save it as one, with a query on each line.") from None
    if not (lines := [line.strip() for line in text.splitlines() if line.strip()]):
        raise InputError(f"{url} holds no queries.")
    return lines


def _show_answers(queries: list[str], answers: list[Any], *, as_json: bool) -> None:
    rows = [
        {"query": query, "error": str(answer)}
        if isinstance(answer, QueryError)
        else {"query": query, "matches": answer}
        for query, answer in zip(queries, answers, strict=True)
    ]
    if as_json:
        print(json.dumps(rows))
    else:
        for query, answer in zip(queries, answers, strict=True):
            print(f"# {printing.printable(query)}")
            printing.show_error(str(answer)) if isinstance(answer, QueryError) else printing.show_matches(answer)
    if failed := sum("error" in row for row in rows):
        raise QueryError(f"{failed:,} of {len(rows):,} queries have no answer.")


def neighbors(
    output: Output,
    top: Top = 10,
    recall: Annotated[float, typer.Option(help="The share of true neighbours to find. 1 is exact.")] = 0.95,
    include_folded: Folded = False,
    papers: Papers = False,
    min_degree: MinDegree = 0,
    to: To = None,
) -> None:
    """Write every node's nearest nodes to neighbors.parquet."""
    stage = walkvec.neighbors(output, top, walkvec.Among(include_folded, papers, min_degree), recall=recall, to=to)
    counts = stage.counts
    print(f"{stage.location}: {counts['rows']:,} rows for {counts['nodes']:,} nodes in {stage.seconds:.1f} s")
    print(f"recall {counts['recall']:.3f}, against exact search for {counts['nodes_measured']:,} nodes")


def export(
    output: Output,
    file: Annotated[str, typer.Argument(metavar="FILE", help="Ending in .txt, .bin, .kv or .npy.")],
    format: Annotated[str | None, typer.Option(help="word2vec, word2vec-binary, gensim or npy.")] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace FILE if it exists.")] = False,
) -> None:
    """Write the embeddings for word2vec, gensim or NumPy."""
    print(*walkvec.export(output, file, format, overwrite=overwrite), sep="\n")  # type: ignore[arg-type]


def report(
    output: Output,
    labels: Annotated[str | None, typer.Option(metavar="FILE", help="Rows of (node, label), to colour by.")] = None,
    node: Annotated[str | None, typer.Option(help="The id or title whose neighbourhood is drawn.")] = None,
    to: To = None,
    config: Config = None,
    set_: Assignments = None,
) -> None:
    """Write report.html: one page about the run, which works offline."""
    print(walkvec.report(output, labels=labels, node=node, to=to, settings=changes_from(config, set_)))
