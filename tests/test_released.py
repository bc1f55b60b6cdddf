"""What version 0.1.0 wrote opens whole, can be carried on and updated, and what its docs show still works."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import networkx as nx
import numpy as np
import pytest
from gensim.models import KeyedVectors

import embedding_lib as walkvec
from embedding_lib.results.stored_scores import read_scores
from tests.conftest import unavailable
from tests.support import ROOT, record, rows, write_edges
from tests.test_examples import command_lines, files, run_page  # noqa: F401 (a fixture)

pytestmark = pytest.mark.released

RELEASE = "52eec9f"
QUICK_JVM = "-XX:TieredStopAtLevel=1"  # a short job does not earn back the optimising compiler
NATIVE = ["fresh", "updated", "corpus"]
RUNS = [*NATIVE, "gensim", "spark-engine", "line", "sdne", "graph-bert"]
OUTPUTS = [*RUNS, "fresh/groups", "words", "graph2vec", "diffpool"]
SMALL = {"train.dim": 16, "train.threads": 1}

GROUPS, SIZE = 8, 30
CLUSTERS = nx.planted_partition_graph(GROUPS, SIZE, 0.4, 0.004, seed=0)
EDGES = [*CLUSTERS.edges, *((f"leaf{node}", node) for node in range(0, len(CLUSTERS), 10))]
MORE_EDGES = [*EDGES[5:], *(("second-night", node) for node in range(4))]
LAST_EDGES = [*MORE_EDGES[5:], *(("third-night", node) for node in range(SIZE, SIZE + 4))]


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    """The folder of its source."""
    archive, folder = tmp_path_factory.mktemp("archive") / "source.tar", tmp_path_factory.mktemp("release")
    command = ["git", "archive", "--output", archive, RELEASE]
    if not shutil.which("git") or subprocess.run(command, cwd=ROOT, capture_output=True).returncode:
        unavailable(f"needs git, and the project's history back to {RELEASE}")
    subprocess.run(["tar", "-xf", archive, "-C", folder], check=True)
    return folder


@pytest.fixture(scope="module")
def written(release, java, neural, tmp_path_factory):
    """The folder that the release worked in, and a copy of it."""
    folder = tmp_path_factory.mktemp("released") / "work"
    write_inputs(folder)
    script = [sys.executable, ROOT / "tests/released_outputs.py", release]
    environment = os.environ | {"PYTHONPATH": str(release), "JAVA_TOOL_OPTIONS": QUICK_JVM}
    done = subprocess.run(script, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-5000:]
    return folder, shutil.copytree(folder, folder.with_name("copy"))


@pytest.fixture
def seen(written, monkeypatch):
    """What the release read from its outputs. They hold absolute paths, so each test gets them in one place."""
    folder, copy = written
    shutil.rmtree(folder)
    monkeypatch.chdir(shutil.copytree(copy, folder))
    return json.loads(Path("seen.json").read_text())


def write_inputs(folder):
    graphs = [nx.cycle_graph(5 + n // 2) if n % 2 else nx.star_graph(4 + n // 2) for n in range(24)]
    tables = {
        "edges": [("src", "dst"), *EDGES],
        "more-edges": [("src", "dst"), *MORE_EDGES],
        "last-edges": [("src", "dst"), *LAST_EDGES],
        "nodes": [("id", "title"), *((node, f"topic{node // SIZE} field{node // SIZE} {node}") for node in CLUSTERS)],
        "labels": [("node", "label"), *((node, f"group{node // SIZE}") for node in CLUSTERS)],
        "graphs": [("graph", "src", "dst"), *((n, *edge) for n, graph in enumerate(graphs) for edge in graph.edges)],
        "kinds": [("graph", "label"), *((n, n % 2) for n in range(len(graphs)))],
    }
    folder.mkdir()
    for name, table in tables.items():
        write_edges(folder / f"{name}.tsv", table)


def assert_holds(output, old, tolerance=0.0):
    embeddings = walkvec.open_embeddings(output)
    assert embeddings.ids.to_pylist() == old["ids"]
    assert embeddings.titles.to_pylist() == old["titles"]
    assert embeddings.origins.tolist() == old["origins"]
    np.testing.assert_allclose(embeddings.vectors, np.float32(old["vectors"]), rtol=0, atol=tolerance)


def states(output):
    return {stage["state"] for stage in walkvec.status(output)["stages"].values()}


def median_cosine(output, old):
    embeddings = walkvec.open_embeddings(output)
    shared = [row for row, id in enumerate(old["ids"]) if id in embeddings and any(old["vectors"][row])]
    before, after = np.array(old["vectors"])[shared], embeddings[[old["ids"][row] for row in shared]]
    return np.median((before * after).sum(axis=1) / np.linalg.norm(before, axis=1) / np.linalg.norm(after, axis=1))


def share_nearest_in_own_group(output):
    embeddings = walkvec.open_embeddings(output)
    groups = np.arange(len(CLUSTERS)) // SIZE
    vectors = embeddings[list(CLUSTERS)]
    scores = vectors @ (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).T
    np.fill_diagonal(scores, -np.inf)
    return np.mean(groups[scores.argmax(axis=1)] == groups)


def corpus_facts(output):
    """Each work's title, year, citations and whether it is a paper, by id."""
    nodes = rows(Path(output, record(output)["stages"]["graph"]["path"], "nodes"))
    return {node["id"]: [node[name] for name in ("title", "year", "citations", "paper")] for node in nodes}


