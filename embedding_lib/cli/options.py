"""The arguments and options that several commands share."""

from typing import Annotated, Any

import typer

import embedding_lib as walkvec

Input = Annotated[
    str, typer.Argument(metavar="INPUT", help="A CORD-19 release or a graph: path, glob, URL or table:NAME.")
]
Output = Annotated[str, typer.Argument(metavar="OUTPUT", help="The run's folder: a path or URL.")]
Config = Annotated[
    str | None,
    typer.Option(metavar="FILE.toml", help="A settings file, or a preset: cord19, fast, deepwalk or graph-bert."),
]
Assignments = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="A setting. May be repeated.")
]
DryRun = Annotated[
    bool, typer.Option("--dry-run", help="Show the settings, what would be reused and the memory and disk needed.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def changes_from(config: str | None, assignments: list[str] | None) -> dict[str, Any]:
    return walkvec.read_changes(config, assignments or ())
