"""The `walkvec` lines of the README and the docs, run page by page on small generated files."""

import json
import re
import shlex
import shutil
import tarfile

import networkx as nx
import pytest
from typer.testing import CliRunner

import embedding_lib as walkvec
from embedding_lib.cli.app import app
from tests.support import ROOT, write_edges

pytestmark = pytest.mark.examples

TITLE = "Bats are natural reservoirs of SARS-like coronaviruses"
GRAPH = nx.powerlaw_cluster_graph(120, 3, 0.3, seed=1)


def command_lines(root):
    """By page."""
    return {
        page.name: lines
        for page in (root / "README.md", *sorted(root.glob("docs/*.md")))
        if (lines := re.findall(r"^    walkvec (.*)", page.read_text(), re.MULTILINE))
    }


PAGES = command_lines(ROOT)


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("examples")
    tables = {
        "edges": [("src", "dst"), *GRAPH.edges],
        "labels": [("node", "label"), *((node, node % 3) for node in GRAPH)],
        "split": [("node", "split"), *((node, ["train", "train", "val", "test"][node % 4]) for node in GRAPH)],
        "features": [("node", "feature"), *GRAPH.edges],
        "journals": [("node", "group"), *((node, ["Journal of Virology", "Nature"][node % 2]) for node in GRAPH)],
        "metadata": [
            ("cord_uid", "title", "abstract"),
            ("a", "A coronavirus", "in bats"),
            ("b", "Bats", "coronavirus"),
        ],
        "notes": [("subject", "message"), ("Hello", "hello you"), ("Bye", "bye you")],
        "nodes": [("id", "title"), *((node, f"Coronavirus number {node}") for node in GRAPH)],
        "molecules": [("graph", "src", "dst"), *((n, *edge) for n in range(20) for edge in nx.path_graph(n + 2).edges)],
        "toxicity": [("graph", "label"), *((n, n // 10) for n in range(20))],
    }
    for name, table in tables.items():
        (folder / f"{name}.csv").write_text(write_edges(folder / f"{name}.tsv", table).read_text().replace("\t", ","))
    (folder / "titles.txt").write_text(TITLE)
    (folder / "MUTAG").mkdir()
    for part, lines in (
        ("A", [f"{n}, {n + 1}" for n in range(1, 41, 2)]),
        ("graph_indicator", sorted([*range(1, 21)] * 2)),
        ("graph_labels", [0, 1] * 10),
    ):
        (folder / f"MUTAG/MUTAG_{part}.txt").write_text("\n".join(map(str, lines)))
    shutil.copytree(ROOT / "conf", folder / "conf")
    shutil.copy(folder / "edges.csv", folder / "edges")

    walkvec.write_sample(folder / "corpus", 20)
    parse = min(folder.glob("corpus/**/*.json"))
    document = json.loads(parse.read_text())
    parse.write_text(json.dumps(document | {"bib_entries": document["bib_entries"] | {"bats": {"title": TITLE}}}))
    with tarfile.open(folder / "cord-19.tar.gz", "w:gz") as archive:
        archive.add(folder / "corpus", "corpus")
    walkvec.run(folder / "corpus", folder / "of-corpus")
    walkvec.run(folder / "edges.csv", folder / "of-edges", {"input.nodes": folder / "nodes.csv"})
    return folder


@pytest.mark.parametrize("page", PAGES)
def test_the_commands_of_a_page_run(files, page, tmp_path, monkeypatch, request):
    if page in ("models.md", "whole-graphs.md"):
        request.getfixturevalue("neural")
    if any("spark" in line for line in PAGES[page]):
        request.getfixturevalue("graphframes")
    monkeypatch.chdir(shutil.copytree(files, tmp_path / "here"))
    run_page(page, PAGES[page])


def run_page(page, lines):
    """In a copy of `files`."""
    if not lines[0].startswith("run "):
        shutil.copytree("of-corpus" if page == "results.md" else "of-edges", "out")
    for line in lines:
        words = shlex.split(re.sub(r"\[.*?\]|s3://bucket/", "", line), comments=True)
        if words[:2] == ["text", "out"]:  # the page's own graph has no titles
            words[1] = "of-edges"
        result = CliRunner().invoke(app, words, catch_exceptions=False)
        assert result.exit_code == 0 and result.stdout, f"{line}: {result.output}"