@pytest.mark.parametrize("output", OUTPUTS)
def test_an_output_opens_with_its_very_vectors(seen, output):
    old = seen["outputs"][output]
    assert_holds(output, old)
    assert states(output) == {"finished"}
    assert walkvec.status(output)["published"]["from_last_run"]
    assert walkvec.similar(output, old["query"]) == [pytest.approx(match, abs=1e-5) for match in old["similar"]]


@pytest.mark.parametrize("output", OUTPUTS)
def test_an_output_is_exported_and_its_neighbours_listed(seen, output):
    old = seen["outputs"][output]
    walkvec.export(output, "vectors.kv")
    exported = KeyedVectors.load("vectors.kv")
    assert exported.vectors.tolist() == old["vectors"]
    walkvec.neighbors(output, top=3)
    nearest = [row["score"] for row in rows(f"{output}/neighbors.parquet") if row["id"] == old["query"]]
    assert nearest == pytest.approx([match["score"] for match in old["similar"][:3]], abs=1e-5)
    assert walkvec.status(output)["results"]["neighbors.parquet"] == "current"
    assert_holds(output, old)


@pytest.mark.parametrize("output", ["fresh", "corpus", "gensim", "spark-engine", "graph-bert"])
def test_a_report_is_written_and_replaces_an_old_one(seen, output):
    walkvec.report(output)
    assert walkvec.status(output)["results"]["report.html"] == "current"


def test_results_are_current_if_they_name_their_source(seen):
    assert walkvec.status("fresh")["results"] == {
        "analysis.parquet": "current",
        "neighbors.parquet": "current",
        "groups": "stale",
        "report.html": "stale",
    }
    assert walkvec.status("graph-bert")["results"] == {"predictions.parquet": "current"}


def test_results_go_stale_with_an_update(seen):
    walkvec.run("more-edges.tsv", "fresh", SMALL | {"train.previous": "fresh"})
    assert list(walkvec.status("fresh")["results"].values()) == ["stale"] * 4


def test_stored_scores_are_kept_and_labels_score_the_same_again(seen):
    old = seen["scores"]["fresh"]
    assert read_scores(walkvec.open_embeddings("fresh").run) == old
    scores = walkvec.evaluate("fresh", "labels.tsv", train_shares=[0.5], repeats=2)
    assert scores["classification"] == [pytest.approx(row) for row in old["classification"]]
    assert scores["clustering"] == pytest.approx(old["clustering"])
    assert read_scores(walkvec.open_embeddings("fresh").run)["link_prediction"] == old["link_prediction"]


@pytest.mark.parametrize("output", ["fresh", "updated"])
def test_links_are_scored_without_touching_the_vectors(seen, output):
    assert walkvec.evaluate(output)["link_prediction"]["auc"] > 0.8
    assert_holds(output, seen["outputs"][output])


