"""What a nightly schedule relies on: resuming, gates, cleaning, status and updates."""

import shutil

import networkx as nx
import numpy as np
import pytest
from sklearn.preprocessing import normalize

import embedding_lib as walkvec
from embedding_lib.messages.errors import GateError, OutputError, SettingsError
from embedding_lib.store.workspace import Workspace
from embedding_lib.walks import shards
from tests.support import command, rows, write_edges

SETTINGS = {"train.dim": 16, "train.threads": 1}
EDGES = list(nx.planted_partition_graph(8, 50, 0.15, 0.002, seed=1).edges)
GROWTH = [("new", 0), ("new", 1), ("new", 2), ("new", "leaf"), ("island", "shore")]


@pytest.fixture(scope="module")
def first_night(spark, tmp_path_factory):
    folder = tmp_path_factory.mktemp("night")
    source = write_edges(folder / "edges.tsv", EDGES)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(shards, "_FEWEST_TOKENS", 20_000)
        walkvec.run(source, folder / "out", SETTINGS | {"train.previous": folder / "out"}, spark=spark)
    return source, folder / "out"


@pytest.fixture
def out(first_night, tmp_path, monkeypatch):
    monkeypatch.setattr(shards, "_FEWEST_TOKENS", 20_000)
    return shutil.copytree(first_night[1], tmp_path / "out")


@pytest.fixture
def night(spark, first_night, out):
    """The same command on the same INPUT, which has changed."""
    return lambda edges, more=(): walkvec.run(
        write_edges(first_night[0], edges), out, SETTINGS | dict(more), spark=spark
    )


def by_id(output):
    embeddings = walkvec.open_embeddings(output)
    return dict(zip(embeddings.ids.to_pylist(), normalize(embeddings.vectors), strict=True))


def test_only_a_truncated_or_missing_shard_is_walked_again(spark, out):
    files = sorted(out.glob("stages/walk-*/*.parquet"))
    before = [(file.read_bytes(), file.stat().st_mtime_ns) for file in files]
    files[0].write_bytes(before[0][0][:-100])
    files[1].rename(files[1].with_name(f".{files[1].name}.{'0' * 32}.draft"))
    assert walkvec.status(out)["stages"]["walk"]["state"] == "damaged"
    counts = walkvec.run(None, out, {"train.previous": None}, spark=spark)["walk"].counts
    assert counts == {"walks": 4000, "tokens": 80_000, "shards": 4}
    assert sorted(files[0].parent.iterdir())[1:] == files
    assert [file.read_bytes() for file in files] == [content for content, _ in before]
    assert [file.stat().st_mtime_ns for file in files[2:]] == [written for _, written in before[2:]]


def test_a_half_delivered_input_is_refused_night_after_night_without_piling_up(night, out):
    before = (out / "embeddings.parquet").read_bytes()
    for delivered in (100, 101, 102):
        with pytest.raises(GateError, match=r"under 50% of the 400 .* gates\.min_node_share=0"):
            night(EDGES[:delivered])
    assert (out / "embeddings.parquet").read_bytes() == before
    assert len(list(out.glob("stages/graph-*"))) == 2  # the published run's, and the last attempt's
    shown = " ".join(command("status", out).stdout.split())
    assert "no run is writing" in shown and "walk waiting train waiting published earlier run 400 trained" in shown

    assert walkvec.run(None, out, {"gates.min_node_share": 0})["train"].counts["trained"] < 200
    assert len(list(out.glob("stages/*"))) == 4


def test_another_input_may_be_much_smaller(spark, out, tmp_path):
    walkvec.run(write_edges(tmp_path / "small.tsv", EDGES[:5]), out, SETTINGS, spark=spark)
    assert len(by_id(out)) < 10


def test_a_low_link_score_stops_publishing_and_a_good_one_does_not(spark, out):
    with pytest.raises(GateError, match=r"MRR on held-out links is 0\.\d+, under gates\.min_mrr=0\.9"):
        walkvec.run(None, out, {"train.dim": 8, "train.previous": None, "gates.min_mrr": 0.9}, spark=spark)
    assert walkvec.open_embeddings(out).vectors.shape[1] == 16
    walkvec.run(None, out, {"gates.min_mrr": 0.1}, spark=spark)
    assert walkvec.open_embeddings(out).vectors.shape[1] == 8


def test_an_update_walks_from_what_changed_and_stays_in_the_earlier_space(night, out):
    before, gone = by_id(out), 399
    edges = [edge for edge in EDGES if gone not in edge] + GROWTH
    stages = night(edges, {"train.previous": out})
    touched = {str(node) for edge in [*GROWTH, *(edge for edge in EDGES if gone in edge)] for node in edge} - {"399"}
    ids = [node["id"] for node in rows(stages["graph"].location / "nodes")]
    assert {ids[row["walk"][0]] for row in rows(stages["walk"].location)} == touched
    counts = stages["walk"].counts
    assert (counts["new_nodes"], counts["changed_nodes"], counts["removed_nodes"]) == (4, len(touched) - 4, 1)

    after = by_id(out)
    cosines = [after[node] @ before[node] for node in after.keys() - touched]
    assert stages["train"].counts["median_cosine"] == pytest.approx(np.median(cosines), abs=1e-4)
    assert np.median(cosines) > 0.99
    assert all(int(match["id"]) < 50 for match in walkvec.similar(out, "new") if match["id"] != "leaf")
    assert walkvec.similar(out, "island")[0]["id"] == "shore"
    assert all(stage.reused for stage in walkvec.run(None, out).values())


def test_an_update_from_another_output_counts_it_by_content(spark, first_night, out, tmp_path):
    source, copy = write_edges(tmp_path / "edges.tsv", EDGES), tmp_path / "copy"
    stages = walkvec.run(source, copy, SETTINGS | {"train.previous": out}, spark=spark)
    assert stages["walk"].counts["walks"] == 0
    assert (walkvec.open_embeddings(copy).vectors == walkvec.open_embeddings(out).vectors).all()
    assert walkvec.plan(None, copy, {"train.previous": first_night[1]}).reused["train"]
    walkvec.run(None, out, {"train.previous": None, "train.epochs": 2})
    assert not walkvec.plan(None, copy).reused["walk"]


def test_a_previous_run_that_cannot_serve_is_refused_before_any_work(first_night, out, tmp_path):
    def refusal(changes):
        with pytest.raises(walkvec.UserError) as caught:
            walkvec.run(first_night[0], tmp_path / "new", SETTINGS | {"train.previous": out} | changes)
        assert not (tmp_path / "new").exists()
        return str(caught.value)

    assert "has 16 dimensions" in refusal({"train.dim": 8})
    assert "holds no embeddings" in refusal({"train.previous": tmp_path / "typo"})
    assert "native engine" in refusal({"train.model": "cbow"})
    next(out.glob("stages/train-*/model.npz")).unlink()
    assert "model.npz is missing" in refusal({})


def test_a_previous_run_of_another_graph_is_refused(night, out):
    with pytest.raises(SettingsError, match="No id of this graph"):
        night([(f"x{a}", f"x{b}") for a, b in EDGES], {"train.previous": out})


def test_a_writer_that_has_lost_its_lock_stops(out):
    workspace = Workspace(out)
    with pytest.raises(OutputError, match="taken over"), workspace.writing(workspace.settings):
        assert walkvec.status(out)["running"]
        workspace.lock.file.remove()
        workspace.clean(["graph"], [])
    assert list(out.glob("stages/graph-*"))
