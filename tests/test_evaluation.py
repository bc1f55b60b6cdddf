import json
import shutil

import networkx as nx
import pytest

import embedding_lib as walkvec
from embedding_lib.messages.errors import InputError, OutputError, SettingsError
from embedding_lib.store.workspace import Workspace
from tests.support import QUICK, command, named_edges, record, shard_bytes, write_edges

GRAPH = nx.planted_partition_graph(4, 50, 0.2, 0.005, seed=1)
GRAPH.add_edges_from((node, f"leaf{node}") for node in range(100))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("evaluation")
    edges = write_edges(folder / "edges.tsv", [*GRAPH.edges, *((b, a) for a, b in GRAPH.edges if a == 7)])
    walkvec.run(edges, folder / "out", QUICK | {"graph.directed": True, "graph.max_references": 9})
    (folder / "labels.csv").write_text(
        "Class;Node\n" + "".join(f"c{n // 50};{n}\n" for n in range(200)) + "c0;nobody\n;leaf1\n"
    )
    return folder


def test_links_are_predicted_by_a_separate_run_that_never_saw_them(folder):
    published, stages = (folder / "out/embeddings.parquet").read_bytes(), record(folder / "out")["stages"]
    scores = walkvec.evaluate(folder / "out")["link_prediction"]
    assert scores["auc"] > 0.75
    assert ((folder / "out/embeddings.parquet").read_bytes(), record(folder / "out")["stages"]) == (published, stages)

    graph = Workspace(folder / "out/link-prediction").current("graph")
    held = set(map(frozenset, named_edges(graph, "held_out")))
    rest = set(map(frozenset, [*named_edges(graph), *named_edges(graph, "dropped")]))
    assert not held & rest
    assert held | rest == {frozenset(map(str, edge)) for edge in GRAPH.edges}
    assert set().union(*held) <= set().union(*rest)
    assert 0.06 < len(held) / GRAPH.number_of_edges() < 0.13

    assert walkvec.evaluate(folder / "out")["link_prediction"] == scores
    assert all(stage["reused"] for stage in record(folder / "out/link-prediction")["stages"].values())


def test_links_score_the_same_on_both_backends(spark, folder, tmp_path):
    scores = {}
    for name in ("embedded", "spark"):
        out = shutil.copytree(folder / "out", tmp_path / name, ignore=shutil.ignore_patterns("link-prediction"))
        scores[name] = walkvec.evaluate(out, settings={"backend": name})
        assert record(out / "link-prediction")["backend"] == name
    assert scores["spark"] == scores["embedded"]
    for table in ("held_out", "edges", "dropped"):
        ours, theirs = (Workspace(tmp_path / name / "link-prediction").current("graph") for name in scores)
        assert named_edges(ours, table) == named_edges(theirs, table) != {}
    ours, theirs = (Workspace(tmp_path / name / "link-prediction").current("walk") for name in scores)
    assert shard_bytes(ours) == shard_bytes(theirs)


def test_labels_are_scored_as_json_and_as_a_table(folder):
    arguments = ["evaluate", folder / "out", "--labels", folder / "labels.csv", "--train-share", 0.5, "--repeats", 2]
    scores = json.loads(command(*arguments, "--json").stdout)
    assert scores["labels"] == {"nodes": 200, "labels": 4, "unknown_nodes": 1}
    assert scores["classification"][0]["micro_f1"] > 0.9 and scores["clustering"]["nmi"] > 0.75
    assert f"Macro-F1  {scores['classification'][0]['macro_f1']:.4f}" in command(*arguments).stdout


def test_a_given_split_leaves_validation_nodes_out(folder, tmp_path):
    split = write_edges(tmp_path / "s.tsv", [(n, ("Train", "val", "test", "test")[n % 4]) for n in range(200)])
    (scores,) = walkvec.evaluate(folder / "out", folder / "labels.csv", split=split)["classification"]
    assert (scores["train_nodes"], scores["test_nodes"], scores["splits"]) == (50, 100, 1)


@pytest.mark.parametrize(
    ("labels", "split", "message"),
    [
        ("x,a\ny,b\n1,a\n", None, "2 of its 3 nodes are not in the graph"),
        ("1,a\n2,a\n", None, "two different labels"),
        ("1,a\n2,b\n", "1,train\n2,tset\n", 'line 2: split "tset"'),
        ("1,a\n2,b\n", "1,train\n1,test\n", "both train and test"),
    ],
)
def test_unusable_labels_say_why(folder, tmp_path, labels, split, message):
    (tmp_path / "l.csv").write_text(labels)
    (tmp_path / "s.csv").write_text(split or "")
    with pytest.raises(InputError, match=message):
        walkvec.evaluate(folder / "out", tmp_path / "l.csv", split=split and tmp_path / "s.csv")


def test_the_run_cannot_be_changed_while_scoring_it(folder):
    with pytest.raises(SettingsError, match="walkvec run"):
        walkvec.evaluate(folder / "out", settings={"train.dim": 3})


def test_one_report_never_mixes_old_vectors_with_new_settings(folder, tmp_path):
    out = shutil.copytree(folder / "out", tmp_path / "out")
    walkvec.run(None, out, {"walk.length": 3}, until="graph")
    with pytest.raises(OutputError, match="walkvec train"):
        walkvec.evaluate(out, folder / "labels.csv", links=True)