def test_whole_graphs_are_scored_by_their_stored_labels(seen):
    old = seen["scores"]["graph2vec"]["graph_classification"]
    assert walkvec.evaluate("graph2vec")["graph_classification"] == pytest.approx(old)
    assert walkvec.evaluate("diffpool")["graph_classification"]["graphs"] == old["graphs"]


def test_groups_are_pooled_again(seen):
    old = seen["outputs"]["fresh/groups"]
    walkvec.pool("fresh", "labels.tsv")
    assert_holds("fresh/groups", old, tolerance=1e-6)
    assert walkvec.status("fresh")["results"]["groups"] == "current"
    walkvec.pool("fresh", "labels.tsv", "virtual")
    nearest = walkvec.open_embeddings("fresh").similar(walkvec.open_embeddings("fresh/groups")["group0"], top=1)
    assert int(nearest[0]["id"].removeprefix("leaf")) < SIZE


def test_graph_bert_is_fine_tuned_from_its_weights(seen):
    counts = walkvec.finetune("graph-bert", "labels.tsv", settings={"train.epochs": 5}).counts
    assert counts["val_accuracy"] > 0.8
    assert [row["id"] for row in rows("graph-bert/predictions.parquet")] == seen["outputs"]["graph-bert"]["ids"]


def test_the_graph_is_analysed_as_it_was(seen):
    old = rows("fresh/analysis.parquet")
    walkvec.analyze("fresh")
    new = rows("fresh/analysis.parquet")
    for column in ("id", "degree", "core"):
        assert [row[column] for row in new] == [row[column] for row in old]
    assert [row["pagerank"] for row in new] == pytest.approx([row["pagerank"] for row in old], rel=0.05)


@pytest.mark.parametrize("output", [name for name in ["ingested", *RUNS] if name != "corpus"])
def test_training_carries_on_without_the_input(seen, output):
    old, model = seen["outputs"].get(output, seen["outputs"]["fresh"]), record(output)["settings"]["train"]["model"]
    for file in Path().glob("*.tsv"):
        file.unlink()
    assert not walkvec.run(None, output, {"seed": 1, "backend": "embedded"})["train"].reused
    embeddings = walkvec.open_embeddings(output)
    assert dict(zip(embeddings.ids.to_pylist(), embeddings.titles.to_pylist(), strict=True)) == dict(
        zip(old["ids"], old["titles"], strict=True)
    )
    assert (embeddings.run.settings.train.model, embeddings.vectors.shape[1]) == (model, 16)
    assert states(output) == {"finished"}
    assert share_nearest_in_own_group(output) > 0.7


@pytest.mark.parametrize("output", RUNS)
def test_training_with_nothing_changed_keeps_the_vectors(seen, output):
    walkvec.run(None, output)
    assert_holds(output, seen["outputs"][output])
    assert states(output) == {"finished"}


def test_training_an_update_again_stays_in_its_space(seen):
    assert not walkvec.run(None, "updated", {"train.epochs": 2})["train"].reused
    assert median_cosine("updated", seen["outputs"]["updated"]) > 0.9


def test_a_corpus_keeps_its_facts_and_its_pruning_when_it_is_carried_on(seen):
    facts, counts = corpus_facts("corpus"), record("corpus")["stages"]["graph"]["counts"]
    shutil.rmtree("sample")
    graph = walkvec.run(None, "corpus", {"seed": 1})["graph"]
    assert not graph.reused
    assert corpus_facts("corpus") == facts
    assert counts["dropped"] > 0
    assert all(graph.counts[name] == counts[name] for name in ("nodes", "papers"))
    assert graph.counts["edges"] + graph.counts["dropped"] == counts["edges"] + counts["dropped"]
    assert 0 < graph.counts["edges"] <= 10 * counts["papers"]


@pytest.mark.parametrize("output", [name for name in RUNS if name != "corpus"])
@pytest.mark.parametrize("in_place", [True, False])
def test_an_update_stays_in_the_old_space(seen, output, in_place):
    target = output if in_place else "next"
    walkvec.run("last-edges.tsv", target, SMALL | {"train.previous": output})
    is_same_model = output in ("fresh", "updated", "spark-engine")
    assert median_cosine(target, seen["outputs"][output]) > (0.9 if is_same_model else 0.5)
    assert "third-night" in walkvec.open_embeddings(target)
    assert share_nearest_in_own_group(target) > 0.9


def test_a_corpus_is_updated_in_its_space_with_the_same_ids_and_facts(seen):
    facts = corpus_facts("corpus")
    walkvec.run("sample", "corpus", SMALL | {"graph.max_references": 10, "train.previous": "corpus"})
    assert corpus_facts("corpus") == facts
    assert median_cosine("corpus", seen["outputs"]["corpus"]) > 0.8


def test_text_and_graphs_run_again_in_their_old_folders(seen):
    walkvec.embed_text("nodes.tsv", "words", SMALL)
    walkvec.embed_graphs("graphs.tsv", "graph2vec", SMALL, labels="kinds.tsv")
    for output in ("words", "graph2vec"):
        assert sorted(walkvec.open_embeddings(output).ids.to_pylist()) == sorted(seen["outputs"][output]["ids"])
        assert states(output) == {"finished"}


def truncate(file):
    os.truncate(file, file.stat().st_size // 2)


def zero_in_part(file):
    with file.open("r+b") as stream:
        stream.seek(file.stat().st_size * 2 // 3 - 2048)
        stream.write(bytes(4096))


@pytest.mark.parametrize("damage", [truncate, zero_in_part])
@pytest.mark.parametrize("output", NATIVE)
def test_damaged_embeddings_are_written_again_from_their_model(seen, output, damage):
    damage(Path(output, "embeddings.parquet"))
    assert walkvec.status(output)["stages"]["train"]["state"] == "damaged"
    with pytest.raises(walkvec.UserError):
        walkvec.open_embeddings(output)
    walkvec.run(None, output)
    assert_holds(output, seen["outputs"][output], tolerance=1e-5)
    assert states(output) == {"finished"}


@pytest.mark.parametrize("damage", [truncate, zero_in_part])
def test_a_nightly_update_goes_on_after_its_embeddings_are_damaged(seen, damage):
    damage(Path("updated/embeddings.parquet"))
    walkvec.run("last-edges.tsv", "updated", SMALL | {"train.previous": "updated"})
    assert "third-night" in walkvec.open_embeddings("updated")
    assert median_cosine("updated", seen["outputs"]["updated"]) > 0.9


def test_changed_settings_are_applied_after_the_mending(seen):
    truncate(Path("fresh/embeddings.parquet"))
    walkvec.run(None, "fresh", {"train.dim": 8})
    assert walkvec.open_embeddings("fresh").vectors.shape[1] == 8


@pytest.mark.parametrize("output", OUTPUTS)
def test_a_lost_record_is_rebuilt(seen, output):
    before = walkvec.status(output)
    Path(output, "run.json").unlink()
    after = walkvec.status(output)
    assert states(output) == {"finished"}
    assert [after[key] for key in ("input", "settings", "published")] == [
        before[key] for key in ("input", "settings", "published")
    ]


@pytest.mark.parametrize("damage", [truncate, Path.unlink])
def test_a_nightly_update_goes_on_after_its_record_is_damaged(seen, damage):
    damage(Path("updated/run.json"))
    walkvec.run("last-edges.tsv", "updated", SMALL | {"train.previous": "updated"})
    assert median_cosine("updated", seen["outputs"]["updated"]) > 0.9
    assert states("updated") == {"finished"}


def test_every_command_in_its_docs_runs(release, files, neural, tmp_path, monkeypatch):  # noqa: F811
    pages = command_lines(release)
    assert sum(map(len, pages.values())) == 32
    for page, lines in pages.items():
        monkeypatch.chdir(shutil.copytree(files, tmp_path / page))
        run_page(page, lines)


def test_every_python_example_in_its_docs_runs(release, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("edges.csv").write_text("alice,bob\nbob,carol\n")
    pages = sorted([release / "README.md", *release.glob("docs/*.md")], key=lambda page: page.name != "usage.md")
    names = {}  # usage.md makes the OUTPUT that the others open
    for example in re.findall(r"```python\n(.*?)```", "".join(page.read_text() for page in pages), re.DOTALL):
        exec(example, names)
    assert names["vectors"].shape == (3, 64)
    assert {match["id"] for match in names["nearest"]} == {"alice", "bob", "carol"}
